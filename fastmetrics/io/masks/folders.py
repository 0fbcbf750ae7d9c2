"""Which files of several folders belong together."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import counted
from fastmetrics.io import text
from fastmetrics.io.images import IMAGE_SUFFIXES, list_files, split_name
from fastmetrics.io.masks import volumes
from fastmetrics.io.roles import report

MASK_SUFFIXES = frozenset([*IMAGE_SUFFIXES, *volumes.SUFFIXES, ".npy"])


class MaskPair(NamedTuple):
    name: str
    target: Path
    pred: Path
    valid: Path | None = None


class NormalImage(MaskPair):
    """One without a mask, which is all background. Its prediction stands in for the path of its target."""


class Folder(NamedTuple):
    path: Path
    suffix: str = ""
    """Picks the files that end in it, and is no part of their names."""
    image_name: str | None = None
    """A data set's pattern for the part of a stem that is the name. Without one, the name is the relative path."""
    skipped_folders: Collection[str] = ()
    """Names that are no part of that path, since they differ between the sides."""

    def by_name(self, kind: str = "masks", suffixes: Collection[str] = MASK_SUFFIXES) -> dict[str, Path]:
        stem, extension = split_name(f"name{self.suffix}")
        ending = stem.removeprefix("name") if extension in suffixes else self.suffix
        found: dict[str, Path] = {}
        for path in list_files(self.path, suffixes, kind, ending):
            name = split_name(path.name)[0].removesuffix(ending)
            if self.image_name is None:
                folders = path.parts[len(self.path.parts) : -1]
                name = "/".join([*(each for each in folders if each not in self.skipped_folders), name])
            elif shared := re.match(self.image_name, name):
                name = shared[0]
            if (other := found.setdefault(name, path)) != path:
                raise InputError(
                    f"{other} and {path} have the same stem, so neither can be paired; keep one, or pick by a suffix"
                )
        return found


def normal_names(missing_masks: str | None, of_dataset: str | None) -> str | None:
    """For `pair_masks`. The user's choice wins over the data set."""
    return {"normal": "(?s).*", "error": None, None: of_dataset}[missing_masks]


def pair_masks(
    targets: Folder, preds: Folder, valid: Folder | None, split: Path | None, normal: str | None = None
) -> list[MaskPair]:
    """Each target with its prediction. With a `split`, only those that it names. Two files are one pair.

    `normal` is a pattern for the names of the images that may have no target.
    """
    if split is None and all(side.path.is_file() for side in (targets, preds, valid) if side):
        return [MaskPair(split_name(targets.path.name)[0], targets.path, preds.path, valid.path if valid else None)]
    of_targets, of_preds = targets.by_name(), preds.by_name()
    without_masks = {name for name in of_preds if normal and name not in of_targets and re.fullmatch(normal, name)}
    of_targets |= {name: path for name, path in of_preds.items() if name in without_masks}
    if split is not None:
        lines = [line.replace("\\", "/").removeprefix("./") for _, line in text.read_lines(split)]
        names = {split_name(line)[0] if split_name(line)[1] in MASK_SUFFIXES else line for line in lines}
        report(split, counted(len(names), "name"))
        if not names or (missing := names - of_targets.keys()):
            raise InputError(
                f"{targets.path} has no mask for {min(missing)!r} of {split}" if names else f"{split} is empty"
            )
        of_targets, of_preds = ({name: side[name] for name in side if name in names} for side in (of_targets, of_preds))
    require_partners(of_targets, of_preds, preds.path)
    all_normal = Fix("if images without a mask are all normal", missing_masks="normal")
    require_partners(of_preds, of_targets, targets.path, all_normal)
    of_valid = {} if valid is None else valid.by_name()
    if valid is not None:
        require_partners(of_targets, of_valid, valid.path)
    if without_masks := without_masks & of_targets.keys():
        report(preds.path, f"{counted(len(without_masks), 'image')} without a mask, taken as all normal")
    return [
        (NormalImage if name in without_masks else MaskPair)(name, path, of_preds[name], of_valid.get(name))
        for name, path in of_targets.items()
    ]


def require_partners(ours: dict[str, Path], theirs: dict[str, Path], folder: Path, *fixes: Fix) -> None:
    if alone := [path for name, path in ours.items() if name not in theirs]:
        more = f" (nor have {len(alone) - 1:,} more)" if len(alone) > 1 else ""
        raise InputError(
            f"{alone[0]} has no partner in {folder}{more}. Files pair by relative path and stem, without each "
            "folder's suffix, such as `target_suffix`",
            *fixes,
            Fix("to score only the images that a file lists", split=...),
        )
