"""What every result has in common."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Floats, is_pandas
from fastmetrics.core.digests import as_numbers_if_plain, digest_of, keys_of
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import note, some
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Printable, Report
from fastmetrics.results.samples import NoSamplesError, Samples
from fastmetrics.results.slices import Slices, require_one_case

if TYPE_CHECKING:
    from pandas import DataFrame

PAIRING_VERSION = 1
RESAMPLES = 9999
LONGEST_SETTING = 32
NAMES = "class_names", "sample_names", "slices"
"""The fields that are saved only where a result has them."""
Per = Literal["sample"]


class Headline(NamedTuple):
    """One number that stands for a result in logs, tables and comparisons."""

    metric: str
    title: str
    """In a printed table."""
    value: Any
    """None if the result does not have it."""
    k: float | None = None
    """Its cutoff, or its rate."""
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
class Result(Printable):
    """What every result can do. ``print(result)`` gives the command's table, and a notebook shows it as HTML.

    Examples
    --------
    >>> result = fm.confusion.from_labels(target=["road", "road", "car"], pred=["road", "car", "car"])
    >>> result.flat(per_class=True)["iou/road"]
    0.5
    >>> result.to_frame()["recall"].to_dict()
    {'car': 1.0, 'road': 0.5}
    >>> result.save("result.json")
    >>> fm.load_result("result.json").flat() == result.flat()
    True
    """

    # A family's result names the family, as in ``class ReidResult(Result, family="reid")``, and fills in `_declare`.
    # If it has independent samples, it fills in `samples`, `_labels` and `_pairing` too. Fields whose names start with
    # an underscore are not saved, so a result that was loaded has None there.

    BY_FAMILY: ClassVar[dict[str, type["Result"]]] = {}
    HAS_SAMPLES: ClassVar[bool] = True
    SAMPLE: ClassVar[str] = "sample"
    FREE_SETTINGS: ClassVar[tuple[str, ...]] = ()
    """Those that say how the scores were made, or which values were asked for. Models that are compared may differ."""

    settings: dict[str, Any]
    """The metric's ``family`` and the options that affect its values. Results with equal settings can be compared."""
    class_names: list[str] | None = field(default=None, kw_only=True)
    """The name of each class, if the input gave names."""
    sample_names: NDArray[Any] | None = field(default=None, kw_only=True)
    """The id or file name of each sample, if the input gave them."""
    slices: Slices | None = field(default=None, kw_only=True)
    """The values of each group, if a function on files was given ``by``."""

    def __init_subclass__(cls, family: str | None = None) -> None:
        if family is not None:
            cls.BY_FAMILY[family] = cls

    def flat(self, per_class: bool = False) -> dict[str, float]:
        """The headline values, for a logger: ``{"map": ..., "rank-1": ...}`` or ``{"ndcg@10": ...}``.

        With `per_class`, the values of single classes follow, under names such as ``"iou/road"``.
        """
        return {headline.name: float(headline.value) for headline in self.headlines(per_class)}

    def per_sample(self) -> dict[str, Floats]:
        """Under the names of `flat`, each query's, user's or image's own value, with NaN where one was skipped."""
        return {each.name: np.asarray(each.per_sample(), np.float64) for each in self.headlines() if each.per_sample}

    def to_frame(self, per: Per | None = None) -> "DataFrame":
        """A pandas frame with a row for each class, k or rate, or else with one row.

        With ``per="sample"``, it has a row for each query, user, image or sample, under its id or file name.
        """
        if per is None:
            return self._rows().to_frame()
        checks.choice(per, "per", Per)
        return self._sample_rows().to_frame()

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values: arrays become lists, keys strings, and NaN or infinity None."""
        names = [each.name for each in dataclasses.fields(self) if not each.name.startswith("_")]
        fields = {name: getattr(self, name) for name in names if name not in NAMES}
        fields |= {name: getattr(self, name) for name in NAMES if getattr(self, name) is not None}
        if self.digest is not None:
            digests = {"digest": self.digest, "unordered_digest": self.unordered_digest}
            fields["pairing"] = {"version": PAIRING_VERSION, **digests, **self.pairing}
        return plain(fields)

    def interval(
        self, metric: str, confidence: float = 0.95, seed: int = 0, *, resamples: int = RESAMPLES
    ) -> tuple[float, float]:
        """The low and the high end of a confidence interval for one value, such as ``"map"`` or ``"iou/road"``."""
        from fastmetrics.results import estimates

        return estimates.interval(self.part_with(metric), metric, estimates.Method(confidence, seed, resamples))

    def by(
        self,
        labels: ArrayLike,
        intervals: bool = False,
        *,
        confidence: float = 0.95,
        seed: int = 0,
        resamples: int = RESAMPLES,
    ) -> Slices:
        """The values of each group of samples, with its size and perhaps with `intervals`.

        `labels` has one label for each sample, such as its camera or site. A frame or a dict has several such columns.
        """
        from fastmetrics.results import estimates, slicing

        method = estimates.Method(confidence, seed, resamples) if intervals else None
        return slicing.slices_of(self, labels, vars(self).get("_index"), method)

    def sliced(self, columns: Mapping[str, NDArray[Any]], intervals: bool, case_fix: Fix | None) -> Self:
        """With the `slices` of some columns of a file. `case_fix` is None if the user has said that case counts."""
        if case_fix:
            require_one_case(columns, case_fix)
        labels = {name: as_numbers_if_plain(values) for name, values in columns.items()}
        return dataclasses.replace(self, slices=self.by(labels, intervals)) if labels else self

    @functools.cached_property
    def digest(self) -> str | None:
        """A short text that is the same for results of the same labels. None if the labels are not known."""
        labels = self._labels()
        return None if labels is None else digest_of(labels)

    @functools.cached_property
    def unordered_digest(self) -> str | None:
        """As `digest`, but the same after a shuffled loader, or a merge of several processes."""
        labels = self._labels_in_any_order()
        return None if labels is None else digest_of(labels)

    @functools.cached_property
    def pairing(self) -> dict[str, Any]:
        return self._pairing()

    @classmethod
    def of_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Any field that is not given has its default, or else None."""
        defaults = {each.name: each.default for each in dataclasses.fields(cls)}
        blanks = {name: None if default is dataclasses.MISSING else default for name, default in defaults.items()}
        return cls(**blanks | dict(fields))  # type: ignore[arg-type]

    @classmethod
    def headline_names(cls, settings: dict[str, Any], class_names: list[str] | None, per_class: bool) -> list[str]:
        """The keys that `flat` will have under these `settings`."""
        blank = cls.of_fields({"settings": settings, "class_names": class_names})
        return [each.name for each in blank._declared(per_class)]

    def headlines(self, per_class: bool = False) -> list[Headline]:
        return [headline for headline in self._declared(per_class) if headline.value is not None]

    def titled(self, *left_out: str) -> dict[str, float]:
        """The headline values by their titles."""
        return {each.title: float(each.value) for each in self.headlines() if each.metric not in left_out}

    def report(self) -> Report:
        return [Grid.of_values(self.titled())]

    def parts(self) -> list["Result"]:
        """The results that this one joins. Each has samples of its own kind."""
        return [self]

    def part_with(self, metric: str) -> "Result":
        for part in self.parts():
            if metric in part.flat(per_class="/" in metric):
                return part
        names = list(self.flat(per_class="/" in metric))
        shown = [name for name in names if name.startswith(metric.partition("/")[0] + "/")] or names
        raise InputError(f"the result has no value called {metric!r}; it has {some(shown, 40)}")

    def samples(self) -> Samples:
        """How the headlines come from the samples."""
        raise NoSamplesError(f"a {self.settings['family']} result has no independent samples")

    @classmethod
    def aligned(cls, results: Sequence[Self]) -> Sequence[Self]:
        """Results of the same data, changed so that their `samples` have the same columns."""
        return results

    def sizes(self) -> Sizes:
        return Sizes("samples", [])

    def indexed_like(self, *inputs: ArrayLike) -> Self:
        """Keep the index of the first pandas input. It names the samples, and `by` checks its labels against it."""
        for each in inputs:
            if is_pandas(each):
                vars(self)["_index"] = each.index
                break
        return self

    def _slice_tables(self) -> Report:
        return [] if self.slices is None else self.slices.report()

    def _declare(self) -> Iterator[Headline]:
        """The headlines. Logging, comparing and printing all start from these.

        Their names must follow from the `settings`, where an accumulator has the result: it asks with no other field.
        """
        raise NotImplementedError

    def _per_class(self) -> dict[str, Floats | None]:
        """The metrics that have a value for each of `_classes`."""
        return {}

    def _classes(self) -> list[str]:
        """A name for each class."""
        return []

    def _declared(self, per_class: bool) -> Iterator[Headline]:
        headlines = list(self._declare())
        yield from headlines
        for metric, values in self._per_class().items() if per_class else ():
            higher_is_better = all(each.higher_is_better for each in headlines if each.metric == metric)
            for number, name in enumerate(self._names_per_class(metric)):
                yield Headline(name, name, at(values, number), higher_is_better=higher_is_better)

    def _names_per_class(self, metric: str) -> list[str]:
        """Classes go by their numbers if two have the same name."""
        classes = self._classes()
        return [f"{metric}/{name}" for name in (classes if len(set(classes)) == len(classes) else range(len(classes)))]

    def _rows(self) -> Rows:
        if per_class := self._per_class():
            return Rows(per_class, "class", self._classes())
        headlines = self.headlines()
        if not (cutoffs := list(dict.fromkeys(each.k for each in headlines if each.k is not None))):
            return Rows({name: [value] for name, value in self.flat().items()})
        values = {(each.metric, each.k): each.value for each in headlines}
        metrics = dict.fromkeys(each.metric for each in headlines)
        columns = {name: [values.get((name, k), values.get((name, None))) for k in cutoffs] for name in metrics}
        return Rows(columns, "k", cutoffs)

    def _sample_rows(self) -> Rows:
        return self._named_samples(self.per_sample())

    def _named_samples(self, columns: Mapping[str, Any]) -> Rows:
        if not columns:
            self.samples()  # which says why there are none
            raise NoSamplesError(f"this {self.settings['family']} result has no value for each sample")
        return Rows(columns, self.SAMPLE, vars(self).get("_index", self.sample_names))

    def _labels(self) -> list[Any] | None:
        """Integers that stand for the labels which were scored, if those are known."""
        return None

    def _labels_in_any_order(self) -> list[Any] | None:
        """As `_labels`, but the same for any order of the samples."""
        return self._labels()

    def _pairing(self) -> dict[str, Any]:
        """What `samples` needs beside the public fields. It reads this as `pairing`, which a saved result has too."""
        return {}


def note_ties(count: int | None, who: str, ties: str) -> None:
    if count:
        how = "are averaged over all orders of" if ties == "average" else "depend on the order of"
        bounds = Fix("for the lowest values", ties="pessimistic"), Fix("for the highest", ties="optimistic")
        note(f"the values of {count:,} {who} {how} tied scores", *bounds)


def at(values: Any, key: Any) -> Any:
    """``values[key]``, or None if the result does not have these values."""
    return None if values is None else values[key]


def defined_mean(values: Floats) -> float:
    """``np.nanmean``, to the bit, in a fifth of its time on a few values. At least one must not be NaN."""
    if len(values) == 1:
        return float(values[0])
    is_defined = values == values
    return float(np.where(is_defined, values, 0).sum()) / int(np.count_nonzero(is_defined))


def ratio(numerator: Any, denominator: Any) -> Any:
    """Division in which 0 / 0 is quietly NaN."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator)


def describe_differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    """The settings that differ, in words; empty if none does."""
    names = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    return "; ".join(f"{name} is {ours.get(name)!r} in one and {theirs.get(name)!r} in the other" for name in names)


def shortened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As `plain` values, with a digest in place of each long list, such as that of a thousand classes."""

    def short(value: Any) -> Any:
        if not isinstance(value, list | dict) or len(value) <= LONGEST_SETTING:
            return value
        texts = np.array(list(map(str, value.items() if isinstance(value, dict) else value)), object)
        return f"{len(value):,} entries with the digest {digest_of([keys_of(texts)])}"

    return {name: short(value) for name, value in plain(dict(settings)).items()}


def plain(value: Any) -> Any:
    """As strict JSON values."""
    if value is None or type(value) in {int, str, bool}:
        return value
    if isinstance(value, Printable):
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
