"""The files that a function writes beside its result: tables and pictures."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastmetrics.core.errors import InputError
from fastmetrics.core.team import ALONE, Team
from fastmetrics.io import storage
from fastmetrics.plots.figures import check_can_save

Paths = Iterable[Path | None]


def check_outputs(*, inputs: Iterable[Any], files: Paths = (), pictures: Paths = (), team: Team = ALONE) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    drawn = [path for path in pictures if path]
    outputs = [*(path for path in files if path), *drawn]
    if not team.is_main or not outputs:
        return
    taken = {Path(path).resolve() for path in inputs if isinstance(path, str | Path)}
    for path in outputs:
        if storage.writable_path(path) in taken:
            raise InputError(f"cannot write {path}: it is also an input, or another output")
        storage.require_writable(path)
        taken.add(path.resolve())
    for path in drawn:
        check_can_save(path)


@contextmanager
def writing_beside(result: object) -> Iterator[None]:
    """If a file of the block cannot be written, the work is not lost: the ``OSError`` has it as ``result``."""
    try:
        yield
    except OSError as error:
        error.result = result  # type: ignore[attr-defined]
        raise
