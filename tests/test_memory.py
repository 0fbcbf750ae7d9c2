"""`memory_limit`, and what the docs allow on top of it, against the growth of a real process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.memory_cases import CASES

pytestmark = [pytest.mark.large, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


@pytest.mark.parametrize("name", [case.__name__ for case in CASES])
def test_a_call_grows_the_process_by_no_more_than_the_docs_allow(name):
    # With a fixed threshold, glibc hands freed arrays back, so the warm-up's cannot hide the job's.
    env = os.environ | {"MALLOC_MMAP_THRESHOLD_": str(2**17)}
    line = [sys.executable, "-m", "tests.memory_cases", name]
    for _ in range(2):  # the first may compile a kernel that only the large job takes
        measured = json.loads(subprocess.check_output(line, cwd=Path(__file__).parents[1], env=env))
        if measured["growth"] <= measured["allowed"]:
            break
    assert 0 < measured["growth"] <= measured["allowed"]
