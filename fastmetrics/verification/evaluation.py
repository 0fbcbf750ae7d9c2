"""The functions that score all pairs."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.messages import either
from fastmetrics.core.team import ALONE, Team
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.primitives.ranking import Metric
from fastmetrics.primitives.run import Run
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.self_matches import SelfMatches, require_no_self_matches
from fastmetrics.verification import thresholds
from fastmetrics.verification.formulas import DEFAULT_FAR, PairCounts, VerificationResult, allowed_impostors, rates


def from_embeddings(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    far: float | Iterable[float] = DEFAULT_FAR,
    metric: Metric = "cosine",
    junk_id: int | str | None = -1,
    compare_ids: CompareIds = "auto",
    self_matches: SelfMatches = "error",
    **execution: Unpack[Execution],
) -> VerificationResult:
    """Over every pair of a query and a gallery item. A pair with one id is genuine, and any other is an impostor.

    Pairs with one id and one camera are removed, as are those with `junk_id` on either side. `self_matches` is as in
    `fm.reid.from_embeddings`.
    """
    labels = query_ids, gallery_ids, query_cams, gallery_cams
    options = replace(Options.of_pairs(metric, junk_id, compare_ids), self_matches=self_matches)
    work = partial(evaluate, ALONE, (query, gallery), labels, rates(far), options)
    return dispatch.call("Comparing", query, work, execution)


def all_pairs(
    embeddings: ArrayLike,
    ids: ArrayLike,
    cams: ArrayLike | None = None,
    *,
    far: float | Iterable[float] = DEFAULT_FAR,
    metric: Metric = "cosine",
    junk_id: int | str | None = -1,
    compare_ids: CompareIds = "auto",
    **execution: Unpack[Execution],
) -> VerificationResult:
    """As `from_embeddings`, over each unordered pair of one set, once."""
    options = Options.of_pairs(metric, junk_id, compare_ids)
    work = partial(evaluate, ALONE, (embeddings,), (ids, cams), rates(far), options)
    return dispatch.call("Comparing", embeddings, work, execution)


def evaluate(
    team: Team,
    sides: tuple[ArrayLike, ...],
    given: tuple[ArrayLike, ...],
    wanted: Iterable[float],
    options: Options,
    backend: Backend,
    run: Run,
) -> VerificationResult:
    """At the `wanted` rates: for two `sides` and their four labels, or for one and its two."""
    is_one_set = len(sides) == 1
    names = ("embeddings", "embeddings") if is_one_set else ("query", "gallery")
    scores = ranking.embeddings(backend, run, sides[0], sides[-1], names, options.metric)  # type: ignore[arg-type]
    if is_one_set:
        matches = Matches.among(scores.shape[0], given[0], given[1], options)
    else:
        matches = Matches.of(scores.shape, given[0], given[1], given[2], given[3], options)
        if options.self_matches == "error":
            require_no_self_matches(scores, matches.labels, all_pairs_hint())
    of_rows = matches.labels.of_rows
    labels = matches.labels._replace(of_rows=np.where(of_rows == matches.junk_code, REMOVED, of_rows))
    totals = PairCounts.of(labels, is_one_set)
    _require_both_kinds(totals, matches.has_cameras and bool(labels.same_label.any()))
    allowed = {rate: allowed_impostors(rate, totals.impostors) for rate in wanted}
    pairs = thresholds.ScoredPairs(scores, labels, is_one_set, totals.impostors)
    found = thresholds.find(backend, run, team, pairs, [count + 1 for count in allowed.values() if count])
    tar = {
        rate: found[count + 1].genuine_above / totals.genuine if count else math.nan for rate, count in allowed.items()
    }
    threshold = {rate: found[count + 1].low if count else math.nan for rate, count in allowed.items()}
    settings = {
        "family": "verification",
        "metric": options.metric,
        "junk_id": options.junk_id,
        "cameras": matches.has_cameras,
        "all_pairs": is_one_set,
    }
    return VerificationResult(settings, tar, threshold, *totals)


def all_pairs_hint() -> str:
    return f"{either('all_pairs', 'its file alone')}, which is to pairs what leave_one_out is to ranks"


def _require_both_kinds(totals: PairCounts, cameras_may_be_why: bool) -> None:
    if not totals.genuine:
        cure = "on two cameras; to turn that rule off, leave the cameras out (on the command line, --no-cams)"
        why = cure if cameras_may_be_why else "at both ends. Check that both sides use the same ids"
        raise InputError(f"there is no genuine pair: none has one id {why}")
    if not totals.impostors:
        raise InputError("there is no impostor pair: apart from junk, all have the same id")
