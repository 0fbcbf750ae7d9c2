"""Which metrics are wanted, and their options."""

from collections.abc import Sequence
from typing import Annotated, Literal, get_args

from fastmetrics.core import checks
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.core.messages import counted
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.dispatch import Execution
from fastmetrics.fid.options import PresetKeywords
from fastmetrics.pipeline.networks import Network

MetricName = Literal["fid", "kid", "prdc"]
EncoderName = Literal["inception", "dinov2"]
ALL_METRICS: tuple[MetricName, ...] = get_args(MetricName)
BALL_METRICS = "precision", "recall", "density", "coverage"
MAX_NEIGHBOURS = 1000
MAX_SUBSETS = 10_000


class Keywords(Execution, total=False):
    metrics: Annotated[
        MetricName | Sequence[MetricName],
        Option(ALL_METRICS, "Which metrics to give. prdc is precision, recall, density and coverage."),
    ]
    k: Annotated[
        int, Option(5, "For prdc: a point's ball reaches its k-th nearest neighbour.", least=1, most=MAX_NEIGHBOURS)
    ]
    kid_subsets: Annotated[
        int | None,
        Option(100, "Number of subsets that KID is the mean of. None takes all pairs.", least=1, most=MAX_SUBSETS),
    ]
    kid_subset_size: Annotated[int, Option(1000, "Samples in a subset. A smaller set uses all that it has.", least=2)]
    seed: Annotated[int, Option(0, "Seed of KID's subsets.", least=0, most=2**32 - 1)]


class EncoderKeywords(PresetKeywords, total=False):
    encoder: Annotated[
        EncoderName | Network,
        Option(
            "inception",
            "The network for sets of images. In Python it may be a function that takes a list of H x W x 3 uint8 "
            "arrays, and returns a row of features for each.",
        ),
    ]
    weights: Annotated[
        PathLike | None, Option(None, "A file for Inception. A Hugging Face name or a folder for DINOv2.")
    ]


class ImageKeywords(EncoderKeywords, Keywords, total=False): ...


class EncoderOptions(BaseOptions):
    KEYWORDS = EncoderKeywords

    def check(self) -> None:
        if not callable(self.encoder):
            checks.choice(self.encoder, "`encoder`, unless it is a function,", EncoderName)
        elif self.weights is not None:
            raise InputError("weights are for the encoders 'inception' and 'dinov2', not for a function")
        if self.preset is not None and self.encoder != "inception":
            raise InputError("a preset says how to resize for Inception; other encoders have one way of their own")


class Options(BaseOptions):
    KEYWORDS = Keywords

    def check(self) -> None:
        for name in self.metrics or [None]:
            checks.choice(name, "each of `metrics`", MetricName)
        self.metrics: tuple[MetricName, ...] = tuple(name for name in ALL_METRICS if name in self.metrics)

    def require_samples(self, count: int, name: str) -> None:
        if "prdc" in self.metrics and count <= self.k:
            raise UndefinedError(
                f"{name} has {counted(count, 'sample')}, but a ball that reaches the k = {self.k} nearest others needs "
                f"{self.k + 1}; add samples, or lower `k`"
            )
        if count < 2:
            raise UndefinedError(f"{name} has {counted(count, 'sample')}, but at least 2 are needed")
