"""ROC of a folder of score maps and a folder of masks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import BaseOptions
from fastmetrics.core.progress import progress_bar
from fastmetrics.dispatch import Execution, quietly
from fastmetrics.io import last_check
from fastmetrics.io.masks.folders import MaskPair
from fastmetrics.io.masks.paired_folders import PairedFolders
from fastmetrics.io.masks.pairs import TARGET_THRESHOLD_FIXES, MaskReader
from fastmetrics.roc import two_passes
from fastmetrics.roc.options import Options
from fastmetrics.roc.result import RocResult

AS_SCORES = 0
"""This threshold leaves the maps as they are stored."""


def evaluate(folders: PairedFolders, files: BaseOptions, options: Options, execution: Execution) -> RocResult:
    """Without a positive label, the masks are binary, and white is their foreground."""
    classes = 2 if options.positive is None else 0
    reader = MaskReader(
        folders.pairs[0],
        classes,
        options.ignore_index,
        AS_SCORES,
        files.target_threshold,
        files.as_stored,
        files.palettes,
    )
    scales: dict[str, Path] = {}

    with progress_bar("Two passes", execution.get("progress", False)) as advance:

        def batches() -> Iterator[tuple[Any, Any]]:
            for pair, masks in folders.read(reader, execution, lambda share: advance(share / 2)):
                scores, target = masks.batch["scores"], masks.batch["target"]
                _check(pair, scores, target, options)
                scales.setdefault("floats" if scores.dtype.kind == "f" else scores.dtype.name, pair.pred)
                yield last_check.negated(scores) if files.negate else scores, target
            folders.require_one_meaning_of_white(reader)
            _require_one_scale({kind: path for each in folders.team.exchange(scales) for kind, path in each.items()})

        result = two_passes.evaluate(batches, options, quietly(execution), folders.team)
    if not files.as_given:
        folders.require_full_range(reader)
        last_check.of_binary_scores(result.auc, result.positives, result.negatives, len(folders.pairs))
    return result


def _check(pair: MaskPair, scores: Any, target: Any, options: Options) -> None:
    if scores.squeeze().shape != target.squeeze().shape:
        raise InputError(f"{pair.pred} has the shape {scores.shape[1:]}, and {pair.target} has {target.shape[1:]}")
    if scores.dtype.kind == "f" and np.isnan(scores.max(initial=0)):
        raise InputError(f"{pair.pred} has NaN; check the model's output")
    if options.positive is None and (is_stray := _strays(target, options.ignore_index)).any():
        label = target[is_stray][0].item()
        raise InputError(
            f"{pair.target} has the label {label}, but masks must be 0 and 1, or 0 and 255",
            *TARGET_THRESHOLD_FIXES,
            Fix("for one class of several", positive=label),
            Fix("if it is void", ignore_index=label),
        )


def _strays(target: Any, ignore_index: int | None) -> Any:
    is_stray = (target != 0) & (target != 1)
    return is_stray if ignore_index is None else is_stray & (target != ignore_index)


def _require_one_scale(scales: dict[str, Path]) -> None:
    if len(scales) > 1:
        found = " and ".join(f"{path} holds {kind}" for kind, path in scales.items())
        raise InputError(f"{found}, so their scores may be on different scales; save every map in one type")
