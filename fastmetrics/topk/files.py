"""Top-k accuracy from files."""

from pathlib import Path
from typing import Annotated, Unpack

from fastmetrics import plots
from fastmetrics.core import checks
from fastmetrics.core.docstrings import documented
from fastmetrics.core.options import Option, PathLike
from fastmetrics.io import last_check
from fastmetrics.io.predictions.options import TableFileOptions, TableKeywords
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.topk.functions import from_scores
from fastmetrics.topk.options import RankKeywords
from fastmetrics.topk.result import TopkResult


class OwnKeywords(TableKeywords, total=False):
    ignore_index: Annotated[int | None, Option(None, "Skip the samples with this label.")]
    plot: Annotated[PathLike | None, Option(None, "Draw the accuracy against k to this file.")]


class FileKeywords(RankKeywords, OwnKeywords, total=False): ...


class FileOptions(TableFileOptions):
    KEYWORDS = OwnKeywords


@documented()
def from_files(scores: PathLike, target: PathLike | None = None, **keywords: Unpack[FileKeywords]) -> TopkResult:
    """Top-k accuracy from a table, or from files of arrays. This is ``fastmetrics topk``.

    Parameters
    ----------
    scores : path
        A table or a file of arrays, with the samples x classes scores and perhaps the true labels.
    target : path, optional
        The true labels, if the first file has none.

    Returns
    -------
    TopkResult

    Examples
    --------
    >>> np.savez("output.npz", scores=[[0.7, 0.2, 0.1], [0.5, 0.4, 0.1]], target=[0, 1])
    >>> fm.topk.from_files("output.npz", k=[1, 2]).accuracy
    {1: 0.5, 2: 1.0}
    """
    from fastmetrics.io.predictions.scores import read_scored

    files, rest = FileOptions.from_keywords(keywords)
    check_outputs(inputs=[scores, target], pictures=[files.plot])
    given = read_scored(
        checks.path(scores, "scores"), None if target is None else Path(target), files.table_options(), binary=False
    )
    values = last_check.negated(given.scores) if files.negate else given.scores
    result = from_scores(values, given.target, ignore_index=files.ignore_index, sample_weight=given.weights, **rest)
    if not files.as_given and result.cmc[0] <= 0.5:
        last_check.of_class_scores(values, given.target)
    if files.plot:
        with writing_beside(result):
            plots.save(plots.cmc_curve(result.cmc, "Top-k accuracy"), files.plot)
    return result
