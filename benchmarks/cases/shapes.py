"""Jobs one step away from the usual ones: few classes, ties, few queries, wide rows, and small calls."""

from functools import partial
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks import plain
from benchmarks.cases import recsys, reid
from benchmarks.harness import HAS_VNNI, Case, Job, Rival, bare_product, one_read, scaled
from fastmetrics.cli import synthetic

PLAIN = "plain code"
CALLS = 1000


def retrieval(query: Any, gallery: Any, ids: list[Any], metric: str = "cosine", **plainly: Any) -> Job:
    def precisions(count: int, **how: Any) -> Any:
        return fm.reid.from_embeddings(query[:count], gallery, ids[0][:count], ids[1], metric=metric, **how).ap

    some = min(len(query), 48)
    tolerance = plainly.pop("tolerance", 1e-5)
    theirs = partial(plain.average_precisions, query, gallery, *ids, **{"metric": metric} | plainly)
    in_stable_order = partial(precisions, len(query), ties="index") if plainly.get("stable") else None
    return Job(
        partial(precisions, len(query)),
        Rival("reference", partial(precisions, some, backend="reference"), some / len(query)),
        bare_product(query.astype(np.float32), gallery.astype(np.float32)),
        lambda: [Rival(PLAIN, theirs, tolerance=tolerance, ours=in_stable_order)],
    )


def labelled(scale: float, classes: int, items: int) -> tuple[Any, list[Any]]:
    rng = np.random.default_rng(0)
    return rng, [rng.integers(1, classes + 1, count) for count in (1000 if scale else 20, scaled(items, scale, 500))]


def few_classes(scale: float, classes: int, noise: float = 3) -> Job:
    rng, ids = labelled(scale, classes, 20_000)
    return retrieval(*synthetic.clustered_embeddings(rng, *ids, noise=noise), ids)


def hash_codes(scale: float, dtype: Any) -> Job:
    """Bits go by their Hamming distance. The plain code takes signs by their dot product, which ranks as cosine."""
    rng, ids = labelled(scale, 10, 59_000)
    bits = [side > 0 for side in synthetic.clustered_embeddings(rng, *ids, width=64, noise=1)]
    if dtype is bool:
        return retrieval(*bits, ids, "euclidean", stable=True)
    job = retrieval(*(np.where(side, 1, -1).astype(dtype) for side in bits), ids)
    signs = (np.where(side, 1, -1).astype(dtype) for side in bits)
    return Job(job.ours, job.reference, job.floors, retrieval(*signs, ids, "dot", stable=True).peers)


def collapsed(scale: float) -> Job:
    query, gallery, labels = reid.market(scale, reid.UNTRAINED)
    query[:] = gallery[:] = gallery[0]
    job = reid.from_embeddings(query, gallery, labels)
    return Job(job.ours, job.reference, job.floors)


def search(queries: Any, items: Any, k: int, peer: str) -> Job:
    some = min(len(queries), 8)

    def peers() -> list[Rival]:
        if peer == PLAIN:
            return [Rival(PLAIN, partial(plain.best_scores, queries, items, k), tolerance=1e-3)]
        import faiss

        index = faiss.IndexFlatIP(items.shape[1])
        index.add(items)
        count = min(len(queries), max(4 * 10**8 // len(items), 1024))
        return [Rival(peer, lambda: index.search(queries[:count], k)[0], count / len(queries), 1e-3)]

    return Job(
        lambda: fm.recsys.top_k(queries, items, k)[1],
        Rival(
            "reference",
            lambda: fm.recsys.top_k(queries[:some], items, k, backend="reference")[1],
            some / len(queries),
            1e-9,
        ),
        one_read(items)
        if len(queries) < 100
        else bare_product(queries, items, min(1, 1e8 / len(queries) / len(items))),
        peers,
    )


def normal(scale: float, queries: int, items: int, width: int, k: int, peer: str) -> Job:
    rng = np.random.default_rng(0)
    sizes = queries if scale else min(queries, 20), scaled(items, scale, 2000)
    return search(*(rng.standard_normal((count, width), np.float32) for count in sizes), k, peer)


def trained(scale: float) -> Job:
    """Gowalla's items, 25 times over, with noise of 30% of each one's length."""
    rng = np.random.default_rng(0)
    users, items = recsys.gowalla(1)[:2]
    items = np.resize(items, (scaled(25 * len(items), scale, 2000), items.shape[1]))
    items += 0.3 * items.std(axis=1, keepdims=True) * rng.standard_normal(items.shape, np.float32)
    return search(users[: 10_000 if scale else 30], items, 20, "faiss")


def crowded(scale: float) -> Job:
    query, gallery, labels = reid.market(scale, reid.TRAINED)

    def precisions(**how: Any) -> Any:
        return fm.reid.from_embeddings(query, gallery, **labels, **how).ap

    return Job(partial(precisions, threads=16, memory_limit=2**22), None, [Rival("the defaults", precisions)])


def small_calls(scale: float, family: str) -> Job:
    rng = np.random.default_rng(0)
    if family == "reid":
        given = (
            *(rng.standard_normal((count, 128), np.float32) for count in (10, 100)),
            np.arange(10),
            np.arange(100) % 10,
        )
        ours, theirs = lambda: fm.reid.from_embeddings(*given).ap, lambda: plain.average_precisions(*given)
    elif family == "topk":
        scores, target = rng.standard_normal((32, 10), np.float32), rng.integers(0, 10, 32)
        ours = lambda: fm.topk.from_scores(scores, target).accuracy[5]  # noqa: E731
        theirs = lambda: (scores.argsort(axis=1)[:, -5:] == target[:, None]).any(axis=1).mean()  # noqa: E731
    else:
        scores, target = rng.random(100, np.float32), rng.integers(0, 2, 100)
        ours, theirs = lambda: fm.roc.from_scores(scores, target).auc, lambda: plain.auc(scores, target)

    def repeated(call: Any) -> Any:
        return lambda: [call() for _ in range(scaled(CALLS, scale, 1))][-1]

    return Job(repeated(ours), None, [Rival(PLAIN, repeated(theirs))])


def small_case(family: str, title: str) -> Case:
    build = partial(small_calls, family=family)
    limits = {"within_floor": 2.5} if family == "reid" else {"most_seconds": CALLS * 150e-6}
    return Case(f"small-{family}", f"1,000 calls: {title}", build, **limits, check_scale=0.1)


CASES = [
    Case(
        "two-classes", "Retrieval, 1,000 x 20,000 x 512, 2 classes", partial(few_classes, classes=2), ((PLAIN, 2),), 3.5
    ),
    Case("ten-classes", "The same with 10 classes", partial(few_classes, classes=10), ((PLAIN, 2),), 3.5),
    Case(
        "two-classes-untrained",
        "The same with 2 classes, untrained",
        partial(few_classes, classes=2, noise=np.inf),
        ((PLAIN, 2),),
        3.5,
    ),
    Case(
        "hash-float32",
        "64-bit hash codes, 1,000 x 59,000, float32",
        partial(hash_codes, dtype=np.float32),
        ((PLAIN, 3),),
    ),
    Case("hash-int8", "The same as int8", partial(hash_codes, dtype=np.int8), ((PLAIN, 3),)),
    Case("hash-bool", "The same as bool", partial(hash_codes, dtype=bool), ((PLAIN, 3),)),
    Case("collapsed", "Re-ID, 3,368 x 15,913 x 512, identical rows", collapsed, within_floor=4),
    Case(
        "one-query", "Top 10, 1 x 500,000 x 512", lambda scale: normal(scale, 1, 500_000, 512, 10, PLAIN), ((PLAIN, 1),)
    ),
    Case(
        "few-queries",
        "The same for 16 queries",
        lambda scale: normal(scale, 16, 500_000, 512, 10, PLAIN),
        ((PLAIN, 1),),
    ),
    Case(
        "text",
        "Top 100, 2,000 x 200,000 x 768",
        lambda scale: normal(scale, 2000, 200_000, 768, 100, "faiss"),
        (("faiss", 3 if HAS_VNNI else 2),),
        check_scale=0.1,
    ),
    Case(
        "text-long",
        "The same, top 1,000",
        lambda scale: normal(scale, 2000, 200_000, 768, 1000, "faiss"),
        (("faiss", 1.5),),
        check_scale=0.1,
    ),
    Case("trained", "Top 20, 10,000 x 1,024,525 x 64, trained factors", trained, (("faiss", 50),), check_scale=0.1),
    Case("crowded", "Re-ID with 16 threads in 4 MiB", crowded, within_floor=3),
    small_case("reid", "Re-ID, 10 x 100 x 128"),
    small_case("topk", "top-k of 32 x 10"),
    small_case("roc", "AUC of 100"),
]
