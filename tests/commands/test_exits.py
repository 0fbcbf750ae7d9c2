"""Ctrl-C and closed pipes end a command quietly, and never with the status of a regression."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm

DURING_A_QUERY = """
from fastmetrics.files.engine import Engine
def endless(self, *_):
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    self.value("SELECT max(hash(range)) FROM range(1000000000000000)")
Engine.create = endless
"""
INSIDE_A_CALLBACK_OF_LLVM = """
from numba.core import codegen
compiled = codegen.CPUCodeLibrary._object_compiled_hook
def interrupted(*arguments):
    signal.raise_signal(signal.SIGINT)
    compiled(*arguments)
codegen.CPUCodeLibrary._object_compiled_hook = staticmethod(interrupted)
"""


@pytest.mark.parametrize("moment", [DURING_A_QUERY, INSIDE_A_CALLBACK_OF_LLVM], ids=["a query", "compiling"])
def test_ctrl_c(command, tmp_path, moment):
    Path("t.csv").write_text("label,score\n0,1\n1,2\n")
    Path("scratch").mkdir()
    start = "import os, signal, threading; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code = f"{start}{moment}from fastmetrics.cli import main; main()"
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "scratch")}
    line = [sys.executable, "-c", code, "roc", "t.csv", "--threads", "1"]
    done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (130, "") and "Traceback" not in done.stderr
    assert not list(Path("scratch").iterdir())


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", ["compare a.json a.json", "compare a.json a.json --json", "--help"])
def test_a_closed_pipe(command, arguments, unbuffered):
    Path("a.json").write_text(json.dumps(fm.fid.from_stats((np.zeros(1), 1), (1, 1), backend="reference").to_dict()))
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "fastmetrics", *arguments.split()]
    done = subprocess.run(
        line, stdout=writer, stderr=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": unbuffered}
    )
    os.close(writer)
    assert done.returncode == 141 and b"Error" not in done.stderr
