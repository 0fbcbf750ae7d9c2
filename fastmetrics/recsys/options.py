"""The options that affect a recommender's values."""

import math
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import checks
from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.ranking import Ties

Gain = Literal["binary", "linear", "exponential"]
MapDenominator = Literal["relevant", "min"]
Overlap = Literal["error", "drop", "keep"]
MAX_GRADE = {"linear": 1e100, "exponential": 900}


@dataclass
class Options:
    k: Any
    gain: Gain | None
    """None leaves it to the layout of the test."""
    map_denominator: MapDenominator
    auc: bool = False
    overlap: Overlap = "error"
    ties: Ties = "index"
    min_grade: float | None = None
    no_match: NoMatch | None = None

    def __post_init__(self) -> None:
        self.k = checks.cutoffs(self.k)
        self.auc = bool(self.auc)
        if self.gain is not None:
            checks.choice(self.gain, "gain", Gain)
        checks.choice(self.map_denominator, "map_denominator", MapDenominator)
        checks.choice(self.overlap, "overlap", Overlap)
        checks.choice(self.ties, "ties", Ties)
        if self.no_match is not None:
            checks.choice(self.no_match, "no_match", NoMatch)
        if self.min_grade is not None:
            if not isinstance(self.min_grade, Real) or not math.isfinite(self.min_grade):
                raise InputError(f"min_grade must be a number, not {self.min_grade!r}")
            self.min_grade = float(self.min_grade)

    @property
    def graded(self) -> bool:
        """Whether the size of a grade counts, and not only its sign."""
        return self.gain not in {None, "binary"} or self.min_grade is not None

    def with_gain(self, usual: Gain) -> "Options":
        """`usual` is that of the test's layout. Every method below needs a gain."""
        return self if self.gain else replace(self, gain=usual)

    def settings(self) -> dict[str, Any]:
        return {"family": "recsys"} | {name: value for name, value in asdict(self).items() if value is not None}

    def is_relevant(self, grades: Floats) -> NDArray[np.bool_]:
        return grades > 0 if self.min_grade is None else grades >= self.min_grade

    def counts(self, grades: Floats) -> NDArray[np.bool_]:
        """As in trec_eval, a grade too low to be relevant still gains in a graded NDCG."""
        relevant = self.is_relevant(grades)
        return relevant if self.gain == "binary" else relevant | (grades > 0)

    def gains(self, grades: Floats) -> Floats:
        if self.gain == "binary":
            return np.ones(len(grades))
        if grades.max(initial=0) > (most := MAX_GRADE[str(self.gain)]):
            raise InputError(f"test has a grade of {grades.max():g}; {self.gain} gain takes grades up to {most:g}")
        positive = np.maximum(grades, 0)
        return positive if self.gain == "linear" else np.expm1(positive * np.log(2))
