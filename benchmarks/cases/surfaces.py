"""Segmentation case by case, and AUPRO."""

import atexit
import gzip
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pytest

import fastmetrics as fm
from benchmarks import plain
from benchmarks.harness import Case, Job, Rival, on_all_cores, one_read, scaled

CT_SPACING = 2.5, 0.8, 0.8
Cases = tuple[list[Any], list[Any], tuple[float, ...]]
"""Targets, predictions and their spacing."""


def ellipsoids(rng: np.random.Generator, shape: tuple[int, ...], classes: int) -> Any:
    """A target, and a prediction that is off by a few voxels."""
    sides = np.zeros((2, *shape), np.uint8)
    for label in range(1, classes + 1):
        radii, centre = (np.multiply(shape, rng.uniform(*ends, len(shape))) for ends in ((0.02, 0.16), (0.2, 0.8)))
        moved = centre + rng.normal(0, 1.5, len(shape)), radii * (1 + rng.normal(0, 0.04, len(shape)))
        for side, (middle, reach) in zip(sides, [(centre, radii), moved], strict=True):
            _draw_ellipsoid(side, middle, np.maximum(reach, 2), label)
    return sides


def _draw_ellipsoid(mask: Any, middle: Any, radii: Any, label: int) -> None:
    ends = np.clip([middle - radii, middle + radii + 2], 0, mask.shape).astype(int)
    box = tuple(map(slice, *ends))
    squares = sum(
        np.square((along - at) / radius) for along, at, radius in zip(np.ogrid[box], middle, radii, strict=True)
    )
    mask[box][squares <= 1] = label


def _shrunk(shape: tuple[int, ...], scale: float) -> tuple[int, ...]:
    return tuple(scaled(side, scale ** (1 / 3), 40) for side in shape)


def organs(scale: float, strays: int = 0) -> Cases:
    rng = np.random.default_rng(0)
    target, pred = ellipsoids(rng, _shrunk((200, 512, 512), scale), 13)
    strays = round(strays * scale)
    pred.flat[rng.integers(pred.size, size=strays)] = rng.integers(1, 14, strays)
    return [target], [pred], CT_SPACING


def spine(scale: float) -> Cases:
    import nibabel

    if not (folder := os.environ.get("FASTMETRICS_TEST_DATA")):
        pytest.skip("FASTMETRICS_TEST_DATA does not name the folder of real data")
    volumes = [nibabel.load(f"{folder}/spine/{side}.nii.gz") for side in ("target", "pred")]
    rows = slice(200, 200 + scaled(512, scale, 60)) if scale < 1 else slice(None)
    target, pred = (np.ascontiguousarray(np.asarray(each.dataobj, np.uint8).T[:, rows]) for each in volumes)
    return [target], [pred], tuple(map(float, volumes[0].header.get_zooms()[::-1]))


def noise(scale: float) -> Cases:
    target, pred = np.random.default_rng(0).integers(2, size=(2, scaled(16, scale, 3), 64, 64), dtype=np.uint8)
    return [target], [pred], CT_SPACING


def balls(scale: float, centres: tuple[float, float], radii: tuple[float, float]) -> Cases:
    """In shares of the volume's side."""
    sides = np.zeros((2, *_shrunk((200, 200, 200), scale)), np.uint8)
    for side, centre, radius in zip(sides, centres, radii, strict=True):
        _draw_ellipsoid(side, np.multiply(side.shape, centre), np.multiply(side.shape, radius), 1)
    return [sides[0]], [sides[1]], (1.0, 1.0, 1.0)


def many_classes(scale: float) -> Cases:
    target, pred = ellipsoids(np.random.default_rng(0), _shrunk((100, 256, 256), scale), 100)
    return [target], [pred], CT_SPACING


def small_images(scale: float) -> Cases:
    rng = np.random.default_rng(0)
    target, pred = zip(*(ellipsoids(rng, (64, 64), 3) for _ in range(scaled(1000, scale, 3))), strict=True)
    return list(target), list(pred), (1.0, 1.0)


def _shared_labels(target: Any, pred: Any) -> list[int]:
    return np.intersect1d(np.unique(target), np.unique(pred))[1:].tolist()


def _shared_hd95(target: list[Any], pred: list[Any], **keywords: Any) -> Any:
    values = fm.segmentation.from_masks(target=target, pred=pred, missing="skip", **keywords).per_case["hd95"]
    return values[~np.isnan(values)]


def surfaces(make: Callable[[float], Cases], scale: float) -> Job:
    """A peer finds only HD95, and is told the classes."""
    target, pred, spacing = make(scale)
    ours = partial(_shared_hd95, target, pred, spacing=spacing)

    def peers() -> list[Rival]:
        import mikan
        from medpy.metric import hd95

        cases = [(*sides, _shared_labels(*sides)) for sides in zip(target, pred, strict=True)]

        def by_medpy() -> list[float]:
            return [hd95(first == label, second == label, spacing) for first, second, own in cases for label in own]

        def by_mikan() -> list[float]:
            ((first, second, labels),) = cases
            found = mikan.ArrayEvaluator(first, second, spacing[::-1]).labels(labels).metrics(["hd95"])
            return [found[str(label)]["hd95"] for label in labels] if len(labels) > 1 else np.ravel(found).tolist()

        if target[0].ndim == 2:  # mikan-rs stops with an error on many small masks
            return [Rival("medpy", by_medpy, tolerance=1e-9, ours=partial(ours, pooling="pooled"))]
        return [Rival("mikan-rs", by_mikan, tolerance=0.01 * ours().mean() + 0.1)]

    return Job(ours, None, one_read(np.array(target), np.array(pred)), peers)


def elements(scale: float) -> Job:
    (target,), (pred,), spacing = organs(scale)

    def peers() -> list[Rival]:
        from surface_distance import compute_robust_hausdorff, compute_surface_distances

        labels = _shared_labels(target, pred)

        def run() -> list[float]:
            found = (compute_surface_distances(target == label, pred == label, spacing) for label in labels)
            return [compute_robust_hausdorff(each, 95) for each in found]

        return [Rival("surface-distance", run, tolerance=1e-9)]

    ours = partial(_shared_hd95, [target], [pred], spacing=spacing, surface="elements")
    return Job(ours, None, one_read(target, pred), peers)


def objects(scale: float) -> Job:
    (target,), (pred,), _ = organs(scale)

    def ours() -> float:
        return fm.segmentation.from_masks(target=[target], pred=[pred], metrics="objects").objects["iou_sum"].sum()

    def peers() -> list[Rival]:
        from cc3d import connected_components

        def run() -> float:
            return plain.matched_ious(target, pred, connected_components(target), connected_components(pred)).sum()

        return [Rival("cc3d and NumPy", run, tolerance=1e-9)]

    return Job(ours, None, one_read(target, pred), peers)


def volume_folders(scale: float) -> Job:
    import nibabel

    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    for side, (mask,) in zip(("target", "pred"), organs(bool(scale))[:2], strict=True):
        (folder / side).mkdir()
        nibabel.save(nibabel.Nifti1Image(mask.T, np.diag([*CT_SPACING[::-1], 1])), folder / side / "0.nii.gz")
        for number in range(1, scaled(20, scale, 2)):
            os.link(folder / side / "0.nii.gz", folder / side / f"{number}.nii.gz")
    files = list(folder.glob("*/*"))

    def decode(part: slice) -> None:
        for path in files[part]:
            np.asarray(nibabel.load(path).dataobj)

    def inflate(part: slice) -> None:
        for path in files[part]:
            gzip.decompress(path.read_bytes())

    floors = [Rival("decoding", partial(on_all_cores, work, len(files))) for work in (inflate, decode)]
    return Job(lambda: fm.segmentation.from_folders(target=folder / "target", pred=folder / "pred").hd95, None, floors)


def aupro(scale: float) -> Job:
    rng, side = np.random.default_rng(0), 512 if scale else 64
    masks = np.array([ellipsoids(rng, (side, side), number % 4)[0] > 0 for number in range(scaled(200, scale, 8))])
    maps = rng.standard_normal(masks.shape, np.float32) + np.float32(2) * masks
    masks = masks.view(np.uint8)

    def peers() -> list[Rival]:
        from adeval import auroc_aupr_aupro

        def run() -> float:
            with mock.patch.object(np, "trapz", np.trapezoid, create=True):  # NumPy has renamed it
                return auroc_aupr_aupro(maps, masks)[2]

        return [Rival("adeval", run, tolerance=1e-3)]

    def ours() -> float:
        return fm.roc.from_batches(lambda: zip(maps, masks, strict=True), regions=True).aupro()

    return Job(ours, None, one_read(maps, masks), peers)


def _of_surfaces(name: str, title: str, make: Callable[[float], Cases], gain: float) -> Case:
    return Case(f"surfaces-{name}", title, partial(surfaces, make), (("fastest peer", gain),))


CASES = [
    _of_surfaces("organs", "Dice, HD95, ASSD and NSD of 13 organs, 200 x 512 x 512", organs, 30),
    _of_surfaces("strays", "The same with 20,000 stray voxels", partial(organs, strays=20_000), 10),
    _of_surfaces("spine", "The same for a real spine, 22 classes", spine, 20),
    _of_surfaces("noise", "The same for noise, 16 x 64 x 64", noise, 2),
    _of_surfaces("far", "The same for two balls far apart", partial(balls, centres=(0.2, 0.8), radii=(0.19, 0.19)), 2),
    _of_surfaces(
        "inside", "The same for a ball inside a ball", partial(balls, centres=(0.5, 0.5), radii=(0.47, 0.15)), 2
    ),
    _of_surfaces("classes", "The same for 100 classes, 100 x 256 x 256", many_classes, 2),
    _of_surfaces("images", "The same for 1,000 images of 64 x 64", small_images, 2),
    Case("surface-elements", "Surface elements of the 13 organs", elements, (("surface-distance", 20),)),
    Case("objects", "Objects of the 13 organs", objects, (("fastest peer", 2),)),
    Case("volume-folders", "20 such pairs of .nii.gz files", volume_folders, within_floor=1.3, check_scale=None),
    Case("aupro", "AUPRO of 200 maps of 512 x 512", aupro, (("adeval", 2),)),
]
