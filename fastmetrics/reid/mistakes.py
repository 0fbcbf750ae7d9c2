"""Showing each query's nearest items: as a table, and as pictures of the worst."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmetrics import plots
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.reid.evaluation import Nearest
from fastmetrics.reid.labelled_files import SIDES
from fastmetrics.reid.reading.image_names import located
from fastmetrics.reid.result import ReidResult
from fastmetrics.reid.sets import Sets
from fastmetrics.results.frames import write_csv

WORST_QUERIES = 8
MOST_SHOWN = 10
THUMBNAIL = 256, 256


class Images(NamedTuple):
    paths: dict[str, Any]
    """By side, or None if they are not known. One set is both sides."""
    roots: list[Path]
    sides: tuple[str, ...]

    @classmethod
    def of(cls, found: Mapping[str, Any], roots: list[Path]) -> Self:
        sides = SIDES if "gallery_ids" in found else SIDES[:1]
        return cls({"query": found.get("query_images"), "gallery": found.get(f"{sides[-1]}_images")}, roots, sides)

    def require_all(self) -> None:
        """Before the work is done."""
        if len(self.roots) > len(self.sides):
            raise InputError("give one `image_root`, or one for the queries and one for the gallery")
        for side in self.sides:
            if self.paths[side] is None:
                raise InputError(
                    f"`plot_worst` needs the path of each {side} image, and there is no array named paths",
                    Fix("to name their array", keys={f"{side}_images": ...}),
                    Fix("to name their file", **{f"{side}_images": ...}),
                )
            if len(self.paths[side]):
                self._file(side, 0)

    def thumbnail(self, side: str, row: int) -> NDArray[np.uint8]:
        from fastmetrics.io import images

        with images.opened(self._file(side, row)) as image:
            small = images.Image.fromarray(images.rgb_of(image))
        small.thumbnail(THUMBNAIL)
        return np.asarray(small)

    def _file(self, side: str, row: int) -> Path:
        root = self.roots[0 if side == "query" else -1] if self.roots else None
        return located(str(self.paths[side][row]), root)


def save_lists(path: Path, sets: Sets, images: Images, nearest: Nearest) -> None:
    queries, places = np.nonzero(nearest.items >= 0)
    items = nearest.items[queries, places]
    columns = {"query": queries, "rank": places + 1, "item": items, "score": nearest.scores[queries, places]}
    columns["is_match"] = nearest.is_match[queries, places].astype(int)
    texts = {
        "query_id": (sets.query.ids, queries),
        "item_id": (sets.items.ids, items),
        "query_path": (images.paths["query"], queries),
        "item_path": (images.paths["gallery"], items),
    }
    columns |= {name: np.asarray(values)[rows] for name, (values, rows) in texts.items() if values is not None}
    write_csv(path, columns)


def plot_worst(path: Path, sets: Sets, images: Images, nearest: Nearest, result: ReidResult) -> None:
    """Those with the lowest AP, among the queries that have a match."""
    matched = np.flatnonzero(result.first_rank > 0)
    rows = []
    for query in matched[np.argsort(result.ap[matched], kind="stable")[:WORST_QUERIES]].tolist():
        items = [item for item in nearest.items[query, :MOST_SHOWN].tolist() if item >= 0]
        title = f"query {query}\nAP {result.ap[query]:.3f}\nid {sets.query.ids[query]}"
        shown = [images.thumbnail("gallery", item) for item in items]
        rows.append(plots.QueryRow(title, images.thumbnail("query", query), shown, nearest.is_match[query].tolist()))
    plots.save(plots.queries_and_nearest(rows), path)
