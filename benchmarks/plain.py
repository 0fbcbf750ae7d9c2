"""The few lines of NumPy or torch that people write instead, each in the fastest form that we found."""

from typing import Any

import numpy as np

BLOCK_PAIRS = 2**24
"""The plain code works on blocks of rows, which is faster than one large matrix and always fits."""


def average_precisions(
    query: Any,
    gallery: Any,
    query_ids: Any,
    gallery_ids: Any,
    metric: str = "cosine",
    stable: bool = False,
    least_type: Any = np.float32,
) -> Any:
    """The product, ``argsort`` and AP. A `stable` sort is for hash codes, whose scores fit NumPy's radix sort."""
    query, gallery = _as_floats(query, least_type), _as_floats(gallery, least_type)
    if metric == "cosine":  # a query's own norm changes no rank
        factors = -1 / np.sqrt(np.vecdot(gallery, gallery))
    squares = np.vecdot(gallery, gallery) / 2 if metric == "euclidean" else None
    found = []
    for rows in _blocks(len(query), BLOCK_PAIRS // len(gallery)):
        distances = query[rows] @ gallery.T
        if metric == "cosine":
            distances *= factors
        else:
            np.subtract(0 if squares is None else squares, distances, out=distances)
        order = (2 * distances).astype(np.int16).argsort(axis=1, kind="stable") if stable else distances.argsort(axis=1)
        found.append(precisions_of(gallery_ids[order] == query_ids[rows, None]))
    return np.concatenate(found)


def precisions_of(is_match: Any) -> Any:
    owners, places = is_match.nonzero()
    counts = np.bincount(owners, minlength=len(is_match))
    hits = np.arange(1, len(owners) + 1) - (np.cumsum(counts) - counts)[owners]
    return np.bincount(owners, hits / (places + 1), len(is_match)) / np.where(counts, counts, np.nan)


def best_scores(queries: Any, items: Any, k: int, least_type: Any = np.float32) -> Any:
    """torch's product and ``topk``."""
    import torch

    queries, items = (torch.from_numpy(_as_floats(rows, least_type)) for rows in (queries, items))
    blocks = _blocks(len(queries), max(BLOCK_PAIRS // len(items), 64))
    return torch.cat([(queries[rows] @ items.T).topk(k).values for rows in blocks]).numpy()


def auc(scores: Any, target: Any) -> float:
    """Without ties."""
    positives = np.count_nonzero(target)
    below = target[scores.argsort()].nonzero()[0].sum() - positives * (positives - 1) / 2
    return below / positives / (len(target) - positives)


def true_accepts(
    query: Any, gallery: Any, query_ids: Any, gallery_ids: Any, far: float, least_type: Any = np.float32
) -> float:
    """The TAR at one FAR, under cosine."""
    query, gallery = (_as_floats(rows, least_type) for rows in (query, gallery))
    scores = (query / np.sqrt(np.vecdot(query, query))[:, None]) @ gallery.T
    scores *= 1 / np.sqrt(np.vecdot(gallery, gallery))
    is_match = query_ids[:, None] == gallery_ids
    wrong = scores[~is_match]
    place = len(wrong) - 1 - int(far * len(wrong))
    wrong.partition(place)
    return (scores[is_match] > wrong[place]).mean()


def confusion(target: Any, pred: Any, classes: int) -> Any:
    return np.bincount(classes * target.astype(np.int64, copy=False) + pred, minlength=classes**2).reshape(classes, -1)


def matched_ious(target: Any, pred: Any, target_objects: Any, pred_objects: Any) -> Any:
    """From the numbered components of two masks."""
    in_target, in_pred = np.flatnonzero(target != 0), np.flatnonzero(pred != 0)
    in_both = in_target[target.ravel()[in_target] == pred.ravel()[in_target]]
    first, second = target_objects.ravel(), pred_objects.ravel()
    target_sizes, pred_sizes = np.bincount(first[in_target]), np.bincount(second[in_pred])
    shared = np.bincount(first[in_both].astype(np.int64) * len(pred_sizes) + second[in_both])
    (pairs,) = shared.nonzero()
    ious = shared[pairs] / (
        target_sizes[pairs // len(pred_sizes)] + pred_sizes[pairs % len(pred_sizes)] - shared[pairs]
    )
    return ious[ious > 0.5]


def top_k_hits(scores: Any, target: Any, k: int) -> int:
    import torch

    if k == 1:
        return np.count_nonzero(scores.argmax(axis=1) == target)
    return int((torch.from_numpy(scores).topk(k).indices == torch.from_numpy(target)[:, None]).sum())


def joined(values: Any, batches: list[slice]) -> Any:
    """As a loop that keeps its batches in a list."""
    return values if len(batches) == 1 else np.concatenate([values[batch] for batch in batches])


def frechet_distance(real: Any, generated: Any) -> float:
    """In float64, by the eigenvalues of the product, as torchmetrics does."""
    gap = real.mean(axis=0, dtype=np.float64) - generated.mean(axis=0, dtype=np.float64)
    first, second = np.cov(real, rowvar=False), np.cov(generated, rowvar=False)
    roots = np.sqrt(np.linalg.eigvals(first @ second).astype(complex)).real
    return gap @ gap + first.trace() + second.trace() - 2 * roots.sum()


def kid(real: Any, generated: Any, subsets: int, size: int, least_type: Any = np.float32) -> float:
    def kernel(x: Any, y: Any) -> Any:
        bases = x @ y.T
        bases *= 1 / x.shape[1]
        bases += 1
        return bases * bases * bases

    rng = np.random.RandomState(0)
    values = []
    for _ in range(subsets):
        y, x = (_as_floats(rows[rng.choice(len(rows), size, replace=False)], least_type) for rows in (generated, real))
        within = sum(each.sum() - each.trace() for each in (kernel(x, x), kernel(y, y)))
        values.append(within / (size * (size - 1)) - 2 * kernel(x, y).mean())
    return float(np.mean(values))


def ball_metrics(real: Any, generated: Any, k: int = 5, least_type: Any = np.float32) -> list[float]:
    """Precision, recall, density and coverage."""

    def squared_distances(x: Any, y: Any) -> Any:
        squares = x @ y.T
        squares *= -2
        squares += np.vecdot(x, x)[:, None]
        squares += np.vecdot(y, y)
        return squares

    real, generated = _as_floats(real, least_type), _as_floats(generated, least_type)
    real_radii, generated_radii = (np.partition(squared_distances(rows, rows), k)[:, k] for rows in (real, generated))
    across = squared_distances(real, generated)
    in_real = across < real_radii[:, None]
    recall = (across < generated_radii).any(axis=1).mean()
    density = np.count_nonzero(in_real) / (k * len(generated))
    return [in_real.any(axis=0).mean(), recall, density, in_real.any(axis=1).mean()]


def recall_of_run(run: Any, test: Any, k: int) -> float:
    """From pandas frames."""
    best = run.sort_values("score", ascending=False).groupby("user", sort=False).head(k)
    hits = best.merge(test, on=["user", "item"])["user"].value_counts()
    return hits.div(test["user"].value_counts(), fill_value=0).mean()


def paired_intervals(values: Any, resamples: int) -> tuple[Any, Any]:
    """For models x samples: a bootstrap interval and a sign-flip p-value of each model's gap from the first."""
    rng = np.random.default_rng(0)
    gaps = values[1:] - values[0]
    samples = gaps.shape[1]
    means, flipped = np.empty((2, resamples, len(gaps)))
    for turn in range(resamples):
        means[turn] = gaps @ np.bincount(rng.integers(0, samples, samples), minlength=samples) / samples
        flipped[turn] = gaps @ (2.0 * rng.integers(0, 2, samples, bool) - 1) / samples
    return np.percentile(means, [2.5, 97.5], axis=0).T, (np.abs(flipped) >= np.abs(gaps.mean(axis=1))).mean(axis=0)


def _as_floats(rows: Any, least_type: Any) -> Any:
    return rows if rows.dtype == np.float64 else rows.astype(least_type, copy=False)


def _blocks(count: int, length: int) -> list[slice]:
    """Scripts import this file, so it imports nothing of fastmetrics."""
    return [slice(start, start + max(length, 1)) for start in range(0, count, max(length, 1))]


def hd95(target: Any, pred: Any, spacing: tuple[float, ...]) -> float:
    """Within the box around both masks, as MONAI does. It is 0 if a mask is empty."""
    from scipy import ndimage  # the scripts that import this file must not wait for it

    if not (target.any() and pred.any()):
        return 0
    (box,) = ndimage.find_objects((target | pred).view(np.uint8))
    first, second = (mask[box] & ~ndimage.binary_erosion(mask[box]) for mask in (target, pred))
    ways = (first, second), (second, first)
    return max(np.percentile(ndimage.distance_transform_edt(~to, spacing)[start], 95) for start, to in ways)


def cosines_of_pairs(rows: Any, pairs: Any) -> Any:
    """In blocks that stay in cache."""
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    blocks = np.array_split(pairs, len(pairs) * rows.shape[1] // 2**17 + 1)
    return np.concatenate([np.einsum("ij,ij->i", units[block[:, 0]], units[block[:, 1]]) for block in blocks])


def eer_of_curve(false: Any, true: Any) -> float:
    return np.interp(1, false + true, false)


def eer(scores: Any, same: Any) -> float:
    hits = same[scores.argsort()[::-1]].cumsum()
    return eer_of_curve((np.arange(1, len(hits) + 1) - hits) / (len(hits) - hits[-1]), hits / hits[-1])


def map_at_of_codes(query: Any, gallery: Any, query_tags: Any, gallery_tags: Any, k: int) -> Any:
    """From codes of -1 and 1. Their distances fit NumPy's radix sort."""
    found = []
    for rows in np.array_split(np.arange(len(query)), len(query) * len(gallery) // BLOCK_PAIRS + 1):
        distances = ((query.shape[1] - query[rows] @ gallery.T) / 2).astype(np.uint8)
        for row, own in zip(rows, distances, strict=True):
            (hits,) = (gallery_tags[own.argsort(kind="stable")[:k]] @ query_tags[row]).nonzero()
            found.append(np.mean(np.arange(1, len(hits) + 1) / (hits + 1)) if len(hits) else 0)
    return np.array(found)


def hits_among(users: Any, items: Any, test: Any, listed: Any, k: int, block: int = 1024) -> float:
    import torch

    of_items, hits = torch.from_numpy(items), 0
    for own, true, wrong in zip(*(torch.from_numpy(each).split(block) for each in (users, test, listed)), strict=True):
        gathered = of_items.index_select(0, torch.cat([true[:, None], wrong], dim=1).ravel())
        scores = torch.bmm(own[:, None], gathered.view(len(own), -1, own.shape[1]).mT)[:, 0]
        hits += int(((scores[:, 1:] > scores[:, :1]).sum(dim=1) < k).sum())
    return hits / len(users)
