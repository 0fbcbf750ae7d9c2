"""The result of ROC: its values, its curves and its thresholds."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.messages import some
from fastmetrics.core.weights import effective_size, with_weights
from fastmetrics.primitives.ordering import Separation
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result
from fastmetrics.results.samples import Influences, NoSamplesError, Samples, packed, unpacked
from fastmetrics.roc import weighted
from fastmetrics.roc.influences import NAMES, delong_variance
from fastmetrics.roc.places import OperatingPoint, Places, Steps
from fastmetrics.roc.regions import USUAL_LIMIT, Overlaps
from fastmetrics.roc.scored import Scored

NOT_SAVED = "a saved ROC result does not have its scores; evaluate them again"
POOLED = "the pooled elements of a map are not independent, so have no interval, groups or paired test"


@dataclass(frozen=True, repr=False, eq=False)
class RocResult(Result, family="roc"):
    """AUC, average precision and the curves. With several classes, the headlines are means over the classes."""

    FREE_SETTINGS = "softmax", "positive", "labels"

    auc: float
    """The area under the ROC curve."""
    average_precision: float
    """The mean of the precision at each positive, as in scikit-learn."""
    per_class_auc: Floats
    """NaN for a class without positives or without negatives."""
    per_class_average_precision: Floats
    """NaN for the same classes."""
    skipped: int
    """The number of classes that could not be scored."""
    positives: Ints
    """How many each class has."""
    negatives: Ints
    """How many each class has."""
    _separations: list[Separation]
    _kept: Scored | Places | None
    """`from_batches` keeps only the places of its positives."""
    _precisions: frozenset[str]
    _is_pooled: bool
    operating_points: dict[str, dict[str, float]] | None = None
    """Of files: the thresholds that ``at_tpr``, ``at_fpr`` and ``best_f1`` asked for."""
    regions: int | None = None
    """With ``regions=True``: how many the masks have."""
    pro_area: float | None = None
    """With ``regions=True``: `aupro` at its usual limit."""
    image_auc: float | None = None
    """Of folders with normal and other images: the AUC of each map's highest score. It is a headline with regions."""
    _overlaps: Overlaps | None = None

    def _declare(self) -> Iterator[Headline]:
        yield Headline("auc", "AUC", self.auc)
        yield Headline("average_precision", "average precision", self.average_precision)
        if self.regions is not None:
            yield Headline("aupro", "AUPRO", self.pro_area)
            yield Headline("image_auc", "image AUC", self.image_auc)

    def _per_class(self) -> dict[str, Floats | None]:
        return {name: getattr(self, f"per_class_{name}") for name in NAMES} if len(self._classes()) > 1 else {}

    def _classes(self) -> list[str]:
        numbers = range(self.settings.get("classes", 0))
        return self.class_names or self.settings.get("labels") or list(map(str, numbers))

    def report(self) -> Report:
        means = self.titled()
        if per_class := self._per_class():
            rows = zip(self._classes(), *per_class.values(), strict=True)
            return [Grid(("class", *means), [*rows, ("mean", *means.values())])]
        samples = {} if self.positives is None else {"samples": int(self.positives[0] + self.negatives[0])}
        samples |= {} if self.regions is None else {"regions": self.regions}
        column = {"scores of": self.class_names[0]} if self.class_names else {}
        report: Report = [Grid.of_values(means | samples | column)]
        if self.operating_points:
            points = [(name, *point.values()) for name, point in self.operating_points.items()]
            exact = [(name, repr(threshold), *rates) for name, threshold, *rates in points]
            report.append(Grid(("at", "scores above", "TPR", "FPR", "precision", "F1"), exact))
        return report

    def samples(self) -> Samples:
        if self._kept is None:
            return self._saved_samples()
        if self._is_pooled or isinstance(self._kept, Places):
            raise NoSamplesError(POOLED)
        (first, *others) = self._separations
        weights = self._kept.weights
        known = {} if others or self._lack() or weights is not None else {"auc": delong_variance(first)}
        pairs = 0 if self._lack() else min(filter(None, np.minimum(self.positives, self.negatives).tolist()))
        pairs = pairs if weights is None else min(pairs, effective_size(weights))
        names = [*NAMES, *(name for metric in self._per_class() for name in self._names_per_class(metric))]
        return Influences(len(self._kept.scores), names, self._influences, self._kept.take, known, pairs)

    def _saved_samples(self) -> Samples:
        """Only the influences on the means are saved."""
        if "influences" not in self.pairing:
            raise NoSamplesError(self.pairing.get("lack", "the first release did not keep each sample's influence"))
        values = {name: unpacked(self.pairing["influences"][name]) for name in NAMES}
        return Influences(len(values["auc"]), list(NAMES), values.__getitem__)

    def _influences(self, name: str) -> Floats:
        if lack := self._lack():
            raise NoSamplesError(lack)
        assert isinstance(self._kept, Scored)
        metric = name.partition("/")[0]
        if name == metric:
            return self._kept.influences[name]
        return self._kept.influences_of_class(self._names_per_class(metric).index(name))[metric]

    def _sample_rows(self) -> Rows:
        if self._is_pooled or not isinstance(self._scored, Scored):
            raise NoSamplesError(POOLED)
        scores, target = arrays.to_host(self._scored.scores), arrays.to_host(self._scored.target)
        if scores.shape[1] == 1:
            return self._named_samples({"score": scores[:, 0], "target": target[:, 0]})
        columns = dict(zip(self._names_per_class("score"), scores.T, strict=True))
        if target.ndim == 2:
            return self._named_samples(columns | dict(zip(self._names_per_class("target"), target.T, strict=True)))
        return self._named_samples(columns | {"target": np.array([*self._classes(), None], object)[target]})

    @property
    def _scored(self) -> Scored | Places:
        if self._kept is None:
            raise NoSamplesError(NOT_SAVED)
        return self._kept

    def _lack(self) -> str:
        """Why there can be no interval, if that is so."""
        if self._is_pooled:
            return POOLED
        if max(min(each.positives, each.negatives) for each in self._separations) < 2:
            return "an interval or a test needs at least 2 positives and 2 negatives"
        return ""

    def _labels(self) -> list[Any]:
        kept = self._scored
        if isinstance(kept, Places):
            return [len(kept.positives), kept.negatives]
        return [kept.labels(), kept.scores.shape, *self._weight_keys()]

    def _weight_keys(self) -> list[Ints]:
        weights = self._kept.weights if isinstance(self._kept, Scored) else None
        return [] if weights is None else [with_weights(np.zeros(len(weights), np.int64), weights)]

    def _labels_in_any_order(self) -> list[Any]:
        return [self.positives, self.negatives, *map(np.sort, self._weight_keys())]

    def _pairing(self) -> dict[str, Any]:
        """Packed, since there can be millions."""
        if lack := self._lack():
            return {"lack": lack}
        return {"influences": {name: packed(self._influences(name)) for name in NAMES}}

    def curve(self, class_index: int | str | None = None) -> tuple[Floats, Floats, Floats]:
        """False and true positive rates of ``score >= threshold``, and the thresholds: infinity, then each score."""
        false, true, thresholds = self._counts(class_index)
        return np.append(0, false / false[-1]), np.append(0, true / true[-1]), np.append(np.inf, thresholds)

    def precision_recall_curve(self, class_index: int | str | None = None) -> tuple[Floats, Floats, Floats]:
        """Precision and recall of ``score >= threshold``, and the thresholds: each distinct score, falling."""
        false, true, thresholds = self._counts(class_index)
        return true / (true + false), true / true[-1], thresholds

    def at(
        self, *, tpr: float | None = None, fpr: float | None = None, class_index: int | str | None = None
    ) -> OperatingPoint:
        """The fewest false positives with at least this `tpr`; or the most true ones with at most this `fpr`."""
        steps = self._steps(class_index)
        if tpr is not None and fpr is None:
            return steps.point(steps.reaching(tpr), self._precisions)
        if fpr is not None and tpr is None:
            return steps.point(steps.within(fpr), self._precisions)
        raise InputTypeError("give either tpr or fpr")

    def best_f1(self, class_index: int | str | None = None) -> OperatingPoint:
        """Of equally good thresholds, the highest. It is chosen on these very samples, so its F1 is optimistic."""
        steps = self._steps(class_index)
        return steps.point(steps.best_f1(), self._precisions)

    @functools.cached_property
    def eer(self) -> float:
        """The equal error rate: where the curve meets FPR = 1 - TPR. With several classes, it is their mean."""
        (classes,) = np.nonzero(~np.isnan(self.per_class_auc))
        return float(np.mean([self._steps(number).equal_error_rate() for number in classes.tolist()]))

    def aupro(self, limit: float = USUAL_LIMIT) -> float:
        """The area under `pro_curve` up to this false positive rate, divided by that rate."""
        return self.pro_area if self.pro_area is not None and limit == USUAL_LIMIT else self._of_regions.area(limit)

    def pro_curve(self) -> tuple[Floats, Floats, Floats]:
        """As `curve`, with the mean share of a region that is found in place of the true positive rate."""
        return self._of_regions.curve()

    @property
    def _of_regions(self) -> Overlaps:
        if self.regions is None:
            raise InputError("the result has no regions", Fix("to from_batches or from_folders", regions=True))
        if self._overlaps is None:
            raise NoSamplesError(NOT_SAVED)
        return self._overlaps

    def _steps(self, class_index: int | str | None) -> Steps:
        number = self._class_with_a_curve(class_index)
        kept = self._scored
        if isinstance(kept, Places):
            return kept.steps()
        scores, is_positive, weights, _ = kept.column(number)
        return (
            Places.of(scores, is_positive).steps() if weights is None else weighted.steps(scores, is_positive, weights)
        )

    def _class_with_a_curve(self, class_index: int | str | None) -> int:
        classes = len(self.per_class_auc)
        if isinstance(class_index, str):
            if class_index not in self._classes():
                raise InputError(f"there is no class named {class_index!r}; there are {some(self._classes())}")
            class_index = self._classes().index(class_index)
        if class_index is None and classes > 1:
            raise InputError(
                f"there is a curve for each of {classes:,} classes; say which, as in curve(0) or class_index=0"
            )
        number = checks.integer(class_index or 0, "class_index", least=0, most=max(classes - 1, 1))
        number = min(number, classes - 1)  # a binary result's one curve is that of class 1
        if np.isnan(self.per_class_auc[number]):
            raise InputError(f"class {number} has no curve: it needs both positives and negatives")
        return number

    def _counts(self, class_index: int | str | None) -> tuple[Ints, Ints, Floats]:
        if isinstance(self._scored, Places):
            return self._steps(class_index).corners()
        scores, is_positive, weights, _ = self._scored.column(self._class_with_a_curve(class_index))
        if weights is not None:
            false, true, levels = weighted.by_level(scores, is_positive, weights)
            return false.cumsum(), true.cumsum(), levels.astype(np.float64)
        positives = np.sort(scores[is_positive])
        negatives = np.sort(scores[~is_positive])
        rising = np.unique(np.concatenate([positives, negatives]))
        false, true = (len(side) - np.searchsorted(side, rising)[::-1] for side in (negatives, positives))
        return false, true, rising[::-1].astype(np.float64)
