import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from tests import generators as gen


def test_a_constant_model_scores_chance(backend):
    rows = np.ones((120, 4))
    result = fm.rprecision.from_embeddings(rows[:10], rows, true_text=range(10), backend=backend)
    assert (result.score, result.std, result.tied) == (pytest.approx(0.01), pytest.approx(0), 10)
    assert (
        fm.rprecision.from_embeddings(rows[:10], rows, true_text=range(10), ties="optimistic", backend=backend).score
        == 1
    )
    for replace in (False, True):
        assert fm.rprecision.expected(
            rows[:10], rows, true_text=range(10), r=3, replace=replace, backend=backend
        ).score == pytest.approx(0.03)


def test_expectation_worked_example(backend):
    image, texts = [[1, 0]], [[1, 1], [1, 0], [0, 1], [0, 1], [-1, 1]]
    assert fm.rprecision.expected(image, texts, true_text=[0], candidates=3, backend=backend).score == pytest.approx(
        1 / 2
    )
    assert fm.rprecision.expected(
        image, texts, true_text=[0], candidates=3, replace=True, backend=backend
    ).score == pytest.approx(9 / 16)
    assert (
        fm.rprecision.from_embeddings(image, texts, true_text=[0], candidates=None, r=2, folds=1, backend=backend).score
        == 1
    )


@given(
    gen.rngs,
    st.integers(2, 5),
    st.integers(1, 5),
    st.booleans(),
    st.sampled_from(["share", "optimistic", "pessimistic"]),
)
def test_the_expectation_is_the_mean_over_every_draw(rng, candidates, r, replace, ties):
    texts = np.column_stack([rng.integers(1, 4, 6), np.ones(6)])
    wrong = (
        itertools.product(range(1, 6), repeat=candidates - 1)
        if replace
        else itertools.combinations(range(1, 6), candidates - 1)
    )
    draws = [(0, *each) for each in wrong]
    mean = fm.rprecision.from_candidates([[1, 0]] * len(draws), texts, draws, r=r, folds=1, ties=ties).score
    exact = fm.rprecision.expected(
        [[1, 0]], texts, true_text=[0], candidates=candidates, r=r, replace=replace, ties=ties
    ).score
    assert exact == pytest.approx(mean, abs=1e-12)


@pytest.mark.parametrize("replace", [False, True])
def test_sampled_scores_converge_on_the_expectation(rng, replace):
    texts = rng.standard_normal((400, 8))
    images, options = (
        texts + rng.standard_normal((400, 8)),
        {"groups": np.arange(400) % 7, "candidates": 30, "replace": replace},
    )
    sampled = [fm.rprecision.from_embeddings(images, texts, seed=seed, **options).score for seed in range(200)]
    assert np.mean(sampled) == pytest.approx(
        fm.rprecision.expected(images, texts, **options).score, abs=4 * np.std(sampled) / 200**0.5
    )


@given(gen.rngs, st.booleans(), gen.executions)
def test_the_draw_is_valid_and_the_same_everywhere(fast, rng, replace, execution):
    groups, true = np.append([0, 1], rng.integers(0, 4, 40)), rng.integers(0, 42, 15)
    most = 42 - np.bincount(groups).max() + 1
    options = {
        "groups": groups,
        "candidates": rng.choice([2, most]),
        "seed": int(rng.integers(2**63)) * 2,
        "replace": replace,
    }
    drawn = fm.rprecision.draw_candidates(15, 42, true_text=true, **options, backend=fast.backend, **execution)
    np.testing.assert_array_equal(
        drawn[:9], fm.rprecision.draw_candidates(9, 42, true_text=true[:9], **options, backend="reference")
    )
    assert (drawn[:, 0] == true).all() and (groups[drawn[:, 1:]] != groups[true, None]).all()
    assert replace or all(len(set(row)) == len(row) for row in drawn)


def test_the_draw_is_uniform():
    drawn = fm.rprecision.draw_candidates(30_000, 6, true_text=np.full(30_000, 2), candidates=3)
    counts = np.unique(np.sort(drawn[:, 1:], axis=1), axis=0, return_counts=True)[1]
    assert len(counts) == 10 and np.abs(counts - 3000).max() < 4 * 3000**0.5


def test_a_seed_keeps_its_draw_from_release_to_release():
    assert fm.rprecision.draw_candidates(
        2, 1000, true_text=[0, 1], candidates=4, seed=1, backend="reference"
    ).tolist() == [
        [0, 256, 89, 291],
        [1, 335, 981, 339],
    ]


@given(
    gen.rngs,
    gen.float_types,
    gen.layouts,
    st.sampled_from(["none", "duplicates", "collapsed", "near ties", "offset"]),
    gen.executions,
)
def test_every_backend_equals_the_reference(fast, rng, dtype, layout, trouble, execution):
    width = rng.choice([5, 32, 77])
    images, texts = (
        gen.vectors(rng, 12, width, "none"),
        gen.vectors(rng, 40, width, trouble) * 10.0 ** rng.integers(-2, 2),
    )
    images, texts = (gen.laid_out(gen.typed(side, dtype), layout) for side in (images, texts))
    options = {"candidates": rng.choice([3, 30]), "r": 2}  # with many, the cpu backend screens in int8
    options["true_text"] = np.arange(12)
    for function in (fm.rprecision.from_embeddings, fm.rprecision.expected):
        ours = function(fast.put(images), fast.put(texts), **options, backend=fast.backend, **execution)
        assert ours.to_dict() == function(images, texts, **options, backend="reference").to_dict()


def test_the_spread_is_over_interleaved_folds():
    result = fm.rprecision.from_candidates([[1, 0]] * 4, np.eye(2), [[0, 1], [1, 0], [0, 1], [0, 1]], folds=2)
    assert (result.hits.tolist(), result.score, result.std) == ([1, 0, 1, 1], 0.75, 0.25)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": 13}, "too few eligible captions: image 0 has 11 outside its own group, and needs 12"),
        ({"groups": ["a"] * 12, "replace": True}, "too few eligible captions"),
        ({"images": np.eye(12, 3)}, "images has a zero vector in row 3"),
        ({"texts": np.full((12, 3), np.nan)}, "texts has NaN in row 0"),
        ({"folds": 13}, r"fewer images \(12\) than folds \(13\)"),
        ({"true_text": [12] * 12}, "true_text has 12 at"),
        ({"texts": np.ones((5, 3))}, "12 images but 5 texts"),
        ({"seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_input(backend, change, message):
    with pytest.raises(ValueError, match=message):
        fm.rprecision.from_embeddings(
            **({"images": np.ones((12, 3)), "texts": np.ones((12, 3)), "candidates": 5} | change), backend=backend
        )


def test_a_candidate_out_of_range(backend):
    with pytest.raises(ValueError, match=r"candidate_indices has -1 at \[0, 1\]"):
        fm.rprecision.from_candidates([[1]], [[1]], [[0, -1]], folds=1, backend=backend)
