"""Regression checks, and the fixture in a user's own test suite."""

import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.results.summary import summary_text

ROOT = Path(__file__).parents[2]
UPDATE = "--update-metric-baselines"
SUITE = """
import os

import numpy as np
import pytest

import fastmetrics as fm


def result():
    target = np.arange(20_000) % int(os.environ.get("CLASSES", 4))
    pred = np.where(np.arange(20_000) < int(os.environ.get("WRONG", 2000)), 0, target)
    void = int(os.environ.get("VOID", 9))
    return fm.confusion.from_labels(target=target, pred=pred, num_classes=5, ignore_index=void)


@pytest.mark.parametrize("model", ["a/b", "a:b", "large", "Large"])
def test_each(metrics_baseline, model):
    metrics_baseline.check(result(), tolerance={"*": 0.01, "iou/*": 0.02})


class TestTwo:
    def test_each(self, metrics_baseline):
        metrics_baseline.check(result(), tolerance=0.5)
        metrics_baseline.check(result(), "again", tolerance=0.5)
"""


@pytest.fixture
def run(tmp_path):
    if not metadata.entry_points(group="pytest11", name="fastmetrics"):
        pytest.skip("fastmetrics is not installed")

    def in_folder(*arguments, plugins=(), **variables):
        chosen = [each for name in ("fastmetrics", *plugins) for each in ("-p", name)]
        own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        env = (
            own | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1", "COLUMNS": "200"} | variables
        )
        command = [sys.executable, "-m", "pytest", "-q", *chosen, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, text=True)

    return in_folder


def test_a_suite_from_its_first_run_on(run, tmp_path):
    (tmp_path / "test_mine.py").write_text(SUITE)
    first = run()
    assert "5 failed" in first.stdout and f"To write it, run pytest with {UPDATE}" in first.stdout
    assert "FileNotFoundError" not in first.stdout and not (tmp_path / "test_mine").exists()

    written = run(UPDATE, "-n", "2", plugins=["xdist"])
    assert written.returncode == 0 and written.stdout.count("wrote ") == 6, written.stdout
    files = {path.name.lower(): path.read_bytes() for path in (tmp_path / "test_mine").iterdir()}
    assert len(files) == 6 and {"test_each[large].json", "testtwo.test_each.again.json"} < set(files)
    assert max(map(len, files.values())) < 3000
    assert "metric baselines" not in run(UPDATE).stdout + run().stdout

    worse = run("-k", "large", WRONG="4000")
    header, _, *rows = worse.stdout.split("tolerance:\n")[1].split("\n\n")[0].splitlines()
    assert header.split() == ["metric", "baseline", "new", "change", "tolerance"]
    assert rows[0].split() == ["iou/0", "0.769231", "0.625000", "-0.144231", "0.02"]
    assert "2 failed" in worse.stdout

    better = run(WRONG="1000")
    assert better.returncode == 0 and better.stdout.count("improved, so tighten it") == 4
    assert "accuracy 0.925 -> 0.9625" in better.stdout
    assert "results of different data" in run(CLASSES="3").stdout
    assert "different settings: ignore_index" in run(VOID="8").stdout
    assert files == {path.name.lower(): path.read_bytes() for path in (tmp_path / "test_mine").iterdir()}


def test_two_checks_need_two_names(run, tmp_path):
    (tmp_path / "test_mine.py").write_text(SUITE.replace('"again", ', ""))
    assert "give each check its own name=" in run(UPDATE, "-k", "Two").stdout


def test_other_suites_import_nothing_heavy(run, tmp_path):
    (tmp_path / "test_theirs.py").write_text(
        "import sys\n"
        "def test_imports(metrics_baseline):\n"
        "    assert not {'numpy', 'numba', 'scipy', 'torch', 'rich', 'duckdb'} & set(sys.modules)\n"
    )
    assert "1 passed" in run().stdout


def test_the_example_project(run, tmp_path):
    pytest.importorskip("pytest_benchmark")
    shutil.copytree(ROOT / "examples/regression_project", tmp_path, dirs_exist_ok=True)

    def example(*flags):
        return run("--benchmark-max-time=0.05", *flags, plugins=["benchmark"])

    accepted = example("--benchmark-save=accepted")
    assert "2 passed" in accepted.stdout, accepted.stdout
    assert example("--benchmark-compare", "--benchmark-compare-fail=min:60").returncode == 0  # seconds
    model = tmp_path / "model.py"
    model.write_text(model.read_text().replace("NOISE = 0.8", "NOISE = 1.0"))
    worse = example()
    assert "1 failed, 1 passed" in worse.stdout and "recall/cat" in worse.stdout
    assert example(UPDATE).returncode == example().returncode == 0


def accuracy_of(is_right):
    target = np.arange(len(is_right)) % 2
    return fm.confusion.from_labels(target=target, pred=np.where(is_right, target, 1 - target))


@pytest.mark.parametrize("is_short", [False, True])
def test_only_a_significant_drop_fails(tmp_path, is_short):
    places = np.arange(400)
    baseline = accuracy_of(places >= 100)
    if is_short:
        (tmp_path / "baseline.json").write_text(summary_text(baseline, (), with_samples=True))
        baseline = tmp_path / "baseline.json"
    by_chance, truly = accuracy_of(places < 295), accuracy_of(places >= 120)
    assert fm.compare(baseline, by_chance, metrics="accuracy")[0].worse
    fm.assert_no_regression(baseline, by_chance, metrics="accuracy", significant=True)
    fm.assert_no_regression(baseline, truly, metrics="accuracy", significant=True, tolerance=0.06)
    with pytest.raises(AssertionError, match=r"accuracy +0\.750000 +0\.700000"):
        fm.assert_no_regression(baseline, truly, metrics="accuracy", significant=True)


def test_a_short_baseline_has_no_samples_to_test(tmp_path):
    result = accuracy_of(np.arange(400) >= 100)
    (tmp_path / "baseline.json").write_text(summary_text(result, (), with_samples=False))
    with pytest.raises(fm.InputError, match="significant=True"):
        fm.compare(tmp_path / "baseline.json", result, significant=True)


def test_of_many_classes_only_the_named_ones_are_kept():
    result = fm.confusion.from_labels(target=np.arange(1000), pred=np.arange(1000))
    text = summary_text(result, {"iou/7"}, with_samples=False)
    assert len(text) < 3000 and [name for name in json.loads(text)["values"] if "/" in name] == ["iou/7"]


def test_a_missing_or_later_baseline(tmp_path):
    result, path = accuracy_of([True, False]), tmp_path / "baseline.json"
    with pytest.raises(FileNotFoundError, match="there is no baseline; write it with"):
        fm.assert_no_regression(path, result)
    path.write_text(json.dumps(json.loads(summary_text(result, (), False)) | {"baseline_version": 2}))
    with pytest.raises(fm.InputError, match="has version 2"):
        fm.assert_no_regression(path, result)
