"""The options of Re-ID. A new one is declared here, and then reaches every function, the accumulator and the flags."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, TypedDict

from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric, Ties

AveragePrecision = Literal["step", "trapezoid"]
SelfMatches = Literal["error", "keep"]
Exclusions = Mapping[str, ArrayLike] | Sequence[str] | None
MAX_RANK = 10**8
MAX_NEIGHBOURS = 1000
LEAST_MIX = 1e-12


@dataclass(frozen=True)
class KReciprocal:
    """The k-reciprocal re-ranking of Zhong et al. (2017), for ``rerank=``.

    Parameters
    ----------
    k1 : int, default 20
        Number of neighbours of each row.
    k2 : int, default 6
        Number of rows that are averaged.
    mix : float, default 0.3
        Share of the original distance in the final one. The paper calls it lambda.

    Examples
    --------
    >>> embeddings = np.eye(3).repeat(2, axis=0)
    >>> fm.reid.leave_one_out(embeddings, [0, 0, 1, 1, 2, 2], rerank=fm.reid.KReciprocal(k1=2, k2=1)).map
    1.0
    """

    SCALES_DISTANCES: ClassVar[bool] = True
    """By the largest of each row."""

    k1: int = 20
    k2: int = 6
    mix: float = 0.3

    def __post_init__(self) -> None:
        for name in ("k1", "k2"):
            object.__setattr__(
                self, name, checks.integer(getattr(self, name), f"`{name}`", least=1, most=MAX_NEIGHBOURS)
            )
        if not isinstance(self.mix, Real) or not (self.mix == 0 or LEAST_MIX <= float(self.mix) <= 1):
            raise InputError(f"`mix` must be 0, or from {LEAST_MIX:g} to 1, not {self.mix!r}")
        object.__setattr__(self, "mix", float(self.mix))

    @property
    def half(self) -> int:
        return round(self.k1 / 2)


class MetricKeyword(TypedDict, total=False):
    metric: Annotated[
        Literal[Metric, "hamming"], Option("cosine", "How two embeddings are compared.", in_settings="always")
    ]
    packed: Annotated[bool, Option(False, "For hamming: each integer holds several bits, as from np.packbits.")]


class CompareKeyword(TypedDict, total=False):
    compare_ids: Annotated[
        CompareIds,
        Option(
            "auto",
            'Whether "3" and "3.0" are one id (number) or two (text). With auto, such a pair is an error.',
            in_settings="never",
        ),
    ]


class IdKeywords(CompareKeyword, total=False):
    junk_id: Annotated[
        int | str | None, Option(-1, "Items with this id are removed. None keeps every item.", in_settings="always")
    ]


class SelfMatchesKeyword(TypedDict, total=False):
    self_matches: Annotated[
        SelfMatches, Option("error", "What to do if the gallery holds the queries themselves.", in_settings="never")
    ]


class ListKeywords(IdKeywords, total=False):
    exclude_same: Annotated[
        Exclusions,
        Option(
            None,
            "Remove the matches that have the same label as the query, as the camera rule does. With arrays, give a "
            'dict such as ``{"clothes": (of_queries, of_gallery)}``, or ``{"clothes": labels}`` for one set. With '
            "files or an accumulator, give only the names.",
        ),
    ]
    exclude_different: Annotated[
        Exclusions, Option(None, "Remove the matches whose label differs from the query's. See `exclude_same`.")
    ]
    rerank: Annotated[
        KReciprocal | bool | None,
        Option(None, "Re-rank by k-reciprocal neighbours. True takes the usual settings. It needs embeddings."),
    ]


class RankKeywords(ListKeywords, Execution, total=False):
    max_rank: Annotated[int, Option(50, "Length of the CMC curve.", least=1, most=MAX_RANK, in_settings="always")]
    map_at: Annotated[
        int | Sequence[int] | None,
        Option(None, "Add mAP@k, as hashing papers do: over the matches among the first k items."),
    ]
    ap: Annotated[
        AveragePrecision,
        Option("step", "How AP is summed. The Market-1501 kit uses trapezoid.", in_settings="always"),
    ]
    no_match: Annotated[
        NoMatch, Option("skip", "Leave out a query that has no match, or score it as 0.", in_settings="always")
    ]
    ties: Annotated[
        Ties,
        Option(
            "average",
            "The order of equal scores. average is the exact mean over all orders, index puts the lower index first, "
            "and pessimistic or optimistic puts the matches last or first.",
            in_settings="always",
        ),
    ]
    single_gallery_shot: Annotated[
        bool,
        Option(False, "Give CUHK03's CMC: the exact mean over one random image of each id.", in_settings="always"),
    ]


class Keywords(MetricKeyword, RankKeywords, SelfMatchesKeyword, total=False): ...


class DistanceKeywords(RankKeywords, SelfMatchesKeyword, total=False): ...


class OneSetKeywords(MetricKeyword, RankKeywords, total=False): ...


class NearestKeywords(MetricKeyword, ListKeywords, Execution, total=False): ...


class PairRules(BaseOptions):
    """Which pairs of a query and an item count. Verification has these too."""

    exclude_same: Collection[str] = ()
    """The names of the labels."""
    exclude_different: Collection[str] = ()

    def check(self) -> None:
        if not isinstance(self.junk_id, str | None):
            self.junk_id: int | str | None = checks.integer(self.junk_id, "`junk_id`")

    @property
    def exclusions(self) -> list[str]:
        return [*self.exclude_same, *self.exclude_different]


class Options(PairRules):
    """`metric` is None where the input is a matrix of distances."""

    KEYWORDS = Keywords

    def check(self) -> None:
        super().check()
        self.exclude_same = _names(self.exclude_same, "exclude_same")
        self.exclude_different = _names(self.exclude_different, "exclude_different")
        if self.exclude_same and (both := set(self.exclude_same) & set(self.exclude_different)):
            raise InputError(f"excluding both the same and a different {min(both)!r} would remove every match")
        if self.map_at is not None:
            self.map_at: Any = list(checks.cutoffs(self.map_at, "`map_at`"))
        if self.rerank is not None:
            self.rerank: Any = _reranking(self.rerank)
        if self.rerank is not None:
            self._check_reranking()

    def settings(self) -> dict[str, Any]:
        settings = {"family": "reid"} | super().settings()
        return settings | {"rerank": asdict(self.rerank)} if self.rerank else settings

    def arguments(self) -> dict[str, Any]:
        """As plain values."""
        return vars(self) | {"rerank": self.rerank and asdict(self.rerank)}

    def _check_reranking(self) -> None:
        if not isinstance(self.rerank, KReciprocal):
            raise InputTypeError(f"rerank must be None, True or a fm.reid.KReciprocal(), not {self.rerank!r}")
        if self.metric is None:
            raise InputError(
                "re-ranking needs the distances among the queries and among the gallery too, which a queries x gallery "
                "matrix does not have; give the embeddings"
            )
        if self.metric == "dot":
            raise InputError("re-ranking needs a distance, which a dot product is not; use cosine or euclidean")
        if self.single_gallery_shot:
            raise InputError("re-ranking depends on the whole gallery, so it has no single-gallery-shot CMC")


def _reranking(given: Any) -> Any:
    if isinstance(given, bool):
        return KReciprocal() if given else None
    return KReciprocal(**given) if isinstance(given, Mapping) else given


def _names(given: Collection[str] | None, name: str) -> list[str]:
    if given is None:
        return []
    names = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(each, str) for each in names):
        raise InputTypeError(f"the labels of {name} must be named by strings")
    return sorted(set(names))
