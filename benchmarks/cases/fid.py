import functools
from typing import Any
from unittest import mock

import numpy as np
from scipy import linalg

import fastmetrics as fm
from benchmarks.cases.pictures import picture_folder
from benchmarks.harness import Case, Job, Rival, scaled

WIDTH = 2048


def features(samples: int, width: int) -> list[Any]:
    """Two sets with correlated features whose variances span five orders, as Inception's do."""
    rng = np.random.default_rng(0)
    mixing = np.arange(1, width + 1)[:, None] ** -0.75 * np.linalg.qr(rng.standard_normal((width, width)))[0]
    return [(rng.standard_normal((samples, width)) @ mixing + shift).astype(np.float32) for shift in (0.3, 0.31)]


def moments_of(rows: Any) -> tuple[Any, Any]:
    return rows.mean(axis=0, dtype=np.float64), np.cov(rows, rowvar=False)


def formula_peers(first: tuple[Any, Any], second: tuple[Any, Any], tolerance: float) -> list[Rival]:
    """Both start from ready covariances."""
    import torch
    from torchmetrics.image.fid import _compute_fid

    def with_sqrtm() -> Any:
        root = linalg.sqrtm(first[1] @ second[1]).real
        return np.sum((first[0] - second[0]) ** 2) + np.trace(first[1] + second[1] - 2 * root)

    with_torchmetrics = functools.partial(_compute_fid, *map(torch.from_numpy, (*first, *second)))
    return [
        Rival("torchmetrics", lambda: with_torchmetrics().item(), tolerance=tolerance),
        Rival("sqrtm", with_sqrtm, tolerance=tolerance),
    ]


def from_statistics(scale: float) -> Job:
    """Work goes as the cube of the width."""
    width = scaled(WIDTH, scale ** (1 / 3), 300)
    sides = [moments_of(rows) for rows in features(3 * width, width)]
    reference = Rival("reference", lambda: fm.fid.from_stats(*sides, backend="reference").value, tolerance=1e-9)
    floor = Rival("bare product", functools.partial(linalg.blas.dgemm, 1, sides[0][1].T, sides[1][1].T))
    return Job(lambda: fm.fid.from_stats(*sides).value, reference, [floor], lambda: formula_peers(*sides, 1e-6))


def from_few_samples(scale: float) -> Job:
    sides = features(scaled(500, scale ** (1 / 2), 20), WIDTH if scale else 64)
    reference = Rival("reference", lambda: fm.fid.from_features(*sides, backend="reference").value, tolerance=1e-9)
    floor = Rival(
        "bare product",
        functools.partial(linalg.blas.dgemm, 1, *(side.astype(np.float64).T for side in sides), trans_a=True),
    )
    return Job(
        lambda: fm.fid.from_features(*sides).value,
        reference,
        [floor],
        lambda: formula_peers(*map(moments_of, sides), 1e-3),
    )


def moments(scale: float) -> Job:
    rows = np.random.default_rng(0).standard_normal((scaled(50_000, scale, 1100), WIDTH if scale else 64), np.float32)

    def covariance(**how: Any) -> Any:
        accumulator = fm.fid.Accumulator(**how)
        accumulator.update(rows)
        return accumulator.compute().covariance

    some = rows[:5000].astype(np.float64)
    floor = Rival("bare product", lambda: linalg.blas.dsyrk(1, some.T), len(some) / len(rows))
    peer = Rival("np.cov", lambda: np.cov(rows, rowvar=False), tolerance=1e-12)
    return Job(
        covariance,
        Rival("reference", lambda: covariance(backend="reference"), tolerance=1e-12),
        [floor],
        lambda: [peer],
    )


def images(scale: float) -> Job:
    import torch

    from fastmetrics.encoders.inception import FidInception
    from tests import networks

    count = scaled(80, scale, 4)
    folder, state = picture_folder(count), networks.inception().state_dict()
    torch.save(state, folder / "weights.pth")

    def peers() -> list[Rival]:
        from pytorch_fid import fid_score, inception

        def mean(batch: int, workers: int) -> Any:
            with mock.patch.object(
                inception, "load_state_dict_from_url", lambda *_, **__: torch.load(folder / "weights.pth")
            ):
                network = inception.InceptionV3()
            files = sorted((folder / "images").iterdir())
            return fid_score.get_activations(files, network, min(batch, count), 2048, "cpu", workers).mean(axis=0)

        return [
            Rival("pytorch-fid", functools.partial(mean, *setting), tolerance=1e-4)
            for setting in ((50, 2), (8, 0), (4, 1))
        ]

    network, ready = (
        FidInception(folder / "weights.pth", 2048, "pytorch-fid", "cpu"),
        [torch.zeros(3, 299, 299)] * count,
    )
    floor = Rival("network alone", lambda: list(network.encode_images(ready, None)))
    return Job(
        lambda: fm.fid.stats_of_images(folder / "images", weights=folder / "weights.pth", device="cpu").mean,
        None,
        [floor],
        peers,
    )


CASES = [
    Case(
        "fid-statistics",
        "FID from 2,048 x 2,048 statistics",
        from_statistics,
        (("torchmetrics", 3), ("sqrtm", 10)),
        check_scale=0.3,
    ),
    Case("fid-few-samples", "FID from 500 samples a side", from_few_samples, (("torchmetrics", 20), ("sqrtm", 100))),
    Case("fid-moments", "Moments of 50,000 x 2,048", moments, (("np.cov", 1),), most_megabytes=200, check_scale=0.12),
    Case("fid-images", "FID statistics of 80 PNG files", images, (("pytorch-fid", 1.2),), check_scale=None),
]
