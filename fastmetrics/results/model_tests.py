"""Which test each model gets against the baseline, and the note that says so."""

from collections.abc import Iterator, Mapping, Sequence

from fastmetrics.core.messages import some
from fastmetrics.results import runs
from fastmetrics.results.estimates import Method, Test, paired_tests
from fastmetrics.results.runs import Model, Spread
from fastmetrics.results.same_data import NamedResult, different_labels
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums
from fastmetrics.results.saved import damage_in

Tests = list[dict[str, Test]]
"""For each model after the baseline, by metric."""
Values = Mapping[str, Sequence[float]]
"""Of a model's runs, by metric."""


def against_the_first(
    models: Sequence[Model], values: Sequence[Values], baseline: str, method: Method
) -> tuple[Tests, str]:
    """With the note on the tests."""
    is_single = [len(model.runs) == 1 for model in models]
    single = [number for number in range(1, len(models)) if is_single[0] and is_single[number]]
    several = [number for number in range(1, len(models)) if number not in single]
    tests: dict[int, dict[str, Test]] = {}
    methods: list[str] = []
    for chosen, test in ((single, _of_single_runs), (several, _of_several_runs)):
        if chosen:
            try:
                found, how = test([models[at] for at in (0, *chosen)], [values[at] for at in (0, *chosen)], method)
            except NoSamplesError:
                if not several:
                    raise
                continue
            tests |= zip(chosen, found, strict=True)
            methods += how
    if not methods:
        (old, *_) = (run.name for model in models for run in model.runs if run.result.digest is None)
        return [{} for _ in single], f"Nothing was tested: {old} has no digest of its labels, so make it again."

    how_all = "; ".join(dict.fromkeys(methods)) + (", Holm-adjusted" if len(models) > 2 else "")
    sentences = [f"A star marks a difference from {baseline} with p of {1 - method.confidence:g} or less ({how_all})."]
    if single:
        sentences.append("With one run a model, the test leaves out the spread between runs.")
    if several and (is_single[0] or any(is_single[number] for number in several)):
        sentences.append("A single run has no known spread, so it is given that of the other model.")
    if untested := [name for name in values[0] if not any(name in own for own in tests.values())]:
        sentences.append(f"Not tested: {some(untested, 40)}.")
    return [tests.get(number, {}) for number in range(1, len(models))], " ".join(sentences)


def _of_single_runs(models: Sequence[Model], values: Sequence[Values], method: Method) -> tuple[Tests, list[str]]:
    results = [model.runs[0] for model in models]
    tests: Tests = [{} for _ in models[1:]]
    if _lack_a_digest(results):
        return tests, []
    methods = []
    for samples in _samples_of_each_part(results):
        if tested := _known_to_all(values[0], samples):
            differences = [{name: own[name][0] - values[0][name][0] for name in tested} for own in values[1:]]
            found, how = paired_tests(samples, differences, method)
            tests = [ours | more for ours, more in zip(tests, found, strict=True)]
            methods.append(how)
    if not methods:
        raise NoSamplesError(f"the results do not hold each sample's part in {some(list(values[0]), 40)}")
    return tests, methods


def _of_several_runs(models: Sequence[Model], values: Sequence[Values], method: Method) -> tuple[Tests, list[str]]:
    """A value without each sample's part is tested over the runs alone."""
    results = [run for model in models for run in model.runs]
    found = [{name: Spread(each) for name, each in own.items()} for own in values]
    try:
        for samples in () if _lack_a_digest(results) else _samples_of_each_part(results):
            tested, of_runs = _known_to_all(values[0], samples), iter(samples)
            for model, own, spreads in zip(models, values, found, strict=True) if tested else ():
                spreads |= runs.spreads(
                    [next(of_runs) for _ in model.runs], {name: own[name] for name in tested}, method.seed
                )
    except NoSamplesError:
        pass
    tests = [{name: runs.over_runs(found[0][name], each, method) for name, each in own.items()} for own in found[1:]]
    alone = [name for name, each in found[0].items() if each.influences is None]
    if len(alone) == len(values[0]):
        return tests, ["Welch's test over runs alone, which leaves out the spread between samples"]
    return tests, ["t-test over runs and samples", *([f"over runs alone for {some(alone, 40)}"] if alone else [])]


def _lack_a_digest(results: Sequence[NamedResult]) -> bool:
    return any(result.digest is None and result.HAS_SAMPLES for _, result in results)


def _known_to_all(values: Values, samples: Sequence[Samples]) -> list[str]:
    known = set.intersection(*(set(each.names) for each in samples))
    return [name for name in values if name in known]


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
