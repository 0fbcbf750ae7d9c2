"""Several labels for each sample or pixel: a 2 x 2 matrix for each label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.confusion import batches
from fastmetrics.confusion.class_rates import MASK_MEANS, ClassRates
from fastmetrics.confusion.options import CaseKeywords, CaseOptions, ClassKeywords
from fastmetrics.confusion.rates import agreement, as_fields, case_dice, rates_of
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, ArrayLike, Floats, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import Fix, InputError, UndefinedError
from fastmetrics.dispatch import Backend
from fastmetrics.dispatch.masking import kept_parts
from fastmetrics.primitives.binning import HITS, PREDICTIONS, TARGETS, Pairs
from fastmetrics.primitives.run import Run
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import ratio
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums
from fastmetrics.results.states import State, saved_array

MAX_LABELS = 2**24
COUNTS = "tp", "fp", "fn", "tn"


@dataclass(frozen=True, repr=False, eq=False)
class MultilabelResult(ClassRates, family="multilabel"):
    """As a `ConfusionResult`, with one value a label. Means are over the labels; micro values pool their counts."""

    HEADLINES: ClassVar[dict[str, str]] = {
        "accuracy": "accuracy",
        "micro_precision": "micro precision",
        "micro_recall": "micro recall",
        "micro_f1": "micro F1",
        "mean_precision": "mean precision",
        "mean_recall": "mean recall",
        "mean_f1": "mean F1",
        "mean_iou": "mean IoU",
    }

    matrix: Ints
    """labels x 2 x 2. Rows are the target, columns the prediction."""
    accuracy: float
    """Over all decisions: 1 minus the Hamming loss."""
    mcc: Floats
    """Each label's Matthews correlation coefficient."""
    micro_precision: float
    """Of the summed counts of all labels."""
    micro_recall: float
    """Of the summed counts of all labels."""
    micro_f1: float
    """Of the summed counts of all labels."""
    _of_classes: ConfusionResult | None = None

    @property
    def of_classes(self) -> ConfusionResult | None:
        """If the labels are the ``regions`` of `from_folders`: the result of their classes. It is not saved."""
        return self._of_classes

    def report(self) -> Report:
        if classes := self.of_classes:
            return [classes.mask_table("class", "pixels"), self.mask_table("region", "pixels"), classes.overall_table()]
        return [self.mask_table("label", "positives"), Grid.of_values(self.titled(*MASK_MEANS))]

    def samples(self) -> Samples:
        if not self.of_each_image:
            raise NoSamplesError("each sample's counts were not kept", Fix("and evaluate again", per_image=True))
        terms = {name: self.of_each_image[name] for name in COUNTS}
        scored = np.sum([each.sum(axis=1) for each in terms.values()], axis=0) > 0
        statistics = self._statistics(COUNTS, partial(_values, settings=self.settings))
        return SampleSums("samples", scored, terms, statistics, truth=terms["tp"] + terms["fn"])

    def _rows(self) -> Rows:
        return super()._rows()._replace(noun="region" if "regions" in self.settings else "label")

    def _classes(self) -> list[str]:
        return self.class_names or list(map(str, self.settings.get("regions", range(self.settings["num_labels"]))))

    def _labels(self) -> list[Any]:
        return [self.matrix.sum(axis=2)]


@documented(ClassKeywords)
class MultilabelAccumulator(BaseAccumulator):
    """``from_scores(multilabel=True)`` for batches.

    Parameters
    ----------
    num_labels : int
        Number of binary labels of each sample or pixel.

    Examples
    --------
    >>> accumulator = fm.confusion.MultilabelAccumulator(2)
    >>> accumulator.update([[0.9, 0.8], [0.2, 0.4]], [[1, 1], [0, 1]])
    >>> accumulator.compute().recall
    array([1. , 0.5])
    """

    RESULT = MultilabelResult
    OLD_DEFAULTS: ClassVar[dict[str, Any]] = {"empty_target": "skip"}

    def __init__(
        self,
        num_labels: int,
        ignore_index: int | None = None,
        exclude_classes: Iterable[int] = (),
        per_image: bool = False,
        *,
        class_names: Sequence[str] | None = None,
        **keywords: Unpack[CaseKeywords],
    ) -> None:
        options, execution = CaseOptions.from_keywords(keywords)
        self._labels = checks.integer(num_labels, "num_labels", least=1, most=MAX_LABELS)
        self.class_names = batches.checked_names(class_names, self._labels)
        self._ignored = batches.ignored_label(ignore_index)
        self._per_image = bool(per_image)
        excluded = batches.excluded_classes(exclude_classes, self._labels)
        settings = {"num_labels": self._labels, "ignore_index": self._ignored, "exclude_classes": excluded}
        self._empty_target = options.empty_target
        arguments = settings | {"per_image": self._per_image, "empty_target": self._empty_target}
        super().__init__(arguments, {"family": "multilabel", **settings}, execution, keywords)

    def _clear(self) -> None:
        self._matrix = np.zeros((self._labels, 2, 2), np.int64)
        self._images: list[Ints] = []
        self._thresholds: set[float] = set()

    @changes_state
    def update(
        self,
        scores: ArrayLike,
        target: ArrayLike,
        *,
        threshold: float | None = None,
        class_axis: int = 1,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add `scores`, and a `target` of 0 and 1 in their shape. Axis 0 counts samples."""
        arrays.require_aligned(target, scores, "target and scores")

        def count(backend: Backend, run: Run) -> list[Ints]:
            labels = arrays.numbers(target, "target", tiled=True)
            values = arrays.numbers(scores, "scores", tiled=True)
            axis = label_axis(values, labels, class_axis)
            if values.shape[axis] != self._labels:
                raise InputError(f"scores of shape {values.shape} do not have {self._labels:,} labels on axis {axis}")
            pairs = batches.of_scores(labels, values, self._ignored, threshold, axis, False)
            return [
                _count(backend, part, pairs.take_images(images), axis, self._per_image)
                for images, part in kept_parts(mask, [labels, values], run)
            ]

        for matrices in dispatch.call("Counting", scores, count, self._execution):
            self.add_images(matrices)
        self._thresholds.add(0.5 if threshold is None else float(threshold))

    @changes_state
    def add_images(self, matrices: Ints) -> None:
        """Add images x labels x 2 x 2 counts that have been made elsewhere."""
        self._matrix = self._matrix + matrices.sum(axis=0)
        if self._per_image:
            self._images.append(matrices)

    def compute(self) -> MultilabelResult:
        """The result of all the batches so far."""
        self._require_whole()
        if not self._matrix.any():
            raise UndefinedError(
                "there is nothing to score: no labels were given, or every target is the ignored label"
            )
        settings = {**self.settings, "thresholds": sorted(self._thresholds)}
        pooled = as_fields(_values(*_four_counts(self._matrix), settings=settings))
        per_image = _values(*_four_counts(self._joined()), settings=settings) if self._per_image else None
        return MultilabelResult(
            settings,
            matrix=self._matrix.copy(),
            **pooled,
            class_names=self.class_names,
            per_image=per_image,
            case_dice=case_dice(per_image, self._empty_target),
        )

    def _joined(self) -> Ints:
        return np.concatenate([self._matrix[None][:0], *self._images])

    def _absorb(self, other: Self) -> None:
        if other._per_image != self._per_image:
            raise InputError("cannot merge accumulators with different settings: only one has per_image")
        self._matrix = self._matrix + other._matrix
        self._images.extend(other._images[:])
        self._thresholds |= other._thresholds

    def _state(self) -> State:
        return {"matrix": self._matrix, "images": self._joined(), "thresholds": sorted(self._thresholds)}

    def _restore(self, state: State) -> None:
        self._matrix = saved_array(state, "matrix", np.int64, self._matrix.shape)
        self._images = [saved_array(state, "images", np.int64, (None, *self._matrix.shape))]
        self._thresholds = set(map(float, state["thresholds"]))


def label_axis(scores: Array, target: Array, class_axis: int) -> int:
    axis = checks.integer(class_axis, "class_axis")
    if scores.shape != target.shape or not -scores.ndim < axis < scores.ndim or axis == 0:
        raise InputError(
            f"scores has shape {scores.shape} and target has {target.shape}; for several labels, they must be the "
            f"same, with the samples on axis 0 and the labels on another (class_axis is {axis})"
        )
    return axis % scores.ndim


def _count(backend: Backend, run: Run, pairs: Pairs, axis: int, per_image: bool) -> Ints:
    """images x labels x 2 x 2; without `per_image`, all are as one."""
    images = len(pairs.target)
    if pairs.target.ndim == 2 and not per_image:
        return backend.count_columns(pairs, run)[None]
    order = axis, *(each for each in range(pairs.target.ndim) if each != axis)
    target, pred = pairs.target.transpose(*order), pairs.pred.transpose(*order)
    parts = [slice(image, image + 1) for image in range(images)] if per_image else [slice(None)]
    margins: Any = np.zeros((len(parts), len(target), 3, 2), np.int64)
    try:
        for number, part in enumerate(parts):  # each label is counted as an image of its own would be
            by_label = replace(pairs, target=target[:, part], pred=pred[:, part], image_numbers=range(len(target)))
            margins[number] = backend.count_pairs(by_label, None, "images", run.part(1 / len(parts)))[1]
    except ValueError:
        pairs.refuse()  # which names the place in the caller's own axes
    tn, tp = np.moveaxis(margins[:, :, HITS], -1, 0)
    cells = tn, margins[:, :, PREDICTIONS, 1] - tp, margins[:, :, TARGETS, 1] - tp, tp
    return np.stack(cells, axis=-1).reshape(*tp.shape, 2, 2)


def _four_counts(matrices: Ints) -> list[Ints]:
    """As `COUNTS`."""
    return [matrices[..., row, column].copy() for row, column in ((1, 1), (0, 1), (1, 0), (0, 0))]


def _values(*counts: Ints, settings: dict[str, Any]) -> dict[str, Any]:
    averaged = ~np.isin(np.arange(settings["num_labels"]), settings["exclude_classes"])
    tp, fp, fn, tn = counts
    sums = [(each * averaged).sum(axis=-1) for each in counts]
    all_tp, all_fp, all_fn, all_tn = sums
    pooled = {
        "accuracy": ratio(all_tp + all_tn, sum(sums)),
        "micro_precision": ratio(all_tp, all_tp + all_fp),
        "micro_recall": ratio(all_tp, all_tp + all_fn),
        "micro_f1": ratio(2 * all_tp, 2 * all_tp + all_fp + all_fn),
    }
    as_one_class_each = (each[..., None] for each in counts)
    return pooled | rates_of(tp, fp, fn, tn, averaged) | {"mcc": agreement(*as_one_class_each)["mcc"]}
