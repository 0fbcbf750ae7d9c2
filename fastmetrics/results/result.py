"""What every result has in common."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from fastmetrics.core.arrays import ArrayLike, Floats, is_pandas
from fastmetrics.core.digests import digest_of
from fastmetrics.results.samples import NoSamplesError, Samples

PAIRING_VERSION = 1
RESAMPLES = 9999

Fields: TypeAlias = Mapping[str, Any]
"""A result's fields by name: as it holds them, or as its JSON does."""


class Headline(NamedTuple):
    """One number that stands for a result in logs, tables and comparisons."""

    metric: str
    title: str
    """In a printed table."""
    value: Any
    """None if it was not asked for; in JSON, also if it is not defined."""
    k: int | None = None
    higher_is_better: bool = True
    per_sample: Callable[[], Any] | None = None
    """Gives the same metric for each sample alone, if the result has that."""

    @property
    def name(self) -> str:
        return self.metric if self.k is None else f"{self.metric}@{self.k}"

    @property
    def label(self) -> str:
        """For a column of its own, where the title does not stand beside its k."""
        return self.name if self.title == self.metric else self.title


class Sizes(NamedTuple):
    """Counts that a value depends on, and that the digest of its labels does not cover. None is unknown."""

    noun: str
    counts: Sequence[int | None]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Base of all results. Fields whose names start with an underscore are neither shown nor exported.

    A family's result names the family, as in ``class ReidResult(Result, family="reid")``, and fills in `declare`. If it
    has independent samples, it fills in `declare_samples`, `_labels` and `_pairing` too.
    """

    BY_FAMILY: ClassVar[dict[str, type["Result"]]] = {}
    HAS_SAMPLES: ClassVar[bool] = True
    FREE_SETTINGS: ClassVar[tuple[str, ...]] = ()
    """Those that say how the scores were made, or which values were asked for. Models that are compared may differ."""

    settings: dict[str, Any]
    """The metric's ``family`` and the options that affect its values; results are comparable when these are equal."""

    def __init_subclass__(cls, family: str | None = None) -> None:
        if family is not None:
            cls.BY_FAMILY[family] = cls

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        """The headlines of a result of this family. Logging, comparing and printing all start from these."""
        raise NotImplementedError

    @staticmethod
    def declare_samples(fields: Fields, pairing: Fields) -> Samples:
        """How the headlines come from the samples. `pairing` is from `_pairing`, or from the JSON of that."""
        raise NoSamplesError(f"a {fields['settings']['family']} result has no independent samples")

    @staticmethod
    def declare_sizes(fields: Fields) -> Sizes:
        return Sizes("samples", [])

    def _labels(self) -> list[Any] | None:
        """Integers that stand for the labels which were scored, if those are known."""
        return None

    def _labels_in_any_order(self) -> list[Any] | None:
        """Likewise, but the same for any order of the samples."""
        return self._labels()

    def _pairing(self) -> dict[str, Any]:
        """What `declare_samples` needs beside the public fields."""
        return {}

    @functools.cached_property
    def digest(self) -> str | None:
        """Of the labels: results of the same data have the same. None if they are not known."""
        labels = self._labels()
        return None if labels is None else digest_of(labels)

    @functools.cached_property
    def unordered_digest(self) -> str | None:
        """As `digest`, but the same after a shuffled loader, or a merge of several processes."""
        labels = self._labels_in_any_order()
        return None if labels is None else digest_of(labels)

    def indexed_like(self, *inputs: ArrayLike) -> Self:
        """Keep the index of the first pandas input, against which `by` checks its labels."""
        for each in inputs:
            if is_pandas(each):
                vars(self)["_index"] = each.index
                break
        return self

    def samples(self) -> Samples:
        return self.declare_samples(vars(self), self._pairing())

    def interval(
        self, metric: str, confidence: float = 0.95, seed: int = 0, *, resamples: int = RESAMPLES
    ) -> tuple[float, float]:
        """The low and the high end of a confidence interval for one value of `flat`."""
        from fastmetrics.results import estimates

        return estimates.interval(self, metric, estimates.Method(confidence, seed, resamples))

    def by(self, labels: ArrayLike) -> dict[Any, dict[str, float]]:
        """The values of each group of samples, from one label a sample: their cameras, say, or their sites."""
        from fastmetrics.results import estimates

        return estimates.by_group(self, labels, vars(self).get("_index"))

    def headlines(self) -> list[Headline]:
        return [headline for headline in self.declare(vars(self)) if headline.value is not None]

    def flat(self) -> dict[str, float]:
        """The headline values, for loggers: ``{"map": ..., "rank-1": ...}`` or ``{"ndcg@10": ...}``."""
        return {headline.name: float(headline.value) for headline in self.headlines()}

    def per_sample(self) -> dict[str, Floats]:
        """Under the names of `flat`, each query's, user's or image's own value, with NaN where one was skipped."""
        return values_by_sample(self.headlines())

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values: arrays become lists, keys strings, and NaN or infinity None."""
        fields = self._public()
        if self.digest is not None:
            digests = {"digest": self.digest, "unordered_digest": self.unordered_digest}
            fields["pairing"] = {"version": PAIRING_VERSION, **digests, **self._pairing()}
        return plain(fields)

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self._public().items() if name != "settings")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _public(self) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if not name.startswith("_")}


def values_by_sample(headlines: Iterable[Headline]) -> dict[str, Floats]:
    given = (each for each in headlines if each.value is not None)
    return {each.name: np.asarray(each.per_sample(), np.float64) for each in given if each.per_sample}


def defined_mean(values: Floats) -> float:
    """``np.nanmean``, to the bit, in a fifth of its time on a few values. At least one must not be NaN."""
    is_defined = values == values
    return float(np.where(is_defined, values, 0).sum()) / int(np.count_nonzero(is_defined))


def ratio(numerator: Any, denominator: Any) -> Any:
    """Division in which 0 / 0 is quietly NaN."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator)


def describe_differences(ours: Fields, theirs: Fields) -> str:
    """The settings that differ, in words; empty if none does."""
    names = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    return "; ".join(f"{name} is {ours.get(name)!r} in one and {theirs.get(name)!r} in the other" for name in names)


def field_at(fields: Fields, *path: str | int) -> Callable[[], Any]:
    """Looks up ``fields[path[0]][path[1]]...`` when it is called. JSON has a cutoff as a string."""

    def look_up() -> Any:
        found: Any = fields
        for key in path:
            found = found[key] if key in found else found[str(key)]
        return found

    return look_up


def plain(value: Any) -> Any:
    """As strict JSON values."""
    if value is None or type(value) in {int, str, bool}:
        return value
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            value = np.where(np.isfinite(value), value, None)  # type: ignore[call-overload]
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"<{' x '.join(map(str, value.shape))} values>"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_brief(entry)}" for key, entry in value.items()) + "}"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
