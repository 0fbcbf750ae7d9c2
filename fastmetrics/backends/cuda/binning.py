"""Pair counts: in shared-memory histograms for few classes, and straight into the matrix, after a dry run, for many."""

import math
from typing import Any

import numpy as np

from fastmetrics.backends.cuda.device import BLOCK, MAX_TILE_ELEMENTS, Device
from fastmetrics.core import gpu
from fastmetrics.core.arrays import Array, Ints, fetched
from fastmetrics.primitives.binning import Detail, Pairs, pieces
from fastmetrics.primitives.run import Run, spans

NOWHERE, SHARED, GLOBAL = range(3)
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
    margins = xp.zeros((pairs.target.shape[0] if detail == "images" else 0, 3, pairs.classes), np.int64)
    labels = xp.empty((2, pairs.target.size if detail == "pixels" else 0), np.int64)
    fault = xp.zeros(1, np.int64)
    _count(device, pairs, SHARED if pairs.classes <= MAX_SHARED_CLASSES else GLOBAL, total, margins, labels, fault, run)
    (is_refused,), *details = fetched(fault, *{"none": [], "images": [margins], "pixels": [labels]}[detail])
    if is_refused:
        pairs.refuse()
    return total, details[0] if details else None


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
            "target": _labels(device, pairs.target[span], _label_type(pairs.target), fault),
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
    device: Device, pairs: Pairs, destination: int, matrix: Array, margins: Array, labels: Array, fault: Array, run: Run
) -> None:
    if not pairs.target.size:
        return
    ignored = pairs.ignore_index
    bins = {
        "classes": pairs.classes,
        "ignores": pairs.ignores_a_label,
        "ignore_index": ignored or 0,
        "destination": destination,
        "image_size": pairs.target.size // len(margins) if len(margins) else 0,
        "matrix": matrix.view(np.uint64),
        "margins": margins.view(np.uint64),
        "fault": fault,
    }
    shared_bytes = 4 * pairs.classes**2 if destination == SHARED else 0
    width = pairs.scores_a_pixel
    label_type = _label_type(pairs.target, *([] if pairs.has_scores else [pairs.pred]))
    in_place = pairs.has_scores and device.in_place(pairs.pred)
    pixel_bytes = 0 if _is_ready(device, pairs.target, label_type) else 24
    if not (in_place or (not pairs.has_scores and _is_ready(device, pairs.pred, label_type))):
        pixel_bytes += 24 * width
    most = min(MAX_TILE_ELEMENTS, device.memory(run) // pixel_bytes) if pixel_bytes else MAX_TILE_ELEMENTS
    for pixels, index in pieces(pairs.target.shape, most):
        count = pixels.stop - pixels.start
        target = _labels(device, pairs.target[index], label_type, fault)
        piece = {
            "target": target,
            "pixels": count,
            "first_pixel": pixels.start,
        }
        if not pairs.has_scores:
            pred = _labels(device, pairs.pred[index], label_type, fault)
            device.launch("count_labels", device.blocks_for(count // 8 + 1), shared_bytes, pred=pred, **piece, **bins)
            if labels.size:
                labels[0, pixels] = target.reshape(-1)
                labels[1, pixels] = pred.reshape(-1)
        else:
            is_planar = in_place and pairs.class_axis is not None
            piece |= {
                "scores": device.stored(pairs.pred if in_place else pairs.classes_last[index], exactly=True),
                "first_score": pixels.start if in_place else 0,
                "width": width,
                "plane": math.prod(pairs.pred.shape[(pairs.class_axis or 0) + 1 :]) if is_planar else 1,
                "is_argmax": pairs.class_axis is not None,
                "threshold": pairs.threshold or 0,
                "keeps": bool(labels.size),
                "kept_target": labels[0, pixels],
                "kept_pred": labels[1, pixels],
            }
            least, greatest = pairs.score_range
            device.launch(
                "count_scores", device.blocks_for(count), shared_bytes, least=least, most=greatest, **piece, **bins
            )
        run.advance(count / pairs.target.size)


def _label_type(*sides: Array) -> type[np.integer[Any]]:
    """The narrowest ``Label`` that holds them all. uint64 wraps, to labels that are never valid."""
    fitting = (dtype for dtype in (np.uint8, np.int32) if all(np.can_cast(side.dtype, dtype) for side in sides))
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
