"""``fastmetrics demo``."""

import time
from typing import Any

import numpy as np

from fastmetrics import reid
from fastmetrics.cli import launch, options, output, synthetic
from fastmetrics.cli.reid import summary


def command(
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    progress: options.Progress = True,
) -> None:
    """Evaluate a generated Re-ID set of Market-1501's size, and time it beside the NumPy reference.

    \b
    Example:
      fastmetrics demo
    """
    launch.leave_to_main()
    rng = np.random.default_rng(0)
    labels: dict[str, Any] = synthetic.market_labels(rng)
    query, gallery = synthetic.clustered_embeddings(rng, labels["query_ids"], labels["gallery_ids"])
    output.note(f"{len(query):,} queries x {len(gallery):,} gallery items x {query.shape[1]} features")

    def timed(name: Any) -> tuple[reid.ReidResult, float]:
        began = time.perf_counter()
        result = reid.from_embeddings(query, gallery, **labels, **options.execution(name, threads, None, progress))
        return result, time.perf_counter() - began

    result, first_seconds = timed(backend)
    if as_json:
        output.print_json(result)
        return
    seconds = timed(backend)[1]
    expected, reference_seconds = timed("reference")
    columns = zip(summary(result).items(), summary(expected).values(), strict=True)
    rows = [(name, ours, theirs) for (name, ours), theirs in columns]
    output.print_table(
        ("", "fastmetrics", "reference"), [*rows, ("seconds", f"{seconds:.3f}", f"{reference_seconds:.3f}")]
    )
    same = np.array_equal(result.ap, expected.ap, equal_nan=True)
    verdict = "the same" if same else "NOT the same"
    print(f"\n{reference_seconds / seconds:.0f}x the reference's speed; every query's AP is {verdict}.")
    print(f"The first call, which compiles or loads the kernels, took {first_seconds:.1f} s.")
