"""``fastmetrics compare``."""

import math
from pathlib import Path
from typing import Annotated

import typer

from fastmetrics import plots
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import some
from fastmetrics.io.escaping import printable
from fastmetrics.results import baselines, models
from fastmetrics.results.estimates import Method
from fastmetrics.results.records import Record
from fastmetrics.results.result import RESAMPLES


def command(
    results: Annotated[list[Path], typer.Argument(help="Saved with --json. The first is the baseline.")],
    tolerance: Annotated[float, typer.Option(help="How much worse a value may get.")] = baselines.DEFAULT_TOLERANCE,
    significant: Annotated[
        bool, typer.Option("--significant", help="Exit with 1 only on a drop beyond noise.")
    ] = False,
    any_data: Annotated[bool, typer.Option("--any-data", help="Compare results of different data, untested.")] = False,
    table: Annotated[bool, typer.Option("--table", help="Print the table, also of two results.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the table as Markdown.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print the table as LaTeX, for booktabs.")] = False,
    name: Annotated[
        list[str] | None, file_option("Of each model, in order. Default: its file's.", metavar="TEXT")
    ] = None,
    metric: Annotated[
        list[str] | None, file_option("Show only this, such as ndcg@10; repeatable.", metavar="NAME")
    ] = None,
    confidence: Annotated[float, typer.Option(help="Of the intervals; tests are at 1 minus this.")] = 0.95,
    seed: Annotated[int, typer.Option(help="Of the resamples.")] = 0,
    resamples: Annotated[int, typer.Option(help="For each interval and test.")] = RESAMPLES,
    digits: Annotated[int, typer.Option(min=0, max=15, help="After the point, in the table.")] = 4,
    plot: Annotated[Path | None, file_option("Draw the differences, with their intervals.")] = None,
    as_json: options.Json = False,
) -> None:
    """Which model is better: a table with paired tests, or a check for regressions.

    Two results alone are checked, and the exit status is 1 if a metric got worse. More results, or an option of the
    table, give the table; the status is then 0, unless --significant finds a drop.

    \b
    Examples:
      fastmetrics compare baseline.json new.json --tolerance 0.002
      fastmetrics compare baseline.json new.json --significant
      fastmetrics compare als.json bpr.json lightgcn.json --metric ndcg@20 --metric recall@20 --latex
    """
    launch.leave_to_main()
    options.check_outputs([*results], [], [plot])
    if markdown + latex + as_json > 1:
        raise InputError("give only one of --markdown, --latex and --json")
    names = _names(results, name)
    records = {model: Record.read(path, model) for model, path in zip(names, results, strict=True)}
    if len(results) == 2 and not any((significant, table, markdown, latex, name, metric, plot)):
        old, new = records.values()
        raise typer.Exit(_check(old, new, tolerance, not any_data, as_json))

    method = Method(confidence, seed, resamples)
    comparison = models.compare_records(records, None, metric, method, must_test=significant, same_data=not any_data)
    drops = _drops(comparison, records, metric, tolerance) if significant else []

    def print_result() -> None:
        if as_json:
            output.print_json(comparison.to_dict())
        elif markdown:
            output.print_markdown(comparison.to_markdown(digits))
        elif latex:
            print(comparison.to_latex(digits))
        else:
            _print_table(comparison, digits)

    with output.before_printing(print_result):
        if plot:
            plots.save(plots.differences(comparison), plot)
    if drops:
        output.say(f"worse than {comparison.baseline}, beyond noise: {some(drops, 40)}")
    raise typer.Exit(int(bool(drops)))


def _names(paths: list[Path], given: list[str] | None) -> list[str]:
    if given:
        if not len(given) == len(set(given)) == len(paths):
            raise InputError(f"give --name once for each of the {len(paths)} results, with different names")
        return given
    for names in ([path.stem for path in paths], [str(path.with_suffix("")) for path in paths]):
        if len(set(names)) == len(paths):
            return names
    return [f"{number}: {path}" for number, path in enumerate(paths, 1)]


def _check(old: Record, new: Record, tolerance: float, same_data: bool, as_json: bool) -> int:
    changes = baselines.changes_between(old, new, tolerance, same_data)
    if as_json:
        output.print_json(
            {
                name: {"baseline": before, "new": None if math.isnan(now) else now, "worse": worse}
                for name, before, now, worse in changes
            }
        )
    else:
        rows = [(name, was, now, f"{now - was:+.6f}", "WORSE" if worse else "") for name, was, now, worse in changes]
        output.print_table(("metric", "baseline", "new", "change", ""), rows)
    return int(any(change.worse for change in changes))


def _drops(
    comparison: models.Comparison, records: dict[str, Record], metrics: list[str] | None, tolerance: float
) -> list[str]:
    """A value that the baseline has and another result lacks is one too."""
    if not comparison.tested_metrics:
        raise InputError(f"--significant needs a paired test. {comparison.note}")
    baseline = records[comparison.baseline]
    drops = []
    for model in comparison.difference:
        for metric in metrics or baseline.headlines:
            change = baselines.change_in(metric, baseline, records[model], tolerance)
            if math.isnan(change.new):
                drops.append(f"{model} lacks {metric}")
            elif change.worse and metric in comparison.metrics and comparison.is_significant(model, metric):
                drops.append(f"{model} in {metric}")
    return drops


def _print_table(comparison: models.Comparison, digits: int) -> None:
    """A row for each metric, since a terminal is narrow. With two models there is room for the test itself."""
    table = comparison.table(digits)
    has_room = len(table.models) == 2 and comparison.tested_metrics
    rows = []
    for metric, column in zip(comparison.metrics, table.columns, strict=True):
        row = [column.title if column.higher_is_better else f"{column.title} (lower is better)"]
        for cell in column.cells:
            text = cell.text + ("*" if cell.is_significant else " ")
            row.append(output.Bold(text) if cell.is_best else text)
        if has_room:
            row += _test_cells(comparison, metric, digits)
        rows.append(row)
    more = ["change", f"{comparison.confidence * 100:g}% interval", "p"] if has_room else []
    output.print_table(["metric", *table.models, *more], rows)
    print(f"\n{printable(table.note)}")


def _test_cells(comparison: models.Comparison, metric: str, digits: int) -> list[str]:
    (model,) = comparison.difference
    change = f"{comparison.difference[model][metric]:+.{digits}f}"
    low, high = comparison.interval[model][metric]
    p_value = comparison.p_value[model][metric]
    if math.isnan(p_value):
        return [change, "-", "-"]
    return [change, f"{low:+.{digits}f} to {high:+.{digits}f}", f"{p_value:.2g}"]
