"""``fastmetrics recsys``."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from fastmetrics import arrays, distributed, plots, recsys, storage
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.primitives.ranking import Metric
from fastmetrics.recsys import interactions
from fastmetrics.recsys.formulas import MEANS, Gain, MapDenominator
from fastmetrics.recsys.interactions import Overlap


def _column(text: str) -> Any:
    return file_option(text, metavar="NAME")


def command(
    test: Annotated[Path, file_option("Held-out interactions.")],
    users: Annotated[Path | None, file_option("User factors, .npy.")] = None,
    items: Annotated[Path | None, file_option("Item factors, .npy.")] = None,
    train: Annotated[Path | None, file_option("Interactions to remove from the ranking.")] = None,
    item_bias: Annotated[Path | None, file_option("One value an item, .npy.")] = None,
    run: Annotated[Path | None, file_option("Ranked recommendations, instead of factors.")] = None,
    k: options.Cutoffs = [10],  # noqa: B006
    metric: Annotated[Metric, typer.Option(help="How factors are compared.")] = "dot",
    auc: Annotated[bool, typer.Option("--auc", help="Add the per-user AUC over the whole catalogue.")] = False,
    gain: Annotated[Gain, typer.Option(help="How NDCG uses the test grades.")] = "binary",
    map_denominator: Annotated[MapDenominator, typer.Option(help="min divides by min(k, test items).")] = "relevant",
    overlap: Annotated[
        Overlap, typer.Option(help="An item in train and test: drop it from test, or keep it.")
    ] = "error",
    ties: options.TiesFlag = "index",
    file_format: Annotated[
        Literal["auto", "table"], typer.Option("--format", help="table reads .txt as one too.")
    ] = "auto",
    header: Annotated[bool, typer.Option(help="Without one, columns are positions from 1: user, item.")] = True,
    user_column: Annotated[str | None, _column("Default: user, user_id, query and the like.")] = None,
    item_column: Annotated[str | None, _column("Default: item, item_id, doc and the like.")] = None,
    grade_column: Annotated[str | None, _column("Of --test. Default: grade, relevance, rating or label.")] = None,
    rank_column: Annotated[str | None, _column("Of --run; lower is better. Default: rank or position.")] = None,
    score_column: Annotated[str | None, _column("Of --run; higher is better. Default: score or prediction.")] = None,
    per_user: Annotated[Path | None, file_option("Write each user's values as CSV.")] = None,
    plot: Annotated[Path | None, file_option("Draw the metrics against k.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = "auto",
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """Precision, recall, NDCG, MAP, MRR, hit rate and AUC over the whole catalogue.

    Interactions are SciPy .npz, CSV, TSV or Parquet. Any other file is read as LightGCN lists, or with --run as TREC.

    \b
    Examples:
      fastmetrics recsys --users U.npy --items V.npy --test test.npz --train train.npz -k 10 -k 20
      fastmetrics recsys --run recommendations.csv --test test.csv -k 10
      fastmetrics recsys --run results.txt --test qrels.txt -k 10 --gain linear
    """
    from fastmetrics.files.interactions import Layout, read_interactions, read_run_and_test

    options.check_outputs([test, users, items, train, item_bias, run], [per_user], [plot])
    named = {
        "user": user_column,
        "item": item_column,
        "grade": grade_column,
        "rank": rank_column,
        "score": score_column,
    }
    layout = Layout(file_format == "table", named, header)
    keywords: dict[str, Any] = {"k": k, "gain": gain, "map_denominator": map_denominator}
    keywords |= options.execution(backend, threads, memory_limit, progress)
    if run and not any((users, items, train, item_bias, auc, ties != "index")):
        if not launch.is_main():
            return
        user_ids, ranked, relevant, unserved = read_run_and_test(run, test, layout)
        if unserved:
            output.note(f"{unserved:,} of the users with test items have no recommendations in {run}, and score 0")
        result = recsys.from_lists(ranked, relevant, **keywords)
    elif users and items and not run:
        factors = [arrays.numbers(storage.read_array(path), str(path), axes="rows x width") for path in (users, items)]
        shape = (len(factors[0]), len(factors[1]))
        split = [read_interactions(test, shape, layout, graded=True)]
        split += [read_interactions(train, shape, layout, graded=False)] if train else []
        keywords |= {"metric": metric, "auc": auc, "overlap": overlap, "ties": ties}
        keywords["item_bias"] = storage.read_array(item_bias) if item_bias else None
        user_ids, result = np.arange(shape[0]), _evaluate(factors, split, keywords)
    else:
        raise ValueError(
            "give --users and --items, or else --run, which takes no --train, --item-bias, --auc or --ties"
        )
    if launch.is_main():
        _report(result, user_ids, per_user, plot, as_json)


def _evaluate(factors: list[Any], split: list[Any], keywords: dict[str, Any]) -> recsys.RecsysResult:
    if not (ranks := launch.ranks()):
        return recsys.from_embeddings(*factors, *split, **keywords)
    own, shape = ranks.share(len(factors[0])), (len(factors[0]), len(factors[1]))
    rows = [
        interactions.checked_csr(matrix, name, *shape)[own]
        for matrix, name in zip(split, ("test", "train"), strict=False)
    ]
    return distributed.recsys(factors[0][own], factors[1], *rows, sharded="users", **keywords)


def _report(
    result: recsys.RecsysResult, user_ids: Any, per_user: Path | None, plot: Path | None, as_json: bool
) -> None:
    if per_user:
        by_k = {f"{name}@{k}": values for name in MEANS for k, values in result.per_user[name].items()}
        output.write_csv(
            per_user, {"user": user_ids, **by_k} | ({} if result.auc is None else {"auc": result.per_user["auc"]})
        )
    if plot:
        plots.save(plots.metrics_against_k(result), plot)
    if as_json:
        output.print_json(result)
        return
    rows = [(name, *getattr(result, name).values()) for name in (*MEANS, "hit_ratio")]
    rows += [] if result.auc is None else [("auc (any k)", result.auc)]
    output.print_table(
        ("metric", *(f"@{k}" for k in result.ndcg)), [*rows, ("users", len(user_ids)), ("skipped", result.skipped)]
    )
