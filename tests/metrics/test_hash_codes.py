"""Hamming distance, multi-hot labels, mAP@k and MRR."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fastmetrics as fm
from fastmetrics.primitives.ties import Groups, hypergeometric
from tests import generators as gen
from tests.metrics.test_ties import ORDERS

few = settings(max_examples=max(settings.default.max_examples // 6, 3))


def values(result):
    return np.array(list(result.per_sample().values()))


def as_hashing_papers_do(distances, is_match, k):
    hits = np.take_along_axis(is_match, distances.argsort(axis=1, kind="stable"), axis=1)[:, :k]
    return (hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)).sum(axis=1) / np.maximum(hits.sum(axis=1), 1)


def test_every_form_of_a_code_gives_the_same(place, rng):
    bits, ids = rng.random((60, 16)) < 0.5, np.arange(60) % 4
    wanted = fm.reid.from_distances((bits[:9, None] != bits[9:]).sum(axis=2), ids[:9], ids[9:], map_at=7)
    packed = np.packbits(bits, axis=1)
    for codes in (bits, bits.astype(np.float32), 2 * bits.astype(np.int8) - 1, packed, packed.view(np.int16)):
        options = {"metric": "hamming", "packed": codes.shape[1] < 16, "map_at": 7, "backend": place.backend}
        result = fm.reid.from_embeddings(place.put(codes[:9]), place.put(codes[9:]), ids[:9], ids[9:], **options)
        np.testing.assert_allclose(values(result), values(wanted))


@few
@given(gen.rngs, st.sampled_from([3, 64, 130]), st.sampled_from([2, 21, 70]))
def test_multi_hot_labels_equal_plain_code(place, rng, width, labels):
    bits, tags = rng.random((70, width)) < 0.5, rng.random((70, labels)) < 0.6 / np.sqrt(labels)
    tags[[0, -1], 0] = True
    given = place.put(bits[:6]), place.put(bits[6:]), tags[:6], tags[6:].astype(np.float32)
    options = {"map_at": [5, 999], "no_match": "zero", "backend": place.backend}
    result = fm.reid.from_embeddings(*given, metric="hamming", ties="index", **options)
    for k in (5, 999):
        wanted = as_hashing_papers_do((bits[:6, None] != bits[6:]).sum(axis=2), tags[:6] @ tags[6:].T, k)
        np.testing.assert_allclose(result.ap_at[k], wanted)
    for ties in ("average", "pessimistic", "optimistic"):
        counted, ranked = (
            fm.reid.from_embeddings(*given, metric=each, ties=ties, **options) for each in ("hamming", "euclidean")
        )
        np.testing.assert_allclose(values(counted), values(ranked), atol=1e-12)
        assert (counted.tied, counted.digest) == (ranked.tied, ranked.digest)


@pytest.mark.kernels
def test_one_hot_labels_give_what_class_numbers_do(rng):
    bits, ids = rng.random((2500, 12)) < 0.5, rng.integers(0, 5, 2500)
    wanted = fm.reid.leave_one_out(bits, ids, metric="hamming", map_at=300, backend="cpu")
    accumulator = fm.reid.Accumulator(metric="hamming", map_at=300, backend="cpu")
    for rows in (slice(1), slice(1, None)):
        accumulator.update(bits[rows], np.eye(5)[ids[rows]], is_query=None)
    np.testing.assert_allclose(values(pickle.loads(pickle.dumps(accumulator)).compute()), values(wanted))
    as_lists = fm.reid.leave_one_out(bits, np.eye(5)[ids].tolist(), metric="euclidean", map_at=300)
    np.testing.assert_allclose(values(as_lists), values(wanted))


@few
@given(gen.rngs)
def test_mrr_and_map_at_k_are_means_over_all_orders(backend, rng):
    distances, ids = rng.integers(0, 3, (2, 5)), np.array([0, 1, *rng.integers(0, 2, 3)])
    result = fm.reid.from_distances(distances, [0, 1], ids, map_at=[1, 2, 3, 4], backend=backend)
    orders = [(distances[:, at], ids[at] == [[0], [1]]) for at in ORDERS]
    for k, found in result.ap_at.items():
        np.testing.assert_allclose(found, np.mean([as_hashing_papers_do(*each, k) for each in orders], axis=0))
    firsts = [
        np.take_along_axis(hits, own.argsort(axis=1, kind="stable"), 1).argmax(axis=1) + 1 for own, hits in orders
    ]
    np.testing.assert_allclose(result.reciprocal_rank, np.mean(1 / np.array(firsts), axis=0))


def test_large_groups_of_ties(rng):
    sizes = rng.integers(2, 50_000, 40)
    marked = np.maximum(sizes * rng.choice([0, 0.001, 0.3, 0.999, 1], 40), 1).astype(np.int64)
    drawn, ahead = rng.integers(1, sizes), rng.choice([0, 3, 9000], 40)
    for part, counts, chances in hypergeometric(sizes, marked, drawn):
        wanted = stats.hypergeom.pmf(counts, sizes[part, None], marked[part, None], drawn[part, None])
        np.testing.assert_allclose(chances, wanted, atol=1e-11)
    for before, size, relevant, found in zip(
        ahead, sizes, marked, Groups(ahead, sizes, marked).reciprocal_first_rank(), strict=True
    ):
        passed = np.arange(size - relevant + 1)
        assert found == pytest.approx(
            (stats.nhypergeom.pmf(passed, size, size - relevant, 1) / (before + 1 + passed)).sum()
        )


@pytest.mark.parametrize(
    ("codes", "ids", "options", "cause"),
    [
        ([[0.3, -1], [1, 1]], [1, 1], {"metric": "hamming"}, "must hold 0 and 1"),
        ([[0, -1], [1, 1]], [1, 1], {"metric": "hamming"}, "must hold 0 and 1"),
        ([[7, 200], [1, 1]], [1, 1], {"metric": "hamming"}, "packed=True"),
        ([[7, 200], [1, 1]], [1, 1], {"packed": True}, "metric='hamming'"),
        ([[0, 1], [1, 1]], [[1, 2], [0, 1]], {}, "a row of 0 and 1"),
        ([[0, 1], [1, 1]], [[1, 0], [1, 1]], {"rerank": True}, "multi-hot"),
    ],
)
def test_refusals(codes, ids, options, cause):
    with pytest.raises(fm.InputError, match=cause):
        fm.reid.leave_one_out(codes, ids, **options)


def test_the_recipe_for_images_and_captions_equals_plain_code(rng):
    images, image_ids, caption_ids = rng.normal(size=(60, 8)), np.arange(60), np.arange(300) // 5
    captions = images[caption_ids] + rng.normal(size=(300, 8))
    cosines = (images / np.linalg.norm(images, axis=1)[:, None]) @ (
        captions / np.linalg.norm(captions, axis=1)[:, None]
    ).T
    is_match = image_ids[:, None] == caption_ids
    for result, scores, matches in (
        (fm.reid.from_embeddings(images, captions, image_ids, caption_ids), cosines, is_match),
        (fm.reid.from_embeddings(captions, images, caption_ids, image_ids), cosines.T, is_match.T),
    ):
        hits = np.take_along_axis(matches, (-scores).argsort(axis=1), axis=1)
        assert result.cmc[[0, 4, 9]] == pytest.approx([hits[:, :k].any(axis=1).mean() for k in (1, 5, 10)])
