"""ROC from files, and from folders of score maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, TypedDict, Unpack

from fastmetrics import plots
from fastmetrics.core import checks
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.io import last_check
from fastmetrics.io.masks.options import FolderKeywords
from fastmetrics.io.predictions.options import NegateKeyword, TableFileOptions, TableKeywords
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.roc.functions import from_scores
from fastmetrics.roc.options import ColumnKeywords, PixelKeywords, PixelOptions
from fastmetrics.roc.result import RocResult


class ReportKeywords(TypedDict, total=False):
    at_tpr: Annotated[float | Sequence[float] | None, Option(None, "Show the threshold for these true positive rates.")]
    at_fpr: Annotated[
        float | Sequence[float] | None, Option(None, "Show the threshold for these false positive rates.")
    ]
    best_f1: Annotated[bool, Option(False, "Show the threshold with the best F1.")]
    plot: Annotated[PathLike | None, Option(None, "Draw the ROC and precision-recall curves to this file.")]


class OfTable(TableKeywords, ReportKeywords, total=False):
    confidence_column: Annotated[
        str | None, Option(None, "In place of a score: the column with the confidence in each row's predicted label.")
    ]
    pred_column: Annotated[str | None, Option(None, "The column of those predicted labels.")]


class OfMaps(FolderKeywords, NegateKeyword, ReportKeywords, total=False):
    scores_suffix: Annotated[str, Option("", "Text at the end of each map's name that the mask lacks.")]
    dataset: Annotated[
        Literal["mvtec"] | None, Option(None, "A known data set. It sets the suffix, and which images have no mask.")
    ]


class FileKeywords(ColumnKeywords, OfTable, total=False): ...


class MapKeywords(PixelKeywords, OfMaps, total=False): ...


class FileOptions(TableFileOptions):
    KEYWORDS = OfTable


class MapOptions(BaseOptions):
    KEYWORDS = OfMaps


@documented()
def from_files(scores: PathLike, target: PathLike | None = None, **keywords: Unpack[FileKeywords]) -> RocResult:
    """AUC and average precision from a table, or from files of arrays. This is ``fastmetrics roc FILE``.

    Parameters
    ----------
    scores : path
        A table or a file of arrays, with the scores and perhaps the true labels.
    target : path, optional
        The true labels, if the first file has none.

    Returns
    -------
    RocResult

    Examples
    --------
    >>> np.savez("output.npz", scores=[0.1, 0.4, 0.35, 0.8], target=[0, 0, 1, 1])
    >>> fm.roc.from_files("output.npz").auc
    0.75
    """
    from fastmetrics.io.predictions.scores import read_scored

    files, rest = FileOptions.from_keywords(keywords)
    check_outputs(inputs=[scores, target], pictures=[files.plot])
    described = files.table_options(rest.pop("positive", None))
    given = read_scored(checks.path(scores, "scores"), None if target is None else Path(target), described, binary=True)
    values = last_check.negated(given.scores) if files.negate else given.scores
    result = from_scores(values, given.target, positive=given.positive, sample_weight=given.weights, **rest)
    curves = len(result.per_class_auc)
    if curves == 1 and not files.as_given:
        last_check.of_binary_scores(result.auc, result.positives, result.negatives)
    elif not files.as_given:
        last_check.of_class_scores(values, given.target)
    return _reported(replace(result, class_names=given.names and given.names[-curves:]), files, writes=True)


@documented()
def from_folders(*, scores: PathLike, target: PathLike, **keywords: Unpack[MapKeywords]) -> RocResult:
    """Pixel AUC of a folder of score maps against a folder of masks. This is ``fastmetrics roc --scores DIR``.

    It reads the files twice, and holds only the positives' scores in memory.

    Parameters
    ----------
    scores : path
        The folder of the score maps.
    target : path
        The folder of their masks.

    Returns
    -------
    RocResult

    Examples
    --------
    >>> os.mkdir("maps")
    >>> os.mkdir("masks")
    >>> np.save("maps/screw.npy", [[0.1, 0.4], [0.35, 0.8]])
    >>> np.save("masks/screw.npy", [[0, 0], [1, 1]])
    >>> fm.roc.from_folders(scores="maps", target="masks").auc
    0.75
    """
    from fastmetrics.io.masks.datasets import DATASETS, NO_DATASET
    from fastmetrics.io.masks.paired_folders import PairedFolders
    from fastmetrics.roc.reading import maps

    files, rest = MapOptions.from_keywords(keywords)
    options, execution = PixelOptions.from_keywords(rest, PixelKeywords)
    if isinstance(options.positive, str):
        options.positive = _mask_label(options.positive)
    folders = PairedFolders(target, scores, files.scores_suffix, DATASETS.get(files.dataset, NO_DATASET), files)
    check_outputs(inputs=[files.split, *folders.files], pictures=[files.plot], team=files.team)
    return _reported(maps.evaluate(folders, files, options, execution), files, writes=files.team.is_main)


def _mask_label(text: str) -> int:
    if not text.strip().isdecimal():
        raise InputError(f"`positive` is {text!r}, but the labels of masks are whole numbers")
    return int(text)


def _reported(result: RocResult, files: BaseOptions, writes: bool) -> RocResult:
    """With the thresholds that were asked for, and after its plot is written."""
    if len(result.per_class_auc) > 1 and (files.at_tpr or files.at_fpr or files.best_f1):
        raise InputError("a threshold is for one class, so give only its scores", Fix("to name it", positive=...))
    points = {f"TPR {rate:g}": result.at(tpr=rate) for rate in files.at_tpr or ()}
    points |= {f"FPR {rate:g}": result.at(fpr=rate) for rate in files.at_fpr or ()}
    points |= {"best F1": result.best_f1()} if files.best_f1 else {}
    result = replace(result, operating_points={name: point._asdict() for name, point in points.items()} or None)
    if files.plot and writes:
        with writing_beside(result):
            plots.save(plots.roc_and_precision_recall(result), files.plot)
    return result
