"""All that is measured of one case."""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.dispatch import HostBackend
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.shapes import Lattice
from fastmetrics.segmentation.masks import Masks
from fastmetrics.segmentation.objects import NO_OBJECT, ObjectCounts
from fastmetrics.segmentation.options import Options
from fastmetrics.segmentation.runs import LabelledRuns
from fastmetrics.segmentation.surfaces import SurfaceValues

OF_SURFACES = slice(len(SurfaceValues._fields))
OF_OBJECTS = slice(OF_SURFACES.stop, OF_SURFACES.stop + len(ObjectCounts._fields))
SPACING_STEPS = 10**4
"""Spacings count as the same data if their logarithms round to the same one of so many steps."""


class Case(NamedTuple):
    name: str | None
    geometry: Ints
    """Six integers that stand for its shape and spacing."""
    cells: Ints
    """See `LabelledRuns.cells`."""
    keys: Ints
    """Of the classes that are on either side: their places among the given classes, or else their labels."""
    values: Floats
    """keys x (`OF_SURFACES`, `OF_OBJECTS`). Those that were not asked for are 0."""


class _Class(NamedTuple):
    key: int
    name: str
    target: Ints
    pred: Ints
    """Its runs on each side."""


def measure(masks: Masks, name: str | None, options: Options, backend: HostBackend, run: Run) -> Case:
    members = options.members()
    with_zeros = any(0 in labels for labels in (members or {}).values())
    as_stored = LabelledRuns.of(backend, run.part(0.1), masks, options.ignore_index, with_zeros)
    runs = as_stored.as_foreground(options.ignore_index) if options.objects == "ids" else as_stored
    cells = runs.cells()
    classes = [] if options.metrics == ["overlap"] else _classes_in(runs, options)
    values = np.zeros((len(classes), OF_OBJECTS.stop))
    if "surface" in options.metrics and classes:
        values[:, OF_SURFACES] = _surfaces(runs, classes, masks.lattice, options, backend, run.part(0.9))
    for row, each in enumerate(classes if "objects" in options.metrics else ()):
        if options.objects == "ids":
            values[row, OF_OBJECTS] = _ids(as_stored, options)
        else:
            values[row, OF_OBJECTS] = _components(runs, each, masks.lattice, options, backend, run)
    return Case(name, _geometry(masks.lattice), cells, np.array([each.key for each in classes], np.int64), values)


def _classes_in(runs: LabelledRuns, options: Options) -> list[_Class]:
    if (members := options.members()) is None:
        listed = [
            (label, str(label), [label]) for label in runs.labels[runs.are_objects(options.ignore_index)].tolist()
        ]
    else:
        listed = [(key, name, labels) for key, (name, labels) in enumerate(members.items())]
    classes = (_Class(key, name, runs.having(0, labels), runs.having(1, labels)) for key, name, labels in listed)
    return [each for each in classes if len(each.target) or len(each.pred)]


def _surfaces(
    runs: LabelledRuns, classes: list[_Class], lattice: Lattice, options: Options, backend: HostBackend, run: Run
) -> list[SurfaceValues]:
    shared = [each for each in classes if len(each.target) and len(each.pred)]
    pairs = [(runs.shape.take(each.target, axis=0), runs.shape.take(each.pred, axis=0)) for each in shared]
    distances = backend.surface_distances(pairs, lattice, options.surface == "elements", run)
    found = {
        each.key: SurfaceValues.of(both, lattice, options.tolerance_of(each.name), options)
        for each, both in zip(shared, distances, strict=True)
    }
    return [found.get(each.key) or SurfaceValues.of_one_side(lattice, options) for each in classes]


def _components(
    runs: LabelledRuns, own: _Class, lattice: Lattice, options: Options, backend: HostBackend, run: Run
) -> ObjectCounts:
    both = np.sort(np.concatenate([own.target, own.pred]), kind="stable")
    either = both[np.append(True, both[1:] != both[:-1])]
    objects = np.full((2, len(either)), NO_OBJECT)
    for side, chosen in zip(objects, (own.target, own.pred), strict=True):
        side[either.searchsorted(chosen)] = backend.components(runs.shape.take(chosen, axis=0), lattice, run.part(0))
    return ObjectCounts.of(objects[0], objects[1], runs.lengths[either], options.min_object_size)


def _ids(runs: LabelledRuns, options: Options) -> ObjectCounts:
    objects = np.where(runs.are_objects(options.ignore_index), np.arange(len(runs.labels)), NO_OBJECT)
    return ObjectCounts.of(objects[runs.codes[0]], objects[runs.codes[1]], runs.lengths, options.min_object_size)


def _geometry(lattice: Lattice) -> Ints:
    """The same for any order of the axes."""
    steps = (round(math.log(step) * SPACING_STEPS) for step in lattice.spacing)
    return np.array(sorted(zip(lattice.shape, steps, strict=True)), np.int64).reshape(-1)
