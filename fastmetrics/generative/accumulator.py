"""The generative metrics for batches of features."""

from typing import Self, Unpack

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch
from fastmetrics.core import arrays, gpu
from fastmetrics.core.arrays import Array, ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError, UndefinedError
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.generative.evaluation import evaluate
from fastmetrics.generative.options import Keywords, Options
from fastmetrics.generative.result import GenerativeResult
from fastmetrics.primitives.run import AS_GIVEN, Run
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.states import State, saved_array


@documented()
class Accumulator(BaseAccumulator):
    """`from_features` for batches. It keeps the features, on their device.

    Examples
    --------
    >>> features = np.random.default_rng(0).normal(size=(100, 4))
    >>> accumulator = fm.generative.Accumulator(metrics="fid")
    >>> accumulator.update(features, real=True)
    >>> accumulator.update(features + 1, real=False)
    >>> round(accumulator.compute().fid)
    4
    """

    RESULT = GenerativeResult
    REFERENCE = "optional"
    SIDE = "real"

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        self._options, execution = Options.from_keywords(keywords)
        super().__init__(vars(self._options), {"family": "generative", **vars(self._options)}, execution)

    def _clear(self) -> None:
        self._batches: list[tuple[Array, NDArray[np.bool_]]] = []

    def update(self, features: ArrayLike, *, real: bool, mask: ArrayLike | None = None) -> None:
        """Add samples x width features, of the real set or of the generated one."""
        if not isinstance(real, bool | np.bool_):
            raise InputTypeError(f"real must be True or False, not {real!r}")

        def read(backend: Backend, run: Run) -> Array:
            rows = arrays.numbers(features, "features", axes="samples x width")
            kept = kept_samples(mask, len(rows))
            rows = arrays.widened(rows if kept is None else rows[kept])
            ranking.checked_norms(backend, run, rows, "features", row_numbers=AS_GIVEN if kept is None else kept)
            with gpu.lasting():
                return rows.copy()

        rows = dispatch.call("Checking", features, read, self._execution)
        self._add([(rows, np.full(len(rows), real))])

    def compute(self, real: ArrayLike | None = None) -> GenerativeResult:
        """The result so far. `real` stands in for real batches. As `Features`, its work is done only once."""
        self._require_whole()
        if not self._batches:
            raise UndefinedError("there are no samples to score")

        def steps(execution: Execution) -> GenerativeResult:
            rows, is_real = self._joined(host=False)
            if real is not None and is_real.any():
                raise InputError("real features were given twice: in batches, and to compute")
            first = rows[np.flatnonzero(is_real)] if real is None else real
            return evaluate(first, rows[np.flatnonzero(~is_real)], self._options, execution)

        return dispatch.call_steps(self._batches[0][0], steps, self._execution)

    def result_against(self, reference: ArrayLike | None) -> GenerativeResult:
        return self.compute(reference)

    def reorder(self, order: Ints) -> None:
        """KID's subsets are drawn by position."""

        def reordered(_: Execution) -> tuple[Array, NDArray[np.bool_]]:
            rows, is_real = self._joined(host=False)
            with gpu.lasting():
                return rows[order], is_real[order]

        if self._batches:
            self._batches = [dispatch.call_steps(self._batches[0][0], reordered, self._execution)]

    def _add(self, batches: list[tuple[Array, NDArray[np.bool_]]]) -> None:
        if batches and self._batches and (width := batches[0][0].shape[1]) != (earlier := self._batches[0][0].shape[1]):
            raise InputError(f"these features have width {width:,}, but earlier ones had {earlier:,}")
        self._batches.extend(batches)

    def _joined(self, host: bool) -> tuple[Array, NDArray[np.bool_]]:
        rows, is_real = zip(*self._batches, strict=True)
        return arrays.joined(rows, host=host), np.concatenate(is_real)

    def _absorb(self, other: Self) -> None:
        self._add(other._batches[:])

    def _state(self) -> State:
        rows, is_real = self._joined(host=True) if self._batches else (None, None)
        return {"features": rows, "is_real": is_real}

    def _restore(self, state: State) -> None:
        if state["features"] is not None:
            rows = saved_array(state, "features", None, (None, None))
            self._batches = [(rows, saved_array(state, "is_real", bool, (len(rows),)))]
