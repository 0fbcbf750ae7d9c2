"""Binning: how often each target label meets each predicted one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import digests
from fastmetrics.core.arrays import Array, Ints, to_host
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.primitives.run import AS_GIVEN, Run, picked, spans

HITS, TARGETS, PREDICTIONS = range(3)

Fault = tuple[NDArray[np.bool_], NDArray[Any], InputError]
"""Where a rule is broken, the values, and an error whose text has gaps for the ``{value}`` and where it is ``{at}``."""


class LabelError(InputError):
    """A label lies outside the classes. `side` says whose."""

    def __init__(self, cause: str, side: Literal["target", "pred"]) -> None:
        super().__init__(cause)
        self.args = cause, side  # a copy is made from these, as by pickle
        self.side = side


@dataclass(frozen=True)
class Pairs:
    """A batch of target labels and what was predicted for them. Axis 0 counts images.

    `pred` holds labels of the target's shape. With a `threshold` it holds scores of that shape, and predicts 1 where
    they are above it. With a `class_axis` it holds scores with that one more axis, and predicts the first maximum.
    """

    target: Array
    pred: Array
    classes: int
    ignore_index: int | None = None
    threshold: float | None = None
    probabilities: bool = False
    """Whether thresholded scores must lie in 0..1."""
    class_axis: int | None = None
    image_numbers: range | Ints = AS_GIVEN
    """The caller's number for each image, for messages."""

    @property
    def has_scores(self) -> bool:
        return self.threshold is not None or self.class_axis is not None

    @property
    def scores_a_pixel(self) -> int:
        return 1 if self.class_axis is None else self.classes

    @property
    def score_range(self) -> tuple[float, float]:
        return (0.0, 1.0) if self.probabilities else (-math.inf, math.inf)

    @property
    def ignores_a_label(self) -> bool:
        """For kernels that read labels as int64, in which the largest uint64 ones would pass for negative."""
        return self.ignore_index is not None and (self.ignore_index >= 0 or self.target.dtype.kind != "u")

    @property
    def classes_last(self) -> Array:
        """`pred`, viewed so that it takes the same indices as `target`."""
        if self.class_axis is None:
            return self.pred
        return self.pred.transpose(
            *(axis for axis in range(self.pred.ndim) if axis != self.class_axis), self.class_axis
        )

    def take_images(self, images: slice | Ints) -> "Pairs":
        pred = self.pred[:, images] if self.class_axis == 0 else self.pred[images]
        return replace(self, target=self.target[images], pred=pred, image_numbers=picked(self.image_numbers, images))

    def refuse(self) -> NoReturn:
        """Raise the error for a batch in which a backend has found a fault."""
        for pixels, index in pieces(self.target.shape, 2**22 // self.scores_a_pixel):
            target = to_host(self.target[index]).ravel()
            pred = to_host(self.classes_last[index])
            pred = pred.reshape(len(target), -1)
            for wrong, values, error in self.faults(target, pred):
                if wrong.any():
                    first = int(wrong.argmax())
                    at = [int(place) for place in np.unravel_index(pixels.start + first, self.target.shape)]
                    at[0] = int(self.image_numbers[at[0]])
                    raise type(error)(error.cause.format(value=values[first], at=at), *error.args[1:])
        raise AssertionError("a backend refused a sound batch")

    def faults(self, target: NDArray[Any], pred: NDArray[Any]) -> Iterator[Fault]:
        """Each rule, for flat targets and a row of `pred` for each."""
        outside = f"has the label {{value}} at {{at}}, outside 0..{self.classes - 1}"
        fraction = "has {value} at {at}; labels must be whole numbers"
        counted = np.ones(len(target), bool) if self.ignore_index is None else _wide(target) != self.ignore_index
        yield ~_whole(target), target, InputError(f"target {fraction}")
        advice = "raise the number of classes, or make it the ignored label if it marks void"
        yield counted & self._outside(target), target, LabelError(f"target {outside}; {advice}", "target")
        first = pred[:, 0]
        if not self.has_scores:
            yield ~_whole(first), first, InputError(f"pred {fraction}, so pass scores as scores")
            yield counted & self._outside(first), first, LabelError(f"pred {outside}", "pred")
            return
        yield np.isnan(pred).any(axis=1), first, InputError("scores has NaN at {at}; check the model's output")
        if self.probabilities:
            cause = "scores has {value} at {at}, outside 0..1, and the default threshold of 0.5 is for probabilities"
            yield (first < 0) | (first > 1), first, InputError(cause, Fix("for logits", threshold=0))

    def _outside(self, labels: NDArray[Any]) -> NDArray[np.bool_]:
        return (labels < 0) | (_wide(labels) >= self.classes)


def _wide(labels: NDArray[Any]) -> NDArray[Any]:
    """NumPy would round an integer to a narrow float type before comparing them."""
    return labels.astype(np.float64) if labels.dtype.kind in "fb" else labels


def _whole(labels: NDArray[Any]) -> NDArray[np.bool_]:
    return (
        np.isfinite(labels) & (np.floor(labels) == labels) if labels.dtype.kind == "f" else np.ones(len(labels), bool)
    )


class Near(NamedTuple):
    """For each image: a key for its target, its pixels, those that count, and those predicted within each reach."""

    reaches: tuple[int, ...]

    def of(self, pairs: Pairs, labels: Ints) -> Ints:
        """(3 + reaches) x images, from the detail of "pixels". Images without pixels are left out."""
        positions = max(math.prod(pairs.target.shape[1:]), 1)
        target, pred = labels.reshape(2, labels.shape[1] // positions, positions)
        is_counted = target != pairs.ignore_index
        gaps = np.abs(target - pred)
        keys = digests.mixed(target * positions + np.arange(positions)).sum(axis=1)
        hits = [(is_counted & (gaps < reach)).sum(axis=1) for reach in self.reaches]
        return np.stack([keys, np.full(len(target), positions), is_counted.sum(axis=1), *hits])


Detail = Literal["none", "images", "pixels"] | Near


class Piece(NamedTuple):
    pixels: slice
    """Its range in the flat array."""
    key: tuple[Any, ...]
    """What takes it from the array."""


def pieces(shape: tuple[int, ...], most: int) -> Iterator[Piece]:
    """Cut an array into consecutive pieces of at most `most` elements."""
    most = max(most, 1)
    axis = 0
    while math.prod(shape[axis + 1 :]) > most:
        axis += 1
    inner = math.prod(shape[axis + 1 :])
    for number, outer in enumerate(np.ndindex(shape[:axis]) if axis else [()]):
        for span in spans(shape[axis] if inner else 0, most // max(inner, 1)):
            first = number * shape[axis]
            yield Piece(slice((first + span.start) * inner, (first + span.stop) * inner), (*outer, span))


class Binning(Protocol):
    def count_columns(self, pairs: Pairs, run: Run) -> Ints:
        """For samples x columns of binary targets and thresholded scores: each column's 2 x 2 matrix, on the host.

        Ignored targets and faults are as in `count_pairs`.
        """

    def count_pairs(self, pairs: Pairs, matrix: Array | None, detail: Detail, run: Run) -> tuple[Array, Ints | None]:
        """Add a batch to the int64 target x prediction `matrix`, and return it, on this backend's device.

        A backend on the host changes a matrix there in place, and a GPU never does; None starts one. Pixels whose
        target is the ignored label are left out. Also returns, on the host, the `detail` of "images": images x (`HITS`,
        `TARGETS`, `PREDICTIONS`) x classes; that of "pixels": 2 x pixels, each one's target and prediction; or that of
        `Near`. A batch with any of `Pairs.faults` leaves the matrix as it was, and ends in `Pairs.refuse`.
        """
