"""One set's features, with what made them, and their file."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks, gpu
from fastmetrics.core.arrays import Array, ArrayLike, Floats
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import PathLike
from fastmetrics.dispatch import Execution
from fastmetrics.fid import probes
from fastmetrics.fid.stats import MAX_FEATURES
from fastmetrics.io import storage

FORMAT_VERSION = 1
LABELS = "encoder", "preset", "weights"
DINOV2_PRESET = "dgm-eval-2"
"""Features under the name without a number have transformers' position embeddings."""


class Maker(NamedTuple):
    """What made some features. None is unknown, and goes with anything."""

    encoder: str | None = None
    preset: str | None = None
    weights: str | None = None
    """As in `fid.stats.Origin`."""
    probe: Floats | None = None

    @classmethod
    def load(cls, path: PathLike) -> "Maker":
        """From an ``.npz`` file, without reading its features."""
        if not storage.has_version(path, FORMAT_VERSION):
            return cls()
        found = storage.read_archive(path, (), cls._fields)
        labels: dict[str, Any] = {name: str(found[name]) for name in LABELS if name in found}
        with storage.reading(path):
            return cls(**labels, probe=found["probe"].astype(np.float64) if "probe" in found else None)

    def shared_with(self, other: "Maker", names: tuple[str, str]) -> "Maker":
        """What both sets come from, if they may be compared."""
        if {self.preset, other.preset} == {"dgm-eval", DINOV2_PRESET}:
            raise InputError(
                f"the features of {names[other.preset == 'dgm-eval']} were saved by an earlier release, whose DINOv2 "
                "was 2% off dgm-eval's; encode those images again"
            )
        for label, ours, theirs in zip(LABELS, self, other, strict=False):
            if None not in (ours, theirs) and ours != theirs:
                raise InputError(
                    f"{names[0]} has the {label} {ours!r} and {names[1]} has {theirs!r}, so their features cannot be "
                    f"compared; use the same {label} for both"
                )
        if not probes.are_alike(self.probe, other.probe):
            raise InputError(
                f"{names[0]} and {names[1]} come from functions that give different features for one image; "
                "use one function, in evaluation mode"
            )
        return Maker(self.encoder or other.encoder, self.preset or other.preset, self.weights or other.weights)


class Features:
    """The features of a set. As the real set, they keep their statistics, radii and kernel sums for the next call.

    Parameters
    ----------
    features : array
        Samples x width. They are copied, on the same device.

    Examples
    --------
    >>> fm.generative.Features(np.ones((10, 4))).save("real.npz")
    >>> fm.generative.Features.load("real.npz").rows.shape
    (10, 4)
    """

    def __init__(self, features: ArrayLike) -> None:
        def copied(_: Execution) -> Array:
            rows = arrays.widened(arrays.numbers(features, "features", axes="samples x width"))
            with gpu.lasting():
                return rows.copy()

        self._fill(dispatch.call_steps(features, copied, {}), "features", Maker())

    @classmethod
    def without_copy(cls, rows: Array, name: str, maker: Maker) -> "Features":
        """For an array that will not change. Messages call it `name`."""
        features = cls.__new__(cls)
        features._fill(rows, name, maker)
        return features

    def _fill(self, rows: Array, name: str, maker: Maker) -> None:
        checks.integer(rows.shape[1], f"the width of {name}", least=1, most=MAX_FEATURES)
        self.rows = rows
        self.name = name
        self.maker = maker
        self._remembered: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def remembered(self, key: Hashable, work_out: Callable[[], Any]) -> Any:
        if key not in self._remembered:
            self._remembered[key] = work_out()
        return self._remembered[key]

    def save(self, path: PathLike) -> None:
        """Write an ``.npz`` file, under exactly this name."""
        known = {name: value for name, value in self.maker._asdict().items() if value is not None}
        with storage.whole_file(path) as stream:
            np.savez(stream, features=arrays.to_host(self.rows), format_version=FORMAT_VERSION, **known)

    @classmethod
    def load(cls, path: PathLike) -> "Features":
        """Read a file from `save`."""
        maker = Maker.load(path)
        rows = arrays.numbers(storage.read_archive(path, ["features"])["features"], str(path), axes="samples x width")
        return cls.without_copy(rows, str(path), maker)

    def __repr__(self) -> str:
        return f"Features(samples={len(self)}, width={self.rows.shape[1]}, encoder={self.maker.encoder!r})"
