"""TAR at FAR, against sorting every pair."""

import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

import fastmetrics as fm
from fastmetrics.backends import cpu
from fastmetrics.verification import thresholds
from tests import generators as gen
from tests.backends.test_cuda_kernels import true_scores

RATES = ("0.00001", "0.001", "0.01", "0.29", "0.9")


def by_sorting(scores, is_genuine):
    impostors = np.sort(scores[~is_genuine])[::-1] + 0.0  # zero has no sign in a result
    places = {float(rate): math.floor(Fraction(rate) * len(impostors)) for rate in RATES}
    threshold = {rate: impostors[place] if place else np.nan for rate, place in places.items()}
    tar = {rate: np.mean(scores[is_genuine] > value) if places[rate] else np.nan for rate, value in threshold.items()}
    return {"tar": tar, "threshold": threshold, "genuine": is_genuine.sum(), "impostors": len(impostors)}


def assert_equal_to_sorting(result, scores, ids, cams, counted=True):
    is_same = ids[0][:, None] == ids[1]
    counted = counted & (ids[0][:, None] != -1) & (ids[1] != -1) & ~(is_same & (cams[0][:, None] == cams[1]))
    wanted = by_sorting(scores[counted], is_same[counted])
    np.testing.assert_equal({name: getattr(result, name) for name in wanted}, wanted)


def test_a_worked_case(backend):
    gallery, ids = np.array([[9.0], [8], [7], [7], [5], [4], [1]]), [2, 1, 2, 1, 2, 1, 2]
    result = fm.verification.from_embeddings(
        [[1.0]], gallery, [1], ids, far=[0.1, 0.25, 0.5], metric="dot", backend=backend
    )
    np.testing.assert_equal(result.threshold, {0.1: np.nan, 0.25: 7, 0.5: 5})
    np.testing.assert_equal(result.tar, {0.1: np.nan, 0.25: 1 / 3, 0.5: 2 / 3})
    assert (result.genuine, result.impostors) == (3, 4)


@given(st.data(), gen.metrics, gen.rngs, gen.executions, st.sampled_from([4.5, 0.0]), st.sampled_from([64, 2**14]))
def test_thresholds_are_those_of_the_true_scores(fast, data, metric, rng, execution, deviations, cells):
    """Also where the sample misleads, and where a band holds too many scores to keep."""
    queries, items = data.draw(gen.embedding_sets(metric).filter(lambda sides: len(sides[1]) > 2))
    ids, cams = ([rng.integers(-1, 4, len(side)) for side in (queries, items)] for _ in range(2))
    ids[0][0], ids[1][:3], cams[1][:2] = 0, (0, 0, 1), (7, 8)
    options = {"far": [*map(float, RATES)], "metric": metric, "backend": fast.backend, **execution}
    with mock.patch.multiple(thresholds, FEW_PAIRS=32, DEVIATIONS=deviations, LEAST_CELLS=cells):
        result = fm.verification.from_embeddings(fast.put(queries), fast.put(items), *ids, *cams, **options)
        assert_equal_to_sorting(result, true_scores(queries, items, metric), ids, cams)
        few = slice(330 if fast.name == "cpu" else 40)
        rows, own_ids, own_cams = items[few], ids[1][few], cams[1][few]
        result = fm.verification.all_pairs(fast.put(rows), own_ids, own_cams, **options)
        is_later = np.triu(np.ones((len(rows), len(rows)), bool), 1)
        assert_equal_to_sorting(result, true_scores(rows, rows, metric), [own_ids] * 2, [own_cams] * 2, is_later)


@pytest.mark.kernels
@pytest.mark.parametrize("trouble", ["none", "offset", "grid", "collapsed"])
@pytest.mark.parametrize(("queries", "execution"), [(1500, {}), (1500, {"threads": 3, "memory_limit": 2**20}), (3, {})])
def test_sizes_that_cross_blocks_and_tiles(rng, trouble, queries, execution):
    rows, ids = gen.vectors(rng, 1500, 70, trouble).astype(np.float32), rng.integers(0, 40, 1500)
    scores, own = true_scores(rows, rows, "cosine"), np.arange(1500)
    options = {"far": [*map(float, RATES)], **execution}
    result = fm.verification.from_embeddings(rows[:queries], rows, ids[:queries], ids, own[:queries], own, **options)
    assert_equal_to_sorting(result, scores[:queries], (ids[:queries], ids), (own[:queries], own))
    assert_equal_to_sorting(
        fm.verification.all_pairs(rows, ids, **options), scores, [ids] * 2, [own] * 2, own[:, None] < own
    )


def test_one_pass_is_enough_and_agrees_with_scikit_learn(rng):
    ids = np.arange(2000) // 4
    rows = rng.standard_normal((500, 32))[ids] + rng.standard_normal((2000, 32))
    with mock.patch.object(cpu, "sift", wraps=cpu.sift) as sift:
        result = fm.verification.all_pairs(rows, ids, metric="dot")
    assert sift.call_count == 1
    pairs = np.triu_indices(2000, 1)
    false_rate, true_rate, _ = roc_curve(
        ids[pairs[0]] == ids[pairs[1]], (rows @ rows.T)[pairs], drop_intermediate=False
    )
    assert result.tar == pytest.approx({far: true_rate[false_rate <= far].max() for far in result.tar})


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        ([1, 2, 3], {}, "no genuine pair"),
        ([1, 1, -1], {}, "no impostor pair"),
        ([1, 1, 2], {"cams": [0, 0, 0]}, "leave the cameras out"),
        *(([1, 1, 2], {"far": far}, "far must") for far in (0, 1, np.nan, "0.1", [])),
        ([1, 1], {}, "ids must have one value for each of the 3"),
    ],
)
def test_refusals(ids, options, message):
    with pytest.raises(ValueError, match=message):
        fm.verification.all_pairs(np.eye(3), ids, **options)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_omniglot(data, expected, backend):
    query, gallery = (np.load(data / f"omniglot/{side}.npz") for side in ("query", "gallery"))
    given = (side[key] for key in ("features", "ids", "cams") for side in (query, gallery))
    wanted = {float(far): tar for far, tar in expected["omniglot"]["tar_at_far"].items()}
    assert fm.verification.from_embeddings(*given, far=wanted, backend=backend).tar == pytest.approx(wanted, abs=1e-8)
