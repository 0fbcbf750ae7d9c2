"""Over many simulated test sets: how often a 95% interval holds the truth, and how often two equal models differ.

Each simulator returns the results of two equally good models on one new test set of `size` independent units. The
truth is the value on a test set that is hundreds of times as large.
"""

import numpy as np
import pytest
from scipy import sparse

import fastmetrics as fm

RUNS, RESAMPLES = 2000, 999
HOW = {"threads": 1}


def recsys(rng, size):
    """Active users have more test items and are easier, so `hit_ratio` is far from the mean recall."""
    activity = rng.lognormal(0, 0.7, (size, 1))
    test = rng.random((size, 60)) < 0.05 * activity
    shared = test * np.sqrt(activity) + rng.normal(size=test.shape)
    test = sparse.csr_array(test)
    return [fm.recsys.from_scores(shared + rng.normal(size=test.shape), test, k=5, **HOW) for _ in range(2)]


def reid(rng, size):
    """The queries of one identity are near copies of each other, and each model has its own trouble with each."""
    ids = np.repeat(np.arange(size), rng.integers(2, 8, size))
    results = []
    shared = rng.normal(size=(size, 40))
    for _ in range(2):
        distances = (shared + rng.normal(size=shared.shape))[ids] + 0.1 * rng.normal(size=(len(ids), 40))
        distances[:, 0] -= 3
        wide = np.full((len(ids), size + 39), 99.0, np.float32)  # only 39 wrong items compete, at any size
        wide[:, size:] = distances[:, 1:]
        wide[np.arange(len(ids)), ids] = distances[:, 0]
        results.append(fm.reid.from_distances(wide, ids, np.arange(size + 39), max_rank=1, **HOW))
    return results


def masks(rng, size):
    """Images differ in their classes and in how hard they are, so their pixels are far from independent."""
    target = np.where(rng.random((size, 64)) < rng.random((size, 1)), rng.integers(1, 5, (size, 1)), 0)
    hardness = rng.beta(2, 5, (size, 1))
    preds = (np.where(rng.random(target.shape) < hardness, rng.integers(0, 5, (size, 1)), target) for _ in range(2))
    return [fm.confusion.from_labels(target=target, pred=pred, num_classes=5, per_image=True, **HOW) for pred in preds]


def several_labels(rng, size):
    """Some samples have many labels and some are hard, so a sample's labels are far from independent."""
    target = rng.random((size, 6)) < rng.beta(2, 4, (size, 1))
    shared = rng.uniform(0, 3, (size, 1)) * (target - 0.5) + rng.normal(size=(size, 1))
    options = {"multilabel": True, "threshold": 0, "per_image": True, **HOW}
    return [fm.confusion.from_scores(shared + rng.normal(size=shared.shape), target, **options) for _ in range(2)]


def class_scores(rng, size):
    target = rng.choice(5, size, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    shared = 2 * np.eye(5)[target] + rng.normal(size=(size, 5))
    return [(shared + rng.normal(size=shared.shape), target) for _ in range(2)]


def labels(rng, size):
    return [fm.confusion.from_scores(*each, **HOW) for each in class_scores(rng, size)]


def topk(rng, size):
    return [fm.topk.from_scores(*each, k=1, **HOW) for each in class_scores(rng, size)]


def roc_of_classes(rng, size):
    return [fm.roc.from_scores(*each, softmax=True, **HOW) for each in class_scores(rng, size)]


def roc(rng, size):
    return [fm.roc.from_scores(scores[:, 2].round(1), target == 2, **HOW) for scores, target in class_scores(rng, size)]


def lanes(rng, size):
    target = np.where(rng.random((size, 12)) < rng.random((size, 1)), rng.integers(0, 8, (size, 12)), -1)
    ease = rng.uniform(0, 4, (size, 1, 1))
    hints = ease * (np.arange(8)[:, None] == target[:, None])
    return [fm.lanes.from_scores(hints + rng.normal(size=hints.shape), target, k=1, **HOW) for _ in range(2)]


def rprecision(rng, size):
    texts = rng.normal(size=(size, 8))
    shared = texts + rng.normal(size=texts.shape) / 2
    images = (shared + rng.normal(size=texts.shape) / 2 for _ in range(2))
    return [fm.rprecision.from_embeddings(each, texts, candidates=10, **HOW) for each in images]


@pytest.mark.large
@pytest.mark.parametrize(
    ("simulate", "size", "metrics"),
    [
        (recsys, 600, ["ndcg@5", "hit_ratio@5"]),
        (reid, 300, ["map"]),
        (masks, 500, ["mean_iou"]),
        (labels, 1000, ["mean_dice"]),
        (several_labels, 300, ["micro_f1", "mean_f1"]),
        (topk, 1000, ["accuracy@1"]),
        (roc, 3000, ["auc", "average_precision"]),
        (roc_of_classes, 2000, ["auc", "average_precision"]),
        (lanes, 500, ["accuracy@1"]),
        (rprecision, 1000, ["score"]),
    ],
)
def test_intervals_cover_and_a_true_null_stands(simulate, size, metrics):
    rng = np.random.default_rng(0)
    large = [simulate(rng, size * 10)[0].flat() for _ in range(40)]
    truth = {name: np.mean([flat[name] for flat in large]) for name in metrics}
    outcomes = {name: [] for name in metrics}
    for seed in range(RUNS):
        first, second = simulate(rng, size)
        comparison = fm.compare_models({"a": first, "b": second}, metrics=metrics, seed=seed, resamples=RESAMPLES)
        for name in metrics:
            low, high = first.interval(name, seed=seed, resamples=RESAMPLES)
            least, most = comparison.interval["b"][name]
            outcomes[name].append(
                (low <= truth[name] <= high, least <= 0 <= most, comparison.is_significant("b", name))
            )
    for name in metrics:
        covered, difference_covered, rejected = np.mean(outcomes[name], axis=0)
        print(simulate.__name__, name, covered, difference_covered, rejected)
        assert 0.93 <= covered <= 0.97 and 0.93 <= difference_covered <= 0.97 and rejected <= 0.06
