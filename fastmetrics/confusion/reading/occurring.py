"""Counting masks whose classes are the labels that occur, and so are known only after the last image."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.confusion.reading.images import matrix_of_small_labels
from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Execution

MOST_LABELS = 4096
WHITES = 255, 65535


class _Cells(NamedTuple):
    """Those of one image's matrix that are not 0."""

    targets: Ints
    preds: Ints
    counts: Ints


class OccurringLabels:
    def __init__(self, void: int | None, execution: Execution) -> None:
        self._void = void
        self._execution = execution
        self._images: list[_Cells] = []

    def add(self, batch: dict[str, Any], maps: Any) -> None:
        """As `ImageCounter.add`. There are no maps."""
        if "pred" not in batch:
            raise InputError("predictions that are scores need the number of classes", Fix(num_classes=...))
        target, pred = batch["target"], batch["pred"]
        if target.shape != pred.shape:
            raise InputError(f"the target has the shape {target.shape[1:]}, and the prediction {pred.shape[1:]}")
        labels = np.arange(256)
        if not target.dtype == pred.dtype == np.uint8:
            labels, target, pred = _numbered(target, pred)
        matrix = matrix_of_small_labels(target, pred, self._execution)
        rows, columns = matrix.nonzero()
        is_counted = labels[rows] != self._void
        cells = labels[rows], labels[columns], matrix[rows, columns]
        self._images.append(_Cells(*(each[is_counted] for each in cells)))

    def classes(self, team: Team) -> list[int]:
        """Those of every process, rising."""
        own = {int(label) for cells in self._images for label in np.union1d(cells.targets, cells.preds)}
        found = sorted(set().union(*team.exchange(own)) - {self._void})
        _require_few(len(found))
        if len(found) < 2:
            raise InputError(
                f"the masks have only the labels {found}, so do not show their classes", Fix(num_classes=...)
            )
        require_plain_labels(found)
        return found

    def matrices(self, classes: list[int]) -> Iterator[Ints]:
        """Each image's, with a last column for the void predictions."""
        for targets, preds, counts in self._images:
            matrix = np.zeros((len(classes), len(classes) + 1), np.int64)
            columns = np.where(preds == self._void, len(classes), np.searchsorted(classes, preds))
            matrix[np.searchsorted(classes, targets), columns] = counts
            yield matrix


def require_plain_labels(found: list[int]) -> None:
    """Of the rising labels that occur."""
    if (len(found) > 2 or found[0] != 0) and (odd := [label for label in found if label in WHITES or label < 0]):
        raise InputError(
            f"the label {odd[0]} could be void, a class or the foreground",
            Fix("if it is void", ignore_index=odd[0]),
            Fix("if it is the foreground", num_classes=2),
            Fix("if it is a class", num_classes=...),
        )


def _numbered(target: Array, pred: Array) -> tuple[Ints, Array, Array]:
    """The distinct labels, and both masks as places among them. Masks are mostly runs, and a run is looked up once."""
    sides = target.reshape(-1), pred.reshape(-1)
    firsts = [np.flatnonzero(np.append(flat.size > 0, flat[1:] != flat[:-1])) for flat in sides]
    of_runs = [arrays.integers(flat[own], "a mask") for flat, own in zip(sides, firsts, strict=True)]
    labels = np.union1d(*of_runs)
    _require_few(len(labels))
    target, pred = (
        labels.searchsorted(values).astype(np.uint16).repeat(np.diff(own, append=target.size))[None]
        for values, own in zip(of_runs, firsts, strict=True)
    )
    return labels, target, pred


def _require_few(labels: int) -> None:
    if labels > MOST_LABELS:
        raise InputError(
            f"the masks have over {MOST_LABELS:,} different labels", Fix("if all are classes", num_classes=...)
        )
