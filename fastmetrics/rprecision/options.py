"""The options of R-precision."""

from typing import Annotated, Literal, TypedDict

from fastmetrics.core import checks
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution

CaptionTies = Literal["share", "optimistic", "pessimistic"]
MAX_CANDIDATES = 2**24
USUAL_FOLDS = 10


class CreditKeywords(Execution, total=False):
    r: Annotated[int, Option(1, "A hit is a place among the best r.", least=1, most=checks.MAX_K)]
    ties: Annotated[
        CaptionTies, Option("share", "The credit for a tie. The published scripts are optimistic, and give it in full.")
    ]


class FoldsKeyword(TypedDict, total=False):
    folds: Annotated[int, Option(USUAL_FOLDS, "Number of folds that the spread is taken over.", least=1)]


class CandidateKeywords(Execution, total=False):
    candidates: Annotated[
        int | None,
        Option(100, "Number of captions to rank, with the true one. None takes all.", least=2, most=MAX_CANDIDATES),
    ]
    replace: Annotated[bool, Option(False, "Draw the wrong captions with replacement, as DM-GAN does.")]


class DrawKeywords(CandidateKeywords, total=False):
    seed: Annotated[int, Option(0, "Seed of the draw of wrong captions.", least=0, most=2**64 - 1)]


class ExpectationKeywords(CandidateKeywords, CreditKeywords, total=False): ...


class ListedKeywords(CreditKeywords, FoldsKeyword, total=False): ...


class Keywords(DrawKeywords, ListedKeywords, total=False): ...


class Options(BaseOptions):
    """`seed` is None where nothing is drawn."""

    KEYWORDS = Keywords

    def require(self, images: int) -> None:
        if not images:
            raise InputError("there are no images to score")
        if images < self.folds:
            raise InputError(f"there are fewer images ({images:,}) than folds ({self.folds:,}); ask for fewer `folds`")
