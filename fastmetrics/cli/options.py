"""The flags that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fastmetrics import plots
from fastmetrics.cli import launch
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.dispatch import BackendName, Execution
from fastmetrics.io import storage
from fastmetrics.primitives.ranking import TieOrder, Ties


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
TIE_ORDERS = "the lower index first, or relevant items last or first"
TiesFlag = Annotated[Ties, typer.Option(help=f"Among equal scores: the mean of all orders; or {TIE_ORDERS}.")]
TieOrderFlag = Annotated[TieOrder, typer.Option(help=f"Among equal scores: {TIE_ORDERS}.")]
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
AsGiven = Annotated[
    bool, typer.Option("--as-given", help="Score the files even if their two sides seem to use different codes.")
]
Negate = Annotated[bool, typer.Option("--negate", help="Turn the order of the scores round.")]
Header = Annotated[bool, typer.Option(help="Without one, name columns by their places from 1.")]
TargetThreshold = Annotated[
    float | None, file_option("Targets are foreground above this; between 0 and 1, a share of white.", metavar="X")
]
AsStored = Annotated[bool, typer.Option("--as-stored", help="Pair the voxels of volumes whatever their affines say.")]
MissingMasks = Annotated[
    Literal["error", "normal"] | None,
    typer.Option(help="An image without a target; normal makes it all background. Default: error."),
]
Softmax = Annotated[bool | None, typer.Option(help="For class scores that are not probabilities.")]
ScoreColumns = Annotated[
    list[str] | None, file_option("A column of scores, or FIRST..LAST; repeat it, in class order.", metavar="NAME")
]


def execution(backend: BackendName | None, threads: int | None, memory_limit: str | None, progress: bool) -> Execution:
    limit = None
    if memory_limit is not None:
        if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", memory_limit.upper())):
            raise InputError(f"--memory-limit must be a size such as 500M or 2G, not {memory_limit!r}")
        limit = int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " "))
    return {
        "backend": backend,
        "threads": threads,
        "memory_limit": limit,
        "progress": progress and launch.team().is_main,
    }


def name_or_none(name: str) -> str | None:
    return None if name.lower() == "none" else name


def pairs_of(texts: list[str] | None, flag: str, example: str) -> dict[str, str]:
    """``a=b,c=d`` as a dict. The flag may be repeated."""
    pairs = [pair.partition("=") for text in texts or [] for pair in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"{flag} takes pairs, as in {example}, not {texts}")
    return {key.strip(): value.strip() for key, _, value in pairs}


def roles_and_names(texts: list[str] | None, flag: str) -> dict[str, str | None]:
    pairs = pairs_of(texts, flag, "role=name,role=name")
    return {role.lower(): name_or_none(name) for role, name in pairs.items()}


def check_outputs(inputs: list[Path | None], files: list[Path | None], pictures: list[Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    if not launch.team().is_main or not any([*files, *pictures]):
        return
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, [*files, *pictures]):
        if storage.writable_path(path) in taken:
            raise InputError(f"cannot write {path}: this command reads it, or writes something else there")
        storage.require_writable(path)
        taken.add(path.resolve())
    for path in filter(None, pictures):
        plots.check_can_save(path)
