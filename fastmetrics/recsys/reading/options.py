"""The short keywords for files: each stands for one entry of `columns` or `formats`."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from fastmetrics.core.options import USUAL, BaseOptions, Option
from fastmetrics.recsys.reading.description import ROLES, ROLES_OF, Format

Names = Mapping[str, str | None] | None


class LayoutKeywords(TypedDict, total=False):
    format: Annotated[Format, Option("auto", "The layout of text files whose rows do not show it.")]
    run_format: Annotated[Format | None, Option(None, "As `format`, for the run alone.")]
    test_format: Annotated[Format | None, Option(None, "As `format`, for the test alone.")]
    train_format: Annotated[Format | None, Option(None, "As `format`, for the train set alone.")]
    candidates_format: Annotated[Format | None, Option(None, "As `format`, for the candidates alone.")]
    user_column: Annotated[str | None, Option(USUAL, "The column of the users or queries.")]
    item_column: Annotated[str | None, Option(USUAL, "The column of the items or documents.")]
    grade_column: Annotated[str | None, Option(USUAL, "The test's column of grades. None makes every row relevant.")]
    rank_column: Annotated[str | None, Option(USUAL, "The run's column of ranks. None leaves it out.")]
    score_column: Annotated[str | None, Option(USUAL, "The run's column of scores. None leaves it out.")]
    distance_column: Annotated[str | None, Option(USUAL, "The run's column of distances. None leaves it out.")]
    run_columns: Annotated[Names, Option(None, "The column of each role, such as user or item, in the run alone.")]
    test_columns: Annotated[Names, Option(None, "The column of each role in the test alone.")]
    train_columns: Annotated[Names, Option(None, "The column of each role in the train set alone.")]
    candidates_columns: Annotated[Names, Option(None, "The column of each role in the candidates alone.")]


class LayoutOptions(BaseOptions):
    KEYWORDS = LayoutKeywords

    def added_to(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """What `columns` and `formats` say themselves wins."""
        columns = {role: name for role in ROLES if (name := getattr(self, f"{role}_column")) is not USUAL}
        columns |= {part: names for part in ROLES_OF if (names := getattr(self, f"{part}_columns"))}
        formats = {part: getattr(self, f"{part}_format") or self.format for part in ROLES_OF}
        formats = {part: name for part, name in formats.items() if name != "auto"}
        given_columns, given_formats = (dict(keywords.get(name) or {}) for name in ("columns", "formats"))
        return keywords | {"columns": columns | given_columns, "formats": formats | given_formats}
