"""The parts of a classifier's report."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from fastmetrics import calibration, roc, topk
from fastmetrics.classification.options import Options
from fastmetrics.classification.result import ClassificationResult
from fastmetrics.confusion import ConfusionResult
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import note
from fastmetrics.dispatch import Execution


def of_labels(counted: ConfusionResult) -> ClassificationResult:
    return ClassificationResult(counted.settings, counted, class_names=counted._classes())


def with_scores(
    counted: ConfusionResult,
    scores: ArrayLike,
    target: ArrayLike,
    weights: ArrayLike | None,
    options: Options,
    execution: Execution,
) -> ClassificationResult:
    """`counted` has the confusion of the same samples. A part that the scores cannot give is left out."""
    report = of_labels(counted)
    names = counted._classes()
    shared: Any = {"sample_weight": weights, **options.of_labels, **execution}
    is_binary = not arrays.has_columns(scores)
    if cutoffs := [k for k in options.k if k < len(names) and not is_binary]:
        report = replace(report, topk=topk.from_scores(scores, target, k=cutoffs, **shared))
    with suppress(InputError):
        calibrated = calibration.from_scores(scores, target, softmax=bool(options.softmax), bins=options.bins, **shared)
        report = replace(report, calibration=calibrated)
    try:
        curves = roc.from_scores(scores, target, softmax=options.softmax, **shared)
    except InputError as error:
        note(f"there is no AUC{'' if report.calibration else ' and no calibration'}: {error.cause}", *error.choices)
        return report
    return replace(report, roc=replace(curves, class_names=names[-len(curves.per_class_auc) :]))
