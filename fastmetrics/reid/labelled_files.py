"""What Re-ID and verification share when their input is files: the keywords for labels, and the sets that they give."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from fastmetrics.core import arrays
from fastmetrics.core.errors import Fix
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.dispatch import ranking
from fastmetrics.primitives.ranking import Matrix
from fastmetrics.reid import self_matches
from fastmetrics.reid.matches import CameraRuleError, Matches
from fastmetrics.reid.options import PairRules
from fastmetrics.reid.sets import ItemSet, Sets

if TYPE_CHECKING:
    from fastmetrics.reid.reading.reader import ReidReader

SIDES = ("query", "gallery")
LIST_FILE = "An array, a table, or text with one value a line"


class LabelKeywords(TypedDict, total=False):
    query_ids: Annotated[PathLike | None, Option(None, f"File with each query's id. {LIST_FILE}.")]
    gallery_ids: Annotated[PathLike | None, Option(None, "File with each gallery item's id.")]
    query_cams: Annotated[PathLike | None, Option(None, "File with each query's camera.")]
    gallery_cams: Annotated[PathLike | None, Option(None, "File with each gallery item's camera.")]
    query_images: Annotated[PathLike | None, Option(None, "File with the path of each query's image.")]
    gallery_images: Annotated[PathLike | None, Option(None, "File with the path of each gallery item's image.")]
    keys: Annotated[
        Mapping[str, str | None] | None,
        Option(None, "Which array has which role, if the names are unusual. Roles are such as ids or query_cams."),
    ]
    labels_from_names: Annotated[
        bool | None,
        Option(None, "Read ids and cameras from image names such as 0001_c1s1_001.jpg. Default: if there are no ids."),
    ]
    cams: Annotated[bool, Option(True, "Use the cameras: remove the matches from the query's own camera.")]


class LabelOptions(BaseOptions):
    def label_files(self) -> dict[str, Path | None]:
        """By role, such as query_ids."""
        return {
            f"{side}_{kind}": getattr(self, f"{side}_{kind}") for kind in ("ids", "cams", "images") for side in SIDES
        }

    def reader(self, rules: PairRules, wants_images: bool = False) -> "ReidReader":
        from fastmetrics.reid.reading.reader import ReidReader

        return ReidReader(
            self.label_files(),
            self.keys or {},
            self.cams,
            exclusions=tuple(rules.exclusions),
            from_names=self.labels_from_names,
            wants_images=wants_images,
            junk_id=rules.junk_id,
        )


def sets_of(found: Mapping[str, Any], rules: PairRules) -> Sets:
    """From what a `ReidReader` has found, by role. One set alone has only the query roles."""

    def side(name: str, rows: Any) -> ItemSet:
        labels = {each: found[f"{name}_{each}"] for each in rules.exclusions}
        return ItemSet(rows, found[f"{name}_ids"], found.get(f"{name}_cams"), labels)

    query = side("query", found["distances" if "distances" in found else "query"])
    gallery = side("gallery", found.get("gallery")) if "gallery_ids" in found else None
    return Sets.of(query, gallery, {})


def require_no_self_matches(sets: Sets, rules: PairRules) -> None:
    """Files are held to more than arrays are: their queries may not be a part of the gallery either."""
    query, gallery = sets
    if gallery is None or query.cams is not None or rules.self_matches != "error":
        return
    scores: Matrix | self_matches.Rows
    if gallery.rows is None:
        scores = ranking.matrix(query.rows, "distances", "queries x gallery", lower_is_better=True)
    else:
        scores = self_matches.Rows(
            arrays.numbers(query.rows, "query", axes="rows x width"),
            arrays.numbers(gallery.rows, "gallery", axes="rows x width"),
        )
    self_matches.require_no_self_matches(scores, Matches.of(sets, scores.shape, rules).labels, in_a_part=True)


@contextmanager
def offering_no_cameras() -> Iterator[None]:
    try:
        yield
    except CameraRuleError as error:
        error.offering(Fix("to do that", cams=False))
        raise
