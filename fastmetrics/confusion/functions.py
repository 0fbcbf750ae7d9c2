"""The public functions on arrays."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

from fastmetrics import dispatch
from fastmetrics.confusion import batches
from fastmetrics.confusion.accumulator import Accumulator
from fastmetrics.confusion.multilabel import MultilabelAccumulator, MultilabelResult, label_axis
from fastmetrics.confusion.options import Keywords
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core import arrays
from fastmetrics.core import one_hot as one_hot_rules
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Execution
from fastmetrics.io.class_names import in_class_order, shown_names
from fastmetrics.io.classes import classes_of_columns, classes_of_labels


@documented()
def from_labels(
    *,
    target: ArrayLike,
    pred: ArrayLike,
    one_hot: bool | None = None,
    class_axis: int = 1,
    sample_weight: ArrayLike | None = None,
    **keywords: Unpack[Keywords],
) -> ConfusionResult:
    """Count true against predicted labels, and give IoU, Dice, precision, recall and more.

    Without `num_classes`, `classes` or `class_names`, the classes are the labels that occur, sorted.

    Parameters
    ----------
    target, pred : array
        The true and the predicted labels, in one shape: samples, or images x height x width, and so on.
    one_hot : bool, optional
        Whether the labels are one-hot along `class_axis`. Say so only if they look one-hot.
    class_axis : int, default 1
        The axis that counts the classes.
    sample_weight : array, optional
        How much each sample counts. It is for labels on one axis.

    Returns
    -------
    ConfusionResult

    Examples
    --------
    >>> result = fm.confusion.from_labels(target=[0, 0, 1, 2], pred=[0, 1, 1, 2])
    >>> result.accuracy, result.iou
    (0.75, array([0.5, 0.5, 1. ]))
    """
    if all(keywords.get(name) is None for name in ("num_classes", "classes", "class_names")):
        keywords |= _classes_that_occur(target, pred, keywords.get("ignore_index"), one_hot, class_axis)
    accumulator = Accumulator(**keywords)
    accumulator.update(target=target, pred=pred, one_hot=one_hot, class_axis=class_axis, sample_weight=sample_weight)
    return accumulator.compute().indexed_like(target, pred)


@overload
def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    threshold: float | None = None,
    class_axis: int = 1,
    multilabel: Literal[False] = False,
    one_hot: bool | None = None,
    sample_weight: ArrayLike | None = None,
    **keywords: Unpack[Keywords],
) -> ConfusionResult: ...
@overload
def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    threshold: float | None = None,
    class_axis: int = 1,
    multilabel: Literal[True],
    **keywords: Unpack[Keywords],
) -> MultilabelResult: ...
@documented(from_labels)
def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    threshold: float | None = None,
    class_axis: int = 1,
    multilabel: bool = False,
    one_hot: bool | None = None,
    sample_weight: ArrayLike | None = None,
    **keywords: Unpack[Keywords],
) -> ConfusionResult | MultilabelResult:
    """As `from_labels`, where the prediction is the class with the highest score.

    Parameters
    ----------
    scores : array or frame
        The target's shape, with one more axis for the classes. The column names of a frame name the classes. Scores
        in the target's own shape are binary.
    target : array
        The true labels.
    threshold : float, optional
        Binary scores above it are positive. Default: 0.5, for probabilities only. No sigmoid is ever applied.
    multilabel : bool, default False
        Each place on `class_axis` is a binary label of its own.

    Returns
    -------
    ConfusionResult or MultilabelResult
        The second with `multilabel`.

    Examples
    --------
    >>> scores = [[0.8, 0.2], [0.4, 0.6], [0.1, 0.9]]
    >>> fm.confusion.from_scores(scores, ["cat", "cat", "dog"], classes=["cat", "dog"]).matrix
    array([[1, 1],
           [0, 1]])
    """
    # The steps may be taken twice, and an iterator gives its labels once.
    chosen: Any = {name: list(value) if isinstance(value, Iterator) else value for name, value in keywords.items()}
    execution: Any = {name: chosen.pop(name) for name in Execution.__optional_keys__ & chosen.keys()}
    count, classes = chosen.pop("num_classes", None), chosen.pop("classes", None)
    if multilabel and (classes is not None or one_hot):
        raise InputError("with multilabel=True, the target is 0 or 1 for each score, so takes no classes or one_hot")
    if multilabel and sample_weight is not None:
        raise InputError("`sample_weight` is for one label a sample, and not for `multilabel`")
    arrays.require_aligned(sample_weight, target, "`sample_weight` and target")
    arrays.require_aligned(target, scores, "target and the prediction")
    if classes is None and not multilabel:
        classes = classes_of_columns(scores, target, chosen.get("ignore_index"))
        scores = in_class_order(scores, classes)

    def of_several_labels(execution: Execution) -> MultilabelResult:
        labels, values = arrays.numbers(target, "target", tiled=True), arrays.numbers(scores, "scores", tiled=True)
        columns = values.shape[label_axis(values, labels, class_axis)] if count is None else count
        accumulator = MultilabelAccumulator(columns, **chosen, **execution)
        accumulator.update(values, labels, threshold=threshold, class_axis=class_axis)
        return accumulator.compute()

    def of_one_label(execution: Execution) -> ConfusionResult:
        labels, values, columns = target, scores, count
        if count is None and classes is None:
            labels, values = arrays.numbers(target, "target", tiled=True), arrays.numbers(scores, "scores", tiled=True)
            columns = batches.of_scores(labels, values, None, threshold, class_axis, one_hot).classes
        accumulator = Accumulator(columns, classes=classes, **chosen, **execution)
        accumulator.update(
            target=labels,
            scores=values,
            threshold=threshold,
            class_axis=class_axis,
            one_hot=one_hot,
            sample_weight=sample_weight,
        )
        return accumulator.compute()

    result: Any = dispatch.call_steps(scores, of_several_labels if multilabel else of_one_label, execution)
    if classes is None and not result.class_names and (names := shown_names(scores)) and len(names) == len(result.tp):
        result = replace(result, class_names=names)
    return result.indexed_like(target, scores)


def _classes_that_occur(target: ArrayLike, pred: ArrayLike, ignored: Any, one_hot: bool | None, axis: int) -> Keywords:
    if one_hot:
        labels = arrays.numbers(target, "target", tiled=True)
        return {"num_classes": labels.shape[axis] if -labels.ndim <= axis < labels.ndim else 1}
    classes = classes_of_labels(target, pred, ignored)
    if one_hot is None and set(classes) <= {0, 1}:
        sides = arrays.numbers(target, "target", host=True), arrays.numbers(pred, "pred", host=True)
        if sides[0].ndim > 1:
            one_hot_rules.refuse_unsaid(*sides, None, is_scores=True)  # any axis could be that of the classes
    if not classes:
        return {"num_classes": 1}  # which leaves it to the accumulator to say that there is nothing to score
    return {"num_classes": len(classes)} if classes == list(range(len(classes))) else {"classes": classes}
