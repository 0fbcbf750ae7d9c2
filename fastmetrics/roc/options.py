"""The options of ROC."""

from collections.abc import Hashable, Iterable
from typing import Annotated, Any, Literal, TypedDict

from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution
from fastmetrics.io.classes import Classes
from fastmetrics.results.result import plain

Label = str | int | float


class BinaryKeywords(Execution, total=False):
    positive: Annotated[Label | None, Option(None, "The positive label. Default: 1, where the other is 0 or -1.")]
    ignore_index: Annotated[Label | None, Option(None, "Leave out the samples or pixels with this label.")]


class PixelKeywords(BinaryKeywords, total=False):
    regions: Annotated[bool, Option(False, "Also find AUPRO, in which every connected region of a mask counts alike.")]


class SoftmaxKeyword(TypedDict, total=False):
    softmax: Annotated[
        bool | None,
        Option(
            None, "For rows of scores that are not probabilities: apply a softmax to logits, or use them as they are."
        ),
    ]


class ColumnKeywords(BinaryKeywords, SoftmaxKeyword, total=False):
    multilabel: Annotated[
        bool | None,
        Option(None, "For a target in the shape of the scores: each column is a label, or else pool all the elements."),
    ]
    average: Annotated[
        Literal["macro"] | None, Option(None, "Score each of two columns that add up to 1, and not only the second.")
    ]


class Keywords(ColumnKeywords, total=False):
    classes: Annotated[
        Iterable[Hashable] | None,
        Option(
            None, "The label of each column of the scores. Default: a frame's column names, else 0, 1, 2 and so on."
        ),
    ]


class Options(BaseOptions):
    KEYWORDS = Keywords

    def check(self) -> None:
        if self.classes is not None:
            self.classes: Any = Classes(self.classes, self.ignore_index).labels

    def settings(self) -> dict[str, Any]:
        """Only what changes the values of a reading."""
        labels = {"positive": self.positive, "ignore_index": self.ignore_index}
        given = {name: plain(label) for name, label in labels.items() if label is not None}
        named = {} if self.classes is None else {"labels": list(map(str, self.classes))}
        return given | named | ({"softmax": True} if self.softmax else {})


class _AllKeywords(Keywords, PixelKeywords, total=False): ...


class PixelOptions(Options):
    KEYWORDS = _AllKeywords
