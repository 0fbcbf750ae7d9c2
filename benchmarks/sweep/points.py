"""What a point of the sweep is, and how one is drawn, checked and timed."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import harness

TIMED_SECONDS = 0.1


class Draw(NamedTuple):
    """What a family draws its point with."""

    rng: np.random.Generator
    folder: Path
    """Empty, for the point's files."""
    is_tiny: bool = False
    """Whether sizes stay near their least, to test the sweep itself."""

    def size(self, least: int, most: float) -> int:
        most = min(most, 3 * least) if self.is_tiny else most
        return round(math.exp(self.rng.uniform(math.log(least), math.log(max(most, least)))))

    def one_of(self, choices: Sequence[Any], shares: Sequence[float] | None = None) -> Any:
        return choices[self.rng.choice(len(choices), p=shares)]

    def batches(self, samples: int) -> list[slice]:
        """One for a function, and several for an accumulator."""
        count = self.one_of([1, self.size(2, min(200, samples // 16))])
        return [slice(samples * number // count, samples * (number + 1) // count) for number in range(count)]


class Point(NamedTuple):
    title: str
    ours: Callable[[], Any]
    plain: Callable[[], Any]
    """What a user would otherwise write."""
    tolerance: float
    """For the mean difference of the values. The plain code rounds, and breaks ties its own way."""
    in_float64: Callable[[], Any] | None = None
    """The plain code as exact as we are, if `plain` is not."""


class Timing(NamedTuple):
    gain: float
    """Our speed over the plain code's."""
    gain_in_float64: float
    seconds: float
    title: str


def through(batches: list[slice]) -> str:
    return "one call" if len(batches) == 1 else f"{len(batches)} updates"


def accumulated(accumulator: Any, batches: list[slice], **arrays: Any) -> Any:
    for batch in batches:
        accumulator.update(**{name: values[batch] for name, values in arrays.items()})
    return accumulator.compute()


def measure(point: Point) -> Timing:
    ours = np.asarray(point.ours(), np.float64)
    rivals = [point.plain, *filter(None, [point.in_float64])]
    for rival in rivals:
        gap = np.abs(ours - rival()).mean()
        assert gap <= point.tolerance, f"the plain code differs from us by {gap:g} at {point.title}"
    seconds, *theirs = (harness.best_time(call, TIMED_SECONDS, least_rounds=2) for call in (point.ours, *rivals))
    return Timing(theirs[0] / seconds, theirs[-1] / seconds, seconds, point.title)
