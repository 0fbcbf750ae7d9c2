"""How far each screen can be from the truth, and why.

Bounds are on the y of `centring`, for one row and any item. u is a type's unit roundoff, and d the width. Underflow
is far below u, as y is of order 1.
"""

from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats

INT16_PEAK = 32767
CODES_ROUNDING = 1e-5
"""Covers, relative to a vector's length, every float32 rounding between the true score and a top-k floor."""
BIAS_ROUNDING = 2.0**-50
"""Covers, relative to a bias, adding it in float64 to both a listed item's true score and its screened one."""


def float64_noise(width: int) -> float:
    """What float64 loses in the true score and in centring, as a share of the largest term of a score.

    The true score, the offset and the addend are sums of d products. Together they are off by at most 3 d u of that
    term, in any order. The steps that are taken once add under 30 u.
    """
    return 4 * (width + 16) * 2.0**-53


def of_floats(depth: int, dtype: Any, gain: Floats) -> Floats:
    """For a matrix product in `dtype`. The `depth` d is the width, unless the sum is known to be made in parts.

    In any order, with or without fused multiply-add, a sum of d products of rounded unit vectors is off by at most
    (d + 2) u / (1 - (d + 2) u); 1.1 covers the divisor up to the widest embedding. Gain, mix, addend and their sum
    take, with the scaling of both vectors, at most 24 u more.
    """
    roundoff = float(np.finfo(dtype).eps) / 2
    return (1.1 * (depth + 2) * gain + 24) * roundoff


def of_int16(width: int, misses: Floats, magnitudes: Floats, gain: Floats) -> Floats:
    """For exact products of codes, given each query's ``|A - A'|`` and ``sum|A|`` as float32 measured them.

    With A' and B' the decoded vectors, ``|A.B - A'.B'| <= |A - A'| |B| + sum|A'| max|B - B'|``, and the last factor is
    half a step. 1.01 covers the measuring, and 16 u the float32 steps before and after.
    """
    misses = 1.01 * misses
    decoded_magnitudes = 1.01 * magnitudes + np.sqrt(width) * misses
    return (misses + decoded_magnitudes * 0.5 / INT16_PEAK) * gain + 16 * 2.0**-24


def of_codes(query_length: Any, query_miss: Any, item_length: Any, item_miss: Any) -> Any:
    """For exact products of codes of U and V, which carry the addend. Kernels compile this function too.

    With U' and V' the decoded vectors, Cauchy-Schwarz gives ``|U.V - U'.V'| <= |U| |V - V'| + |U - U'| |V'|``. All four
    lengths are measured, and padded by `padded_length` and `padded_miss`.
    """
    return query_length * item_miss + query_miss * (item_length + item_miss)


def padded_length(measured: Floats) -> Floats:
    return measured * (1 + CODES_ROUNDING)


def padded_miss(measured: Floats, length: Floats) -> Floats:
    return 1.01 * measured + CODES_ROUNDING * length


def of_listed(width: int, misses: Floats) -> Floats:
    """On the cosines of an item's int8 codes with float32 unit queries.

    ``|q.g - q.g'| <= |g - g'|``, which is measured. The codes are up to twice as long as g, so float32 rounding adds
    2 (d + 8) u at most.
    """
    return 1.1 * (misses + (width + 8) * 2.0**-23)
