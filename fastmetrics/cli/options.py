"""The flags that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmetrics import plots
from fastmetrics.cli import launch
from fastmetrics.core.dispatch import BackendName, Execution
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.files import storage
from fastmetrics.primitives.ranking import Ties


def file_option(text: str, *names: str, metavar: str = "FILE") -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Json = Annotated[bool, typer.Option("--json", help="Print only the result, as JSON.")]
BackendFlag = Annotated[
    BackendName | None,
    typer.Option(help="Where to compute. Default: FASTMETRICS_BACKEND, else the CPU.", show_default=False),
]
Threads = Annotated[int | None, typer.Option(help="Default: OMP_NUM_THREADS, else all cores.", show_default=False)]
MemoryLimit = Annotated[str | None, file_option("Scratch memory, such as 500M or 2G.", metavar="SIZE")]
Progress = Annotated[bool, typer.Option(help="Show a bar on standard error, if that is a terminal.")]
TiesFlag = Annotated[Ties, typer.Option(help="Among equal scores: lower index first, or relevant items last or first.")]
CompareIdsFlag = Annotated[
    CompareIds, typer.Option(help="auto compares as text, but refuses two sides that cannot meet, such as 3 and 3.0.")
]
Cutoffs = Annotated[list[int], typer.Option("-k", "--k", help="A cutoff; repeat it for several.")]
Device = Annotated[
    str | None, file_option("The network's torch device. Default: a GPU if there is one.", metavar="NAME")
]
BatchSize = Annotated[int | None, file_option("Images in a batch on a GPU (50); the CPU always takes 8.", metavar="N")]
ScoresFile = Annotated[Path, typer.Argument(help="A table, or arrays: scores and perhaps target.")]
TargetFile = Annotated[Path | None, typer.Argument(help="The labels, if SCORES has none.")]
TargetColumn = Annotated[str | None, file_option("The column or array of labels.", metavar="NAME")]
TargetSuffix = Annotated[str | None, file_option("Ends each target's stem, as _mask may.", metavar="TEXT")]
Split = Annotated[Path | None, file_option("Score only the images that it names, one a line.")]
Valid = Annotated[Path | None, file_option("Masks of the pixels that count, such as a field of view.", metavar="DIR")]
ValidSuffix = Annotated[str, file_option("Ends the stem of each of those.", metavar="TEXT")]
Positive = Annotated[str | None, file_option("The positive label, if that is not 1.", metavar="LABEL")]
Softmax = Annotated[bool | None, typer.Option(help="For class scores that are not probabilities.")]
ScoreColumns = Annotated[
    list[str] | None, file_option("A column of scores, or FIRST..LAST; repeat it, in class order.", metavar="NAME")
]


def execution(backend: BackendName | None, threads: int | None, memory_limit: str | None, progress: bool) -> Execution:
    limit = None
    if memory_limit is not None:
        if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", memory_limit.upper())):
            raise ValueError(f"--memory-limit must be a size such as 500M or 2G, not {memory_limit!r}")
        limit = int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " "))
    return {
        "backend": backend,
        "threads": threads,
        "memory_limit": limit,
        "progress": progress and launch.team().is_main,
    }


def name_or_none(name: str) -> str | None:
    return None if name.lower() == "none" else name


def roles_and_names(texts: list[str] | None, flag: str) -> dict[str, str | None]:
    """``user=who,item=what`` as a dict. The flag may be repeated."""
    pairs = [pair.partition("=") for text in texts or [] for pair in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError(f"{flag} takes roles and names, as in role=name,role=name, not {texts}")
    return {role.strip().lower(): name_or_none(name.strip()) for role, _, name in pairs}


def check_outputs(inputs: list[Path | None], files: list[Path | None], pictures: list[Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    if not launch.team().is_main or not any([*files, *pictures]):
        return
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, [*files, *pictures]):
        if storage.writable_path(path) in taken:
            raise ValueError(f"cannot write {path}: this command reads it, or writes something else there")
        taken.add(path.resolve())
    for path in filter(None, pictures):
        plots.check_can_save(path)
