import math

import pytest
import torch

import fastmetrics as fm
from tests.hosts.conftest import clusters

pytestmark = pytest.mark.hosts
CLUSTERING = "NMI", "AMI"


@pytest.fixture
def both():
    from pytorch_metric_learning.utils.accuracy_calculator import AccuracyCalculator as Theirs

    from fastmetrics.dropin.pytorch_metric_learning import AccuracyCalculator as Ours

    return Ours, Theirs


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for name in theirs:
        assert ours[name] == pytest.approx(theirs[name], abs=1e-6), name


@pytest.mark.parametrize("k", [None, "max_bin_count", 1, 3, 40])
@pytest.mark.parametrize("averaging", [{}, {"avg_of_avgs": True}, {"return_per_class": True}])
@pytest.mark.parametrize("layout", ["one set", "two sets", "queries first"])
def test_equals_the_host(both, k, averaging, layout):
    rows, labels = clusters(60, 300)
    labels[:3] = torch.tensor([100, 101, 102])  # these have no match
    arguments = {
        "one set": (rows, labels),
        "two sets": (rows[:80], labels[:80], rows[80:], labels[80:]),
        "queries first": (rows[:80], labels[:80], rows, labels, True),
    }[layout]
    assert_same(*(each(exclude=CLUSTERING, k=k, **averaging).get_accuracy(*arguments) for each in both))


def test_arrays_and_labels_that_are_floats(both):
    rows, labels = clusters(10, 100)
    include = "r_precision", "precision_at_1"
    assert_same(*(each().get_accuracy(rows.numpy(), labels.numpy() / 4, include=include) for each in both))


def test_clustering_and_the_metrics_of_a_subclass_stay_the_hosts(both):
    def extended(kind):
        class Extended(kind):
            def calculate_nearest_label(self, knn_labels, **_):
                return knn_labels[:, 0].float().mean().item()

            def calculate_precision_at_1(self, **_):
                return 7.0

            def requires_knn(self):
                return [*super().requires_knn(), "nearest_label"]

        return Extended(k=5)

    rows, labels = clusters(4, 200, noise=0.1)
    ours, theirs = (extended(each).get_accuracy(rows, labels) for each in both)
    assert_same(ours, theirs)
    assert ours["precision_at_1"] == 7 and "NMI" in ours


def test_inside_the_hosts_tester(both):
    from pytorch_metric_learning import testers

    splits = {name: torch.utils.data.TensorDataset(*clusters(20, 150)) for name in ("train", "val")}
    model = torch.nn.Linear(16, 8)
    ours, theirs = (
        testers.GlobalEmbeddingSpaceTester(accuracy_calculator=each(exclude=CLUSTERING), dataloader_num_workers=0).test(
            splits, 1, model, splits_to_eval=[("val", ["val", "train"])]
        )["val"]
        for each in both
    )
    assert_same(ours, theirs)


def test_no_query_has_a_match(both):
    for each in both:
        assert math.isnan(each(include=("r_precision",)).get_accuracy(torch.eye(3), torch.arange(3))["r_precision"])


def test_refusals(both):
    ours = both[0]
    rows, labels = clusters(5, 30)
    for name in "knn_func", "label_comparison_fn":
        with pytest.raises(fm.InputError, match=f"{name} is not supported"):
            ours(**{name: torch.ne}, exclude=CLUSTERING)
    with pytest.raises(fm.InputError, match="must start with the queries"):
        ours(exclude=CLUSTERING).get_accuracy(rows[5:10], labels[5:10], rows, labels, True)
    with pytest.raises(fm.InputError, match="same length"):
        ours(exclude=CLUSTERING).get_accuracy(rows, labels[1:])
    with pytest.raises(ValueError, match="NaN"):
        ours(exclude=CLUSTERING).get_accuracy(rows * math.nan, labels)
