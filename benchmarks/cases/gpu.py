"""Cases whose input is on the card. At the tiny scale they run on CPU tensors, which checks the cases themselves."""

from functools import partial
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks.cases import classification, fid, recsys, reid, rprecision
from benchmarks.harness import Case, Job, Rival, scaled
from fastmetrics.primitives.run import spans


def on_card(scale: float, *arrays: Any) -> list[Any]:
    import torch

    return [torch.from_numpy(array).to("cuda" if scale else "cpu") for array in arrays]


def large_gallery(scale: float) -> Job:
    *sides, labels = reid.market(scale, reid.TRAINED, 500_000)
    query, gallery = on_card(scale, *sides)
    blocks = list(spans(len(query), 1024))
    floor = Rival("bare product", lambda: [(query[rows] @ gallery.T)[0, 0].item() for rows in blocks])
    peer = Rival(
        "torch argsort",
        lambda: [(query[rows] @ gallery.T).argsort(1)[0, 0].item() for rows in blocks],
        tolerance=np.inf,
    )
    on_cpu = Rival("cpu backend", lambda: fm.reid.from_embeddings(*sides, **labels).ap)
    return Job(lambda: fm.reid.from_embeddings(query, gallery, **labels).ap, on_cpu, [floor], lambda: [peer])


def top_k(scale: float, count: int) -> Job:
    sides = recsys.generated(count if scale else 30, scaled(10**6, scale, 2000))[:2]
    users, items = on_card(scale, *sides)
    blocks, some = list(spans(len(users), 2048)), min(len(users), 1000)

    def with_torch() -> Any:
        return np.vstack([(users[rows] @ items.T).topk(20).values.cpu() for rows in blocks])

    floor = Rival("bare product", lambda: [(users[rows] @ items.T)[0, 0].item() for rows in blocks])
    on_cpu = Rival("cpu backend", lambda: fm.recsys.top_k(sides[0][:some], sides[1], 20)[1], some / len(users))
    return Job(
        lambda: fm.recsys.top_k(users, items, 20)[1],
        on_cpu,
        [floor],
        lambda: [Rival("torch.topk", with_torch, tolerance=1e-4)],
    )


def confusion(scale: float) -> Job:
    sides, copies = classification.masks(16, 1024 if scale else 4), scaled(30, scale, 1)
    target, pred = (side.repeat(copies, 1, 1) for side in on_card(scale, *sides))

    def matrix(target: Any, pred: Any) -> Any:
        return fm.confusion.from_labels(target=target, pred=pred, num_classes=19, ignore_index=255).matrix

    def with_torchmetrics() -> Any:
        from torchmetrics.functional.classification import multiclass_confusion_matrix

        pairs = zip(pred.split(16), target.split(16), strict=True)
        return (
            sum(multiclass_confusion_matrix(*pair, 19, ignore_index=255, validate_args=False) for pair in pairs)
            .cpu()
            .numpy()
        )

    # A copy of one array moves as many bytes as reading both.
    floor = Rival("one copy", lambda: target.clone()[0, 0, 0].item())
    on_cpu = Rival("cpu backend", lambda: copies * matrix(*sides), 1 / copies)
    return Job(lambda: matrix(target, pred), on_cpu, [floor], lambda: [Rival("torchmetrics", with_torchmetrics)])


def updates(scale: float, family: str) -> Job:
    """100 batches of 256, of 1,000 logits or of labels of 10 classes. torchmetrics' own checks of them are off."""
    rng = np.random.default_rng(0)
    classes = 1000 if family == "topk" else 10
    shape = scaled(100, scale, 2), 256
    predicted = rng.standard_normal((*shape, classes), np.float32) if family == "topk" else rng.integers(0, 10, shape)
    sides = predicted, rng.integers(0, classes, shape)
    batches = list(zip(*on_card(scale, *sides), strict=True))

    def ours(batches: Any) -> Any:
        if family == "topk":
            ranks = fm.topk.Accumulator(5)
            for scores, target in batches:
                ranks.update(scores, target)
            return ranks.compute().accuracy[5]
        counts = fm.confusion.Accumulator(classes)
        for pred, target in batches:
            counts.update(target=target, pred=pred)
        return counts.compute().matrix

    def with_torchmetrics() -> Any:
        from torchmetrics.classification import MulticlassAccuracy, MulticlassConfusionMatrix

        kind = partial(MulticlassAccuracy, top_k=5, average="micro") if family == "topk" else MulticlassConfusionMatrix
        metric = kind(classes, validate_args=False).to(batches[0][0].device)
        for batch in batches:
            metric.update(*batch)
        return metric.compute().cpu().numpy()

    on_cpu = Rival("cpu backend", lambda: ours(zip(*sides, strict=True)))
    floor = Rival("one wait a batch", lambda: [target[0].item() for _, target in batches])
    return Job(
        partial(ours, batches), on_cpu, [floor], lambda: [Rival("torchmetrics", with_torchmetrics, tolerance=1e-6)]
    )


def candidates(scale: float) -> Job:
    sides = rprecision.embeddings(scale)
    listed = fm.rprecision.draw_candidates(*map(len, sides), true_text=np.arange(len(sides[0])))
    images, texts, places = on_card(scale, *sides, listed)

    def with_torch() -> Any:
        unit = texts / texts.norm(dim=1, keepdim=True)
        return (unit[places].bmm(images[:, :, None])[..., 0].argmax(1) == 0).cpu().numpy()

    on_cpu = Rival("cpu backend", lambda: fm.rprecision.from_candidates(*sides, listed).hits)
    floor = Rival("one copy", lambda: texts.clone()[0, 0].item())
    return Job(
        lambda: fm.rprecision.from_candidates(images, texts, places).hits,
        on_cpu,
        [floor],
        lambda: [Rival("torch", with_torch, tolerance=1e-3)],
    )


def frechet(scale: float) -> Job:
    width = scaled(2048, scale ** (1 / 3), 64)
    sides = [fid.moments_of(rows) for rows in fid.features(3 * width, width)]
    first, second = (on_card(scale, *side) for side in sides)

    def with_torchmetrics() -> Any:
        from torchmetrics.image.fid import _compute_fid

        return _compute_fid(*first, *second).item()

    on_cpu = Rival("cpu backend", lambda: fm.fid.from_stats(*sides).value, tolerance=1e-8)
    floor = Rival("bare product", lambda: (first[1] @ second[1])[0, 0].item())
    return Job(
        lambda: fm.fid.from_stats(first, second).value,
        on_cpu,
        [floor],
        lambda: [Rival("torchmetrics", with_torchmetrics, tolerance=1e-6)],
    )


CASES = [
    Case("gpu-reid", "Re-ID, 3,368 x 515,913 x 512", large_gallery, (("torch argsort", 8),), most_seconds=0.04),
    Case(
        "gpu-top-k",
        "Top 20, 10,000 x 1,000,000 x 64",
        partial(top_k, count=10_000),
        (("torch.topk", 6),),
        most_seconds=0.02,
    ),
    Case("gpu-top-k-few", "The same for 256 users", partial(top_k, count=256), (("torch.topk", 1),)),
    Case("gpu-confusion", "Confusion, a billion uint8 pixels", confusion, within_floor=1 / 0.8),
    Case(
        "gpu-topk-updates", "100 updates of 256 x 1,000 logits", partial(updates, family="topk"), (("torchmetrics", 1),)
    ),
    Case(
        "gpu-confusion-updates",
        "100 updates of 256 labels",
        partial(updates, family="confusion"),
        (("torchmetrics", 1),),
    ),
    Case("gpu-rprecision", "R-precision, 30,000 x 100 x 256", candidates, (("torch", 1),)),
    Case("gpu-frechet", "Fréchet distance, 2,048 features", frechet, (("torchmetrics", 1),)),
]
