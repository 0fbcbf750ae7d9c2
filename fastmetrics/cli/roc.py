"""``fastmetrics roc``."""

from pathlib import Path
from typing import Annotated

import typer

from fastmetrics import plots, roc
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option


def command(
    scores: options.ScoresFile,
    target: options.TargetFile = None,
    target_column: options.TargetColumn = None,
    score_column: options.ScoreColumns = None,
    positive: Annotated[str | None, file_option("The positive label, if that is not 1.", metavar="LABEL")] = None,
    softmax: Annotated[bool | None, typer.Option(help="For class scores that are not probabilities.")] = None,
    multilabel: Annotated[bool | None, typer.Option(help="Each column is a label; or pool every element.")] = None,
    plot: Annotated[Path | None, file_option("Draw the ROC and precision-recall curves.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = "auto",
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """AUC and average precision: binary, or each class against the rest.

    \b
    Examples:
      fastmetrics roc scores.npy labels.npy --plot roc.png
      fastmetrics roc predictions.csv --target-column clicked --score-column p_click
    """
    from fastmetrics.files.classification import read_scored

    launch.leave_to_main()
    options.check_outputs([scores, target], [], [plot])
    given = read_scored(scores, target, target_column, score_column or [], binary=True, positive=positive)
    execution = options.execution(backend, threads, memory_limit, progress)
    result = roc.from_scores(
        given.scores, given.target, positive=given.positive, softmax=softmax, multilabel=multilabel, **execution
    )
    if plot:
        plots.save(plots.roc_and_precision_recall(result, given.names), plot)
    classes = len(result.per_class_auc)
    if as_json:
        output.print_json(result)
    elif classes == 1:
        output.print_values(output.titled(result) | {"samples": given.target.size})
    else:
        means = output.titled(result)
        columns = [getattr(result, f"per_class_{name}") for name in result.flat()]
        rows = zip(given.names or map(str, range(classes)), *columns, strict=True)
        output.print_table(("class", *means), [*rows, ("mean", *means.values())])
