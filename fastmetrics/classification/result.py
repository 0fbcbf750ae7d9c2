"""The report of a classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastmetrics.calibration import CalibrationResult
from fastmetrics.confusion import ConfusionResult
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result
from fastmetrics.results.saved import REPORT_PARTS
from fastmetrics.roc import RocResult
from fastmetrics.topk import TopkResult

RATES = {"precision": "precision", "recall": "recall", "f1": "F1"}
MOST_PRINTED_CLASSES = 30


@dataclass(frozen=True, repr=False, eq=False)
class ClassificationResult(Result, family="classification"):
    """It joins the results of four families. ``flat()`` has the values of all. Its settings are the first one's."""

    FREE_SETTINGS = ConfusionResult.FREE_SETTINGS

    confusion: ConfusionResult
    """The matrix, and each class's rates."""
    topk: TopkResult | None = None
    """None without a score for each class, or if no k is under the number of classes."""
    roc: RocResult | None = None
    """None without scores, or if they have no AUC."""
    calibration: CalibrationResult | None = None
    """None without probabilities or confidences."""

    def parts(self) -> list[Result]:
        return [part for part in (self.confusion, self.topk, self.roc, self.calibration) if part is not None]

    @property
    def digest(self) -> str | None:
        """That of `confusion`."""
        return self.confusion.digest

    @property
    def unordered_digest(self) -> str | None:
        """That of `confusion`."""
        return self.confusion.unordered_digest

    def to_dict(self) -> dict[str, Any]:
        """That of `confusion`, with the key ``classes``, and a key for each other part that there is."""
        parts = {name: part.to_dict() for name in (*REPORT_PARTS, "slices") if (part := getattr(self, name))}
        of_confusion = {key: value for key, value in self.confusion.to_dict().items() if key != "class_names"}
        return of_confusion | {"classes": self.class_names} | parts

    def report(self) -> Report:
        confusion = self.confusion
        names = confusion._classes()
        aucs = {"AUC": self.roc.per_class_auc} if self.roc and len(self.roc.per_class_auc) > 1 else {}
        noun = "weight" if "weighted" in self.settings else "samples"
        classes = confusion.class_table(RATES, ("class", noun), aucs)
        of_masks = [name for name in confusion.flat() if name.startswith(("mean_", "weighted_"))]
        values = Grid.of_values(self.titled(*of_masks) | {noun: confusion.matrix.sum()})
        if len(names) > MOST_PRINTED_CLASSES:
            return [
                classes,
                values,
                f"The matrix of {len(names):,} classes is too large to print.",
                *self._slice_tables(),
            ]
        rows = [(name, *row) for name, row in zip(names, confusion.matrix, strict=True)]
        return [classes, values, Grid(("true \\ predicted", *names), rows), *self._slice_tables()]

    def _declared(self, per_class: bool) -> Iterator[Headline]:
        for part in self.parts():
            yield from part._declared(per_class)

    def _rows(self) -> Rows:
        rows = self.confusion._rows()
        return rows._replace(columns={**rows.columns, **(self.roc._per_class() if self.roc else {})})

    def _sample_rows(self) -> Rows:
        rows = self.confusion._sample_rows()
        return rows._replace(columns={**rows.columns, **(self.topk._sample_rows().columns if self.topk else {})})
