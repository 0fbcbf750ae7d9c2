"""Guards a model's quality with fastmetrics, and the time of its evaluation with pytest-benchmark.

pytest --update-metric-baselines --benchmark-save=accepted     accepts the model as it is now
pytest --benchmark-compare --benchmark-compare-fail=min:50%    fails if it has become worse or slower
"""

import model

import fastmetrics as fm


def evaluate():
    inputs, labels = model.load_test_set()
    return fm.classification.from_scores(model.predict(inputs), labels, softmax=True, classes=model.CLASSES)


def test_quality(metrics_baseline):
    metrics_baseline.check(evaluate(), tolerance={"*": 0.005, "recall/*": 0.02, "mce": 0.1})


def test_time(benchmark):
    assert benchmark(evaluate).confusion.matrix.sum() == 3000
