"""ROC of a folder of score maps and a folder of masks."""

from collections.abc import Iterator
from dataclasses import replace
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
from fastmetrics.roc.functions import from_scores
from fastmetrics.roc.options import Options, PixelOptions
from fastmetrics.roc.result import RocResult

AS_SCORES = 0
"""This threshold leaves the maps as they are stored."""


def evaluate(folders: PairedFolders, files: BaseOptions, options: PixelOptions, execution: Execution) -> RocResult:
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
    images: dict[str, tuple[Any, bool] | None] = {}

    with progress_bar("Two passes", execution.get("progress", False)) as advance:

        def batches() -> Iterator[Any]:
            for pair, (batch, _, valid) in folders.read(reader.read, execution, lambda share: advance(share / 2)):
                scores, target = batch["scores"], batch["target"]
                counted = _counted(pair, scores, target, valid)
                _check(pair, *counted, options)
                scales.setdefault("floats" if scores.dtype.kind == "f" else scores.dtype.name, pair.pred)
                if pair.name not in images:
                    images[pair.name] = _as_one_sample(*counted, files.negate, options)
                yield two_passes.WholeMap(last_check.negated(scores) if files.negate else scores, target, valid)
            folders.require_one_meaning_of_white(reader)
            _require_one_scale({kind: path for each in folders.team.exchange(scales) for kind, path in each.items()})

        result = two_passes.evaluate(batches, options, quietly(execution), folders.team)
    if not files.as_given:
        folders.require_full_range(reader)
        last_check.of_binary_scores(result.auc, result.positives, result.negatives, len(folders.pairs))
    samples = [sample for own in folders.team.exchange(images) for sample in own.values() if sample is not None]
    peaks, has_positives = map(np.array, zip(*samples, strict=True))
    if has_positives.all():
        return result
    return replace(result, image_auc=from_scores(peaks, has_positives, **quietly(execution)).auc)


def _counted(pair: MaskPair, scores: Any, target: Any, valid: Any) -> tuple[Any, Any]:
    if scores.squeeze().shape != target.squeeze().shape:
        raise InputError(f"{pair.pred} has the shape {scores.shape[1:]}, and {pair.target} has {target.shape[1:]}")
    scores = scores.reshape(target.shape)
    return (scores, target) if valid is None else (scores[0, valid], target[0, valid])


def _as_one_sample(scores: Any, target: Any, negates: bool, options: Options) -> tuple[Any, bool] | None:
    """A map's highest score, and whether it has a positive. None if no pixel counts."""
    if options.ignore_index is not None:
        is_counted = target != options.ignore_index
        scores, target = scores[is_counted], target[is_counted]
    if not scores.size:
        return None
    peak = last_check.negated(scores.min()) if negates else scores.max()
    return peak, bool((target == (1 if options.positive is None else options.positive)).any())


def _check(pair: MaskPair, scores: Any, target: Any, options: Options) -> None:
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
