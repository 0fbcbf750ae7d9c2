"""Items with several labels each. Two match if they share one."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays, digests
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, HostBackend
from fastmetrics.primitives.hamming import Tagged, words_of
from fastmetrics.primitives.matching import Labels
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Scores
from fastmetrics.primitives.run import Run, spans
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.per_query import PerQuery, Recorder
from fastmetrics.reid.scoring import score_queries
from fastmetrics.reid.sets import ItemSet, Sets

BYTES_PER_LEVEL = 512


def is_multi_hot(ids: ArrayLike, rows: Any) -> bool:
    """A list of batches of ids has fewer entries than there are `rows`."""
    if type(ids) is np.ndarray and ids.ndim == 1:
        return False
    if not arrays.has_columns(ids) or isinstance(ids[0] if isinstance(ids, list | tuple) else None, str | bytes):
        return False
    if not isinstance(ids, list | tuple):
        return len(ids.shape) == 2 and (len(ids) > 1 or (rows is not None and len(rows) == 1))
    return rows is not None and len(ids) == len(arrays.numbers(rows, "query", axes="rows x width", tiled=True))


def flags_of(ids: ArrayLike, name: str) -> NDArray[np.bool_]:
    values = arrays.to_host(arrays.numbers(ids, name, axes="rows x labels", host=True))
    flags = values == 1
    if np.count_nonzero(flags) != np.count_nonzero(values):
        raise InputError(f"{name} must have one id for each row, or a row of 0 and 1, but has shape {values.shape}")
    return flags


class LabelSets(NamedTuple):
    """Both are words x rows, with a bit for each label."""

    of_queries: Any
    of_items: Any
    sets: Sets
    """With a number for each set of labels as its id."""

    @classmethod
    def of(cls, given: Sets, options: Options) -> "LabelSets":
        if given.query.cams is not None or options.exclusions or options.rerank or options.single_gallery_shot:
            raise InputError("multi-hot ids take no cameras, exclusions, `rerank` or `single_gallery_shot`")
        names = ["ids"] if given.is_one_set else ["query_ids", "gallery_ids"]
        flags = [flags_of(side.ids, name) for side, name in zip((given.query, given.items), names, strict=False)]
        if flags[0].shape[1] != flags[-1].shape[1]:
            raise InputError(
                f"the queries have {flags[0].shape[1]:,} labels and the gallery has {flags[-1].shape[1]:,}"
            )
        words = list(map(words_of, flags))
        sides = [ItemSet(side.rows, _keys(own)) for side, own in zip((given.query, given.items), words, strict=False)]
        return cls(words[0], words[-1], Sets(*sides))

    def score(self, backend: Backend, run: Run, scores: Scores, matches: Matches, options: Options) -> PerQuery:
        """The queries with one set of labels are ranked together, against a gallery of matches and others."""
        per_query = PerQuery.blank(np.zeros(scores.shape[0], np.int64), options)
        if isinstance(scores, Embeddings):
            scores = backend.prepare(scores, run.part(0))
        _, kinds = np.unique(self.of_queries, axis=1, return_inverse=True)
        starts, members = ItemLists.grouping(kinds, int(kinds.max(initial=-1)) + 1)
        for rows in np.split(members, starts[1:-1]) if len(members) else ():
            is_match = (self.of_items & self.of_queries[:, rows[:1]]).any(axis=0)
            counts = np.full(len(rows), np.count_nonzero(is_match))
            rules = matches.labels.take_rows(rows).rules
            own = replace(
                matches, labels=Labels(np.ones(len(rows), np.int64), is_match.astype(np.int64), rules, counts)
            )
            found = score_queries(backend, run.part(len(rows) / len(members)), scores.take_rows(rows), own, options)
            for name in set(PerQuery._fields) - {"shot_cmc"}:
                getattr(per_query, name)[rows] = getattr(found, name)
        return per_query

    def score_codes(self, backend: HostBackend, run: Run, bits: Any, options: Options) -> PerQuery:
        """Hash codes have few distances, so it is enough to count the items at each."""
        queries, items = Tagged(words_of(bits[0]), self.of_queries), Tagged(words_of(bits[1]), self.of_items)
        recorder = Recorder(PerQuery.blank(np.zeros(len(bits[0]), np.int64), options), options)
        for rows in spans(len(bits[0]), run.host_memory // (BYTES_PER_LEVEL * 64 * len(items.codes))):
            counts = backend.count_distances(
                queries.take_rows(rows), items, run.part((rows.stop - rows.start) / len(bits[0]))
            )
            if self.sets.is_one_set:
                counts[:, 0, 1] -= self.of_queries[:, rows].any(axis=0)  # the row itself
            recorder.record_levels(rows, counts[..., 0], counts[..., 1])
        return recorder.finished()


def _keys(words: Any) -> Any:
    """Up to 63 labels are their own key."""
    keys = words[0]
    for word in words[1:]:
        keys = digests.mixed(keys) + word
    return keys
