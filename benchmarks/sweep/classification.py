"""Points for confusion matrices, ROC, top-k accuracy and segmentation, through functions and accumulators."""

from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks import plain
from benchmarks.cases.surfaces import ellipsoids
from benchmarks.sweep.points import Draw, Point, accumulated, through

MOST_SCORES = 3e7


def confusion(draw: Draw) -> Point:
    return draw.one_of([_of_labels, _of_scores], [0.7, 0.3])(draw)


def _of_labels(draw: Draw) -> Point:
    samples, classes, run = draw.size(10**4, 3e7), draw.size(2, 1000), draw.one_of([1, 100])
    dtype = draw.one_of(["int64", "int32", "uint8" if classes < 256 else "int16"])
    target = draw.rng.integers(0, classes, samples // run + 1).repeat(run)[:samples].astype(dtype)
    pred = np.roll(target, run // 4 + 1)
    batches = draw.batches(samples)

    def ours() -> Any:
        if len(batches) == 1:
            return fm.confusion.from_labels(target=target, pred=pred, num_classes=classes).matrix
        return accumulated(fm.confusion.Accumulator(classes), batches, target=target, pred=pred).matrix

    title = f"confusion, {samples:,} {dtype} labels in runs of {run}, {classes} classes, {through(batches)}"
    return Point(title, ours, lambda: sum(plain.confusion(target[part], pred[part], classes) for part in batches), 0)


def _of_scores(draw: Draw) -> Point:
    scores, target, described = _class_scores(draw, draw.size(3, 1000))
    classes = scores.shape[1]
    batches = draw.batches(len(target))

    def ours() -> Any:
        if len(batches) == 1:
            return fm.confusion.from_scores(scores, target).matrix
        return accumulated(fm.confusion.Accumulator(classes), batches, target=target, scores=scores).matrix

    def theirs() -> Any:
        return sum(plain.confusion(target[part], scores[part].argmax(axis=1), classes) for part in batches)

    return Point(f"confusion, {described}, {through(batches)}", ours, theirs, 0)


def roc(draw: Draw) -> Point:
    columns = draw.one_of([1, draw.size(3, 200)], [0.6, 0.4])
    if columns == 1:
        share = 1 / draw.size(2, 200)
        target = draw.rng.random(draw.size(10**4, 1e7)) < share
        scores = (draw.rng.standard_normal(len(target)) + target).astype(draw.one_of(["float32", "float64"]))
        described = f"{len(scores):,} {scores.dtype} scores, {share:.1%} positive"
    else:
        scores, target, described = _class_scores(draw, columns, MOST_SCORES / 3)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
    batches = draw.batches(len(target))

    def ours() -> float:
        if len(batches) == 1:
            return fm.roc.from_scores(scores, target).auc
        return accumulated(fm.roc.Accumulator(), batches, scores=scores, target=target).auc

    def theirs() -> Any:
        joined, labels = (plain.joined(values, batches) for values in (scores, target))
        if columns == 1:
            return plain.auc(joined, labels)
        return np.mean([plain.auc(column, labels == number) for number, column in enumerate(joined.T)])

    return Point(f"AUC, {described}, {through(batches)}", ours, theirs, 1e-5)


def top_k_accuracy(draw: Draw) -> Point:
    scores, target, described = _class_scores(draw, draw.size(10, 20_000))
    k = draw.one_of([1, 5])
    batches = draw.batches(len(target))

    def ours() -> float:
        if len(batches) == 1:
            return fm.topk.from_scores(scores, target, k=k).accuracy[k]
        return accumulated(fm.topk.Accumulator(k=k), batches, scores=scores, target=target).accuracy[k]

    def theirs() -> float:
        return sum(plain.top_k_hits(scores[part], target[part], k) for part in batches) / len(target)

    return Point(f"top-{k} accuracy, {described}, {through(batches)}", ours, theirs, 1e-4)


def segmentation(draw: Draw) -> Point:
    axes, classes, cases = draw.one_of([2, 3]), draw.size(1, 20), draw.size(1, 30)
    shape = tuple(draw.size(24, (2e6 / cases / classes) ** (1 / axes) * 1.5) for _ in range(axes))
    spacing = tuple(draw.rng.uniform(0.5, 3, axes))
    target, pred = map(list, zip(*(ellipsoids(draw.rng, shape, classes) for _ in range(cases)), strict=True))
    labels = range(1, classes + 1)

    def ours() -> Any:
        found = fm.segmentation.from_masks(target=target, pred=pred, spacing=spacing, classes=labels, missing="skip")
        return np.nan_to_num(found.per_case["hd95"])

    def theirs() -> Any:
        pairs = zip(target, pred, strict=True)
        return [[plain.hd95(first == label, second == label, spacing) for label in labels] for first, second in pairs]

    return Point(f"HD95, {cases} cases of {' x '.join(map(str, shape))}, {classes} classes", ours, theirs, 1e-9)


def _class_scores(draw: Draw, classes: int, most: float = MOST_SCORES) -> tuple[Any, Any, str]:
    samples = draw.size(max(200, min(2 * classes, 1000)), most / classes)
    target = draw.rng.permutation(samples) % classes
    scores = draw.rng.standard_normal((samples, classes), draw.one_of([np.float32, np.float64], [0.75, 0.25]))
    scores[np.arange(samples), target] += 3
    return scores, target, f"{samples:,} x {classes:,} {scores.dtype} scores"
