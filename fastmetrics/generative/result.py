"""The results of the generative metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fastmetrics.generative.options import BALL_METRICS
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Printable, Report
from fastmetrics.results.result import Headline, Result
from fastmetrics.results.samples import NoSamplesError, Samples

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False, eq=False)
class GenerativeResult(Result, family="generative"):
    """The metrics of one generated set. A value that was not asked for is None."""

    HAS_SAMPLES = False
    FREE_SETTINGS = "metrics", "seed"

    real_samples: int | None
    """The size of the set. None if its statistics do not give it."""
    generated_samples: int | None
    """The size of the set. None if its statistics do not give it."""
    fid: float | None = None
    """The Fréchet distance. Lower is better."""
    kid: float | None = None
    """The kernel distance. Lower is better."""
    kid_std: float | None = None
    """Over the subsets, with ddof 0; NaN for all pairs."""
    precision: float | None = None
    """The share of generated samples that lie in a real sample's ball."""
    recall: float | None = None
    """The share of real samples that lie in a generated sample's ball."""
    density: float | None = None
    """The mean number of real balls that hold a generated sample, divided by k."""
    coverage: float | None = None
    """The share of real balls that hold a generated sample."""

    def _declare(self) -> Iterator[Headline]:
        for metric in ("fid", "kid"):
            if metric in self.settings["metrics"]:
                yield Headline(metric, metric.upper(), getattr(self, metric), higher_is_better=False)
        for metric in BALL_METRICS if "prdc" in self.settings["metrics"] else ():
            yield Headline(metric, metric, getattr(self, metric))

    def report(self) -> Report:
        return Checkpoints(generated=self).report()

    def samples(self) -> Samples:
        raise NoSamplesError("these metrics have no interval, groups or paired test: each compares two whole sets")


class Checkpoints(Printable, dict[str, GenerativeResult]):
    """A `GenerativeResult` by the name of each generated set. It prints as one table."""

    def report(self) -> Report:
        rows = [{"set": name, **_cells(result)} for name, result in self.items()]
        return [Grid(list(rows[0]), [list(row.values()) for row in rows])]

    def to_dict(self) -> dict[str, Any]:
        """Each result's, by its name. One set alone gives that of its result."""
        by_name = {name: result.to_dict() for name, result in self.items()}
        return next(iter(by_name.values())) if len(by_name) == 1 else by_name

    def to_frame(self) -> "DataFrame":
        """A pandas frame with a row for each set."""
        flats = [result.flat() for result in self.values()]
        return Rows({name: [flat[name] for flat in flats] for name in flats[0]}, "set", list(self)).to_frame()


def _cells(result: GenerativeResult) -> Mapping[str, Any]:
    cells: dict[str, Any] = {}
    for title, value in result.titled().items():
        cells |= {title: value} | ({"KID std": result.kid_std} if title == "KID" else {})
    return cells | {"real": result.real_samples or "?", "generated": result.generated_samples or "?"}
