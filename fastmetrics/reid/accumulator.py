"""Re-ID for batches."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks, gpu
from fastmetrics.core.arrays import Array, ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.core.identifiers import Identifiers, identifiers
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.primitives.run import AS_GIVEN, Run
from fastmetrics.reid.evaluation import evaluate
from fastmetrics.reid.hash_codes import bits_of
from fastmetrics.reid.multi_hot import flags_of, is_multi_hot
from fastmetrics.reid.options import Keywords, Options
from fastmetrics.reid.result import ReidResult
from fastmetrics.reid.sets import ItemSet, Sets
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.states import State, saved_array


class _Batch(NamedTuple):
    embeddings: Array
    is_query: NDArray[np.bool_] | None
    labels: dict[str, Identifiers]
    """The ids, the cameras if there are any, and those of the exclusions."""

    def describe(self) -> str:
        kinds = ", ".join(f"{name} ({_kind_of(each)})" for name, each in self.labels.items())
        return (
            f"width {self.embeddings.shape[1]:,}, with {kinds}{', and is_query=None' if self.is_query is None else ''}"
        )


@documented()
class Accumulator(BaseAccumulator):
    """`from_embeddings` for batches. It keeps the embeddings, on their device.

    Examples
    --------
    >>> accumulator = fm.reid.Accumulator()
    >>> accumulator.update([[1.0, 0.0]], ["ann"], is_query=True)
    >>> accumulator.update([[0.9, 0.1], [0.1, 0.9]], ["ann", "bob"], is_query=False)
    >>> accumulator.compute().map
    1.0
    """

    RESULT = ReidResult
    SIDE = "is_query"
    OLD_DEFAULTS: ClassVar[dict[str, Any]] = {"ties": "index", "self_matches": "keep"}

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        self._options, execution = Options.from_keywords(keywords)
        self._excluded = self._options.exclusions
        if taken := {"ids", "cams"} & set(self._excluded):
            raise InputError(f"an exclusion cannot be named {min(taken)!r}")
        super().__init__(self._options.arguments(), self._options.settings(), execution, keywords)

    def _clear(self) -> None:
        self._batches: list[_Batch] = []

    def update(
        self,
        embeddings: ArrayLike,
        ids: ArrayLike,
        cams: ArrayLike | None = None,
        *,
        is_query: ArrayLike | None,
        labels: Mapping[str, ArrayLike] | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add rows x width `embeddings`, with the `labels` that the exclusions name.

        `is_query` is one boolean, or one for each row. If it is None in every batch, each row queries all the others.
        """
        checks.keys(labels or {}, "labels", self._excluded)
        if missing := [name for name in self._excluded if name not in (labels or {})]:
            raise InputError(f"the exclusions need labels={{{missing[0]!r}: ...}} in every batch")
        named = {"ids": ids} | ({} if cams is None else {"cams": cams}) | dict(sorted((labels or {}).items()))

        def read(backend: Backend, run: Run) -> list[_Batch]:
            rows = arrays.numbers(embeddings, "embeddings", axes="rows x width")
            sides, kept_flags, *values = arrays.fetched_labels(is_query, mask, *named.values())
            count = len(rows)
            kept = kept_samples(kept_flags, count)
            chosen = slice(None) if kept is None else kept
            own = {
                name: _labels_of(value, name, rows)[chosen].copy() for name, value in zip(named, values, strict=True)
            }
            flags = None if sides is None else _flags(sides, count)[chosen].copy()
            rows = arrays.widened(rows[chosen])
            if self._options.metric == "hamming":
                bits_of(rows, "embeddings", self._options.packed)
            else:
                numbers = AS_GIVEN if kept is None else kept
                ranking.checked_norms(backend, run, rows, "embeddings", self._options.metric or "dot", numbers)
            with gpu.lasting():
                return [_Batch(rows.copy(), flags, own)] if len(rows) else []

        self._add(dispatch.call("Checking", embeddings, read, self._execution))

    def compute(self) -> ReidResult:
        """The result of all the batches so far."""
        self._require_whole()
        if not self._batches:
            raise UndefinedError("there are no queries to score")
        return dispatch.call_steps(self._batches[0].embeddings, self._evaluate, self._execution)

    def _evaluate(self, execution: Execution) -> ReidResult:
        embeddings, is_query, labels = self._joined(host=False)
        whole = ItemSet(embeddings, labels["ids"], labels.get("cams"), {name: labels[name] for name in self._excluded})
        if is_query is None:
            return evaluate(Sets(whole), self._options, execution)
        sets = Sets(whole.take(np.flatnonzero(is_query)), whole.take(np.flatnonzero(~is_query)))
        return evaluate(sets, self._options, execution)

    def _add(self, batches: list[_Batch]) -> None:
        if batches and self._batches and batches[0].describe() != self._batches[0].describe():
            raise InputError(
                f"this batch has {batches[0].describe()}, but earlier ones had {self._batches[0].describe()}"
            )
        self._batches.extend(batches)

    def _joined(self, host: bool) -> _Batch:
        first = self._batches[0]
        is_query = None if first.is_query is None else np.concatenate([batch.is_query for batch in self._batches])
        labels = {name: _joined_labels([batch.labels[name] for batch in self._batches], name) for name in first.labels}
        return _Batch(arrays.joined([batch.embeddings for batch in self._batches], host=host), is_query, labels)

    def reorder(self, order: Ints) -> None:
        """For ``ties="index"``, and for re-ranking."""

        def reordered(_: Execution) -> _Batch:
            embeddings, is_query, labels = self._joined(host=False)
            labels = {name: values[order] for name, values in labels.items()}
            with gpu.lasting():
                return _Batch(embeddings[order], None if is_query is None else is_query[order], labels)

        if self._batches:
            self._batches = [dispatch.call_steps(self._batches[0].embeddings, reordered, self._execution)]

    def _absorb(self, other: Self) -> None:
        self._add(other._batches[:])

    def _state(self) -> State:
        if not self._batches:
            return {"embeddings": None}
        embeddings, is_query, labels = self._joined(host=True)
        return {
            "embeddings": embeddings,
            "is_query": is_query,
            "labels": {name: each.tolist() for name, each in labels.items()},
        }

    def _restore(self, state: State) -> None:
        if state["embeddings"] is None:
            return
        rows = saved_array(state, "embeddings", None, (None, None))
        is_query = None if state["is_query"] is None else saved_array(state, "is_query", bool, (len(rows),))
        names = ["ids", *(["cams"] if "cams" in state["labels"] else []), *sorted(self._excluded)]
        labels = {name: _labels_of(state["labels"][name], name, rows) for name in names}
        self._batches = [_Batch(rows, is_query, labels)]


def _labels_of(value: ArrayLike, name: str, rows: Array) -> NDArray[Any]:
    if name == "ids" and is_multi_hot(value, rows) and len(value) == len(rows):
        return flags_of(value, name)
    return identifiers(value, name, len(rows), "embeddings")


def _kind_of(labels: NDArray[Any]) -> str:
    if labels.ndim == 2:
        return f"{labels.shape[1]:,} columns"
    return "text" if labels.dtype.kind == "U" else "numbers"


def _flags(is_query: ArrayLike, count: int) -> NDArray[np.bool_]:
    flags = arrays.to_host(arrays.view(is_query, "is_query", host=True))
    if flags.shape not in {(), (count,)} or (flags.size and flags.dtype != bool):
        raise InputError(
            f"is_query must be a boolean, or one for each of the {count:,} rows, not {flags.shape} {flags.dtype}"
        )
    return np.broadcast_to(flags, count)


def _joined_labels(parts: list[Identifiers], name: str) -> Identifiers:
    """NumPy would join int64 and uint64 as float64, which merges large ids."""
    if len({part.dtype.kind for part in parts}) == 1:
        return np.concatenate(parts)
    joined = np.concatenate(parts, dtype=object)
    return identifiers(joined, name, len(joined), "embeddings")
