"""``fastmetrics roc``."""

from pathlib import Path
from typing import Annotated

import typer

from fastmetrics import plots, roc
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.results import plain


def command(
    file: Annotated[Path | None, typer.Argument(help="A table, or arrays: scores and perhaps target.")] = None,
    labels: Annotated[Path | None, typer.Argument(help="The labels, if FILE has none.")] = None,
    scores: Annotated[Path | None, file_option("A folder of score maps, instead of FILE.", metavar="DIR")] = None,
    target: Annotated[Path | None, file_option("The folder of their masks.", metavar="DIR")] = None,
    scores_suffix: Annotated[str, file_option("Ends each map's stem.", metavar="TEXT")] = "",
    target_suffix: options.TargetSuffix = None,
    split: options.Split = None,
    valid: options.Valid = None,
    valid_suffix: options.ValidSuffix = "",
    target_column: options.TargetColumn = None,
    score_column: options.ScoreColumns = None,
    positive: options.Positive = None,
    ignore_index: Annotated[int | None, file_option("Leave out what has this label.", metavar="LABEL")] = None,
    softmax: options.Softmax = None,
    multilabel: Annotated[bool | None, typer.Option(help="Each column is a label; or pool every element.")] = None,
    at_tpr: Annotated[
        list[float] | None, file_option("Show the threshold for this rate; repeatable.", metavar="X")
    ] = None,
    at_fpr: Annotated[list[float] | None, file_option("Likewise, for this false positive rate.", metavar="X")] = None,
    best_f1: Annotated[bool, typer.Option("--best-f1", help="Show the threshold with the best F1.")] = False,
    plot: Annotated[Path | None, file_option("Draw the ROC and precision-recall curves.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """AUC and average precision: binary, or each class against the rest.

    \b
    Examples:
      fastmetrics roc scores.npy labels.npy --plot roc.png
      fastmetrics roc predictions.csv --target-column clicked --score-column p_click
      fastmetrics roc --scores maps --target masks --valid field_of_view --at-tpr 0.95 --best-f1
    """
    execution = options.execution(backend, threads, memory_limit, progress)
    names = None
    if scores and target and not any((file, target_column, score_column, softmax, multilabel)):
        from fastmetrics.cli import roc_maps
        from fastmetrics.files.mask_folders import Folder, pair_masks

        folders = Folder(target, target_suffix or ""), Folder(scores, scores_suffix)
        pairs = pair_masks(*folders, Folder(valid, valid_suffix) if valid else None, split)
        options.check_outputs([split, *(path for _, *paths in pairs for path in paths)], [], [plot])
        result = roc_maps.evaluate(pairs, None if positive is None else _mask_label(positive), ignore_index, execution)
        launch.leave_to_main()
    elif file and not any((scores, target, valid, split)):
        from fastmetrics.files.classification import read_scored

        launch.leave_to_main()
        options.check_outputs([file, labels], [], [plot])
        given = read_scored(file, labels, target_column, score_column or [], binary=True, positive=positive)
        names = given.names
        result = roc.from_scores(
            given.scores,
            given.target,
            positive=given.positive,
            ignore_index=ignore_index,
            softmax=softmax,
            multilabel=multilabel,
            **execution,
        )
    else:
        raise ValueError("give a FILE of scores, or else the folders --scores and --target, each with its own options")

    if len(result.per_class_auc) > 1 and (at_tpr or at_fpr or best_f1):
        raise ValueError("a threshold is for one class; name that with --positive, or give only its scores")
    points = {f"TPR {rate:g}": result.at(tpr=rate) for rate in at_tpr or ()}
    points |= {f"FPR {rate:g}": result.at(fpr=rate) for rate in at_fpr or ()}
    points |= {"best F1": result.best_f1()} if best_f1 else {}
    if plot:
        plots.save(plots.roc_and_precision_recall(result, names), plot)
    if as_json:
        chosen = {"operating_points": plain({name: point._asdict() for name, point in points.items()})}
        output.print_json(result.to_dict() | (chosen if points else {}))
        return
    _print_values(result, names)
    if points:
        print()
        rows = [(name, repr(threshold), *rates) for name, (threshold, *rates) in points.items()]
        output.print_table(("at", "scores above", "TPR", "FPR", "precision", "F1"), rows)


def _mask_label(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"--positive is {text!r}, but the labels of masks are whole numbers")
    return int(text)


def _print_values(result: roc.RocResult, names: list[str] | None) -> None:
    means = output.titled(result)
    classes = len(result.per_class_auc)
    if classes == 1:
        output.print_values(means | {"samples": int(result.positives[0] + result.negatives[0])})
        return
    columns = [getattr(result, f"per_class_{name}") for name in result.flat()]
    rows = zip(names or map(str, range(classes)), *columns, strict=True)
    output.print_table(("class", *means), [*rows, ("mean", *means.values())])
