import functools
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks.harness import Case, Job, Rival, one_read, scaled

CLASSES, VOID, UPDATES = 19, 255, 100


def masks(images: int, rows: int, noise: bool = False) -> tuple[Any, Any]:
    """Regions about 100 pixels across with wavy edges, a twentieth of them void; the prediction's edges are off."""
    rng, shape = np.random.default_rng(0), (images, rows, 2048)
    if noise:
        target, pred = rng.integers(0, CLASSES + 1, (2, *shape), np.uint8)
    else:
        regions, (y, x) = rng.integers(0, CLASSES + 1, (images, 16, 32), np.uint8), np.indices(shape[1:])
        target, pred = (
            np.ascontiguousarray(
                regions[
                    :,
                    (y + 30 * np.sin(x / 50 + phase) + 30).astype(int) // 100,
                    (x + 30 * np.sin(y / 40 + phase) + 30).astype(int) // 100,
                ]
            )
            for phase in (0, 0.3)
        )
    return np.where(target == CLASSES, np.uint8(VOID), target), pred % CLASSES


def confusion_peers(target: Any, pred: Any) -> list[Rival]:
    import torch
    from torchmetrics.functional.classification import multiclass_confusion_matrix

    def masked_bincount(step: int) -> Any:
        total = np.zeros(CLASSES**2, np.int64)
        for first in range(0, len(target), step):
            truth, guess = target[first : first + step], pred[first : first + step]
            guess, counted = guess.argmax(axis=1) if guess.ndim > truth.ndim else guess, truth != VOID
            total += np.bincount(CLASSES * truth[counted].astype(np.int64) + guess[counted], minlength=CLASSES**2)
        return total.reshape(CLASSES, CLASSES)

    def with_torchmetrics() -> Any:
        pairs = zip(torch.from_numpy(pred).split(1), torch.from_numpy(target).split(1), strict=True)
        return sum(
            multiclass_confusion_matrix(*pair, CLASSES, ignore_index=VOID, validate_args=False) for pair in pairs
        ).numpy()

    counts = [Rival("np.bincount", functools.partial(masked_bincount, step)) for step in {1, len(target)}]
    return [*counts, Rival("torchmetrics", with_torchmetrics)]


def labels(scale: float, dtype: Any, noise: bool = False) -> Job:
    target, pred = (side.astype(dtype) for side in masks(16, scaled(1024, scale, 4), noise))

    def matrix(**how: Any) -> Any:
        return fm.confusion.from_labels(target=target, pred=pred, num_classes=CLASSES, ignore_index=VOID, **how).matrix

    return Job(
        matrix,
        Rival("reference", lambda: matrix(backend="reference")),
        one_read(target, pred),
        lambda: confusion_peers(target, pred),
    )


def logits(scale: float) -> Job:
    target, pred = masks(1, scaled(1024, scale, 4))
    scores = np.random.default_rng(0).standard_normal((1, CLASSES, *target.shape[1:]), np.float32)
    scores += 8 * (pred[:, None] == np.arange(CLASSES)[:, None, None])

    def matrix(**how: Any) -> Any:
        return fm.confusion.from_scores(scores, target, ignore_index=VOID, **how).matrix

    return Job(
        matrix,
        Rival("reference", lambda: matrix(backend="reference")),
        one_read(scores),
        lambda: confusion_peers(target, scores),
    )


def auc(scale: float) -> Job:
    rng = np.random.default_rng(0)
    target = rng.random(scaled(10**7, scale, 1000)) < 0.5
    scores = rng.standard_normal(len(target), np.float32) + target

    def peers() -> list[Rival]:
        import scors
        from sklearn.metrics import roc_auc_score

        return [
            Rival("scors", lambda: scors.roc_auc(target, scores), tolerance=1e-9),
            Rival("scikit-learn", lambda: roc_auc_score(target, scores), tolerance=1e-9),
        ]

    reference = Rival("reference", lambda: fm.roc.from_scores(scores, target, backend="reference").auc)
    return Job(lambda: fm.roc.from_scores(scores, target).auc, reference, one_read(scores, target), peers)


def class_scores(samples: int) -> tuple[Any, Any]:
    """About 75% top-1."""
    rng = np.random.default_rng(0)
    scores, target = rng.standard_normal((samples, 1000), np.float32), rng.integers(0, 1000, samples)
    scores[np.arange(samples), target] += 4
    return scores, target


def top_k(scale: float) -> Job:
    scores, target = class_scores(scaled(50_000, scale, 100))

    def accuracy(**how: Any) -> Any:
        return list(fm.topk.from_scores(scores, target, **how).accuracy.values())

    def peers() -> list[Rival]:
        import torch

        def with_torch() -> Any:
            hits = torch.from_numpy(scores).topk(5).indices == torch.from_numpy(target)[:, None]
            return [hits[:, :k].sum().item() / len(hits) for k in (1, 5)]

        return [Rival("torch.topk", with_torch)]

    return Job(accuracy, Rival("reference", lambda: accuracy(backend="reference")), one_read(scores), peers)


def small_updates(scale: float, family: str) -> Job:
    """As in a validation loop: tensors come in, and the result is computed once at the end."""
    import torch

    scores, target = map(torch.from_numpy, class_scores(256))
    target, pred = (target, scores) if family == "topk" else (target % CLASSES, scores.argmax(1) % CLASSES)
    updates = scaled(UPDATES, scale, 2)

    def ours(**how: Any) -> Any:
        accumulator = fm.topk.Accumulator(k=5, **how) if family == "topk" else fm.confusion.Accumulator(CLASSES, **how)
        batch = {"scores" if family == "topk" else "pred": pred, "target": target}
        for _ in range(updates):
            accumulator.update(**batch)
        result = accumulator.compute()
        return result.accuracy[5] if family == "topk" else result.matrix

    def peers() -> list[Rival]:
        from torchmetrics import classification

        def with_torchmetrics(validate: bool) -> Any:
            if family == "topk":
                metric = classification.MulticlassAccuracy(1000, 5, "micro", validate_args=validate)
            else:
                metric = classification.MulticlassConfusionMatrix(CLASSES, validate_args=validate)
            for _ in range(updates):
                metric.update(pred, target)
            return metric.compute().numpy()

        return [
            Rival("torchmetrics", functools.partial(with_torchmetrics, validate), tolerance=1e-6)
            for validate in (True, False)
        ]

    floor = Rival("one read", lambda: [(pred.numpy().max(), target.numpy().max()) for _ in range(updates)])
    return Job(ours, Rival("reference", lambda: ours(backend="reference")), [floor], peers)


CASES = [
    Case(
        "confusion-uint8",
        "Confusion, 16 x 1,024 x 2,048 uint8 masks",
        lambda scale: labels(scale, np.uint8),
        (("np.bincount", 20), ("torchmetrics", 40)),
    ),
    Case(
        "confusion-noise",
        "The same on noise",
        lambda scale: labels(scale, np.uint8, noise=True),
        (("np.bincount", 12),),
    ),
    Case("confusion-int64", "The same masks as int64", lambda scale: labels(scale, np.int64), within_floor=1.5),
    Case("confusion-logits", "Confusion, 19 x 1,024 x 2,048 float32 logits", logits, within_floor=1.5),
    Case(
        "confusion-updates",
        "100 updates of 256 labels",
        lambda scale: small_updates(scale, "confusion"),
        (("torchmetrics", 2),),
    ),
    Case("topk", "Top-1 and top-5, 50,000 x 1,000", top_k, (("torch.topk", 4),)),
    Case(
        "topk-updates",
        "100 updates of 256 x 1,000 logits",
        lambda scale: small_updates(scale, "topk"),
        (("torchmetrics", 1),),
    ),
    Case("roc", "AUC of 10,000,000 float32 scores", auc, (("scors", 20), ("scikit-learn", 35))),
]
