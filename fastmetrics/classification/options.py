"""The options of a classifier's report."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Annotated, Any

from fastmetrics.calibration.options import BinsKeyword
from fastmetrics.core import checks
from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution
from fastmetrics.roc.options import SoftmaxKeyword


class ScoreKeywords(SoftmaxKeyword, BinsKeyword, Execution, total=False):
    k: Annotated[
        int | Sequence[int], Option((5,), "Cutoffs of top-k accuracy. Only those under the number of classes.")
    ]
    threshold: Annotated[
        float | None, Option(None, "For one score a sample: above this, the prediction is positive. Default: 0.5.")
    ]


class LabelKeywords(BinsKeyword, Execution, total=False):
    classes: Annotated[
        Iterable[Hashable] | None,
        Option(
            None,
            "The labels, of any type, in the order of the columns of scores. Default: a frame's column names, or the "
            "labels that occur.",
        ),
    ]
    ignore_index: Annotated[Hashable | None, Option(None, "Leave out the samples with this true label.")]


class Keywords(LabelKeywords, ScoreKeywords, total=False): ...


class Options(BaseOptions):
    KEYWORDS = Keywords

    def check(self) -> None:
        self.k: tuple[int, ...] = checks.cutoffs(self.k)
        if isinstance(self.classes, Iterator):  # each part reads them
            self.classes: Any = list(self.classes)

    @property
    def of_labels(self) -> dict[str, Any]:
        """The keywords that every part takes."""
        return {"classes": self.classes, "ignore_index": self.ignore_index}
