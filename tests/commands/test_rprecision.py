"""R-precision from images and captions, in Python and on the command line."""

import csv
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import fastmetrics as fm
from fastmetrics.encoders.clip import Clip
from fastmetrics.encoders.damsm import MAX_WORDS_BY_VOCABULARY, Damsm
from tests import networks
from tests.commands.conftest import unnamed


class Recorder:
    """A pair of encoders that keep what they were given."""

    def __init__(self):
        self.images, self.texts = [], []
        self.pair = (self.encode_images, self.encode_texts)

    def encode_images(self, images):
        self.images += images
        return [image.mean(axis=(0, 1)) for image in images]

    def encode_texts(self, texts):
        self.texts += texts
        return [[len(text), ord(text[0]), ord(text[-1])] for text in texts]


def write(files, rng):
    for name, text in files.items():
        if text is None:
            networks.save_picture(Path(name), rng)
        else:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)


def true_and_wrong(embedded, recorder):
    drawn = embedded.drawn(candidates=200, replace=True)
    return [(recorder.texts[row[0]], sorted({recorder.texts[number] for number in row[1:]})) for row in drawn]


@pytest.fixture(scope="module")
def damsm(tmp_path_factory):
    return networks.save_damsm(tmp_path_factory.mktemp("damsm"), ["a", "red", "bird"])[0]


def test_a_table_encodes_each_text_once_and_never_draws_an_images_own(command, rng):
    table = "Title\nImage;Caption\nx\\1.png;one\nx\\1.png;shared\n2;two\n2;shared\n\n"
    table += 'out/3.png;"th;ree"\nabsent.png;unused\n'
    write(
        {"out/x/1.png": None, "out/2.png": None, "out/3.png": None, "captions.csv": table, "extra.txt": "more\none\n"},
        rng,
    )
    recorder = Recorder()
    embedded = fm.rprecision.embed("out", "captions.csv", recorder.pair, extra_captions=["extra.txt"], batch_size=2)
    assert (len(recorder.images), sorted(recorder.texts)) == (3, ["more", "one", "shared", "th;ree", "two"])
    wanted = [
        ("two", ["more", "one", "th;ree"]),
        ("th;ree", ["more", "one", "shared", "two"]),
        ("one", ["more", "th;ree", "two"]),
    ]
    assert true_and_wrong(embedded, recorder) == wanted


def test_cub_folders_draw_from_other_classes(command, rng):
    texts = {
        "text/gull/a.txt": "a0\n\na1\n",
        "text/gull/b.txt": "b0\n",
        "text/wren/c.txt": "c0\nc1\n",
        "text/tit/d.txt": "d0\n",
    }
    write(texts | dict.fromkeys(["out/gull/a_s1.png", "out/gull/b_s0.png", "out/wren/c_s0.png"]), rng)
    recorder = Recorder()
    found = true_and_wrong(fm.rprecision.embed("out", "text", recorder.pair), recorder)
    assert found == [("a1", ["c0", "c1"]), ("b0", ["c0", "c1"]), ("c0", ["a0", "a1", "b0"])]


def test_a_ready_folder_keeps_its_candidates(command, rng):
    write({"0.png": None, "0.txt": "aa\nb\nccc\n", "1.png": None, "1.txt": "b\nccc\nccc\n"}, rng)
    embedded = fm.rprecision.embed(".", None, Recorder().pair, candidates=3)
    assert embedded.drawn().tolist() == [[0, 1, 2], [1, 2, 2]]
    wanted = fm.rprecision.from_candidates(embedded.images, embedded.texts, embedded.drawn(), folds=2)
    assert embedded.evaluate(folds=2).hits.tolist() == wanted.hits.tolist()


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        (
            {"out/k/a_s-1.png": None, "text/k/a.txt": "x\ny\n"},
            "--captions text",
            "does not say which of the 2 captions",
        ),
        ({"out/0.png": None, "out/0.txt": "x\ny\nz\n"}, "", "--candidates 3"),
        ({"out/0.png": None, "out/1.png": None, "out/0.txt": "x\n"}, "", "out/1.png has no caption"),
        ({"out/0.png": None, "c.csv": "image,caption\n1.png,x\n"}, "--captions c.csv", "out/0.png has no caption"),
        (
            {"out/a/0.png": None, "out/b/0.png": None, "c.csv": "image,caption\n0.png,x\n"},
            "--captions c.csv",
            "could be",
        ),
        ({"out/0.png": None, "c.csv": "image,caption\n0.png,x, y\n"}, "--captions c.csv", "more cells than the header"),
        ({"out/0.png": None, "out/0.txt": "a\n"}, "", "fewer images (1) than folds (10)"),
        ({"out/0.png": None, "out/0.txt": "a\n"}, "--folds 1", "too few eligible captions"),
        ({"out/0.png": None, "out/0.txt": "a\n\n???\n"}, "--folds 1 --candidates 2", "'???' in out/0.txt, line 3"),
    ],
)
def test_bad_captions(command, rng, damsm, files, flags, message):
    write(files, rng)
    checkpoints = "--image-checkpoint {} --text-checkpoint {} --vocabulary {}".format(*damsm)
    assert message in command.error(f"rprecision --images out --encoder damsm {checkpoints} {flags}")


def test_damsm_tokens(damsm):
    encoder = Damsm(*damsm, max_words=4)
    assert encoder.prepare_text("A red-winged bird.") == encoder.prepare_text("a réd red bird") == [1, 2, 3]
    kept = encoder.prepare_text("a a a red red red bird bird bird")
    assert len(kept) == 4 and kept == sorted(kept) == encoder.prepare_text("a a a red red red bird bird bird")


def test_damsm_files_that_do_not_fit(damsm, tmp_path):
    image, text, vocabulary = damsm
    torch.save(torch.load(text) | {"module.encoder.weight": torch.zeros(5, 300)}, tmp_path / "five.pth")
    (tmp_path / "code.pickle").write_bytes(pickle.dumps([[], [], {}, Path("x")]))
    for files, message in [
        ((image, tmp_path / "five.pth", vocabulary), "5 embedding rows and .* has 4 words"),
        ((text, image, vocabulary), "not a DAMSM text checkpoint"),
        ((text, text, vocabulary), "it has no emb_cnn_code.weight"),
        ((tmp_path / "absent.pth", text, vocabulary), "no checkpoint at"),
        ((image, text, tmp_path / "code.pickle"), "only plain containers"),
    ]:
        with pytest.raises(ValueError, match=message):
            Damsm(*files)


def test_a_clip_checkpoint_with_a_missing_layer(tmp_path):
    import safetensors.torch

    file = networks.save_clip(tmp_path / "clip") / "model.safetensors"
    state = {
        name: value.clone()
        for name, value in safetensors.torch.load_file(file).items()
        if name != "text_projection.weight"
    }
    safetensors.torch.save_file(state, file, {"format": "pt"})
    with pytest.raises(ValueError, match=r"text_projection\.weight is missing"):
        Clip(file.parent)


def test_the_command_on_embeddings(command, rng):
    images, texts, groups = rng.standard_normal((12, 4)), rng.standard_normal((30, 4)), np.arange(30) % 5
    for name, array in (("images", images), ("texts", texts), ("groups", groups), ("true", np.arange(12))):
        np.save(name, array)
    np.savez("all", images=images, texts=texts, groups=groups, true_text=np.arange(12))
    options = {"groups": groups, "true_text": np.arange(12), "candidates": 8, "r": 2}
    wanted = fm.rprecision.from_embeddings(images, texts, seed=3, **options).to_dict()
    wanted["expected"] = fm.rprecision.expected(images, texts, **options).score
    wanted["captions"] = 30
    for files in ("all.npz", "images.npy texts.npy --groups groups.npy --true-text true.npy"):
        assert command.json(f"rprecision {files} -r 2 --candidates 8 --seed 3 --save-candidates drawn.npy") == wanted
    assert fm.rprecision.from_candidates(images, texts, np.load("drawn.npy"), r=2).score == wanted["score"]
    assert "exact expectation" in command("rprecision all.npz --candidates all").out


def plain_damsm(rows):
    words = sorted({word for row in rows for word in re.findall(r"\w+", row["caption"].lower())})
    files, image_network, text_network = networks.save_damsm(Path(), words)

    def encode_image(image):
        pixels = torch.tensor(np.array(image)).permute(2, 0, 1)[None] / 127.5 - 1
        return image_network(torch.nn.functional.interpolate(pixels, (299, 299), mode="bilinear", align_corners=True))[
            0
        ]

    def encode_text(text):
        tokens = torch.tensor([[words.index(word) + 1 for word in re.findall(r"\w+", text.lower())]])
        return text_network["rnn"](text_network["encoder"](tokens))[1][0].flatten()

    return (
        "damsm --max-words 99 --image-checkpoint {} --text-checkpoint {} --vocabulary {}".format(*files),
        encode_image,
        encode_text,
    )


def plain_clip(rows):
    import transformers

    folder = networks.save_clip(Path("clip"))
    model, processor = (
        transformers.CLIPModel.from_pretrained(folder),
        transformers.CLIPProcessor.from_pretrained(folder),
    )

    def encode(text="a", image=None):
        inputs = processor(
            text=[text], images=image or Image.new("RGB", (9, 9)), truncation=True, max_length=77, return_tensors="pt"
        )
        return model.requires_grad_(False)(**inputs)

    return (
        "clip --model clip",
        lambda image: encode(image=image).image_embeds[0],
        lambda text: encode(text).text_embeds[0],
    )


@pytest.mark.parametrize("plain", [plain_damsm, plain_clip])
def test_coco_equals_a_plain_loop_over_images(command, data, plain):
    rows = [
        row | {"caption": row["caption"].strip()}
        for row in csv.DictReader((data / "coco/captions.csv").read_text().splitlines())
    ]
    flags, encode_image, encode_text = plain(rows)
    saving = "-r 30 --save-candidates drawn.npy --save-embeddings saved.npz"
    result = command.json(
        f"rprecision --encoder {flags} {saving} --images", data / "coco", "--captions", data / "coco/captions.csv"
    )
    names = sorted({row["image"] for row in rows})
    own = [[row["caption"] for row in rows if row["image"] == name] for name in names]
    texts = list(dict.fromkeys(caption for captions in own for caption in captions))
    encoded, saved, hits = torch.stack([encode_text(text) for text in texts]), np.load("saved.npz"), []
    for name, captions, candidates, ours in zip(names, own, np.load("drawn.npy"), saved["images"], strict=True):
        assert texts[candidates[0]] == captions[0] and not {texts[number] for number in candidates[1:]} & set(captions)
        image = encode_image(Image.open(data / "coco" / name).convert("RGB"))
        assert torch.cosine_similarity(image, torch.tensor(ours), dim=0) > 1 - 1e-6
        cosines = torch.cosine_similarity(image[None].double(), encoded[candidates].double())
        better, tied = int((cosines[1:] > cosines[0] + 1e-7).sum()), int((abs(cosines[1:] - cosines[0]) <= 1e-7).sum())
        hits.append(np.clip((30 - better) / (tied + 1), 0, 1))
    assert result["hits"] == hits and 0 < result["score"] < 1
    assert command.json("rprecision saved.npz -r 30") == unnamed(result)


def test_five_texts_an_image_are_not_paired_by_row(command, rng):
    images = rng.standard_normal((40, 64))
    texts = images.repeat(5, axis=0) + 0.1 * rng.standard_normal((200, 64))
    for name, array in (("images", images), ("texts", texts), ("groups", np.arange(200) // 5)):
        np.save(name, array)
    np.savetxt("true.txt", np.arange(40) * 5)
    assert "--true-text" in command.error("rprecision images.npy texts.npy")
    assert command.json("rprecision images.npy texts.npy --true-text true.txt --groups groups.npy")["score"] == 1
    for call in (fm.rprecision.from_embeddings, fm.rprecision.expected):
        with pytest.raises(ValueError, match="40 images but 200 texts"):
            call(images, texts)


def test_unused_arrays_of_embeddings(command, rng):
    texts, order, labels = rng.standard_normal((30, 4)), rng.permutation(30), np.arange(30) % 5
    np.savez("paired", image_embeds=texts[order], text_embeds=texts, caption_row=order)
    assert command.fixed("rprecision paired.npz --candidates 5", "--keys true_text=caption_row")["score"] == 1
    np.savez("grouped", images=texts[order], texts=texts, labels=labels)
    for fix, groups in (("--keys groups=labels", labels), ("--keys groups=none", None)):
        wanted = fm.rprecision.from_embeddings(texts[order], texts, groups=groups, candidates=5).score
        assert command.fixed("rprecision grouped.npz --candidates 5", fix)["score"] == wanted


def test_an_unused_column_that_could_be_the_groups(command, rng):
    for number in range(4):
        networks.save_picture(Path(f"out/{number}.png"), rng, (8, 8), "RGB")
    Path("c.csv").write_text("image,caption,species\n0,a,x\n1,b,x\n2,c,y\n3,d,y\n")
    encoder = (lambda images: np.ones((len(images), 2)),) * 2
    with pytest.raises(ValueError, match=r"columns=\{'group': 'species'\}.*columns=\{'group': None\}"):
        fm.rprecision.embed("out", "c.csv", encoder)
    for name, groups in (("species", [0, 0, 1, 1]), (None, [0, 1, 2, 3])):
        assert fm.rprecision.embed("out", "c.csv", encoder, columns={"group": name}).image_groups.tolist() == groups


@pytest.mark.parametrize(("size", "kept"), [(5450, 25), (27297, 20)])
def test_damsm_keeps_as_many_words_as_its_data_sets_evaluation(monkeypatch, damsm, size, kept):
    words = len(Damsm(*damsm)._words)
    with pytest.raises(ValueError, match="max_words="):
        Damsm(*damsm).prepare_text("bird " * 19)
    monkeypatch.setitem(MAX_WORDS_BY_VOCABULARY, words, MAX_WORDS_BY_VOCABULARY[size])
    assert len(Damsm(*damsm).prepare_text("bird " * 30)) == kept
