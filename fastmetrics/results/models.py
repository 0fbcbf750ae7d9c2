"""Several models on the same data: their differences from a baseline, with intervals and paired tests."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.messages import some
from fastmetrics.results import paper_tables
from fastmetrics.results.estimates import Method, Test, paired_tests
from fastmetrics.results.records import Comparable, Record, different_labels, require_one_family, require_same_data
from fastmetrics.results.result import RESAMPLES, Headline, Result, describe_differences, plain
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums

FORMAT_VERSION = 1
UNTESTED = Test((math.nan, math.nan), math.nan)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The dicts go by model and then by metric. Only `value` has the baseline. A value without a test has NaN."""

    baseline: str
    value: dict[str, dict[str, float]]
    difference: dict[str, dict[str, float]]
    """The model's value minus the baseline's."""
    interval: dict[str, dict[str, tuple[float, float]]]
    """Of the difference."""
    p_value: dict[str, dict[str, float]]
    """Two-sided, and Holm-adjusted over the models."""
    confidence: float
    note: str
    """What a star in a table means, and what was not tested."""
    _headlines: list[Headline] = field(default_factory=list)

    @property
    def metrics(self) -> list[str]:
        return [headline.name for headline in self._headlines]

    @property
    def tested_metrics(self) -> list[str]:
        return [name for name, p_value in next(iter(self.p_value.values())).items() if not math.isnan(p_value)]

    def is_significant(self, model: str, metric: str) -> bool:
        return model != self.baseline and self.p_value[model][metric] <= round(1 - self.confidence, 12)

    def table(self, digits: int = 4) -> paper_tables.ModelTable:
        columns = []
        for headline in self._headlines:
            values = {model: own[headline.name] for model, own in self.value.items()}
            best = (max if headline.higher_is_better else min)(values.values())
            cells = [
                paper_tables.Cell(f"{value:.{digits}f}", value == best, self.is_significant(model, headline.name))
                for model, value in values.items()
            ]
            columns.append(paper_tables.MetricColumn(headline.label, headline.higher_is_better, cells))
        return paper_tables.ModelTable(list(self.value), columns, f"The best is in bold. {self.note}")

    def to_markdown(self, digits: int = 4) -> str:
        """A row for each model, with the best value in bold, and a star on a significant difference."""
        return paper_tables.markdown(self.table(digits))

    def to_latex(self, digits: int = 4) -> str:
        """As `to_markdown`: a ``tabular`` that needs the ``booktabs`` package. The note is a comment after it."""
        return paper_tables.latex(self.table(digits))

    def to_dict(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return plain({"format_version": FORMAT_VERSION} | public)

    def __repr__(self) -> str:
        return self.to_markdown()


def compare_models(
    results: Mapping[str, Comparable],
    *,
    baseline: str | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    metrics: str | Iterable[str] | None = None,
    resamples: int = RESAMPLES,
    same_data: bool = True,
) -> Comparison:
    """Compare results of the same data with the `baseline`, which is the first unless it is named.

    Each is a result, its ``to_dict()`` or a JSON file. `metrics` chooses among the values that all of them have.
    Without `same_data`, they may be of any data, and nothing is tested.
    """
    if not isinstance(results, Mapping):
        raise InputTypeError('results must be a dict of them by name, such as {"als": a, "bpr": b}')
    records = {name: Record.read(result, repr(name)) for name, result in results.items()}
    method = Method(confidence, seed, resamples)
    return compare_records(records, baseline, metrics, method, must_test=same_data, same_data=same_data)


def compare_records(
    records: Mapping[str, Record],
    baseline: str | None,
    metrics: str | Iterable[str] | None,
    method: Method,
    *,
    must_test: bool,
    same_data: bool,
) -> Comparison:
    """Without `must_test`, results that have no samples are compared by their values alone."""
    if len(records) < 2:
        raise InputError(f"a comparison needs at least 2 results, not {len(records)}")
    baseline = next(iter(records)) if baseline is None else baseline
    if baseline not in records:
        raise InputError(f"the baseline {baseline!r} is not one of {some(list(map(repr, records)))}")
    others = [name for name in records if name != baseline]
    in_order = [records[name] for name in (baseline, *others)]
    _require_alike(in_order)
    for pair in itertools.combinations(in_order, 2) if same_data else ():
        require_same_data(*pair, in_one_order=True)
    headlines = _shared_headlines(in_order, metrics)
    value = {model: {each.name: own.headlines[each.name].value for each in headlines} for model, own in records.items()}
    difference = {
        model: {name: value[model][name] - base for name, base in value[baseline].items()} for model in others
    }
    try:
        if not same_data:
            raise NoSamplesError("a paired test needs results of the same data")
        tests, note = _test(in_order, list(difference.values()), baseline, method)
    except NoSamplesError as error:
        if must_test:
            raise
        tests, note = [{} for _ in others], f"Nothing was tested: {error}."

    interval: dict[str, dict[str, Any]] = {model: {} for model in others}
    p_value: dict[str, dict[str, float]] = {model: {} for model in others}
    for name in value[baseline]:
        found = [own.get(name, UNTESTED) for own in tests]
        for model, test, adjusted in zip(others, found, holm([each.p_value for each in found]), strict=True):
            interval[model][name] = test.interval
            p_value[model][name] = adjusted
    return Comparison(baseline, value, difference, interval, p_value, method.confidence, note, headlines)


def holm(p_values: Sequence[float]) -> list[float]:
    """The least is multiplied by their number, the next by one less, and none ends below a lesser one."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _require_alike(records: Sequence[Record]) -> None:
    first = records[0]
    free = Result.BY_FAMILY[first.family].FREE_SETTINGS
    for other in records[1:]:
        require_one_family(first, other)
        sides = ({name: each for name, each in side.settings.items() if name not in free} for side in (first, other))
        if differences := describe_differences(*sides):
            raise InputError(f"{first.name} and {other.name} measure different things: {differences}")


def _shared_headlines(records: Sequence[Record], metrics: str | Iterable[str] | None) -> list[Headline]:
    shared = {name: each for name, each in records[0].headlines.items() if all(name in r.headlines for r in records)}
    if not shared:
        raise InputError("the results have no value in common; make them with the same cutoffs")
    names = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics or shared))
    if missing := [name for name in names if name not in shared]:
        raise InputError(f"not every result has {missing[0]!r}; they all have {some(list(shared), 40)}")
    return [shared[name] for name in names]


def _test(
    records: Sequence[Record], differences: Sequence[Mapping[str, float]], baseline: str, method: Method
) -> tuple[list[dict[str, Test]], str]:
    """The tests of each record after the first, and the note on them."""
    models = [_samples_of(record) for record in records]
    if old := [record.name for record, model in zip(records, models, strict=True) if model is None]:
        return [{} for _ in differences], f"Nothing was tested: {old[0]} has no digest of its labels, so make it again."
    samples = [model for model in models if model is not None]
    for record, model in zip(records[1:], samples[1:], strict=True):
        if not _have_one_truth(samples[0], model):
            raise different_labels(records[0], record)
    tested = [name for name in differences[0] if all(name in model.names for model in samples)]
    untested = some([name for name in differences[0] if name not in tested], 40)
    if not tested:
        raise NoSamplesError(f"the results do not hold each sample's part in {untested}")
    tests, how = paired_tests(samples, [{name: own[name] for name in tested} for own in differences], method)
    adjusted = ", Holm-adjusted" if len(differences) > 1 else ""
    note = f"A star marks a difference from {baseline} with p of {1 - method.confidence:g} or less ({how}{adjusted})."
    return tests, f"{note} Not tested: {untested}." if untested else note


def _samples_of(record: Record) -> Samples | None:
    """None for a result of the first release, unless its family has no samples anyway."""
    if record.digest is None and Result.BY_FAMILY[record.family].HAS_SAMPLES:
        return None
    try:
        return record.samples()
    except NoSamplesError as error:
        raise NoSamplesError(f"in {record.name}, {error}") from error


def _have_one_truth(first: Samples, second: Samples) -> bool:
    if not isinstance(first, SampleSums) or not isinstance(second, SampleSums) or first.truth is None:
        return True
    return first.truth.shape == second.truth.shape and not (first.truth != second.truth).sum()
