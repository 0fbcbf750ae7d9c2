"""``fastmetrics classify``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fastmetrics import confusion, plots, roc, topk
from fastmetrics.cli import confusion_report, last_check, launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Execution

RATES = {"precision": "precision", "recall": "recall", "f1": "F1"}
MOST_PRINTED_CLASSES = 30


def command(
    table: Annotated[Path, typer.Argument(help="True labels, with predicted labels or scores.")],
    target_column: options.TargetColumn = None,
    pred_column: Annotated[
        str | None, file_option("The column of predicted labels, or 'none'.", metavar="NAME")
    ] = None,
    score_column: options.ScoreColumns = None,
    header: options.Header = True,
    pred_labels: Annotated[
        list[str] | None, file_option("The true label that each predicted one stands for: 1=0,-1=1.", metavar="PAIRS")
    ] = None,
    negate: options.Negate = False,
    as_given: options.AsGiven = False,
    positive: options.Positive = None,
    threshold: Annotated[float | None, file_option("For one column of scores. Default: 0.5.", metavar="X")] = None,
    softmax: options.Softmax = None,
    k: options.Cutoffs = [5],  # noqa: B006
    match_case: Annotated[
        bool | None, typer.Option("--match-case/--ignore-case", help="Whether Cat and cat are two classes.")
    ] = None,
    plot: Annotated[Path | None, file_option("Draw the matrix as a heat map.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """A classifier's report: each class, the means, MCC, top-k, AUC and the confusion matrix.

    \b
    Examples:
      fastmetrics classify predictions.csv --plot matrix.png
      fastmetrics classify predictions.csv --score-column p_spam --positive spam --threshold 0.9
    """
    from fastmetrics.io.predictions.label_columns import TableOptions
    from fastmetrics.io.predictions.labels import read_predictions

    launch.leave_to_main()
    options.check_outputs([table], [], [plot])
    execution = options.execution(backend, threads, memory_limit, progress)
    named = {"target": target_column, "pred": pred_column}
    given = {role: options.name_or_none(name) for role, name in named.items() if name is not None}
    flags = TableOptions(given, score_column or [], positive, header, as_given)
    renamed = options.pairs_of(pred_labels, "--pred-labels", "1=0,-1=1")
    names, target, pred, scores = read_predictions(table, flags, match_case, renamed)
    if negate and scores is None:
        raise InputError("--negate is for scores, but the table has none")
    if negate and scores is not None:
        scores = 1 - scores if scores.shape[1] == 1 and threshold is None else -scores
    is_binary = scores is not None and scores.shape[1] == 1
    if threshold is not None and not is_binary:
        raise InputError("--threshold is for one column of scores; name that with --score-column")
    if pred is None or threshold is not None:
        result = confusion.from_scores(scores, target, threshold=threshold, **execution)
    else:
        result = confusion.from_labels(target=target, pred=pred, num_classes=len(names), **execution)
    cutoffs = [each for each in k if each < len(names)]
    ranked = (
        topk.from_scores(scores, target, k=cutoffs, **execution)
        if scores is not None and not is_binary and cutoffs
        else None
    )
    curves = None if scores is None else _curves(scores, target, softmax, execution)
    if not as_given:
        if pred is not None and threshold is None:
            last_check.of_labels(result.matrix, names)
        if is_binary and curves:
            last_check.of_binary_scores(curves)
        last_check.of_class_scores(scores, target)

    def print_result() -> None:
        if as_json:
            parts = {name: part.to_dict() for name, part in (("topk", ranked), ("roc", curves)) if part}
            output.print_json(result.to_dict() | {"classes": names} | parts)
        else:
            _print_report(result, names, ranked, curves)

    with output.before_printing(print_result):
        if plot:
            plots.save(plots.confusion_heat_map(result, names), plot)


def _print_report(
    result: confusion.ConfusionResult, names: list[str], ranked: topk.TopkResult | None, curves: roc.RocResult | None
) -> None:
    more = {"AUC": curves.per_class_auc} if curves and len(curves.per_class_auc) > 1 else {}
    confusion_report.print_classes(result, names, RATES, ("class", "samples"), more)
    values = output.titled(result, *(name for name in result.flat() if name.startswith(("mean_", "weighted_"))))
    for part in filter(None, (ranked, curves)):
        values |= output.titled(part)
    print()
    output.print_values(values | {"samples": result.matrix.sum()})
    if len(names) > MOST_PRINTED_CLASSES:
        output.note(f"the matrix of {len(names):,} classes is too large to print; --plot draws it, and --json has it")
        return
    print()
    output.print_table(
        ("true \\ predicted", *names), [(name, *row) for name, row in zip(names, result.matrix, strict=True)]
    )


def _curves(scores: Any, target: Any, softmax: bool | None, execution: Execution) -> roc.RocResult | None:
    try:
        return roc.from_scores(scores, target, softmax=softmax, **execution)
    except ValueError as error:  # the rest of the report stands without it
        output.note(f"there is no AUC: {error}")
        return None
