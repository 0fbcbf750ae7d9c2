"""Labels of any type, as the numbers of their classes; and the classes of an input that does not list them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.identifiers import distinct_and_codes
from fastmetrics.core.messages import some
from fastmetrics.io.class_names import column_names, named_among, places_of, refuse_columns_of_no_class

VOID = -1
"""The number of an ignored label that is no class."""


class Classes:
    """Labels are equal as in Python: 1, 1.0 and True are one, and "1" is another."""

    def __init__(self, labels: Iterable[Any], ignored: Any) -> None:
        if isinstance(labels, set | frozenset | str):
            raise InputTypeError(f"classes must list the labels in order, which a {type(labels).__name__} does not")
        self.labels = [_in_python(label) for label in (labels.tolist() if hasattr(labels, "tolist") else labels)]
        self._numbers = {label: number for number, label in enumerate(self.labels)}
        if len(self._numbers) < len(self.labels):
            raise InputError("classes must list each label once")
        self.ignored = None if ignored is None else self._numbers.setdefault(_in_python(ignored), VOID)

    def in_settings(self) -> list[Any]:
        return [label if isinstance(label, str | int | float | None) else str(label) for label in self.labels]

    def require_columns(self, scores: ArrayLike) -> None:
        """For samples x classes scores, or one score a sample for the second of two classes."""
        columns = max(scores.shape[1] if scores.ndim > 1 else 1, 2)
        if columns != len(self.labels):
            raise InputError(f"scores of shape {scores.shape} are for {columns:,} classes, not {len(self.labels):,}")

    def numbers_of(self, given: ArrayLike, name: str) -> Ints:
        labels = _as_labels(given, name)
        if labels.dtype.kind in "OT":
            return self._looked_up(labels.ravel().tolist(), name).reshape(labels.shape)
        distinct, places = distinct_and_codes(labels)
        return self._looked_up(distinct.tolist(), name)[places]

    def _looked_up(self, labels: list[Any], name: str) -> Ints:
        try:
            return np.fromiter(map(self._numbers.__getitem__, labels), np.int64, len(labels))
        except KeyError as error:
            known = some(list(map(repr, self.labels)))
            raise InputError(
                f"{name} has the label {error.args[0]!r}, which is not among the classes {known}"
            ) from None


def classes_of_labels(target: ArrayLike, pred: ArrayLike, ignored: Any) -> list[Any]:
    """The labels that occur on either side, sorted. Anything that leaves a doubt is refused."""
    sides = (target, "target"), (pred, "pred")
    targets, preds = ([each for each in distinct_labels(*side) if each != ignored] for side in sides)
    if len({isinstance(label, str) for label in (*targets, *preds)}) > 1:
        raise InputTypeError("target and pred mix text with other labels; use one type", Fix(classes=...))
    classes = sorted({*targets, *preds})
    if fractions := [label for label in classes if isinstance(label, float)]:
        raise InputError(f"{fractions[0]} is not a whole number, so it is no label. For scores, use from_scores")
    as_listed = Fix("if these are the classes", classes=classes)
    if targets and preds and not set(targets) & set(preds) and isinstance(classes[0], str):
        raise InputError(f"no predicted label is a true one: {_listed(preds)} against {_listed(targets)}", as_listed)
    if (len(classes) > 2 or classes[:1] != [0]) and classes != [-1, 1] and (void := _usual_voids(classes)):
        cause = f"the label {void[0]} could be a class, or could mark what is to be ignored"
        raise InputError(cause, Fix("if it is no class", ignore_index=void[0]), as_listed)
    if isinstance(classes[0] if classes else None, str) and len({each.casefold() for each in classes}) < len(classes):
        raise InputError(f"some of the labels {_listed(classes)} differ only in letter case", as_listed)
    return classes


def classes_of_columns(scores: ArrayLike, target: ArrayLike, ignored: Any) -> list[Any] | None:
    """The class of each column of `scores`, where their names give it. None if the target counts the columns from 0."""
    names = column_names(scores)
    is_text = _holds_text(target)
    if not is_text and (names is None or places_of(names, range(len(names))) is not None):
        return None
    labels = [label for label in distinct_labels(target, "target") if label != ignored]
    classes = None if names is None or is_one_hot_of(scores, target) else named_among(names, labels)
    if classes is None and is_text:
        refuse_columns_of_no_class([name for name in map(str, names or ()) if name not in labels])
        raise InputError(
            f"target has the labels {_listed(labels)}, but nothing says which column of scores is for which",
            Fix("if the columns are in this order, as in scikit-learn", classes=sorted(labels, key=str)),
        )
    return classes


def require_class_numbers(scores: ArrayLike, target: ArrayLike) -> None:
    """For an accumulator without `classes`. One batch cannot say what they are, since the next may differ."""
    if _holds_text(target):
        classes = classes_of_columns(scores, target, None) if column_names(scores) else ...
        cause = "target holds text, so the accumulator needs the label of each column of scores when it is made"
        raise InputError(cause, Fix(classes=classes))


def is_one_hot_of(scores: ArrayLike, target: ArrayLike) -> bool:
    """Whether the target has a value for each score of a row, and so holds no labels to look up."""
    return len(shape := np.shape(target)) == 2 and shape[1] > 1 and tuple(shape) == tuple(np.shape(scores))


def distinct_labels(given: ArrayLike, name: str) -> list[Any]:
    """As Python values, with whole floats as integers."""
    labels = _as_labels(given, name)
    if labels.dtype.kind in "OT":
        found = set(map(_in_python, labels.ravel().tolist()))
    else:
        found = set()
        for tile in arrays.tiles(labels):
            if not _has_only(tile, found):
                found.update(_distinct_in(tile).tolist())
    if missing := [label for label in found if not isinstance(label, str | bytes | int | float) or label != label]:
        raise InputError(f"{name} has {missing[0]!r}, which is no label; leave those samples out")
    return [int(label) if isinstance(label, float) and label.is_integer() else label for label in found]


def _has_only(tile: NDArray[Any], known: set[Any]) -> bool:
    """True if every whole number from the least to the greatest is `known`, as it mostly is after the first tile."""
    if tile.dtype.kind not in "biu" or not known or not tile.size:
        return False
    least, most = int(tile.min()), int(tile.max())
    return most - least < len(known) and known.issuperset(range(least, most + 1))


def _distinct_in(tile: NDArray[Any]) -> NDArray[Any]:
    """Masks are mostly runs, and a run is looked at once."""
    flat = tile.reshape(-1)
    starts_a_run = np.append(True, flat[1:] != flat[:-1])[: len(flat)]
    has_long_runs = 4 * np.count_nonzero(starts_a_run) < len(flat)
    return distinct_and_codes(flat[starts_a_run] if has_long_runs else flat)[0]


def _as_labels(given: ArrayLike, name: str) -> NDArray[Any]:
    """A list is looked at as it is, since NumPy would turn the 1 in [1, "a"] into text."""
    is_list = isinstance(given, list | tuple) and not any(hasattr(entry, "shape") for entry in given[:1])
    return np.array(given, object) if is_list else arrays.to_host(arrays.view(given, name, host=True))


def _holds_text(target: ArrayLike) -> bool:
    if type(target) is np.ndarray and target.dtype.kind in "biuf":
        return False
    if arrays.is_tensor(target) or arrays.on_gpu(target):
        return False
    labels = arrays.view(target, "target", host=True)
    return labels.dtype.kind in "UST" or (labels.dtype.kind == "O" and any(isinstance(x, str) for x in labels.flat))


def _usual_voids(classes: list[Any]) -> list[int]:
    """255 is a class if 254 is one too."""
    return [label for label in (-100, -1, 255, 65535) if label in classes and (label < 0 or label - 1 not in classes)]


def _listed(labels: list[Any]) -> str:
    return some(sorted(map(repr, labels)))


def _in_python(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
