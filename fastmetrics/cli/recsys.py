"""``fastmetrics recsys``."""

import itertools
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmetrics import plots, recsys
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import counted
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.distributed.recsys import score_own_users
from fastmetrics.primitives.ranking import Metric, Ties
from fastmetrics.recsys.factors import FactorJob
from fastmetrics.recsys.options import Gain, MapDenominator, Options, Overlap
from fastmetrics.recsys.reading.description import Description, Format, IdenticalIds, UnknownIds
from fastmetrics.recsys.runs import score_run
from fastmetrics.recsys.sources import Sources

Column = Annotated[
    str | None, file_option("Where the usual names do not find it; 'none' for no column.", metavar="NAME")
]
OwnFormat = Annotated[Format | None, file_option("As --format, for this file alone.", metavar="FORMAT")]
OwnColumns = Annotated[list[str] | None, file_option("For this file alone, as in user=who,item=what.", metavar="ROLES")]


def command(
    test: Annotated[Path, file_option("Held-out interactions, or qrels.")],
    users: Annotated[Path | None, file_option("User factors, such as an .npy.")] = None,
    items: Annotated[Path | None, file_option("Item factors.")] = None,
    user_ids: Annotated[Path | None, file_option("The id of each row of --users. Default: its number.")] = None,
    item_ids: Annotated[Path | None, file_option("Likewise, of --items.")] = None,
    train: Annotated[Path | None, file_option("Interactions to remove from the ranking.")] = None,
    item_bias: Annotated[Path | None, file_option("One value an item.")] = None,
    keys: Annotated[
        list[str] | None, file_option("Names of arrays in those files: users=U,items=V,item_bias=b.", metavar="ROLES")
    ] = None,
    exclude_item: Annotated[
        list[str] | None, file_option("An item that is never ranked; repeat it for several.", metavar="ID")
    ] = None,
    run: Annotated[Path | None, file_option("Ranked recommendations, instead of factors.")] = None,
    k: options.Cutoffs = [10],  # noqa: B006
    metric: Annotated[Metric, typer.Option(help="How factors are compared.")] = "dot",
    auc: Annotated[bool, typer.Option("--auc", help="Add the per-user AUC over the whole catalogue.")] = False,
    beyond_accuracy: Annotated[bool, typer.Option("--beyond-accuracy", help="Add coverage, novelty and Gini.")] = False,
    gain: Annotated[
        Gain | None, typer.Option(help="How NDCG uses the test grades. Default: linear for qrels, binary for tables.")
    ] = None,
    grades: Annotated[
        list[str] | None, file_option("The number for each word in a column of grades: E=1,I=0.", metavar="WORDS")
    ] = None,
    min_grade: Annotated[
        float | None, file_option("Lower grades are not relevant: trec_eval's -l.", metavar="X")
    ] = None,
    no_match: Annotated[
        NoMatch | None, typer.Option(help="A user with nothing relevant. Default: by the test's layout.")
    ] = None,
    map_denominator: Annotated[MapDenominator, typer.Option(help="min divides by min(k, test items).")] = "relevant",
    overlap: Annotated[
        Overlap, typer.Option(help="An item in train and test: drop it from test, or keep it.")
    ] = "error",
    ties: Annotated[
        Ties | None,
        typer.Option(
            help=f"Among equal scores: the mean of all orders; or {options.TIE_ORDERS}. "
            "Default: average, but a TREC run keeps trec_eval's order."
        ),
    ] = None,
    identical_ids: Annotated[
        IdenticalIds | None, typer.Option(help="An item with its user's own id. Default: drop for BEIR, else keep.")
    ] = None,
    compare_ids: options.CompareIdsFlag = "auto",
    unknown_ids: Annotated[
        UnknownIds,
        typer.Option(help="Test rows whose user or item has no factors: count them as misses, or drop them."),
    ] = "error",
    file_format: Annotated[Format, typer.Option("--format", help="Of text files whose rows do not show it.")] = "auto",
    run_format: OwnFormat = None,
    test_format: OwnFormat = None,
    train_format: OwnFormat = None,
    header: Annotated[bool, typer.Option(help="Without one, columns are positions from 1: user, item.")] = True,
    split_items: Annotated[bool, typer.Option("--split-items", help="A cell lists items, as in '11 12'.")] = False,
    user_column: Column = None,
    item_column: Column = None,
    grade_column: Column = None,
    rank_column: Column = None,
    score_column: Column = None,
    distance_column: Column = None,
    run_columns: OwnColumns = None,
    test_columns: OwnColumns = None,
    train_columns: OwnColumns = None,
    per_user: Annotated[Path | None, file_option("Write each user's values as CSV.")] = None,
    plot: Annotated[Path | None, file_option("Draw the metrics against k.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """Precision, recall, NDCG, MAP, MRR, hit rate and AUC over the whole catalogue.

    Interactions are tables (CSV, TSV, Parquet), TREC, MS MARCO, BEIR, RecBole, MovieLens, LightGCN lists, JSON or
    SciPy .npz. Text may be gzipped.

    \b
    Examples:
      fastmetrics recsys --users U.npy --items V.npy --test test.npz --train train.npz -k 10 -k 20
      fastmetrics recsys --users U.npy --items V.npy --user-ids u.txt --item-ids i.txt --test test.csv
      fastmetrics recsys --run recommendations.csv --test test.csv -k 10
      fastmetrics recsys --run results.txt --test qrels.txt -k 10
    """
    options.check_outputs([test, users, items, user_ids, item_ids, train, item_bias, run], [per_user], [plot])
    shared = {
        "user": user_column,
        "item": item_column,
        "grade": grade_column,
        "rank": rank_column,
        "score": score_column,
        "distance": distance_column,
    }
    own = {"run": run_columns, "test": test_columns, "train": train_columns}
    columns: dict[str, Any] = {role: options.name_or_none(name) for role, name in shared.items() if name is not None}
    columns |= {part: options.roles_and_names(text, f"--{part}-columns") for part, text in own.items()}
    formats = {
        "run": run_format or file_format,
        "test": test_format or file_format,
        "train": train_format or file_format,
    }
    description = Description(columns, formats, header, _numbers_for_words(grades), split_items)
    sources = Sources(description, compare_ids, unknown_ids, threads, identical_ids)
    chosen = Options(k, gain, map_denominator, auc, overlap, ties or "average", min_grade, no_match)
    execution = options.execution(backend, threads, memory_limit, progress)
    of_factors = users, items, user_ids, item_ids, train, item_bias, keys, exclude_item, auc, beyond_accuracy
    if run and not any(of_factors):
        launch.leave_to_main()
        result = score_run(run, test, sources, chosen, ties)
    elif users and items and not run:
        from fastmetrics.recsys.reading.factor_files import read_factors

        factors = read_factors(users, items, item_bias, options.roles_and_names(keys, "--keys"))
        sources.name_rows(user_ids, item_ids, exclude_item)
        job = FactorJob(
            factors.users, factors.items, test, train, metric, factors.item_bias, beyond_accuracy, sources, chosen
        )
        result = job.score(execution) if launch.team().size == 1 else score_own_users(job, execution)
    else:
        raise InputError(
            "give --users and --items, or else --run, which takes no --train, --item-bias, --keys, --exclude-item, "
            "--auc, --beyond-accuracy or id files"
        )
    launch.leave_to_main()
    _note_special_users(result, run)
    with output.before_printing(lambda: _print(result, as_json)):
        if per_user:
            output.write_csv(per_user, {"user": result.users, **result.per_sample()})
        if plot:
            plots.save(plots.metrics_against_k(result), plot)


def _numbers_for_words(texts: list[str] | None) -> dict[str, float]:
    pairs = options.pairs_of(texts, "--grades", "E=1,I=0")
    try:
        return {word: float(number) for word, number in pairs.items()}
    except ValueError:
        raise InputError(f"--grades takes words and numbers, as in E=1,I=0, not {texts}") from None


def _note_special_users(result: recsys.RecsysResult, run: Path | None) -> None:
    if result.unserved:
        lacking = f"recommendations in {run}" if run else "factors"
        output.note(f"{result.unserved:,} of the users with test items have no {lacking}, and score 0")
    if result.unjudged:
        output.note(f"{counted(result.unjudged, 'user')} of {run} are unjudged: not in the test, and left out")
    if result.tied:
        output.note_ties(counted(result.tied, "user"), result.settings["ties"])


def _print(result: recsys.RecsysResult, as_json: bool) -> None:
    if as_json:
        output.print_json(result)
        return
    by_title = itertools.groupby(result.headlines(), lambda headline: headline.title)
    rows = [
        ("auc (any k)" if title == "auc" else title, *(each.value for each in headlines))
        for title, headlines in by_title
    ]
    rows += [
        ("gain", result.settings["gain"]),
        ("users", len(result.users)),
        ("skipped", result.skipped - result.unjudged),
    ]
    rows += [(name, count) for name in ("unjudged", "tied") if (count := getattr(result, name))]
    output.print_table(("metric", *(f"@{k}" for k in result.ndcg)), rows)
