"""The torch that people write instead. It checks nothing, and computes in float32 unless that would not do."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize

from benchmarks.gpu.inputs import VOID
from fastmetrics.primitives.run import spans

BLOCK_PAIRS = 2**29
"""2 GiB of scores at a time, which fills the card."""


def _blocks(rows: int, items: int) -> Any:
    return spans(rows, BLOCK_PAIRS // items)


def _on_host(parts: Any) -> Any:
    return torch.cat(list(parts)).cpu().numpy()


def _average_precisions(distances: Any, query_ids: Any, gallery_ids: Any, query_cams: Any, gallery_cams: Any) -> Any:
    order = distances.argsort(1)
    same_id = gallery_ids[order] == query_ids[:, None]
    kept = ~same_id | (gallery_cams[order] != query_cams[:, None])
    hits = same_id & kept
    precisions = hits.cumsum(1, dtype=torch.int32) / kept.cumsum(1, dtype=torch.int32).clamp(min=1)
    return (precisions * hits).sum(1) / hits.sum(1)


def reid_of_distances(distances: Any, *labels: Any) -> Any:
    return _average_precisions(distances, *labels).cpu().numpy()


def reid(query: Any, gallery: Any, query_ids: Any, gallery_ids: Any, query_cams: Any, gallery_cams: Any) -> Any:
    opposite = -normalize(gallery)
    return _on_host(
        _average_precisions(query[rows] @ opposite.T, query_ids[rows], gallery_ids, query_cams[rows], gallery_cams)
        for rows in _blocks(len(query), len(gallery))
    )


def accept_rate(query: Any, gallery: Any, query_ids: Any, gallery_ids: Any, *_: Any) -> float:
    """At a FAR of 0.001."""
    scores = normalize(query) @ normalize(gallery).T
    same_id = query_ids[:, None] == gallery_ids
    impostors = scores[~same_id]
    threshold = impostors.topk(len(impostors) // 1000 + 1, sorted=False).values.min()
    return (scores[same_id] > threshold).double().mean().item()


def best_scores(users: Any, items: Any) -> Any:
    return _on_host((users[rows] @ items.T).topk(20).values for rows in _blocks(len(users), len(items)))


def _entries(matrix: Any, device: Any) -> tuple[Any, Any]:
    counts, columns = (torch.from_numpy(each).to(device) for each in (np.diff(matrix.indptr), matrix.indices))
    return torch.repeat_interleave(counts, output_size=len(columns)), columns


def _ndcg(scores: Any, test: Any, train: Any) -> Any:
    """At 20. It overwrites the scores."""
    scores[_entries(train, scores.device)] = -torch.inf
    is_relevant = torch.zeros_like(scores, dtype=torch.bool)
    tested = _entries(test, scores.device)
    is_relevant[tested] = True
    discounts = 1 / torch.arange(2, 22, device=scores.device).log2()
    ideal = discounts.cumsum(0)[tested[0].bincount(minlength=len(scores)).clamp(max=20) - 1]
    return (is_relevant.gather(1, scores.topk(20).indices) * discounts).sum(1) / ideal


def ndcg_of_scores(scores: Any, test: Any, train: Any) -> Any:
    return _ndcg(scores.clone(), test, train).cpu().numpy()


def ndcg(users: Any, items: Any, test: Any, train: Any) -> Any:
    return _on_host(_ndcg(users[rows] @ items.T, test[rows], train[rows]) for rows in _blocks(len(users), len(items)))


def confusion(target: Any, pred: Any) -> Any:
    """Of 19 classes, from labels or from logits."""
    total = 0
    for truth, guess in zip(target.split(16), pred.split(16), strict=True):
        labels = guess.argmax(1) if guess.ndim > truth.ndim else guess
        total += (truth.int() * 19 + labels).flatten().bincount(minlength=(VOID + 1) * 19)[: 19 * 19]
    return total.reshape(19, 19).cpu().numpy()


def confusion_updates(pred: Any, target: Any) -> Any:
    matrix = torch.zeros(100, dtype=torch.int64, device=pred.device)
    for guess, truth in zip(pred.split(256), target.split(256), strict=True):
        matrix += (truth * 10 + guess).bincount(minlength=100)
    return matrix.reshape(10, 10).cpu().numpy()


def true_positives(scores: Any, target: Any) -> Any:
    """With the other counts that precision and recall need."""
    pred, truth = scores > 0.5, target.bool()
    return torch.stack([(pred & truth).sum(0), pred.sum(0), truth.sum(0)]).cpu().numpy()[0]


def top_5(scores: Any, target: Any, batch: int = 2**30) -> float:
    hits = 0
    for logits, truth in zip(scores.split(batch), target.split(batch), strict=True):
        hits += (logits.topk(5).indices == truth[:, None]).sum().item()
    return hits / len(target)


def lane_accuracy(scores: Any, target: Any) -> Any:
    gaps = (scores.argmax(1) - target).abs()
    return [(gaps < k).sum().item() / gaps.numel() for k in (1, 2, 3)]


def auc(scores: Any, target: Any) -> Any:
    """Of one column or of each. Ties are ignored."""
    classes = torch.arange(scores.shape[-1], device=scores.device)[:, None] if scores.ndim == 2 else 1
    is_positive = torch.atleast_2d(target == classes).gather(1, torch.atleast_2d(scores.t()).argsort(1))
    positives = is_positive.sum(1)
    ordered = ((~is_positive).cumsum(1) * is_positive).sum(1)
    return (ordered.double() / (positives * (len(target) - positives))).cpu().numpy()


def caption_hits(images: Any, texts: Any, candidates: Any) -> Any:
    return (normalize(texts)[candidates].bmm(images[:, :, None])[..., 0].argmax(1) == 0).cpu().numpy()


def frechet(first_mean: Any, first: Any, second_mean: Any, second: Any) -> float:
    """In float64, by a symmetric eigenproblem, which is many times faster than torchmetrics' general one."""
    lower = torch.linalg.cholesky(first)
    root = torch.linalg.eigvalsh(lower.T @ second @ lower).clamp(min=0).sqrt().sum()
    return ((first_mean - second_mean).square().sum() + first.trace() + second.trace() - 2 * root).item()


def fid(real: Any, generated: Any) -> float:
    sides = real.double(), generated.double()
    return frechet(*(each for rows in sides for each in (rows.mean(0), rows.T.cov())))


def kid(real: Any, generated: Any) -> float:
    """100 subsets of 1,000."""
    size = min(1000, len(real))
    total = 0
    for _ in range(100):
        x, y = (rows[torch.randperm(len(rows), device=rows.device)[:size]] for rows in (real, generated))
        xx, yy, xy = ((a @ b.T / x.shape[1] + 1) ** 3 for a, b in ((x, x), (y, y), (x, y)))
        total += (xx.sum() - xx.trace() + yy.sum() - yy.trace()) / (size * (size - 1)) - 2 * xy.mean()
    return total.item() / 100


def balls(real: Any, generated: Any) -> Any:
    """Precision, recall, density and coverage, with k = 5."""
    real_radii, generated_radii = (
        torch.cdist(rows, rows).topk(6, largest=False).values[:, -1] for rows in (real, generated)
    )
    distances = torch.cdist(real, generated)
    inside = distances < real_radii[:, None]
    shares = inside.any(0), (distances < generated_radii).any(1), inside.sum(0) / 5, inside.any(1)
    return torch.stack([each.double().mean() for each in shares]).cpu().numpy()
