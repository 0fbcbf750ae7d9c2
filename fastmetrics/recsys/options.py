"""The options of the recommender metrics."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, Literal, TypedDict, get_args

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Floats
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric, Ties
from fastmetrics.recsys.reading.description import Format, IdenticalIds, UnknownIds

Gain = Literal["binary", "linear", "exponential"]
MapDenominator = Literal["relevant", "min"]
Measure = Literal["bpref", "r_precision", "judged", "rbp"]
Overlap = Literal["error", "drop", "keep"]
MAX_GRADE = {"linear": 1e100, "exponential": 900}


TIES_HELP = (
    "The order of equal scores. average is the exact mean over all orders, index puts the lower index first, and "
    "pessimistic or optimistic puts the relevant items last or first."
)


class GradeKeywords(Execution, total=False):
    k: Annotated[int | Sequence[int], Option(10, "One cutoff or several.", in_settings="always")]
    gain: Annotated[
        Gain | None, Option(None, "How NDCG uses the grades. Default: linear for qrels and dicts, else binary.")
    ]
    min_grade: Annotated[
        float | None, Option(None, "Lower grades are not relevant, as with trec_eval -l. NDCG still gains from them.")
    ]
    no_match: Annotated[
        NoMatch | None,
        Option(None, "Leave out a user who has nothing relevant, or score them as 0. Default: by the test's layout."),
    ]
    map_denominator: Annotated[
        MapDenominator,
        Option("relevant", "What AP is divided by. min takes k where that is fewer.", in_settings="always"),
    ]


class CatalogueKeywords(GradeKeywords, total=False):
    auc: Annotated[bool, Option(False, "Add each user's AUC over the whole catalogue.", in_settings="always")]
    overlap: Annotated[
        Overlap,
        Option("error", "For an item in both train and test: drop it from the test, or keep it.", in_settings="always"),
    ]
    ties: Annotated[Ties, Option("average", TIES_HELP, in_settings="always")]
    negatives: Annotated[
        int | None,
        Option(None, "Give the exact mean of ranking each user's one test item among so many random items.", least=1),
    ]


class MeasuresKeyword(TypedDict, total=False):
    measures: Annotated[
        Measure | Sequence[Measure], Option((), "For a run, more of trec_eval's: bpref, r_precision, judged or rbp.")
    ]


class SourceKeywords(TypedDict, total=False):
    columns: Annotated[
        Mapping[str, Any] | None,
        Option(
            None,
            'The column of each role, as in ``{"item": "movieId"}``, or for one input '
            '``{"test": {"item": "movieId"}}``.',
        ),
    ]
    formats: Annotated[
        Mapping[str, Format] | None,
        Option(None, 'The layout of a file whose rows do not show it, as in ``{"test": "lists"}``.'),
    ]
    header: Annotated[bool, Option(True, "Tables have a header. Without one, columns are named by places from 1.")]
    grades: Annotated[Mapping[str, float] | None, Option(None, "The number for each word in a column of grades.")]
    split_items: Annotated[bool, Option(False, 'A cell may list several items, as in "11 12".')]
    compare_ids: Annotated[
        CompareIds,
        Option("auto", 'Whether "3" and "3.0" are one id (number) or two (text). With auto, such a pair is an error.'),
    ]
    unknown_ids: Annotated[
        UnknownIds,
        Option("error", "For test rows whose user or item the model does not have: count a miss, or drop the row."),
    ]
    identical_ids: Annotated[
        IdenticalIds | None,
        Option(None, "For an item that has its user's own id: drop it from their ranking. Default: drop for BEIR."),
    ]


class RowKeywords(SourceKeywords, total=False):
    user_ids: Annotated[ArrayLike | None, Option(None, "The id of each user's row. Default: its number.")]
    item_ids: Annotated[ArrayLike | None, Option(None, "The id of each item's row. Default: its number.")]
    exclude_items: Annotated[ArrayLike | None, Option(None, "Items that are never ranked, such as a padding item.")]
    candidates: Annotated[
        ArrayLike | None, Option(None, "Each user's negatives. Their one test item is then ranked only among those.")
    ]


class FactorKeywords(TypedDict, total=False):
    metric: Annotated[Metric, Option("dot", "How a user's and an item's factors are compared.")]
    item_bias: Annotated[ArrayLike | None, Option(None, "One number for each item, which is added to its scores.")]
    beyond_accuracy: Annotated[bool, Option(False, "Add the coverage, novelty and Gini of the recommended lists.")]


class ListKeywords(GradeKeywords, SourceKeywords, total=False): ...


class RunKeywords(ListKeywords, MeasuresKeyword, total=False): ...


class ScoreKeywords(CatalogueKeywords, RowKeywords, total=False): ...


class Keywords(CatalogueKeywords, FactorKeywords, RowKeywords, total=False): ...


class SourceOptions(BaseOptions):
    KEYWORDS = RowKeywords


class MeasureOptions(BaseOptions):
    KEYWORDS = MeasuresKeyword

    def check(self) -> None:
        for name in self.measures:
            checks.choice(name, "each of `measures`", Measure)
        self.measures: list[str] = [name for name in get_args(Measure) if name in self.measures]


class FactorOptions(BaseOptions):
    KEYWORDS = FactorKeywords


class Options(BaseOptions):
    """A `gain` of None leaves it to the layout of the test."""

    KEYWORDS = CatalogueKeywords

    def check(self) -> None:
        self.k: tuple[int, ...] = checks.cutoffs(self.k)
        if self.min_grade is not None:
            if not isinstance(self.min_grade, Real) or not math.isfinite(self.min_grade):
                raise InputError(f"`min_grade` must be a number, not {self.min_grade!r}")
            self.min_grade: Any = float(self.min_grade)

    @property
    def graded(self) -> bool:
        """Whether the size of a grade counts, and not only its sign."""
        return self.gain not in {None, "binary"} or self.min_grade is not None

    def with_gain(self, usual: Gain) -> "Options":
        """`usual` is that of the test's layout. Every method below needs a gain."""
        return self if self.gain else self.replaced(gain=usual)

    def settings(self) -> dict[str, Any]:
        return {"family": "recsys"} | super().settings()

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
