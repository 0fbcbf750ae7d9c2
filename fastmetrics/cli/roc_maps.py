"""``fastmetrics roc`` on folders of score maps and masks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.cli import last_check, launch
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.progress import progress_bar
from fastmetrics.dispatch import Execution, default_threads
from fastmetrics.io.images import in_parallel
from fastmetrics.io.masks.folders import MaskPair
from fastmetrics.io.masks.pairs import TARGET_THRESHOLD_FIXES, MaskReader
from fastmetrics.roc import RocResult, two_passes
from fastmetrics.roc.batches import Options


def evaluate(
    pairs: list[MaskPair], reader: MaskReader, positive: float | None, negate: bool, execution: Execution
) -> RocResult:
    """Without a `positive`, the masks are binary, and white is their foreground."""
    team = launch.team()
    own = pairs[team.share(len(pairs))]
    ignore_index = reader.ignore_index
    scales: dict[str, Any] = {}

    def read(pair: MaskPair) -> tuple[Any, Any]:
        batch = reader(pair).batch
        scores, target = batch["scores"], batch["target"]
        if scores.squeeze().shape != target.squeeze().shape:
            raise InputError(f"{pair.pred} has the shape {scores.shape[1:]}, and {pair.target} has {target.shape[1:]}")
        if scores.dtype.kind == "f" and np.isnan(scores.max(initial=0)):
            raise InputError(f"{pair.pred} has NaN; check the model's output")
        if positive is None and (is_stray := _strays(target, ignore_index)).any():
            raise InputError(
                f"{pair.target} has the label {target[is_stray][0]}, but masks must be 0 and 1, or 0 and 255",
                *TARGET_THRESHOLD_FIXES,
                Fix("for one class of several", positive=...),
                Fix("for a void label", ignore_index=...),
            )
        scales.setdefault("floats" if scores.dtype.kind == "f" else scores.dtype.name, pair.pred)
        return last_check.negated(scores) if negate else scores, target

    with progress_bar("Two passes", execution.get("progress", False)) as advance:

        def batches() -> Iterator[tuple[Any, Any]]:
            for batch in in_parallel(read, own, execution.get("threads") or default_threads()):
                yield batch
                advance(0.5 / len(own))
            reader.require_one_meaning_of_white(team.exchange(reader.spellings))
            _require_one_scale({kind: path for each in team.exchange(scales) for kind, path in each.items()})

        options = Options(positive, ignore_index=ignore_index)
        return two_passes.evaluate(batches, options, {**execution, "progress": False}, team)


def _strays(target: Any, ignore_index: int | None) -> Any:
    is_stray = (target != 0) & (target != 1)
    return is_stray if ignore_index is None else is_stray & (target != ignore_index)


def _require_one_scale(scales: dict[str, Any]) -> None:
    if len(scales) > 1:
        found = " and ".join(f"{path} holds {kind}" for kind, path in scales.items())
        raise InputError(f"{found}, so their scores may be on different scales; save every map in one type")
