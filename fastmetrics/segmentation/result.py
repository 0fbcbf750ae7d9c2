"""The result of segmentation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from fastmetrics.confusion.rates import weighted_mean
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result, at, ratio
from fastmetrics.results.samples import SampleSums, Statistic
from fastmetrics.segmentation.objects import ObjectCounts
from fastmetrics.segmentation.options import OBJECT

OF_OBJECTS = "object_precision", "object_recall", "object_f1", "sq", "pq"
TITLES = {"dice": "Dice", "iou": "IoU"} | {
    "object_precision": "object precision",
    "object_recall": "object recall",
    "object_f1": "object F1",
}


def names_of(settings: Mapping[str, Any], *groups: str) -> list[str]:
    """The values of those of the `groups` that were asked for. Without any, of all."""
    of_surfaces = "hd", f"hd{settings.get('percentile', 0):g}", "assd", "nsd"
    names = {"overlap": ("dice", "iou"), "surface": of_surfaces, "objects": OF_OBJECTS}
    return [name for group in settings["metrics"] if group in groups or not groups for name in names[group]]


@dataclass(frozen=True, repr=False, eq=False)
class SegmentationResult(Result, family="segmentation"):
    """Values for each case and class. A class's value is the mean over the cases, and a headline that over the classes.

    Each headline is also an attribute, as in ``result.hd95``. NaN is left out of every mean.
    """

    SAMPLE = "case"
    FREE_SETTINGS = ("metrics",)

    per_case: dict[str, Floats]
    """By metric: cases x classes. NaN where a class is on neither side."""
    per_class: dict[str, Floats]
    """By metric. The counts of objects are added over the cases before their ratios are taken."""
    present: Ints
    """For each class, the cases whose target has it."""
    missed: Ints
    """Those of them whose prediction does not have it."""
    spurious: Ints
    """The cases that have it only in the prediction."""
    objects: dict[str, Any] | None
    """With objects: cases x classes of ``matched``, ``targets``, ``predictions``, and the matches' ``iou_sum``."""
    confusion: ConfusionResult
    """Of all voxels together, with every label and the background."""
    _keys: Ints | None

    @property
    def classes(self) -> list[Any]:
        """The names of the classes, or their labels if they have no names."""
        is_named = isinstance(self.settings.get("classes"), dict) or self.settings["objects"] == "ids"
        return self._classes() if is_named else list(map(int, self._classes()))

    @property
    def cases(self) -> list[Any]:
        """The names of the cases, or their numbers if they have no names."""
        count = len(next(iter(self.per_case.values())))
        return list(range(count)) if self.sample_names is None else self.sample_names.tolist()

    def __getattr__(self, name: str) -> float:
        if name not in (vars(self).get("per_class") or ()):
            raise AttributeError(f"this segmentation result has no {name!r}")
        return float(_mean_over_classes(self.per_class[name]))

    def report(self) -> Report:
        counts = {"cases": self.present, "missed": self.missed, "spurious": self.spurious}
        tables: Report = []
        if names := names_of(self.settings, "overlap", "surface"):
            tables.append(self._table(names, counts))
        if self.objects is not None:
            totals = {"objects": self.objects["targets"].sum(axis=0), "found": self.objects["matched"].sum(axis=0)}
            tables.append(self._table(OF_OBJECTS, totals if names else totals | counts))
        return [*tables, f"Cases: {len(self.cases):,}.{self._conventions()}"]

    def samples(self) -> SampleSums:
        terms: dict[str, Any] = dict(self.objects or {})
        statistics = []
        for name, values in self.per_case.items():
            if name not in OF_OBJECTS:
                terms |= {name: values, f"{name} known": ~np.isnan(values)}
            used = ObjectCounts._fields if name in OF_OBJECTS else (name, f"{name} known")
            statistics.append(Statistic((name, *self._names_per_class(name)), used, partial(_of_sums, name)))
        return SampleSums("cases", np.ones(len(self.cases), bool), terms, statistics)

    @classmethod
    def aligned(cls, results: Sequence[Self]) -> Sequence[Self]:
        """One model may predict a label that no target and no other model has."""
        names = list(dict.fromkeys(name for result in results for name in result._classes()))
        return [result._with_classes(names) for result in results]

    def _with_classes(self, names: list[str]) -> Self:
        """Only for `samples`."""
        places = {name: place for place, name in enumerate(self._classes())}
        columns = [places.get(name, -1) for name in names]

        def widened(tables: Mapping[str, Any], blank: float) -> dict[str, Any]:
            return {name: np.insert(own, len(places), blank, axis=1)[:, columns] for name, own in tables.items()}

        objects = self.objects and widened(self.objects, 0)
        return replace(self, per_case=widened(self.per_case, np.nan), objects=objects, class_names=names)

    def _table(self, names: Iterable[str], counts: Mapping[str, Ints]) -> Grid:
        columns = {_title(name).removeprefix("object "): self.per_class[name] for name in names}
        rows = zip(self._classes(), *(own.tolist() for own in (columns | dict(counts)).values()), strict=True)
        means = ("mean", *(float(_mean_over_classes(own)) for own in columns.values()), *[""] * len(counts))
        return Grid(("class", *columns, *counts), [*rows, means])

    def _conventions(self) -> str:
        if "surface" not in self.settings["metrics"]:
            return ""
        tolerance, missing = self.settings["tolerance"], self.settings["missing"]
        within = "each class's tolerance" if isinstance(tolerance, dict) else f"{tolerance:g}"
        fate = {"diagonal": "the diagonal as its distances", "skip": "no distances"}.get(
            missing, f"the distance {missing}"
        )
        one_sided = f" A missed or spurious class has {fate}." if (self.missed + self.spurious).any() else ""
        return (
            f" Surfaces are {self.settings['surface']}, {self.settings['pooling']}; NSD is within {within}.{one_sided}"
        )

    def _declare(self) -> Iterator[Headline]:
        distances = names_of(self.settings, "surface")[:3]
        for name in names_of(self.settings):
            value = None if self.per_class is None else getattr(self, name)
            of_cases = partial(_mean_over_classes, at(self.per_case, name))
            yield Headline(name, _title(name), value, higher_is_better=name not in distances, per_sample=of_cases)

    def _per_class(self) -> dict[str, Floats | None]:
        return {name: at(self.per_class, name) for name in names_of(self.settings)}

    def _classes(self) -> list[str]:
        usual = [OBJECT] if self.settings["objects"] == "ids" else self.settings.get("classes", ())
        return self.class_names or list(map(str, usual))

    def _rows(self) -> Rows:
        counts = {"present": self.present, "missed": self.missed, "spurious": self.spurious}
        return Rows({**self.per_class, **counts}, "class", self.classes)

    def _sample_rows(self) -> Rows:
        columns = self.per_sample()
        for name, values in self.per_case.items():
            columns |= zip(self._names_per_class(name), values.T, strict=True)
        return self._named_samples(columns)

    def _labels(self) -> list[Any] | None:
        return None if self._keys is None else [self._keys]

    def _labels_in_any_order(self) -> list[Any] | None:
        return None if self._keys is None else [np.sort(self._keys)]


def _title(name: str) -> str:
    return TITLES.get(name, name.upper())


def _mean_over_classes(values: Floats) -> Floats:
    return weighted_mean(values, True)


def _of_sums(name: str, *sums: Floats) -> list[Floats]:
    """The headline, and then each class's value."""
    per_class = ObjectCounts(*sums).ratios()[name] if name in OF_OBJECTS else ratio(*sums)
    return [_mean_over_classes(per_class), *per_class.T]
