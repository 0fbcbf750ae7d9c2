"""Refusing a gallery that holds the queries themselves, so that each would find itself first.

Equal rows alone prove nothing: a dead model, hash codes and duplicate images have them too. So every query that is
looked at must have a copy among its matches, and those copies must stand out from the other matches.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.primitives.matching import Labels
from fastmetrics.primitives.ranking import Embeddings, Matrix, Scores

QUERIES_LOOKED_AT = 32
LEAST_OF_A_SUBSET = 16
"""Fewer queries than this may have copies in a larger gallery by chance, as those of a worked example do."""
FIRST_COLUMNS = 4
"""These tell most rows apart, so that the others need not be read."""


class OwnCopies(NamedTuple):
    """Of one query, among its matches."""

    equal: int
    others: int
    is_at_own_place: bool


class Rows(NamedTuple):
    queries: Array
    items: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.queries), len(self.items)


def could_occur(labels: Labels) -> bool:
    """Cameras, or any rule like theirs, remove a query's own copy."""
    return not any(rule.removes_equal for rule in labels.rules)


def require_no_self_matches(scores: Scores | Rows, labels: Labels, *, in_a_part: bool = False) -> None:
    """`in_a_part` also refuses queries that are only a part of the gallery."""
    if not could_occur(labels):
        return
    if isinstance(scores, Matrix):
        if _is_of_one_set(scores, labels):
            raise _error()
        return
    if in_a_part or scores.shape[0] == scores.shape[1]:
        refuse_if_found(copies_in(scores, labels, looked_at(labels)), scores, scores.shape)


def looked_at(labels: Labels) -> Ints:
    matched = labels.same_label.nonzero()[0]
    return matched[:: max(len(matched) // QUERIES_LOOKED_AT, 1)]


def copies_in(scores: Embeddings | Rows, labels: Labels, queries: Ints) -> Iterator[OwnCopies]:
    for query in queries.tolist():
        (matches,) = (labels.of_items == labels.of_rows[query]).nonzero()
        copies = matches
        for columns in (slice(FIRST_COLUMNS), slice(None)):
            if len(copies):
                row = arrays.to_host(scores.queries[query : query + 1, columns])
                copies = copies[(arrays.to_host(scores.items[:, columns][copies]) == row).all(axis=1)]
        yield OwnCopies(len(copies), len(matches) - len(copies), query in copies)


def refuse_if_found(of_queries: Iterable[OwnCopies], scores: Embeddings | Rows, shape: tuple[int, int]) -> None:
    found = []
    for copies in of_queries:
        if not copies.equal:
            return
        found.append(copies)
    is_square = shape[0] == shape[1]
    stand_out = any(each.others for each in found) or (
        len(found) >= LEAST_OF_A_SUBSET and _are_measured(scores.queries)
    )
    is_same_set = is_square and stand_out and all(each.is_at_own_place for each in found)
    lone = sum(each.equal == 1 and each.others > 0 for each in found)
    if is_same_set or (2 * lone > len(found) and (is_square or len(found) >= LEAST_OF_A_SUBSET)):
        raise _error()


def _are_measured(queries: Array) -> bool:
    """Unlike the rows of a dead model, or the one-hot rows of a perfect one."""
    rows = arrays.to_host(queries[:LEAST_OF_A_SUBSET]).astype(np.float64)
    return len(np.unique(rows)) > len(rows)


def _is_of_one_set(distances: Matrix, labels: Labels) -> bool:
    """Symmetric, with each row's least distance on the diagonal."""
    if not np.array_equal(labels.of_rows, labels.of_items):
        return False
    rows = looked_at(labels)
    values = arrays.to_host(distances.values[rows]).astype(np.float64)
    own = values[np.arange(len(rows)), rows]
    is_match = labels.of_rows[rows, None] == labels.of_items
    if not (own <= values.min(axis=1, initial=np.inf)).all() or not (is_match & (values > own[:, None])).any():
        return False
    return np.allclose(values, arrays.to_host(distances.values[:, rows]).T, rtol=1e-3, atol=1e-5)


def _error() -> InputError:
    return InputError(
        "the gallery holds the queries themselves, so each would find itself first. To score one set, give it once: "
        "with `leave_one_out` for ranks, or to all_pairs (the verify command) for pairs. If the queries are a part of "
        "the gallery, give each image's own number as its camera",
        Fix("if the protocol counts such a match", self_matches="keep"),
    )
