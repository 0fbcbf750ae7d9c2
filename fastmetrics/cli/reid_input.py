"""The flags and the input that ``reid`` and ``verify`` share."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from fastmetrics.cli.options import file_option
from fastmetrics.core.identifiers import Identifiers
from fastmetrics.primitives.ranking import Metric

SIDES = ("query", "gallery")

QueryIds = Annotated[Path | None, file_option("An array, a table, or text with one id a line.")]
Likewise = Annotated[Path | None, file_option("Likewise.")]
QueryImages = Annotated[Path | None, file_option("The path of each query's image, likewise.")]
Keys = Annotated[list[str] | None, file_option("Name arrays: ids=labels,query_cams=view.", metavar="ROLES")]
FromNames = Annotated[
    bool, typer.Option("--labels-from-names", help="Read ids and cameras from names such as 0001_c1s1_...")
]
Cams = Annotated[bool, typer.Option(help="Remove matches from the query's own camera.")]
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
