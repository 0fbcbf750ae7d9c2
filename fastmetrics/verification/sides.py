"""The sorted scores of genuine and of impostor pairs, and the rates that follow from them."""

import bisect
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.roc.equal_error import Accepted, equal_error_rate, excess
from fastmetrics.verification.formulas import allowed_impostors

BLOCK = 2**9


class Costs(NamedTuple):
    """What a miss rate of 1 costs, and a false accept rate of 1. The cheaper of the two costs 1."""

    miss: float
    false_accept: float

    @classmethod
    def of(cls, p_target: float, c_miss: float, c_fa: float) -> "Costs":
        costs = c_miss * p_target, c_fa * (1 - p_target)
        return cls(costs[0] / min(costs), costs[1] / min(costs))


class Sides(NamedTuple):
    """Both rise, and neither is empty. A pair is accepted if its score is above the threshold."""

    genuine: NDArray[Any]
    impostors: NDArray[Any]

    @property
    def counts(self) -> Accepted:
        return Accepted(len(self.genuine), len(self.impostors))

    def accepted(self, level: Any, with_equal: bool = False) -> Accepted:
        """`level` has the scores' type, or else each search would convert them all."""
        return Accepted(
            *(len(side) - int(side.searchsorted(level, "left" if with_equal else "right")) for side in self)
        )

    def level_at(self, far: float) -> Any:
        """The threshold, or None where one impostor alone is more than that rate."""
        allowed = allowed_impostors(far, len(self.impostors))
        return self.impostors[-allowed - 1] if allowed else None

    def crossing(self, margin: float = 0) -> Any:
        """The lowest score above which the false accept rate exceeds the miss rate by less than the `margin`."""
        goal = Fraction(margin)

        def is_past(level: Any) -> bool:
            return excess(self.accepted(level), self.counts) < goal

        places = [bisect.bisect_left(side, True, key=is_past) for side in self]
        return min((side[at] for side, at in zip(self, places, strict=True) if at < len(side)), default=math.inf)

    def equal_error(self) -> tuple[float, Any]:
        """The rate, and the score on which the curve reaches it."""
        level = self.crossing()
        return equal_error_rate(self.accepted(level), self.accepted(level, with_equal=True), self.counts), level

    def least_cost(self, costs: Costs) -> tuple[float, int]:
        """With the number of genuine pairs that are then missed.

        The best threshold lies just below a genuine score, or above all. Within a block of genuine scores, no cost is
        below that of its fewest misses together with its fewest false accepts. Most blocks are ruled out by that.
        """
        genuine, impostors = self.counts

        def cost(missed: Ints, lowest: Ints) -> Floats:
            false = impostors - self.impostors.searchsorted(self.genuine[lowest])
            return costs.miss * (missed / genuine) + costs.false_accept * (false / impostors)

        firsts = np.arange(0, genuine, BLOCK)
        lasts = np.minimum(firsts + BLOCK, genuine) - 1
        open_blocks = firsts[cost(firsts, lasts) <= cost(firsts, firsts).min()]
        missed = np.minimum(open_blocks[:, None] + np.arange(min(BLOCK, genuine)), genuine - 1).ravel()
        found = cost(missed, missed)
        return min((float(found.min()), int(missed[found.argmin()])), (costs.miss, genuine))

    def slope(self, level: Any) -> float:
        """Of the ROC curve around a threshold: the genuine share that is gained for each impostor share."""
        genuine, impostors = self.counts
        false = self.accepted(level).negatives
        reach = math.ceil(min(false, impostors - false) ** (2 / 3)) + 1
        ends = self.impostors[-max(false - reach, 0) - 1], self.impostors[-min(false + reach, impostors)]
        few, many = self.accepted(ends[0]), self.accepted(ends[1], with_equal=True)
        return (many.positives - few.positives) / genuine * impostors / (many.negatives - few.negatives)

    def auc(self) -> float:
        below = sum(int(self.impostors.searchsorted(self.genuine, side).sum()) for side in ("left", "right"))
        return below / (2 * math.prod(self.counts))

    def det_curve(self, points: int) -> tuple[Floats, Floats, Floats]:
        """At about that many thresholds, which lie closer together towards both ends of each side."""
        levels = []
        for side in self:
            from_an_end = np.geomspace(1, len(side), points // 4 + 2).astype(np.int64) - 1
            levels += [side] if len(side) <= points // 2 else [side[from_an_end], side[::-1][from_an_end]]
        rising = np.unique(np.concatenate(levels))
        missed, rejected = (side.searchsorted(rising, "right") / len(side) for side in self)
        return 1 - rejected, missed, rising.astype(np.float64)
