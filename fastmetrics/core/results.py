"""What every result has in common."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Base of all results. Fields whose names start with an underscore are neither shown nor exported."""

    settings: dict[str, Any]
    """The metric's ``family`` and the options that affect its values; results are comparable when these are equal."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values: arrays become lists, keys strings, and NaN or infinity None."""
        return {name: _plain(value) for name, value in self._public().items()}

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self._public().items() if name != "settings")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _public(self) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if not name.startswith("_")}


def ratio(numerator: Any, denominator: Any) -> Any:
    """Division in which 0 / 0 is quietly NaN."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator)


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            value = np.where(np.isfinite(value), value, None)  # type: ignore[call-overload]
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"<{' x '.join(map(str, value.shape))} values>"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_brief(entry)}" for key, entry in value.items()) + "}"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
