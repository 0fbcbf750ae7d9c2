"""``fastmetrics recsys``. Its `columns` and `formats` are nested dicts in Python, and so have several flags each."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fastmetrics as fm
from fastmetrics.cli.flags import command_of
from fastmetrics.cli.text_forms import TextForm, name_or_none, roles_and_names
from fastmetrics.recsys.reading.description import Format
from fastmetrics.results.report import Printable

FILE = TextForm(Path)
ROLE_HELP = "The column with this role, if its name is unusual. 'none' says that there is none."
ColumnName = Annotated[str | None, typer.Option(help=ROLE_HELP, metavar="NAME")]
OwnFormat = Annotated[Format | None, typer.Option(help="As --format, for this file alone.", metavar="FORMAT")]
OwnColumns = Annotated[list[str] | None, typer.Option(help="The columns of this file alone.", metavar="ROLE=NAME,...")]


@command_of(
    fm.recsys.from_files, without=("columns", "formats"), forms={"user_ids": FILE, "item_ids": FILE, "item_bias": FILE}
)
def recsys(
    *,
    file_format: Annotated[
        Format, typer.Option("--format", help="The layout of text whose rows do not show it.")
    ] = "auto",
    run_format: OwnFormat = None,
    test_format: OwnFormat = None,
    train_format: OwnFormat = None,
    user_column: ColumnName = None,
    item_column: ColumnName = None,
    grade_column: ColumnName = None,
    rank_column: ColumnName = None,
    score_column: ColumnName = None,
    distance_column: ColumnName = None,
    run_columns: OwnColumns = None,
    test_columns: OwnColumns = None,
    train_columns: OwnColumns = None,
    **keywords: Any,
) -> Printable:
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
    shared = {
        "user": user_column,
        "item": item_column,
        "grade": grade_column,
        "rank": rank_column,
        "score": score_column,
        "distance": distance_column,
    }
    own = {"run": run_columns, "test": test_columns, "train": train_columns}
    columns: dict[str, Any] = {role: name_or_none(name) for role, name in shared.items() if name is not None}
    columns |= {part: roles_and_names(f"{part}_columns", texts) for part, texts in own.items() if texts}
    formats = {"run": run_format, "test": test_format, "train": train_format}
    named: dict[str, Any] = {
        part: name or file_format for part, name in formats.items() if name or file_format != "auto"
    }
    return fm.recsys.from_files(columns=columns, formats=named, **keywords)
