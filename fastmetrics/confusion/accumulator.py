"""Confusion metrics for batches."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.confusion import batches, void_predictions
from fastmetrics.confusion.counts import Counts
from fastmetrics.confusion.options import CaseKeywords, CaseOptions, ClassKeywords
from fastmetrics.confusion.result import ConfusionResult, summarise, summarise_weighted
from fastmetrics.confusion.samples import SampleLabels
from fastmetrics.confusion.waiting import WaitingLabels
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.dispatch import Backend
from fastmetrics.io.class_names import in_class_order
from fastmetrics.io.classes import Classes
from fastmetrics.primitives.binning import Detail, Pairs
from fastmetrics.primitives.run import Run
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.batch_weights import BatchWeights
from fastmetrics.results.states import State, saved_array


class _Counted(NamedTuple):
    counts: Counts
    details: list[Ints]
    unpredicted: Ints | None = None


@documented(ClassKeywords)
class Accumulator(BaseAccumulator):
    """`from_labels` and `from_scores` for batches. It needs `num_classes` or `classes`. Images may differ in size.

    Examples
    --------
    >>> accumulator = fm.confusion.Accumulator(num_classes=3, ignore_index=255)
    >>> accumulator.update(target=[0, 1, 255], pred=[0, 1, 1])
    >>> accumulator.update(target=[2], scores=[[0.1, 0.7, 0.2]])
    >>> accumulator.compute().mean_iou
    0.5
    """

    RESULT = ConfusionResult
    STATE_VERSION = 3
    """That is for weights. Version 2 is for void predictions, and any other state has version 1."""
    OLD_DEFAULTS: ClassVar[dict[str, Any]] = {"empty_target": "skip"}

    def __init__(
        self,
        num_classes: int | None = None,
        ignore_index: Hashable | None = None,
        exclude_classes: Iterable[Hashable] = (),
        per_image: bool = False,
        *,
        classes: Iterable[Hashable] | None = None,
        class_names: Sequence[str] | None = None,
        **keywords: Unpack[CaseKeywords],
    ) -> None:
        options, execution = CaseOptions.from_keywords(keywords)
        is_several = isinstance(exclude_classes, Iterable) and not isinstance(exclude_classes, str)
        listed: Any = list(exclude_classes) if is_several else [exclude_classes]
        self._named = None if classes is None else Classes(classes, ignore_index)
        self._per_image = bool(per_image)
        self._empty_target = options.empty_target
        named: dict[str, Any] = {}
        if self._named is not None:
            if num_classes not in {None, len(self._named.labels)}:
                raise InputError(f"num_classes is {num_classes}, but classes has {len(self._named.labels):,} labels")
            named = {"classes": self._named.labels, "ignore_index": ignore_index, "exclude_classes": listed}
            num_classes = len(self._named.labels)
            ignore_index = self._named.ignored
            listed = self._named.numbers_of(listed, "exclude_classes")
        elif num_classes is None and class_names is not None:
            num_classes = len(class_names)
        elif num_classes is None:
            raise InputTypeError("give num_classes, or the labels themselves as classes")
        self._classes = batches.class_count(num_classes)
        self.class_names = batches.checked_names(class_names, self._classes)
        self._ignored = batches.ignored_label(ignore_index)  # type: ignore[arg-type]
        excluded = batches.excluded_classes(listed, self._classes)
        numbered = {"num_classes": self._classes, "ignore_index": self._ignored, "exclude_classes": excluded}
        settings = {"family": "confusion", **numbered} | ({"classes": self._named.in_settings()} if self._named else {})
        arguments = numbered | named | {"per_image": self._per_image, "empty_target": self._empty_target}
        super().__init__(arguments, settings, execution, keywords)

    def _clear(self) -> None:
        self._counts = Counts()
        self._unpredicted: Ints | None = None
        self._margins: list[Ints] = []
        self._labels = SampleLabels()
        self._waiting = WaitingLabels(self._classes)
        self._thresholds: set[float] = set()
        self._weights = BatchWeights()

    @changes_state
    def update(
        self,
        *,
        target: ArrayLike,
        pred: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        threshold: float | None = None,
        class_axis: int = 1,
        one_hot: bool | None = None,
        sample_weight: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add a batch of `target` labels, with either `pred` labels or `scores`. Axis 0 counts images."""
        if (pred is None) == (scores is None):
            raise InputTypeError("give either pred (labels) or scores")
        if scores is None and threshold is not None:
            raise InputTypeError("a threshold applies to scores, but pred (labels) was given")
        is_plain = mask is None and not one_hot and self._named is None and not self._per_image
        is_plain = is_plain and sample_weight is None and not self._weights
        # A first batch is counted at once, so that a backend that cannot run says so early.
        if is_plain and self._counts.has_begun and self._waiting.take(target, pred):
            return
        self._count_waiting()
        weights = self._weights.checked(sample_weight, target, mask)
        self._add(target, pred, scores, threshold, class_axis, one_hot, mask, weights is not None)
        self._weights.add(weights)

    def _count_waiting(self) -> None:
        if self._waiting.count:
            self._add_waiting()

    @changes_state
    def _add_waiting(self) -> None:
        target, pred = self._waiting.joined()
        self._add(target, pred)
        self._waiting = WaitingLabels(self._classes)

    def _add(
        self,
        target: ArrayLike,
        pred: ArrayLike | None,
        scores: ArrayLike | None = None,
        threshold: float | None = None,
        class_axis: int = 1,
        one_hot: bool | None = None,
        mask: ArrayLike | None = None,
        is_weighted: bool = False,
    ) -> None:
        arrays.require_aligned(target, pred if scores is None else scores, "target and the prediction")
        if scores is not None:
            scores = in_class_order(scores, self._named.labels if self._named else None)
        if self._named is not None:
            target = self._named.numbers_of(target, "target")
            pred = None if pred is None else self._named.numbers_of(pred, "pred")
            one_hot = False

        def count(backend: Backend, run: Run) -> tuple[Pairs, Detail, _Counted]:
            if scores is None:
                pairs = batches.of_labels(target, pred, self._classes, self._ignored, class_axis, one_hot)
            else:
                pairs = batches.of_scores(target, scores, self._ignored, threshold, class_axis, one_hot)
            if pairs.classes != self._classes:
                raise InputError(
                    f"scores of shape {pairs.pred.shape} for a target of {pairs.target.shape} mean {pairs.classes:,} "
                    f"classes, but num_classes is {self._classes:,}"
                )
            detail = self._detail_of(pairs, is_weighted)
            return pairs, detail, self._count(backend, run, pairs, mask, detail)

        main_input = pred if scores is None else scores
        pairs, detail, counted = dispatch.call("Counting", main_input, count, self._execution)
        self._counts, details, unpredicted = counted
        self._add_unpredicted(unpredicted)
        if detail == "images":
            self._margins += details
        self._labels.add(details if detail == "pixels" else None, is_weighted)
        if pairs.threshold is not None:
            self._thresholds.add(0.5 if threshold is None else float(threshold))

    @changes_state
    def add_image(self, matrix: Ints, unpredicted: Ints | None = None) -> None:
        """Add one image by its own counts, which have been made elsewhere."""
        self._count_waiting()
        self._counts.add_matrix(matrix)
        self._add_unpredicted(unpredicted)
        self._labels.add(None, False)
        if self._per_image:
            targets = matrix.sum(axis=1) + (0 if unpredicted is None else unpredicted)
            self._margins.append(np.stack([matrix.diagonal(), targets, matrix.sum(axis=0)])[None])

    @property
    def matrix(self) -> Ints:
        """The counts so far, once there has been a batch."""
        self._count_waiting()
        return self._counts.lend()

    @property
    def unpredicted(self) -> Ints:
        """For each class, its pixels so far whose prediction is void."""
        return np.zeros(self._classes, np.int64) if self._unpredicted is None else self._unpredicted

    def compute(self) -> ConfusionResult:
        """The result of all the batches so far."""
        self._require_whole()
        self._count_waiting()
        settings = {**self.settings, "thresholds": sorted(self._thresholds)}
        if (weights := self._weights.joined()) is not None:
            labels = self._labels.joined()
            assert labels is not None
            return summarise_weighted(labels, weights, settings | self._weights.settings(), self.class_names)
        return summarise(
            self._counts.lend(),
            self.unpredicted,
            _joined(self._margins),
            self._labels.joined(),
            settings,
            self._empty_target,
            self.class_names,
        )

    def _count(self, backend: Backend, run: Run, pairs: Pairs, mask: ArrayLike | None, detail: Detail) -> _Counted:
        """Void predictions are looked for only once a batch with some has been refused."""
        could_occur = void_predictions.could_occur(pairs)
        parts = void_predictions.parted(pairs) if could_occur and self._unpredicted is not None else None
        if parts is None:
            try:
                return _Counted(*self._counts.plus(backend, run, pairs, mask, detail))
            except ValueError:
                if not could_occur or (parts := void_predictions.parted(pairs)) is None:
                    raise
        predicted, void = parts
        of_void, void_details = Counts().plus(backend, run.part(0), void, mask, detail)
        counts, details = self._counts.plus(backend, run, predicted, mask, detail)
        if details:
            axis = 0 if detail == "images" else 1
            details = [np.concatenate(details, axis)]
            void_predictions.add_details(details[0], np.concatenate(void_details, axis), detail, self._ignored)
        return _Counted(counts, details, of_void.lend()[:, 0])

    def _add_unpredicted(self, counts: Ints | None) -> None:
        if counts is not None and counts.any():
            self._unpredicted = self.unpredicted + counts

    def _detail_of(self, pairs: Pairs, is_weighted: bool) -> Detail:
        if is_weighted and (self._per_image or pairs.target.size != len(pairs.target)):
            raise InputError("`sample_weight` is for samples on one axis, and not for masks or `per_image`")
        if self._per_image:
            return "images"
        return "pixels" if is_weighted or self._labels.would_keep(pairs) else "none"

    def by_name(self, *batch: Any, **keywords: Any) -> dict[str, Any]:
        """Floats are scores, and anything else is labels."""
        names = ["scores" if arrays.holds_floats(batch[0]) else "pred", "target"] if batch else []
        return super().by_name(*batch[2:], **dict(zip(names, batch, strict=False)), **keywords)

    def _absorb(self, other: Self) -> None:
        if other._per_image != self._per_image:
            raise InputError("cannot merge accumulators with different settings: only one has per_image")
        self._count_waiting()
        other._count_waiting()
        self._weights.absorb(other._weights)
        self._counts.absorb(other._counts)
        self._add_unpredicted(other._unpredicted)
        self._margins.extend(other._margins[:])
        self._labels.absorb(other._labels, bool(self._weights))
        self._thresholds |= other._thresholds

    def _state(self) -> State:
        self._count_waiting()
        details = {"margins": _joined(self._margins), "labels": self._labels.joined()}
        void = {} if self._unpredicted is None else {"unpredicted": self._unpredicted}
        weights = self._weights.state(3, otherwise=2 if void else 1)
        return self._counts.state() | details | void | weights | {"thresholds": sorted(self._thresholds)}

    def _restore(self, state: State) -> None:
        self._counts.restore(state, self._classes)
        if state["format_version"] == 2 or "unpredicted" in state:
            self._unpredicted = saved_array(state, "unpredicted", np.int64, (self._classes,))
        if state["margins"] is not None:
            self._margins = [saved_array(state, "margins", np.int64, (None, 3, self._classes))]
        self._labels.restore(state)
        self._weights.restore(state, state["labels"].shape[1] if "weights" in state else int(self._counts.has_begun))
        self._thresholds = set(map(float, state["thresholds"]))


def _joined(margins: list[Ints]) -> Ints | None:
    return np.concatenate(margins) if margins else None
