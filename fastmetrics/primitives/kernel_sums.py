"""Sums of the cubic kernel (x . y / width + 1)^3, of which KID is made."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.run import Run, spans


class Subsets(NamedTuple):
    rows: Array
    """Finite samples x width."""
    chosen: Ints
    """subsets x size."""


class Block(NamedTuple):
    """Of one subset's pairs."""

    subset: int
    first: Ints
    second: Ints | None
    """None for the pairs of `first` with itself."""
    times: int
    """How many blocks it stands for."""


def blocks_of(first: Subsets, second: Subsets | None, side: int) -> Iterator[Block]:
    """Within one set, only the blocks on and above the diagonal."""
    for subset, chosen in enumerate(first.chosen):
        others = chosen if second is None else second.chosen[subset]
        for rows in spans(len(chosen), side):
            if second is None:
                yield Block(subset, chosen[rows], None, 1)
            for columns in spans(len(others), side, rows.stop if second is None else 0):
                yield Block(subset, chosen[rows], others[columns], 2 if second is None else 1)


class KernelSums(Protocol):
    def sum_kernel(self, first: Subsets, second: Subsets | None, run: Run) -> Floats:
        """For each subset, in float64: over its pairs with the same subset of `second`.

        Without `second`, over its own ordered pairs of two different places. A sum that overflows is not finite.
        """
