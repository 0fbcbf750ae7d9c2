"""Which metrics are wanted, and their options."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from fastmetrics.core import checks
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import counted

MetricName = Literal["fid", "kid", "prdc"]
ALL_METRICS: tuple[MetricName, ...] = get_args(MetricName)
BALL_METRICS = "precision", "recall", "density", "coverage"
MAX_NEIGHBOURS = 1000
MAX_SUBSETS = 10_000


@dataclass
class Options:
    metrics: Any
    k: int
    kid_subsets: int | None
    kid_subset_size: int
    seed: int

    def __post_init__(self) -> None:
        given = (
            [self.metrics]
            if isinstance(self.metrics, str) or not isinstance(self.metrics, Iterable)
            else list(self.metrics)
        )
        for name in given or [None]:
            checks.choice(name, "each of metrics", MetricName)
        self.metrics = tuple(name for name in ALL_METRICS if name in given)
        self.k = checks.integer(self.k, "k", least=1, most=MAX_NEIGHBOURS)
        if self.kid_subsets is not None:
            self.kid_subsets = checks.integer(self.kid_subsets, "kid_subsets", least=1, most=MAX_SUBSETS)
        self.kid_subset_size = checks.integer(self.kid_subset_size, "kid_subset_size", least=2)
        self.seed = checks.integer(self.seed, "seed", least=0, most=2**32 - 1)

    def require_samples(self, count: int, name: str) -> None:
        if "prdc" in self.metrics and count <= self.k:
            raise InputError(
                f"{name} has {counted(count, 'sample')}, but a ball that reaches the k = {self.k} nearest others needs "
                f"{self.k + 1}; add samples, or lower k"
            )
        if count < 2:
            raise InputError(f"{name} has {counted(count, 'sample')}, but at least 2 are needed")

    def headline_names(self) -> list[str]:
        return [each for name in self.metrics for each in (BALL_METRICS if name == "prdc" else [name])]
