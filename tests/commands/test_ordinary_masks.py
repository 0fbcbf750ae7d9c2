"""Masks as other tools write them."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest

from tests.commands.conftest import save, write
from tests.commands.test_mask_sets import LINE, save_volume

MAPS = "roc --scores pred --target target"


def test_nnunets_ignored_label(command):
    save("target/a.png", [[0, 0, 1, 1, 2, 2, 3, 3]])
    save("pred/a.png", [[0, 0, 1, 1, 2, 2, 1, 2]])
    Path("dataset.json").write_text(json.dumps({"labels": {"background": 0, "a": 1, "b": 2, "ignore": 3}}))
    for flags in ("--num-classes 4", "--num-classes 3", "", "--ignore-index 3"):
        assert command.json(f"{LINE} --regions dataset.json {flags}")["dice"] == [1, 1]
    assert "ignores the label 3" in command.error(f"{LINE} --regions dataset.json --ignore-index 255")


def test_a_void_prediction_misses_its_class_and_its_region(command):
    save("target/a.png", [[0, 1, 2, 2, 255]])
    save("pred/a.png", [[0, 1, 2, 255, 0]])
    write("regions.txt", "both: 1 2")
    for flags in ("--num-classes 3", ""):
        line = f"{LINE} --ignore-index 255 {flags}"
        assert command.json(line)["iou"] == [1, 1, 0.5]
        assert command.json(f"{line} --regions regions.txt")["dice"] == [0.8]
    assert "void predictions" in command(line).out


def test_camvids_stray_pixels_are_void(command):
    colours = np.tile(np.uint8([[128, 0, 0], [128, 64, 128]]), (40, 20, 1))
    save("pred/a.png", np.tile(np.uint8([1, 3]), (40, 20)))
    colours.reshape(-1, 3)[:175] = 9, 99, 9
    save("target/a_L.png", colours)
    result = command.json(f"{LINE} --dataset camvid")
    assert (result["accuracy"], np.sum(result["matrix"])) == (1, 1600 - 175)
    colours[:20] = 9, 99, 9
    save("target/a_L.png", colours)
    assert "not in the palette" in command.error(f"{LINE} --dataset camvid")


def test_targets_with_noise(command):
    save("pred/a.png", [[0, 0, 1, 1]])
    save("target/a.png", [[0, 3, 250, 255]])
    for line, name in ((f"{LINE} --num-classes 2", "mean_iou"), (MAPS, "auc")):
        assert command.fixed(line, "--target-threshold 0.5")[name] == 1
    Path("target/a.png").unlink()
    halves = np.kron([[0, 255]], np.ones((12, 12))).astype(np.uint8)
    save("target/a.jpg", halves)
    save("pred/a.png", halves)
    assert command.fixed(LINE, "--target-threshold 0.5")["mean_iou"] == 1


def test_foregrounds_of_several_values(command):
    for name, value in (("a", 255), ("b", 240)):
        save(f"target/{name}.png", [[0, value]])
        save(f"pred/{name}.png", [[10, 300 - value]])
    assert command.fixed(MAPS, "--target-threshold 0")["auc"] == 1


def test_a_threshold_on_images_that_hold_labels(command):
    save("target/a.png", [[0, 1]])
    save("pred/a.png", [[0, 1]])
    assert command.fixed(f"{LINE} --threshold 0.5", "--threshold 0")["mean_iou"] == 1
    assert "share of white" in command.error(f"{LINE} --target-threshold 0.5")
    save("pred/a.png", np.uint16([[3, 250]]))
    assert command.fixed(f"{LINE} --threshold 0.5", "--threshold 125")["mean_iou"] == 1
    for dark in ([0, 0], [1, 40]):
        save("pred/a.png", [dark])
        assert command.json(f"{LINE} --threshold 0.5")["accuracy"] == 0.5


@pytest.mark.parametrize("shape", [(2, 3, 1), (1, 1, 2, 3), (1, 2, 3)])
def test_scores_with_axes_of_length_1(command, shape):
    target = np.uint8([[0, 1, 1], [1, 0, 0]])
    save("target/a.png", target)
    Path("pred").mkdir()
    np.save("pred/a.npy", target.reshape(shape) - 0.5)
    assert command.json(f"{LINE} --num-classes 2 --threshold 0")["mean_iou"] == 1
    np.save("pred/a.npy", np.float32([[1 - target, target]]))
    assert command.json(f"{LINE} --num-classes 2")["mean_iou"] == 1


@pytest.mark.parametrize("largest", [12, 117])
def test_labels_that_a_writer_scaled_or_resampled(command, largest):
    labels = np.arange(largest + 1.0).reshape(-1, 1, 1)
    save_volume("target/a.nii.gz", labels.astype(np.float32) + np.float32(5e-5))
    save_volume("pred/a.nii.gz", labels)
    scaled = nibabel.Nifti1Image(labels, nibabel.load("pred/a.nii.gz").affine)
    scaled.set_data_dtype(np.uint8)
    nibabel.save(scaled, "pred/a.nii.gz")
    assert (nibabel.load("pred/a.nii.gz").get_fdata() != labels).any()
    assert command.json(f"{LINE} --num-classes {largest + 1}")["accuracy"] == 1
    save_volume("pred/a.nii.gz", labels + 0.3)
    assert "whole numbers" in command.error(f"{LINE} --num-classes {largest + 1}")


def test_volumes_whose_affines_differ(command, rng):
    labels = rng.integers(0, 2, (4, 5, 6), np.uint8)
    save_volume("target/a.nii", labels, np.diag([-2, 2, 3, 1]))
    save_volume("pred/a.nii", labels, np.eye(4))
    assert command.fixed(LINE, "--as-stored")["accuracy"] == command.fixed(MAPS, "--as-stored")["auc"] == 1


@pytest.mark.parametrize("labels", [np.uint8([0, 26, 208]), np.uint16([0, 26, 14175])])
def test_the_labels_that_occur(command, labels):
    for name, target, pred in (("a", [0, 1, 1], [0, 1, 0]), ("b", [2, 2, 0], [2, 2, 0])):
        save(f"target/{name}.png", labels[[target]])
        save(f"pred/{name}.png", labels[[pred]])
    result = command.json(f"{LINE} --exclude-class 0 --per-image each.csv --plot-worst w.png --plot m.png")
    assert (result["settings"]["classes"], result["mean_iou"]) == (labels.tolist(), 0.75)
    assert "iou 26" in Path("each.csv").read_text() and "\n26 " in command(LINE).out


def test_white_among_the_labels_that_occur(command):
    save("target/a.png", [[0, 255, 255]])
    save("pred/a.png", [[0, 255, 0]])
    assert command.json(LINE)["iou"] == [0.5, 0.5]
    assert command.json("confusion --target target/a.png --pred pred/a.png") == command.json(LINE)
    save("pred/a.png", [[0, 1, 0]])
    assert "could be void" in command.error(LINE)


def test_spine(command, data, expected):
    sides = "--target", data / "spine/target.nii.gz", "--pred", data / "spine/pred.nii.gz"
    result = command.json("confusion --exclude-class 0", *sides)
    assert (result["mean_dice"], result["mean_iou"]) == pytest.approx(
        [expected["spine"][name] for name in ("dice", "iou")], abs=1e-6
    )


def test_mvtecs_good_images_have_no_masks(command):
    save("target/bottle/ground_truth/crack/000_mask.png", [[0, 255]])
    save("pred/bottle/test/crack/000.png", [[10, 200]])
    save("pred/bottle/test/good/000.png", [[20, 220]])
    assert command.json(f"{MAPS} --dataset mvtec")["auc"] == pytest.approx(2 / 3)
    assert command.json(f"{LINE} --dataset mvtec --threshold 0.5")["matrix"] == [[2, 1], [0, 1]]
    plain = "roc --scores pred/bottle/test --target target/bottle/ground_truth --target-suffix _mask"
    assert command.fixed(plain, "--missing-masks normal")["auc"] == pytest.approx(2 / 3)
    save("pred/bottle/test/crack/001.png", [[10, 200]])
    assert "001.png has no partner" in command.error(f"{MAPS} --dataset mvtec")


@pytest.mark.parametrize(
    "lines",
    [
        "# label:color_rgb:parts:actions / background:0,0,0:: / leaf 2:20,120,30::",
        "background 0 0 0 / green leaf 20 120 30",
        "background,0,0,0 / leaf,20,120,30",
    ],
)
def test_palettes_with_the_name_first(command, lines):
    write("labelmap.txt", lines)
    save("target/a.png", [[(0, 0, 0), (20, 120, 30)]])
    save("pred/a.png", [[0, 1]])
    assert command.json(f"{LINE} --palette labelmap.txt")["accuracy"] == 1
    assert "leaf" in command(f"{LINE} --palette labelmap.txt").out


def test_a_split_that_was_written_on_windows(command):
    for side in ("target", "pred"):
        save(f"{side}/city/a.png", [[0, 1]])
    save("target/city/b.png", [[0, 1]])
    write("val.txt", "city\\a.png")
    assert command.json(f"{LINE} --split val.txt")["accuracy"] == 1
