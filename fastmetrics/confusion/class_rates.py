"""What the results of one label and of several share: a row of rates for each class."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid
from fastmetrics.results.result import Headline, Result, at
from fastmetrics.results.samples import Statistic

RATES = "iou", "dice", "precision", "recall", "specificity", "f1"
MASK_RATES = {"iou": "IoU", "dice": "Dice", "precision": "precision", "recall": "recall", "specificity": "specificity"}
MASK_MEANS = "mean_f1", *(f"mean_{rate}" for rate in MASK_RATES)
"""The headlines that the last row of a table of `MASK_RATES` shows."""


@dataclass(frozen=True, repr=False, eq=False)
class ClassRates(Result):
    """Arrays have one value a class. 0 / 0 is NaN, and is left out of means, as are ignored and excluded classes."""

    HEADLINES: ClassVar[dict[str, str]]
    """The title of each, by the name of its field."""
    FREE_SETTINGS = ("thresholds",)
    SAMPLE = "image"

    tp: Ints
    """True positives."""
    fp: Ints
    """False positives."""
    fn: Ints
    """False negatives."""
    tn: Ints
    """True negatives."""
    precision: Floats
    """tp / (tp + fp)."""
    recall: Floats
    """tp / (tp + fn)."""
    specificity: Floats
    """tn / (tn + fp)."""
    dice: Floats
    """2 tp / (2 tp + fp + fn)."""
    f1: Floats
    """Another name for `dice`."""
    iou: Floats
    """tp / (tp + fp + fn)."""
    mean_precision: float
    """Here a class that occurs and is never predicted counts as 0."""
    mean_recall: float
    """The mean of `recall`."""
    mean_specificity: float
    """The mean of `specificity`."""
    mean_dice: float
    """The mean of `dice`."""
    mean_f1: float
    """Another name for `mean_dice`."""
    mean_iou: float
    """The mean of `iou`."""
    per_image: dict[str, Any] | None
    """If asked for: the other fields but the matrix, by name, with a first axis for the images."""
    case_dice: Floats | None
    """With `per_image`: each class's mean Dice over the images whose target or prediction has it."""
    _unsaved_per_image: dict[str, Any] | None = field(default=None, kw_only=True)
    """Folders keep their `per_image` even if it was not asked for, so that intervals need no second reading."""

    def class_table(self, rates: Mapping[str, str], nouns: tuple[str, str], more: Mapping[str, Any]) -> Grid:
        """A row for each class, and their means. `nouns` name the rows and what is counted. `more` adds columns."""
        columns = [getattr(self, rate).tolist() for rate in rates] + [own.tolist() for own in more.values()]
        rows = zip(self._classes(), *columns, self.tp + self.fn, strict=True)
        means = ("mean", *(getattr(self, f"mean_{rate}") for rate in rates), *[""] * (len(more) + 1))
        return Grid((nouns[0], *rates.values(), *more, nouns[1]), [*rows, means])

    def mask_table(self, row_noun: str, counted_noun: str) -> Grid:
        more = {} if self.case_dice is None else {"case Dice": self.case_dice}
        return self.class_table(MASK_RATES, (row_noun, counted_noun), more)

    @property
    def of_each_image(self) -> dict[str, Any] | None:
        return self.per_image or self._unsaved_per_image

    def _declare(self) -> Iterator[Headline]:
        for metric, title in self.HEADLINES.items():
            per_image = partial(at, self.of_each_image, metric) if self.of_each_image else None
            yield Headline(metric, title, getattr(self, metric), per_sample=per_image)

    def _per_class(self) -> dict[str, Floats | None]:
        return {rate: getattr(self, rate) for rate in RATES}

    def _rows(self) -> Rows:
        case_dice = {} if self.case_dice is None else {"case_dice": self.case_dice}
        return Rows(self._per_class() | case_dice | {"support": self.tp + self.fn}, "class", self._classes())

    def _sample_rows(self) -> Rows:
        columns = self.per_sample()
        for rate in ("iou", "dice") if self.of_each_image else ():
            columns |= zip(self._names_per_class(rate), at(self.of_each_image, rate).T, strict=True)
        return self._named_samples(columns)

    def _statistics(self, terms: tuple[str, ...], values_of: Callable[..., dict[str, Any]]) -> list[Statistic]:
        """`values_of` gives the fields from the sums of the `terms`."""

        def of_headlines(*sums: Floats) -> list[Floats]:
            values = values_of(*sums)
            return [values[name] for name in self.HEADLINES]

        def of_classes(rate: str, *sums: Floats) -> Floats:
            return values_of(*sums)[rate].T

        by_class = [Statistic(tuple(self._names_per_class(rate)), terms, partial(of_classes, rate)) for rate in RATES]
        return [Statistic(tuple(self.HEADLINES), terms, of_headlines), *by_class]
