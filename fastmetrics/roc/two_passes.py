"""Binary ROC of more scores than fit in memory: one pass keeps the positives, and a second counts the negatives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Backend, Execution, check_execution
from fastmetrics.primitives.run import Run, spans
from fastmetrics.roc.batches import SAY_POSITIVE, as_numbers, common_type, precision_of, require_one_negative
from fastmetrics.roc.evaluation import summarise
from fastmetrics.roc.options import Options
from fastmetrics.roc.places import Places
from fastmetrics.roc.result import RocResult

Batches = Callable[[], Iterable[tuple[ArrayLike, ArrayLike]]]
TILE = 2**16
"""It stays in cache through the checks."""


@dataclass
class Pass:
    """What a pass has seen, in any order."""

    samples: int = 0
    positives: int = 0
    checksums: tuple[int, int] = (0, 0)
    """Of all the scores, and of the positives'."""
    precisions: set[str] = field(default_factory=set)
    negatives: frozenset[int] = frozenset()

    def tiles(
        self, batches: Batches, options: Options
    ) -> Iterator[tuple[NDArray[Any], NDArray[np.bool_], NDArray[Any]]]:
        """Flat scores that count, on the host; which are of positives; and those."""
        for number, batch in enumerate(batches()):
            if not isinstance(batch, tuple | list) or len(batch) != 2:
                raise InputTypeError(f"each batch must be a pair of scores and target, but batch {number} is not")
            arrays.require_aligned(*batch, "scores and target")
            scores = arrays.numbers(batch[0], "scores", host=True)
            target, is_ignored = as_numbers(batch[1], options, host=True)
            if [each for each in scores.shape if each != 1] != [each for each in target.shape if each != 1]:
                raise InputError(f"in batch {number}, scores has shape {scores.shape} and target has {target.shape}")
            self.precisions.add(precision_of(scores))
            scores, target = scores.reshape(-1), target.reshape(-1)
            is_counted = None if is_ignored is None or not is_ignored.any() else ~is_ignored.reshape(-1)
            for span in spans(len(target), TILE):
                kept = slice(None) if is_counted is None else is_counted[span]
                tile = np.ascontiguousarray(arrays.widened(scores[span])[kept])
                is_positive = self._is_positive(target[span][kept], number)
                if tile.dtype.kind == "f" and np.isnan(tile.max(initial=0)):
                    raise InputError(f"scores has NaN in batch {number}; check the model's output")
                positives = tile.compress(is_positive)
                self.samples += len(tile)
                self.positives += len(positives)
                self.checksums = self.checksums[0] + _checksum(tile), self.checksums[1] + _checksum(positives)
                yield tile, is_positive, positives

    def _is_positive(self, labels: NDArray[Any], number: int) -> NDArray[np.bool_]:
        if labels.dtype == bool:
            return labels
        is_positive = labels == 1
        zeros = np.count_nonzero(labels == 0)
        if zeros + np.count_nonzero(is_positive) < len(labels):
            if (is_wrong := ~np.isin(labels, [-1, 0, 1])).any():
                raise InputError(
                    f"target has the label {labels[is_wrong][0]} in batch {number}; labels must be 0 and 1",
                    SAY_POSITIVE,
                    Fix("if it is void", ignore_index=labels[is_wrong][0].item()),
                )
            self.negatives |= {-1}
        if zeros:
            self.negatives |= {0}
        return is_positive


def evaluate(batches: Batches, options: Options, execution: Execution, team: Team) -> RocResult:
    """Each process of the `team` gives its own batches."""
    if not callable(batches):
        raise InputTypeError("batches must be a function that returns them afresh, such as lambda: zip(maps, masks)")
    check_execution(execution)
    team.agree(**options.settings())
    first, second = Pass(), Pass()
    parts = [positives for _, _, positives in first.tiles(batches, options)]
    seen = team.exchange(first)
    require_one_negative(frozenset().union(*(each.negatives for each in seen)))
    precisions = frozenset().union(*(each.precisions for each in seen))
    samples = sum(each.samples for each in seen)
    if not samples:
        raise InputError("there are no samples to score")
    dtype = _exact_type(precisions)
    positives = np.concatenate([part for own in team.exchange(parts) for part in own], dtype=dtype)
    del parts
    positives.sort()

    def count(backend: Backend, run: Run) -> Ints:

        def negatives() -> Iterator[NDArray[Any]]:
            for tile, is_positive, _ in second.tiles(batches, options):
                yield tile[~is_positive].astype(dtype, copy=False)
                run.advance(len(tile) / max(first.samples, 1))

        return backend.count_below(positives, negatives(), run)

    counts = dispatch.call("Counting", None, count, execution)
    if second != first:
        sizes = f"{first.samples:,} scores and {second.samples:,}"
        raise InputError(
            f"the second pass over the batches differs from the first ({sizes}); the function must give the same "
            "scores and labels each time, so make a fresh iterator, and turn off dropout and random augmentation"
        )
    below, tied = counts if team.size == 1 else np.sum(team.exchange(counts), axis=0)
    places = Places(positives, below, tied, samples - len(positives))
    return summarise([places.separation()], places, precisions, True, options)


def _exact_type(precisions: Iterable[str]) -> np.dtype[Any]:
    """One that kernels take, and that holds every score."""
    common = common_type(precisions)
    return common if common.itemsize == 8 else np.result_type(common, np.float32)


def _checksum(scores: NDArray[Any]) -> int:
    """A sum of each score's stirred bits, which no order changes."""
    words = scores.view(np.uint32) if scores.itemsize >= 4 else scores.view(f"u{scores.itemsize}").astype(np.uint32)
    stirred = words >> 15
    stirred ^= words
    stirred *= stirred + np.uint32(0x9E3779B9)
    return int(stirred.sum(dtype=np.uint64))
