import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmetrics.backends.cpu.runtime import quicksort
from fastmetrics.primitives.run import Run

pytestmark = pytest.mark.kernels
TYPES = ["float32", "float64", "int32", "int64", "uint64"]


def values_of(rng, dtype, length, levels):
    """Drawn from so many `levels`, among which are the type's extremes."""
    if np.dtype(dtype).kind == "f":
        pool = np.append([np.inf, -np.inf, 0.0, -0.0, np.finfo(dtype).smallest_subnormal], rng.normal(size=levels))
    else:
        limits = np.iinfo(dtype)
        pool = np.append(np.array([limits.min, limits.max], dtype), rng.integers(limits.min, limits.max, levels, dtype))
    return rng.choice(rng.permutation(pool)[:levels], length).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_length_around_a_window(dtype):
    rng = np.random.default_rng(0)
    for length in range(1, 700):
        rows = values_of(rng, dtype, (2, length), 1000)
        wanted = np.sort(rows)
        quicksort.sort_rows(rows)
        np.testing.assert_array_equal(rows, wanted)


@given(
    st.sampled_from(TYPES),
    st.integers(0, 20_000),
    st.sampled_from([1, 2, 3, 50, 10**5]),
    st.sampled_from(["shuffled", "rising", "falling", "up and down"]),
    st.integers(0, 99),
)
def test_any_order_with_any_ties(dtype, length, levels, order, seed):
    shuffled = values_of(np.random.default_rng(seed), dtype, length, levels)
    rising = np.sort(shuffled)
    orders = {
        "shuffled": shuffled,
        "rising": rising,
        "falling": rising[::-1],
        "up and down": np.append(rising[::2], rising[1::2][::-1]),
    }
    fenced = np.pad(orders[order], 40, constant_values=7)
    quicksort.sort_rows(fenced[40:-40])
    np.testing.assert_array_equal(fenced, np.pad(rising, 40, constant_values=7))


@pytest.mark.parametrize("levels", [1, 2, 10**6])
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_threads_share_a_long_array(threads, levels):
    values = values_of(np.random.default_rng(1), "float32", 1_500_000, levels)
    parts = np.split(values, [1000])
    wanted = np.concatenate([np.sort(part) for part in parts])
    quicksort.sort_each(parts, Run(threads))
    np.testing.assert_array_equal(values, wanted)


def test_nan_neither_hangs_nor_reaches_outside():
    rng = np.random.default_rng(2)
    for share in (0.01, 0.5, 1):
        fenced = np.pad(np.where(rng.random(5000) < share, np.nan, rng.random(5000)), 40, constant_values=7)
        quicksort.sort_rows(fenced[40:-40])
        assert (np.flatnonzero(fenced == 7) == np.r_[:40, 5040:5080]).all()
