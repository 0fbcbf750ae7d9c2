"""What is written of single images: their values as a table, and pictures of the worst."""

from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics import plots
from fastmetrics.confusion.class_rates import ClassRates
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core.errors import InputError
from fastmetrics.io.images import read_rgb
from fastmetrics.io.masks import volumes
from fastmetrics.io.masks.folders import MaskPair
from fastmetrics.io.masks.pairs import MaskReader
from fastmetrics.results.frames import write_csv


def write_values(path: Path, result: ClassRates) -> None:
    assert result.per_image is not None
    overall = {name: result.per_image[name] for name in ("accuracy", "mean_iou", "mean_dice")}
    labels = result.settings.get("classes", range(len(result.tp)))
    if names := list(result.settings.get("regions", ())) or result.class_names:
        labels = [f"{number} {name}" for number, name in enumerate(names)]
    by_class = {
        f"{rate} {label}": result.per_image[rate][:, number]
        for rate in ("iou", "dice")
        for number, label in enumerate(labels)
    }
    write_csv(path, {"image": result.sample_names, **overall, **by_class})


def plot_worst(
    path: Path, count: int, result: ConfusionResult, reader: MaskReader, pairs: list[MaskPair], photos: dict[str, Path]
) -> None:
    ious = result.per_sample()["mean_iou"]
    rows = []
    for number in np.argsort(ious)[:count]:
        pair = pairs[number]
        photo = read_photo(photos[pair.name], pair, reader) if photos else None
        rows.append(_row(f"{pair.name}: mIoU {ious[number]:.3f}", reader, pair, photo))
    plots.save(plots.mask_errors(rows, class_names=result.class_names), path)


def read_photo(path: Path, pair: MaskPair, reader: MaskReader) -> Any:
    if volumes.is_volume(path) != volumes.is_volume(pair.target):
        raise InputError(f"only one of {path} and {pair.target} is a NIfTI volume")
    if volumes.is_volume(path):
        pixels = volumes.read_volume(path, pair.target, as_stored=reader.as_stored, has_labels=False)
    else:
        pixels = read_rgb(path)
    return pixels[0] if pixels.ndim == 4 or len(pixels) == 1 else pixels  # the first of several modalities


def _row(title: str, reader: MaskReader, pair: MaskPair, photo: Any) -> plots.MaskRow:
    """For a volume, it shows the slice with the most errors."""
    batch, _, valid = reader.read(pair)
    target = batch["target"]
    pred = batch["pred" if "pred" in batch else "scores"]
    if "scores" in batch:
        is_binary = pred.size == target.size
        pred = pred.reshape(target.shape) > batch.get("threshold", 0.5) if is_binary else pred.argmax(axis=1)
    is_void = (target == reader.ignore_index) | (False if valid is None else ~valid)
    target, pred, is_void = (each.reshape(-1, *target.shape[-2:]) for each in (target, pred, is_void))
    page = ((target != pred) & ~is_void).sum(axis=(1, 2)).argmax()
    if photo is not None and len(target) > 1:
        photo = photo[page]
    return plots.MaskRow(title, np.ma.masked_array(target[page], is_void[page]), pred[page], photo)
