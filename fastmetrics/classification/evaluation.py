"""The parts of a classifier's report."""

from dataclasses import replace

from fastmetrics import roc, topk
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
    counted: ConfusionResult, scores: ArrayLike, target: ArrayLike, options: Options, execution: Execution
) -> ClassificationResult:
    """`counted` has the confusion of the same samples."""
    report = of_labels(counted)
    names = counted._classes()
    is_binary = not arrays.has_columns(scores)
    cutoffs = [k for k in options.k if k < len(names) and not is_binary]
    ranked = topk.from_scores(scores, target, k=cutoffs, **options.of_labels, **execution) if cutoffs else None
    try:
        curves = roc.from_scores(scores, target, softmax=options.softmax, **options.of_labels, **execution)
    except InputError as error:  # the rest of the report stands without it
        note(f"there is no AUC: {error.cause}", *error.choices)
        return replace(report, topk=ranked)
    return replace(report, topk=ranked, roc=replace(curves, class_names=names[-len(curves.per_class_auc) :]))
