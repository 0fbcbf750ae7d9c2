"""The steps of verification, for one process or several."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core.errors import InputError
from fastmetrics.core.team import ALONE, Team
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.dispatch.shards import agree_on, fingerprint
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run
from fastmetrics.reid.matches import CameraRuleError, Matches
from fastmetrics.reid.self_matches import require_no_self_matches
from fastmetrics.reid.sets import Sets
from fastmetrics.roc.equal_error import Accepted, equal_error_rate
from fastmetrics.verification import thresholds
from fastmetrics.verification.cells import Found, Goal
from fastmetrics.verification.formulas import PairCounts, allowed_impostors
from fastmetrics.verification.options import Options
from fastmetrics.verification.result import VerificationResult

LABELS_OF_PAIRS = {"0", "1"}, {"-1", "1"}, {"False", "True"}


def evaluate(sets: Sets, options: Options, execution: Execution, team: Team = ALONE) -> VerificationResult:
    """Every process of the `team` has the whole input, and takes its share of the pairs."""

    def compare(backend: Backend, run: Run) -> VerificationResult:
        scores = cast(Embeddings, sets.scores(backend, run, options))
        matches = Matches.of(sets, scores.shape, options)
        _refuse_labels_of_pairs(matches, sets.is_one_set)
        if team.size > 1:
            agree_on(team, options, execution, data=_fingerprint(scores, matches))
        if options.self_matches == "error" and not sets.is_one_set:
            require_no_self_matches(scores, matches.labels)
        of_rows = matches.labels.of_rows
        labels = matches.labels._replace(of_rows=np.where(of_rows == matches.junk_code, REMOVED, of_rows))
        counts = PairCounts.of(labels, sets.is_one_set)
        _require_both_kinds(counts, matches.has_cameras and bool(labels.same_label.any()))

        pairs = thresholds.ScoredPairs(scores, labels, sets.is_one_set, counts.impostors)
        of_input = {"cameras": matches.has_cameras, "all_pairs": sets.is_one_set}
        settings = {"family": "verification", **options.settings(), **of_input}
        return _summarised(partial(thresholds.find, backend, run, team, pairs), Accepted(*counts), options, settings)

    return dispatch.call("Comparing", sets.query.rows, compare, execution, team)


def _summarised(
    find: Callable[[list[Goal]], dict[Goal, Found]], of_all: Accepted, options: Options, settings: dict[str, Any]
) -> VerificationResult:
    allowed = {rate: allowed_impostors(rate, of_all.negatives) for rate in options.far}
    goals = {rate: Goal.place(count + 1) for rate, count in allowed.items() if count}
    crossing = Goal.equal_error(of_all)
    found = find([*goals.values(), *([crossing] if options.eer else [])])
    tar, threshold = dict.fromkeys(allowed, math.nan), dict.fromkeys(allowed, math.nan)
    for rate, goal in goals.items():
        threshold[rate], _, counts = found[goal]
        assert counts
        tar[rate] = counts[0].positives / of_all.positives
    result = VerificationResult(settings, tar, threshold, *of_all)
    if not options.eer:
        return result
    level, _, counts = found[crossing]
    assert counts
    return replace(result, eer=equal_error_rate(*counts, of_all), eer_threshold=level)


def _refuse_labels_of_pairs(matches: Matches, is_one_set: bool) -> None:
    """Left and right embeddings, with one array of same or different as the ids of both."""
    of_rows, of_items = matches.labels[:2]
    if is_one_set or matches.has_cameras:
        return
    if len(of_rows) != len(of_items) or len(of_rows) <= 2 or len(matches.ids) != 2:
        return
    is_alike = np.array_equal(np.where(of_rows == matches.junk_code, REMOVED, of_rows), of_items)
    if is_alike and set(map(str, matches.ids.tolist())) in LABELS_OF_PAIRS:
        raise InputError(
            "both sides have the same array of 0 and 1 as their ids, which seems to say whether each pair of rows is "
            "genuine. For that, call from_pairs((left, right), None, same). If these are two people, "
            "give them other ids"
        )


def _fingerprint(scores: Embeddings, matches: Matches) -> str:
    labels = matches.labels
    cameras = [side for rule in labels.rules for side in (rule.of_rows, rule.of_items)]
    return fingerprint([scores.queries, scores.items, labels.of_rows, labels.of_items, *cameras])


def _require_both_kinds(counts: PairCounts, cameras_may_be_why: bool) -> None:
    if not counts.genuine and cameras_may_be_why:
        raise CameraRuleError(
            "there is no genuine pair: none has one id on two cameras. To turn that rule off, leave the cameras out"
        )
    if not counts.genuine:
        raise InputError("there is no genuine pair: none has one id at both ends. Check that both use the same ids")
    if not counts.impostors:
        raise InputError("there is no impostor pair: apart from junk, all have the same id")
