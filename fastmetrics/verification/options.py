"""The options of verification."""

from collections.abc import Sequence
from numbers import Real
from typing import Annotated, Any

import numpy as np

from fastmetrics.core.errors import InputError
from fastmetrics.core.options import Option
from fastmetrics.dispatch import Execution
from fastmetrics.reid.options import IdKeywords, MetricKeyword, PairRules, SelfMatchesKeyword

MAX_RATES = 200


class OneSetKeywords(MetricKeyword, IdKeywords, Execution, total=False):
    far: Annotated[
        float | Sequence[float],
        Option((1e-6, 1e-5, 1e-4, 1e-3, 1e-2), "One false accept rate or several.", in_settings="never"),
    ]


class Keywords(OneSetKeywords, SelfMatchesKeyword, total=False): ...


class Options(PairRules):
    KEYWORDS = Keywords

    def check(self) -> None:
        super().check()
        self.far: list[float] = _distinct_rates(self.far)


def _distinct_rates(given: Sequence[Any]) -> list[float]:
    """Rising. A float32 counts as the decimal that it prints as."""
    if not 1 <= len(given) <= MAX_RATES:
        raise InputError(f"`far` must have from 1 to {MAX_RATES} rates, not {len(given):,}")
    for rate in given:
        if not isinstance(rate, Real) or not 0 < float(rate) < 1:
            raise InputError(f"`far` must be a number between 0 and 1, such as 1e-4, not {rate!r}")
    return sorted({float(str(rate)) if isinstance(rate, np.floating) else float(rate) for rate in given})
