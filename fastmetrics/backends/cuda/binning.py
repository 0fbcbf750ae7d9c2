"""Pair counts: in shared-memory histograms for few classes, and straight into a copy of the matrix for many."""

import functools
import math
from typing import Any

import numpy as np

from fastmetrics.backends.cuda.device import BLOCK, MAX_TILE_ELEMENTS, Device, warp_blocks
from fastmetrics.core import gpu
from fastmetrics.core.arrays import Array, Ints, fetched
from fastmetrics.primitives.binning import Detail, Near, Pairs, pieces
from fastmetrics.primitives.run import Run, spans

SHARED, GLOBAL = range(2)
MAX_SHARED_CLASSES = 104
"""Their histogram fits the 48 KiB that every GPU gives a block."""
LEAST_THREAD_ROWS = 16


def count_pairs(
    device: Device, pairs: Pairs, matrix: Array | None, detail: Detail, run: Run
) -> tuple[Array, Ints | None]:
    xp = device.xp
    if matrix is None:
        with gpu.lasting():
            total = xp.zeros((pairs.classes, pairs.classes), np.int64)
    else:
        total = device.keep(matrix)
    shape = _shape_of(detail, pairs)
    report = xp.zeros(1 + math.prod(shape), np.int64)  # the fault and the detail, which come over together
    fault, details = report[:1], report[1:].reshape(shape)
    margins = details if detail == "images" else None
    labels = details if detail == "pixels" else None
    if isinstance(detail, Near):
        labels = xp.empty((2, pairs.target.size), np.int64)
    _count(device, pairs, total, margins, labels, fault, run)
    if isinstance(detail, Near) and pairs.target.size:
        _count_near(device, pairs, detail, labels, details)
    on_host = report.get()
    if on_host[0]:
        pairs.refuse()
    return total, None if detail == "none" else on_host[1:].reshape(shape)


def _shape_of(detail: Detail, pairs: Pairs) -> tuple[int, ...]:
    images = pairs.target.shape[0]
    if isinstance(detail, Near):
        return 3 + len(detail.reaches), images if pairs.target.size else 0
    return {"none": (0,), "images": (images, 3, pairs.classes), "pixels": (2, pairs.target.size)}[detail]


def _count_near(device: Device, pairs: Pairs, near: Near, labels: Array, out: Array) -> None:
    images = pairs.target.shape[0]
    sides = {"target": labels[0], "pred": labels[1], "images": images, "positions": pairs.target.size // images}
    rules = {"ignores": pairs.ignores_a_label, "ignore_index": pairs.ignore_index or 0}
    reaches = {"reaches": device.upload(np.array(near.reaches, np.int64)), "reach_count": len(near.reaches)}
    device.launch("count_near", warp_blocks(images), out=out.view(np.uint64), **sides, **rules, **reaches)


def count_columns(device: Device, pairs: Pairs, run: Run) -> Ints:
    samples, columns = pairs.target.shape
    cells = device.xp.zeros((columns, 2, 2), np.uint64)
    fault = device.xp.zeros(1, np.int64)
    least, most = pairs.score_range
    rules = {"threshold": pairs.threshold, "least": least, "most": most}
    rules |= {"ignores": pairs.ignores_a_label, "ignore_index": pairs.ignore_index or 0}
    for span in spans(samples, device.memory(run) // (48 * columns)):
        rows = span.stop - span.start
        ways = max(1, min(rows // LEAST_THREAD_ROWS, device.resident_blocks * BLOCK // columns))
        tile = {
            "target": _labels(device, pairs.target[span], label_type(pairs.target), fault),
            "scores": device.stored(pairs.pred[span], exactly=True),
        }
        sizes = {"rows": rows, "columns": columns, "ways": ways}
        device.launch(
            "count_columns", device.blocks_for(ways * columns), cells=cells, fault=fault, **tile, **sizes, **rules
        )
        run.advance(rows / samples)
    (is_refused,), counts = fetched(fault, cells)
    if is_refused:
        pairs.refuse()
    return counts.view(np.int64)


def _count(
    device: Device, pairs: Pairs, matrix: Array, margins: Array | None, labels: Array | None, fault: Array, run: Run
) -> None:
    """A kernel takes some array, and leaves it alone, in place of one that is not wanted."""
    if not pairs.target.size:
        return
    is_shared = pairs.classes <= MAX_SHARED_CLASSES
    cells = matrix.view(np.uint64)
    bins = {
        "classes": pairs.classes,
        "ignores": pairs.ignores_a_label,
        "ignore_index": pairs.ignore_index or 0,
        "destination": SHARED if is_shared else GLOBAL,
        "image_size": 0 if margins is None else pairs.target.size // len(margins),
        "matrix": cells,
        "margins": cells if margins is None else margins.view(np.uint64),
        "fault": fault,
        "keeps": labels is not None,
    }
    shared_bytes = 4 * pairs.classes**2 if is_shared else 0
    width = pairs.scores_a_pixel
    dtype = label_type(pairs.target, *([] if pairs.has_scores else [pairs.pred]))
    in_place = pairs.has_scores and device.in_place(pairs.pred)
    pixel_bytes = 0 if _is_ready(device, pairs.target, dtype) else 24
    if not (in_place or (not pairs.has_scores and _is_ready(device, pairs.pred, dtype))):
        pixel_bytes += 24 * width
    most = min(MAX_TILE_ELEMENTS, device.memory(run) // pixel_bytes) if pixel_bytes else MAX_TILE_ELEMENTS
    for pixels, index in pieces(pairs.target.shape, most):
        count = pixels.stop - pixels.start
        target = _labels(device, pairs.target[index], dtype, fault)
        piece = {
            "target": target,
            "pixels": count,
            "first_pixel": pixels.start,
            "kept_target": fault if labels is None else labels[0, pixels],
            "kept_pred": fault if labels is None else labels[1, pixels],
        }
        if not pairs.has_scores:
            pred = _labels(device, pairs.pred[index], dtype, fault)
            device.launch("count_labels", device.blocks_for(count // 8 + 1), shared_bytes, pred=pred, **piece, **bins)
        else:
            is_planar = in_place and pairs.class_axis is not None
            piece |= {
                "scores": device.stored(pairs.pred if in_place else pairs.classes_last[index], exactly=True),
                "first_score": pixels.start if in_place else 0,
                "width": width,
                "plane": math.prod(pairs.pred.shape[(pairs.class_axis or 0) + 1 :]) if is_planar else 1,
                "is_argmax": pairs.class_axis is not None,
                "threshold": pairs.threshold or 0,
            }
            least, greatest = pairs.score_range
            device.launch(
                "count_scores", device.blocks_for(count), shared_bytes, least=least, most=greatest, **piece, **bins
            )
        run.advance(count / pairs.target.size)


def label_type(*sides: Array) -> type[np.integer[Any]]:
    """The narrowest ``Label`` that holds them all. uint64 wraps, to labels that are never valid."""
    return _holding(*(side.dtype for side in sides))


@functools.cache
def _holding(*dtypes: np.dtype[Any]) -> type[np.integer[Any]]:
    fitting = (wide for wide in (np.uint8, np.int32) if all(np.can_cast(dtype, wide) for dtype in dtypes))
    return next(fitting, np.int64)


def _is_ready(device: Device, labels: Array, dtype: Any) -> bool:
    return device.holds(labels) and labels.dtype == dtype and labels.flags.c_contiguous and labels.data.ptr % 16 == 0


def _labels(device: Device, tile: Array, dtype: Any, fault: Array) -> Array:
    if tile.dtype.kind != "f":
        labels = device.upload(tile, dtype, streamed=True)
        return labels if labels.data.ptr % 16 == 0 else labels.copy()
    out = device.xp.empty(tile.size, np.int64)
    device.launch(
        "whole_labels", device.blocks_for(tile.size), labels=device.stored(tile), count=tile.size, out=out, fault=fault
    )
    return out
