"""Open-set identification: some probes are of people whom the gallery does not have."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import UndefinedError
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.primitives.ranking import ItemLists, Scores
from fastmetrics.primitives.run import Run
from fastmetrics.reid.lists import nearest_items
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.self_matches import require_no_self_matches
from fastmetrics.reid.sets import ItemSet, Sets
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result
from fastmetrics.results.samples import NoSamplesError, Samples
from fastmetrics.verification.formulas import allowed_impostors
from fastmetrics.verification.options import OpenSetKeywords, OpenSetOptions


@dataclass(frozen=True, repr=False, eq=False)
class OpenSetResult(Result, family="open set"):
    """The true positive identification rate (TPIR) at each false positive identification rate (FPIR)."""

    HAS_SAMPLES = False
    FREE_SETTINGS = "metric", "packed"

    tpir: dict[float, float]
    """By FPIR: the share of known probes whose best item is right, and is above the threshold."""
    threshold: dict[float, float]
    """By FPIR. Both are NaN where one unknown probe alone is more than that rate."""
    rank_1: float
    """The share of known probes whose best item is right, at any score."""
    known: int
    """The number of probes whose id is in the gallery."""
    unknown: int
    """The number of other probes."""
    _keys: Ints

    def _declare(self) -> Iterator[Headline]:
        for rate, value in self.tpir.items():
            yield Headline("tpir", f"TPIR at FPIR {rate}", value, rate)
        yield Headline("rank-1", "rank-1", self.rank_1)

    def report(self) -> Report:
        rows: list[Any] = [(f"{rate:g}", value, self.threshold[rate]) for rate, value in self.tpir.items()]
        counts = f"{self.known:,} known and {self.unknown:,} unknown probes"
        return [Grid(("FPIR", "TPIR", "threshold"), [*rows, ("1", self.rank_1, "")]), counts]

    def samples(self) -> Samples:
        raise NoSamplesError("TPIR has no interval, groups or paired test")

    def _rows(self) -> Rows:
        columns = {"tpir": list(self.tpir.values()), "threshold": list(self.threshold.values())}
        return Rows(columns, "fpir", list(self.tpir))

    def _labels(self) -> list[Any]:
        return [self._keys]


@documented()
def open_set(
    probes: ArrayLike,
    gallery: ArrayLike,
    probe_ids: ArrayLike,
    gallery_ids: ArrayLike,
    **keywords: Unpack[OpenSetKeywords],
) -> OpenSetResult:
    """How many known probes are identified, at a threshold that rejects most unknown ones.

    Parameters
    ----------
    probes, gallery : array
        One embedding a row.
    probe_ids, gallery_ids : array
        The identity of each row. A probe is unknown if no gallery item has its id.

    Returns
    -------
    OpenSetResult

    Examples
    --------
    >>> probes = [[1.0, 0.1], [0.6, 0.8], [1.0, 1.0], [-1.0, -1.0]]
    >>> fm.verification.open_set(probes, np.eye(2), ["ann", "ann", "eve", "joe"], ["ann", "bob"], fpir=0.5).tpir
    {0.5: 0.5}
    """
    sets = Sets.of(ItemSet(probes, probe_ids), ItemSet(gallery, gallery_ids), {})
    return identify(sets, *OpenSetOptions.from_keywords(keywords))


def identify(sets: Sets, options: OpenSetOptions, execution: Execution) -> OpenSetResult:
    def search(backend: Backend, run: Run) -> OpenSetResult:
        scores = sets.scores(backend, run, options)
        matches = Matches.of(sets, scores.shape, options)
        if options.self_matches == "error":
            require_no_self_matches(scores, matches.labels)
        is_known = matches.labels.same_label > 0
        if is_known.all() or not is_known.any():
            how_many = "every" if is_known.any() else "no"
            raise UndefinedError(f"{how_many} probe has its id in the gallery, but an open set needs both kinds")
        items, values = nearest_items(backend, run, scores, matches, Options(), 2, False)
        best = values[:, 0]
        right = (matches.labels.of_items[items[:, 0]] == matches.labels.of_rows).astype(np.float64)
        if len(tied := np.flatnonzero(is_known & (values[:, 1] == best))):
            own = replace(matches, labels=matches.labels.take_rows(tied))
            right[tied] = _right_shares(backend, run.part(0), scores.take_rows(tied), own, items[tied, 0], best[tied])
        keys = np.sort(matches.query_keys()[0] + matches.labels.same_label)
        return _summarised(best[is_known], right[is_known], best[~is_known], options, np.append(keys, matches.items))

    return dispatch.call("Searching", sets.query.rows, search, execution)


def _right_shares(backend: Backend, run: Run, scores: Scores, matches: Matches, items: Ints, best: Floats) -> Floats:
    """The share of matches among the items that tie for the first place, of which `items` has one."""
    shares = np.empty(len(items))
    for rows, block, part in ranking.blocks(backend, run, scores, ranking.BYTES_PER_TARGET * matches.labels.same_label):
        own, _ = matches.lists(rows)
        right = own.where(backend.score_items(block, own, part) == best[rows].repeat(own.lengths)).lengths
        firsts, nothing = ItemLists.one_each(items[rows]), ItemLists.empty(len(right))
        shares[rows] = right / ranking.count_ahead(backend, part, block, firsts, nothing, matches.groups.junk).tied
    return shares


def _summarised(known: Floats, right: Floats, unknown: Floats, options: OpenSetOptions, keys: Ints) -> OpenSetResult:
    """From each probe's best score."""
    rising = np.sort(unknown)
    tpir, threshold = dict.fromkeys(options.fpir, math.nan), dict.fromkeys(options.fpir, math.nan)
    for rate in options.fpir:
        if allowed := allowed_impostors(rate, len(rising)):
            threshold[rate] = float(rising[-allowed - 1])
            tpir[rate] = math.fsum(right[known > threshold[rate]]) / len(known)
    settings = {"family": "open set", **options.settings()}
    return OpenSetResult(settings, tpir, threshold, math.fsum(right) / len(known), len(known), len(rising), keys)
