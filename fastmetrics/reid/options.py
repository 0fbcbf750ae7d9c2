"""The options of Re-ID."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, Literal

from fastmetrics.core import checks
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric, Ties
from fastmetrics.reid.self_matches import SelfMatches

AveragePrecision = Literal["step", "trapezoid"]
MAX_RANK = 10**8
MAX_NEIGHBOURS = 1000
LEAST_MIX = 1e-12

Exclusions = Mapping[str, Any] | None
"""Labels by name: a pair (of the queries, of the gallery) each, or one array for a single set."""


@dataclass(frozen=True)
class KReciprocal:
    """The re-ranking of Zhong et al. (2017). `mix` is their lambda: the share of the original distance."""

    k1: int = 20
    k2: int = 6
    mix: float = 0.3

    def __post_init__(self) -> None:
        for name in ("k1", "k2"):
            object.__setattr__(self, name, checks.integer(getattr(self, name), name, least=1, most=MAX_NEIGHBOURS))
        if not isinstance(self.mix, Real) or not (self.mix == 0 or LEAST_MIX <= float(self.mix) <= 1):
            raise InputError(f"mix must be 0, or from {LEAST_MIX:g} to 1, not {self.mix!r}")
        object.__setattr__(self, "mix", float(self.mix))

    @property
    def half(self) -> int:
        return round(self.k1 / 2)


@dataclass
class Options:
    metric: Metric | None
    max_rank: int
    ap: AveragePrecision
    junk_id: int | str | None
    no_match: NoMatch
    ties: Ties
    single_gallery_shot: bool
    compare_ids: CompareIds
    exclude_same: Collection[str] = ()
    """The names of the labels."""
    exclude_different: Collection[str] = ()
    rerank: KReciprocal | None = None
    self_matches: SelfMatches = "error"

    def __post_init__(self) -> None:
        self.max_rank = checks.integer(self.max_rank, "max_rank", least=1, most=MAX_RANK)
        checks.choice(self.ap, "ap", AveragePrecision)
        checks.choice(self.no_match, "no_match", NoMatch)
        checks.choice(self.self_matches, "self_matches", SelfMatches)
        checks.choice(self.ties, "ties", Ties)
        checks.choice(self.compare_ids, "compare_ids", CompareIds)
        if not isinstance(self.junk_id, str | None):
            self.junk_id = checks.integer(self.junk_id, "junk_id")
        self.single_gallery_shot = bool(self.single_gallery_shot)
        self.exclude_same = _names(self.exclude_same, "exclude_same")
        self.exclude_different = _names(self.exclude_different, "exclude_different")
        if both := set(self.exclude_same) & set(self.exclude_different):
            raise InputError(f"excluding both the same and a different {min(both)!r} would remove every match")
        if self.rerank is not None:
            self._check_reranking()

    @classmethod
    def of_pairs(
        cls, metric: Metric | None, junk_id: int | str | None, compare_ids: CompareIds, *protocol: Any
    ) -> "Options":
        """For a job that needs to know only which pairs count. `protocol` has the fields after `compare_ids`."""
        return cls(metric, 1, "step", junk_id, "skip", "index", False, compare_ids, *protocol)

    def _check_reranking(self) -> None:
        if not isinstance(self.rerank, KReciprocal):
            raise InputTypeError(f"rerank must be None or a fm.reid.KReciprocal(), not {self.rerank!r}")
        if self.metric is None:
            raise InputError(
                "re-ranking needs the distances among the queries and among the gallery too, which a queries x gallery "
                "matrix does not have; give the embeddings"
            )
        if self.metric == "dot":
            raise InputError("re-ranking needs a distance, which a dot product is not; use cosine or euclidean")
        if self.single_gallery_shot:
            raise InputError("re-ranking depends on the whole gallery, so it has no single-gallery-shot CMC")

    def settings(self) -> dict[str, Any]:
        """A protocol or a re-ranking is named only where there is one."""
        optional = {
            "exclude_same": list(self.exclude_same),
            "exclude_different": list(self.exclude_different),
            "rerank": self.rerank and asdict(self.rerank),
        }
        unnamed = {"compare_ids", "self_matches", *optional}
        always = {name: value for name, value in vars(self).items() if name not in unnamed}
        return {"family": "reid"} | always | {name: value for name, value in optional.items() if value}


def labels_of(exclude_same: Exclusions, exclude_different: Exclusions) -> dict[str, Any]:
    for name, given in (("exclude_same", exclude_same), ("exclude_different", exclude_different)):
        if given is not None and not isinstance(given, Mapping):
            raise InputTypeError(
                f'{name} must be a dict of labels by name, such as {{"clothes": (of_queries, of_gallery)}}'
            )
    return {**(exclude_same or {}), **(exclude_different or {})}


def _names(given: Collection[str] | None, name: str) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else list(given or ())
    if not all(isinstance(each, str) for each in names):
        raise InputTypeError(f"the labels of {name} must be named by strings")
    return tuple(sorted(set(names)))
