"""Statistics from batches of features."""

from typing import Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks, gpu
from fastmetrics.core.arrays import Array, ArrayLike, Floats
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.masking import kept_parts
from fastmetrics.fid import factors
from fastmetrics.fid.result import FidResult
from fastmetrics.fid.stats import MAX_FEATURES, Origin, Stats
from fastmetrics.primitives.moments import Sums
from fastmetrics.primitives.run import Run, picked
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.states import State, saved_array

LEAST_BLOCK = 1024


@documented()
class Accumulator(BaseAccumulator):
    """Streams features into `Stats`, in memory that does not grow with their number.

    Samples are added in blocks of a fixed size, so batching changes no bit of the result.

    Parameters
    ----------
    preset : str, optional
        A label for how the images were resized. Statistics with different labels are never compared.
    weights : str, optional
        The same for the network.

    Examples
    --------
    >>> accumulator = fm.fid.Accumulator()
    >>> accumulator.update([[0.0, 1.0], [2.0, 3.0]])
    >>> accumulator.update([[4.0, 8.0]])
    >>> accumulator.compute().mean
    array([2., 4.])
    """

    RESULT = FidResult
    REFERENCE = "needed"

    def __init__(
        self, *, preset: str | None = None, weights: str | None = None, **execution: Unpack[Execution]
    ) -> None:
        self._origin = Origin(preset, weights)
        super().__init__(self._origin._asdict(), {"family": "fid", **self._origin._asdict()}, execution)

    def _clear(self) -> None:
        self._sums: Sums | None = None
        self._waiting: list[Array] = []
        self._width: int | None = None

    def update(self, features: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        """Add samples x width features."""
        self.add(features, "features", mask)

    @changes_state
    def add(self, features: ArrayLike, name: str, mask: ArrayLike | None = None) -> None:
        """`update`, for features that messages call `name`."""

        def absorb(backend: Backend, run: Run) -> tuple[int, Sums | None, list[Array]]:
            rows = arrays.numbers(features, name, axes="samples x width", tiled=True)
            self._check_width(checks.integer(rows.shape[1], f"the width of {name}", least=1, most=MAX_FEATURES))
            parts = list(kept_parts(mask, [rows], run))
            for kept, part in parts:
                ranking.checked_norms(backend, part, rows[kept], name, row_numbers=picked(range(len(rows)), kept))
            sums, waiting = self._sums, self._waiting
            for kept, part in parts:
                sums, waiting = _added_in_blocks(backend, part, sums, waiting, rows[kept])
            return rows.shape[1], sums, waiting

        self._width, self._sums, self._waiting = dispatch.call("Moments", features, absorb, self._execution)

    def compute(self) -> Stats:
        """The mean and the covariance of all the batches so far."""
        self._require_whole()
        count = sum(map(len, self._waiting)) + (self._sums.samples if self._sums else 0)
        if count < 2 or self._width is None:
            raise UndefinedError(f"a covariance needs at least 2 samples, but there {'is 1' if count else 'are none'}")
        if self._sums is None and count < self._width:
            rows = arrays.joined(self._waiting, host=True).astype(np.float64, copy=False)
            origin = rows[0].copy()
            rows -= origin
            offset = rows.mean(axis=0)
            rows -= offset
            rows /= np.sqrt(count - 1)
            return Stats.of_checked(origin + offset, None, rows, count, self._origin)

        def sum_all(backend: Backend, run: Run) -> tuple[Floats, Array]:
            sums = self._sums
            if sums and isinstance(sums.scatter, np.ndarray):  # which would change in place
                sums = sums._replace(scatter=sums.scatter.copy())
            if self._waiting:
                sums = backend.add_samples(sums, arrays.joined(self._waiting), run)
            assert sums is not None
            with gpu.lasting():
                covariance = factors.mirrored(arrays.view(sums.scatter, "the scatter"))
            covariance /= count - 1
            return sums.origin + sums.offset, covariance

        main_input = self._waiting[0] if self._waiting else self._sums and self._sums.scatter
        mean, covariance = dispatch.call("Moments", main_input, sum_all, self._execution)
        return Stats.of_checked(mean, covariance, None, count, self._origin)

    def _state(self) -> State:
        return _state_of(self._width, self._sums, self._waiting)

    def _restore(self, state: State) -> None:
        if state["width"] is None:
            return
        self._width = width = checks.integer(state["width"], "the state's width", least=1, most=MAX_FEATURES)
        if samples := checks.integer(state["samples"], "the state's samples", least=0):
            origin, offset = (saved_array(state, name, np.float64, (width,)) for name in ("origin", "offset"))
            self._sums = Sums(samples, origin, offset, saved_array(state, "scatter", np.float64, (width, width)))
        if state["waiting"] is not None:
            self._waiting = [saved_array(state, "waiting", None, (None, width))]

    def result_against(self, reference: Stats) -> FidResult:
        from fastmetrics.fid.functions import from_stats  # which builds on this module

        return from_stats(reference, self.compute())

    def _absorb(self, other: Self) -> None:
        if other._width is None:
            return
        self._check_width(other._width)
        self._width = other._width
        waiting = other._waiting[:]
        if other._sums is not None:
            self._sums = _pooled(self._sums, other._sums)
        for rows in waiting:
            self.add(rows, "features")

    def _check_width(self, width: int) -> None:
        if self._width not in {None, width}:
            raise InputError(f"these features have width {width:,}, but earlier ones had {self._width:,}")


def _added_in_blocks(
    backend: Backend, run: Run, sums: Sums | None, waiting: list[Array], rows: Array
) -> tuple[Sums | None, list[Array]]:
    """The sums with every whole block of the `waiting` samples and the `rows`, and the samples that still wait."""
    block = max(rows.shape[1], LEAST_BLOCK)
    first = 0
    while (stop := first + max(block - sum(map(len, waiting)), 0)) <= len(rows):
        taken = arrays.widened(rows[first:stop])
        share = run.part((stop - first) / max(len(rows), 1))
        sums = backend.add_samples(sums, arrays.joined([*waiting, taken]) if waiting else taken, share)
        waiting = []
        first = stop
    if first < len(rows):
        rest = arrays.widened(rows[first:])
        with gpu.lasting():
            waiting = [*waiting, rest.copy()]
    return sums, waiting


def _state_of(width: int | None, sums: Sums | None, waiting: list[Array]) -> State:
    """The samples that wait for a whole block are saved as they are, so that saving changes no bit of the result."""
    summed = {"samples": 0} if sums is None else sums._replace(scatter=arrays.to_host(sums.scatter))._asdict()
    return {"width": width, "waiting": arrays.joined(waiting, host=True) if waiting else None, **summed}


def _pooled(ours: Sums | None, theirs: Sums) -> Sums:
    if ours is None:
        return theirs._replace(scatter=arrays.to_host(theirs.scatter).copy())
    samples = ours.samples + theirs.samples
    gap = (theirs.origin - ours.origin) + (theirs.offset - ours.offset)
    share = theirs.samples / samples
    scatter = (
        arrays.to_host(ours.scatter) + arrays.to_host(theirs.scatter) + np.outer(gap, gap * (ours.samples * share))
    )
    return Sums(samples, ours.origin, ours.offset + gap * share, scatter)
