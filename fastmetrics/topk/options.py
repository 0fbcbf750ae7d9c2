"""The options of top-k accuracy."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Annotated

from fastmetrics.core.options import Option
from fastmetrics.dispatch import Execution
from fastmetrics.primitives.ranking import TieOrder

USUAL_K = (1, 5)


class RankKeywords(Execution, total=False):
    k: Annotated[int | Sequence[int], Option(USUAL_K, "One cutoff or several.")]
    ties: Annotated[
        TieOrder,
        Option(
            "index",
            "The order of equal scores. index puts the lower class first, as argmax does. pessimistic or optimistic "
            "puts the true class last or first.",
        ),
    ]


class Keywords(RankKeywords, total=False):
    ignore_index: Annotated[Hashable | None, Option(None, "Skip the samples with this label.")]
    classes: Annotated[
        Iterable[Hashable] | None,
        Option(
            None, "The label of each column of the scores. Default: a frame's column names, else 0, 1, 2 and so on."
        ),
    ]
