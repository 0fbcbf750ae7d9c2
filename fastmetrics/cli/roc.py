"""``fastmetrics roc``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fastmetrics import plots, roc
from fastmetrics.cli import last_check, launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.errors import InputError
from fastmetrics.results.result import plain
from fastmetrics.roc.batches import Average


def command(
    file: Annotated[Path | None, typer.Argument(help="A table, or arrays: scores and perhaps target.")] = None,
    labels: Annotated[Path | None, typer.Argument(help="The labels, if FILE has none.")] = None,
    scores: Annotated[Path | None, file_option("A folder of score maps, instead of FILE.", metavar="DIR")] = None,
    target: Annotated[Path | None, file_option("The folder of their masks.", metavar="DIR")] = None,
    scores_suffix: Annotated[str, file_option("Ends each map's stem.", metavar="TEXT")] = "",
    target_suffix: options.TargetSuffix = None,
    dataset: Annotated[
        Literal["mvtec"] | None, typer.Option(help="Sets the suffix, and --missing-masks for good/.")
    ] = None,
    missing_masks: options.MissingMasks = None,
    target_threshold: options.TargetThreshold = None,
    as_stored: options.AsStored = False,
    split: options.Split = None,
    valid: options.Valid = None,
    valid_suffix: options.ValidSuffix = "",
    target_column: options.TargetColumn = None,
    score_column: options.ScoreColumns = None,
    confidence_column: Annotated[
        str | None, file_option("Instead of a score: the confidence in each row's predicted label.", metavar="NAME")
    ] = None,
    pred_column: Annotated[str | None, file_option("The column of those predicted labels.", metavar="NAME")] = None,
    header: options.Header = True,
    negate: options.Negate = False,
    as_given: options.AsGiven = False,
    average: Annotated[
        Average | None, typer.Option(help="Score each of two columns, and not the second alone.")
    ] = None,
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
    of_tables = file, target_column, score_column, confidence_column, pred_column, softmax, multilabel, average
    of_folders = scores, target, valid, split, dataset, missing_masks, as_stored, target_threshold is not None
    if scores and target and not any(of_tables):
        from fastmetrics.cli import roc_maps
        from fastmetrics.io.masks.datasets import DATASETS, NO_DATASET
        from fastmetrics.io.masks.folders import normal_names, pair_masks
        from fastmetrics.io.masks.pairs import MaskReader, require_full_range

        known = DATASETS[dataset] if dataset else NO_DATASET
        pairs = pair_masks(
            known.folder(target, known.target_suffix if target_suffix is None else target_suffix),
            known.folder(scores, scores_suffix),
            known.folder(valid, valid_suffix) if valid else None,
            split,
            normal_names(missing_masks, known.normal),
        )
        options.check_outputs([split, *(path for _, *paths in pairs for path in paths)], [], [plot])
        label = None if positive is None else _mask_label(positive)
        classes = 2 if label is None else 0
        as_scores = 0  # this threshold leaves them as they are stored
        reader = MaskReader(pairs[0], classes, ignore_index, as_scores, target_threshold, as_stored)
        result = roc_maps.evaluate(pairs, reader, label, negate, execution)
        if not as_given:
            require_full_range(set().union(*launch.team().exchange(reader.brightest)))
            last_check.of_binary_scores(result, len(pairs))
        launch.leave_to_main()
    elif file and not any(of_folders):
        from fastmetrics.io.predictions.label_columns import TableOptions
        from fastmetrics.io.predictions.scores import read_scored

        launch.leave_to_main()
        options.check_outputs([file, labels], [], [plot])
        named = {"target": target_column, "confidence": confidence_column, "pred": pred_column}
        chosen = {role: name for role, name in named.items() if name is not None}
        given = read_scored(
            file, labels, TableOptions(chosen, score_column or [], positive, header, as_given), binary=True
        )
        values = last_check.negated(given.scores) if negate else given.scores
        result = roc.from_scores(
            values,
            given.target,
            average=average,
            positive=given.positive,
            ignore_index=ignore_index,
            softmax=softmax,
            multilabel=multilabel,
            **execution,
        )
        is_binary = len(result.per_class_auc) == 1
        names = given.names[-1:] if given.names and is_binary else given.names
        if is_binary and not as_given:
            last_check.of_binary_scores(result)
        elif not as_given:
            last_check.of_class_scores(values, given.target)
    else:
        raise InputError("give a FILE of scores, or else the folders --scores and --target, each with its own options")

    if len(result.per_class_auc) > 1 and (at_tpr or at_fpr or best_f1):
        raise InputError("a threshold is for one class; name that with --positive, or give only its scores")
    points = {f"TPR {rate:g}": result.at(tpr=rate) for rate in at_tpr or ()}
    points |= {f"FPR {rate:g}": result.at(fpr=rate) for rate in at_fpr or ()}
    points |= {"best F1": result.best_f1()} if best_f1 else {}

    def print_result() -> None:
        if as_json:
            thresholds = {"operating_points": plain({name: point._asdict() for name, point in points.items()})}
            output.print_json(result.to_dict() | (thresholds if points else {}))
        else:
            _print_values(result, names)
            _print_points(points)

    with output.before_printing(print_result):
        if plot:
            plots.save(plots.roc_and_precision_recall(result, names), plot)


def _print_points(points: dict[str, roc.OperatingPoint]) -> None:
    if points:
        print()
        rows = [(name, repr(threshold), *rates) for name, (threshold, *rates) in points.items()]
        output.print_table(("at", "scores above", "TPR", "FPR", "precision", "F1"), rows)


def _mask_label(text: str) -> int:
    if not text.strip().isdecimal():
        raise InputError(f"--positive is {text!r}, but the labels of masks are whole numbers")
    return int(text)


def _print_values(result: roc.RocResult, names: list[str] | None) -> None:
    means = output.titled(result)
    classes = len(result.per_class_auc)
    if classes == 1:
        column = {"scores of": names[0]} if names else {}
        output.print_values(means | {"samples": int(result.positives[0] + result.negatives[0])} | column)
        return
    columns = [getattr(result, f"per_class_{name}") for name in result.flat()]
    rows = zip(names or map(str, range(classes)), *columns, strict=True)
    output.print_table(("class", *means), [*rows, ("mean", *means.values())])
