"""A confusion matrix that batches add to."""

import numpy as np

from fastmetrics.core.arrays import Array, ArrayLike, Ints, to_host
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend
from fastmetrics.dispatch.masking import kept_parts
from fastmetrics.primitives.binning import Detail, Pairs
from fastmetrics.primitives.run import Run
from fastmetrics.results.states import State, saved_array


class Counts:
    """The matrix stays on the device that last counted into it. It can be gigabytes, so it is copied only to change."""

    def __init__(self) -> None:
        self._matrix: Array | None = None
        self._lent = False

    @property
    def has_begun(self) -> bool:
        return self._matrix is not None

    def plus(
        self, backend: Backend, run: Run, pairs: Pairs, mask: ArrayLike | None, detail: Detail = "none"
    ) -> tuple["Counts", list[Ints]]:
        """The counts with the images that `mask` keeps, and their `detail`, in parts.

        These counts must not be used after it has returned, since a backend on the host changes the matrix in place.
        """
        self._check_classes(pairs.classes)
        matrix = self._matrix.copy() if self._lent and self._matrix is not None else self._matrix  # on the host
        total = Counts()
        if mask is None:
            total._matrix, details = backend.count_pairs(pairs, matrix, detail, run)
            parts = [details]
        else:
            total._matrix, parts = _count_kept(backend, run, pairs, mask, matrix, detail)
        return total, [part for part in parts if part is not None]

    def absorb(self, other: "Counts") -> None:
        if other._matrix is not None:
            self.add_matrix(to_host(other._matrix))

    def add_matrix(self, matrix: Ints) -> None:
        self._check_classes(len(matrix))
        self._matrix = matrix + (0 if self._matrix is None else to_host(self._matrix))
        self._lent = False

    def lend(self) -> Ints:
        """The matrix on the host, which later batches leave alone. It has no classes before the first batch."""
        if self._matrix is None:
            return np.zeros((0, 0), np.int64)
        matrix = to_host(self._matrix).view()
        matrix.flags.writeable = False
        self._lent = isinstance(self._matrix, np.ndarray)
        return matrix

    def state(self) -> State:
        return {"matrix": None if self._matrix is None else self.lend()}

    def restore(self, state: State, classes: int | None) -> None:
        if state["matrix"] is not None:
            side = classes or len(state["matrix"])
            self._matrix = saved_array(state, "matrix", np.int64, (side, side))

    def _check_classes(self, classes: int) -> None:
        if self._matrix is not None and len(self._matrix) != classes:
            raise InputError(f"scores has {classes:,} classes, but earlier batches had {len(self._matrix):,}")


def _count_kept(
    backend: Backend, run: Run, pairs: Pairs, mask: ArrayLike, matrix: Array | None, detail: Detail
) -> tuple[Array, list[Ints | None]]:
    """A part at a time. If one is refused, the earlier ones are taken off a matrix that changed in place."""
    counted = []
    details = []
    try:
        for images, part in kept_parts(mask, [pairs.target, pairs.pred], run):
            matrix, own = backend.count_pairs(pairs.take_images(images), matrix, detail, part)
            counted.append(images)
            details.append(own)
    except ValueError:
        for images in counted if backend.ON_HOST else ():
            matrix -= backend.count_pairs(pairs.take_images(images), None, "none", run.part(0))[0]
        raise
    return matrix, details
