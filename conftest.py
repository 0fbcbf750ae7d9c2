"""What the tests and the benchmarks share: running on a machine that has a GPU, or few packages."""

import os

import pytest

from fastmetrics import dispatch
from fastmetrics.core.extras import MissingExtraError, NoGpuError

os.environ.pop(dispatch.BACKEND_VARIABLE, None)


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail, rather than skip, if the cuda backend cannot run"
    )
    parser.addoption("--skip-missing", action="store_true", help="skip the tests that need a missing package")
    parser.addoption("--no-pooling", action="store_true", help="take each GPU array from the driver, for sanitizers")


@pytest.fixture(scope="session")
def real_gpu(request):
    try:
        device = dispatch.open_backend("cuda").device
    except (MissingExtraError, NoGpuError) as error:
        (pytest.fail if request.config.getoption("--require-gpu") else pytest.skip)(str(error)[:200])
    if request.config.getoption("--no-pooling"):
        device.xp.cuda.set_allocator(None)
        device.pool.allocate = device.xp.cuda.get_allocator()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """``-m gpu`` too skips a file that needs a missing package. CI checks that no GPU test is lost that way."""
    report = yield
    if report.failed and _skips_missing(collector.config):
        _skip_if_missing(report, report.call.excinfo.value, collector.path)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo and _skips_missing(item.config):
        _skip_if_missing(report, call.excinfo.value, item.path)
    return report


def _skips_missing(config):
    return config.getoption("--skip-missing") or config.option.markexpr.startswith("gpu")


def _skip_if_missing(report, error, path):
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, ModuleNotFoundError) and error.name.partition(".")[0] not in {"fastmetrics", "cupy", "tests"}:
        report.outcome = "skipped"
        report.longrepr = str(path), 1, f"needs {error.name}"
