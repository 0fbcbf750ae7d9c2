"""How a collector reads a screen's products."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats


class Terms(NamedTuple):
    """``gain[row] * product + mix[row] * addend[item]``, in their own type, is within ``bound[row]`` of y."""

    gain: NDArray[Any]
    mix: NDArray[Any]
    bound: Floats
