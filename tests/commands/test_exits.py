"""How a command ends and prints on any system. Signals and closed pipes never give the status of a regression."""

import errno
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from tests.commands.conftest import write

DURING_A_QUERY = """
from fastmetrics.io.engine import Engine
def endless(self, *_):
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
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
DURING_THE_IMPORTS = """
import sys
def at_numpy(event, details):
    if event == "import" and details[0] == "numpy":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(at_numpy)
"""
MOMENTS = {
    "a query": (DURING_A_QUERY, 130),
    "compiling": (INSIDE_A_CALLBACK_OF_LLVM, 130),
    "the imports": (DURING_THE_IMPORTS, 130),
    "SIGTERM": (DURING_A_QUERY.replace("SIGINT", "SIGTERM"), 143),
}


@pytest.mark.parametrize(("moment", "status"), MOMENTS.values(), ids=MOMENTS)
def test_ctrl_c(command, tmp_path, moment, status):
    Path("t.csv").write_text("label,score\n0,1\n1,2\n")
    Path("scratch").mkdir()
    start = "import os, signal, threading; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code = f"{start}{moment}from fastmetrics.__main__ import main; main()"
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "scratch")}
    line = [sys.executable, "-c", code, "roc", "t.csv", "--threads", "1", "--backend", "cpu"]
    done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (status, "") and "Traceback" not in done.stderr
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


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_output_under_a_code_page(command, monkeypatch, encoding):
    write("t.csv", "y_true,y_pred / 猫,猫 / café,猫")
    for name, mean in (("a", 1), ("b", 2)):
        Path(f"{name}.json").write_text(json.dumps(fm.fid.from_stats((0, 1), (mean, 1)).to_dict()))
    printed = []
    for line in ("--help", "compare a.json b.json --markdown", "classify t.csv"):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", io.TextIOWrapper(stream := io.BytesIO(), encoding))
            assert command(line).status == 0
            printed.append(stream.getvalue().decode(encoding))
    assert "chet Inception" in printed[0] and "4.0000" in printed[1] and "caf" in printed[2]


def test_an_output_that_cannot_be_replaced(command, monkeypatch):
    def locked(source, *_, **__):
        raise PermissionError(errno.EACCES, "Access is denied", str(source))

    np.savez("d.npz", distances=[[1, 2]], query_ids=[1], gallery_ids=[1, 2])
    line = "reid --distances d.npz --per-query each.csv"
    monkeypatch.setattr(Path, "replace", locked)
    status, out, err = command(line)
    assert status == 2 and "mAP" in out and "each.csv: cannot write it" in err and os.listdir() == ["d.npz"]
    monkeypatch.setattr(Path, "touch", locked)
    assert command(line).err.startswith("error: each.csv: cannot write it")


@pytest.mark.skipif(os.name != "nt", reason="only Windows locks an open file")
def test_an_output_that_another_program_has_open(command):
    import _winapi

    np.savez("d.npz", distances=[[1, 2]], query_ids=[1], gallery_ids=[1, 2])
    write("each.csv", "old")
    others_may_read = 1
    handle = _winapi.CreateFile("each.csv", _winapi.GENERIC_READ, others_may_read, 0, _winapi.OPEN_EXISTING, 0, 0)
    outcome = command("reid --distances d.npz --per-query each.csv")
    _winapi.CloseHandle(handle)
    assert outcome.err.startswith("error: each.csv: cannot write it") and "close it" in outcome.err
