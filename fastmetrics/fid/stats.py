"""The mean and covariance of a set of features, and their file."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, ArrayLike, Floats
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import PathLike
from fastmetrics.dispatch import Backend, key_of
from fastmetrics.dispatch.ranking import MAX_NORM
from fastmetrics.fid import factors
from fastmetrics.io import storage
from fastmetrics.primitives.moments import Factor
from fastmetrics.primitives.run import Run

FORMAT_VERSION = 1
MAX_FEATURES = 2**15


class Origin(NamedTuple):
    """What made the features. None is unknown, and goes with anything."""

    preset: str | None = None
    """How images were resized and scaled, or ``"custom"`` for a caller's own network."""
    weights: str | None = None
    """The SHA-256 of the weights file, or the name of the caller's network."""


class Stats:
    """The mean and the covariance of a set of features. The covariance is factored once, when first compared.

    Parameters
    ----------
    mean : array
        One value a feature.
    covariance : array
        Features x features, with ddof 1.
    count : int, optional
        Number of samples.
    preset, weights : str, optional
        Labels for how the features were made. Statistics with different labels are never compared.

    Examples
    --------
    >>> fm.fid.Stats([0.0, 0.0], np.eye(2), count=100).save("real.npz")
    >>> fm.fid.Stats.load("real.npz")
    Stats(features=2, count=100, preset=None)
    """

    probe: Floats | None = None
    """What a caller's own network makes of two fixed images, which tells it from others of its name."""

    def __init__(
        self,
        mean: ArrayLike,
        covariance: ArrayLike,
        count: int | None = None,
        *,
        preset: str | None = None,
        weights: str | None = None,
    ) -> None:
        mean = np.array(np.atleast_1d(arrays.to_host(arrays.numbers(mean, "mean", host=True))), np.float64)
        covariance = np.atleast_2d(arrays.to_host(arrays.numbers(covariance, "covariance", host=True)))
        if mean.ndim != 1 or covariance.shape != mean.shape * 2:
            raise InputError(
                f"mean has shape {mean.shape} and covariance has {covariance.shape}; they must be D and D x D"
            )
        checks.integer(len(mean), "the number of features", least=1, most=MAX_FEATURES)
        if not (usable := np.abs(mean) <= MAX_NORM).all():
            raise InputError(
                f"mean has {'NaN' if np.isnan(mean[usable.argmin()]) else 'a huge value'} at {usable.argmin()}"
            )
        count = None if count is None else checks.integer(count, "count", least=2)
        self._fill(mean, factors.symmetrised(covariance, "covariance"), None, count, Origin(preset, weights))

    @classmethod
    def of_checked(
        cls, mean: Floats, covariance: Array | None, rows: Floats | None, count: int, origin: Origin
    ) -> "Stats":
        """For the `Accumulator`: a covariance on any device, or the few `rows` whose ``rows.T @ rows`` it is."""
        stats = cls.__new__(cls)
        stats._fill(mean, covariance, rows, count, origin)
        return stats

    def _fill(
        self, mean: Floats, covariance: Array | None, rows: Floats | None, count: int | None, origin: Origin
    ) -> None:
        self._mean = mean
        self._covariance = covariance
        self._rows = rows
        self._count = count
        self._origin = origin
        self._factors: dict[str, Factor] = {}

    @property
    def mean(self) -> Floats:
        """Read-only."""
        return _read_only(self._mean)

    @property
    def covariance(self) -> Floats:
        """Read-only."""
        if self._covariance is None:
            assert self._rows is not None
            self._covariance = self._rows.T @ self._rows
        self._covariance = arrays.to_host(self._covariance)
        return _read_only(self._covariance)

    def covariance_in_place(self) -> Array:
        """One that the session's GPU has made stays there, until the host has asked for it."""
        return self._covariance if arrays.in_session(self._covariance) else self.covariance

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_covariance": self.covariance} if arrays.on_gpu(self._covariance) else {})

    @property
    def count(self) -> int | None:
        """The number of samples, which other tools' files do not give."""
        return self._count

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def preset(self) -> str | None:
        return self._origin.preset

    @property
    def has_few_samples(self) -> bool:
        """Whether they are fewer than the features, and stand in for the covariance."""
        return self._rows is not None

    @property
    def trace(self) -> float:
        return float(self.covariance.trace() if self._rows is None else np.einsum("ij,ij", self._rows, self._rows))

    def unit_factor(self, backend: Backend, run: Run, name: str) -> Factor:
        """A factor of the covariance over its trace."""
        if self._rows is not None:
            return Factor(self._rows / np.sqrt(max(self.trace, 1e-300)))
        key = key_of(backend)
        if key not in self._factors:
            self._factors[key] = factors.unit_factor(backend, run, self.covariance, name)
        return self._factors[key]

    def save(self, path: PathLike) -> None:
        """Write an ``.npz`` file, under exactly this name, that pytorch-fid and its kin read too."""
        known = {"count": self.count, "probe": self.probe, **self._origin._asdict()}
        extras: dict[str, Any] = {name: value for name, value in known.items() if value is not None}
        with storage.whole_file(path) as stream:
            np.savez(stream, mu=self.mean, sigma=self.covariance, format_version=FORMAT_VERSION, **extras)

    @classmethod
    def load(cls, path: PathLike) -> "Stats":
        """Read a file from `save`, or any ``.npz`` with ``mu`` and ``sigma``."""
        extras = ["count", "probe", *Origin._fields] if storage.has_version(path, FORMAT_VERSION) else []
        found = storage.read_archive(path, ["mu", "sigma"], extras)
        labels = {name: str(found[name]) for name in Origin._fields if name in found}
        if not extras and "mu_s" in storage.archive_sizes(path):  # only ADM's evaluator writes spatial statistics
            labels = {"preset": "tensorflow"}
        try:
            stats = cls(found["mu"], found["sigma"], found["count"].tolist() if "count" in found else None, **labels)
            stats.probe = found["probe"].astype(np.float64) if "probe" in found else None
            return stats
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} does not hold usable statistics: {error}") from error

    def __repr__(self) -> str:
        return f"Stats(features={len(self._mean)}, count={self.count}, preset={self.preset!r})"


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view
