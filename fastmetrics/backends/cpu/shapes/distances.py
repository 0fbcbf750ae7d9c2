"""From each point of a surface to the nearest of another, by a tree of boxes.

A vector of neighbouring points goes down the tree together. A box is passed over if it is no nearer to any of them than
a point that was found. Its distance is rounded by the same steps as a point's, so that never loses a nearer one.
"""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import bits, convert, load, select, splat, store, total
from fastmetrics.backends.cpu.shapes.surfaces import Canvas, coordinate, points_of
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import Run, spans
from fastmetrics.primitives.shapes import Distances, Lattice, Shape

LEAF_POINTS = 16
POINTS_A_TASK = 2**14
DEEPEST = 64
"""Each level parts its points by another bit."""
LOW, HIGH, FIRST, STOP, CHILD = 0, 3, 6, 7, 8
"""The columns of a node. The second child follows the first, and a leaf has 0."""
NANOSECONDS_A_RUN = 150


class _Surface(NamedTuple):
    places: NDArray[np.float32]
    """3 x points, with the axes in the order of the sum. The last point is repeated to fill a vector."""
    nodes: NDArray[np.int32]
    distances: Distances
    """Still to be filled in."""


def surface_distances(
    pairs: Sequence[tuple[Shape, Shape]], lattice: Lattice, of_elements: bool, run: Run
) -> list[tuple[Distances, Distances]]:
    shapes = [shape for pair in pairs for shape in pair]
    run = costs.with_useful_threads(run, NANOSECONDS_A_RUN * sum(map(len, shapes)))
    spacing = lattice.spacing[::-1] if lattice.is_reversed else lattice.spacing
    surfaces: dict[int, _Surface] = {}
    own = threading.local()

    def trace(number: int) -> None:
        if not hasattr(own, "canvas"):
            own.canvas = Canvas.of(lattice)
        surfaces[number] = _surface_of(points_of(shapes[number], own.canvas, of_elements), lattice, of_elements)

    def search(task: tuple[int, slice]) -> None:
        number, span = task
        ours, theirs = surfaces[number], surfaces[number ^ 1]
        scratch = np.empty(DEEPEST, np.int64), np.empty(LANES)
        _search(ours.places, span.start, theirs.places, theirs.nodes, spacing, *scratch, ours.distances.lengths[span])

    run_tasks(trace, range(len(shapes)), run.with_threads_of(lattice.size // 8 + 1).part(0.3))
    tasks = [
        (number, span)
        for number, each in surfaces.items()
        for span in spans(len(each.distances.lengths), POINTS_A_TASK)
    ]
    run_tasks(search, tasks, run.part(0.7))
    return [(surfaces[number].distances, surfaces[number + 1].distances) for number in range(0, len(shapes), 2)]


def _surface_of(points: Ints, lattice: Lattice, of_elements: bool) -> _Surface:
    places = np.empty((3, len(points) + LANES), np.float32)
    nodes = np.empty((len(points) // 3 + 1, CHILD + 1), np.int32)
    _plant(points, lattice.is_reversed, places, nodes)
    return _Surface(places, nodes, Distances(np.empty(len(points)), points.astype(np.uint8) if of_elements else None))


@helper
def _middle(points: Ints, first: int, stop: int) -> int:
    """The first point with a 1 in the highest bit in which these differ. No point is there twice."""
    low, high = first, stop - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if points[middle] ^ points[first] < points[middle] ^ points[stop - 1]:
            low = middle
        else:
            high = middle
    return high


@kernel
def _plant(points: Ints, is_reversed: bool, places: NDArray[Any], nodes: NDArray[Any]) -> None:
    """Rising points -> their coordinates and their tree. Nodes are cut level by level, for as long as there is room."""
    for axis in range(3):
        line = places[2 - axis if is_reversed else axis]
        for point in range(len(points)):
            line[point] = coordinate(points[point], axis)
        for point in range(len(points), len(line)):
            line[point] = line[point - 1]

    nodes[0, FIRST], nodes[0, STOP] = 0, len(points)
    node, count = 0, 1
    while node < count:
        first, stop = nodes[node, FIRST], nodes[node, STOP]
        nodes[node, CHILD] = 0
        if stop - first > LEAF_POINTS and count + 2 <= len(nodes):
            nodes[node, CHILD] = count
            nodes[count, FIRST], nodes[count + 1, STOP] = first, stop
            nodes[count, STOP] = nodes[count + 1, FIRST] = _middle(points, first, stop)
            count += 2
        node += 1

    for node in range(count - 1, -1, -1):
        child = nodes[node, CHILD]
        for axis in range(3):
            low = high = np.int32(places[axis, nodes[node, FIRST]])
            for part in range(child, child + 2) if child else range(nodes[node, FIRST], nodes[node, STOP]):
                least = nodes[part, LOW + axis] if child else np.int32(places[axis, part])
                most = nodes[part, HIGH + axis] if child else least
                low, high = (least if least < low else low), (most if most > high else high)
            nodes[node, LOW + axis], nodes[node, HIGH + axis] = low, high


@helper
def _square(steps: Any, spacing: float) -> Any:
    length = steps * splat(spacing, LANES)
    return length * length


@helper
def _steps_to_box(along: Any, nodes: NDArray[Any], node: int, axis: int) -> Any:
    low, high = splat(np.float64(nodes[node, LOW + axis]), LANES), splat(np.float64(nodes[node, HIGH + axis]), LANES)
    raised = select(along > low, along, low)
    return along - select(raised < high, raised, high)


@helper
def _to_box(a: Any, b: Any, c: Any, nodes: NDArray[Any], node: int, spacing: Any) -> Any:
    across = _square(_steps_to_box(a, nodes, node, 0), spacing[0]) + _square(
        _steps_to_box(b, nodes, node, 1), spacing[1]
    )
    return across + _square(_steps_to_box(c, nodes, node, 2), spacing[2])


@helper
def _to_point(a: Any, b: Any, c: Any, places: NDArray[Any], point: int, spacing: Any) -> Any:
    across = _square(a - splat(np.float64(places[0, point]), LANES), spacing[0])
    across += _square(b - splat(np.float64(places[1, point]), LANES), spacing[1])
    return across + _square(c - splat(np.float64(places[2, point]), LANES), spacing[2])


@kernel
def _search(
    ours: NDArray[Any],
    first: int,
    theirs: NDArray[Any],
    nodes: NDArray[Any],
    spacing: Any,
    waiting: Ints,
    lanes: Floats,
    out: Floats,
) -> None:
    """The distances of our points from the `first` on. The nearer child is searched first, and the other waits."""
    for start in range(0, len(out), LANES):
        a = convert(load(ours, first + start, LANES), np.float64)
        b = convert(load(ours, ours.shape[1] + first + start, LANES), np.float64)
        c = convert(load(ours, 2 * ours.shape[1] + first + start, LANES), np.float64)
        best = splat(np.inf, LANES)
        waiting[0] = 0
        count = 1
        while count:
            count -= 1
            node = waiting[count]
            to_node = _to_box(a, b, c, nodes, np.uint64(node), spacing)
            while bits(to_node < best):
                child = np.uint64(nodes[node, CHILD])
                if not child:
                    for point in range(nodes[node, FIRST], nodes[node, STOP]):
                        squares = _to_point(a, b, c, theirs, np.uint64(point), spacing)
                        best = select(squares < best, squares, best)
                    break
                to_first = _to_box(a, b, c, nodes, child, spacing)
                to_second = _to_box(a, b, c, nodes, child + np.uint64(1), spacing)
                is_second_nearer = total(to_second - to_first) < 0
                node = np.int64(child) + is_second_nearer
                to_node = to_second if is_second_nearer else to_first
                waiting[count] = np.int64(child) + 1 - is_second_nearer
                count += bits((to_first if is_second_nearer else to_second) < best) != 0
        store(lanes, 0, best)
        for lane in range(LANES if start + LANES < len(out) else len(out) - start):
            out[start + lane] = np.sqrt(lanes[lane])
