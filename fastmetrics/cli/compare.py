"""``fastmetrics compare``."""

import math
from pathlib import Path
from typing import Annotated

import typer

from fastmetrics.cli import launch, options, output
from fastmetrics.comparison import baselines


def command(
    baseline: Annotated[Path, typer.Argument(help="A result saved with --json.")],
    new: Annotated[Path, typer.Argument(help="Another, made with the same settings.")],
    tolerance: Annotated[float, typer.Option(help="How much worse a value may get.")] = baselines.DEFAULT_TOLERANCE,
    as_json: options.Json = False,
) -> None:
    """The changes between two results. Exits with 1 if a metric got worse.

    \b
    Example:
      fastmetrics reid query.npz gallery.npz --json > new.json
      fastmetrics compare baseline.json new.json --tolerance 0.002
    """
    launch.leave_to_main()
    changes = baselines.compare(baseline, new, tolerance=tolerance)
    if as_json:
        output.print_json(
            {
                name: {"baseline": old, "new": None if math.isnan(now) else now, "worse": worse}
                for name, old, now, worse in changes
            }
        )
    else:
        rows = [(name, old, now, f"{now - old:+.6f}", "WORSE" if worse else "") for name, old, now, worse in changes]
        output.print_table(("metric", "baseline", "new", "change", ""), rows)
    raise typer.Exit(int(any(change.worse for change in changes)))
