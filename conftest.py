"""What the tests and the benchmarks share: running on a machine that has a GPU, but few packages."""

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail, rather than skip, if the cuda backend cannot run"
    )


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """With ``-m gpu``, a file that needs a missing package is skipped. CI checks that no GPU test is lost that way."""
    report = yield
    if report.failed and collector.config.option.markexpr == "gpu":
        _skip_if_missing(report, report.call.excinfo.value.__cause__, collector.path)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo and item.config.option.markexpr == "gpu":
        _skip_if_missing(report, call.excinfo.value, item.path)
    return report


def _skip_if_missing(report, error, path):
    if isinstance(error, ModuleNotFoundError) and error.name.partition(".")[0] not in {"fastmetrics", "cupy", "tests"}:
        report.outcome = "skipped"
        report.longrepr = str(path), 1, f"needs {error.name}"
