import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastmetrics as fm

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
    assert command.json(f"{LINE} 12 --target-suffix _gt") == accumulator.compute().to_dict()


@pytest.mark.parametrize("flags", ["", "--ignore-index 255"])
@pytest.mark.parametrize("mode", [None, "1"])
def test_white_is_the_foreground_of_binary_masks(command, flags, mode):
    save("target/a.png", [[0, 255, 0, 255]], mode)
    save("pred/a.png", [[0, 255, 255, 0]], mode)
    assert command.json(f"{LINE} 2 {flags}")["iou"][1] == 1 / 3


def test_white_is_void_when_any_target_has_a_one(command):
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
