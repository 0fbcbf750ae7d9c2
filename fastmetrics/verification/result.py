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
    FREE_SETTINGS = "metric", "packed", "far"

    tar: dict[float, float]
    """By FAR: the share of genuine pairs above its threshold. NaN where one impostor alone is more than that rate."""
    threshold: dict[float, float]
    """By FAR: a score, which is the cosine, the product, or minus the squared distance."""
    genuine: int
    """The number of pairs with one id."""
    impostors: int
    """The number of pairs with two ids."""
    eer: float | None = None
    """The equal error rate. Over all pairs, it is None unless it was asked for."""
    eer_threshold: float | None = None
    """The score at which the two error rates cross."""

    def _declare(self) -> Iterator[Headline]:
        for far, value in self.tar.items():
            yield Headline("tar", f"TAR at FAR {far}", value, far)
        yield Headline("eer", "EER", self.eer, higher_is_better=False)

    def report(self) -> Report:
        camera_rule = "on" if self.settings["cameras"] else "off"
        counts = f"{self.genuine:,} genuine and {self.impostors:,} impostor pairs; the camera rule is {camera_rule}"
        return [self._rate_table(), *([] if self.eer is None else [Grid.of_values(self.titled("tar"))]), counts]

    def _rate_table(self) -> Grid:
        rows = [(f"{rate:g}", value, self.threshold[rate]) for rate, value in self.tar.items()]
        return Grid(("FAR", "TAR", "threshold"), rows)

    def samples(self) -> Samples:
        raise NoSamplesError("TAR has no interval, groups or paired test: pairs share images, so are not independent")

    def _rows(self) -> Rows:
        return Rows({"tar": list(self.tar.values()), "threshold": list(self.threshold.values())}, "far", list(self.tar))

    def _labels(self) -> list[Any]:
        return [self.genuine, self.impostors]
