import pytest

from benchmarks.harness import TINY


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--tiny", action="store_true", help="check agreement at the least sizes, and time nothing")


@pytest.fixture
def scale(request: pytest.FixtureRequest) -> float:
    return TINY if request.config.getoption("--tiny") else 1.0
