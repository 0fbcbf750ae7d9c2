"""Each screen alone at sizes that cross tiles, the moves between screens, and how often items are prepared."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends import cpu, reference
from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.screens import centring, chains, floats, int16
from fastmetrics.backends.cpu.screens.integer_products import HAS_DOT_PRODUCTS
from fastmetrics.backends.cpu.top_k import by_shortlists
from fastmetrics.backends.screening import centring as shared_centring
from fastmetrics.backends.screening import policy
from fastmetrics.dispatch import ranking
from fastmetrics.primitives.ranking import ItemLists, Matrix
from fastmetrics.primitives.run import Run
from tests import generators as gen
from tests.backends.test_ranking import all_true_scores

pytestmark = pytest.mark.kernels


@pytest.fixture(autouse=True)
def screened(monkeypatch):
    """Every job is counted on a prepared screen, whatever another path would cost."""
    for choice in ("is_small", "raw_products_pay", "whole_rows_pay", "sorting_beats_counting"):
        monkeypatch.setattr(costs, choice, lambda *_: False)
    monkeypatch.setattr(costs, "top_k_screen", lambda *_: "int8")


def each_chain(monkeypatch, *jobs):
    """Each job's whole chain; each screen that this processor has, alone; and the raw product screen."""
    whole = [chains.KINDS[job] for job in jobs]
    alone = {kind for kinds in whole for kind in kinds[1:] if HAS_DOT_PRODUCTS or issubclass(kind, floats.FloatScreen)}
    for chosen in [*whole, *([kind] for kind in sorted(alone, key=repr))]:
        for job in jobs:
            monkeypatch.setitem(chains.KINDS, job, chosen)
        yield
    for job in jobs:
        monkeypatch.setitem(chains.KINDS, job, whole[0])
    monkeypatch.setattr(costs, "raw_products_pay", lambda *_: True)
    yield


@pytest.mark.parametrize("trouble", ["none", "duplicates", "offset", "huge factor", "skewed", "collapsed"])
@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean"])
def test_every_top_k_screen_gives_the_references_lists(monkeypatch, rng, metric, trouble):
    users, items = (gen.vectors(rng, rows, 40, trouble).astype(np.float32) for rows in (50, 9000))
    arguments = {"exclude": rng.integers(0, 9000, (50, 30)), "metric": metric}
    lists = fm.recsys.top_k(users, items, 20, backend="reference", **arguments)[0]
    for _ in each_chain(monkeypatch, "int8", "int16", "float32"):
        for limit in (None, 2**19):  # the second holds half of the int8 codes
            np.testing.assert_array_equal(fm.recsys.top_k(users, items, 20, memory_limit=limit, **arguments)[0], lists)


@pytest.mark.parametrize("identities", [3, 400])
@pytest.mark.parametrize("trouble", ["none", "duplicates", "offset", "collapsed"])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_every_rank_screen_gives_the_ranks_of_the_true_scores(monkeypatch, rng, metric, trouble, identities):
    query, gallery = (gen.vectors(rng, rows, 150, trouble).astype(np.float32) for rows in (40, 9000))
    labels = rng.integers(0, identities, 40), rng.integers(-1, identities, 9000)
    # Under an offset some scores are one float64 rounding apart, which the reference's own sums may order either way.
    truth = all_true_scores(cpu, Run(), ranking.embeddings(cpu, Run(), query, gallery, ("q", "g"), metric))
    precisions = fm.reid.from_distances(-truth, *labels, backend="reference").ap
    for _ in each_chain(monkeypatch, "ranks"):
        for limit in (None, 2**24):  # with few identities, the second makes several blocks, which keep the items
            found = fm.reid.from_embeddings(query, gallery, *labels, metric=metric, memory_limit=limit)
            np.testing.assert_array_equal(found.ap, precisions)


@pytest.mark.skipif(not HAS_DOT_PRODUCTS, reason="needs integer dot products")
@pytest.mark.parametrize(
    ("trouble", "switches"),
    [("none", False), ("skewed", False), ("huge factor", False), ("offset", False), ("near ties", True)],
)
def test_int8_gives_way_to_floats_only_when_too_many_pairs_survive(monkeypatch, rng, trouble, switches):
    used, scan = [], floats.FloatScreen.scan
    monkeypatch.setattr(floats.FloatScreen, "scan", lambda *arguments: used.append(True) or scan(*arguments))
    users, items = (gen.vectors(rng, rows, 64, trouble).astype(np.float32) for rows in (30, 60_000))
    found = fm.recsys.top_k(users, items, 10)[0]
    assert bool(used) == switches
    np.testing.assert_array_equal(found, fm.recsys.top_k(users, items, 10, backend="reference")[0])


class Scripted:
    """A screen that leaves a given number of pairs open at each item."""

    def __init__(self, *open_pairs):
        self.open_pairs, self.passed = open_pairs, []

    def scan(self, collector, items):
        for item in range(items.start, items.stop):
            self.passed.append(item)
            yield policy.Step(1, self.open_pairs[item])


@pytest.mark.parametrize(("at_first", "passed"), [(0, 2), (1, 3), (100, 4)])
def test_a_finer_screen_goes_on_where_patience_ran_out(at_first, passed):
    coarse, fine = Scripted(0, 5, 9, 0), Scripted(99, 99, 99, 99)
    shares = list(policy.scan([coarse, fine], None, slice(0, 4), policy.Patience(2, at_first)))
    assert (len(coarse.passed), coarse.passed + fine.passed, sum(shares)) == (passed, [0, 1, 2, 3], 1)


@pytest.fixture
def preparations(monkeypatch):
    """Counts the calls that centre, and the items that are moved for a screen."""
    counts, frames = Counter(), shared_centring._frames

    def counted(write):
        def counted_write(items, positions, out):
            counts["items"] += positions.stop - positions.start
            return write(items, positions, out)

        return counted_write

    monkeypatch.setattr(shared_centring, "_frames", lambda scores: counts.update(["centrings"]) or frames(scores))
    monkeypatch.setattr(centring.Items, "write", counted(centring.Items.write))
    monkeypatch.setattr(int16, "write_panels", counted(int16.write_panels))
    return counts


def test_items_that_fit_are_prepared_once_for_all_blocks(preparations, rng):
    rows, ids = rng.standard_normal((9000, 16), np.float32), np.arange(9000) % 1000
    for job in (
        lambda **how: fm.reid.leave_one_out(rows, ids, **how),
        lambda **how: fm.recsys.from_embeddings(rows, rows, ids, **how),
        lambda **how: fm.rprecision.expected(rows, rows, groups=ids, **how),
    ):
        preparations.clear()
        job(memory_limit=2**23, threads=2)
        assert preparations["centrings"] == 1
        assert len(rows) <= preparations["items"] < 1.1 * len(rows)


def test_single_shot_centres_once(fast, preparations, rng):
    rows, ids = rng.standard_normal((120, 16)), np.arange(120) % 20
    fm.reid.leave_one_out(fast.put(rows), ids, single_gallery_shot=True, backend=fast.backend)
    assert preparations["centrings"] == 1
    assert preparations["items"] <= 2 * len(rows)  # with all the others, and with its own identity


@pytest.mark.skipif(not HAS_DOT_PRODUCTS, reason="needs integer dot products")
def test_a_catalogue_that_does_not_fit_is_encoded_once_a_pass(preparations, rng):
    users, items = (rng.standard_normal((rows, 64), np.float32) for rows in (600, 100_000))
    fm.recsys.top_k(users, items, 5, memory_limit=2**22)
    assert preparations["items"] == len(items)


def test_raw_products_of_items_that_were_cut_down_to_tiny_ones(monkeypatch, rng):
    monkeypatch.setattr(costs, "raw_products_pay", lambda *_: True)
    users, items = rng.standard_normal((3, 40)), 1e-60 * rng.standard_normal((500, 40))
    items[0] = 1
    scores = ranking.embeddings(cpu, Run(), users, items, ("users", "items"), "dot")
    assert scores.products is not None
    found = cpu.top_k(scores.take_items(slice(1, None)), 5, ItemLists.empty(3), Run())[0]
    np.testing.assert_array_equal(found, np.argsort(-users @ items[1:].T)[:, :5])


@pytest.mark.parametrize("trouble", ["none", "skewed", "near ties"])
@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean"])
@pytest.mark.parametrize(("rows", "items", "k"), [(300, 3000, 20), (700, 90, 1), (40, 500, 500), (2, 40_000, 300)])
def test_whole_rows_give_the_lists_of_the_true_scores(monkeypatch, rng, rows, items, k, metric, trouble):
    monkeypatch.setattr(costs, "whole_rows_pay", lambda *_: True)
    monkeypatch.setattr(by_shortlists, "fill", fill := mock.Mock(wraps=by_shortlists.fill))
    users, factors = (gen.vectors(rng, count, 37, trouble).astype(np.float32) for count in (rows, items))
    skipped = gen.item_lists(rng, rows, items, 30)
    for is_raw in (False, True):
        monkeypatch.setattr(costs, "raw_products_pay", lambda *_, is_raw=is_raw: is_raw)
        scores = ranking.embeddings(cpu, Run(2), users, factors, ("q", "g"), metric)
        wanted = reference.top_k(Matrix(all_true_scores(cpu, Run(), scores), "truth"), k, skipped, Run())
        np.testing.assert_array_equal(cpu.top_k(scores, k, skipped, Run(2)), wanted)
    if trouble != "skewed" and metric == "dot":
        assert fill.called == (trouble == "near ties" and items > 500)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64", ">f4", "bool"])
@pytest.mark.parametrize("shape", [(2500, 19), (7, 3000), (20_000, 2)])
def test_columns_are_turned_into_rows(rng, dtype, shape):
    columns = np.asfortranarray(rng.integers(0, 100, shape).astype(dtype))
    for part in (columns, columns[1:-1], columns[:, ::2], columns[:, ::-1], columns[::-1]):
        np.testing.assert_array_equal(cpu.laid_out(part, Run(2)), part)
        np.testing.assert_array_equal(tiles.readable(part, np.float32), part)
