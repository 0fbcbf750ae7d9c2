"""Verification on a fixed list of pairs, from scores or from embeddings."""

from dataclasses import replace
from typing import Any, NamedTuple, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import CompareIds, encode, identifiers
from fastmetrics.dispatch import Backend, Execution, HostBackend
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans
from fastmetrics.reid.sets import ItemSet, Sets
from fastmetrics.verification.folds import Folds, fold_numbers
from fastmetrics.verification.listed_result import PairsResult
from fastmetrics.verification.options import ListKeywords, ListOptions, PairKeywords
from fastmetrics.verification.sides import Sides
from fastmetrics.verification.trials import Trials, same_flags

BYTES_PER_PAIR = 96
"""While a part of the list is scored."""
MAX_SAMPLES = 2**31 - 1


class Listing(NamedTuple):
    """What a list says of its pairs. See `Trials`."""

    same: ArrayLike
    ends: NDArray[np.int32] | None = None
    identities: Ints | None = None

    def checked(self, count: int, options: ListOptions) -> Trials:
        """Still without the scores."""
        same = same_flags(self.same, count)
        folds = None if options.folds is None else fold_numbers(options.folds, same)
        return Trials(np.zeros(0), same, folds, self.ends, self.identities)


@documented()
def from_scores(
    scores: ArrayLike, same: ArrayLike, *, identities: ArrayLike | None = None, **keywords: Unpack[ListKeywords]
) -> PairsResult:
    """TAR at each FAR, EER, minDCF and the accuracy over folds, from one score for each pair.

    Parameters
    ----------
    scores : array
        Higher means more alike.
    same : array
        True or 1 for each genuine pair.
    identities : array, optional
        Pairs x 2: the person at each end. Without them, intervals and tests take the pairs as independent.

    Returns
    -------
    PairsResult

    Examples
    --------
    >>> result = fm.verification.from_scores([0.9, 0.8, 0.4, 0.5, 0.2, 0.1], [1, 1, 1, 0, 0, 0])
    >>> round(result.eer, 3), round(result.min_dcf(), 3)
    (0.333, 0.333)
    """
    options, execution = ListOptions.from_keywords(keywords, ListKeywords, metric=None)
    arrays.require_aligned(scores, same, "scores and same")
    listing = Listing(same)
    if identities is not None:
        table = _two_columns(identities, "identities", len(same))
        people, (codes,) = encode({"identities": identifiers(table.ravel(), "identities", table.size, "ends")})
        listing = Listing(same, codes.reshape(-1, 2).astype(np.int32), np.arange(len(people)))
    return of_scores(scores, listing, options, execution).indexed_like(same, scores)


@documented(from_scores)
def from_pairs(
    embeddings: ArrayLike,
    pairs: ArrayLike | None,
    same: ArrayLike,
    *,
    ids: ArrayLike | None = None,
    identities: ArrayLike | None = None,
    **keywords: Unpack[PairKeywords],
) -> PairsResult:
    """As `from_scores`, from embeddings and the two rows of each pair.

    Parameters
    ----------
    embeddings : array
        One embedding a row. If `pairs` is None, give two such arrays, ``(left, right)``, with a row for each pair.
    pairs : array or None
        Pairs x 2, of row numbers or of `ids`.
    ids : array, optional
        The name of each row, such as its file's.
    identities : array, optional
        The person of each row, for intervals and tests. Default: rows that genuine pairs link are one person.

    Returns
    -------
    PairsResult

    Examples
    --------
    >>> embeddings = [[1.0, 0.0], [0.9, 0.1], [0.0, 1.0]]
    >>> fm.verification.from_pairs(embeddings, [["a", "b"], ["a", "c"]], [True, False], ids=["a", "b", "c"]).eer
    0.0
    """
    options, execution = ListOptions.from_keywords(keywords)
    if pairs is None:
        if ids is not None or identities is not None:
            raise InputError("`ids` and `identities` go with a list of `pairs`")
        return _of_two_arrays(embeddings, same, options, execution).indexed_like(same)
    arrays.require_aligned(pairs, same, "pairs and same")
    table = _two_columns(pairs, "pairs", len(same))
    rows = len(arrays.numbers(embeddings, "embeddings", axes="rows x width", tiled=True))
    if ids is None:
        ends = row_numbers(table, rows)
    else:
        named = identifiers(table.ravel(), "pairs", table.size, "ends")
        ends = rows_named(named, identifiers(ids, "ids", rows, "embeddings"), options.compare_ids).reshape(-1, 2)
    if identities is not None:
        _, (identities,) = encode({"identities": identifiers(identities, "identities", rows, "embeddings")})
    return of_embeddings(embeddings, Listing(same, ends, identities), options, execution).indexed_like(same)


def of_scores(scores: ArrayLike, listing: Listing, options: ListOptions, execution: Execution) -> PairsResult:
    values = arrays.to_host(arrays.numbers(scores, "scores", host=True))
    if values.ndim not in {1, 2} or values.shape[1:] not in {(), (1,)}:
        raise InputError(f"scores must have one number for each pair, but has shape {values.shape}")
    trials = listing.checked(len(values), options)
    is_wide_integer = values.dtype.kind in "iu" and values.dtype.itemsize == 8
    kept = values.reshape(-1).astype(values.dtype if is_wide_integer else np.result_type(values, np.float32))
    if np.isnan(kept.max()):
        raise InputError(f"scores has NaN for pair {np.isnan(kept).argmax()}; check the model's output for that pair")
    return _summarised(replace(trials, scores=kept), options, execution)


def of_embeddings(embeddings: ArrayLike, listing: Listing, options: ListOptions, execution: Execution) -> PairsResult:
    assert listing.ends is not None
    trials = listing.checked(len(listing.ends), options)
    scores = _scored(Sets(ItemSet(embeddings, None)), listing.ends, options, execution)
    return _summarised(replace(trials, scores=scores), options, execution)


def row_numbers(pairs: NDArray[Any], rows: int) -> NDArray[np.int32]:
    if pairs.dtype.kind in "OSUT":
        raise InputError("pairs holds names, and not row numbers", Fix("to name each row", ids=...))
    numbers = pairs if pairs.dtype.kind in "iu" else arrays.integers(pairs, "pairs")
    if numbers.size and not 0 <= numbers.min() <= numbers.max() < min(rows, MAX_SAMPLES):
        pair, end = np.argwhere((numbers < 0) | (numbers >= min(rows, MAX_SAMPLES)))[0]
        cause = f"pair {pair} names the row {numbers[pair, end]}, but there are {rows:,} embeddings, counted from 0"
        raise InputError(cause, Fix("if the pairs hold ids", ids=...))
    return numbers.astype(np.int32)


def rows_named(named: NDArray[Any], ids: NDArray[Any], compare: CompareIds) -> NDArray[np.int32]:
    distinct, (of_named, of_rows) = encode({"the pairs": named, "the rows' names": ids}, compare)
    counts = np.bincount(of_rows, minlength=len(distinct))
    if counts.max(initial=0) > 1:
        raise InputError(f"several embeddings have the name {distinct[counts.argmax()]!s}; each needs one of its own")
    rows = np.full(len(distinct), -1, np.int32)
    rows[of_rows] = np.arange(len(of_rows))
    if len(unknown := distinct[rows < 0]):
        raise InputError(
            f"no embedding has the name '{unknown[0]}', which a pair names ({len(unknown):,} such names in all). "
            f"The embeddings have names such as {ids[:1].tolist()}"
        )
    return rows[of_named]


def _two_columns(value: ArrayLike, name: str, count: int) -> NDArray[Any]:
    table = arrays.to_host(arrays.view(value, name, host=True))
    if table.shape != (count, 2):
        raise InputError(f"{name} must have the shape ({count:,} x 2), a row for each of same, but has {table.shape}")
    return table


def _of_two_arrays(both: Any, same: ArrayLike, options: ListOptions, execution: Execution) -> PairsResult:
    if not isinstance(both, tuple | list) or len(both) != 2:
        raise InputError("without `pairs`, embeddings must be two arrays: (left, right)")
    left, right = (len(arrays.numbers(side, "each side", axes="pairs x width", tiled=True)) for side in both)
    if left != right:
        raise InputError(f"there are {left:,} left embeddings and {right:,} right ones; each pair needs one of both")
    trials = Listing(same).checked(left, options)
    ends = np.broadcast_to(np.arange(left)[:, None], (left, 2))
    scores = _scored(Sets(ItemSet(both[0], None), ItemSet(both[1], None)), ends, options, execution)
    return _summarised(replace(trials, scores=scores), options, execution)


def _scored(sets: Sets, ends: NDArray[Any], options: ListOptions, execution: Execution) -> Floats:
    def score(backend: Backend, run: Run) -> Floats:
        embeddings = cast(Embeddings, sets.scores(backend, run, options))
        scores = np.empty(len(ends))
        for part in spans(len(ends), run.host_memory // BYTES_PER_PAIR):
            share = run.part((part.stop - part.start) / len(ends))
            _score_into(scores[part], backend, share, embeddings, *ends[part].T)
        return scores

    return dispatch.call("Scoring", sets.query.rows, score, execution)


def _score_into(out: Floats, backend: Backend, run: Run, embeddings: Embeddings, left: Any, right: Any) -> None:
    """The pairs of one left row are scored together. Most lists have them together already."""
    rows = slice(int(left.min()), int(left.max()) + 1)
    owners = left - rows.start
    order: Any = slice(None)
    if (owners[1:] >= owners[:-1]).all():
        starts = owners.searchsorted(np.arange(rows.stop - rows.start + 1, dtype=owners.dtype))
    else:
        starts, order = ItemLists.grouping(owners, rows.stop - rows.start)
    out[order] = backend.score_items(embeddings.take_rows(rows), ItemLists(starts, right[order].astype(np.int64)), run)


def _summarised(trials: Trials, options: ListOptions, execution: Execution) -> PairsResult:
    def summarise(backend: HostBackend, run: Run) -> PairsResult:
        sides = Sides(*backend.sorted_sides(trials.scores, trials.same, run))
        settings = {"family": "listed pairs", **options.settings()}
        result = PairsResult.of(trials, sides, settings, options.far, options.p_target)
        if trials.folds is None:
            return result
        folds = Folds.of(trials.scores, trials.same, trials.folds, backend.rising_order(trials.scores, run))
        return replace(
            result,
            settings=settings | {"folds": len(folds.accuracies)},
            accuracy=float(folds.accuracies.mean()),
            accuracy_std=float(folds.accuracies.std()),
            fold_accuracy=folds.accuracies,
            fold_threshold=folds.thresholds,
        )

    return dispatch.call_on_host("", summarise, dispatch.quietly(execution))
