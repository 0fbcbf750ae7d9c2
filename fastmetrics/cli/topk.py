"""``fastmetrics topk``."""

from pathlib import Path
from typing import Annotated

from fastmetrics import plots, topk
from fastmetrics.cli import last_check, launch, options, output
from fastmetrics.cli.options import file_option


def command(
    scores: options.ScoresFile,
    target: options.TargetFile = None,
    k: options.Cutoffs = [1, 5],  # noqa: B006
    ignore_index: Annotated[int | None, file_option("Skip the samples with this label.", metavar="LABEL")] = None,
    ties: options.TieOrderFlag = "index",
    target_column: options.TargetColumn = None,
    score_column: options.ScoreColumns = None,
    header: options.Header = True,
    negate: options.Negate = False,
    as_given: options.AsGiven = False,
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
    from fastmetrics.io.predictions.label_columns import TableOptions
    from fastmetrics.io.predictions.scores import read_scored

    launch.leave_to_main()
    options.check_outputs([scores, target], [], [plot])
    named = {} if target_column is None else {"target": target_column}
    given = read_scored(scores, target, TableOptions(named, score_column or [], None, header, as_given), binary=False)
    values = last_check.negated(given.scores) if negate else given.scores
    execution = options.execution(backend, threads, memory_limit, progress)
    result = topk.from_scores(values, given.target, k=k, ignore_index=ignore_index, ties=ties, **execution)
    if not as_given and result.cmc[0] <= 0.5:
        last_check.of_class_scores(values, given.target)

    def print_result() -> None:
        if as_json:
            output.print_json(result)
        else:
            sizes = {"classes": len(result.cmc), "samples": len(result.ranks), "skipped": result.skipped}
            output.print_values(output.titled(result) | sizes)

    with output.before_printing(print_result):
        if plot:
            plots.save(plots.cmc_curve(result.cmc, "Top-k accuracy"), plot)
