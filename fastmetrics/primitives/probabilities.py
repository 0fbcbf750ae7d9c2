"""What calibration needs of each row of probabilities. This is on the host for every backend."""

from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import Run


class RowSummary(NamedTuple):
    lowest: Floats
    highest: Floats
    total: Floats
    """It may be rounded as the rows are. It is NaN for a row with NaN."""
    squares: Floats
    """The sum of the squares, in float64."""
    own: Floats
    """The value in the column of the row's label."""
    is_first: Floats
    """1 if that is the first of the highest, and else 0."""


class Probabilities(Protocol):
    def summarise_rows(self, rows: NDArray[Any], labels: Ints, run: Run) -> RowSummary:
        """Of samples x classes, with a label in range for each row."""
