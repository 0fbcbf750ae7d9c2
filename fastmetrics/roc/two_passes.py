"""Binary ROC of more scores than fit in memory: one pass keeps the positives, and a second counts the negatives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike, Floats, Ints
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Backend, Execution, check_execution
from fastmetrics.primitives.run import Run, spans
from fastmetrics.roc import regions
from fastmetrics.roc.batches import SAY_POSITIVE, as_numbers, common_type, precision_of, require_one_negative
from fastmetrics.roc.evaluation import summarise
from fastmetrics.roc.options import Options, PixelOptions
from fastmetrics.roc.places import Places
from fastmetrics.roc.result import RocResult

Batches = Callable[[], Iterable[tuple[ArrayLike, ArrayLike]]]
TILE = 2**18
"""It stays in cache through the checks."""
CHECKSUMS = 2**32


class WholeMap(NamedTuple):
    """A batch that is one image or one volume."""

    scores: ArrayLike
    target: ArrayLike
    valid: NDArray[np.bool_] | None


@dataclass
class Pass:
    """What a pass has seen, in any order."""

    samples: int = 0
    positives: int = 0
    checksums: tuple[int, int] = (0, 0)
    """Of all the scores, and of the positives'."""
    precisions: set[str] = field(default_factory=set)
    negatives: frozenset[int] = frozenset()
    shares: list[Floats] = field(default_factory=list, compare=False)
    """With regions: each positive's share of its own."""

    def picked(
        self, batches: Batches, positives: bool, options: Options, execution: Execution
    ) -> Iterator[NDArray[Any]]:
        """Flat parts of the scores of the `positives`, or else of the negatives, on the host."""
        for number, batch in enumerate(batches()):
            scores, target, is_counted = self._checked(batch, number, options)
            if positives and options.regions:
                is_positive = target == 1 if is_counted is None else (target == 1) & is_counted
                work = partial(regions.shares_of, is_positive, isinstance(batch, WholeMap))
                self.shares.append(dispatch.call_on_host("", work, execution))
            dtype = _exact_type([precision_of(scores)])
            scores, target = scores.reshape(-1), target.reshape(-1)
            is_counted = None if is_counted is None else is_counted.reshape(-1)
            for span in spans(len(target), TILE):
                kept = slice(None) if is_counted is None else is_counted[span]
                tile = np.asarray(arrays.widened(scores[span])[kept], dtype)
                yield self._pick(tile, self._is_positive(target[span][kept], number), positives, number, execution)

    def _checked(self, batch: Any, number: int, options: Options) -> tuple[Array, Array, Array | None]:
        """The scores, the labels, and which of those count, unless all do."""
        valid = batch.valid if isinstance(batch, WholeMap) else None
        if not isinstance(batch, WholeMap) and (not isinstance(batch, tuple | list) or len(batch) != 2):
            raise InputTypeError(f"each batch must be a pair of scores and target, but batch {number} is not")
        arrays.require_aligned(batch[0], batch[1], "scores and target")
        scores = arrays.numbers(batch[0], "scores", host=True)
        target, is_ignored = as_numbers(batch[1], options, host=True)
        if [each for each in scores.shape if each != 1] != [each for each in target.shape if each != 1]:
            raise InputError(f"in batch {number}, scores has shape {scores.shape} and target has {target.shape}")
        self.precisions.add(precision_of(scores))
        if is_ignored is None or not is_ignored.any():
            return scores, target, valid
        return scores, target, ~is_ignored if valid is None else valid & ~is_ignored

    def _pick(
        self, tile: NDArray[Any], is_positive: NDArray[np.bool_], positives: bool, number: int, execution: Execution
    ) -> NDArray[Any]:
        picked = dispatch.call_on_host("", lambda host, run: host.pick(tile, is_positive, positives, run), execution)
        if picked.has_nan:
            raise InputError(f"scores has NaN in batch {number}; check the model's output")
        self.samples += len(tile)
        self.positives += len(picked.scores) if positives else len(tile) - len(picked.scores)
        of_positives = picked.checksum if positives else picked.checksum_of_all - picked.checksum
        self.checksums = (
            (self.checksums[0] + picked.checksum_of_all) % CHECKSUMS,
            (self.checksums[1] + of_positives) % CHECKSUMS,
        )
        return picked.scores

    def _is_positive(self, labels: NDArray[Any], number: int) -> NDArray[np.bool_]:
        if labels.dtype == bool:
            return labels
        if labels.dtype == np.uint8 and 0 in self.negatives and labels.max(initial=0) <= 1:
            return labels.view(bool)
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


def evaluate(batches: Batches, options: PixelOptions, execution: Execution, team: Team) -> RocResult:
    """Each process of the `team` gives its own batches."""
    if not callable(batches):
        raise InputTypeError("batches must be a function that returns them afresh, such as lambda: zip(maps, masks)")
    check_execution(execution)
    team.agree(**options.settings())
    first, second = Pass(), Pass()
    quiet = dispatch.quietly(execution)
    parts = list(first.picked(batches, True, options, quiet))
    seen = team.exchange(first)
    require_one_negative(frozenset().union(*(each.negatives for each in seen)))
    precisions = frozenset().union(*(each.precisions for each in seen))
    samples = sum(each.samples for each in seen)
    if not samples:
        raise InputError("there are no samples to score")
    dtype = _exact_type(precisions)
    positives = np.concatenate([part for own in team.exchange(parts) for part in own], dtype=dtype)
    del parts
    shares = None
    if options.regions:
        order = dispatch.call_on_host("", lambda host, run: host.rising_order(positives, run), quiet)
        shares = np.concatenate([part for each in seen for part in each.shares])[order]
        del order
    del seen
    first.shares.clear()
    positives.sort()

    def count(backend: Backend, run: Run) -> Ints:

        def negatives() -> Iterator[NDArray[Any]]:
            for tile in second.picked(batches, False, options, quiet):
                yield tile.astype(dtype, copy=False)
                run.advance(len(tile) / max(first.samples - first.positives, 1))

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
    result = summarise([places.separation()], places, precisions, True, options)
    if shares is None:
        return result
    overlaps = regions.Overlaps(places, shares)
    return replace(result, regions=round(shares.sum()), pro_area=overlaps.area(regions.USUAL_LIMIT), _overlaps=overlaps)


def _exact_type(precisions: Iterable[str]) -> np.dtype[Any]:
    """One that kernels take, and that holds every score."""
    common = common_type(precisions)
    return common if common.itemsize == 8 else np.result_type(common, np.float32)
