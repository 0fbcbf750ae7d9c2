"""Segmentation and classification metrics, all from one confusion matrix.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from fastmetrics import dispatch
from fastmetrics.confusion import batches
from fastmetrics.confusion.accumulator import Accumulator
from fastmetrics.confusion.formulas import ConfusionResult
from fastmetrics.confusion.multilabel import MultilabelAccumulator, MultilabelResult, label_axis
from fastmetrics.confusion.rates import EmptyTarget
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Execution
from fastmetrics.io.class_names import in_class_order

__all__ = ["Accumulator", "ConfusionResult", "MultilabelAccumulator", "MultilabelResult", "from_labels", "from_scores"]


def from_labels(
    *,
    target: ArrayLike,
    pred: ArrayLike,
    num_classes: int | None = None,
    classes: Iterable[Any] | None = None,
    ignore_index: Any = None,
    exclude_classes: Iterable[Any] = (),
    per_image: bool = False,
    empty_target: EmptyTarget | None = None,
    one_hot: bool | None = None,
    class_axis: int = 1,
    **execution: Unpack[Execution],
) -> ConfusionResult:
    """Compare two label arrays of one shape: integers, booleans or whole floats, from 0 to ``num_classes - 1``.

    With `classes`, which lists them in the order of the matrix, labels are of any type.

    `ignore_index` drops pixels by their target, and that class from the means. `exclude_classes` keeps the pixels and
    leaves classes out of the means. With `per_image`, axis 0 counts images. Labels that look one-hot need `one_hot`:
    true if they are so along `class_axis`, and false if they are masks of 0 and 1.

    In ``case_dice``, a class that is only in an image's prediction scores 0, unless `empty_target` is ``"skip"``.
    """
    accumulator = Accumulator(
        num_classes, ignore_index, exclude_classes, per_image, classes=classes, empty_target=empty_target, **execution
    )
    accumulator.update(target=target, pred=pred, one_hot=one_hot, class_axis=class_axis)
    return accumulator.compute().indexed_like(target, pred)


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    threshold: float | None = None,
    class_axis: int = 1,
    multilabel: bool = False,
    one_hot: bool | None = None,
    num_classes: int | None = None,
    classes: Iterable[Any] | None = None,
    ignore_index: Any = None,
    exclude_classes: Iterable[Any] = (),
    per_image: bool = False,
    empty_target: EmptyTarget | None = None,
    **execution: Unpack[Execution],
) -> Any:
    """As `from_labels`, predicting the argmax over `class_axis`.

    Scores of the target's shape are binary instead, and positive when above `threshold`. Its default of 0.5 is for
    probabilities only, and nothing is ever passed through a sigmoid. With `multilabel`, each place on `class_axis` is
    a binary label of its own, and the result is a `MultilabelResult`.
    """
    if multilabel and (classes is not None or one_hot):
        raise InputError("with multilabel=True, the target is 0 or 1 for each score, so takes no classes or one_hot")
    arrays.require_aligned(target, scores, "target and the prediction")
    if classes is None and not multilabel:
        scores = in_class_order(scores)

    def steps(execution: Execution) -> Any:
        labels, values, count = target, scores, num_classes
        if num_classes is None and classes is None:
            labels = arrays.numbers(target, "target", tiled=True)
            values = arrays.numbers(scores, "scores", tiled=True)
            if multilabel:
                count = values.shape[label_axis(values, labels, class_axis)]
            else:
                count = batches.of_scores(labels, values, None, threshold, class_axis, one_hot).classes
        if multilabel:
            several = MultilabelAccumulator(
                count or 0, ignore_index, excluded, per_image, empty_target=empty_target, **execution
            )
            several.update(values, labels, threshold=threshold, class_axis=class_axis)
            return several.compute()
        accumulator = Accumulator(
            count, ignore_index, excluded, per_image, classes=named, empty_target=empty_target, **execution
        )
        accumulator.update(target=labels, scores=values, threshold=threshold, class_axis=class_axis, one_hot=one_hot)
        return accumulator.compute()

    # The steps may be taken twice, and an iterator gives its labels once.
    named = list(classes) if isinstance(classes, Iterator) else classes
    excluded = list(exclude_classes) if isinstance(exclude_classes, Iterator) else exclude_classes
    return dispatch.call_steps(scores, steps, execution).indexed_like(target, scores)
