"""The public functions on features and statistics."""

from typing import Unpack

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError, located
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.fid.accumulator import Accumulator
from fastmetrics.fid.distance import distance, distance_in_place
from fastmetrics.fid.result import FidResult
from fastmetrics.fid.stats import Stats
from fastmetrics.primitives.run import Run


@documented()
def from_features(a: ArrayLike, b: ArrayLike, **execution: Unpack[Execution]) -> FidResult:
    """The Fréchet distance between two sets of features.

    Parameters
    ----------
    a, b : array
        Samples x width.

    Returns
    -------
    FidResult

    Examples
    --------
    >>> real = np.random.default_rng(0).normal(size=(100, 4))
    >>> round(fm.fid.from_features(real, real + 1).value, 6)
    4.0
    """

    def steps(execution: Execution) -> FidResult:
        sides = {name: arrays.numbers(side, name, axes="samples x width", tiled=True) for name, side in given.items()}
        if sides["a"].shape[1] != sides["b"].shape[1]:
            raise InputError(
                f"a has shape {sides['a'].shape} and b has {sides['b'].shape}; they must have the same width"
            )
        stats = []
        for name, features in sides.items():
            if len(features) < 2:
                raise InputError(f"a covariance needs at least 2 samples, but {name} has {len(features)}")
            accumulator = Accumulator(**execution)
            accumulator.add(features, name)
            stats.append(accumulator.compute())
        return from_stats(*stats, **execution)

    given = {"a": a, "b": b}
    return dispatch.call_steps(a if arrays.on_gpu(a) else b, steps, execution)


@documented()
def from_stats(
    a: Stats | tuple[ArrayLike, ArrayLike], b: Stats | tuple[ArrayLike, ArrayLike], **execution: Unpack[Execution]
) -> FidResult:
    """The Fréchet distance between two sets of statistics.

    Parameters
    ----------
    a, b : Stats or tuple
        A tuple is the mean and the covariance.

    Returns
    -------
    FidResult

    Examples
    --------
    >>> round(fm.fid.from_stats(([0.0], [[1.0]]), ([3.0], [[4.0]])).value, 6)
    10.0
    """
    _require_stats(a, "a")
    _require_stats(b, "b")

    def measure(backend: Backend, run: Run) -> FidResult:
        return distance_in_place(backend, run, a, b) or distance(backend, run, _as_stats(a, "a"), _as_stats(b, "b"))

    return dispatch.call("Distance", None if isinstance(a, Stats) else a[1], measure, execution)


def _require_stats(side: object, name: str) -> None:
    if not (isinstance(side, Stats) or (isinstance(side, tuple | list) and len(side) == 2)):
        raise InputTypeError(f"{name} must be a Stats or a (mean, covariance) pair; read a file with Stats.load")


def _as_stats(side: Stats | tuple[ArrayLike, ArrayLike], name: str) -> Stats:
    if isinstance(side, Stats):
        return side
    with located(name):
        return Stats(*side)
