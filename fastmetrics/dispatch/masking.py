"""The samples of a batch that its ``mask`` keeps."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.primitives.run import Run, spans


def kept_samples(mask: ArrayLike | None, samples: int) -> Ints | None:
    """The samples that `mask` keeps, or None for all of them."""
    if mask is None:
        return None
    flags = arrays.to_host(arrays.view(mask, "mask", host=True))
    if flags.shape != (samples,) or (samples and flags.dtype != bool):
        raise InputError(
            f"mask must have one boolean for each of the {samples:,} samples, not {flags.shape} {flags.dtype}"
        )
    return None if flags.all() else np.flatnonzero(flags)


def kept_parts(mask: ArrayLike | None, batch: Sequence[Array], run: Run) -> Iterator[tuple[slice | Ints, Run]]:
    """The samples that `mask` keeps, in at least one part, each with its share of the run.

    Taking a part from the arrays of `batch` gives views where its samples are neighbours, and else a bounded copy.
    """
    samples = len(batch[0])
    kept = kept_samples(mask, samples)
    if kept is None or not len(kept):
        yield slice(0, samples if kept is None else 0), run
        return
    if _are_neighbours(kept):
        yield slice(int(kept[0]), int(kept[-1]) + 1), run
        return
    copy_bytes = run.host_memory // 4  # one part is still held while the next is taken
    sample_bytes = sum(array.size * array.dtype.itemsize for array in batch) // samples
    for span in spans(len(kept), copy_bytes // max(sample_bytes, 1)):
        part = kept[span]
        share = run.reserving(2 * copy_bytes).part(len(part) / len(kept))
        yield slice(int(part[0]), int(part[-1]) + 1) if _are_neighbours(part) else part, share


def _are_neighbours(rising: Ints) -> bool:
    return bool(rising[-1] - rising[0] == len(rising) - 1)
