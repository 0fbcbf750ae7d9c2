"""A cached kernel is run only if it is whole, and was made from today's sources."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fastmetrics.backends.cpu.runtime import cache

IMPORTED_BY_THE_BACKEND = """
import sys, types
package = sys.modules["fastmetrics"] = types.ModuleType("fastmetrics")  # its own __init__ imports every family
package.__file__, package.__path__ = sys.argv[1] + "/__init__.py", [sys.argv[1]]
import fastmetrics.backends.cpu
print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("fastmetrics.")), sep="\\n")
"""


def test_the_fingerprint_covers_all_that_the_backend_imports():
    line = [sys.executable, "-c", IMPORTED_BY_THE_BACKEND, cache.PACKAGE]
    imported = set(map(Path, subprocess.run(line, capture_output=True, text=True, check=True).stdout.splitlines()))
    assert cache.PACKAGE / "primitives/binning.py" in imported
    assert {path for path in imported if path.name != "__init__.py"} <= set(cache.sources())


@pytest.mark.parametrize("damage", [lambda content: content[:-1], lambda content: content.replace(b"code", b"cods")])
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    store = cache.Store(tmp_path, "kernel")
    store.save("key", "machine code")
    assert store.load("key") == "machine code"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert store.load("key") is None


def test_a_flipped_byte_costs_only_a_compilation(tmp_path):
    def auc():
        line = [sys.executable, "-c", "import fastmetrics as fm; print(fm.roc.from_scores([1, 2], [0, 1]).auc)"]
        return float(
            subprocess.check_output(
                line, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "FASTMETRICS_BACKEND": "cpu"}
            )
        )

    assert auc() == 1
    damaged = {}
    for entry in tmp_path.rglob("*.nbc"):
        damaged[entry] = bytearray(entry.read_bytes())
        damaged[entry][len(damaged[entry]) // 8] ^= 0xFF
        entry.write_bytes(damaged[entry])
    assert auc() == 1
    assert damaged and all(entry.read_bytes() != content for entry, content in damaged.items())
