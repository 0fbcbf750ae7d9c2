"""A case as runs, each with one true and one predicted label."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.dispatch import HostBackend
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.shapes import ROW, START, Shape, lengths_of
from fastmetrics.segmentation.masks import Masks

MOST_LABELS = 4096
SMALL_LABELS = 2**16
"""Those below are numbered by counting, and not by sorting."""


@dataclass(frozen=True)
class LabelledRuns:
    """Without the runs whose target is void."""

    shape: Shape
    lengths: Ints
    labels: Ints
    """Those that occur, rising."""
    codes: NDArray[Any]
    """2 x runs: the places of the true and the predicted label among `labels`."""
    zeros: int
    """The voxels of 0 on both sides that are in no run, unless those are void."""

    @classmethod
    def of(cls, backend: HostBackend, run: Run, masks: Masks, void: int | None, with_zeros: bool) -> "LabelledRuns":
        shape = backend.find_runs(masks.target, masks.pred, with_zeros, run)
        lengths = lengths_of(shape)
        zeros = 0 if void == 0 else masks.lattice.size - int(lengths.sum())
        firsts = shape[:, ROW], shape[:, START]
        sides = np.array([_whole(masks.target[firsts], "target"), _whole(masks.pred[firsts], "pred")])
        if void is not None and not (is_kept := sides[0] != void).all():
            shape, lengths, sides = shape[is_kept], lengths[is_kept], sides[:, is_kept]
        return cls(shape, lengths, *_numbered(sides), zeros)

    def as_foreground(self, void: int | None) -> "LabelledRuns":
        """With the label 1 for each of `objects`."""
        codes = self.are_objects(void).astype(np.uint8)[self.codes]
        return LabelledRuns(self.shape, self.lengths, np.arange(2), codes, self.zeros)

    def are_objects(self, void: int | None) -> NDArray[np.bool_]:
        return (self.labels != 0) & (self.labels != void)

    def cells(self) -> Ints:
        """A row for each pair of labels that occurs: the true one, the predicted one, and its voxels."""
        count = len(self.labels)
        require_few_labels(count)
        voxels = np.bincount(self.codes[0].astype(np.int64) * count + self.codes[1], self.lengths)
        (pairs,) = voxels.nonzero()
        cells = np.empty((len(pairs) + 1, 3), np.int64)
        cells[0] = 0, 0, self.zeros
        cells[1:, 0], cells[1:, 1], cells[1:, 2] = (
            self.labels[pairs // count],
            self.labels[pairs % count],
            voxels[pairs],
        )
        return cells if self.zeros else cells[1:]

    def having(self, side: int, labels: Sequence[int]) -> Ints:
        """The rising numbers of the runs with one of these `labels`, in the target or in the prediction."""
        parts = [self._by_label[side][label] for label in labels if label in self._by_label[side]]
        return parts[0] if len(parts) == 1 else np.sort(np.concatenate([np.zeros(0, np.int64), *parts]), kind="stable")

    @functools.cached_property
    def _by_label(self) -> list[dict[int, Ints]]:
        labels = self.labels.tolist()
        found = []
        for codes in self.codes:
            order = codes.argsort(kind="stable")
            edges = [0, *np.bincount(codes, minlength=len(labels)).cumsum().tolist()]
            found.append({label: order[edges[code] : edges[code + 1]] for code, label in enumerate(labels)})
        return found


def require_few_labels(count: int) -> None:
    if count > MOST_LABELS:
        raise InputError(
            f"the masks have over {MOST_LABELS:,} different labels", Fix("if each is one object", objects="ids")
        )


def _whole(labels: NDArray[Any], name: str) -> Ints:
    if labels.dtype.kind != "f" and labels.dtype != np.uint64:
        return labels.astype(np.int64)
    with np.errstate(invalid="ignore"):
        whole = labels.astype(np.int64)
    if (is_wrong := whole != labels).any():
        raise InputError(f"{name} has {labels[is_wrong][0]}, but labels must be whole numbers. Turn scores into labels")
    return whole


def _numbered(sides: Ints) -> tuple[Ints, NDArray[Any]]:
    """In few bits, which NumPy sorts by radix."""
    if sides.view(np.uint64).max(initial=0) >= SMALL_LABELS:  # a negative label wraps
        labels, codes = np.unique(sides, return_inverse=True)
        return labels, codes.astype(np.uint32)
    occurs = np.bincount(sides.reshape(-1)) > 0
    codes = (occurs.cumsum() - 1).astype(np.uint8 if len(occurs) <= 256 else np.uint16)
    return occurs.nonzero()[0], codes[sides]
