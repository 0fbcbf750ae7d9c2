"""Intervals, paired tests, and what the top-k lists show of the catalogue."""

import functools
from typing import Any

import numpy as np
from scipy import stats

import fastmetrics as fm
from benchmarks.cases import recsys
from benchmarks.harness import Case, Job, Rival, bare_product, scaled
from fastmetrics.results.result import RESAMPLES

MODELS, ITEMS, CUTOFFS = 5, 60, (10, 20)


def random_results(rng: np.random.Generator, users: int, count: int) -> list[Any]:
    test = np.sort(rng.integers(0, ITEMS // 3, (users, 3)), axis=1) + np.arange(3) * (ITEMS // 3)
    lists = (rng.permuted(np.tile(np.arange(ITEMS, dtype=np.int8), (users, 1)), axis=1)[:, :20] for _ in range(count))
    return [fm.recsys.from_lists(each, test, k=CUTOFFS) for each in lists]


def five_runs(scale: float) -> Job:
    results = random_results(np.random.default_rng(0), scaled(30_000, scale, 200), 5 * MODELS)
    runs = {str(number): results[number::MODELS] for number in range(MODELS)}
    floor = Rival("one run a model", lambda: fm.compare_models({name: own[0] for name, own in runs.items()}))
    return Job(lambda: fm.compare_models(runs).p_value["1"]["ndcg@10"], None, [floor])


def five_models(users: int, with_peer: bool) -> Job:
    rng = np.random.default_rng(0)
    results = {str(number): each for number, each in enumerate(random_results(rng, users, MODELS))}

    def ours() -> Any:
        return np.ravel([list(own.values()) for own in fm.compare_models(results).interval.values()])

    def peers() -> list[Rival]:
        """SciPy on the differences, with all of one model's means in one call. It is spared the ratios."""
        first, second = (np.array(list(results[name].per_sample().values())) for name in "01")
        gaps = second - first
        how = {"n_resamples": RESAMPLES // 10, "batch": 8, "axis": -1, "vectorized": True, "rng": rng}

        def run() -> Any:
            stats.permutation_test([gaps], np.mean, permutation_type="samples", **how)
            return np.transpose(
                stats.bootstrap([gaps], np.mean, method="percentile", **how).confidence_interval
            ).ravel()

        return [Rival("scipy.stats", run, 0.1 / (MODELS - 1), 0.1 / users**0.5)]

    weights, terms = (
        np.ones((scaled(2 * RESAMPLES, 0.1, 1), min(users, 2**15))),
        np.ones((14 * MODELS, min(users, 2**15))),
    )
    floor = [Rival(each.name, each.run, 0.1) for each in bare_product(weights, terms)]
    return Job(ours, None, floor, peers if with_peer else tuple)


def delong(scale: float) -> Job:
    rng = np.random.default_rng(0)
    target = rng.random(scaled(10**7, scale, 2000)) < 0.5
    evaluate = functools.partial(fm.roc.from_scores, rng.standard_normal(len(target), np.float32) + target, target)
    reference = Rival("reference", lambda: evaluate(backend="reference").interval("auc"), tolerance=1e-9)
    return Job(lambda: evaluate().interval("auc"), reference, [Rival("the AUC alone", evaluate)])


def beyond_accuracy(scale: float) -> Job:
    plain = functools.partial(fm.recsys.from_embeddings, *recsys.gowalla(scale), k=recsys.K)
    return Job(lambda: plain(beyond_accuracy=True).flat()["gini@20"], None, [Rival("the time without", plain)])


CASES = [
    Case(
        "compare",
        "Intervals and tests, 5 models x 30,000 users x 14 metrics",
        lambda scale: five_models(scaled(30_000, scale, 200), True),
        (("scipy.stats", 10),),
        check_scale=None,
    ),
    Case(
        "compare-large",
        "The same for 1,000,000 users",
        lambda scale: five_models(scaled(10**6, scale, 200), False),
        most_megabytes=200,
        check_scale=None,
    ),
    Case("compare-runs", "5 models x 5 runs x 30,000 users", five_runs, within_floor=1.5, check_scale=None),
    Case("delong", "AUC of 10,000,000 scores with DeLong's interval", delong, within_floor=3),
    Case(
        "beyond-accuracy",
        "Gowalla's top 20 with coverage, novelty and Gini",
        beyond_accuracy,
        within_floor=1.1,
    ),
]
