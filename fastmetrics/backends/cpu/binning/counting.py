"""Pair counts. With few classes each task fills a histogram of its own; with many, one thread adds to the matrix."""

import math
import mmap
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.binning.predictions import Predictor
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import (
    bits,
    choose,
    convert,
    count_bits,
    lane_numbers,
    load,
    lowest_bit,
    prefetch,
    select,
    splat,
    store,
)
from fastmetrics.core.arrays import Array, Ints, to_host
from fastmetrics.primitives.binning import HITS, PREDICTIONS, TARGETS, Detail, Near, Pairs, Piece, pieces
from fastmetrics.primitives.run import Run, spans

MAX_PRIVATE_CLASSES = 512
MAX_COPIED_CLASSES = 32
"""Up to here a histogram has four copies in L1, so that neighbouring pixels do not wait on one counter."""
STEP = 64
MOST_RUNS = 20
MAX_STEP_CLASSES = 256
"""Their cells can be numbered in 16 bits."""
FEW_PIXELS = 2**12
PAGE_CELLS = 512
LEAST_MAPPED_CELLS = 2**22


class Bins(NamedTuple):
    """Pair (t, p) is counted in ``cells[t * classes + p]``, or in one of three copies `copy_stride` apart."""

    cells: Ints
    copy_stride: int
    classes: int
    ignores: bool
    ignore_index: int
    margins: Ints
    """images x 3 x classes, or no images."""
    step_cells: NDArray[np.uint16]
    step_words: NDArray[np.uint64]
    """A view of those, four to a word."""


def count_pairs(pairs: Pairs, matrix: Array | None, detail: Detail, run: Run) -> tuple[Array, Ints | None]:
    if isinstance(detail, Near):
        matrix, labels = count_pairs(pairs, matrix, "pixels", run)
        return matrix, None if labels is None else detail.of(pairs, labels)
    classes = pairs.classes
    pixels = pairs.target.size
    matrix = _blank_matrix(classes, pixels) if matrix is None else to_host(matrix)
    margins = np.zeros((pairs.target.shape[0] if detail == "images" else 0, 3, classes), np.int64)
    labels = np.empty((2, pixels), np.int64) if detail == "pixels" else None
    if pixels <= FEW_PIXELS and not pairs.has_scores:  # planning tasks would take longer than counting
        target = whole_labels(pairs, pairs.target)
        pred = whole_labels(pairs, pairs.pred)
        image_size = math.prod(pairs.target.shape[1:])
        _check(pairs, target, pred)
        _count_images(target, pred, 0, image_size, _bins(pairs, matrix, 0, margins))
        if labels is not None:
            labels[0] = target
            labels[1] = pred
    elif pixels:
        counter = _Counter(pairs, labels, run)
        cells = classes * classes
        private = classes <= MAX_PRIVATE_CLASSES and (classes <= MAX_COPIED_CLASSES or 16 * cells <= run.thread_memory)
        if private and cells <= max(pixels, FEW_PIXELS):
            matrix += counter.count_privately(margins)
        else:
            counter.count_into(matrix, margins)
    return matrix, margins if detail == "images" else labels


def _blank_matrix(classes: int, pixels: int) -> Ints:
    """NumPy asks for huge pages, so a few counts would make all of a large matrix real."""
    cells = classes * classes
    if cells < max(LEAST_MAPPED_CELLS, 2 * PAGE_CELLS * pixels):
        return np.zeros((classes, classes), np.int64)
    return np.frombuffer(mmap.mmap(-1, 8 * cells, access=mmap.ACCESS_COPY), np.int64).reshape(classes, classes)


class _Counter:
    def __init__(self, pairs: Pairs, labels: Ints | None, run: Run) -> None:
        self._pairs = pairs
        self._labels = labels
        self._run = run
        self._predictor = Predictor(pairs) if pairs.has_scores else None
        self._image_size = pairs.target.size // pairs.target.shape[0]
        width = pairs.scores_a_pixel
        most = min(
            tiles.MAX_STEP_ELEMENTS, max(pairs.target.size * width // (4 * run.threads), 2 * tiles.MIN_THREAD_ELEMENTS)
        )
        copy = min(tiles.MAX_COPY_ELEMENTS, run.thread_memory // 32)
        self._task_pixels = piece = max(1, most // width)
        if self._predictor:
            piece = min(piece, copy // width if self._predictor.copies else copy)
        elif not (_is_plain(pairs.target) and _is_plain(pairs.pred)):
            piece = min(piece, copy)
        self._pieces = list(pieces(pairs.target.shape, piece))

    def count_privately(self, margins: Ints) -> Ints:
        classes = self._pairs.classes
        lock = threading.Lock()
        copies = 4 if classes <= MAX_COPIED_CLASSES else 1
        total = np.zeros((classes, classes), np.int64)

        def work(task: slice) -> Iterator[float]:
            own = self._pieces[task]
            cells = np.zeros((copies, classes, classes), np.int64)
            first = own[0].pixels.start // self._image_size
            last = (own[-1].pixels.stop - 1) // self._image_size
            part = np.zeros_like(margins[first : last + 1])
            bins = _bins(self._pairs, cells, classes * classes if copies > 1 else 0, part)
            for piece in own:
                self._count(piece, self._predicted(piece), bins, first)
                yield 1 / len(own)
            with lock:
                total[:] += cells.sum(axis=0)
                margins[first : last + 1] += part

        run_tasks(work, list(spans(len(self._pieces), self._task_pixels // self._pieces[0].pixels.stop)), self._run)
        return total

    def count_into(self, matrix: Ints, margins: Ints) -> None:
        """A first pass on all threads finds any fault before the matrix is touched."""
        predicted = {}

        def check(piece: Piece) -> None:
            labels = self._predicted(piece)
            _check(self._pairs, whole_labels(self._pairs, self._pairs.target[piece.key]), labels)
            if self._predictor:
                predicted[piece.pixels.start] = labels

        run_tasks(check, self._pieces, self._run)
        bins = _bins(self._pairs, matrix, 0, margins)
        for piece in self._pieces:
            self._count(piece, predicted[piece.pixels.start] if self._predictor else self._predicted(piece), bins, 0)

    def _predicted(self, piece: Piece) -> NDArray[Any]:
        if self._predictor:
            return tiles.readable(self._predictor.predict(*piece), np.int32)
        return whole_labels(self._pairs, self._pairs.pred[piece.key])

    def _count(self, piece: Piece, pred: NDArray[Any], bins: Bins, first_image: int) -> None:
        first_pixel = piece.pixels.start - first_image * self._image_size
        target = whole_labels(self._pairs, self._pairs.target[piece.key])
        if not _count_images(target, pred, first_pixel, self._image_size, bins):
            self._pairs.refuse()
        if self._labels is not None:
            self._labels[0, piece.pixels] = target
            self._labels[1, piece.pixels] = pred


def _bins(pairs: Pairs, cells: Ints, copy_stride: int, margins: Ints) -> Bins:
    classes = pairs.classes
    ignoring = (pairs.ignores_a_label, pairs.ignore_index or 0)
    step_cells = np.empty(STEP, np.uint16)
    return Bins(cells.reshape(-1), copy_stride, classes, *ignoring, margins, step_cells, step_cells.view(np.uint64))


def _check(pairs: Pairs, target: NDArray[Any], pred: NDArray[Any]) -> None:
    if not _are_in_range(target, pred, pairs.classes, pairs.ignores_a_label, pairs.ignore_index or 0):
        pairs.refuse()


def whole_labels(pairs: Pairs, tile: Array) -> NDArray[Any]:
    if tile.dtype.kind != "f":
        # Not a view for booleans, whose bytes may be anything but 0 when true, as Pillow's are.
        return tiles.readable(tile, np.uint8 if tile.dtype == bool else tile.dtype.newbyteorder("=")).reshape(-1)
    whole = np.empty(tile.size, np.int64)
    if not _to_integers(tiles.readable(tile, tiles.float_type(tile)).reshape(-1), whole):
        pairs.refuse()
    return tiles.readable(whole, np.int64)


def _is_plain(labels: Array) -> bool:
    return labels.dtype.kind in "iu" and tiles.in_place(labels, labels.dtype.newbyteorder("="))


@kernel
def _are_in_range(target: Array, pred: Array, classes: int, ignores: bool, ignore_index: int) -> bool:
    sound = True
    for at in range(len(target)):
        row, column = np.int64(target[at]), np.int64(pred[at])
        sound &= (ignores & (row == ignore_index)) | (max(np.uint64(row), np.uint64(column)) < np.uint64(classes))
    return sound


@kernel
def _to_integers(floats: Array, out: Ints) -> bool:
    """Whether all are whole. Huge ones become a label that is never valid."""
    whole = True
    for at in range(len(floats)):
        value = np.float64(floats[at])
        whole &= value - np.floor(value) == 0
        out[at] = np.int64(value) if abs(value) < 2.0**63 else -(2**63)
    return whole


@helper
def _add(bins: Bins, image: int, target: Any, pred: Any, count: int) -> bool:
    """Count a pair without a branch on whether it is ignored; false if a label is out of range."""
    ignored = bins.ignores & (np.int64(target) == bins.ignore_index)
    row = np.uint64(choose(ignored, 0, np.int64(target)))
    column = np.uint64(choose(ignored, 0, np.int64(pred)))
    if max(row, column) >= np.uint64(bins.classes):
        return False
    count = choose(ignored, 0, count)
    bins.cells[row * np.uint64(bins.classes) + column] += count
    if len(bins.margins):
        bins.margins[image, HITS, row] += count * (row == column)
        bins.margins[image, TARGETS, row] += count
        bins.margins[image, PREDICTIONS, column] += count
    return True


@helper
def _is_a_class(labels: Any, like: Array, classes: int) -> Any:
    """Only int8 can be too narrow for the last class. With ``np.iinfo``, loading the kernel would import SciPy."""
    last = like.dtype.type(classes - 1 if like.dtype.type(classes - 1) == classes - 1 else 127)
    return (labels >= splat(like.dtype.type(0), STEP)) & (labels <= splat(last, STEP))


@helper
def _add_step(bins: Bins, target: Array, pred: Array, at: int) -> bool:
    """Count `STEP` pixels whose cells are worked out as vectors; false, and nothing counted, if any is out of range.

    Labels are checked in their own type, and cells are 16 bits, so that few registers hold them all.
    """
    rows, columns = load(target, at, STEP), load(pred, at, STEP)
    sound = _is_a_class(rows, target, bins.classes) & _is_a_class(columns, pred, bins.classes)
    can_occur = bins.ignores & (np.int64(target.dtype.type(bins.ignore_index)) == bins.ignore_index)
    counted = (rows != splat(target.dtype.type(bins.ignore_index), STEP)) | (
        splat(np.int8(can_occur), STEP) == splat(np.int8(0), STEP)
    )
    copies = convert(lane_numbers(STEP), np.uint16) & splat(np.uint16(3), STEP)
    cells = convert(rows, np.uint16) * splat(np.uint16(bins.classes), STEP) + convert(columns, np.uint16)
    cells += copies * splat(np.uint16(bins.copy_stride), STEP)
    store(bins.step_cells, 0, select(counted, cells, splat(np.uint16(0), STEP)))
    ignored = ~bits(counted)  # a mask that is kept past a branch would be taken apart lane by lane
    if ~(ignored | bits(sound)):
        return False
    words = bins.step_words
    for first in range(0, STEP // 4, 4):  # a load may have to wait for earlier stores, so sixteen cells come at once
        for word in (words[first], words[first + 1], words[first + 2], words[first + 3]):
            for shift in range(0, 64, 16):
                bins.cells[(word >> np.uint64(shift)) & np.uint64(0xFFFF)] += 1
    bins.cells[0] -= count_bits(ignored)
    return True


@helper
def _count_span(target: Array, pred: Array, at: int, stop: int, image: int, bins: Bins) -> bool:
    begun = at  # where the run that is not counted yet began
    while at < stop:
        _prefetch_ahead(target, at)
        _prefetch_ahead(pred, at)
        ends = -1  # the pixels that differ from the next
        if at + STEP < stop:
            ends = bits(
                (load(target, at, STEP) != load(target, at + 1, STEP))
                | (load(pred, at, STEP) != load(pred, at + 1, STEP))
            )
        if count_bits(ends) > MOST_RUNS:
            if not _add(bins, image, target[np.uint64(at)], pred[np.uint64(at)], at - begun):
                return False
            begun = min(at + STEP, stop)
            if (
                begun - at < STEP
                or len(bins.margins)
                or bins.classes > MAX_STEP_CLASSES
                or not _add_step(bins, target, pred, at)
            ):
                for pixel in range(at, begun):
                    if not _add(bins, image, target[np.uint64(pixel)], pred[np.uint64(pixel)], 1):
                        return False
        else:
            while ends:
                last = at + lowest_bit(ends)
                ends &= ends - 1
                if not _add(bins, image, target[np.uint64(last)], pred[np.uint64(last)], last + 1 - begun):
                    return False
                begun = last + 1
        at += STEP
    return True


@helper
def _prefetch_ahead(labels: Array, at: int) -> None:
    for line in range(0, STEP, 64 // labels.itemsize):
        prefetch(labels, at + line + 2048 // labels.itemsize)


@kernel
def _count_images(target: Array, pred: Array, first_pixel: int, image_size: int, bins: Bins) -> bool:
    """Count flat labels, which start at `first_pixel` of consecutive images; false if a label is out of range.

    Masks are mostly runs of one pair, and a run is counted once, at its last pixel. Where runs are short, and always
    in the last step, each pixel is counted alone.
    """
    at = 0
    while at < len(target):
        image = (first_pixel + at) // image_size
        stop = min((image + 1) * image_size - first_pixel, len(target)) if len(bins.margins) else len(target)
        if not _count_span(target, pred, at, stop, image, bins):
            return False
        at = stop
    return True
