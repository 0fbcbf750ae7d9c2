import csv
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastmetrics as fm
from tests.commands.conftest import unnamed

LINE = "confusion --target target --pred pred --num-classes"


def save(name, values, mode=None, dtype=np.uint8):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    values = np.array(values, dtype)
    if name.endswith(".npy"):
        return np.save(name, values)
    image = Image.fromarray(values)
    if mode == "P":
        image.putpalette([channel for index in range(256) for channel in (255 - index, 9, index)])
    return (image.convert(mode) if mode not in {None, "P"} else image).save(name, optimize=mode != "P")


def test_masks_as_people_have_them(command, rng):
    accumulator = fm.confusion.Accumulator(12)
    kinds = [
        ("png", None),
        ("PNG", "P"),
        ("tif", None),
        ("gif", None),
        ("GIF", "P"),
        ("bmp", "P"),
        ("bmp", None),
        ("png", "RGB"),
        ("npy", None),
    ]
    for number, (suffix, mode) in enumerate(kinds):
        target, pred = rng.choice([0, 3, 11], (2, 3 + number, 5))
        save(f"target/city/{number}_gt.{suffix}", target, mode)
        save(f"pred/city/{number}.png", pred, dtype=np.uint16)
        accumulator.update(target=target, pred=pred)
    save("target/city/0_colour.png", [[1]])
    for stray in ("pred/notes.txt", "pred/city/._0.png"):
        Path(stray).write_text("not a mask")
    assert unnamed(command.json(f"{LINE} 12 --target-suffix _gt")) == accumulator.compute().to_dict()


@pytest.mark.parametrize(("flags", "mode"), [("", None), ("", "1"), ("--ignore-index 255", "1")])
def test_white_is_the_foreground_of_binary_masks(command, flags, mode):
    save("target/a.png", [[0, 255, 0, 255]], mode)
    save("pred/a.png", [[0, 255, 255, 0]], mode)
    assert command.json(f"{LINE} 2 {flags}")["iou"][1] == 1 / 3


def test_white_is_void_when_it_is_ignored(command):
    for name, target in (("a", [[0, 255]]), ("b", [[1, 255]])):
        save(f"target/{name}.png", target)
        save(f"pred/{name}.png", [[0, 1]])
    assert command.json(f"{LINE} 2 --ignore-index 255")["matrix"] == [[1, 0], [1, 0]]
    assert "b.png" in command.error(f"{LINE} 2")


def test_reduce_zero_label_changes_the_target_only(command):
    save("target/a.png", [[0, 1, 2, 255]])
    save("pred/a.png", [[1, 0, 1, 0]])
    assert command.json(f"{LINE} 2 --reduce-zero-label")["matrix"] == [[1, 0], [0, 1]]


def test_predictions_as_scores(command):
    save("target/a.png", [[0, 1, 1]])
    save("pred/a.png", [[127, 128, 20]])
    for threshold in (0.5, 127):
        assert command.json(f"{LINE} 2 --threshold {threshold}")["matrix"] == [[1, 0], [1, 1]]
    Path("pred/a.png").unlink()
    for scores in ([[0.1, 0.9, 0.2]], [[[5, 0, 2]], [[1, 3, 1]]]):
        save("pred/a.npy", scores, dtype=np.float32)
        assert command.json(f"{LINE} 2 --plot-worst worst.png")["matrix"] == [[1, 0], [1, 1]]


def test_every_page_of_a_volume_counts(command):
    for side in ("target", "pred"):
        Path(side).mkdir()
        Image.new("L", (2, 2), 0).save(f"{side}/a.tif", save_all=True, append_images=[Image.new("L", (2, 2), 2)])
    assert command.json(f"{LINE} 3")["tp"] == [4, 0, 4]


@pytest.mark.skipif(os.name == "nt", reason="a name has a backslash")
def test_names_stay_text_in_the_table_the_csv_and_the_plots(command):
    for side in ("target", "pred"):
        save(f"{side}/=$\\x$.png", [[0, 1]])
    outcome = command(
        f"{LINE} 2 --per-image out.csv --plot heat.svg --plot-worst worst.png --class-names", "[/b]$\\q$,\x1b[2J"
    )
    assert outcome.status == 0 and "[/b]$\\q$" in outcome.out and "\x1b" not in outcome.out
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (row["image"], row["mean_iou"]) == ("'=$\\x$", "1.0")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: save("pred/b.png", [[0]]), "pred/b.png has no partner"),
        (lambda: save("target/sub/a.png", [[0]]), "target/sub/a.png has no partner"),
        (lambda: save("pred/a.bmp", [[0]]), "the same stem"),
        (lambda: save("pred/a.png", [[0, 7]]), "pred/a.png: pred has the label 7"),
        (lambda: save("pred/a.png", [[0], [1]]), "pred/a.png: target has shape"),
        (lambda: save("pred/a.png", [[[9, 0, 0], [0, 0, 0]]]), "pred/a.png: it is a colour image"),
        (
            lambda: Path("pred/a.png").write_bytes(Path("pred/a.png").read_bytes()[:45]),
            "cannot read the image pred/a.png",
        ),
        (lambda: Image.new("L", (2, 1)).save("pred/a.png", "JPEG"), "JPEG changes pixel values"),
        (
            lambda: [save_with_palette("a.bmp", [[0, 1]], [BLACK, WHITE]), Path("a.bmp").replace("pred/a.png")],
            "misreads",
        ),
        (lambda: Path("pred/a.png").unlink(), "the folder pred has no masks"),
    ],
)
def test_bad_masks(command, spoil, message):
    for side in ("target", "pred"):
        save(f"{side}/a.png", [[0, 1]])
    spoil()
    assert message in command.error(f"{LINE} 3")


def test_camvid(command, data, expected):
    result = command.json(
        "confusion --num-classes 11 --ignore-index 11 --target", data / "masks/target", "--pred", data / "masks/pred"
    )
    found = result | result["settings"] | {"pixels": np.sum(result["matrix"])}
    assert {name: found[name] for name in expected["masks"]} == pytest.approx(expected["masks"], abs=1e-8)


def save_with_palette(name, indices, colours):
    Path(name).parent.mkdir(exist_ok=True)
    image = Image.fromarray(np.array(indices, np.uint8))
    image.putpalette([channel for colour in colours for channel in colour])
    image.save(name)


BLACK, WHITE, RED, BLUE = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255)


@pytest.mark.parametrize("suffix", ["png", "gif", "tif"])
@pytest.mark.parametrize(("indices", "colours"), [([[0, 1, 1]], [WHITE, BLACK]), ([[1, 0, 0]], [BLACK, WHITE])])
def test_a_black_and_white_palette_is_read_by_colour(command, suffix, indices, colours):
    save("target/a.png", [[255, 0, 0]])
    save_with_palette(f"pred/a.{suffix}", indices, colours)
    assert command.json(f"{LINE} 2")["mean_iou"] == 1


def test_other_palettes_are_read_by_index(command):
    save_with_palette("target/a.png", [[0, 2, 2]], [WHITE, RED, BLACK])
    save_with_palette("pred/a.png", [[0, 2, 2]], [BLUE, (1, 1, 1), (2, 2, 2)])
    assert command.json(f"{LINE} 3")["tp"] == [1, 0, 2]
    save_with_palette("pred/a.png", [[0, 2, 2]], [(level,) * 3 for level in range(256)])
    assert command.json(f"{LINE} 3")["tp"] == [1, 0, 2]


@pytest.mark.parametrize("swapped", ["pred/a.png", "target/b.png"])
def test_palettes_that_swap_their_colours(command, swapped):
    for name in ("target/a.png", "target/b.png", "pred/a.png", "pred/b.png"):
        save_with_palette(name, [[0, 1, 2]], [BLACK, RED, BLUE])
    save_with_palette(swapped, [[0, 2, 1]], [BLACK, BLUE, RED])
    assert command.fixed(f"{LINE} 3", "--palettes colour")["accuracy"] == 1
    assert command.fixed(f"{LINE} 3", "--palettes index")["accuracy"] == 2 / 3


def test_ignoring_255_must_leave_a_foreground(command):
    save("target/a.png", [[0, 255, 0, 255]])
    save("pred/a.png", [[0, 255, 255, 0]])
    line = f"{LINE} 2 --ignore-index 255"
    assert "leave --ignore-index out" in command.error(line)
    assert command.json(f"{LINE} 2")["iou"][1] == 1 / 3
    assert command.fixed(line, "--exclude-class 1")["matrix"] == [[1, 1], [0, 0]]


def test_white_has_one_meaning_in_a_set(command):
    for name, target in (("a", [[0, 255]]), ("b", [[1, 0]])):
        save(f"target/{name}.png", target)
        save(f"pred/{name}.png", [[0, 1]])
    assert command.fixed(f"{LINE} 2", "--ignore-index 255")["matrix"] == [[1, 1], [1, 0]]


def test_reduce_zero_label_with_many_classes(command):
    save("target/a.png", [[0, 1, 255, 256, 300, 65535]], dtype=np.uint16)
    save("pred/a.png", [[9, 0, 254, 255, 299, 9]], dtype=np.uint16)
    result = command.json(f"{LINE} 300 --reduce-zero-label")
    assert (np.flatnonzero(result["tp"]).tolist(), np.sum(result["matrix"])) == ([0, 254, 255, 299], 4)
    assert "leave --ignore-index out" in command.error(f"{LINE} 300 --reduce-zero-label --ignore-index 255")
    assert "the label 256" in command.error(f"{LINE} 150 --reduce-zero-label")


def test_the_class_axis_of_arrays(command, rng):
    target, scores = rng.integers(0, 3, (4, 5)), rng.random((4, 5, 3), np.float32)
    wanted = fm.confusion.from_labels(target=target, pred=scores.argmax(-1), num_classes=3).to_dict()
    wanted["sample_names"] = ["a"]
    save("target/a.npy", target)
    save("pred/a.npy", scores, dtype=np.float32)
    assert command.json(f"{LINE} 3") == wanted
    save("target/a.npy", np.eye(3)[target])
    assert "--one-hot --class-axis 2" in command.error(f"{LINE} 3")
    assert command.json(f"{LINE} 3 --one-hot --class-axis 2") == command.json(f"{LINE} 3 --one-hot") == wanted
    save("target/a.npy", scores[:3, :3].argmax(-1))
    save("pred/a.npy", scores[:3, :3], dtype=np.float32)
    assert "--class-axis 0 for the first axis" in command.error(f"{LINE} 3")
    assert command.json(f"{LINE} 3 --class-axis -1")["accuracy"] == 1


@pytest.mark.filterwarnings("ignore")
def test_the_pixel_limit_counts_every_page(command):
    page = Image.new("1", (9000, 9000))
    for side in ("target", "pred"):
        Path(side).mkdir()
        page.save(f"{side}/a.tif", save_all=True, append_images=[page] * 7, compression="group4")
    assert "pixels in all" in command.error(f"{LINE} 2")


def test_a_mask_that_only_looks_one_hot(command):
    mask = np.eye(2)[np.array([[0, 1, 0], [1, 0, 1]])]
    save("target/a.npy", mask)
    save("pred/a.npy", np.ones_like(mask))
    assert command.fixed(f"{LINE} 2", "--no-one-hot")["matrix"] == [[0, 6], [0, 6]]


def test_pages_with_different_palettes(command):
    pages = [Image.fromarray(np.array([[0, 1]], np.uint8)) for _ in range(2)]
    pages[0].putpalette([0, 0, 0, 200, 0, 0])
    pages[1].putpalette([0, 0, 0, 0, 200, 0])
    save("pred/a.npy", [[[0, 1]], [[1, 1]]])
    Path("target").mkdir()
    pages[0].save("target/a.tif", save_all=True, append_images=pages[1:])
    assert command.fixed(f"{LINE} 2", "--palettes index")["matrix"] == [[1, 1], [0, 2]]
