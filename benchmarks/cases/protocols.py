"""Listed pairs, open sets, hash codes with several labels, and sampled negatives."""

from functools import partial
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks import plain
from benchmarks.harness import Case, Job, Rival, bare_product, one_read, scaled


def faces(rng: np.random.Generator, ids: Any, width: int = 512) -> Any:
    centres = rng.standard_normal((ids.max() + 1, width), np.float32)
    return centres[ids] + 2 * rng.standard_normal((len(ids), width), np.float32)


def listed_pairs(scale: float, is_sorted: bool = True) -> Job:
    """IJB-C lists each of 3,531 gallery templates with a share of the probes."""
    rng = np.random.default_rng(0)
    ids = np.arange(23_124 if scale else 400) % (3531 if scale else 20)
    rows, count = faces(rng, ids), scaled(15_658_489, scale, 4000)
    first = rng.integers(0, ids.max() + 1, count)
    pairs = np.column_stack([np.sort(first) if is_sorted else first, rng.integers(ids.max() + 1, len(ids), count)])
    same = np.equal(*ids[pairs].T)

    def peers() -> list[Rival]:
        from sklearn.metrics import roc_curve

        def run() -> float:
            return plain.eer_of_curve(*roc_curve(same, plain.cosines_of_pairs(rows, pairs))[:2])

        return [Rival("NumPy and scikit-learn", run, tolerance=1e-4)]

    return Job(lambda: fm.verification.from_pairs(rows, pairs, same).eer, None, one_read(pairs), peers)


def listed_scores(scale: float) -> Job:
    rng = np.random.default_rng(0)
    same = rng.random(scaled(10**7, scale, 1000)) < 0.5
    scores = rng.standard_normal(len(same), np.float32) + np.float32(3) * same
    floor = Rival("the AUC", lambda: fm.roc.from_scores(scores, same))
    return Job(lambda: fm.verification.from_scores(scores, same).eer, None, [floor])


def all_pairs(scale: float) -> Job:
    ids = np.arange(scaled(20_000, scale**0.5, 200)) // 20
    call = partial(fm.verification.all_pairs, faces(np.random.default_rng(0), ids), ids)
    return Job(lambda: call(eer=True).eer, None, [Rival("TAR alone", call)])


def open_set(scale: float) -> Job:
    probes, items = scaled(10_000, scale, 100), 100_000 if scale else 300
    ids = np.append(np.linspace(0, 2 * items, probes).astype(np.int64), np.arange(items))
    rows = faces(np.random.default_rng(0), ids)
    given = rows[:probes], rows[probes:], ids[:probes], ids[probes:]
    return Job(lambda: fm.verification.open_set(*given).tpir[0.1], None, bare_product(*given[:2], 0.2))


def hashed(rng: np.random.Generator, rows: int, bits: int = 64, labels: int = 21) -> tuple[Any, Any]:
    tags = rng.random((rows, labels)) < 0.5 / np.arange(1.5, labels + 1) ** 0.9
    tags[np.arange(rows), rng.integers(labels, size=rows)] = True
    return np.sign(tags @ rng.standard_normal((labels, bits)) + rng.standard_normal((rows, bits))).astype(
        np.float32
    ), tags


def hash_codes(scale: float) -> Job:
    queries, k = scaled(2100, scale, 20), 5000 if scale else 200
    codes, tags = hashed(np.random.default_rng(0), queries + (193_734 if scale else 2000))
    sides = codes[:queries], codes[queries:], tags[:queries], tags[queries:]
    ours = partial(fm.reid.from_embeddings, *sides, metric="hamming", map_at=k)
    theirs = Rival("plain code", partial(plain.map_at_of_codes, *sides, k), tolerance=0.02)
    return Job(lambda: ours().ap_at[k], None, one_read(codes), lambda: [theirs])


def factors(users: int, items: int) -> tuple[Any, Any, Any]:
    """With each user's test item."""
    rng = np.random.default_rng(0)
    of_items, test = rng.standard_normal((items, 64), np.float32), rng.integers(items, size=users)
    return 0.25 * of_items[test] + rng.standard_normal((users, 64), np.float32), of_items, test


def candidates(scale: float) -> Job:
    users, items, test = factors(scaled(10**6, scale, 200), 100_000 if scale else 1000)
    listed = (test[:, None] + np.random.default_rng(1).integers(1, len(items), (len(test), 100))) % len(items)

    def peers() -> list[Rival]:
        runs = (partial(plain.hits_among, users, items, test, listed, 10, rows) for rows in (128, 1024))
        return [Rival("torch.bmm", run, tolerance=1e-4) for run in runs]

    def ours() -> float:
        return fm.recsys.from_embeddings(users, items, test, candidates=listed).hit_rate[10]

    return Job(ours, None, one_read(listed), peers)


def negatives(scale: float) -> Job:
    call = partial(fm.recsys.from_embeddings, *factors(scaled(30_000, scale, 200), 40_000 if scale else 1000))
    return Job(lambda: call(negatives=100).ndcg[10], None, [Rival("the time with AUC", partial(call, auc=True))])


GATHER = (("NumPy and scikit-learn", 10),)
CASES = [
    Case(
        "pairs-ijb",
        "TAR and EER of 15.7 million listed pairs of 23,124 x 512",
        listed_pairs,
        GATHER,
        most_megabytes=600,
        check_scale=0.2,
    ),
    Case("pairs-shuffled", "The same list in random order", partial(listed_pairs, is_sorted=False), check_scale=None),
    Case("pairs-scores", "EER and minDCF of 10,000,000 scores", listed_scores, within_floor=1.2),
    Case("pairs-eer", "EER over all pairs of 20,000 x 512", all_pairs, within_floor=1.5),
    Case("open-set", "Open set, 10,000 x 100,000 x 512", open_set, within_floor=0.6, check_scale=0.2),
    Case("hash-multi-hot", "mAP@5000, 2,100 x 193,734 codes of 64 bits, 21 labels", hash_codes, (("plain code", 15),)),
    Case(
        "candidates-given",
        "100 candidates for each of 1,000,000 users x 64",
        candidates,
        (("torch.bmm", 5),),
        check_scale=0.2,
    ),
    Case("negatives-expected", "The mean over 100 negatives, 30,000 x 40,000 x 64", negatives, within_floor=1.1),
]
