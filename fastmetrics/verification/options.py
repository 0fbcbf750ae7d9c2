"""The options of verification."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Annotated, Any, TypedDict

import numpy as np

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution
from fastmetrics.reid.options import CompareKeyword, IdKeywords, MetricKeyword, PairRules, SelfMatchesKeyword

MAX_RATES = 200


class FarKeyword(TypedDict, total=False):
    far: Annotated[
        float | Sequence[float],
        Option((1e-6, 1e-5, 1e-4, 1e-3, 1e-2), "One false accept rate or several.", in_settings="never"),
    ]


class OneSetKeywords(MetricKeyword, IdKeywords, FarKeyword, Execution, total=False):
    eer: Annotated[bool, Option(False, "Also find the equal error rate.", in_settings="never")]


class Keywords(OneSetKeywords, SelfMatchesKeyword, total=False): ...


class ListKeywords(FarKeyword, Execution, total=False):
    folds: Annotated[
        int | ArrayLike | None,
        Option(
            None,
            "For a list's accuracy: the number of equal runs of pairs. In Python it may be each pair's fold.",
            in_settings="never",
        ),
    ]
    p_target: Annotated[
        float | Sequence[float],
        Option((0.01,), "The share of genuine pairs that a list's minDCF assumes, or several.", in_settings="never"),
    ]
    c_miss: Annotated[float, Option(1, "The cost of a miss in minDCF.")]
    c_fa: Annotated[float, Option(1, "The cost of a false accept in minDCF.")]


class PairKeywords(MetricKeyword, ListKeywords, CompareKeyword, total=False): ...


class OpenSetKeywords(MetricKeyword, IdKeywords, SelfMatchesKeyword, Execution, total=False):
    fpir: Annotated[
        float | Sequence[float],
        Option((0.01, 0.1), "For an open set: the share of unknown probes that may be accepted.", in_settings="never"),
    ]


class Options(PairRules):
    KEYWORDS = Keywords

    def check(self) -> None:
        super().check()
        self.far: list[float] = _distinct_rates(self.far, "`far`")


class ListOptions(BaseOptions):
    """`metric` is None where the input is scores."""

    KEYWORDS = PairKeywords

    def check(self) -> None:
        self.far: list[float] = _distinct_rates(self.far, "`far`")
        self.p_target: list[float] = _distinct_rates(self.p_target, "`p_target`")
        for name in ("c_miss", "c_fa"):
            cost = getattr(self, name)
            if not isinstance(cost, Real) or not 0 < float(cost) < math.inf:
                raise InputError(f"`{name}` must be a number above 0, not {cost!r}")
            setattr(self, name, float(cost))


class OpenSetOptions(PairRules):
    KEYWORDS = OpenSetKeywords

    def check(self) -> None:
        super().check()
        self.fpir: list[float] = _distinct_rates(self.fpir, "`fpir`")


def _distinct_rates(given: Sequence[Any], name: str) -> list[float]:
    """Rising. A float32 counts as the decimal that it prints as."""
    if not 1 <= len(given) <= MAX_RATES:
        raise InputError(f"{name} must have from 1 to {MAX_RATES} rates, not {len(given):,}")
    for rate in given:
        if not isinstance(rate, Real) or not 0 < float(rate) < 1:
            raise InputError(f"{name} must be a number between 0 and 1, such as 0.01, not {rate!r}")
    return sorted({float(str(rate)) if isinstance(rate, np.floating) else float(rate) for rate in given})
