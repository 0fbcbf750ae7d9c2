"""Awkward input for property tests. Hypothesis picks the kind of trouble and a seed, and NumPy fills in the values."""

import numpy as np
from hypothesis import strategies as st

from fastmetrics.core.arrays import BFloat16
from fastmetrics.primitives.ranking import ItemLists

rngs = st.integers(0, 2**32).map(np.random.default_rng)
ties = st.sampled_from(["index", "pessimistic", "optimistic"])
metrics = st.sampled_from(["dot", "cosine", "euclidean"])
layouts = st.sampled_from(["plain", "plain", "fortran", "strided", "reversed", "read-only", "swapped", "unaligned"])
executions = st.fixed_dictionaries(
    {"threads": st.sampled_from([1, 2, 3]), "memory_limit": st.sampled_from([None, None, 2**20, 2**16, 2**13])}
)
TROUBLES = ["none", "duplicates", "grid", "near ties", "collapsed", "offset", "huge factor", "skewed", "zeros"]
troubles = st.sampled_from(TROUBLES)
float_types = st.sampled_from(["float32", "float32", "float64", "float16", "bfloat16"])
number_types = st.one_of(float_types, st.sampled_from(["int8", "uint8", "int32", "int64", "uint64", "bool"]))


def typed(values, dtype):
    if dtype == "bfloat16":
        return BFloat16((np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16))
    if np.dtype(dtype).kind == "f":
        return np.asarray(values, dtype)
    return np.rint(np.clip(np.abs(values) if dtype[0] in "ub" else values, -100, 100)).astype(dtype)


def laid_out(array, layout):
    if isinstance(array, BFloat16):
        return BFloat16(laid_out(array.bits, "plain" if layout == "swapped" else layout))
    if layout == "fortran":
        return np.asfortranarray(array)
    if layout == "strided":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    if layout == "reversed":
        return array[::-1].copy()[::-1]
    if layout == "swapped":
        return array.astype(array.dtype.newbyteorder())
    if layout == "unaligned":
        return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    array = array.copy()
    array.flags.writeable = layout == "plain"
    return array


def vectors(rng, rows, width, trouble):
    """Values that every float type holds without overflow."""
    values = rng.standard_normal((rows, width))
    if trouble == "duplicates":
        return values[rng.integers(0, max(rows // 4, 1), rows)]
    if trouble == "grid":
        return np.rint(values)
    if trouble == "near ties":
        return values[rng.integers(0, min(rows, 3), rows)] * (1 + 1e-6 * rng.standard_normal((rows, width)))
    if trouble == "collapsed":
        return np.tile(values[:1], (rows, 1))
    if trouble == "offset":
        return 1000 + values
    if trouble == "huge factor":
        values[:, 0] *= 3000
    if trouble == "skewed":
        values *= np.exp(3 * rng.standard_normal((rows, 1))).clip(0, 3000)
    if trouble == "zeros":
        values[rng.random(rows) < 0.3] = 0
    return values


@st.composite
def embedding_sets(draw, metric, most_rows=14, most_items=330):
    """Queries and items that are valid under `metric`, of any type, layout and scale."""
    rng, width = draw(rngs), draw(st.sampled_from([1, 2, 3, 8, 17, 32, 33, 64, 70]))
    sides = []
    for rows in (draw(st.integers(1, most_rows)), draw(st.integers(1, most_items))):
        dtype, values = draw(number_types), vectors(rng, rows, width, draw(troubles))
        exponents = {"float32": [-41, -30, 0, 0, 0, 30], "float64": [-200, -160, -90, 0, 0, 0, 90]}.get(dtype, [0])
        exponents = [exponent for exponent in exponents if metric != "cosine" or exponent > -100]
        exponent = (
            rng.choice(exponents, (rows, 1)) if draw(st.integers(0, 4)) == 0 else draw(st.sampled_from(exponents))
        )
        array = typed(values * 10.0**exponent, dtype)
        if metric == "cosine":
            values = np.array(array, np.float64)
            values[~(np.linalg.norm(values, axis=1) > 1e-99), 0] = 1
            array = typed(values, dtype)
        sides.append(laid_out(array, draw(layouts)))
    return sides


def item_lists(rng, rows, items, most):
    """Rising lists of up to `most` distinct items, some of them empty."""
    lists = [np.sort(rng.permutation(items)[: rng.integers(0, most + 1)]) for _ in range(rows)]
    return ItemLists.of_lengths(np.array([len(each) for each in lists]), np.concatenate(lists))
