"""The flags and the input that ``reid`` and ``verify`` share."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from fastmetrics.cli.options import file_option
from fastmetrics.core import arrays
from fastmetrics.core.identifiers import Identifiers
from fastmetrics.dispatch import ranking
from fastmetrics.primitives.ranking import Matrix, Metric
from fastmetrics.reid import self_matches
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.self_matches import SelfMatches
from fastmetrics.results.result import Result

SIDES = ("query", "gallery")

QueryIds = Annotated[Path | None, file_option("An array, a table, or text with one id a line.")]
Likewise = Annotated[Path | None, file_option("Likewise.")]
QueryImages = Annotated[Path | None, file_option("The path of each query's image, likewise.")]
Keys = Annotated[list[str] | None, file_option("Name arrays: ids=labels,query_cams=view.", metavar="ROLES")]
FromNames = Annotated[
    bool | None,
    typer.Option(help="Read ids and cameras from names such as 0001_c1s1_..., or never. Default: if there are no ids."),
]
Cams = Annotated[bool, typer.Option(help="Remove matches from the query's own camera.")]
SelfMatchesFlag = Annotated[SelfMatches, typer.Option(help="Whether the gallery may hold the queries themselves.")]
MetricFlag = Annotated[Metric, typer.Option(help="How embeddings are compared.")]
JunkId = Annotated[str, typer.Option(help="Items with this id are removed; 'none' for no such id.")]


def junk_id_of(text: str) -> int | str | None:
    is_number = text.removeprefix("-").isdecimal() and str(int(text)) == text
    return None if text.lower() == "none" else int(text) if is_number else text


class Input(NamedTuple):
    """What a `ReidReader` has found, by role. One set alone has only the query roles."""

    found: dict[str, Any]

    @property
    def is_one_set(self) -> bool:
        return "gallery_ids" not in self.found

    @property
    def sides(self) -> tuple[str, ...]:
        return SIDES[:1] if self.is_one_set else SIDES

    def of_each_side(self, kind: str) -> list[Any]:
        return [self.found.get(f"{side}_{kind}") for side in self.sides]

    def arguments(self) -> list[Any]:
        """Those that the functions take by position."""
        main = [self.found["distances"]] if "distances" in self.found else [self.found[side] for side in self.sides]
        return [*main, *self.of_each_side("ids"), *self.of_each_side("cams")]

    def exclusions(self, names: list[str] | None) -> dict[str, Any]:
        each = {name: self.of_each_side(name) for name in names or []}
        return {name: labels[0] if self.is_one_set else tuple(labels) for name, labels in each.items()}

    def texts(self, side: str, kind: str) -> Identifiers | None:
        labels = self.found.get(f"{self.sides[-1] if side == 'gallery' else side}_{kind}")
        return None if labels is None else np.asarray(labels)


def camera_rule(result: Result) -> str:
    return "on" if result.settings["cameras"] else "off"


def require_no_self_matches(given: Input, chosen: Options, hint: str) -> None:
    """Files are held to more than arrays are: their queries may not be a part of the gallery either."""
    if any(cams is not None for cams in given.of_each_side("cams")):
        return
    scores: Matrix | self_matches.Rows
    if chosen.metric is None:
        scores = ranking.matrix(given.found["distances"], "distances", "queries x gallery", lower_is_better=True)
    else:
        query, gallery = (arrays.numbers(given.found[side], side, axes="rows x width") for side in SIDES)
        scores = self_matches.Rows(query, gallery)
    query_ids, gallery_ids = given.of_each_side("ids")
    more = given.exclusions([*chosen.exclude_same, *chosen.exclude_different])
    matches = Matches.of(scores.shape, query_ids, gallery_ids, None, None, chosen, more)
    self_matches.require_no_self_matches(scores, matches.labels, hint, in_a_part=True)
