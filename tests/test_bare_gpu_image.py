"""The GPU check must run on an image that has only the packages that docs/gpu.md lists."""

import os
import subprocess
import sys
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.test_processes import ROOT

NEEDED = """numpy scipy numba cupy-cuda12x cupy-cuda13x torch pytest pytest-xdist pytest-benchmark hypothesis typer rich
threadpoolctl pillow scikit-learn"""


def with_dependencies(names):
    installed = {canonicalize_name(each.name): each for each in metadata.distributions()}
    found, waiting = {}, list(names)
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name in installed and name not in found:
            found[name] = installed[name]
            needs = map(Requirement, found[name].requires or ())
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found.values()


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """Runs a Python that finds those packages alone, through links to them."""
    site = tmp_path_factory.mktemp("site")
    tops = {file.parts[0]: each for each in with_dependencies(NEEDED.split()) for file in each.files}
    for top in tops.keys() - {"..", "__pycache__"}:
        (site / top).symlink_to(tops[top].locate_file(top))
    return lambda *arguments: output_of("-S", *arguments, PYTHONPATH=str(site))


def output_of(*arguments, **variables):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


GPU_TESTS = "-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider"


def test_every_gpu_test_is_collected(bare_python):
    bare, full = (
        [line for line in python(*GPU_TESTS, "--collect-only", "tests", "benchmarks").splitlines() if "::" in line]
        for python in (bare_python, output_of)
    )
    assert bare == full and len(full) > 400


def test_the_gpu_benchmarks_need_nothing_more(bare_python):
    report = bare_python(*GPU_TESTS, "benchmarks/test_gpu.py", "--tiny", "--benchmark-disable")
    assert " passed" in report and "skipped" not in report
    assert "usage" in bare_python("-m", "benchmarks.gpu.report", "--help")


@pytest.mark.parametrize("module", ["duckdb", "pandas"])
def test_a_test_that_needs_more_skips(bare_python, tmp_path, module):
    (tmp_path / "test_more.py").write_text(f"import pytest\n@pytest.mark.gpu\ndef test_it():\n    import {module}\n")
    assert "1 skipped" in bare_python(*GPU_TESTS, "-p", "conftest", "-c", "pyproject.toml", tmp_path / "test_more.py")
