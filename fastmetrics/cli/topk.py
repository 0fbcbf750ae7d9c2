"""``fastmetrics topk``."""

from pathlib import Path
from typing import Annotated

from fastmetrics import plots, topk
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option


def command(
    scores: options.ScoresFile,
    target: options.TargetFile = None,
    k: options.Cutoffs = [1, 5],  # noqa: B006
    ignore_index: Annotated[int | None, file_option("Skip the samples with this label.", metavar="LABEL")] = None,
    ties: options.TiesFlag = "index",
    target_column: options.TargetColumn = None,
    score_column: options.ScoreColumns = None,
    plot: Annotated[Path | None, file_option("Draw the accuracy against k.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """Top-k accuracy from samples x classes scores.

    \b
    Examples:
      fastmetrics topk logits.npy labels.npy -k 1 -k 5
      fastmetrics topk predictions.csv --target-column label
    """
    from fastmetrics.files.classification import read_scored

    launch.leave_to_main()
    options.check_outputs([scores, target], [], [plot])
    given = read_scored(scores, target, target_column, score_column or [], binary=False)
    execution = options.execution(backend, threads, memory_limit, progress)
    result = topk.from_scores(given.scores, given.target, k=k, ignore_index=ignore_index, ties=ties, **execution)
    if plot:
        plots.save(plots.cmc_curve(result.cmc, "Top-k accuracy"), plot)
    if as_json:
        output.print_json(result)
    else:
        sizes = {"classes": len(result.cmc), "samples": len(result.ranks), "skipped": result.skipped}
        output.print_values(output.titled(result) | sizes)
