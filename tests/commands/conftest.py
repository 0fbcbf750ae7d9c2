import json
import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from fastmetrics import cli


def write(name, lines):
    """A text file, from lines that " / " separates."""
    Path(name).write_text(lines.replace(" / ", "\n") + "\n", encoding="utf-8")


def save(name, values, palette=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.asarray(values, getattr(values, "dtype", np.uint8)))
    if palette is not None:
        image.putpalette(np.ravel(palette).tolist())
    image.save(name)


def unnamed(saved):
    """A result's JSON without the names that only some inputs give."""
    return {key: value for key, value in saved.items() if key not in {"class_names", "sample_names"}}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """Runs ``fastmetrics`` in this process, in a scratch folder. A line is split at its spaces."""

    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def __call__(self, line, *more):
        self._monkeypatch.setattr(sys, "argv", ["fastmetrics", *line.split(), *map(str, more)])
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return Outcome(stop.value.code, *self._capsys.readouterr())

    def json(self, line, *more):
        outcome = self(line, *more, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    def error(self, line, *more):
        """The one message of a refusal."""
        status, out, err = self(line, *more)
        (message,) = [each for each in err.splitlines() if each.startswith("error: ")]
        assert (status, out) == (2, "") and "Traceback" not in err
        return message.replace(os.sep, "/")

    def fixed(self, line, fix):
        """The result of a line that is refused, once it has the `fix` that the refusal offers."""
        assert fix in self.error(line)
        return self.json(line, *shlex.split(fix))


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Command(monkeypatch, capsys)
