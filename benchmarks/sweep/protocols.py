"""Points for listed pairs, open sets, hash codes with several labels, and sampled negatives."""

from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks import plain
from benchmarks.cases.protocols import faces, factors, hashed
from benchmarks.sweep.points import Draw, Point


def protocols(draw: Draw) -> Point:
    return draw.one_of([_listed, _all_pairs, _open_set, _hash_codes, _candidates, _negatives])(draw)


def _listed(draw: Draw) -> Point:
    count, width = draw.size(3000, 1e6), draw.size(32, 512)
    ids = np.arange(draw.size(200, 50_000) // 20 * 20) % 20
    rows, first = faces(draw.rng, ids, width), draw.rng.integers(len(ids), size=count)
    pairs = np.column_stack([first, (first + draw.rng.choice([7, 20, 33, 40], count)) % len(ids)])
    same = np.equal(*ids[pairs].T)
    return Point(
        f"EER, {count:,} listed pairs of {len(ids):,} x {width}",
        lambda: fm.verification.from_pairs(rows, pairs, same).eer,
        lambda: plain.eer(plain.cosines_of_pairs(rows, pairs), same),
        1e-3,
    )


def _all_pairs(draw: Draw) -> Point:
    ids, width = np.arange(draw.size(300, 4000)) // 10, draw.size(32, 512)
    rows = faces(draw.rng, ids, width)

    def theirs() -> float:
        units, above = rows / np.linalg.norm(rows, axis=1, keepdims=True), ~np.tri(len(ids), dtype=bool)
        return plain.eer((units @ units.T)[above], (ids[:, None] == ids)[above])

    title = f"EER, all pairs of {len(ids):,} x {width}"
    return Point(title, lambda: fm.verification.all_pairs(rows, ids, eer=True).eer, theirs, 1e-3)


def _open_set(draw: Draw) -> Point:
    probes, items, width = draw.size(200, 3000), draw.size(300, 30_000), draw.size(32, 512)
    ids = np.append(np.linspace(0, 2 * items, probes).astype(np.int64), np.arange(items))
    rows = faces(draw.rng, ids, width)

    def theirs() -> float:
        units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        scores = units[:probes] @ units[probes:].T
        best, is_known = scores.argmax(axis=1), ids[:probes] < items
        top = scores[np.arange(probes), best]
        threshold = np.sort(top[~is_known])[-(np.count_nonzero(~is_known) // 10) - 1]
        return ((best == ids[:probes]) & (top > threshold))[is_known].mean()

    def ours() -> float:
        return fm.verification.open_set(rows[:probes], rows[probes:], ids[:probes], ids[probes:]).tpir[0.1]

    return Point(f"open set, {probes:,} x {items:,} x {width}", ours, theirs, 0.01)


def _hash_codes(draw: Draw) -> Point:
    queries, items, bits = draw.size(50, 1000), draw.size(2000, 50_000), draw.one_of([16, 32, 48, 64, 128])
    codes, tags = hashed(draw.rng, queries + items, bits, draw.size(10, 80))
    sides = codes[:queries], codes[queries:], tags[:queries], tags[queries:]
    return Point(
        f"mAP@1000, {queries:,} x {items:,} codes of {bits} bits, {tags.shape[1]} labels",
        lambda: fm.reid.from_embeddings(*sides, metric="hamming", map_at=1000, no_match="zero").map_at[1000],
        lambda: plain.map_at_of_codes(*sides, 1000).mean(),
        0.02,
    )


def _with_draws(draw: Draw, most_items: int) -> tuple[Any, ...]:
    users, items, test = factors(draw.size(1000, 50_000), draw.size(1000, most_items))
    return users, items, test, (test[:, None] + draw.rng.integers(1, len(items), (len(test), 100))) % len(items)


def _candidates(draw: Draw) -> Point:
    *given, listed = _with_draws(draw, 10**6)
    title = f"100 candidates, {len(given[0]):,} x {len(given[1]):,} x 64"
    return Point(
        title,
        lambda: fm.recsys.from_embeddings(*given, candidates=listed).hit_rate[10],
        lambda: plain.hits_among(*given, listed, 10),
        1e-3,
    )


def _negatives(draw: Draw) -> Point:
    """The plain code needs the whole ranking too, or its value would depend on a seed."""
    from scipy.stats import hypergeom

    users, items, test, _ = _with_draws(draw, 10_000)

    def theirs() -> float:
        ahead = []
        for rows in np.array_split(np.arange(len(users)), len(users) * len(items) // plain.BLOCK_PAIRS + 1):
            scores = users[rows] @ items.T
            ahead.append(np.count_nonzero(scores > scores[np.arange(len(rows)), test[rows], None], axis=1))
        ranks, counts = np.unique(np.concatenate(ahead), return_counts=True)
        return hypergeom.cdf(9, len(items) - 1, ranks, 100) @ counts / len(users)

    title = f"100 expected negatives, {len(users):,} x {len(items):,} x 64"
    return Point(title, lambda: fm.recsys.from_embeddings(users, items, test, negatives=100).hit_rate[10], theirs, 1e-4)
