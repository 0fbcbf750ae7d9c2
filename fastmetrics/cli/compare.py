"""``fastmetrics compare``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import fastmetrics as fm
from fastmetrics.cli import output
from fastmetrics.cli.flags import command_of
from fastmetrics.cli.text_forms import SEVERAL, TextForm
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import some
from fastmetrics.plots.outputs import check_outputs
from fastmetrics.results.comparison import Comparison
from fastmetrics.results.runs import saved_results_in

OF_A_CHECK = "tolerance", "same_data"
FORMS = {
    "metrics": TextForm(SEVERAL, flag="--metric"),
    "same_data": TextForm(bool, help="Refuse results of different test data, or compare them without tests."),
}


@command_of("compare_models", without=("results", "baseline", "require_tests"), forms=FORMS)
def compare(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Saved with --json, or folders of runs. The first is the baseline.", metavar="RESULTS"),
    ],
    *,
    name: Annotated[
        list[str] | None, typer.Option(help="Of each model, in order. Default: its file's name.", metavar="TEXT")
    ] = None,
    table: Annotated[bool, typer.Option("--table", help="Print the table, also of two results.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the table as Markdown.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print the table as LaTeX, for booktabs.")] = False,
    digits: Annotated[int, typer.Option(min=0, max=15, help="Digits after the point, in the table.", metavar="N")] = 4,
    plot: Annotated[Path | None, typer.Option(help="Draw the differences and their intervals.", metavar="FILE")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only the result, as JSON.")] = False,
    **keywords: Any,
) -> None:
    """Which model is better: a table with paired tests, or a check for regressions.

    Two results alone are checked, and the exit status is 1 if a metric got worse. More results, or an option of the
    table, give the table; the status is then 0, unless --significant finds a drop.

    A folder holds the runs of one model, or a folder of runs for each data set.

    \b
    Examples:
      fastmetrics compare baseline.json new.json --tolerance 0.002
      fastmetrics compare baseline.json new.json --significant
      fastmetrics compare als.json bpr.json lightgcn.json --metric ndcg@20 --metric recall@20 --latex
      fastmetrics compare runs/sasrec runs/ours --markdown
    """
    check_outputs(inputs=paths, pictures=[plot])
    if markdown + latex + as_json > 1:
        raise InputError("give only one of `markdown`, `latex` and `json`")
    wants_the_table = any((table, markdown, latex, name, plot, keywords.get("significant"), keywords.get("metrics")))
    if len(paths) == 2 and not wants_the_table and not any(map(Path.is_dir, paths)):
        changes = fm.compare(*paths, **{name: keywords[name] for name in OF_A_CHECK if name in keywords})
        output.show(changes, as_json)
        raise typer.Exit(int(any(change.worse for change in changes)))

    models = dict(zip(_names(paths, name), paths, strict=True))
    baseline = next(iter(models))
    datasets = _by_dataset(models)
    if datasets and plot:
        raise InputError("`plot` is for one data set")
    compared: Any = fm.compare_datasets if datasets else fm.compare_models
    comparison = compared(datasets or models, baseline=baseline, require_tests=False, **keywords)
    _print(comparison, digits, markdown, latex, as_json)
    if plot:
        fm.plots.save(fm.plots.differences(comparison), plot)
    if comparison.drops:
        output.say(f"worse than {baseline}, beyond noise: {some(comparison.drops, 40)}")
    raise typer.Exit(int(bool(comparison.drops)))


def _by_dataset(models: dict[str, Path]) -> dict[str, dict[str, Path]]:
    """Empty unless every model is a folder that holds folders of results, and no result of its own."""
    datasets: dict[str, dict[str, Path]] = {}
    for name, path in models.items():
        if not path.is_dir() or saved_results_in(path):
            return {}
        folders = [folder for folder in sorted(path.iterdir()) if folder.is_dir() and saved_results_in(folder)]
        if not folders:
            return {}
        for folder in folders:
            datasets.setdefault(folder.name, {})[name] = folder
    return datasets


def _print(comparison: Comparison, digits: int, markdown: bool, latex: bool, as_json: bool) -> None:
    if as_json:
        print(comparison.to_json())
    elif markdown:
        output.print_markdown(comparison.to_markdown(digits))
    elif latex:
        print(comparison.to_latex(digits))
    else:
        output.print_report(comparison.report(digits))


def _names(paths: list[Path], given: list[str] | None) -> list[str]:
    if given:
        if not len(given) == len(set(given)) == len(paths):
            raise InputError(f"give `name` once for each of the {len(paths)} results, with different names")
        return given
    bare = [
        path.resolve() if path.name in {"", ".."} else path if path.is_dir() else path.with_suffix("") for path in paths
    ]
    for names in ([path.name for path in bare], list(map(str, bare))):
        if len(set(names)) == len(paths):
            return names
    return [f"{number}: {path}" for number, path in enumerate(paths, 1)]
