"""The outcome of comparing several models."""

import math
import statistics
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fastmetrics.results import paper_tables
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Bold, Grid, Printable, Report
from fastmetrics.results.result import Headline, plain

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable):
    """How several models differ from a baseline. `fm.compare_models` makes it.

    Its dicts go by model and then by metric. A value without a test has NaN.
    """

    baseline: str
    """The name of the model that the others are compared with."""
    value: dict[str, dict[str, float]]
    """Each model's own values, as means over its runs. This dict, `runs` and `std` have the baseline too."""
    difference: dict[str, dict[str, float]]
    """The model's value minus the baseline's."""
    interval: dict[str, dict[str, tuple[float, float]]]
    """Of the difference."""
    p_value: dict[str, dict[str, float]]
    """Two-sided, and Holm-adjusted over the models."""
    confidence: float
    """Of the intervals."""
    note: str
    """What a star in a table means, and what was not tested."""
    drops: list[str]
    """With ``significant=True``: each value that is worse than the baseline's beyond noise, in words."""
    runs: dict[str, dict[str, list[float]]]
    """The value of each run."""
    _headlines: list[Headline] = field(default_factory=list)

    @property
    def std(self) -> dict[str, dict[str, float]]:
        """The standard deviation between runs, with n - 1 as its divisor. It is NaN for a single run."""
        return {
            model: {name: statistics.stdev(values) if len(values) > 1 else math.nan for name, values in own.items()}
            for model, own in self.runs.items()
        }

    @property
    def run_counts(self) -> dict[str, int]:
        """How many runs each model has."""
        return {model: len(next(iter(own.values()))) for model, own in self.runs.items()}

    @property
    def metrics(self) -> list[str]:
        """The names of the values that are compared."""
        return [headline.name for headline in self._headlines]

    @property
    def tested_metrics(self) -> list[str]:
        """Those of them that have a paired test."""
        return [name for name in self.metrics if not all(math.isnan(own[name]) for own in self.p_value.values())]

    def is_significant(self, model: str, metric: str) -> bool:
        """Whether the model differs from the baseline, with p at most 1 minus `confidence`."""
        return model != self.baseline and self.p_value[model][metric] <= round(1 - self.confidence, 12)

    def table(self, digits: int = 4) -> paper_tables.ModelTable:
        columns = []
        std = self.std

        def spread(model: str, metric: str) -> str:
            return "" if math.isnan(std[model][metric]) else f"{std[model][metric]:.{digits}f}"

        for headline in self._headlines:
            values = {model: own[headline.name] for model, own in self.value.items()}
            best = (max if headline.higher_is_better else min)(values.values())
            cells = [
                paper_tables.Cell(
                    f"{value:.{digits}f}",
                    value == best,
                    self.is_significant(model, headline.name),
                    spread(model, headline.name),
                )
                for model, value in values.items()
            ]
            columns.append(paper_tables.MetricColumn(headline.label, headline.higher_is_better, cells))
        return paper_tables.ModelTable(list(self.value), columns, f"The best is in bold. {self.full_note}")

    @property
    def full_note(self) -> str:
        """The `note`, after what the numbers are where a model has several runs."""
        counts = self.run_counts
        if max(counts.values()) == 1:
            return self.note
        if len(set(counts.values())) == 1:
            return f"Values are mean ± sd over {counts[self.baseline]} runs. {self.note}"
        each = ", ".join(f"{count} of {model}" for model, count in counts.items())
        return f"Values are mean ± sd over runs: {each}. {self.note}"

    def to_markdown(self, digits: int = 4) -> str:
        """A row for each model, with the best value in bold, and a star on a significant difference."""
        return paper_tables.markdown(self.table(digits))

    def to_latex(self, digits: int = 4) -> str:
        """As `to_markdown`: a ``tabular`` that needs the ``booktabs`` package. The note is a comment after it."""
        return paper_tables.latex(self.table(digits))

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return plain({"format_version": FORMAT_VERSION} | public | {"std": self.std})

    def to_frame(self) -> "DataFrame":
        """A pandas frame with a row for each model and metric. The baseline's rows have only their value."""
        pairs = [(model, metric) for model in self.value for metric in self.metrics]
        rows = [(model, metric, self.value[model][metric], *self._test_of(model, metric)) for model, metric in pairs]
        names = "model", "metric", "value", "difference", "low", "high", "p_value"
        columns: dict[str, Any] = dict(zip(names, zip(*rows, strict=True), strict=True))
        if max(self.run_counts.values()) > 1:
            std, counts = self.std, self.run_counts
            columns |= {
                "std": [std[model][metric] for model, metric in pairs],
                "runs": [counts[model] for model, _ in pairs],
            }
        return Rows(columns).to_frame().set_index(["model", "metric"])

    def report(self, digits: int = 4) -> Report:
        """A row for each metric, since a terminal is narrow. With two models there is room for the test itself."""
        table = self.table(digits)
        has_room = len(table.models) == 2 and self.tested_metrics
        rows = []
        for metric, column in zip(self.metrics, table.columns, strict=True):
            row = [column.title if column.higher_is_better else f"{column.title} (lower is better)"]
            for cell in column.cells:
                text = cell.text + (cell.spread and f" ± {cell.spread}") + ("*" if cell.is_significant else " ")
                row.append(Bold(text) if cell.is_best else text)
            rows.append(row + (self._test_cells(metric, digits) if has_room else []))
        more = ["change", f"{self.confidence * 100:g}% interval", "p"] if has_room else []
        return [Grid(["metric", *table.models, *more], rows), self.full_note]

    def _test_of(self, model: str, metric: str) -> tuple[float, float, float, float]:
        """The difference, the two ends of its interval, and p."""
        if model == self.baseline:
            return math.nan, math.nan, math.nan, math.nan
        return self.difference[model][metric], *self.interval[model][metric], self.p_value[model][metric]

    def _test_cells(self, metric: str, digits: int) -> list[str]:
        (model,) = self.difference
        change, low, high, p_value = self._test_of(model, metric)
        test = ["-", "-"] if math.isnan(p_value) else [f"{low:+.{digits}f} to {high:+.{digits}f}", f"{p_value:.2g}"]
        return [f"{change:+.{digits}f}", *test]
