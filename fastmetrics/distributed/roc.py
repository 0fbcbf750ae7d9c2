"""ROC with the maps spread across ranks."""

from typing import Any, Unpack

from fastmetrics.dispatch import Execution
from fastmetrics.distributed.processes import Processes
from fastmetrics.roc import RocResult, two_passes
from fastmetrics.roc.batches import Label, Options


def roc(
    batches: two_passes.Batches,
    *,
    positive: Label | None = None,
    ignore_index: Label | None = None,
    group: Any = None,
    **execution: Unpack[Execution],
) -> RocResult:
    """`fm.roc.from_batches`, where each rank gives its own batches, without padding. All hold all the positives."""
    with Processes(group).together() as processes:
        options = Options(positive, ignore_index=ignore_index)
        processes.agree(**options.settings())
        return two_passes.evaluate(batches, options, execution, processes)
