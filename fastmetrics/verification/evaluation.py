"""The steps of verification, for one process or several."""

import math
from typing import cast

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
from fastmetrics.verification import thresholds
from fastmetrics.verification.formulas import PairCounts, allowed_impostors
from fastmetrics.verification.options import Options
from fastmetrics.verification.result import VerificationResult


def evaluate(sets: Sets, options: Options, execution: Execution, team: Team = ALONE) -> VerificationResult:
    """Every process of the `team` has the whole input, and takes its share of the pairs."""

    def compare(backend: Backend, run: Run) -> VerificationResult:
        scores = cast(Embeddings, sets.scores(backend, run, options.metric))
        matches = Matches.of(sets, scores.shape, options)
        if team.size > 1:
            agree_on(team, options, execution, data=_fingerprint(scores, matches))
        if options.self_matches == "error" and not sets.is_one_set:
            require_no_self_matches(scores, matches.labels)
        of_rows = matches.labels.of_rows
        labels = matches.labels._replace(of_rows=np.where(of_rows == matches.junk_code, REMOVED, of_rows))
        counts = PairCounts.of(labels, sets.is_one_set)
        _require_both_kinds(counts, matches.has_cameras and bool(labels.same_label.any()))

        allowed = {rate: allowed_impostors(rate, counts.impostors) for rate in options.far}
        pairs = thresholds.ScoredPairs(scores, labels, sets.is_one_set, counts.impostors)
        found = thresholds.find(backend, run, team, pairs, [count + 1 for count in allowed.values() if count])
        tar, threshold = dict.fromkeys(allowed, math.nan), dict.fromkeys(allowed, math.nan)
        for rate, count in allowed.items():
            if count:
                tar[rate] = found[count + 1].genuine_above / counts.genuine
                threshold[rate] = found[count + 1].low
        of_input = {"cameras": matches.has_cameras, "all_pairs": sets.is_one_set}
        return VerificationResult({"family": "verification", **options.settings(), **of_input}, tar, threshold, *counts)

    return dispatch.call("Comparing", sets.query.rows, compare, execution, team)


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
