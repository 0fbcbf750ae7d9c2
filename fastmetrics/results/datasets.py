"""The same models on several data sets, in one table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError, located
from fastmetrics.core.extras import require
from fastmetrics.results import paper_tables
from fastmetrics.results.comparison import Comparison
from fastmetrics.results.models import TestKeywords, compare_models
from fastmetrics.results.report import Printable, Report
from fastmetrics.results.runs import OneOrMore

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 1
NOT_RUN = paper_tables.Cell("-", False, False)


class DatasetComparison(Printable, dict[str, Comparison]):
    """A dict with the `Comparison` of each data set. Its tables have a group of columns for each."""

    @property
    def drops(self) -> list[str]:
        """With ``significant=True``: those of every data set."""
        return [f"{drop} on {dataset}" for dataset, comparison in self.items() for drop in comparison.drops]

    def table(self, digits: int = 4) -> paper_tables.ModelTable:
        models = list(dict.fromkeys(model for comparison in self.values() for model in comparison.value))
        columns = []
        for dataset, comparison in self.items():
            for column in comparison.table(digits).columns:
                cells = dict(zip(comparison.value, column.cells, strict=True))
                columns.append(column._replace(cells=[cells.get(model, NOT_RUN) for model in models], dataset=dataset))
        notes = {dataset: comparison.full_note for dataset, comparison in self.items()}
        is_one = len(set(notes.values())) == 1
        note = next(iter(notes.values())) if is_one else " ".join(f"{name}: {own}" for name, own in notes.items())
        return paper_tables.ModelTable(models, columns, f"The best is in bold. {note}")

    def to_markdown(self, digits: int = 4) -> str:
        """A row for each model. Markdown cannot join cells, so each title names its data set."""
        return paper_tables.markdown(self.table(digits))

    def to_latex(self, digits: int = 4) -> str:
        """A ``tabular`` that needs the ``booktabs`` package. The note is a comment after it."""
        return paper_tables.latex(self.table(digits))

    def to_dict(self) -> dict[str, Any]:
        """That of each comparison, under ``datasets``."""
        return {"format_version": FORMAT_VERSION, "datasets": {str(name): own.to_dict() for name, own in self.items()}}

    def to_frame(self) -> "DataFrame":
        """A pandas frame with a row for each data set, model and metric."""
        frames = {dataset: comparison.to_frame() for dataset, comparison in self.items()}
        return require("pandas", "pandas", "to_frame").concat(frames, names=["dataset"])

    def report(self, digits: int = 4) -> Report:
        return [part for dataset, comparison in self.items() for part in (f"{dataset}:", *comparison.report(digits))]


@documented(compare_models)
def compare_datasets(
    results: Mapping[str, Mapping[str, OneOrMore]],
    *,
    baseline: str | None = None,
    require_tests: bool = True,
    **keywords: Unpack[TestKeywords],
) -> DatasetComparison:
    """`compare_models` on each of several data sets. Each data set is tested on its own.

    Parameters
    ----------
    results : dict
        By the name of each data set, the dict that `compare_models` takes. A data set may lack some models.

    Returns
    -------
    DatasetComparison

    Examples
    --------
    >>> a = fm.topk.from_scores([[1, 0], [1, 0], [0, 1]], [0, 1, 1], k=1)
    >>> b = fm.topk.from_scores([[1, 0], [0, 1], [0, 1]], [0, 1, 1], k=1)
    >>> table = fm.compare_datasets({"first": {"a": a, "b": b}, "second": {"a": b, "b": a}})
    >>> table["second"].value["a"]
    {'accuracy@1': 1.0}
    """
    if not isinstance(results, Mapping) or not all(isinstance(models, Mapping) for models in results.values()):
        raise InputTypeError('results must be a dict of dicts, such as {"gowalla": {"als": a, "bpr": b}}')
    if not results:
        raise InputError("there is no data set to compare on")
    baseline = next(iter(next(iter(results.values()))), None) if baseline is None else baseline
    comparisons = DatasetComparison()
    for dataset, models in results.items():
        with located(f"the data set {dataset}"):
            comparisons[dataset] = compare_models(models, baseline=baseline, require_tests=require_tests, **keywords)
    return comparisons
