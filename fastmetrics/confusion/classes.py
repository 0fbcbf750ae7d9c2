"""Labels of any type, as the numbers of their classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.messages import some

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

    def numbers_of(self, given: ArrayLike, name: str) -> Ints:
        """A list is looked at as it is, since NumPy would turn the 1 in [1, "a"] into text."""
        is_list = isinstance(given, list | tuple) and not any(hasattr(entry, "shape") for entry in given[:1])
        labels = np.array(given, object) if is_list else arrays.to_host(arrays.view(given, name, host=True))
        if labels.dtype.kind in "OT":
            return self._looked_up(labels.ravel().tolist(), name).reshape(labels.shape)
        distinct, places = np.unique(labels, return_inverse=True)
        return self._looked_up(distinct.tolist(), name)[places]

    def _looked_up(self, labels: list[Any], name: str) -> Ints:
        try:
            return np.fromiter(map(self._numbers.__getitem__, labels), np.int64, len(labels))
        except KeyError as error:
            known = some(list(map(repr, self.labels)))
            raise InputError(
                f"{name} has the label {error.args[0]!r}, which is not among the classes {known}"
            ) from None


def _in_python(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
