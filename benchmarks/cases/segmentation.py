"""Folders of masks through the command, several labels a sample, and ROC at the scale of pixels."""

import atexit
import contextlib
import functools
import io
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import fastmetrics as fm
from benchmarks.cases.classification import VOID, masks
from benchmarks.harness import Case, Job, Rival, on_all_cores, one_read, scaled
from fastmetrics import cli
from fastmetrics.io.masks.datasets import DATASETS

DIFFERENT_IMAGES = 10
"""The rest of a folder is links to these, which are decoded as any others would be."""
MAP_PIXELS = 10**6


def mask_folders(pairs: int, scale: float, in_colour: bool) -> Job:
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    target, pred = masks(DIFFERENT_IMAGES, 1024 if scale else 8)
    colours = np.random.default_rng(0).integers(256, size=(256, 3), dtype=np.uint8)
    label_ids = np.zeros(256, np.uint8)
    for label_id, own in (DATASETS["cityscapes"].labels or {}).items():
        label_ids[own] = label_id  # void is -1, which is the place of 255
    stored = (
        {"target": colours[target], "pred": colours[pred]} if in_colour else {"target": label_ids[target], "pred": pred}
    )
    count = scaled(pairs, scale, DIFFERENT_IMAGES)
    for side, images in stored.items():
        (folder / side).mkdir()
        paths = [folder / side / f"city_{number:06}_000019_gtFine_labelIds.png" for number in range(count)]
        for number, path in enumerate(paths):
            if number < DIFFERENT_IMAGES:
                Image.fromarray(images[number]).save(path)
            else:
                os.link(paths[number % DIFFERENT_IMAGES], path)
    (folder / "palette.json").write_text(json.dumps({own: colours[own].tolist() for own in [*range(19), VOID]}))
    flags = [f"--palette={folder}/palette.json", f"--ignore-index={VOID}"] if in_colour else ["--dataset=cityscapes"]
    files = sorted(folder.glob("*/*.png"), key=lambda path: path.name)

    def ours() -> float:
        with contextlib.redirect_stdout(io.StringIO()) as out:
            cli.make_app("confusion")(
                ["confusion", f"--target={folder}/target", f"--pred={folder}/pred", "--json", *flags],
                standalone_mode=False,
            )
        return json.loads(out.getvalue())["mean_iou"]

    def decode(part: slice) -> None:
        for path in files[part]:
            with Image.open(path) as image:
                np.asarray(image)

    def from_arrays() -> float:
        return fm.confusion.from_labels(target=target, pred=pred, num_classes=19, ignore_index=VOID).mean_iou

    assert count % DIFFERENT_IMAGES or ours() == from_arrays()
    return Job(ours, None, [Rival("decoding", lambda: on_all_cores(decode, len(files)))])


def multilabel(scale: float) -> Job:
    rng, shape = np.random.default_rng(0), (scaled(100_000, scale, 200), 1000)
    scores, target = rng.random(shape, np.float32), (rng.random(shape, np.float32) < 0.05).view(np.uint8)

    def f1(**how: Any) -> Any:
        return fm.confusion.from_scores(scores, target, multilabel=True, **how).f1

    def peers() -> list[Rival]:
        import torch
        from torchmetrics.functional.classification import multilabel_f1_score

        sides = torch.from_numpy(scores), torch.from_numpy(target)
        run = functools.partial(multilabel_f1_score, *sides, 1000, average=None, validate_args=False)
        return [Rival("torchmetrics", run, tolerance=1e-6)]

    return Job(f1, None, one_read(scores, target), peers)


def pixel_auc(scale: float) -> Job:
    """Twenty maps, each made again at 25 slightly different scales, so that 2 GB need not be held."""
    rng, pixels = np.random.default_rng(0), MAP_PIXELS if scale else 2000
    target = rng.random(20 * pixels) < 0.01
    scores = rng.standard_normal(len(target), np.float32) + 2 * target.astype(np.float32)
    factors = np.linspace(1, 1.001, scaled(25, scale, 1), dtype=np.float32)

    def batches() -> Any:
        return (
            (part * factor, mask)
            for factor in factors
            for part, mask in zip(np.split(scores, 20), np.split(target, 20), strict=True)
        )

    def peers() -> list[Rival]:
        from sklearn.metrics import roc_auc_score

        return [Rival("scikit-learn", lambda: roc_auc_score(target, scores), 1 / len(factors), 1e-4)]

    floor = [Rival(each.name, each.run, 1 / len(factors)) for each in one_read(scores, target)]
    return Job(lambda: fm.roc.from_batches(batches).auc, None, floor, peers)


CASES = [
    Case(
        "mask-folders",
        "500 Cityscapes-size PNG pairs with a label map",
        lambda scale: mask_folders(500, scale, False),
        within_floor=1.15,
        check_scale=None,
    ),
    Case(
        "colour-masks",
        "100 such pairs in colour",
        lambda scale: mask_folders(100, scale, True),
        within_floor=1.3,
        check_scale=None,
    ),
    Case("multilabel", "Multi-label F1, 100,000 x 1,000", multilabel, within_floor=2),
    Case(
        "pixel-auc",
        "Pixel AUC, 500,000,000 float32 scores, 1% positive",
        pixel_auc,
        (("scikit-learn", 30),),
        most_megabytes=200,
        check_scale=0.1,
    ),
]
