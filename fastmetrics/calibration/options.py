"""The options of calibration."""

from collections.abc import Hashable, Iterable
from typing import Annotated, Any, TypedDict

from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution
from fastmetrics.io.classes import Classes

MAX_BINS = 1000


class BinsKeyword(TypedDict, total=False):
    bins: Annotated[int, Option(15, "Number of bins of equal width, for ECE and MCE.", least=1, most=MAX_BINS)]


class LabelKeywords(BinsKeyword, Execution, total=False):
    ignore_index: Annotated[Hashable | None, Option(None, "Leave out the samples with this true label.")]


class Keywords(LabelKeywords, total=False):
    classes: Annotated[
        Iterable[Hashable] | None,
        Option(
            None, "The label of each column of the scores. Default: a frame's column names, else 0, 1, 2 and so on."
        ),
    ]
    softmax: Annotated[bool, Option(False, "The rows of scores are logits, so apply a softmax.")]


class Options(BaseOptions):
    KEYWORDS = Keywords

    def check(self) -> None:
        if self.classes is not None:
            self.classes: Any = Classes(self.classes, self.ignore_index).labels

    def settings(self) -> dict[str, Any]:
        return {"family": "calibration", "bins": self.bins}
