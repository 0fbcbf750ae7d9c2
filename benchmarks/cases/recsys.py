import dataclasses
import functools
import os
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import fastmetrics as fm
from benchmarks import peak
from benchmarks.harness import Case, Job, Rival, bare_product, scaled
from fastmetrics.dispatch import default_threads
from fastmetrics.primitives.run import spans

K, WIDTH, TRAIN_ITEMS, TEST_ITEMS = 20, 64, 50, 10


def generated(users: int, items: int) -> tuple[Any, ...]:
    """Normal factors, on which no user stops early. Each user leans towards one test item, so that some are hits."""
    rng = np.random.default_rng(0)
    user_factors, item_factors = (rng.standard_normal((rows, WIDTH), np.float32) for rows in (users, items))
    chosen = np.stack([rng.choice(items, TEST_ITEMS + TRAIN_ITEMS, replace=False) for _ in range(users)])
    user_factors += 0.5 * item_factors[chosen[:, 0]]

    def as_sparse(lists: Any) -> Any:
        starts = np.arange(users + 1) * lists.shape[1]
        return sparse.csr_matrix((np.ones(lists.size, np.float32), np.sort(lists).ravel(), starts), (users, items))

    return user_factors, item_factors, as_sparse(chosen[:, :TEST_ITEMS]), as_sparse(chosen[:, TEST_ITEMS:])


def million(scale: float) -> tuple[Any, ...]:
    return generated(10_000 if scale else 30, scaled(10**6, scale, 2000))


def gowalla(scale: float) -> tuple[Any, ...]:
    folder, users = Path(os.environ.get("FASTMETRICS_TEST_DATA", ""), "gowalla"), scaled(29_858, scale, 60)
    if not folder.is_dir():
        pytest.skip("FASTMETRICS_TEST_DATA does not have Gowalla's factors")
    factors = (np.load(folder / f"{side}.npy").astype(np.float32) for side in ("users", "items"))
    split = (sparse.csr_matrix(sparse.load_npz(folder / f"{side}.npz"))[:users] for side in ("test", "train"))
    return next(factors)[:users], next(factors), *split


def peers_of(users: Any, items: Any, test: Any, train: Any) -> list[Rival]:
    """Each finds the top k without train items. Their time includes our `from_lists` on the result."""
    import faiss
    import torch
    from implicit.cpu.als import AlternatingLeastSquares

    some = min(len(users), max(2 * 10**9 // len(items), 1))
    share, seen, threads = some / len(users), train[:some], default_threads()
    with threadpool_limits(1):
        model = AlternatingLeastSquares(WIDTH, num_threads=threads)
    model.user_factors, model.item_factors, index = users, items, faiss.IndexFlatIP(WIDTH)
    index.add(items)

    def ndcg(lists: Any) -> Any:
        return fm.recsys.from_lists(lists, test[:some], k=K).per_user["ndcg"][K]

    def with_implicit(blas_threads: int) -> Any:
        with threadpool_limits(blas_threads, "blas"):
            return ndcg(
                np.vstack([model.recommend(np.arange(some)[rows], seen[rows], K)[0] for rows in spans(some, 1000)])
            )

    def with_faiss() -> Any:
        found = index.search(users[:some], K + int(np.quantile(np.diff(seen.indptr), 0.999)))[1]
        is_seen = seen[np.arange(some)[:, None], found].toarray() != 0
        return ndcg(np.take_along_axis(found, np.argsort(is_seen, axis=1, kind="stable")[:, :K], axis=1))

    def with_torch(batch: int) -> Any:
        lists, scores = [], torch.empty(batch, len(items))
        for rows in spans(some, batch):
            block = torch.matmul(
                torch.from_numpy(users[rows]), torch.from_numpy(items).T, out=scores[: rows.stop - rows.start]
            )
            block.numpy()[seen[rows].nonzero()] = -np.inf
            lists.append(block.topk(K).indices)
        return ndcg(torch.cat(lists))

    runs = [("implicit", functools.partial(with_implicit, count)) for count in {1, threads}]
    runs += [("torch.topk", functools.partial(with_torch, batch)) for batch in (64, 256)]
    runs += [("faiss", with_faiss)] * (
        len(set(np.diff(seen.indptr))) == 1
    )  # it cannot mask, so k must cover any train list
    return [Rival(name, run, share, 1e-4) for name, run in runs]


def job(users: Any, items: Any, test: Any, train: Any, *, peers: bool = True, auc: bool = False) -> Job:
    some = min(len(users), max(2 * 10**7 // len(items), 4))

    def values(*arguments: Any, **how: Any) -> Any:
        per_user = fm.recsys.from_embeddings(*arguments, k=K, auc=auc, **how).per_user
        return per_user["auc"] if auc else per_user["ndcg"][K]

    reference = functools.partial(values, users[:some], items, test[:some], train[:some], backend="reference")
    return Job(
        functools.partial(values, users, items, test, train),
        Rival("reference", reference, some / len(users)),
        bare_product(users, items, min(1, 5e8 / len(users) / len(items))),
        functools.partial(peers_of, users, items, test, train) if peers else tuple,
    )


def against_the_peak(scale: float) -> Job:
    given = million(scale)
    return dataclasses.replace(job(*given), floors=peak.int8_products(*given[:2]))


def portable(scale: float) -> Job:
    whole = job(*million(scale))

    def without_int8() -> Any:
        from fastmetrics.backends.cpu.screens import chains

        with mock.patch.dict(chains.KINDS, dict.fromkeys(["int8", "int16"], chains.FLOATS)):
            return whole.ours()

    return Job(without_int8, whole.reference, whole.floors, whole.peers)


CASES = [
    Case(
        "recsys-million",
        "Top 20, 10,000 users x 1,000,000 items x 64",
        against_the_peak,
        within_floor=2,
        most_megabytes=364,
        check_scale=0.1,
    ),
    Case("recsys-portable", "The same on the portable float32 screen", portable, within_floor=1.5, check_scale=0.02),
    Case(
        "recsys-auc",
        "The same with per-user AUC",
        lambda scale: job(*million(scale), peers=False, auc=True),
        within_floor=3,
        most_megabytes=364,
        check_scale=0.02,
    ),
    Case(
        "recsys-gowalla",
        "Top 20, Gowalla's 29,858 x 40,981 x 64",
        lambda scale: job(*gowalla(scale)),
        (("implicit", 12),),
    ),
    Case(
        "recsys-more-items",
        "Top 20, 10,000 x 10,000,000 x 64",
        lambda scale: job(*million(10 * scale), peers=False),
        check_scale=0.02,
    ),
    Case(
        "recsys-more-users",
        "Top 20, 100,000 x 1,000,000 x 64",
        lambda scale: job(*generated(scaled(10**5, scale, 30), 10**6 if scale else 2000), peers=False),
        check_scale=0.02,
    ),
]
