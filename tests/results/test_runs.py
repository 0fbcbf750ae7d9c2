"""Several runs a model, several data sets, and slices."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmetrics as fm


def accuracy_of(hits):
    return fm.topk.from_scores(np.eye(2)[hits.astype(int)], np.ones(len(hits), int), k=1)


def runs_of(rng, count, skill=0.7):
    return [accuracy_of(rng.random(500) < skill + rng.normal(0, 0.03)) for _ in range(count)]


def test_tables_have_the_mean_and_its_spread(rng):
    runs = {"a": runs_of(rng, 3), "b": runs_of(rng, 5, 0.9), "c": runs_of(rng, 1)[0]}
    comparison = fm.compare_models(runs)
    values = [each.accuracy[1] for each in runs["b"]]
    assert (comparison.value["b"]["accuracy@1"], comparison.std["b"]["accuracy@1"]) == pytest.approx(
        (np.mean(values), np.std(values, ddof=1))
    )
    mean, sd = f"{np.mean(values):.4f}", f"{np.std(values, ddof=1):.4f}"
    assert f"{mean} ± {sd}*" in str(comparison) and f"**{mean}** ± {sd}\\*" in comparison.to_markdown()
    assert rf"\textbf{{{mean}}} $\pm$ {sd}$^{{*}}$" in comparison.to_latex()
    assert "3 of a, 5 of b, 1 of c" in str(comparison) and "A single run" in comparison.note
    assert comparison.to_frame()["runs"].tolist() == [3, 5, 1] and comparison.to_dict()["std"]["c"] == {
        "accuracy@1": None
    }
    points = [len(each.get_offsets()) for each in fm.plots.differences(comparison).axes[0].collections]
    assert {3, 5} <= set(points)
    assert "leaves out the spread between runs" in fm.compare_models({"a": runs["a"][:1], "c": runs["c"]}).note


def test_values_without_samples_get_welchs_test(rng):
    real = rng.normal(size=(50, 3))
    runs = {
        name: [fm.fid.from_features(real, rng.normal(shift, size=(50, 3))) for _ in range(count)]
        for name, shift, count in (("a", 0, 3), ("b", 1.5, 6))
    }
    comparison = fm.compare_models(runs, significant=True)
    wanted = stats.ttest_ind(*([each.value for each in runs[name]] for name in "ba"), equal_var=False)
    assert (comparison.p_value["b"]["value"], *comparison.interval["b"]["value"]) == pytest.approx(
        (wanted.pvalue, *wanted.confidence_interval())
    )
    assert "over runs alone" in comparison.note and comparison.drops == ["b in value"]


def test_equal_runs_leave_the_spread_between_samples(rng):
    target = np.arange(3000) % 2
    a, b = (fm.classification.from_scores(stats.norm.cdf(rng.normal(target - 0.5)), target) for _ in "ab")
    single, several = (fm.compare_models({"a": [a] * count, "b": [b] * count}, resamples=999) for count in (1, 3))
    for name in ("accuracy", "mcc", "auc", "log_loss"):
        assert np.ptp(several.interval["b"][name]) == pytest.approx(np.ptp(single.interval["b"][name]), rel=0.1)


def test_runs_of_other_data_are_refused(rng):
    with pytest.raises(fm.InputError, match="run 2 of 'b'"):
        fm.compare_models({"a": runs_of(rng, 2), "b": [*runs_of(rng, 1), accuracy_of(np.ones(9))]})


@pytest.mark.large
@pytest.mark.filterwarnings("ignore:Precision loss")
@pytest.mark.parametrize("counts", [(3, 3), (5, 5), (10, 10), (3, 10)])
@pytest.mark.parametrize(("of_runs", "of_samples"), [(0.4, 0), (0.4, 0.3), (0.01, 3)])
def test_false_alarms_coverage_and_power(rng, counts, of_runs, of_samples):
    """Each sample is hard for both models, and suits one more than the other. Each run has its own skill and luck."""

    def trial(gap):
        shared, runs = rng.normal(size=400), {}
        for name, skill, count in zip("ab", (0, gap), counts, strict=True):
            suits = skill + shared + of_samples * rng.normal(size=400)
            runs[name] = [
                accuracy_of(suits + of_runs * rng.normal() + 0.5 * rng.normal(size=400) > 0) for _ in range(count)
            ]
        comparison = fm.compare_models(runs)
        welch = stats.ttest_ind(*(own["accuracy@1"] for own in comparison.runs.values()), equal_var=False)
        return (
            comparison.is_significant("b", "accuracy@1"),
            *comparison.interval["b"]["accuracy@1"],
            welch.pvalue <= 0.05,
        )

    false_alarms = np.mean([trial(0)[0] for _ in range(1500)])
    gap = 1.3 / np.sqrt(min(counts))
    found, low, high, by_welch = np.transpose([trial(gap) for _ in range(1000)])
    truth = stats.norm.cdf(gap / np.sqrt(1.25 + of_runs**2 + of_samples**2)) - 0.5
    print(
        counts,
        of_runs,
        of_samples,
        false_alarms,
        np.mean((low <= truth) & (truth <= high)),
        found.mean(),
        by_welch.mean(),
    )
    assert false_alarms <= 0.06 and np.mean((low <= truth) & (truth <= high)) >= 0.93
    assert of_samples or counts[0] != counts[1] or found.mean() >= by_welch.mean() - 0.005


@pytest.fixture
def awkward(rng):
    first, second = "[a]_100% & $x^2$", r"*\b#{~}<|>--é"
    datasets = {"ML_1M & #2": {first: runs_of(rng, 3), second: runs_of(rng, 3, 0.9)}}
    return fm.compare_datasets(datasets | {"[Yelp]": {"c": runs_of(rng, 2), first: runs_of(rng, 2)}})


def test_one_table_has_a_group_of_columns_for_each_data_set(awkward):
    lines = awkward.to_latex().splitlines()
    assert lines[2:4] == [
        r"& \multicolumn{1}{c}{ML\_1M \& \#2} & \multicolumn{1}{c}{{[}Yelp{]}} \\",
        r"\cmidrule(lr){2-2} \cmidrule(lr){3-3}",
    ]
    assert lines[8].startswith("c & - & ") and r"| \[Yelp\]: top-1 |" in awkward.to_markdown()
    assert (
        awkward.to_frame().index.names == ["dataset", "model", "metric"]
        and len({each.baseline for each in awkward.values()}) == 1
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it needs pdflatex")
def test_the_latex_compiles(awkward, tmp_path):
    page = ["\\documentclass{article}\\usepackage{booktabs}\\begin{document}", awkward.to_latex(), "\\end{document}"]
    (tmp_path / "table.tex").write_text("\n".join(page), encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-1000:]


def test_slices_equal_each_group_alone(rng):
    target = rng.integers(0, 2, 900)
    scores = stats.norm.cdf(rng.normal(target - 0.5))
    frame = pd.DataFrame({"age": pd.cut(rng.integers(1, 90, 900), [0, 9, 50, 99, 200]), "ill": rng.random(900) < 0.5})
    slices = fm.classification.from_scores(scores, target).by(frame, intervals=True, resamples=199)
    groups = frame.groupby(["age", "ill"], observed=True).indices
    assert list(slices) == list(groups) and slices.to_frame().index.names == ["age", "ill"]
    for group, rows in groups.items():
        alone = fm.classification.from_scores(scores[rows], target[rows])
        assert slices[group] == pytest.approx(alone.flat()) and slices.to_frame().loc[group, "size"] == len(rows)
        for name in ("accuracy", "mcc", "auc", "ece"):
            assert slices.intervals[group][name] == pytest.approx(alone.interval(name, resamples=199))


def test_small_groups_and_missing_labels():
    result = accuracy_of(np.array([1, 0, 1]))
    order = pd.Categorical(["low", "low", "high"], ["low", "high"])
    slices = result.by(order, intervals=True)
    assert slices == {"low": {"accuracy@1": 0.5}, "high": {"accuracy@1": 1}} and list(slices.sizes.values()) == [2, 1]
    assert np.isnan(slices.intervals["high"]["accuracy@1"]).all()
    with pytest.raises(fm.InputError, match="no value in row 2"):
        result.by(order.remove_categories("high"))
