"""FID from images, in Python and on the command line."""

import hashlib
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import fastmetrics as fm
from fastmetrics.encoders import inception, resizing, runtime
from fastmetrics.io.images import read_rgb
from tests import networks


def mean_colours(images):
    return [image.mean(axis=(0, 1)) for image in images]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "inception.pth"
    torch.save(
        {name: value for name, value in networks.inception().state_dict().items() if "num_batches" not in name}, path
    )
    return path


@pytest.fixture
def folder(command, rng):
    for name, size, mode in (
        ("a.png", (8, 8), "RGBA"),
        ("b.JPEG", (12, 6), "RGB"),
        ("c.png", (8, 8), "L"),
        ("sub/d.png", (5, 9), "P"),
    ):
        networks.save_picture(Path("images", name), rng, size, mode)
    Path("images/notes.txt").write_text("not an image")
    Path("images/sub/loop").symlink_to(Path("images").resolve())
    return Path("images")


def their_features(monkeypatch, state, paths):
    from pytorch_fid import inception as theirs

    blank = theirs._inception_v3(num_classes=1008, aux_logits=False, weights=None).state_dict()
    state = {
        name: value if name.startswith("fc") or name not in state else state[name] for name, value in blank.items()
    }
    monkeypatch.setattr(theirs, "load_state_dict_from_url", lambda *_, **__: state)
    network = theirs.InceptionV3([0, 1, 2, 3]).eval()
    with torch.no_grad():
        inputs = (
            torch.tensor(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1)[None] / 255 for path in paths
        )
        outputs = [[block.mean((2, 3))[0].numpy() for block in network(image)] for image in inputs]
    return {len(rows[0]): np.array(rows) for rows in zip(*outputs, strict=True)}


def assert_features_equal(weights, paths, wanted):
    for dims, theirs in wanted.items():
        prepared = (resizing.prepare(read_rgb(path), "pytorch-fid") for path in paths)
        ours = torch.cat(
            list(inception.FidInception(weights, dims, "pytorch-fid", "cpu").encode_images(prepared, None))
        )
        np.testing.assert_allclose(ours, theirs, atol=2e-5 * theirs.max())
    assert list(wanted) == [64, 192, 768, 2048]


def test_features_equal_pytorch_fids(monkeypatch, weights, folder):
    paths = [folder / "a.png", folder / "b.JPEG"]
    assert_features_equal(weights, paths, their_features(monkeypatch, torch.load(weights), paths))


@pytest.mark.large
def test_features_equal_pytorch_fids_on_photos_with_trained_weights(monkeypatch, data):
    import huggingface_hub
    import safetensors.torch

    try:
        trained = Path(huggingface_hub.hf_hub_download("timm/inception_v3.tv_in1k", "model.safetensors"))
    except OSError as error:
        pytest.skip(f"the weights cannot be downloaded: {error}")
    paths = sorted((data / "coco").rglob("*.jpg"))
    assert_features_equal(trained, paths, their_features(monkeypatch, safetensors.torch.load_file(trained), paths))


@pytest.mark.parametrize(
    ("preset", "values"), [("pytorch-fid", [30, 180]), ("tensorflow", [0, 120]), ("clean", [32.975, 172.314])]
)
def test_each_presets_resize_and_scale(preset, values):
    row = np.broadcast_to(np.array([0, 60, 120, 240], np.uint8)[:, None], (1, 4, 3))
    assert resizing.RESIZERS[preset](row, 1, 2)[0, :, 0].tolist() == pytest.approx(values, abs=1e-3)
    assert resizing.RESIZERS[preset](row.transpose(1, 0, 2), 2, 1)[:, 0, 2].tolist() == pytest.approx(values, abs=1e-3)
    white = resizing.prepare(np.full((3, 3, 3), 255, np.uint8), preset)
    assert white.shape == (3, 299, 299) and white.mean() == pytest.approx(1 if preset == "pytorch-fid" else 127 / 128)


@pytest.mark.parametrize("size", [(1, 1), (7, 640), (299, 300), (1000, 64)])
@pytest.mark.parametrize("grid", ["half-pixel", "corners"])
def test_bilinear_equals_torchs(rng, size, grid):
    image = rng.integers(0, 256, (*size, 3), np.uint8)
    planes = torch.tensor(image).permute(2, 0, 1)[None].float()
    theirs = torch.nn.functional.interpolate(planes, (299, 299), mode="bilinear", align_corners=grid == "corners")
    np.testing.assert_allclose(resizing.bilinear(image, 299, 299, grid), theirs[0].permute(1, 2, 0), atol=0.03)


def test_a_mixed_folder_gives_the_same_features_at_any_batch_size(folder, weights):
    one, three = (fm.fid.stats_of_images(folder, dims=192, weights=weights, batch_size=size) for size in (1, 3))
    assert one.count == 4 and one.origin == ("pytorch-fid", hashlib.sha256(weights.read_bytes()).hexdigest())
    np.testing.assert_array_equal(one.covariance, three.covariance)


def test_sixteen_bit_grey_is_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.array([[0, 32896, 65535]], np.uint16)).save(tmp_path / "deep.png")
    assert read_rgb(tmp_path / "deep.png")[0, :, 1].tolist() == [0, 128, 255]


def test_arrays_batches_and_adm_files_are_the_same_images(command, rng):
    images = rng.integers(0, 256, (6, 4, 5, 3), np.uint8)
    np.savez("adm", images)
    for same in (torch.tensor(images).permute(0, 3, 1, 2) / 255, iter([images[:1], images[1:]]), "adm.npz"):
        result = fm.fid.from_images(images, same, extractor=mean_colours)
        assert (result.value, result.standard, result.settings["preset"]) == (
            pytest.approx(0, abs=1e-9),
            False,
            "custom",
        )
    np.savez("adm", images, mu=np.zeros(3), sigma=np.eye(3))
    assert fm.fid.stats_of_images("adm.npz").mean.tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match=r"must lie in 0\.\.1"):
        fm.fid.stats_of_images(images / 127.5 - 1, extractor=mean_colours)


def test_memory_does_not_grow_with_the_images():
    def peak(batches):
        tracemalloc.start()
        fm.fid.stats_of_images((np.ones((8, 64, 64, 3), np.uint8) for _ in range(batches)), extractor=mean_colours)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(400) < 2 * peak(140)


def test_the_command_with_pytorch_fids_flags(command, folder, weights):
    flags = f"--dims 64 --weights {weights} --batch-size 2 --num-workers 0 --device cpu"
    assert command(f"fid images stats.npz --save-stats {flags}").status == 0
    assert "never replaces" in command.error(f"fid images stats.npz --save-stats {flags}")
    outcome = command(f"fid stats.npz images {flags}")
    assert (
        outcome.out.startswith("FID:  ") and float(outcome.out.split()[1]) < 1e-9 and "not standard FID" in outcome.err
    )
    assert "'pytorch-fid' and 'clean'" in command.error(f"fid stats.npz images {flags} --preset clean")
    assert "64 features, but --dims is 2,048" in command.error("fid stats.npz images")


def test_statistics_and_features_need_no_torch(command):
    np.savez("stats", mu=[3], sigma=[[25]])
    np.save("features", [[-1], [0], [1]])
    code = "import sys; sys.modules['torch'] = None; from fastmetrics.cli import main; main()"
    out = subprocess.run(
        [sys.executable, "-c", code, "fid", "stats.npz", "features.npy"], capture_output=True, text=True
    ).stdout
    assert float(out.split()[1]) == pytest.approx(25)
    refused = subprocess.run([sys.executable, "-c", code, "fid", "stats.npz", "."], capture_output=True, text=True)
    assert "has no images" in refused.stderr


def test_bad_images_and_weights(command, folder, weights):
    Path("empty").mkdir()
    assert "the folder empty has no images" in command.error("fid images empty")
    torch.save({"Conv2d_1a_3x3.conv.weight": torch.zeros(32, 3, 3, 3)}, "part.pth")
    assert "it has no Conv2d_1a_3x3.bn.weight" in command.error("fid images images --weights part.pth")
    torch.save({"weight": Path("x")}, "objects.pth")
    assert "never loaded" in command.error("fid images images --weights objects.pth")
    Path("images/b.JPEG").write_bytes(Path("images/b.JPEG").read_bytes()[:-30])
    assert "cannot read the image images/b.JPEG" in command.error(f"fid images images --dims 64 --weights {weights}")


def test_the_download_is_checked_and_made_once(monkeypatch, tmp_path):
    source, cache = tmp_path / "served.pth", tmp_path / "hub/checkpoints"
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(inception, "URL", source.as_uri())
    wanted = hashlib.sha256(b"weights").hexdigest()
    with pytest.raises(OSError, match=r"Fetch .*served\.pth .* weights option"):
        inception.standard_weights(wanted)
    source.write_bytes(b"something else")
    with pytest.raises(OSError, match="does not have the SHA-256"):
        inception.standard_weights(wanted)
    assert not list(cache.iterdir())
    source.write_bytes(b"weights")
    first = inception.standard_weights(wanted)
    source.unlink()
    assert inception.standard_weights(wanted) == first == cache / "served.pth"


def test_adms_statistics_are_of_the_standard_network_alone(command, rng, weights):
    images = rng.integers(0, 256, (6, 8, 8, 3), np.uint8)
    np.savez("adm", images, mu=np.zeros(3), sigma=np.eye(3))
    assert fm.fid.from_images("adm.npz", images, extractor=mean_colours).value == pytest.approx(0, abs=1e-9)
    assert fm.fid.stats_of_images("adm.npz", weights=weights).count == 6


def test_extractors_of_one_name_are_told_apart(command, rng):
    def scaled_by(factor):
        return lambda images: [factor * image.reshape(4 * 5, 3).mean(axis=0) for image in images]

    class Network:
        def __init__(self, channel):
            self.channel = channel

        def __call__(self, images):
            return [[image[..., self.channel].mean()] for image in images]

    images = rng.integers(0, 256, (6, 4, 5, 3), np.uint8)
    for make in (scaled_by, Network):
        fm.fid.stats_of_images(images, extractor=make(1)).save("first.npz")
        assert fm.fid.from_images("first.npz", images, extractor=make(1)).value == pytest.approx(0, abs=1e-9)
        first, second = fm.fid.Stats.load("first.npz"), fm.fid.stats_of_images(images, extractor=make(2))
        with pytest.raises(ValueError, match=r"different features.*\(mean, covariance\) pairs"):
            fm.fid.from_stats(first, second)
        assert fm.fid.from_stats(first, (second.mean, second.covariance)).value > 0


def test_the_images_of_subfolders_are_counted_aloud(command, folder, weights):
    outcome = command(f"fid images stats.npz --save-stats --dims 64 --weights {weights}")
    assert "read images: 4 images; 1 of them in subfolders: sub (1)" in outcome.err


def test_images_as_programs_hold_them(rng):
    images = rng.integers(0, 256, (6, 4, 5, 3), np.uint8)
    planes, labels = torch.tensor(images).permute(0, 3, 1, 2) / 255, torch.arange(6)
    pictures, pairs = [*map(Image.fromarray, images)], torch.utils.data.TensorDataset(planes, labels)
    records = [{"label": label, "image": plane} for plane, label in pairs]
    loaders = [torch.utils.data.DataLoader(each, 4) for each in (pairs, records)]
    for same in (
        pictures,
        [pictures[:2], pictures[2:]],
        [*images],
        zip(pictures, "abcdef", strict=True),
        pairs,
        *loaders,
    ):
        assert fm.fid.from_images(images, same, extractor=mean_colours).value == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="several parts of a batch hold images"):
        fm.fid.stats_of_images([[planes, planes]], extractor=mean_colours)


@pytest.mark.parametrize(
    "setting",
    [
        "pass",
        "backends.fp32_precision = 'tf32'",
        "backends.fp32_precision = 'ieee'",
        "backends.mkldnn.conv.fp32_precision = 'bf16'; backends.cudnn.fp32_precision = 'tf32'",
        "torch.set_float32_matmul_precision('medium'); backends.cudnn.allow_tf32 = True",
    ],
)
def test_networks_run_in_full_precision_and_leave_torch_as_it_was(setting):
    code = f"""
import torch
from torch import backends
from fastmetrics.encoders.runtime import run_in_batches
{setting}
owners = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul, backends.mkldnn.conv
def precisions():
    return [owner.fp32_precision for owner in owners]
def under_another_default():
    default, backends.fp32_precision = backends.fp32_precision, "ieee"
    found, backends.fp32_precision = precisions(), default
    return found
before, inside = (precisions(), under_another_default()), []
list(run_in_batches(lambda batch: inside.extend(precisions()) or batch, [torch.ones(1)], torch.device("cpu"), None))
assert set(inside) == {{"ieee"}} and (precisions(), under_another_default()) == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_adms_statistics_choose_its_preset(command, folder, weights):
    np.savez("adm.npz", mu=np.zeros(64), sigma=np.eye(64), mu_s=np.zeros(3), sigma_s=np.eye(3))
    line = f"fid adm.npz {folder} --dims 64 --weights {weights}"
    assert command.json(line) == command.json(f"{line} --preset tensorflow")
    assert "differ in preset" in command.error(f"{line} --preset pytorch-fid")


@pytest.mark.parametrize("kind", ["cpu", "cuda", "mps"])
def test_no_autocast_reaches_a_network(kind):
    torch.set_autocast_enabled(kind, True)
    with runtime.exact_inference():
        inside = torch.is_autocast_enabled(kind)
    after = torch.is_autocast_enabled(kind)
    torch.set_autocast_enabled(kind, False)
    assert (inside, after) == (False, True)
