"""pytorch-metric-learning's ``AccuracyCalculator``."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pytorch_metric_learning.utils import accuracy_calculator

from fastmetrics import recsys, reid
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError

__all__ = ["AccuracyCalculator"]

WITHIN_R = "precision_at_1", "r_precision", "mean_average_precision_at_r"
OF_RANKS = *WITHIN_R, "mean_average_precision", "mean_reciprocal_rank"


class AccuracyCalculator(accuracy_calculator.AccuracyCalculator):
    """As the class of this name, with its arguments. The values of ranks are exact, and need no faiss.

    NMI, AMI and the metrics of a subclass are still the host's own. ``knn_func`` and ``label_comparison_fn`` are not
    supported.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        if self.label_comparison_fn is not accuracy_calculator.EQUALITY:
            raise InputError("label_comparison_fn is not supported: labels match if they are equal")
        if keywords.get("knn_func") is not None or any(each is not None for each in arguments[7:8]):
            raise InputError("knn_func is not supported: neighbours are found by the Euclidean distance")

    def get_accuracy(
        self,
        query: ArrayLike,
        query_labels: ArrayLike,
        reference: ArrayLike | None = None,
        reference_labels: ArrayLike | None = None,
        ref_includes_query: bool = False,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> dict[str, Any]:
        """The values by name. With `ref_includes_query`, the reference starts with the queries."""
        if reference is None:
            reference, reference_labels, ref_includes_query = query, query_labels, True
        wanted = self.get_function_dict(include, exclude)
        ours = [name for name in wanted if name in OF_RANKS and not self._overrides(name)]
        found = {}
        if others := [name for name in wanted if name not in ours]:
            found = super().get_accuracy(query, query_labels, reference, reference_labels, ref_includes_query, others)
        if ours:
            found |= self._of_ranks(ours, (query, reference), (query_labels, reference_labels), ref_includes_query)
        self.curr_function_dict = wanted
        return {name: found[name] for name in wanted}

    def _overrides(self, name: str) -> bool:
        return getattr(type(self), f"calculate_{name}") is not getattr(AccuracyCalculator, f"calculate_{name}")

    def _of_ranks(self, names: list[str], rows: Any, labels: Any, has_queries: bool) -> dict[str, Any]:
        query, reference = (arrays.numbers(side, "embeddings", axes="rows x width", tiled=True) for side in rows)
        labels = [arrays.to_host(arrays.numbers(side, "labels", axes="rows", host=True)) for side in labels]
        if (len(query), len(reference)) != tuple(map(len, labels)):
            raise InputError("embeddings and labels must have the same length")
        if has_queries and rows[0] is not rows[1]:
            pairs = (
                (arrays.to_host(query), arrays.to_host(reference[: len(query)])),
                (labels[0], labels[1][: len(query)]),
            )
            if not all(first.shape == second.shape and np.allclose(first, second) for first, second in pairs):
                raise InputError("with ref_includes_query, the reference must start with the queries and their labels")
        distinct, codes = np.unique(np.concatenate(labels), return_inverse=True)
        of_queries, of_reference = np.split(codes, [len(query)])
        matches = np.bincount(of_reference, minlength=len(distinct))[of_queries] - has_queries
        if not matches.any():
            return {name: [math.nan] * len(set(of_queries)) if self.return_per_class else math.nan for name in names}

        k = self.k if isinstance(self.k, int) else int(matches.max())
        if self.k is None and not set(names) <= set(WITHIN_R):
            values = _of_all_ranks(rows[0], rows[1], of_queries, of_reference, has_queries)
        else:
            own = np.arange(len(query))[:, None] if has_queries else None
            nearest, _ = recsys.top_k(rows[0], rows[1], min(k, len(reference)), exclude=own, metric="euclidean")
            values = _of_lists(np.append(of_reference, -1)[nearest] == of_queries[:, None], np.maximum(matches, 1))
        return {name: self._averaged(values[name][matches > 0], of_queries[matches > 0]) for name in names}

    def _averaged(self, values: Floats, classes: Ints) -> float | list[float]:
        if not (self.avg_of_avgs or self.return_per_class):
            return float(values.mean())
        sizes = np.bincount(classes)
        per_class = np.bincount(classes, values)[sizes > 0] / sizes[sizes > 0]
        return per_class.tolist() if self.return_per_class else float(per_class.mean())


def _of_all_ranks(
    query: Any, reference: Any, of_queries: Ints, of_reference: Ints, has_queries: bool
) -> dict[str, Any]:
    """A row's own number, as its camera, takes it out of its own ranking."""
    cams = (np.arange(len(of_queries)), np.arange(len(of_reference))) if has_queries else ()
    result = reid.from_embeddings(
        query, reference, of_queries, of_reference, *cams, metric="euclidean", ties="index", self_matches="keep"
    )
    values = result.first_rank == 1, result.precision_at_r, result.ap_at_r, result.ap, result.reciprocal_rank
    return dict(zip(OF_RANKS, values, strict=True))


def _of_lists(is_hit: Any, matches: Ints) -> dict[str, Any]:
    """queries x k. Where k is less than a query's number of matches, the host divides its two APs by the latter."""
    ranks = np.arange(1, is_hit.shape[1] + 1)
    is_within_r = ranks <= matches[:, None]
    precisions = is_hit * is_hit.cumsum(axis=1) / ranks
    sums = precisions.sum(axis=1, where=is_within_r) / matches, precisions.sum(axis=1) / matches
    values = is_hit[:, 0], is_hit.mean(axis=1, where=is_within_r), *sums, (is_hit / ranks).max(axis=1)
    return dict(zip(OF_RANKS, values, strict=True))
