"""The report of a classifier, from a table."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Unpack

from fastmetrics import calibration, confusion, plots
from fastmetrics.classification import evaluation
from fastmetrics.classification.options import Options, ScoreKeywords
from fastmetrics.classification.result import ClassificationResult
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import USUAL, Option, PathLike
from fastmetrics.dispatch import check_execution
from fastmetrics.io import last_check
from fastmetrics.io.predictions.options import TableFileOptions, TableKeywords
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.results.slices import SliceKeywords
from fastmetrics.roc.options import Label


class OwnKeywords(TableKeywords, SliceKeywords, total=False):
    pred_column: Annotated[str | None, Option(USUAL, "The column of the predicted labels. None leaves it out.")]
    confidence_column: Annotated[
        str | None, Option(USUAL, "The column with the probability of each predicted label. None leaves it out.")
    ]
    pred_labels: Annotated[
        Mapping[str, str] | None, Option(None, "The true label that each predicted label stands for, if they differ.")
    ]
    positive: Annotated[Label | None, Option(None, "The label that one column of scores is for. Default: 1.")]
    match_case: Annotated[bool | None, Option(None, "Whether Cat and cat are two classes.")]
    plot: Annotated[PathLike | None, Option(None, "Draw the matrix as a heat map to this file.")]
    plot_reliability: Annotated[PathLike | None, Option(None, "Draw accuracy against confidence to this file.")]


class FileKeywords(OwnKeywords, ScoreKeywords, total=False): ...


class FileOptions(TableFileOptions):
    KEYWORDS = OwnKeywords


@documented()
def from_table(table: PathLike | ArrayLike, **keywords: Unpack[FileKeywords]) -> ClassificationResult:
    """The report of a classifier, from a table. This is ``fastmetrics classify``.

    Parameters
    ----------
    table : path or frame
        A row for each sample, with its true label, and its predicted label or its scores or both.

    Returns
    -------
    ClassificationResult

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"label": ["cat", "cat", "dog"], "p_cat": [0.8, 0.4, 0.1], "p_dog": [0.2, 0.6, 0.9]})
    >>> table.to_csv("predictions.csv", index=False)
    >>> fm.classification.from_table("predictions.csv").confusion.recall
    array([0.5, 1. ])
    """
    from fastmetrics.io.predictions.labels import read_predictions

    files, rest = FileOptions.from_keywords(keywords)
    options, execution = Options.from_keywords(rest, ScoreKeywords)
    check_execution(execution)
    source = Path(table) if isinstance(table, str | os.PathLike) else table
    check_outputs(inputs=[source], pictures=[files.plot, files.plot_reliability])
    renamed = {str(old): str(new) for old, new in (files.pred_labels or {}).items()}
    names, target, pred, scores, confidence, weights, slices = read_predictions(
        source, files.table_options(files.positive), files.match_case, renamed, files.by or []
    )
    is_binary = scores is not None and scores.shape[1] == 1
    if options.threshold is not None and not is_binary:
        raise InputError("`threshold` is for one column of scores", Fix("to name that column", score_column=...))
    if files.negate:
        scores = _negated(scores, are_probabilities=is_binary and options.threshold is None)

    goes_by_labels = pred is not None and options.threshold is None
    if goes_by_labels:
        count = partial(confusion.from_labels, target=target, pred=pred, num_classes=len(names), **execution)
    else:
        count = partial(confusion.from_scores, scores, target, threshold=options.threshold, **execution)
    counted = replace(count(sample_weight=weights), class_names=names).indexed_like(table)
    if scores is None:
        result = evaluation.of_labels(counted)
    else:
        result = evaluation.with_scores(counted, scores, target, weights, options, execution)
    if confidence is not None:
        given: Any = {"target": target, "pred": pred, "confidence": confidence, "sample_weight": weights}
        result = replace(result, calibration=calibration.from_labels(**given, bins=options.bins, **execution))
    if files.plot_reliability and result.calibration is None:
        raise InputError("`plot_reliability` needs probabilities, or a `confidence_column`")

    if not files.as_given:
        if goes_by_labels:
            last_check.of_labels((counted if weights is None else count()).matrix, names)
        if is_binary and result.roc:
            last_check.of_binary_scores(result.roc.auc, result.roc.positives, result.roc.negatives)
        last_check.of_class_scores(scores, target)
    case_fix = None if files.match_case else Fix("if they are two groups", match_case=True)
    result = result.sliced(slices, files.intervals, case_fix)
    with writing_beside(result):
        if files.plot:
            plots.save(plots.confusion_heat_map(counted), files.plot)
        if files.plot_reliability:
            plots.save(plots.reliability(result), files.plot_reliability)
    return result.indexed_like(table)


def _negated(scores: Any, are_probabilities: bool) -> Any:
    if scores is None:
        raise InputError("`negate` is for scores, but the table has none")
    return 1 - scores if are_probabilities else -scores
