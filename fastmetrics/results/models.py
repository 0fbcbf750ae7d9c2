"""Several models on the same data: their differences from a baseline, with intervals and paired tests."""

import itertools
import math
from collections.abc import Mapping, Sequence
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
from fastmetrics.results.estimates import Method, Test
from fastmetrics.results.model_tests import against_the_first
from fastmetrics.results.result import RESAMPLES, Headline
from fastmetrics.results.runs import Model, OneOrMore
from fastmetrics.results.same_data import (
    NamedResult,
    differences_in_settings,
    require_one_family,
    require_same_data,
)
from fastmetrics.results.samples import NoSamplesError

UNTESTED = Test((math.nan, math.nan), math.nan)


class TestKeywords(CheckKeywords, total=False):
    confidence: Annotated[float, Option(0.95, "Confidence of the intervals. Tests are at 1 minus this.")]
    seed: Annotated[int, Option(0, "Seed of the resamples.")]
    resamples: Annotated[int, Option(RESAMPLES, "Number of resamples for each interval and test.")]


class TestOptions(CheckOptions):
    KEYWORDS = TestKeywords


@documented()
def compare_models(
    results: Mapping[str, OneOrMore],
    *,
    baseline: str | None = None,
    require_tests: bool = True,
    **keywords: Unpack[TestKeywords],
) -> Comparison:
    """Compare models on the same test data, with confidence intervals and paired tests.

    Parameters
    ----------
    results : dict
        By the name of each model: its result, that result's ``to_dict()``, or its JSON file. For several runs of a
        model, give a list of those, or a folder of JSON files.
    baseline : str, optional
        The model that the others are compared with. Default: the first.
    require_tests : bool, default True
        Refuse results that cannot be tested, such as FID. If false, only their values are compared.
    significant : bool, default False
        Find the values that are worse than the baseline's beyond noise, and by over the `tolerance`.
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
    models = {name: Model.read(result, repr(name)) for name, result in results.items()}
    baseline = next(iter(models)) if baseline is None else baseline
    if baseline not in models:
        raise InputError(f"the baseline {baseline!r} is not one of {some(list(map(repr, models)))}")
    others = [name for name in models if name != baseline]
    in_order = [baseline, *others]
    _require_alike([run for name in in_order for run in models[name].runs], options.same_data)

    defined = {name: model.defined(options.names_a_class) for name, model in models.items()}
    headlines = _shared_headlines([defined[name] for name in in_order], options)
    value = {model: {each.name: own[each.name].value for each in headlines} for model, own in defined.items()}
    difference = {
        model: {name: value[model][name] - base for name, base in value[baseline].items()} for model in others
    }
    of_runs = {name: model.of_each_run(options.names_a_class) for name, model in models.items()}
    runs = {model: {name: own[name] for name in value[baseline]} for model, own in of_runs.items()}
    try:
        if not options.same_data:
            raise NoSamplesError("a paired test needs results of the same data")
        tests, note = against_the_first(
            [models[name] for name in in_order], [runs[name] for name in in_order], baseline, method
        )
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
    comparison = Comparison(
        baseline, value, difference, interval, p_value, method.confidence, note, [], runs, headlines
    )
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
    names = options.names_among(usual, shared)
    if missing := [name for name in names if name not in shared]:
        raise InputError(f"not every result has {missing[0]!r}; they all have {some(list(shared), 40)}")
    return [shared[name] for name in names]


def _drops(comparison: Comparison, models: Mapping[str, Model], options: TestOptions) -> list[str]:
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
