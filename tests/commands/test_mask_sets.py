"""Masks as data sets ship them: label ids, colours, volumes, regions and fields of view."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

import fastmetrics as fm
from fastmetrics.io.masks.datasets import DATASETS
from tests.commands.conftest import save, write

LINE = "confusion --target target --pred pred"
COLOURS = np.array([[10, 20, 30], [128, 128, 128], [255, 0, 9], [0, 0, 0]], np.uint8)


def save_volume(name, values, affine=None, turn=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    volume = nibabel.Nifti1Image(values, np.diag([0.7, 0.8, 3, 1]) if affine is None else affine)
    nibabel.save(volume if turn is None else volume.as_reoriented(np.array(turn)), name)


@pytest.fixture
def masks(command, rng):
    """A target in which 3 is void, a prediction, and their matrix."""
    target, pred = (rng.integers(classes, size=(12, 9), dtype=np.uint8) for classes in (4, 3))
    return (
        target,
        pred,
        fm.confusion.from_labels(target=target, pred=pred, num_classes=3, ignore_index=3).matrix.tolist(),
    )


def test_cityscapes_as_it_ships(command):
    ids = [[7, 7, 8, 26, 33, 0, 18]]
    for kind, values in (("labelIds", ids), ("instanceIds", ids), ("labelTrainIds", [[0, 0, 1, 13, 18, 255, 255]])):
        save(f"target/bad-honnef/bad-honnef_000001_000019_gtFine_{kind}.png", values)
    name = "pred/bad-honnef_000001_000019_leftImg8bit.png"
    save(name, [[0, 1, 1, 13, 18, 5, 5]])
    line = f"{LINE} --dataset cityscapes"
    wanted = command.json(line)
    assert (wanted["accuracy"], wanted["mean_iou"], len(wanted["iou"])) == (0.8, 0.75, 19)
    assert command.json(f"{line} --target-suffix _gtFine_labelTrainIds") == wanted
    assert "traffic light" in command(line).out
    save(name, [[7, 8, 8, 26, 33, 0, 17]])
    assert command.fixed(line, "--pred-label-ids") == wanted
    save(name, [[(128, 64, 128), (244, 35, 232), (244, 35, 232), (0, 0, 142), (119, 11, 32), (0, 0, 70), (0, 0, 70)]])
    assert command.json(line) == wanted
    save(name, [[0, 8, 8, 26, 33, 0, 17]])
    missed = command.json(f"{line} --pred-label-ids")
    assert (missed["accuracy"], missed["unpredicted"][0], missed["iou"][0]) == (0.6, 1, 0)


def test_ade20k_and_label_ids_that_are_all_in_range(command):
    save("target/a.png", [[0, 1, 2, 2, 149]])
    save("pred/a.png", [[9, 0, 1, 0, 148]])
    wanted = command.json(f"{LINE} --dataset ade20k")
    assert wanted["matrix"] == command.json(f"{LINE} --num-classes 150 --reduce-zero-label")["matrix"]
    save("pred/a.png", [[10, 1, 2, 1, 149]])
    assert command.fixed(f"{LINE} --dataset ade20k", "--pred-label-ids") == wanted
    assert command.fixed(f"{LINE} --dataset ade20k", "--no-pred-label-ids")["accuracy"] == 0.25
    assert [DATASETS["ade20k"].names[at] for at in (0, 12, 149)] == ["wall", "person", "flag"]


def test_voc_by_index_or_colour_and_its_split(command):
    palette = np.zeros((256, 3), np.uint8)
    palette[[1, 15, 20, 255]] = (128, 0, 0), (192, 128, 128), (0, 64, 128), (224, 224, 192)
    for name in ("2007_000033", "2007_000039"):
        save(f"target/{name}.png", [[0, 1, 15, 20, 255]], palette)
    write("val.txt", "2007_000033")
    line, pred = f"{LINE} --dataset voc --split val.txt", np.array([[0, 1, 20, 20, 1]], np.uint8)
    for form in ((pred,), (pred, palette), (palette[pred],), (np.dstack([pred] * 3),)):
        save("pred/2007_000033.png", *form)
        assert command.json(line)["accuracy"] == 0.75
    assert "--split" in command.error(f"{LINE} --dataset voc")
    save("pred/2007_000033.png", [[2, 0, 1, 1, 0]], palette[[1, 20, 0]])
    assert command.fixed(line, "--palettes colour")["accuracy"] == 0.75


def test_camvid_in_its_own_colours(command):
    save("target/0001TP_006690_L.png", [[(128, 128, 128), (64, 192, 0), (192, 0, 64), (0, 0, 0)]])
    save("pred/0001TP_006690.png", [[0, 1, 4, 4]])
    assert command.json(f"{LINE} --dataset camvid")["accuracy"] == 2 / 3


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("map.txt", "40 0 / 7 1 / 8 2 / 0 void"),
        ("map.csv", "40;0 / 7;1 /  / 8;2 / 0;-1"),
        ("map.csv", "Labels / Name,Train ID,ID / a,0,40 / b,1,7 / c,2,8 / d,ignore,0"),
        ("map.json", '{"40": 0, "7": 1, "8": 2, "0": null}'),
    ],
)
def test_label_maps_for_each_side(command, masks, name, lines):
    target, pred, wanted = masks
    ids = np.array([40, 7, 8, 0], np.uint8)
    write(name, lines)
    save("target/a.png", ids[target])
    save("pred/a.png", pred)
    assert command.json(f"{LINE} --label-map {name}")["matrix"] == wanted
    save("pred/a.png", ids[pred].astype(np.uint16))
    assert command.fixed(f"{LINE} --label-map {name}", "--pred-label-ids")["matrix"] == wanted
    save("target/a.png", target)
    assert command.json(f"{LINE} --pred-label-map {name} --ignore-index 3")["matrix"] == wanted
    assert f"which is not in the label map of {name}" in command.error(f"{LINE} --label-map {name} --pred-label-ids")


def test_a_mapped_target_with_scores(command, masks):
    target, pred, wanted = masks
    write("map.txt", "1000 0 / 2000 1 / 3000 2 / 4000 255")
    save("target/a.png", (target.astype(np.uint16) + 1) * 1000)
    Path("pred").mkdir()
    np.save("pred/a.npy", np.eye(3)[pred])
    assert command.fixed(f"{LINE} --label-map map.txt --num-classes 3", "--ignore-index 255")["matrix"] == wanted
    assert "give --num-classes" in command.error(f"{LINE} --label-map map.txt")


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("colours.txt", "10 20 30\tsea / 128 128 128\tbig rock / 255 0 9\tsun / 0 0 0\tVoid"),
        ("colours.txt", "#0a141e / #808080 / #FF0009 / #000000"),
        ("colours.csv", "name,r,g,b / sea,10,20,30 / big rock,128,128,128 / sun,255,0,9 / none,0,0,0"),
        ("colours.csv", "class,r,g,b / sea,10,20,30 / big rock,128,128,128 / sun,255,0,9 / x,0,0,0"),
        ("colours.csv", "Colour;Class / #000000;void / #ff0009;2 / #0a141e;0 / #808080;1"),
        ("colours.csv", "b,g,r,label / 0,0,0,3 / 9,0,255,2 / 30,20,10,0 / 128,128,128,1"),
        ("colours.json", json.dumps(COLOURS.tolist())),
        ("colours.json", '{"1": "#808080", "0": [10, 20, 30], "2": [255, 0, 9], "3": [0, 0, 0]}'),
    ],
)
def test_palettes_for_each_side(command, masks, name, lines):
    target, pred, wanted = masks
    write(name, lines)
    save("target/a.png", COLOURS[target])
    line = f"{LINE} --palette {name} --ignore-index 3"
    opaque = np.dstack([COLOURS[pred], np.full(pred.shape, 255, np.uint8)])
    for form in ((pred,), (COLOURS[pred],), (opaque,), (2 - pred, COLOURS[2::-1])):
        save("pred/a.png", *form)
        assert command.json(line)["matrix"] == wanted
    write("own.txt", "11 21 31 / 129 129 129 / 0 1 10")
    save("pred/a.png", COLOURS[pred] + 1)
    assert command.json(f"{line} --pred-palette own.txt")["matrix"] == wanted
    assert "pred/a.png has the colour (" in command.error(line)


@pytest.mark.parametrize(
    ("flag", "lines", "message"),
    [
        ("--label-map", "1 0 / 1 1", "both the class 0 and 1"),
        ("--label-map", "a,b / 1,0", "no header row"),
        ("--label-map", "id,class / 1.5,0", "whole number"),
        ("--palette", "0 0 0 / 300 0 0", "from 0 to 255"),
        ("--palette", "0 1 2 3 / 1 4 5 6", "no header row"),
        ("--palette", "r,g,b,number / 0,0,0,1 / 9,9,9,0", "could change the result"),
        ("--regions", "core: 1 7", "classes from 0 to 2"),
    ],
)
def test_bad_class_files(command, flag, lines, message):
    write("classes.csv", lines)
    assert message in command.error(f"{LINE} --num-classes 3 {flag} classes.csv")


@pytest.fixture
def cases(command, rng):
    """Four cases. Class 3 is in neither side of the first, and only in the prediction of the second."""
    target, pred = rng.integers(4, size=(2, 4, 6, 6, 6), dtype=np.uint8)
    target[:2] %= 3
    pred[0] %= 3
    for number in range(4):
        save_volume(f"target/case.{number}.nii.gz", target[number])
        save_volume(f"pred/case.{number}.nii", pred[number].astype(np.float32), turn=[[2, -1], [0, 1], [1, -1]])
    return target, pred


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("regions.txt", "whole tumour: 1 2 3 / core = 1, 3 / enhancing: 3"),
        ("regions.csv", 'region,labels / whole tumour,"1,2,3" / core,1 / core,3 / enhancing,3'),
        ("dataset.json", '{"labels": {"background": 0, "whole tumour": [1, 2, 3], "core": [1, 3], "enhancing": 3}}'),
    ],
)
def test_each_cases_dice_is_monais(command, cases, name, lines):
    import torch
    from monai.metrics import DiceMetric

    write(name, lines)
    for flags, groups in (("", [[0], [1], [2], [3]]), (f"--regions {name}", [[1, 2, 3], [1, 3], [3]])):
        result = command.json(f"{LINE} --num-classes 4 {flags}")
        target, pred = (torch.from_numpy(np.stack([np.isin(side, own) for own in groups], 1)) for side in cases)
        ours = np.array(result["per_image"]["dice"], float)
        np.testing.assert_allclose(np.nan_to_num(ours, nan=1), DiceMetric(ignore_empty=False)(pred, target), 1e-6)
        (metric := DiceMetric(reduction="mean_batch"))(pred, target)
        skipping = command.json(f"{LINE} --num-classes 4 {flags} --empty-target skip")
        np.testing.assert_allclose(skipping["case_dice"], metric.aggregate(), 1e-6)
        np.testing.assert_allclose(result["case_dice"], np.nanmean(ours, axis=0))
    assert "whole tumour" in command(f"{LINE} --num-classes 4 {flags} --plot-worst w.png --photos target").out


def test_volumes_that_do_not_match_are_refused(command, cases):
    pred, line = cases[1][0], f"{LINE} --num-classes 4"
    for values, affine, message in (
        (pred, np.eye(4), "lie differently in space"),
        (pred, np.diag([-0.7, 0.8, 3, 1]), "lie differently in space"),
        (pred[1:], None, "has the shape (6, 6, 6) and"),
    ):
        save_volume("pred/case.0.nii", values, affine)
        assert message in command.error(line)
    whole = Path("pred/case.1.nii").read_bytes()
    for content in (whole[:400], b"no volume"):
        Path("pred/case.0.nii").write_bytes(content)
        assert "cannot read pred/case.0.nii" in command.error(line)
    Path("pred/case.0.nii").unlink()
    np.save("pred/case.0.npy", pred)
    assert "orientations cannot be matched" in command.error(line)


def test_scaled_labels_and_scores_in_volumes(command, cases):
    wanted = command.json(f"{LINE} --num-classes 4")
    nibabel.save(nibabel.Nifti1Image(cases[1][3] * 1.0, np.diag([0.7, 0.8, 3, 1]), dtype=np.int16), "pred/case.3.nii")
    save_volume("pred/case.2.nii", np.eye(4, dtype=np.float32)[cases[1][2]], turn=[[1, 1], [0, -1], [2, 1]])
    assert command.json(f"{LINE} --num-classes 4") == wanted


def test_a_field_of_view(command, rng):
    target, view = rng.random((2, 2, 20, 15)) < 0.5
    scores = rng.integers(256, size=target.shape, dtype=np.uint8)
    for number in range(2):
        save(f"target/{number}_manual1.gif", target[number] * np.uint8(255))
        save(f"view/{number}_test_mask.gif", view[number] * np.uint8(255))
        save(f"pred/{number}.png", scores[number])
    flags = "--target target --target-suffix _manual1 --valid view --valid-suffix _test_mask"
    found, wanted = (
        command.json(f"roc --scores pred {flags} --best-f1 --plot r.png"),
        fm.roc.from_scores(scores[view], target[view]),
    )
    point = found["operating_points"]["best F1"]
    assert found["auc"] == wanted.auc and point == wanted.best_f1()._asdict()
    line = f"confusion --pred pred {flags} --num-classes 2 --threshold {point['threshold']}"
    assert command.json(f"{line} --plot-worst w.png --photos pred")["f1"][1] == point["f1"]
    assert "scores above" in command(f"roc --scores pred {flags} --at-tpr 0.9 --at-fpr 0.1").out
    save("pred/1.png", scores[1].astype(np.uint16))
    assert "different scales" in command.error(f"roc --scores pred {flags}")
    save("view/1_test_mask.gif", scores[1])
    assert "several values besides 0" in command.error(line)


def test_score_maps_with_void_and_other_labels(command, masks, rng):
    target, scores = masks[0], rng.random(masks[0].shape, np.float32)
    save("target/a.png", target)
    save("maps/a.tiff", scores)
    line = "roc --scores maps --target target --ignore-index 3"
    assert "--positive" in command.error(line)
    assert (
        command.json(f"{line} --positive 2")["auc"]
        == fm.roc.from_scores(scores[target < 3], target[target < 3] == 2).auc
    )


def test_the_worst_masks_have_a_legend_and_150_classes_have_names():
    names = DATASETS["ade20k"].names
    figure = fm.plots.mask_errors([("a", np.array([[0, 149, 255]]), np.array([[0, 12, 7]]))], 255, names)
    assert [text.get_text().strip() for text in figure.legends[0].texts] == ["wall", "person", "flag"]
    result = fm.confusion.from_labels(target=range(150), pred=range(150), num_classes=150)
    assert [label.get_text() for label in fm.plots.confusion_heat_map(result, names).axes[0].get_yticklabels()] == names


@pytest.mark.parametrize("form", ["as given", "colours", "label ids", "volumes"])
def test_real_masks_in_each_form(command, data, expected, rng, form):
    colours, ids = rng.integers(256, size=(12, 3), dtype=np.uint8), rng.permutation(200)[:12].astype(np.uint8)
    write("palette.txt", " / ".join(" ".join(map(str, colour)) for colour in colours))
    write("map.txt", " / ".join(f"{stored} {own}" for own, stored in enumerate(ids)))
    for path in (data / "masks").glob("*/*.png"):
        name, mask = f"{path.parent.name}/{path.stem}", np.asarray(Image.open(path))
        if form == "volumes":
            save_volume(f"{name}.nii.gz", mask[..., None], turn=[[1, -1], [0, 1], [2, 1]] if "pred" in name else None)
        else:
            save(f"{name}.png", {"as given": mask, "colours": colours[mask], "label ids": ids[mask]}[form])
    flags = {"colours": "--palette palette.txt", "label ids": "--label-map map.txt --pred-label-ids"}
    result = command.json(f"{LINE} --ignore-index 11 {flags.get(form, '--dataset camvid')}")
    wanted = expected["masks"]
    assert np.sum(result["matrix"]) == wanted["pixels"]
    assert all(result[name] == pytest.approx(wanted[name], abs=1e-8) for name in ("accuracy", "mean_iou", "mean_dice"))
