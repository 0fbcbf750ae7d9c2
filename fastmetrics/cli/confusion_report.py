"""The tables, files and pictures that commands make of a confusion result."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics import plots
from fastmetrics.cli import output
from fastmetrics.confusion import ConfusionResult, MultilabelResult

Counted = ConfusionResult | MultilabelResult
MASK_RATES = {"iou": "IoU", "dice": "Dice", "precision": "precision", "recall": "recall", "specificity": "specificity"}


def print_classes(
    result: Counted,
    names: Sequence[str] | None,
    rates: Mapping[str, str],
    nouns: tuple[str, str],
    more: Mapping[str, Any],
) -> None:
    """A row for each class, and their means. `nouns` name the rows and what is counted; `more` has further columns."""
    columns = [getattr(result, rate).tolist() for rate in rates] + [own.tolist() for own in more.values()]
    sizes = result.tp + result.fn
    rows = zip(names or map(str, range(len(sizes))), *columns, sizes, strict=True)
    means = ("mean", *(getattr(result, f"mean_{rate}") for rate in rates), *[""] * (len(more) + 1))
    output.print_table((nouns[0], *rates.values(), *more, nouns[1]), [*rows, means])


def print_masks(result: Counted, names: Sequence[str] | None, noun: str) -> None:
    more = {} if result.case_dice is None else {"case Dice": result.case_dice}
    print_classes(result, names, MASK_RATES, (noun, "pixels"), more)
    print()


def print_all(
    result: ConfusionResult, names: Sequence[str] | None, of_regions: MultilabelResult | None, images: int
) -> None:
    print_masks(result, names, "class")
    if of_regions:
        print_masks(of_regions, list(of_regions.settings["regions"]), "region")
    in_the_table = "mean_f1", "balanced_accuracy", *(f"mean_{rate}" for rate in MASK_RATES)
    sizes = {"pixels": (result.tp + result.fn).sum(), "images": images}
    void = {"void predictions": result.unpredicted.sum()} if result.unpredicted.any() else {}
    output.print_values(output.titled(result, *in_the_table) | sizes | void)


def write_images(path: Path, result: Counted, names: Sequence[str] | None, images: Sequence[str]) -> None:
    assert result.per_image is not None
    overall = {name: result.per_image[name] for name in ("accuracy", "mean_iou", "mean_dice")}
    names = list(result.settings.get("regions", ())) or names
    labels = result.settings.get("classes", range(len(result.tp)))
    if names:
        labels = [f"{number} {name}" for number, name in enumerate(names)]
    by_class = {
        f"{rate} {label}": result.per_image[rate][:, number]
        for rate in ("iou", "dice")
        for number, label in enumerate(labels)
    }
    output.write_csv(path, {"image": images, **overall, **by_class})


def mask_row(title: str, pair: Any, ignore_index: int | None, photo: Any) -> plots.MaskRow:
    """Of a `ReadPair`. For a volume, it shows the slice with the most errors."""
    batch = pair.batch
    target = batch["target"]
    pred = batch["pred" if "pred" in batch else "scores"]
    if "scores" in batch:
        is_binary = pred.size == target.size
        pred = pred.reshape(target.shape) > batch.get("threshold", 0.5) if is_binary else pred.argmax(axis=1)
    is_void = (target == ignore_index) | (False if pair.valid is None else ~pair.valid)
    target, pred, is_void = (each.reshape(-1, *target.shape[-2:]) for each in (target, pred, is_void))
    page = ((target != pred) & ~is_void).sum(axis=(1, 2)).argmax()
    if photo is not None and len(target) > 1:
        photo = photo[page]
    return plots.MaskRow(title, np.ma.masked_array(target[page], is_void[page]), pred[page], photo)
