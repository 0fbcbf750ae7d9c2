"""KID from float32 products must stay within 1e-8 of its float64 value."""

from unittest import mock

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.cpu import kernel_sums

pytestmark = pytest.mark.kernels


@pytest.fixture(autouse=True)
def even_small_jobs_use_float32(monkeypatch):
    monkeypatch.setattr(kernel_sums, "LEAST_FLOAT32_TERMS", 0)


def usual(rng, rows, width):
    return np.maximum(0.4 * rng.standard_normal((rows, width), np.float32) + 0.2, 0)


def with_an_outlier(rng, rows, width):
    features = usual(rng, rows, width)
    features[-1] *= 30
    return features


def with_a_few_copies(rng, rows, width):
    features = usual(rng, rows, width)
    features[-rows // 20 :] = 2 * features[0]
    return features


KINDS = {
    "usual": usual,
    "float64": lambda *given: usual(*given).astype(np.float64) * (1 + 1e-9),
    "float16": lambda *given: usual(*given).astype(np.float16),
    "far from zero": lambda *given: usual(*given) + 3,
    "large": lambda *given: 8 * usual(*given) - 2,
    "one row": lambda rng, rows, width: usual(rng, 1, width).repeat(rows, axis=0),
    "two rows": lambda rng, rows, width: 2 * usual(rng, 2, width)[rng.integers(0, 2, rows)],
    "ten rows": lambda rng, rows, width: 2 * usual(rng, 10, width)[rng.integers(0, 10, rows)],
    "two rows in turn": lambda rng, rows, width: 2 * usual(rng, 2, width)[np.arange(rows) * 2 // rows],
    "a few copies": with_a_few_copies,
    "an outlier": with_an_outlier,
}


def kid(sides, subsets, **how):
    return fm.generative.from_features(*sides, metrics="kid", kid_subsets=subsets, kid_subset_size=300, **how).kid


@pytest.mark.parametrize("subsets", [1, None])
@pytest.mark.parametrize("width", [7, 500])
@pytest.mark.parametrize("kind", KINDS)
def test_kid_is_close_to_the_float64_value(kind, width, subsets):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        sides = KINDS[kind](rng, 400, width), KINDS[kind](rng, 1400, width)
        wanted = kid(sides, subsets, backend="reference")
        assert kid(sides, subsets, backend="cpu") == pytest.approx(wanted, abs=1e-8, rel=1e-12)


def test_usual_features_need_no_float64_product(rng):
    with mock.patch.object(kernel_sums, "_sum_cubes", wraps=kernel_sums._sum_cubes) as summed:
        kid([usual(rng, 400, 500) for _ in range(2)], 3, backend="cpu")
    assert {call.args[0].dtype.name for call in summed.call_args_list} == {"float32"}


def test_features_that_float32_cannot_square(rng):
    sides = [1e20 * usual(rng, 400, 20).astype(np.float64) for _ in range(2)]
    assert kid(sides, 1, backend="cpu") == pytest.approx(kid(sides, 1, backend="reference"), rel=1e-9)
