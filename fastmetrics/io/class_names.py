"""A column of scores says its class twice: by its place, and by its name."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.io.roles import plain_name


def in_class_order(scores: ArrayLike, classes: Sequence[Any] | None = None) -> ArrayLike:
    """A frame with its columns where their names put them. Anything else as it is."""
    if type(scores) is np.ndarray or not (arrays.is_frame(scores) or (arrays.is_pandas(scores) and scores.ndim == 2)):
        return scores
    names = list(getattr(scores, "column_names", None) or scores.columns)
    order = places_of(names, range(len(names)) if classes is None else classes)
    if order is None or order == sorted(order):
        return scores
    return scores.iloc[:, order] if arrays.is_pandas(scores) else scores.select([names[place] for place in order])


def places_of(names: Sequence[Any], classes: Sequence[Any]) -> list[int] | None:
    """The column that names each class, if they all do: as ``cat`` does, or with words that all share, as ``p_cat``."""
    if len(names) != len(classes):
        return None
    texts = [str(name) for name in names]
    for own in (texts, _without_shared_words(texts)):
        for spell in (str, _spelled_loosely):
            places = {spell(name): place for place, name in enumerate(own)}
            wanted = [spell(str(label)) for label in classes]
            if len(places) == len(own) and set(wanted) == places.keys():
                return [places[label] for label in wanted]
    return None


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
