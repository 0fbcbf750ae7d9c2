"""Pair counts, by masking and adding."""

from dataclasses import replace

import numpy as np

from fastmetrics.core.arrays import Array, Ints, to_host
from fastmetrics.primitives.binning import HITS, PREDICTIONS, TARGETS, Detail, Near, Pairs
from fastmetrics.primitives.run import Run


def count_pairs(pairs: Pairs, matrix: Array | None, detail: Detail, run: Run) -> tuple[Array, Ints | None]:
    if isinstance(detail, Near):
        matrix, labels = count_pairs(pairs, matrix, "pixels", run)
        return matrix, None if labels is None else detail.of(pairs, labels)
    classes = pairs.classes
    images = pairs.target.shape[0]
    target = np.asarray(pairs.target).ravel()
    pred = np.asarray(pairs.classes_last).reshape(len(target), 1 if pairs.class_axis is None else classes)
    if any(wrong.any() for wrong, _, _ in pairs.faults(target, pred)):
        pairs.refuse()
    if pairs.class_axis is not None:
        pred = pred.argmax(axis=1)
    elif pairs.threshold is not None:
        pred = pred.astype(np.float64) > pairs.threshold
    target = target.astype(np.int64)
    pixels = None
    if detail == "pixels":
        with np.errstate(invalid="ignore"):  # beside an ignored target, a prediction may be any number
            pixels = np.stack([target, pred.ravel().astype(np.int64)])
    counted = np.ones(len(target), bool) if pairs.ignore_index is None else target != pairs.ignore_index
    target = target[counted]
    pred = pred.ravel()[counted].astype(np.int64)
    matrix = np.zeros((classes, classes), np.int64) if matrix is None else to_host(matrix)
    np.add.at(matrix.reshape(-1), target * classes + pred, 1)
    if detail != "images":
        return matrix, pixels
    image = np.repeat(np.arange(images), len(counted) // max(images, 1))[counted]
    margins = np.zeros((images, 3, classes), np.int64)
    of_targets, of_predictions = image * classes + target, image * classes + pred
    for row, cells in ((HITS, of_targets[target == pred]), (TARGETS, of_targets), (PREDICTIONS, of_predictions)):
        margins[:, row] = np.bincount(cells, minlength=images * classes).reshape(images, classes)
    return matrix, margins


def count_columns(pairs: Pairs, run: Run) -> Ints:
    count_pairs(pairs, None, "none", run)  # so that a fault is named by its place in the whole
    columns = (
        replace(pairs, target=pairs.target[:, at], pred=pairs.pred[:, at]) for at in range(pairs.target.shape[1])
    )
    return np.array([count_pairs(column, None, "none", run)[0] for column in columns])
