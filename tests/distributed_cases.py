"""What each rank of `test_distributed` runs. Every rank makes the same whole data set, and keeps its own part."""

import functools
import itertools
import json
import pickle
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch.distributed as dist
from scipy import sparse
from torch.utils.data import DistributedSampler

import fastmetrics as fm
from fastmetrics.distributed.processes import Processes
from tests.emulator import on_card
from tests.emulator.runtime import FakeCuPy

rng = np.random.default_rng(0)
QUERY, GALLERY = (np.rint(2 * rng.standard_normal((rows, 3))) + 0.5 for rows in (23, 101))  # many exact ties
QUERY_LABELS = rng.integers(0, 9, 23).astype(str), rng.integers(0, 3, 23)
GALLERY_LABELS = rng.integers(-1, 8, 101).astype(str), rng.integers(0, 3, 101)
ROLES = rng.random((23, 101))
TEST, TRAIN = sparse.csr_array((ROLES < 0.03) * rng.integers(1, 4, ROLES.shape)), sparse.csr_array(ROLES > 0.7)
BIAS = np.rint(rng.standard_normal(101))


def split(kind, count):
    """This rank's rows, and the indices to pass with them."""
    rank, size = dist.get_rank(), dist.get_world_size()
    if kind in {"uneven", "empty"}:
        cuts = [0, 3, count - 1][:size] if kind == "uneven" else [0, 0, count // 2][:size]
        return np.arange(count)[cuts[rank] : [*cuts, count][rank + 1]], None
    if kind == "masked":
        rows = np.append(np.array_split(np.arange(count), size)[rank], 0)
        return rows, np.arange(len(rows)) < len(rows) - 1
    rows = np.array(list(DistributedSampler(range(count), shuffle=kind == "shuffled")))
    return rows, rows


def same(ours, theirs):
    assert ours.to_dict() == theirs.to_dict(), f"{ours} is not {theirs}"


def reid(kind, sharded):
    queries, query_indices = (slice(None), None) if sharded == "gallery" else split(kind, 23)
    items, gallery_indices = (slice(None), None) if sharded == "queries" else split(kind, 101)
    pairs = list(zip((QUERY, *QUERY_LABELS), (GALLERY, *GALLERY_LABELS), strict=True))
    own = [part for of_queries, of_gallery in pairs for part in (of_queries[queries], of_gallery[items])]
    for options in ({"metric": "euclidean"}, {"ties": "pessimistic", "no_match": "zero", "memory_limit": 2**14}):
        ours = fm.distributed.reid(
            *own, sharded=sharded, query_indices=query_indices, gallery_indices=gallery_indices, **options
        )
        same(ours, fm.reid.from_embeddings(*itertools.chain(*pairs), **options))
    clothes = np.arange(23) % 4, np.arange(101) % 4
    for options in ({}, {"rerank": fm.reid.KReciprocal(6, 3)}):
        indices = {"query_indices": query_indices, "gallery_indices": gallery_indices}
        excluded = {"clothes": (clothes[0][queries], clothes[1][items])}
        ours = fm.distributed.reid(*own, sharded=sharded, exclude_same=excluded, **indices, **options)
        same(ours, fm.reid.from_embeddings(*itertools.chain(*pairs), exclude_same={"clothes": clothes}, **options))


def a_gpu_that_fails(kernel):
    """Only the last rank has a GPU. It fails at that kernel, so before or after some messages have been sent."""
    compilations = itertools.count()
    fake = FakeCuPy()
    compile_kernel = fake.RawModule

    def failing(**source):
        if next(compilations) == int(kernel):
            raise RuntimeError("the compiler has crashed")
        return compile_kernel(**source)

    fake.RawModule = failing
    put = on_last_rank(on_card, np.asarray)
    items, _ = split("uneven", 101)
    with (
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(record=True) as said,
    ):
        patch.setitem(sys.modules, "cupy", fake)
        patch.setattr("fastmetrics.backends.cuda.self_check.require", lambda *_: None)
        patch.setattr("fastmetrics.dispatch.fallback._reported", set())
        warnings.simplefilter("always")
        ours = fm.distributed.reid(
            QUERY, put(GALLERY[items]), QUERY_LABELS[0], GALLERY_LABELS[0][items], sharded="gallery"
        )
    same(ours, fm.reid.from_embeddings(QUERY, GALLERY, QUERY_LABELS[0], GALLERY_LABELS[0]))
    assert sum("has crashed" in str(each.message) for each in said) == on_last_rank(1, 0)


def reid_accumulator(kind):
    rows, indices = split(kind, 101)
    mask = fm.distributed.padding_mask(DistributedSampler(range(101))) if kind in {"padded", "shuffled"} else indices
    own, whole = (fm.reid.Accumulator(ties="pessimistic") for _ in range(2))
    own.update(GALLERY[rows], GALLERY_LABELS[0][rows], is_query=rows < 20, mask=mask)
    whole.update(GALLERY, GALLERY_LABELS[0], is_query=np.arange(101) < 20)
    np.testing.assert_array_equal(*(np.sort(each.compute().ap) for each in (fm.distributed.merge(own), whole)))


def verification():
    rows, ids = np.random.default_rng(1).standard_normal((900, 8)), np.arange(900) % 50
    for options in ({"far": (1e-4, 0.3)}, {"far": 0.3, "memory_limit": 2**16}):
        same(fm.distributed.all_pairs(rows, ids, **options), fm.verification.all_pairs(rows, ids, **options))
    given = QUERY[:2], GALLERY, QUERY_LABELS[0][:2], GALLERY_LABELS[0]
    same(fm.distributed.verification(*given, far=0.1), fm.verification.from_embeddings(*given, far=0.1))


def self_matches(sharded):
    rows, ids = np.random.default_rng(1).standard_normal((12, 8)), np.arange(12) % 4
    own = split("uneven", 12)[0]
    queries, items = (slice(None) if sharded == other else own for other in ("gallery", "queries"))
    given = rows[queries], rows[items], ids[queries], ids[items]
    with pytest.raises(ValueError, match="leave_one_out"):
        fm.distributed.reid(*given, sharded=sharded)
    assert fm.distributed.reid(*given, sharded=sharded, self_matches="keep").cmc[0] == 1


def misses(sharded):
    """Every rank reads the whole test, which has a user and an item without factors."""
    test = {f"u{user}": {f"i{4 * user + 8 + more}": 1 + more for more in range(2)} for user in range(24)}
    user_ids, item_ids = np.array([f"u{user}" for user in range(23)]), [f"i{item}" for item in range(101)]
    options = {"item_ids": item_ids, "unknown_ids": "miss", "exclude_items": ["i8"], "beyond_accuracy": True}
    users, items = (
        (split("uneven", 23)[0], slice(None)) if sharded == "users" else (slice(None), split("uneven", 101)[0])
    )
    ours = fm.distributed.recsys(
        QUERY[users], GALLERY[items], test, user_ids=user_ids[users], sharded=sharded, **options
    )
    same(ours, fm.recsys.from_embeddings(QUERY, GALLERY, test, user_ids=user_ids, **options))
    assert ours.unserved == 1 and ours.tied


def reid_distances(kind):
    (rows, indices), distances = split(kind, 23), QUERY @ GALLERY.T
    ours = fm.distributed.reid_distances(
        distances[rows], QUERY_LABELS[0][rows], GALLERY_LABELS[0], query_indices=indices
    )
    same(ours, fm.reid.from_distances(distances, QUERY_LABELS[0], GALLERY_LABELS[0]))


def recsys(kind, sharded):
    rows, indices = split(kind, 23 if sharded == "users" else 101)
    users, items = (rows, np.arange(101)) if sharded == "users" else (np.arange(23), rows)
    for options in ({"k": (3, 90)}, {"auc": True, "gain": "linear", "ties": "optimistic"}):
        own = QUERY[users], GALLERY[items], TEST[users], TRAIN[users]
        options["beyond_accuracy"] = True
        ours = fm.distributed.recsys(*own, item_bias=BIAS[items], sharded=sharded, indices=indices, **options)
        same(ours, fm.recsys.from_embeddings(QUERY, GALLERY, TEST, TRAIN, item_bias=BIAS, **options))
    test, table = np.arange(23)[:, None], np.arange(23)[:, None] + np.arange(0, 70, 2)
    own = QUERY[users], GALLERY[items], test[users]
    ours = fm.distributed.recsys(*own, candidates=table[users], sharded=sharded, indices=indices)
    same(ours, fm.recsys.from_embeddings(QUERY, GALLERY, test, candidates=table))


def rprecision(kind):
    (rows, indices), options, true = split(kind, 23), {"groups": GALLERY_LABELS[0], "candidates": 6}, np.arange(23) * 4
    same(
        fm.distributed.rprecision(QUERY[rows], GALLERY[:23], indices=indices, candidates=6),
        fm.rprecision.from_embeddings(QUERY, GALLERY[:23], candidates=6),
    )
    ours = fm.distributed.rprecision(QUERY[rows], GALLERY, indices=indices, true_text=true[rows], seed=None, **options)
    same(ours, fm.rprecision.expected(QUERY, GALLERY, true_text=true, **options))


def accumulators(kind):
    rows, _ = split(kind, 101)
    mask = fm.distributed.padding_mask(DistributedSampler(range(101))) if kind == "shuffled" else None
    labels = GALLERY_LABELS[1]
    for make, second in [
        (functools.partial(fm.confusion.Accumulator, 3), "target"),
        (fm.topk.Accumulator, "target"),
        (functools.partial(fm.roc.Accumulator, softmax=True), "target"),
        (fm.lanes.Accumulator, "target"),
        (fm.recsys.Accumulator, "test"),
    ]:
        own, whole = make(), make()
        if len(rows):
            own.update(scores=GALLERY[rows], **{second: labels[rows]}, mask=mask)
        whole.update(scores=GALLERY, **{second: labels})
        before, merged = pickle.dumps(own), fm.distributed.merge(own).compute()
        assert pickle.dumps(own) == before and all(
            abs(change.new - change.baseline) < 1e-14 for change in fm.compare(whole.compute(), merged)
        )
    moments = fm.fid.Accumulator()
    moments.update(GALLERY[rows].repeat(40, axis=0), mask=None if mask is None else mask.repeat(40))
    np.testing.assert_allclose(
        fm.distributed.merge(moments).compute().covariance, np.cov(GALLERY.repeat(40, axis=0).T), rtol=1e-12
    )


def traffic_does_not_grow_with_the_gallery():
    def sent(distractors):
        ids, sizes, exchange = np.append(np.arange(23), np.full(distractors, 99)), [], Processes.exchange
        indices = np.arange(len(ids)) * dist.get_world_size() + dist.get_rank()
        Processes.exchange = lambda self, message: sizes.append(len(pickle.dumps(message))) or exchange(self, message)
        fm.distributed.reid(
            QUERY, np.resize(GALLERY, (len(ids), 3)), np.arange(23), ids, sharded="gallery", gallery_indices=indices
        )
        Processes.exchange = exchange
        return sum(sizes)

    assert sent(50_000) < 1.01 * sent(2000)


def merging_gathers_no_state():
    own, sizes, exchange = fm.confusion.Accumulator(300), [], Processes.exchange
    own.update(target=[299], pred=[0])
    Processes.exchange = lambda self, message: sizes.append(len(pickle.dumps(message))) or exchange(self, message)
    merged = fm.distributed.merge(own).compute()
    Processes.exchange = exchange
    assert merged.matrix[299, 0] == dist.get_world_size() and max(sizes) < 1000


def on_last_rank(odd, usual):
    return odd if dist.get_rank() == dist.get_world_size() - 1 else usual


def reid_with(**odd):
    usual = {
        "query": QUERY,
        "gallery": GALLERY,
        "query_ids": QUERY_LABELS[0],
        "gallery_ids": GALLERY_LABELS[0],
        "sharded": "gallery",
    }
    return lambda: fm.distributed.reid(**(usual | on_last_rank(odd, {})))


KINDS = ("uneven", "empty", "masked", "padded", "shuffled")
CALLS = [(a_gpu_that_fails, kernel) for kernel in "036"]
CALLS += [(reid, kind, sharded) for kind in KINDS for sharded in ("queries", "gallery", "both")]
CALLS += [(recsys, kind, sharded) for kind in KINDS for sharded in ("users", "items")]
CALLS += [(self_matches, sharded) for sharded in ("queries", "gallery", "both")]
CALLS += [(misses, sharded) for sharded in ("users", "items")]
CALLS += [(case, kind) for case in (reid_distances, rprecision) for kind in KINDS]
CALLS += [(case, kind) for case in (accumulators, reid_accumulator) for kind in ("uneven", "empty", "shuffled")] + [
    (verification,),
    (traffic_does_not_grow_with_the_gallery,),
    (merging_gathers_no_state,),
]
CASES = {"-".join([case.__name__, *arguments]): functools.partial(case, *arguments) for case, *arguments in CALLS}
FAILURES = {
    "nan": (reid_with(gallery=GALLERY * np.nan), "gallery has NaN in row 0"),
    "bad option": (reid_with(ties="first"), "ties must be one of"),
    "unknown keyword": (reid_with(colour=1), "unexpected keyword argument 'colour'"),
    "other option": (reid_with(max_rank=5), "max_rank is 50 in one and 5 in the other"),
    "other width": (reid_with(gallery=GALLERY[:, :2]), "different widths"),
    "other queries": (reid_with(query=QUERY * 2), "different settings: queries"),
    "other queries of equal norms": (reid_with(query=-QUERY), "different settings: queries"),
    "another gallery of equal norms": (
        lambda: fm.distributed.reid(
            QUERY, on_last_rank(-GALLERY, GALLERY), QUERY_LABELS[0], GALLERY_LABELS[0], sharded="queries"
        ),
        "different settings: gallery",
    ),
    "another catalogue": (
        lambda: fm.distributed.recsys(QUERY, on_last_rank(-GALLERY, GALLERY), TEST, sharded="users"),
        "different settings: items",
    ),
    "other users": (
        lambda: fm.distributed.recsys(on_last_rank(-QUERY, QUERY), GALLERY, np.arange(23), sharded="items"),
        "different settings: users",
    ),
    "other texts": (
        lambda: fm.distributed.rprecision(QUERY, on_last_rank(-GALLERY, GALLERY), true_text=np.arange(23)),
        "different settings: texts",
    ),
    "indices on one rank": (reid_with(gallery_indices=np.arange(101)), "some ranks give gallery_indices"),
    "a gap in the indices": (
        lambda: fm.distributed.rprecision(QUERY[:1], GALLERY, indices=[on_last_rank(7, dist.get_rank())], folds=1),
        "each number from 0 once",
    ),
    "more texts than images": (lambda: fm.distributed.rprecision(QUERY, GALLERY), "but 101 texts"),
    "only junk is wrong": (
        lambda: fm.distributed.reid(QUERY[:1], GALLERY[:1], [1], [on_last_rank(-1, 1)], sharded="gallery"),
        "no wrong match is left",
    ),
    "other accumulator": (
        lambda: fm.distributed.merge(fm.confusion.Accumulator(on_last_rank(3, 2))),
        "num_classes is 2 in one and 3",
    ),
}


def main():
    dist.init_process_group("gloo")
    report = {}
    for name, case in ({name: failure for name, (failure, _) in FAILURES.items()} | CASES).items():
        try:
            case()
            report[name] = "ok"
        except Exception as error:
            report[name] = repr(error) if name in FAILURES else traceback.format_exc()
    Path(sys.argv[1], f"{dist.get_rank()}.json").write_text(json.dumps(report))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
