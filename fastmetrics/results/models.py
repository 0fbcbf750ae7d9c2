"""Several models on the same data: their differences from a baseline, with intervals and paired tests."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Unpack

import numpy as np

from fastmetrics.core import checks
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.messages import some
from fastmetrics.core.options import Option
from fastmetrics.results.baselines import CheckKeywords, CheckOptions
from fastmetrics.results.comparison import Comparison
from fastmetrics.results.estimates import Method, Test, paired_tests
from fastmetrics.results.result import RESAMPLES, Headline
from fastmetrics.results.same_data import (
    NamedResult,
    differences_in_settings,
    different_labels,
    require_one_family,
    require_same_data,
)
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums
from fastmetrics.results.saved import Comparable, damage_in

UNTESTED = Test((math.nan, math.nan), math.nan)
Tests = list[dict[str, Test]]
"""For each model after the baseline, by metric."""


class TestKeywords(CheckKeywords, total=False):
    significant: Annotated[
        bool,
        Option(False, "Find the values that are worse than the baseline's beyond noise, and by over the `tolerance`."),
    ]
    confidence: Annotated[float, Option(0.95, "Confidence of the intervals. Tests are at 1 minus this.")]
    seed: Annotated[int, Option(0, "Seed of the resamples.")]
    resamples: Annotated[int, Option(RESAMPLES, "Number of resamples for each interval and test.")]


class TestOptions(CheckOptions):
    KEYWORDS = TestKeywords


@documented()
def compare_models(
    results: Mapping[str, Comparable],
    *,
    baseline: str | None = None,
    require_tests: bool = True,
    **keywords: Unpack[TestKeywords],
) -> Comparison:
    """Compare models on the same test data, with confidence intervals and paired tests.

    Parameters
    ----------
    results : dict
        By the name of each model: its result, that result's ``to_dict()``, or its JSON file.
    baseline : str, optional
        The model that the others are compared with. Default: the first.
    require_tests : bool, default True
        Refuse results that cannot be tested, such as FID. If false, only their values are compared.
    same_data : bool, default True
        Refuse results of different test data. If false, nothing is tested.

    Returns
    -------
    Comparison
        It prints as a table, and has ``to_markdown`` and ``to_latex`` for a paper.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> target = rng.integers(0, 10, 2000)
    >>> hints, noise = np.eye(10)[target], rng.normal(size=(2000, 10))
    >>> small = fm.topk.from_scores(2.0 * hints + noise, target)
    >>> large = fm.topk.from_scores(2.2 * hints + noise, target)
    >>> comparison = fm.compare_models({"small": small, "large": large})
    >>> comparison.is_significant("large", "accuracy@1")
    True
    """
    options, unknown = TestOptions.from_keywords(keywords)
    checks.no_keywords(unknown)
    method = Method(options.confidence, options.seed, options.resamples)
    if not isinstance(results, Mapping):
        raise InputTypeError('results must be a dict of them by name, such as {"als": a, "bpr": b}')
    if len(results) < 2:
        raise InputError(f"a comparison needs at least 2 results, not {len(results)}")
    models = {name: NamedResult.read(result, repr(name)) for name, result in results.items()}
    baseline = next(iter(models)) if baseline is None else baseline
    if baseline not in models:
        raise InputError(f"the baseline {baseline!r} is not one of {some(list(map(repr, models)))}")
    others = [name for name in models if name != baseline]
    in_order = [models[name] for name in (baseline, *others)]
    _require_alike(in_order, options.same_data)

    defined = {name: model.defined(options.names_a_class) for name, model in models.items()}
    headlines = _shared_headlines([defined[name] for name in (baseline, *others)], options)
    value = {model: {each.name: own[each.name].value for each in headlines} for model, own in defined.items()}
    difference = {
        model: {name: value[model][name] - base for name, base in value[baseline].items()} for model in others
    }
    try:
        if not options.same_data:
            raise NoSamplesError("a paired test needs results of the same data")
        tests, note = _test(in_order, list(difference.values()), baseline, method)
    except NoSamplesError as error:
        if options.significant or (require_tests and options.same_data):
            raise
        tests, note = [{} for _ in others], f"Nothing was tested: {error.cause}."

    interval: dict[str, dict[str, Any]] = {model: {} for model in others}
    p_value: dict[str, dict[str, float]] = {model: {} for model in others}
    for name in value[baseline]:
        found = [own.get(name, UNTESTED) for own in tests]
        for model, test, adjusted in zip(others, found, holm([each.p_value for each in found]), strict=True):
            interval[model][name] = test.interval
            p_value[model][name] = adjusted
    comparison = Comparison(baseline, value, difference, interval, p_value, method.confidence, note, [], headlines)
    return replace(comparison, drops=_drops(comparison, models, options)) if options.significant else comparison


def holm(p_values: Sequence[float]) -> list[float]:
    """The least is multiplied by their number, the next by one less, and none ends below a lesser one."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _require_alike(models: Sequence[NamedResult], same_data: bool) -> None:
    first = models[0]
    for other in models[1:]:
        require_one_family(first, other)
        if differences := differences_in_settings(first.result, other.result, first.result.FREE_SETTINGS):
            raise InputError(f"{first.name} and {other.name} measure different things: {differences}")
    for pair in itertools.combinations(models, 2) if same_data else ():
        require_same_data(*pair, in_one_order=True)


def _shared_headlines(models: Sequence[Mapping[str, Headline]], options: TestOptions) -> list[Headline]:
    shared = {name: each for name, each in models[0].items() if all(name in model for model in models)}
    if not shared:
        raise InputError("the results have no value in common; make them with the same cutoffs")
    usual = [name for name in shared if "/" not in name]
    names = list(dict.fromkeys([*(options.metrics or usual), *options.tolerances]))
    if missing := [name for name in names if name not in shared]:
        raise InputError(f"not every result has {missing[0]!r}; they all have {some(list(shared), 40)}")
    return [shared[name] for name in names]


def _drops(comparison: Comparison, models: Mapping[str, NamedResult], options: TestOptions) -> list[str]:
    """A value that the baseline has and another result lacks is one too."""
    if not comparison.tested_metrics:
        raise InputError(f"`significant` needs a paired test. {comparison.note}")
    checked = options.checked_in(models[comparison.baseline])
    drops = []
    for model in comparison.difference:
        for metric, _, new, is_worse in options.changes(checked, models[model]):
            if math.isnan(new):
                drops.append(f"{model} lacks {metric}")
            elif is_worse and metric in comparison.metrics and comparison.is_significant(model, metric):
                drops.append(f"{model} in {metric}")
    return drops


def _test(
    models: Sequence[NamedResult], differences: Sequence[Mapping[str, float]], baseline: str, method: Method
) -> tuple[Tests, str]:
    """With the note on the tests."""
    tests: Tests = [{} for _ in differences]
    if old := [name for name, result in models if result.digest is None and result.HAS_SAMPLES]:
        return tests, f"Nothing was tested: {old[0]} has no digest of its labels, so make it again."
    methods = []
    for samples in _samples_of_each_part(models):
        known = set.intersection(*(set(each.names) for each in samples))
        if not (tested := [name for name in differences[0] if name in known]):
            continue
        found, how = paired_tests(samples, [{name: own[name] for name in tested} for own in differences], method)
        tests = [ours | more for ours, more in zip(tests, found, strict=True)]
        methods.append(how)
    untested = some([name for name in differences[0] if name not in tests[0]], 40)
    if not methods:
        raise NoSamplesError(f"the results do not hold each sample's part in {untested}")
    how = "; ".join(dict.fromkeys(methods)) + (", Holm-adjusted" if len(differences) > 1 else "")
    note = f"A star marks a difference from {baseline} with p of {1 - method.confidence:g} or less ({how})."
    return tests, f"{note} Not tested: {untested}." if untested else note


def _samples_of_each_part(models: Sequence[NamedResult]) -> Iterator[list[Samples]]:
    """Of the parts that all the models have. Only the first part must have samples."""
    parts = [{type(part): NamedResult(name, part) for part in result.parts()} for name, result in models]
    for number, kind in enumerate(parts[0]):
        if not all(kind in own for own in parts):
            continue
        try:
            aligned = kind.aligned([own[kind].result for own in parts])
            samples = [_samples_of(NamedResult(model.name, own)) for model, own in zip(models, aligned, strict=True)]
        except NoSamplesError:
            if number == 0:
                raise
            continue
        for model, own in zip(models[1:], samples[1:], strict=True):
            if not _have_one_truth(samples[0], own):
                raise different_labels(models[0], model)
        yield samples


def _samples_of(model: NamedResult) -> Samples:
    try:
        with damage_in(model.name):
            return model.result.samples()
    except NoSamplesError as error:
        raise NoSamplesError(f"in {model.name}, {error.cause}", *error.choices) from error


def _have_one_truth(first: Samples, second: Samples) -> bool:
    if not isinstance(first, SampleSums) or not isinstance(second, SampleSums) or first.truth is None:
        return True
    return first.truth.shape == second.truth.shape and not (first.truth != second.truth).sum()
