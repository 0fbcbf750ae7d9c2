"""A result as comparisons read it: the object itself, its ``to_dict()``, or a file from ``--json``."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import either
from fastmetrics.io.roles import report
from fastmetrics.io.storage import PathLike
from fastmetrics.results.result import PAIRING_VERSION, Fields, Headline, Result, Sizes, plain
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums

Comparable: TypeAlias = Result | Mapping[str, Any] | PathLike


@dataclass(frozen=True)
class Record:
    name: str
    """In messages."""
    source: Result | Fields
    settings: dict[str, Any]
    """As JSON has them."""
    headlines: dict[str, Headline]
    """Those that are defined."""

    @classmethod
    def read(cls, source: Comparable, name: str) -> "Record":
        is_file = isinstance(source, str | os.PathLike)
        name = str(source) if is_file else name
        with _reading(name):
            loaded: Any = json.loads(Path(name).read_bytes()) if is_file else source
            fields = vars(loaded) if isinstance(loaded, Result) else loaded
            family = fields["settings"]["family"]
            declared = [each for each in Result.BY_FAMILY[family].declare(fields) if each.value is not None]
            defined = [each._replace(value=float(each.value)) for each in declared if not math.isnan(each.value)]
        if is_file:
            report(name, f"a {family} result")
        return cls(name, loaded, plain(fields["settings"]), {each.name: each for each in defined})

    @property
    def family(self) -> str:
        return self.settings["family"]

    @property
    def digest(self) -> str | None:
        if isinstance(self.source, Result):
            return self.source.digest
        with _reading(self.name):
            return self.source["pairing"]["digest"] if "pairing" in self.source else None

    @property
    def unordered_digest(self) -> str | None:
        if isinstance(self.source, Result):
            return self.source.unordered_digest
        return self.source.get("pairing", {}).get("unordered_digest")

    @property
    def fields(self) -> Fields:
        return vars(self.source) if isinstance(self.source, Result) else self.source

    @property
    def sizes(self) -> Sizes:
        """Without the counts that are unknown."""
        with _reading(self.name):
            noun, counts = Result.BY_FAMILY[self.family].declare_sizes(self.fields)
            return Sizes(noun, [int(count) for count in counts if count is not None])

    def samples(self) -> Samples:
        """Of a result that has a `digest`, or is not a saved one."""
        if isinstance(self.source, Result):
            return self.source.samples()
        pairing = self.source.get("pairing", {})
        if (version := pairing.get("version", PAIRING_VERSION)) != PAIRING_VERSION:
            raise InputError(f"{self.name} has version {version}, and this release reads {PAIRING_VERSION}; upgrade")
        with _reading(self.name):
            samples = Result.BY_FAMILY[self.family].declare_samples(self.source, pairing)
            if isinstance(samples, SampleSums) and {term.shape[0] for term in samples.terms.values()} != {
                len(samples.scored)
            }:
                raise InputError("its lists differ in length")
            return samples


def require_one_family(first: Record, second: Record) -> None:
    if first.family != second.family:
        raise InputError(f"cannot compare a {first.family} result with a {second.family} result")


class DifferentDataError(InputError, AssertionError):
    """In a test, this is a failed assertion."""


def require_same_data(first: Record, second: Record, *, in_one_order: bool) -> None:
    """As far as both results tell."""
    digests = first.unordered_digest, second.unordered_digest
    if in_one_order or None in digests:
        digests = first.digest, second.digest
    if None not in digests and digests[0] != digests[1]:
        raise different_labels(first, second)
    ours, theirs = Counter(first.sizes.counts), Counter(second.sizes.counts)
    if not (ours <= theirs or theirs <= ours):
        counts = [" and ".join(f"{count:,}" for count in each.sizes.counts) for each in (first, second)]
        raise _different_data(first, second, f"one has {counts[0]} {first.sizes.noun}, and the other {counts[1]}")


def different_labels(first: Record, second: Record) -> DifferentDataError:
    return _different_data(first, second, "their labels differ in number, value or order")


def _different_data(first: Record, second: Record, how: str) -> DifferentDataError:
    return DifferentDataError(
        f"{first.name} and {second.name} are results of different data: {how}. Score both on the same samples, in the "
        f"same order, or pass {either('same_data=False', '--any-data')} to compare the values anyway"
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except NoSamplesError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{name} is not a result saved by --json or to_dict(): {type(error).__name__}: {error}"
        ) from error
