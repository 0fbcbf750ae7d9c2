"""The short form of a result that a regression test keeps: its values, its settings and the digest of its data."""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from fastmetrics.core.errors import InputError
from fastmetrics.results.result import Headline, Result, Sizes, plain, shortened

VERSION_KEY = "baseline_version"
VERSION = 1
MOST_CLASS_VALUES = 120
"""With more, only those that a check names are kept."""


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Result):
    """It can be compared as the result itself, whose family is in its settings."""

    values: dict[str, float | None]
    lower_is_better: list[str]
    tied: int | None
    others: list["Summary"]
    """The further parts of a classifier's report."""
    counts: Sizes
    whole: Mapping[str, Any] | None
    """The JSON of the result, if it was kept for paired tests."""

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Self:
        if saved.get(VERSION_KEY, VERSION) != VERSION:
            raise InputError(f"it has version {saved[VERSION_KEY]}, and this release reads {VERSION}; upgrade")
        others = list(map(cls.of, saved.get("parts", ())))
        counts = Sizes(*saved.get("sizes", ("samples", [])))
        values = saved["values"], saved["lower_is_better"], saved.get("tied")
        summary = cls(saved["settings"], *values, list(others), counts, saved.get("result"))
        vars(summary).update({name: saved.get(name) for name in ("digest", "unordered_digest")})
        return summary

    def parts(self) -> list[Result]:
        return [replace(self, others=[]), *self.others]

    def sizes(self) -> Sizes:
        return self.counts

    def _declared(self, per_class: bool) -> Iterator[Headline]:
        for name, value in self.values.items():
            if per_class or "/" not in name:
                is_lower = name.partition("/")[0] in self.lower_is_better
                yield Headline(name, name, math.nan if value is None else value, higher_is_better=not is_lower)
        for other in self.others:
            yield from other._declared(per_class)


def summary_text(result: Result, named: Collection[str], with_samples: bool) -> str:
    """JSON with one value a line, so that a change can be read in a diff. The samples come last, on one line."""
    is_short = len(result.flat(per_class=True)) - len(result.flat()) <= MOST_CLASS_VALUES

    def of_part(part: Result) -> dict[str, Any]:
        kept = [
            each for each in part.headlines(per_class=True) if is_short or "/" not in each.name or each.name in named
        ]
        lower = dict.fromkeys(each.name.partition("/")[0] for each in kept if not each.higher_is_better)
        tied = {"tied": part.tied} if hasattr(part, "tied") else {}
        values = {each.name: float(each.value) for each in kept}
        return {"values": values, "lower_is_better": list(lower), "settings": shortened(part.settings), **tied}

    first, *others = map(of_part, result.parts())
    data: dict[str, Any] = {"digest": result.digest, "unordered_digest": result.unordered_digest}
    if result.sizes()[1]:
        data["sizes"] = result.sizes()
    text = json.dumps(plain({VERSION_KEY: VERSION, **data, **first} | ({"parts": others} if others else {})), indent=1)
    if with_samples:
        text = text.removesuffix("\n}") + f',\n "result": {result.to_json()}\n}}'
    return f"{text}\n"
