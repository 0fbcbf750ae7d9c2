"""The result of FID."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result, Sizes
from fastmetrics.results.samples import NoSamplesError, Samples


@dataclass(frozen=True, repr=False, eq=False)
class FidResult(Result, family="fid"):
    """The Fréchet distance and its two terms. Lower is better."""

    HAS_SAMPLES = False

    value: float
    """The squared distance: the sum of the two terms, neither of which is negative."""
    mean_term: float
    """The squared distance between the two means."""
    covariance_term: float
    """The part that comes from the two covariances."""
    standard: bool | None
    """Whether the features are the 2,048 of the FID Inception weights; None if that is not known of both sides."""
    sample_counts: tuple[int | None, int | None] = None, None
    """Of the two sides, where their statistics give them. FID falls as these rise."""

    def _declare(self) -> Iterator[Headline]:
        yield Headline("value", "FID", self.value, higher_is_better=False)

    def report(self) -> Report:
        terms = Grid.of_values({"mean term": self.mean_term, "covariance term": self.covariance_term})
        return [f"FID:  {self.value}", terms]  # as pytorch-fid has it, for scripts that read that line

    def samples(self) -> Samples:
        raise NoSamplesError(
            "FID has no interval, groups or paired test: it is biased, so resampling its images would mislead"
        )

    def sizes(self) -> Sizes:
        return Sizes("samples", self.sample_counts)
