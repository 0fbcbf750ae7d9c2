"""A column of scores says its class twice: by its place, and by its name."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.io.roles import describes_the_row, plain_name


def column_names(scores: ArrayLike) -> list[Any] | None:
    """Of a frame. Anything else has none."""
    if type(scores) is np.ndarray or not (arrays.is_frame(scores) or (arrays.is_pandas(scores) and scores.ndim == 2)):
        return None
    return list(getattr(scores, "column_names", None) or scores.columns)


def in_class_order(scores: ArrayLike, classes: Sequence[Any] | None = None) -> ArrayLike:
    """A frame with its columns where their names put them. Anything else as it is."""
    if (names := column_names(scores)) is None:
        return scores
    order = places_of(names, range(len(names)) if classes is None else classes)
    if order is None or order == sorted(order):
        return scores
    return scores.iloc[:, order] if arrays.is_pandas(scores) else scores.select([names[place] for place in order])


def shown_names(scores: ArrayLike) -> list[str] | None:
    """For a target that counts the columns: their names, unless those are only the numbers."""
    names = column_names(scores)
    is_numbered = names is None or len(names) < 2 or places_of(names, range(len(names))) is not None
    return None if is_numbered else list(map(str, names or ()))


def places_of(names: Sequence[Any], classes: Sequence[Any]) -> list[int] | None:
    """The column that names each class, if they all do: as ``cat`` does, or with words that all share, as ``p_cat``."""
    return next((places for places, _ in _matches(names, classes)), None) if len(names) == len(classes) else None


def named_among(names: Sequence[Any], labels: Sequence[Any]) -> list[Any] | None:
    """The class of each column, if every label has one. Any other column is a class that no sample has."""
    for places, own in _matches(names, labels):
        classes = dict(enumerate(own)) | dict(zip(places, labels, strict=True))
        refuse_columns_of_no_class([own[place] for place in classes if place not in places])
        return list(classes.values())
    return None


def refuse_columns_of_no_class(unlabelled: Sequence[str]) -> None:
    if others := list(filter(describes_the_row, unlabelled)):
        raise InputError(f"the column {others[0]!r} of scores is not that of a class; leave it out")


def _matches(names: Sequence[Any], labels: Sequence[Any]) -> Iterator[tuple[list[int], list[str]]]:
    """For each way to read the names that gives each label a column of its own: those columns, and the names."""
    texts = [str(name) for name in names]
    for own in (texts, _without_shared_words(texts)):
        for spell in (str, _spelled_loosely):
            places = {spell(name): place for place, name in enumerate(own)}
            wanted = [spell(str(label)) for label in labels]
            if len(places) == len(own) and len(set(wanted) & places.keys()) == len(labels):
                yield [places[label] for label in wanted], own


def _without_shared_words(names: list[str]) -> list[str]:
    """The 1 of p10 and p11 is no word, nor the c of p_cat and p_cow."""
    words = [re.findall(r"[^\W\d_]+|\d+|.", name) for name in names]
    start = _shared_start(words)
    end = _shared_start([each[::-1] for each in words])
    return ["".join(each[start : len(each) - end]) for each in words]


def _shared_start(lists: list[list[str]]) -> int:
    """Its length."""
    return next((place for place, words in enumerate(zip(*lists, strict=False)) if len(set(words)) > 1), 0)


def _spelled_loosely(name: str) -> str:
    return str(int(name)) if name.isdecimal() else plain_name(name)
