"""The picture of the worst cases."""

from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics import plots
from fastmetrics.confusion.reading.each_image import read_photo
from fastmetrics.io.masks.folders import MaskPair
from fastmetrics.segmentation.reading.cases import Cases
from fastmetrics.segmentation.result import SegmentationResult


def plot_worst(path: Path, count: int, result: SegmentationResult, cases: Cases, photos: dict[str, Path]) -> None:
    """By the mean of the first metric. Each case shows its worst class."""
    headline = result.headlines()[0]
    sign = 1 if headline.higher_is_better else -1
    means = sign * result.per_sample()[headline.name]
    rows = []
    for number in np.argsort(means, kind="stable")[: min(count, np.count_nonzero(~np.isnan(means)))]:
        values = result.per_case[headline.name][number]
        worst = int(np.nanargmin(sign * values))
        name = str(result.classes[worst])
        pair = cases.masks.folders.pairs[number]
        photo = read_photo(photos[pair.name], pair, cases.masks.reader) if photos else None
        rows.append(_outlines(f"{pair.name}, {name}: {headline.title} {values[worst]:.3f}", cases, pair, name, photo))
    plots.save(plots.outlines(rows), path)


def _outlines(title: str, cases: Cases, pair: MaskPair, name: str, photo: Any) -> plots.Outlines:
    """For a volume, of the slice with the most errors, among those that have both outlines if any do."""
    (target, pred, lattice), _ = cases.read(pair)
    options = cases.options
    is_counted = target != options.ignore_index
    if options.objects == "ids":
        sides = [(side != 0) & (side != options.ignore_index) for side in (target, pred)]
    else:
        labels = members[name] if (members := options.members()) else [int(name)]
        sides = [np.isin(side, labels) for side in (target, pred)]
    target, pred = ((side & is_counted).reshape(lattice.shape) for side in sides)
    errors, sizes = (each.sum(axis=(1, 2)) for each in (target != pred, target))
    has_both = target.any(axis=(1, 2)) & pred.any(axis=(1, 2))
    page = int(np.lexsort((sizes, errors, has_both))[-1])
    if photo is not None and lattice.planes > 1:
        photo = photo[page]
    return plots.Outlines(title, target[page], pred[page], photo, lattice.spacing[1:])
