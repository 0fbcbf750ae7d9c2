"""The keywords that say how to read a classifier's table or arrays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict

from fastmetrics.core.options import USUAL, BaseOptions, Option
from fastmetrics.io.last_check import AsGivenKeyword

if TYPE_CHECKING:
    from fastmetrics.io.predictions.label_columns import TableOptions

COLUMN_ROLES = "target", "pred", "confidence", "weight"


class NegateKeyword(TypedDict, total=False):
    negate: Annotated[bool, Option(False, "Turn the scores round, where lower means more likely.")]


class TableKeywords(NegateKeyword, AsGivenKeyword, total=False):
    target_column: Annotated[
        str | None, Option(None, "The column or array of the true labels. Default: one with a usual name.")
    ]
    score_column: Annotated[
        str | Sequence[str] | None,
        Option(None, "The columns of the scores, in the order of the classes. FIRST..LAST names a range of columns."),
    ]
    weight_column: Annotated[
        str | None, Option(USUAL, "The column or array with how much each sample counts. None leaves it out.")
    ]
    header: Annotated[bool, Option(True, "The table has a header. Without one, name columns by their places from 1.")]


class TableFileOptions(BaseOptions):
    def table_options(self, positive: object = None) -> "TableOptions":
        from fastmetrics.io.predictions.label_columns import TableOptions

        named = self.changed(*(name for role in COLUMN_ROLES if (name := f"{role}_column") in vars(self)))
        given = {name.removesuffix("_column"): _text(getattr(self, name)) for name in named}
        return TableOptions(given, list(map(str, self.score_column or [])), _text(positive), self.header, self.as_given)


def _text(value: object) -> str | None:
    return None if value is None else str(value)
