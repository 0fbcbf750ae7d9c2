"""``fastmetrics demo``."""

import time
from typing import Annotated, Any

import numpy as np
import typer

import fastmetrics as fm
from fastmetrics.cli import output, synthetic
from fastmetrics.cli.flags import command_of
from fastmetrics.core.messages import note
from fastmetrics.results.report import Grid


@command_of("reid.from_embeddings", only=("backend", "threads", "progress"))
def demo(
    as_json: Annotated[bool, typer.Option("--json", help="Print only the result.")] = False, **keywords: Any
) -> None:
    """Evaluate a generated Re-ID set of Market-1501's size, and time it beside the NumPy reference.

    \b
    Example:
      fastmetrics demo
    """
    rng = np.random.default_rng(0)
    labels: dict[str, Any] = synthetic.market_labels(rng)
    query, gallery = synthetic.clustered_embeddings(rng, labels["query_ids"], labels["gallery_ids"])
    note(f"{len(query):,} queries x {len(gallery):,} gallery items x {query.shape[1]} features")

    def timed(**backend: Any) -> tuple[fm.reid.ReidResult, float]:
        began = time.perf_counter()
        result = fm.reid.from_embeddings(query, gallery, **labels, **keywords | backend)
        return result, time.perf_counter() - began

    result, first_seconds = timed()
    if as_json:
        print(result.to_json())
        return
    seconds = timed()[1]
    expected, reference_seconds = timed(backend="reference")
    columns = zip(result.summary().items(), expected.summary().values(), strict=True)
    rows = [(name, ours, theirs) for (name, ours), theirs in columns]
    rows.append(("seconds", f"{seconds:.3f}", f"{reference_seconds:.3f}"))
    output.print_report([Grid(("", "fastmetrics", "reference"), rows)])
    same = np.array_equal(result.ap, expected.ap, equal_nan=True)
    verdict = "the same" if same else "NOT the same"
    print(f"\n{reference_seconds / seconds:.0f}x the reference's speed; every query's AP is {verdict}.")
    print(f"The first call, which compiles or loads the kernels, took {first_seconds:.1f} s.")
