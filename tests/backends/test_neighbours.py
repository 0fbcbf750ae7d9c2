"""Each row's nearest and farthest in its own set, against sorting the backend's own true scores."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmetrics.backends import cpu, reference
from fastmetrics.backends.cpu.neighbourhoods import nearest
from fastmetrics.dispatch import ranking
from fastmetrics.primitives.ranking import Matrix
from fastmetrics.primitives.run import Run
from tests import generators as gen
from tests.backends.sessions import started
from tests.backends.test_cuda_kernels import true_scores
from tests.backends.test_screens import each_chain


def assert_neighbours_match(backend, run, rows, given, metric, k):
    found = backend.neighbours(ranking.embeddings(backend, run, given, given, ("", ""), metric), k, run)
    wanted = reference.neighbours(Matrix(true_scores(rows, rows, metric), "truth"), k, Run())
    np.testing.assert_array_equal(np.column_stack(found), np.column_stack(wanted))


@given(st.data(), gen.metrics, st.sampled_from([1, 5, 400]), gen.executions)
def test_neighbours_are_those_of_the_true_scores(fast, data, metric, k, execution):
    sets = gen.embedding_sets(metric, most_items=330 if fast.name == "cpu" else 70)
    _, rows = data.draw(sets.filter(lambda sides: len(sides[1]) > 1))
    with started(fast.backend, **execution) as (backend, run):
        assert_neighbours_match(backend, run, rows, fast.put(rows), metric, min(k, len(rows) - 1))


@pytest.mark.kernels
@pytest.mark.parametrize("trouble", ["none", "duplicates", "offset", "skewed", "near ties"])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_every_screen_at_sizes_that_cross_blocks(monkeypatch, rng, metric, trouble):
    rows = gen.vectors(rng, 1100, 150, trouble).astype(np.float32)
    monkeypatch.setattr(nearest.costs, "rows_worth_meeting", lambda width: 1)
    for _ in each_chain(monkeypatch, "pairs"):
        assert_neighbours_match(cpu, Run(3), rows, rows, metric, 9)


@pytest.mark.parametrize("count", range(1, 10))
def test_every_two_blocks_meet_once_and_none_twice_in_a_round(count):
    rounds = list(nearest._rounds(list(range(count))))
    assert sorted(game for games in rounds for game in games) == list(combinations(range(count), 2))
    assert all(len({block for game in games for block in game}) == 2 * len(games) for games in rounds)
