"""The options of segmentation."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, Literal, TypedDict

from fastmetrics.confusion.batches import ignored_label
from fastmetrics.confusion.options import CaseKeywords
from fastmetrics.core import arrays, checks
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.options import BaseOptions, Option

Group = Literal["overlap", "surface", "objects"]
GROUPS = "overlap", "surface", "objects"
OF_SURFACES = "tolerance", "percentile", "pooling", "surface", "missing"
OBJECT = "object"
"""The name of the one class of ``objects="ids"``."""


class MeasureKeywords(TypedDict, total=False):
    classes: Annotated[
        Sequence[int] | Mapping[str, int | Sequence[int]] | None,
        Option(
            None, "The labels to score, or names with one label or several. Default: every label but 0 that occurs."
        ),
    ]
    metrics: Annotated[Group | Sequence[Group], Option(("overlap", "surface"), "Some of overlap, surface and objects.")]
    tolerance: Annotated[
        float | Sequence[float] | Mapping[Any, float],
        Option(1.0, "The largest distance that NSD counts as right: one for all, or one for each class."),
    ]
    percentile: Annotated[float, Option(95, "The percentile of the distances in hd95. With 90, its name is hd90.")]
    pooling: Annotated[
        Literal["directed", "pooled"],
        Option("directed", "The larger percentile of the two directions as in MONAI, or that of both as in medpy."),
    ]
    surface: Annotated[
        Literal["voxels", "elements"],
        Option("voxels", "A surface is the outer voxels, or DeepMind's surface elements, which count by their area."),
    ]
    missing: Annotated[
        Literal["diagonal", "skip"] | float,
        Option("diagonal", "The distances of a class that is on one side only: the diagonal, a number, or skip."),
    ]
    objects: Annotated[
        Literal["components", "ids"],
        Option("components", "An object is a connected part of a class, or each label but 0 is one object."),
    ]
    min_object_size: Annotated[int, Option(0, "Leave out the objects with fewer voxels, on both sides.", least=0)]


class Keywords(MeasureKeywords, CaseKeywords, total=False):
    ignore_index: Annotated[
        int | None, Option(None, "The voxels with this target are outside every class, on both sides.")
    ]


class Options(BaseOptions):
    KEYWORDS = Keywords

    def check(self) -> None:
        for name in self.metrics:
            checks.choice(name, "each of `metrics`", Group)
        if not self.metrics:
            raise InputError("`metrics` is empty")
        self.metrics: list[str] = [name for name in GROUPS if name in self.metrics]
        self.ignore_index: int | None = ignored_label(self.ignore_index)
        self.percentile: float = _number(self.percentile, "`percentile`")
        if not 1 <= self.percentile <= 100:
            raise InputError(f"`percentile` must be from 1 to 100, such as 95, not {self.percentile:g}")
        if not isinstance(self.missing, str):
            self.missing: Any = _number(self.missing, "`missing`")
        elif self.missing not in {"diagonal", "skip"}:
            raise InputError(f"`missing` must be 'diagonal', 'skip' or a distance, not {self.missing!r}")
        self.classes: Any = None if self.classes is None else self._checked_classes()
        self.tolerance: Any = self._checked_tolerance()

    def settings(self) -> dict[str, Any]:
        """Only those that bear on the `metrics`. The classes count if they were given."""
        names = ["metrics", "ignore_index", "empty_target", "objects", *self.changed("classes")]
        names += OF_SURFACES if "surface" in self.metrics else []
        names += ["min_object_size"] if "objects" in self.metrics else []
        return {"family": "segmentation"} | {name: getattr(self, name) for name in names}

    def members(self) -> dict[str, list[int]] | None:
        """The labels of each class, by its name. None if the classes are the labels that occur."""
        if self.objects == "ids":
            return {OBJECT: [1]}
        return {str(label): [label] for label in self.classes} if isinstance(self.classes, list) else self.classes

    def tolerance_of(self, name: str) -> float:
        if not isinstance(self.tolerance, dict):
            return self.tolerance
        if name not in self.tolerance:
            raise InputError(f"`tolerance` has no distance for the class {name!r}")
        return self.tolerance[name]

    def _checked_classes(self) -> list[int] | dict[str, list[int]]:
        if self.objects == "ids":
            raise InputError("where `objects` are ids, all are of one class; leave `classes` out")
        if isinstance(self.classes, str) or not isinstance(self.classes, Iterable):
            raise InputTypeError(f"`classes` must be a list of labels, or a dict of them by name, not {self.classes!r}")
        if not isinstance(self.classes, Mapping):
            return self._labels(self.classes)
        if not (named := {str(name): self._labels(arrays.as_entries(own)) for name, own in self.classes.items()}):
            raise InputError("`classes` is empty")
        return named

    def _labels(self, given: Iterable[Any]) -> list[int]:
        labels = [checks.integer(label, "a label in `classes`", least=-(2**53), most=2**53) for label in given]
        if not labels or len(set(labels)) < len(labels):
            raise InputError(f"`classes` must list one label or more, each once, not {labels}")
        if self.ignore_index in labels:
            raise InputError(f"the label {self.ignore_index} is in `classes`, and is also the `ignore_index`")
        return labels

    def _checked_tolerance(self) -> float | dict[str, float]:
        names = self.members()
        given = self.tolerance
        if not isinstance(given, Mapping):
            distances = list(arrays.as_entries(given))
            if not isinstance(given, Iterable) or (len(distances) == 1 and names is None):
                return _number(distances[0], "`tolerance`")
            if names is None:
                raise InputError("a list of tolerances needs the order of the classes", Fix(classes=...))
            if len(distances) != len(names):
                raise InputError(f"`tolerance` has {len(distances):,} distances for {len(names):,} classes")
            given = dict(zip(names, distances, strict=True))
        by_name = {str(name): _number(distance, "`tolerance`") for name, distance in given.items()}
        if names is not None and (unpaired := names.keys() ^ by_name.keys()):
            raise InputError(f"`tolerance` must name each class, but only it or the classes have {min(unpaired)!r}")
        return by_name


def _number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a number of 0 or more, not {value!r}")
    return float(value)
