"""The input of Re-ID and verification: queries and a gallery, or one set that is both."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.identifiers import identifiers
from fastmetrics.core.options import BaseOptions
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.ranking import Scores
from fastmetrics.primitives.run import Run
from fastmetrics.reid.hash_codes import bits_of


class ItemSet(NamedTuple):
    rows: ArrayLike
    """Embeddings. With a matrix of distances, the queries have that, and the gallery has None."""
    ids: ArrayLike
    cams: ArrayLike | None = None
    labels: Mapping[str, ArrayLike] = {}
    """Those of the exclusions, by name."""

    def all_labels(self) -> list[ArrayLike]:
        return [self.ids, self.cams, *(self.labels[name] for name in sorted(self.labels))]

    def checked(self, prefix: str, count: int, counted: str) -> Self:
        """With each array of labels as `count` identifiers. Messages put the `prefix` before its name."""
        ids = identifiers(self.ids, f"{prefix}ids", count, counted)
        cams = None if self.cams is None else identifiers(self.cams, f"{prefix}cams", count, counted)
        labels = {name: identifiers(values, prefix + name, count, counted) for name, values in self.labels.items()}
        return type(self)(self.rows, ids, cams, labels)

    def with_labels(self, change: Callable[[Any], Any]) -> Self:
        """With `change` applied to each array of labels."""
        labels = {name: change(values) for name, values in self.labels.items()}
        return self._replace(ids=change(self.ids), cams=None if self.cams is None else change(self.cams), labels=labels)

    def take(self, rows: Any) -> Self:
        return self.with_labels(lambda values: values[rows])._replace(rows=self.rows[rows])


class Sets(NamedTuple):
    query: ItemSet
    gallery: ItemSet | None = None
    """Without one, each query is ranked against the other queries."""

    @classmethod
    def of(cls, query: ItemSet, gallery: ItemSet | None, keywords: Mapping[str, Any]) -> Self:
        """With the labels that the exclusions among the `keywords` hold."""
        labels = _labels_of_exclusions(keywords)
        if gallery is None:
            arrays.require_aligned(query.rows, query.ids, "embeddings and ids")
            return cls(query._replace(labels=labels) if labels else query)
        if (query.cams is None) != (gallery.cams is None):
            raise InputError("`query_cams` and `gallery_cams` go together; give both, or neither")
        if gallery.rows is not None:
            arrays.require_aligned(query.rows, query.ids, "query and query_ids")
            arrays.require_aligned(gallery.rows, gallery.ids, "gallery and gallery_ids")
        if not labels:
            return cls(query, gallery)
        for name, pair in labels.items():
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputTypeError(f"the labels {name!r} must be a pair: those of the queries, and of the gallery")
        of_queries, of_gallery = ({name: pair[side] for name, pair in labels.items()} for side in (0, 1))
        return cls(query._replace(labels=of_queries), gallery._replace(labels=of_gallery))

    @property
    def is_one_set(self) -> bool:
        return self.gallery is None

    @property
    def items(self) -> ItemSet:
        """What is ranked."""
        return self.gallery or self.query

    def scores(self, backend: Backend, run: Run, options: BaseOptions) -> Scores:
        """By the `metric` of the `options`."""
        metric = options.metric
        if options.packed and metric != "hamming":
            raise InputError("`packed` is for hash codes", Fix(metric="hamming"))
        if metric is None:
            return ranking.matrix(self.query.rows, "distances", "queries x gallery", lower_is_better=True)
        if metric == "hamming":
            return ranking.embeddings(backend, run, *self.bits(options.packed), self._names, "euclidean")
        return ranking.embeddings(backend, run, self.query.rows, self.items.rows, self._names, metric)

    def bits(self, packed: bool) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        query = bits_of(self.query.rows, self._names[0], packed)
        items = query if self.gallery is None else bits_of(self.gallery.rows, self._names[1], packed)
        if query.shape[1] != items.shape[1] or not query.shape[1]:
            raise InputError(f"the queries have {query.shape[1]:,} bits and the gallery has {items.shape[1]:,}")
        return query, items

    @property
    def _names(self) -> tuple[str, str]:
        return ("embeddings", "embeddings") if self.is_one_set else ("query", "gallery")


def _labels_of_exclusions(keywords: Mapping[str, Any]) -> dict[str, Any]:
    labels: dict[str, Any] = {}
    for name in ("exclude_same", "exclude_different"):
        given = keywords.get(name)
        if given is not None and not isinstance(given, Mapping):
            raise InputTypeError(
                f'{name} must be a dict of labels by name, such as {{"clothes": (of_queries, of_gallery)}}'
            )
        labels |= given or {}
    return labels
