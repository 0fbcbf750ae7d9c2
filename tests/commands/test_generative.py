"""Generative metrics from images and files."""

import shutil
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import fastmetrics as fm
from fastmetrics.io import archives

SMALL = "facebook/dinov2-small"


def colours(images):
    return [image.mean(axis=(0, 1)) for image in images]


@pytest.fixture
def pictures(command, rng):
    """Each set as a folder, as StyleGAN's archive and as ADM's."""
    sets = dict(zip(("real", "fake"), rng.integers(0, 256, (2, 9, 12, 10, 3), np.uint8), strict=True))
    for name, images in sets.items():
        Path(name, "00000").mkdir(parents=True)
        with zipfile.ZipFile(f"{name}.zip", "w") as archive:
            for number in reversed(range(len(images))):
                Image.fromarray(images[number]).save(f"{name}/00000/img{number}.png")
                archive.write(f"{name}/00000/img{number}.png", f"00000/img{number}.png")
            archive.writestr("dataset.json", "{}")
            archive.writestr("__MACOSX/00000/._img0.png", "")
        np.savez_compressed(f"{name}.npz", images, np.arange(9))
    return sets


@pytest.fixture(scope="module")
def tiny_dinov2(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    folders = [tmp_path_factory.mktemp("dinov2") for _ in range(2)]
    for seed, folder in enumerate(folders):
        torch.manual_seed(seed)
        Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)).save_pretrained(folder)
    return folders


def test_every_form_of_a_set_gives_the_same(pictures):
    real, fake = pictures.values()
    wanted = fm.generative.from_features(colours(real), colours(fake), kid_subset_size=4).flat()
    tensor = torch.from_numpy(fake).permute(0, 3, 1, 2) / 255
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(tensor, torch.arange(9)), 4)
    fm.generative.features_of_images("fake", encoder=colours).save("saved.npz")
    np.save("features.npy", colours(fake))
    np.save("images.npy", fake)
    forms = "fake", "fake.zip", "fake.npz", "images.npy", tensor, loader, list(map(Image.fromarray, fake))
    for form in (*forms, "saved.npz", "features.npy", fm.generative.Features.load("saved.npz")):
        assert fm.generative.from_images(real, form, encoder=colours, kid_subset_size=4).flat() == wanted


def test_each_image_is_encoded_once_and_an_archive_streams(command):
    np.savez_compressed("many.npz", np.zeros((400, 256, 256, 3), np.uint8))
    counts = []

    def encoder(images):
        counts.append(len(images))
        return [image[0, 0].copy() for image in images]

    fm.generative.features_of_images(np.zeros((2, 4, 4, 3), np.uint8), encoder=encoder)
    counts.clear()
    tracemalloc.start()
    fm.generative.from_images(
        "many.npz", fm.generative.Features(np.eye(6, 3)), encoder=encoder, batch_size=8, threads=2, metrics="fid"
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(counts) == 400 + 2 and peak < 40e6  # two more are the probe; the images take 79 MB


def test_checkpoints_with_saved_features(command, pictures, tiny_dinov2):
    ours, other = (f"--encoder dinov2 --weights {folder}" for folder in tiny_dinov2)
    results = command.json(f"generative real.zip fake real {ours} --save-features kept --plot steps.png")
    assert results["real"]["fid"] == pytest.approx(0, abs=1e-9) and results["real"]["precision"] == 1
    assert sorted(path.name for path in Path("kept").iterdir()) == ["0.npz", "1.npz", "2.npz"]
    assert command.json("generative kept/0.npz kept/1.npz") == results["fake"]
    assert command.json(f"generative kept/0.npz fake.npz {ours}") == results["fake"]
    assert command.json("fid kept/0.npz kept/1.npz")["value"] == results["fake"]["fid"]
    assert "kept/0.npz has the encoder 'dinov2' and fake has 'inception'" in command.error("generative kept/0.npz fake")
    assert "has the weights" in command.error(f"generative kept/0.npz fake {other}")
    status, out, err = command(f"generative real fake.zip {ours} --save-features kept")
    assert status == 0 and out.splitlines()[2].split()[-2:] == ["9", "9"] and "only 9 samples" in err
    assert "kept/real.npz exists" in command.error(f"generative real fake.zip {ours} --save-features kept")


def test_dinov2_features_of_the_old_kind_are_not_mixed_with_new_ones(command, pictures, tiny_dinov2, rng):
    np.savez("old.npz", features=rng.random((9, 16)), encoder="dinov2", preset="dgm-eval", format_version=1)
    assert command.json("generative old.npz old.npz")["precision"] == 1
    refusal = command.error(f"generative old.npz fake --encoder dinov2 --weights {tiny_dinov2[0]}")
    assert "old.npz were saved by an earlier release" in refusal


def test_features_of_another_function_are_refused(pictures):
    first, second = (
        fm.generative.features_of_images("real", encoder=lambda x, by=by: np.multiply(colours(x), by)) for by in (1, 2)
    )
    first.save("first.npz")
    with pytest.raises(ValueError, match=r"first\.npz and real come from functions that give different"):
        fm.generative.from_features(fm.generative.Features.load("first.npz"), second)


def test_bad_sets_are_named(command, pictures, tiny_dinov2, monkeypatch):
    np.save("wide.npy", np.eye(9, 16))
    np.save("narrow.npy", np.eye(9, 3))
    np.save("few.npy", np.eye(5, 16))
    np.savez("stats.npz", mu=np.zeros(16), sigma=np.eye(16))
    np.savez("later.npz", features=np.eye(9, 16), format_version=2)
    np.savez("floats.npz", pictures["fake"].astype(float))
    np.savez("objects.npz", np.array([None] * 9))
    np.savez("unnamed.npz", x=np.eye(9))
    for suffix in ("zip", "npz"):
        whole = Path(f"fake.{suffix}").read_bytes()
        Path(f"cut.{suffix}").write_bytes(whole[:1000])
        Path(f"flipped.{suffix}").write_bytes(whole[:300] + bytes([whole[300] ^ 1]) + whole[301:])
    with zipfile.ZipFile(shutil.copy("fake.zip", "text.zip"), "a") as archive:
        archive.writestr("note.png", "no picture")
    zipfile.ZipFile("empty.zip", "w").close()
    causes = {
        "narrow.npy": "same width",
        "few.npy": "needs 6",
        "stats.npz": "only statistics",
        "later.npz": "upgrade",
        "floats.npz": "must lie in 0..1",
        "objects.npz": "array of numbers",
        "unnamed.npz": "no array named",
        "text.zip": "note.png in",
        "empty.zip": "no images",
        "missing.zip": "No such file",
        **dict.fromkeys(["cut.zip", "cut.npz", "flipped.zip", "flipped.npz"], "cannot read"),
    }
    line = f"generative --encoder dinov2 --weights {tiny_dinov2[0]} wide.npy"
    for name, cause in causes.items():
        message = command.error(line, name)
        assert name in message and cause in message
    assert command.fixed(f"{line} stats.npz", "--metrics fid")["generated_samples"] is None
    for limit in ("MAX_IMAGE_BYTES", "MAX_UNPACKED_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(archives, limit, 300)
            assert all(f"{name} unpacks to" in command.error(line, name) for name in ("fake.zip", "fake.npz"))


@pytest.mark.large
def test_real_dinov2_weights_against_a_plain_loop(command, data):
    from torchvision import transforms
    from transformers import AutoModel

    try:
        model = AutoModel.from_pretrained(SMALL).eval()
    except OSError as error:
        pytest.skip(f"cannot download {SMALL}: {error}"[:100])

    def as_the_authors_resize_positions(*_):
        first, rest = model.embeddings.position_embeddings.split([1, 37 * 37], dim=1)
        grid = torch.nn.functional.interpolate(rest.mT.reshape(1, -1, 37, 37), scale_factor=16.1 / 37, mode="bicubic")
        return torch.cat([first, grid.reshape(1, -1, 16 * 16).mT], dim=1)

    model.embeddings.interpolate_pos_encoding = as_the_authors_resize_positions
    resize = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)
    steps = transforms.Compose(
        [resize, transforms.ToTensor(), transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
    )
    result = command.json(
        f"generative --encoder dinov2 --weights {SMALL} --save-features kept", data / "coco/train", data / "coco/val"
    )
    plain = []
    for name in ("train", "val"):
        with torch.no_grad():
            images = (steps(Image.open(path).convert("RGB"))[None] for path in sorted((data / "coco" / name).iterdir()))
            plain.append(torch.cat([model(image).last_hidden_state[:, 0] for image in images]))
        np.testing.assert_allclose(np.load(f"kept/{name}.npz")["features"], plain[-1], atol=2e-4)
    wanted = fm.generative.from_features(*plain).flat()
    assert {name: result[name] for name in wanted} == pytest.approx(wanted, rel=1e-3)
