"""From how positives lie among negatives to AUC and average precision."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, gpu
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.core.weights import require_some_weight
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import Run, spans
from fastmetrics.results.result import defined_mean
from fastmetrics.roc import weighted
from fastmetrics.roc.batches import IGNORED_CLASS, IGNORED_FLAG, Batch, as_binary
from fastmetrics.roc.options import Options
from fastmetrics.roc.places import Places
from fastmetrics.roc.result import RocResult
from fastmetrics.roc.scored import Scored


def evaluate(
    backend: Backend,
    run: Run,
    scores: Array,
    target: Array,
    precisions: frozenset[str],
    is_pooled: bool,
    options: Options,
) -> RocResult:
    if not len(scores):
        raise UndefinedError("there are no samples to score")
    scores, target = as_binary(scores, target, options)
    may_ignore = options.ignore_index is not None
    separations = (
        _separate_counted(backend, run, scores, target) if may_ignore else backend.separate(scores, target, run)
    )
    with gpu.lasting():  # only now, so that the copies take the memory that the sorted ones had
        kept = Scored(scores.copy(), target.astype(np.uint8 if target.ndim == 2 else np.int32), may_ignore)
    return summarise(separations, kept, precisions, is_pooled, options)


def evaluate_weighted(
    batch: Batch, weights: Floats, precisions: frozenset[str], options: Options, execution: Execution
) -> RocResult:
    if batch.is_pooled:
        raise InputError("`sample_weight` is for samples on one axis, and not for maps")
    require_some_weight(weights.sum())
    scores, target = as_binary(arrays.to_host(batch.scores), arrays.to_host(batch.target), options)
    may_ignore = options.ignore_index is not None
    kept = Scored(scores.copy(), target.astype(np.uint8 if target.ndim == 2 else np.int32), may_ignore, weights)
    separations = dispatch.call_on_host("Sorting", partial(weighted.separations, kept), execution)
    result = summarise(separations, kept, precisions, False, options)
    return replace(result, settings=result.settings | {"weighted": True})


def _separate_counted(backend: Backend, run: Run, scores: Array, target: Array) -> list[Separation]:
    if target.ndim == 1:
        counted = target != IGNORED_CLASS
        return backend.separate(scores[counted], target[counted], run)
    found = []
    for column in spans(scores.shape[1], 1):
        counted = target[:, column.start] != IGNORED_FLAG
        found += backend.separate(scores[:, column][counted], target[:, column][counted], run.part(1 / scores.shape[1]))
    return found


def summarise(
    separations: list[Separation], kept: Scored | Places, precisions: frozenset[str], is_pooled: bool, options: Options
) -> RocResult:
    auc, precision = np.full((2, len(separations)), np.nan)
    for number, each in enumerate(separations):
        if pairs := each.positives * each.negatives:
            auc[number] = (2 * each.ordered + each.tied) / (2 * pairs)
            precision[number] = each.precision_sum / each.positives
    skipped = int(np.count_nonzero(np.isnan(auc)))
    if skipped == len(auc):
        named = "" if options.positive is None else f" (is {options.positive!r} spelled as it is there?)"
        raise UndefinedError(f"target has only one class{named}; ROC needs both positives and negatives")
    settings = {"family": "roc", "classes": len(auc), **options.settings()}
    return RocResult(
        settings,
        auc=defined_mean(auc),
        average_precision=defined_mean(precision),
        per_class_auc=auc,
        per_class_average_precision=precision,
        skipped=skipped,
        positives=np.array([each.positives for each in separations]),
        negatives=np.array([each.negatives for each in separations]),
        class_names=_class_names(options, len(auc)),
        _separations=separations,
        _kept=kept,
        _precisions=precisions,
        _is_pooled=is_pooled,
    )


def _class_names(options: Options, curves: int) -> list[str] | None:
    """The one curve of a binary result is that of the positive class."""
    if options.classes is None:
        return None
    return list(map(str, options.classes[-curves:] if options.positive is None or curves > 1 else [options.positive]))
