"""How a collector reads a screen's products."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints


class Scaling(NamedTuple):
    """``gain[row] * product + mix[row] * addend[item]``, in their own type, is within ``bound[row]`` of y."""

    gain: NDArray[Any]
    mix: NDArray[Any]
    bound: Floats

    def take(self, rows: slice | Ints) -> "Scaling":
        return Scaling(self.gain[rows], self.mix[rows], self.bound[rows])
