"""KID and the ball metrics, and all the metrics from folders."""

import contextlib
import functools
import io
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import fastmetrics as fm
from benchmarks import plain
from benchmarks.cases.pictures import picture_folder
from benchmarks.harness import Case, Job, Rival, bare_product, on_all_cores, scaled

WIDTH = 2048


def after_relu(samples: int, width: int = WIDTH, seed: Any = 0) -> list[Any]:
    """A real and a slightly different generated set. Before the ReLU, the i-th direction has a variance of i^-1.2."""
    rng = np.random.default_rng(seed)
    mixing = np.arange(1, width + 1)[:, None] ** -0.6 * np.linalg.qr(rng.standard_normal((width, width)))[0]
    mixing = (mixing / np.linalg.norm(mixing, axis=0)).astype(np.float32)
    sets = [rng.standard_normal((samples, width), np.float32) @ mixing for _ in range(2)]
    return [np.maximum(0.4 * spread * rows + 0.2, 0) for rows, spread in zip(sets, (1, 0.97), strict=True)]


def values(real: Any, generated: Any, **options: Any) -> list[float]:
    return list(fm.generative.from_features(real, generated, **options).flat().values())


def balls(samples: int, scale: float, with_peer: bool) -> Job:
    real, generated = after_relu(scaled(samples, scale**0.5, 60), WIDTH if scale else 32)

    def peers() -> list[Rival]:
        from prdc import compute_prdc

        def run() -> Any:
            with contextlib.redirect_stdout(io.StringIO()):
                return list(compute_prdc(real, generated, 5).values())

        return [Rival("prdc", run, tolerance=1e-4)]

    floor = bare_product(real, generated, min(1, 1e8 / len(real) ** 2))
    return Job(functools.partial(values, real, generated, metrics="prdc"), None, floor, peers if with_peer else tuple)


def kid(scale: float) -> Job:
    real, generated = after_relu(*((10_000, WIDTH) if scale else (60, 32)))
    subsets, size = scaled(100, scale, 2), min(1000, len(real))
    ours = functools.partial(values, real, generated, metrics="kid", kid_subsets=subsets)
    x, y = (rows[:size] for rows in (real, generated))
    some = min(subsets, 20)

    def products(part: slice) -> None:
        out = np.empty((size, size), np.float32)
        for _ in range(part.start, part.stop):
            for first, second in ((x, x), (y, y), (x, y)):
                np.matmul(first, second.T, out=out)

    def on_each_core() -> None:
        with threadpool_limits(1):
            on_all_cores(products, some)

    def peers() -> list[Rival]:
        import torch
        from torch_fidelity.metric_kid import kid_features_to_metric

        sides = torch.from_numpy(generated), torch.from_numpy(real)
        options = {"kid_subsets": subsets, "kid_subset_size": size, "rng_seed": 0, "verbose": False}
        run = functools.partial(kid_features_to_metric, *sides, **options)
        return [
            Rival("torch-fidelity", lambda: run()["kernel_inception_distance_mean"], tolerance=1e-5),
            Rival("float32 NumPy", functools.partial(plain.kid, real, generated, subsets, size), tolerance=1e-5),
        ]

    ways = functools.partial(products, slice(0, some)), on_each_core
    return Job(ours, None, [Rival("its products", way, some / subsets) for way in ways], peers)


def further_checkpoint(scale: float) -> Job:
    real, generated = after_relu(scaled(5000, scale, 60), WIDTH if scale else 32)
    options = {"kid_subsets": scaled(100, scale, 2)}
    kept = fm.generative.Features(real)
    first = Rival("the first", lambda: values(real, generated, **options))
    return Job(lambda: values(kept, generated, **options), None, [first])


def folders(scale: float) -> Job:
    import torch

    from fastmetrics.encoders.inception import FidInception
    from tests import networks

    count = scaled(160, scale, 8)
    real, generated = picture_folder(count), picture_folder(count, seed=1)
    torch.save(networks.inception().state_dict(), weights := real / "weights.pth")
    network, ready = FidInception(weights, WIDTH, "pytorch-fid", "cpu"), [torch.zeros(3, 299, 299)] * (2 * count)
    ours = functools.partial(
        fm.generative.from_images, real / "images", generated / "images", weights=weights, device="cpu"
    )
    return Job(lambda: ours().fid, None, [Rival("network alone", lambda: list(network.encode_images(ready, None)))])


CASES = [
    Case(
        "balls",
        "Precision, recall, density and coverage, 10,000 a side x 2,048",
        lambda scale: balls(10_000, scale, True),
        (("prdc", 6),),
        check_scale=0.1,
    ),
    Case(
        "balls-large",
        "The same, 50,000 a side",
        lambda scale: balls(50_000, scale, False),
        within_floor=1.5,
        most_megabytes=500,
        check_scale=0.01,
    ),
    Case("kid", "KID, 100 subsets of 1,000 x 2,048", kid, (("float32 NumPy", 1.2),), check_scale=0.1),
    Case("checkpoint", "All six metrics of a further checkpoint, 5,000 a side", further_checkpoint, check_scale=None),
    Case(
        "generative-folders",
        "All six metrics of two folders of 160 PNG files",
        folders,
        within_floor=1.1,
        check_scale=None,
    ),
]
