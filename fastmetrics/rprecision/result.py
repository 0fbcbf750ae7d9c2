"""The result of R-precision."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result
from fastmetrics.results.samples import Samples, SampleSums


@dataclass(frozen=True, repr=False, eq=False)
class RPrecisionResult(Result, family="rprecision"):
    """How often an image's own caption is among the best of its candidates."""

    SAMPLE = "image"
    FREE_SETTINGS = "folds", "seed", "ties"

    score: float
    """The mean of `hits`."""
    std: float
    """Of the fold means, with ddof 0. Image i is in fold ``i % folds``."""
    hits: Floats
    """Each image's credit, from 0 to 1."""
    tied: int
    """The number of images whose true caption tied with a wrong one."""
    _true_text: Ints
    expected: float | None = None
    """The exact mean of `score` over all draws. `Embedded.evaluate` and `from_files` work it out."""
    captions: int | None = None
    """The number of captions. `Embedded.evaluate` and `from_files` give it."""

    def _declare(self) -> Iterator[Headline]:
        yield Headline("score", "R-precision", self.score, per_sample=lambda: self.hits)
        yield Headline("expected", "exact expectation", self.expected)

    def report(self) -> Report:
        spread = {f"std over {self.settings['folds']} folds": self.std}
        captions = {} if self.captions is None else {"captions": self.captions}
        return [Grid.of_values(self.titled() | spread | {"images": len(self.hits), **captions, "tied": self.tied})]

    def samples(self) -> Samples:
        return SampleSums.of_means("images", self.per_sample())

    def _labels(self) -> list[Any]:
        return [self._true_text]
