"""Showing each query's nearest items: as a table, and as pictures of the worst."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch, plots
from fastmetrics.cli import output
from fastmetrics.cli.reid_input import SIDES, Input
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.primitives.run import Run
from fastmetrics.reid import ReidResult
from fastmetrics.reid.lists import nearest_items
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options

WORST_QUERIES = 8
MOST_SHOWN = 10
THUMBNAIL = 256, 256


class Nearest(NamedTuple):
    items: Ints
    scores: Floats
    is_match: NDArray[np.bool_]

    @classmethod
    def of(cls, given: Input, options: Options, length: int, execution: Execution) -> "Nearest":
        """`fm.reid.nearest`, for a matrix and for one set too."""
        more = given.exclusions([*options.exclude_same, *options.exclude_different])
        labels = *given.of_each_side("ids"), *given.of_each_side("cams")

        def find(backend: Backend, run: Run) -> "Nearest":
            scores: Any
            if options.metric is None:
                matrix = given.found["distances"]
                scores = ranking.matrix(matrix, "distances", "queries x gallery", lower_is_better=True)
            else:
                sides = given.found["query"], given.found[given.sides[-1]]
                scores = ranking.embeddings(backend, run, *sides, ("query", "gallery"), options.metric)
            if given.is_one_set:
                matches = Matches.among(scores.shape[0], labels[0], labels[1], options, more)
            else:
                matches = Matches.of(scores.shape, labels[0], labels[1], labels[2], labels[3], options, more)
            items, values = nearest_items(backend, run, scores, matches, options, length, given.is_one_set)
            is_match = matches.labels.of_items[items] == matches.labels.of_rows[:, None]
            return cls(items, values, is_match & (items >= 0))

        return dispatch.call("Listing", None, find, execution)


def require_images(given: Input, roots: list[Path]) -> None:
    """Before the work is done."""
    from fastmetrics.reid.reading.image_names import located

    if len(roots) > len(given.sides):
        raise InputError("give --image-root once, or once for the queries and once for the gallery")
    for side in given.sides:
        if (paths := given.texts(side, "images")) is None:
            raise InputError(
                f"--plot-worst needs the path of each {side} image: an array named paths, "
                f"--keys {side}_images=NAME, or --{side}-images FILE"
            )
        for path in paths[:1].tolist():
            located(str(path), _root(roots, side))


def save_lists(path: Path, given: Input, nearest: Nearest) -> None:
    queries, places = np.nonzero(nearest.items >= 0)
    items = nearest.items[queries, places]
    columns = {"query": queries, "rank": places + 1, "item": items, "score": nearest.scores[queries, places]}
    columns["is_match"] = nearest.is_match[queries, places].astype(int)
    for kind, title in (("ids", "id"), ("images", "path")):
        for side, name, rows in zip(SIDES, ("query", "item"), (queries, items), strict=True):
            if (texts := given.texts(side, kind)) is not None:
                columns[f"{name}_{title}"] = texts[rows]
    output.write_csv(path, columns)


def plot_worst(path: Path, given: Input, nearest: Nearest, result: ReidResult, roots: list[Path]) -> None:
    """Those with the lowest AP, among the queries that have a match."""
    from fastmetrics.io import images
    from fastmetrics.reid.reading.image_names import located

    def picture(side: str, row: int) -> images.Rgb:
        paths: Any = given.texts(side, "images")
        with images.opened(located(str(paths[row]), _root(roots, side))) as image:
            small = images.Image.fromarray(images.rgb_of(image))
        small.thumbnail(THUMBNAIL)
        return np.asarray(small)

    matched = np.flatnonzero(result.first_rank > 0)
    rows = []
    for query in matched[np.argsort(result.ap[matched], kind="stable")[:WORST_QUERIES]].tolist():
        items = [item for item in nearest.items[query, :MOST_SHOWN].tolist() if item >= 0]
        title = f"query {query}\nAP {result.ap[query]:.3f}\nid {given.found['query_ids'][query]}"
        shown = [picture("gallery", item) for item in items]
        rows.append(plots.QueryRow(title, picture("query", query), shown, nearest.is_match[query].tolist()))
    plots.save(plots.queries_and_nearest(rows), path)


def _root(roots: list[Path], side: str) -> Path | None:
    return roots[0 if side == "query" else -1] if roots else None
