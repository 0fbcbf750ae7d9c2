"""The ``metrics_baseline`` fixture. pytest loads this in every project, so it imports nothing more until it is used."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pytest

if TYPE_CHECKING:
    from fastmetrics.results.baselines import Changes, CheckKeywords
    from fastmetrics.results.saved import Comparable

UPDATE_FLAG = "--update-metric-baselines"
PROPERTY = "fastmetrics"
"""Lines for the summary travel in a test's report under this name, which also brings them from xdist's workers."""
LONGEST_NAME = 100


def pytest_addoption(parser: pytest.Parser) -> None:
    help_text = "write the baselines of the metrics_baseline fixture, and do not compare with them"
    parser.getgroup("fastmetrics").addoption(UPDATE_FLAG, action="store_true", help=help_text)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (each for kind in terminalreporter.stats.values() for each in kind if getattr(each, "when", "") == "call")
    if lines := sorted(line for each in reports for name, line in each.user_properties if name == PROPERTY):
        terminalreporter.section("metric baselines")
        for line in lines:
            terminalreporter.line(line)


@pytest.fixture
def metrics_baseline(request: pytest.FixtureRequest) -> "MetricsBaseline":
    """``metrics_baseline.check(result)`` fails if a value is worse than in the JSON file beside the test."""
    return MetricsBaseline(request)


class MetricsBaseline:
    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._test = request.node
        self._updates = request.config.getoption(UPDATE_FLAG)
        self._checked: set[Path] = set()

    def path(self, name: str | None = None) -> Path:
        """In a folder that is named after the test's file."""
        classes = [node.name for node in self._test.listchain() if isinstance(node, pytest.Class)]
        title = ".".join([*classes, self._test.name, *filter(None, [name])])
        safe = re.sub(r"[^\w.\[\]=+-]", "_", title, flags=re.ASCII)[:LONGEST_NAME]
        own_part = title.partition("[")[2] + (name or "")
        if safe != title or own_part != own_part.lower():  # some file systems ignore the case
            safe += "-" + hashlib.sha256(title.encode(errors="backslashreplace")).hexdigest()[:8]
        return self._test.path.with_suffix("") / f"{safe}.json"

    def check(self, result: "Comparable", name: str | None = None, **keywords: Unpack["CheckKeywords"]) -> "Changes":
        """As `fm.assert_no_regression`. A second check in one test needs a `name`."""
        __tracebackhide__ = True
        from fastmetrics import InputError, compare

        path = self.path(name)
        if path in self._checked:
            pytest.fail("this test checks a second result; give each check its own name=", pytrace=False)
        self._checked.add(path)
        try:
            if self._updates:
                self._write(path, result, keywords)
            changes = compare(path, result, **keywords)
            self._tell_of_improvements(changes)
            changes.require_none_worse()
        except (AssertionError, InputError) as error:
            advice = f"\n\nThe baseline is {path}. If the change is meant, run pytest with {UPDATE_FLAG}"
            failure = str(error) if self._updates else f"{error}{advice}"
        except FileNotFoundError:
            failure = f"there is no baseline at {path}. To write it, run pytest with {UPDATE_FLAG}"
        else:
            return changes
        raise pytest.fail.Exception(failure, pytrace=False)

    def _write(self, path: Path, result: "Comparable", keywords: "CheckKeywords") -> None:
        from fastmetrics.core import checks
        from fastmetrics.io import storage
        from fastmetrics.results.baselines import CheckOptions
        from fastmetrics.results.same_data import NamedResult
        from fastmetrics.results.summary import summary_text

        options, unknown = CheckOptions.from_keywords(keywords)
        checks.no_keywords(unknown)
        new = NamedResult.read(result, "the result")
        text = summary_text(new.result, {each.name for each in options.checked_in(new)}, options.significant).encode()
        if not path.exists() or path.read_bytes() != text:
            path.parent.mkdir(exist_ok=True)
            with storage.whole_file(path) as stream:
                stream.write(text)
            self._tell(f"wrote {path}")

    def _tell_of_improvements(self, changes: "Changes") -> None:
        if better := [f"{name} {was:.6g} -> {now:.6g}" for name, was, now, _ in changes.improvements]:
            self._tell(f"{self._test.nodeid} improved, so tighten it with {UPDATE_FLAG}: {', '.join(better)}")

    def _tell(self, line: str) -> None:
        from fastmetrics.io.escaping import printable

        self._test.user_properties.append((PROPERTY, printable(line)))
