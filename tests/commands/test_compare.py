"""Tables, plots and ``fastmetrics compare``."""

import json
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import fastmetrics as fm
from tests.results import test_calibration as simulated
from tests.test_released import FOLDER

HOSTILE = "[a]|b_**c** <i> $x$ \\input{z} 5% &\n\x1b[2J"


def top_1(right):
    """Of 200 samples, the first `right` are."""
    return fm.topk.from_scores(np.eye(2)[(np.arange(200) >= right).astype(int)], np.zeros(200, int), k=1)


def test_the_best_is_bold_and_a_significant_difference_has_a_star():
    comparison = fm.compare_models({"base": top_1(100), "near": top_1(102), "far": top_1(150)})
    assert comparison.to_markdown(2).splitlines()[2:5] == [
        "| base | 0.50 |",
        "| near | 0.51 |",
        r"| far | **0.75**\* |",
    ]
    assert r"far & \textbf{0.7500}$^{*}$ \\" in comparison.to_latex()


def test_names_stay_text(tmp_path):
    comparison = fm.compare_models({HOSTILE: top_1(100), "_b": top_1(150)})
    html = MarkdownIt("js-default", {"html": True}).render(comparison.to_markdown())
    assert html.count(r"[a]|b_**c** &lt;i&gt; $x$ \input{z} 5% &amp;\n\x1b[2J") == 2
    row = comparison.to_latex().splitlines()[4]
    assert row.startswith(
        r"{[}a{]}\textbar{}b\_{*}{*}c{*}{*} \textless{}i\textgreater{} \$x\$ \textbackslash{}input\{z\} 5\% \&"
    )
    figure = fm.plots.differences(comparison)
    fm.plots.save(figure, tmp_path / "plot.png")
    assert [text.get_text() for text in figure.axes[0].get_legend().texts] == [" _b"]


@pytest.mark.parametrize(
    ("plot", "simulate"),
    [
        (fm.plots.cmc_curve, simulated.topk),
        (fm.plots.metrics_against_k, simulated.recsys),
        (fm.plots.roc_curve, simulated.roc),
        (fm.plots.precision_recall_curve, simulated.roc),
    ],
)
def test_plots_overlay_models_on_the_callers_axes(rng, plot, simulate):
    figure = Figure()
    unused, axes = figure.subplots(2)
    assert plot(dict(zip("ab", simulate(rng, 60), strict=True)), ax=axes) is figure
    assert [text.get_text()[1] for text in axes.get_legend().texts] == ["a", "b"] and not unused.lines


@pytest.fixture
def saved(command):
    for right in (100, 98, 60, 150):
        Path(f"{right}.json").write_text(json.dumps(top_1(right).to_dict()))
    return command


def test_only_a_drop_beyond_noise_fails_with_significant(saved):
    statuses = {
        "100.json 98.json": 1,
        "100.json 98.json --significant": 0,
        "100.json 60.json --significant": 1,
        "100.json 60.json --significant --tolerance 0.3": 0,
        "100.json 150.json --significant": 0,
        "100.json 150.json 60.json": 0,
        "100.json 150.json 60.json --significant --latex": 1,
        "100.json 100.json --markdown": 0,
    }
    assert {line: saved(f"compare {line}").status for line in statuses} == statuses


def test_the_commands_table(saved):
    out = saved("compare 100.json 98.json 150.json --plot gaps.png --name a --name b --name", HOSTILE).out
    assert out.splitlines()[2].split() == ["top-1", "0.5000", "0.4900", "0.7500*"] and "\x1b" not in out
    assert Path("gaps.png").stat().st_size
    assert saved.json("compare 100.json 98.json --table")["p_value"]["98"]["accuracy@1"] == pytest.approx(0.5, abs=0.02)
    assert "at least 2 results" in saved.error("compare 100.json")


@pytest.mark.parametrize("family", ["fid", "recsys"])
def test_results_without_a_test_have_a_table_but_no_verdict(saved, family):
    paths = [FOLDER / f"{family}.json"] * 3
    assert "Nothing was tested" in saved("compare", *paths).out
    assert saved.error("compare --significant", *paths)


def test_other_data_are_refused_unless_the_user_allows_them(saved):
    Path("other.json").write_text(json.dumps(fm.topk.from_scores(np.eye(2), [0, 1], k=1).to_dict()))
    assert "different data" in saved.error("compare 100.json other.json --table")
    assert "--any-data" in saved.error("compare 100.json other.json")
    assert saved("compare 100.json other.json --any-data").status == 0
    assert "Nothing was tested" in saved("compare 100.json other.json --any-data --table").out


def test_gowalla_from_factors_to_a_marked_table(saved, data, expected):
    folder = data / "gowalla"
    for side in ("users", "items"):
        np.save(f"{side}.npy", np.load(folder / f"{side}.npy")[:, :48])
    split = "--test", folder / "test.npz", "--train", folder / "train.npz"
    for name, at in (("full", folder), ("cut", Path())):
        result = saved.json(
            "recsys -k 20 --beyond-accuracy --users", at / "users.npy", "--items", at / "items.npy", *split
        )
        Path(f"{name}.json").write_text(json.dumps(result))
        for metric in ("coverage", "novelty", "gini") if name == "full" else ():
            assert result[metric]["20"] == pytest.approx(expected["gowalla"][f"{metric}@20"], abs=1e-8)
    assert r"| full | **0.1272**\* |" in saved("compare cut.json full.json --metric ndcg@20 --markdown").out
