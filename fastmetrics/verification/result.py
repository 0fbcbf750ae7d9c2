"""The result of verification."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result
from fastmetrics.results.samples import NoSamplesError, Samples


@dataclass(frozen=True, repr=False, eq=False)
class VerificationResult(Result, family="verification"):
    """The true accept rate and its threshold, at each false accept rate."""

    HAS_SAMPLES = False
    FREE_SETTINGS = "metric", "far"

    tar: dict[float, float]
    """By FAR: the share of genuine pairs above its threshold. NaN where one impostor alone is more than that rate."""
    threshold: dict[float, float]
    """By FAR: a score, which is the cosine, the product, or minus the squared distance."""
    genuine: int
    """The number of pairs with one id."""
    impostors: int
    """The number of pairs with two ids."""

    def _declare(self) -> Iterator[Headline]:
        for far, value in self.tar.items():
            yield Headline("tar", f"TAR at FAR {far}", value, far)

    def report(self) -> Report:
        rows = [(f"{rate:g}", value, self.threshold[rate]) for rate, value in self.tar.items()]
        camera_rule = "on" if self.settings["cameras"] else "off"
        counts = f"{self.genuine:,} genuine and {self.impostors:,} impostor pairs; the camera rule is {camera_rule}"
        return [Grid(("FAR", "TAR", "threshold"), rows), counts]

    def samples(self) -> Samples:
        raise NoSamplesError("TAR has no interval, groups or paired test: pairs share images, so are not independent")

    def _rows(self) -> Rows:
        return Rows({"tar": list(self.tar.values()), "threshold": list(self.threshold.values())}, "far", list(self.tar))

    def _labels(self) -> list[Any]:
        return [self.genuine, self.impostors]
