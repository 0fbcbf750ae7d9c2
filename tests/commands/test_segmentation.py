"""``fastmetrics segmentation``, and ``roc --regions``."""

import csv
import json
import struct
from pathlib import Path

import nibabel
import numpy as np
import pytest

import fastmetrics as fm
from tests.commands.conftest import save, write
from tests.metrics.test_segmentation import blobs

LINE = "segmentation --target gt --pred out"
SPACING = 0.5, 0.75, 3.0


def save_volume(name, values, affine=None, unit="mm"):
    Path(name).parent.mkdir(exist_ok=True)
    volume = nibabel.Nifti1Image(values.astype(np.uint8), np.diag([*SPACING, 1]) if affine is None else affine)
    volume.header.set_xyzt_units(unit)
    nibabel.save(volume, name)


def values(saved):
    return fm.load_result(saved).flat()


@pytest.fixture
def volumes(command, rng):
    cases = [blobs(rng) for _ in range(3)]
    for number, (target, pred) in enumerate(cases):
        save_volume(f"gt/{number}.nii", target)
        save_volume(f"out/{number}.nii", pred)
    return dict(zip(("target", "pred"), zip(*cases, strict=True), strict=True))


def test_the_spine(data, expected):
    def flat(**keywords):
        files = {side: data / f"spine/{side}.nii.gz" for side in ("target", "pred")}
        return fm.segmentation.from_folders(**files, **keywords).flat()

    usual, elements = flat(), flat(surface="elements")
    found = {"hd95_pooled": flat(pooling="pooled")["hd95"], "nsd_1mm": usual.pop("nsd"), **usual, "classes": 22}
    found |= {"elements_hd95": elements["hd95"], "elements_nsd_1mm": elements["nsd"]}
    assert found == pytest.approx(expected["spine"], abs=1e-6)


def test_volumes_bring_their_spacing_in_any_orientation(command, volumes):
    turned = nibabel.load("out/1.nii", mmap=False).as_reoriented([[2, -1], [0, 1], [1, -1]])
    save_volume("out/1.nii", np.asarray(turned.dataobj), turned.affine)
    assert values(command.json(LINE)) == fm.segmentation.from_masks(**volumes, spacing=SPACING).flat()
    by_hand = values(command.json(f"{LINE} --spacing 1x2x3 --classes a=1+2,b=3 --tolerance a=2,b=4 --missing 9"))
    how = {"spacing": (1, 2, 3), "classes": {"a": [1, 2], "b": 3}, "tolerance": [2, 4]}
    assert by_hand == fm.segmentation.from_masks(**volumes, **how).flat()


def test_spacings_that_cannot_be_right(command, volumes):
    save_volume("out/1.nii", volumes["pred"][1], np.eye(4))
    assert "lie differently" in command.error(LINE)
    assert "0.5 x 0.75 x 3, is used" in command(f"{LINE} --as-stored").err
    for side in "out", "gt":
        save_volume(f"{side}/1.nii", volumes["pred"][1], unit="micron")
        assert "micron" in command.error(LINE)
    for step, message in (0, "must be above 0"), (2, "its affine has 0.5 x"):
        with Path("gt/0.nii").open("r+b") as stream:
            stream.seek(80)
            stream.write(struct.pack("f", step))
        assert message in command.error(LINE)


def test_regions_with_a_void_label_and_the_files_beside_the_result(command, volumes):
    Path("dataset.json").write_text(json.dumps({"labels": {"background": 0, "=whole": [1, 2], "core": 2, "ignore": 3}}))
    outputs = "--per-case cases.csv --plot cases.png --plot-worst worst.png --photos gt"
    saved = command.json(f"{LINE} --regions dataset.json --metrics overlap,surface,objects {outputs}")
    how = {"classes": {"=whole": [1, 2], "core": 2}, "ignore_index": 3, "metrics": ["overlap", "surface", "objects"]}
    wanted = fm.segmentation.from_masks(**volumes, spacing=SPACING, **how)
    assert values(saved) == wanted.flat()
    rows = list(csv.DictReader(Path("cases.csv").read_text().splitlines()))
    assert [float(row["hd95/=whole"]) for row in rows] == wanted.per_case["hd95"][:, 0].tolist()
    assert min(Path(name).stat().st_size for name in ("cases.png", "worst.png")) > 5000
    of_confusion = command.json("confusion --target gt --pred out --num-classes 3 --regions dataset.json")
    assert saved["per_class"]["dice"] == of_confusion["case_dice"]


def test_colours_names_and_a_field_of_view(command, rng):
    target, pred = blobs(rng, (30, 40), 2)
    colours = np.array([[0, 0, 0], [200, 0, 0], [0, 200, 0]], np.uint8)
    is_seen = np.arange(40) < np.full((30, 1), 33)
    for folder, mask in ("gt", colours[target]), ("out", colours[pred]), ("fov", is_seen):
        save(f"{folder}/a.png", mask)
    write("palette.txt", "0 0 0 rest / 200 0 0 disc / 0 200 0 cup")
    saved = command.json(f"{LINE} --palette palette.txt --valid fov --spacing 0.5 --plot-worst worst.png")
    assert saved["class_names"] == ["disc", "cup"]
    assert (
        values(saved)
        == fm.segmentation.from_masks(target=[target * is_seen], pred=[pred * is_seen], spacing=0.5).flat()
    )
    assert command.json(f"{LINE} --palette palette.txt --exclude-class 1")["class_names"] == ["cup"]


def test_a_data_set_without_a_background_keeps_its_class_0(command):
    save("gt/a_gtFine_labelIds.png", [[7, 7, 26, 0]])
    save("out/a.png", [[0, 13, 13, 13]])
    found = fm.load_result(command.json(f"{LINE} --dataset cityscapes")).flat(per_class=True)
    assert (found["dice/road"], found["hd/car"], found["dice"]) == (2 / 3, 1, 2 / 3)


def test_white_masks_scores_and_instance_ids(command):
    save("gt/a.png", [[255, 255, 0, 0]])
    save("out/a.png", [[1, 0, 0, 0]])
    assert "could be void" in command.error(LINE)
    assert values(command.json(f"{LINE} --num-classes 2"))["dice"] == 2 / 3
    save("out/a.png", [[200, 130, 127, 0]])
    assert "outside 0..1" in command.error(f"{LINE} --num-classes 2")
    assert values(command.json(f"{LINE} --threshold 0.5"))["hd"] == 0
    save("gt/a.png", [[255, 9, 9, 0]])
    save("out/a.png", [[3, 4, 4, 5]])
    assert values(command.json(f"{LINE} --metrics objects --objects ids --plot-worst w.png"))["object_f1"] == 0.8


def test_mvtec_as_it_ships(command, rng):
    masks, maps = np.zeros((4, 16, 16), np.uint8), rng.random((4, 16, 16), np.float32)
    masks[2:, 2:5, 2:9] = masks[3, 10, 10] = 1
    maps[1:] += 0.6 * masks[1:] + np.array([0.7, 0, 0], np.float32)[:, None, None] * (np.arange(16) == 0)
    for number, kind in enumerate(["good", "good", "crack", "hole"]):
        save(f"bottle/test/{kind}/{number:03}.png", masks[number])
        save(f"maps/test/{kind}/{number:03}.tiff", maps[number])
        if kind != "good":
            save(f"bottle/ground_truth/{kind}/{number:03}_mask.png", 255 * masks[number])
    found = values(command.json("roc --scores maps --target bottle --dataset mvtec --regions"))
    wanted = fm.roc.from_batches(lambda: [(maps, masks)], regions=True)
    assert found == pytest.approx(wanted.flat() | {"image_auc": 0.5}) and wanted.regions == 3


def test_regions_of_a_volume_and_within_a_field_of_view(command):
    mask = np.zeros((3, 2, 5), np.uint8)
    mask[:, 0] = 1
    for folder, array in ("gt", mask), ("maps", mask * 1.0), ("fov", np.ones_like(mask) * (np.arange(5) != 2)):
        Path(folder).mkdir()
        np.save(f"{folder}/a.npy", array)
    line = "roc --scores maps --target gt --regions"
    assert (command.json(line)["regions"], command.json(f"{line} --valid fov")["regions"]) == (1, 2)
