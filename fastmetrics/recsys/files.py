"""The recommender metrics from files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Unpack

from fastmetrics import plots
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import counted, note
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.core.team import TeamKeyword
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.recsys.evaluation import evaluate
from fastmetrics.recsys.functions import from_run
from fastmetrics.recsys.options import Keywords, MeasuresKeyword
from fastmetrics.recsys.reading.options import LayoutKeywords, LayoutOptions
from fastmetrics.recsys.result import RecsysResult
from fastmetrics.recsys.sharing import FactorJob, Sharding
from fastmetrics.results.frames import write_csv
from fastmetrics.results.result import note_ties
from fastmetrics.results.slices import SliceKeywords

OF_FACTORS = "user_ids", "item_ids", "item_bias", "exclude_items", "auc", "beyond_accuracy", "negatives", "candidates"
IDLE_FOR_A_RUN = "metric", "overlap"


class OwnKeywords(SliceKeywords, TeamKeyword, total=False):
    users: Annotated[PathLike | None, Option(None, "The user factors, such as an .npy file.")]
    items: Annotated[PathLike | None, Option(None, "The item factors. It may be the same file as `users`.")]
    train: Annotated[PathLike | None, Option(None, "The interactions to remove from each user's ranking.")]
    run: Annotated[PathLike | None, Option(None, "Ranked recommendations or search results, in place of factors.")]
    keys: Annotated[
        Mapping[str, str | None] | None, Option(None, "Which array of those files is users, items or item_bias.")
    ]
    user_table: Annotated[
        PathLike | None, Option(None, "A table of users, with the columns of `by`. Default: the test.")
    ]
    per_user: Annotated[PathLike | None, Option(None, "Write each user's values to this CSV file.")]
    plot: Annotated[PathLike | None, Option(None, "Draw the metrics against k to this file.")]


class FileKeywords(OwnKeywords, Keywords, MeasuresKeyword, LayoutKeywords, total=False): ...


class FileOptions(BaseOptions):
    KEYWORDS = OwnKeywords


@documented()
def from_files(*, test: PathLike, **keywords: Unpack[FileKeywords]) -> RecsysResult:
    """The recommender metrics from files of factors, or from a run. This is ``fastmetrics recsys``.

    Interactions are tables (CSV, TSV, Parquet), or files of TREC, MS MARCO, BEIR, RecBole, MovieLens or LightGCN, or
    JSON, or SciPy's .npz. Text may be gzipped.

    Parameters
    ----------
    test : path
        The held-out interactions, or qrels.
    user_ids : path, optional
        A file with the id of each row of `users`. Default: its number.
    item_ids : path, optional
        A file with the id of each row of `items`. Default: its number.
    item_bias : path, optional
        A file with one number for each item, which is added to its scores.
    candidates : path, optional
        A file with each user's negatives, as NCF has. Their one test item is then ranked only among those.
    ties : {'average', 'index', 'pessimistic', 'optimistic'}, default 'average'
        The order of equal scores. average is the exact mean over all orders, index puts the lower index first, and
        pessimistic or optimistic puts the relevant items last or first. A TREC run keeps trec_eval's order, unless
        this is given.

    Returns
    -------
    RecsysResult

    Examples
    --------
    >>> np.save("users.npy", [[1.0, 0.0], [0.0, 1.0]])
    >>> np.save("items.npy", [[0.9, 0.0], [0.5, 0.4], [0.0, 0.9]])
    >>> np.savetxt("test.csv", [[0, 0], [1, 1]], "%d", ",", header="user,item", comments="")
    >>> fm.recsys.from_files(users="users.npy", items="items.npy", test="test.csv", k=1).recall
    {1: 0.5}
    """
    files, rest = FileOptions.from_keywords(keywords)
    layouts, rest = LayoutOptions.from_keywords(rest)
    rest = layouts.added_to(rest)
    inputs = [test, files.users, files.items, files.train, files.run, files.user_table, *map(rest.get, OF_FACTORS)]
    check_outputs(inputs=inputs, files=[files.per_user], pictures=[files.plot], team=files.team)
    labels = _user_labels(files.user_table or Path(test), files.by, rest["columns"]) if files.by else None
    has_factors = files.changed("users", "items", "train", "keys") or any(
        _is_given(rest.get(name)) for name in OF_FACTORS
    )
    if files.run and not has_factors:
        of_run = {name: value for name, value in rest.items() if name not in (*OF_FACTORS, *IDLE_FOR_A_RUN)}
        result = files.team.from_main(lambda: from_run(files.run, test, **of_run))
    elif files.users and files.items and not files.run:
        if rest.pop("measures", None):
            raise InputError("`measures` is for a `run`")
        result = _of_factors(test, files, rest)
    else:
        others = ", ".join(f"`{name}`" for name in ("train", "keys", *OF_FACTORS))
        raise InputError(f"give `users` and `items`, or else `run`. A run takes none of {others}")

    if labels:
        case_fix = None if rest.get("compare_ids") == "text" else Fix("if they are two groups", compare_ids="text")
        result = result.sliced(labels.of(result.users, result._scored), files.intervals, case_fix)
    if files.team.is_main:
        _note_special_users(result, files.run)
        with writing_beside(result):
            if files.per_user:
                write_csv(files.per_user, {"user": result.users, **result.per_sample()})
            if files.plot:
                plots.save(plots.metrics_against_k(result), files.plot)
    return result


def _user_labels(path: Path, names: list[str], columns: Mapping[str, Any]) -> Any:
    from fastmetrics.recsys.reading.user_labels import UserLabels

    return UserLabels(path, names, {"user": columns["user"]} if columns.get("user") else {})


def _is_given(value: Any) -> bool:
    return value is not None and value is not False


def _of_factors(test: PathLike, files: FileOptions, keywords: dict[str, Any]) -> RecsysResult:
    from fastmetrics.recsys.reading.factor_files import read_factors

    bias_file = None if keywords.get("item_bias") is None else Path(keywords["item_bias"])
    factors = read_factors(files.users, files.items, bias_file, files.keys or {})
    keywords = keywords | {"item_bias": factors.item_bias}
    job, execution = FactorJob.of(factors.users, factors.items, test, files.train, keywords)
    if files.team.size == 1 or job.sources.candidates is not None:
        return files.team.from_main(lambda: evaluate(job, execution))
    return evaluate(job.of_own_users(files.team), execution, Sharding(files.team, "users"))


def _note_special_users(result: RecsysResult, run: Path | None) -> None:
    if result.unserved:
        lacking = f"recommendations in {run}" if run else "factors"
        note(f"{result.unserved:,} of the users with test items have no {lacking}, and score 0")
    if result.unjudged:
        note(f"{counted(result.unjudged, 'user')} of {run} are unjudged: not in the test, and left out")
    note_ties(result.tied, "user" if result.tied == 1 else "users", result.settings["ties"])
