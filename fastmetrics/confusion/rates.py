"""From each class's four counts to its rates and their means. Classes lie along the last axis."""

from typing import Any

import numpy as np

from fastmetrics.confusion.options import EmptyTarget
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.result import ratio


def rates_of(tp: Ints, fp: Ints, fn: Ints, tn: Ints, averaged: Any) -> dict[str, Any]:
    """With the counts themselves, by name. `averaged` says which classes count in the means."""
    precision = ratio(tp, tp + fp)
    recall = ratio(tp, tp + fn)
    specificity = ratio(tn, tn + fp)
    dice = ratio(2 * tp, 2 * tp + fp + fn)
    iou = ratio(tp, tp + fp + fn)
    rates = {"precision": precision, "recall": recall, "specificity": specificity, "dice": dice, "f1": dice, "iou": iou}
    is_missed = (tp + fp == 0) & (fn > 0)  # such a class must not raise the mean by dropping out of it
    mean_dice = weighted_mean(dice, averaged)
    means = {
        "mean_precision": weighted_mean(np.where(is_missed, 0, precision), averaged),
        "mean_recall": weighted_mean(recall, averaged),
        "mean_specificity": weighted_mean(specificity, averaged),
        "mean_dice": mean_dice,
        "mean_f1": mean_dice,
        "mean_iou": weighted_mean(iou, averaged),
    }
    return {"tp": tp, "fp": fp, "fn": fn, "tn": tn, **rates, **means}


def agreement(tp: Ints, fp: Ints, fn: Ints, tn: Ints, void: Any = 0) -> dict[str, Floats]:
    """MCC and Cohen's kappa over all classes. The `void` predictions are as those of one more class.

    The usual formulas subtract squares of the number of pixels, which overflow as integers and cancel as floats.
    These are the same with that part taken out, and only their products are floats.
    """

    def sum_of_products(first: Ints, second: Ints) -> Floats:
        return np.multiply(first, second, dtype=np.float64).sum(axis=-1)

    covariance = sum_of_products(tp, tn) - sum_of_products(fp, fn)
    of_void = np.multiply(void, (tp + fp).sum(axis=-1), dtype=np.float64)
    spread = np.sqrt(sum_of_products(tp + fn, tn + fp) * (sum_of_products(tp + fp, tn + fn) + of_void))
    return {"mcc": ratio(covariance, spread), "kappa": ratio(covariance, sum_of_products(tp + fn, tn + fn))}


def case_dice(per_image: dict[str, Any] | None, empty_target: EmptyTarget) -> Floats | None:
    """Each class's mean Dice over the images. One that has the class on neither side has no Dice."""
    if per_image is None:
        return None
    is_in_target = per_image["tp"] + per_image["fn"] > 0
    return case_mean(per_image["dice"], is_in_target | (empty_target == "zero"))


def case_mean(values: Floats, is_counted: Any) -> Floats:
    """cases x classes -> each class's mean."""
    return weighted_mean(values.T, is_counted.T)


def weighted_mean(values: Floats, weights: Any) -> Floats:
    """Of those that are not NaN."""
    return ratio(np.nansum(values * weights, axis=-1), (~np.isnan(values) * weights).sum(axis=-1))


def as_fields(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value if value.ndim else float(value) for name, value in values.items()}
