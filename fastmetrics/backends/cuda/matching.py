"""Ranking matches with no lists on the host: the card finds them by their labels, and counts as `ranks` does."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.ranks import MAX_BLOCK_SORTED, rows_at_once
from fastmetrics.backends.cuda.scores import scorer_arguments
from fastmetrics.backends.cuda.sides import of_items, of_rows
from fastmetrics.backends.cuda.tallies import Tally, Targets
from fastmetrics.core.arrays import Array
from fastmetrics.primitives.matching import Collect, Labels, Plan
from fastmetrics.primitives.ranking import ItemLists, Matrix, Scores, TieOrder, row_blocks
from fastmetrics.primitives.run import Run, spans

TIE_CHANGES = {"optimistic": 0, "pessimistic": 1, "index": 2}
"""The row of a tally's changes that each rule adds."""
BYTES_PER_MATCH = 56
LEAST_ROWS_OF_LONG_LISTS = 128
"""Each row has one block of threads, so fewer would leave the card idle."""
COLLECTED_AT_ONCE = 2**16
"""Matches. So few stay in the host's cache."""


def plan_matches(device: Device, scores: Scores, labels: Labels, run: Run) -> Plan:
    count, items = scores.shape
    if not count or not 0 < items < 2**31:
        return Plan("count", run)
    is_on_gpu = device.in_place(scores.values if isinstance(scores, Matrix) else scores.items)
    has_few_long_lists = count < LEAST_ROWS_OF_LONG_LISTS and labels.same_label.max() > MAX_BLOCK_SORTED
    return Plan("list_on_gpu" if is_on_gpu and not has_few_long_lists else "count", run)


def rank_matches(device: Device, scores: Scores, labels: Labels, plan: Plan, ties: TieOrder, collect: Collect) -> None:
    count, run = scores.shape[0], plan.run
    if not isinstance(scores, Matrix):
        scores = prepare(device, scores, run)
    item_side = of_items(device, labels)
    for block in spans(count, rows_at_once(device, scores, run)):
        for part in row_blocks(BYTES_PER_MATCH * (labels.same_label[block] + 1), device.memory(run) // 3):
            rows = slice(block.start + part.start, block.start + part.stop)
            step = run.part((rows.stop - rows.start) / count)
            ranked = _rank_block(device, scores.take_rows(rows), labels.take_rows(rows), item_side, ties, step)
            _hand_over(collect, rows.start, *ranked, run)


def _rank_block(
    device: Device, scores: Scores, labels: Labels, item_side: dict[str, Array], ties: TieOrder, run: Run
) -> tuple[ItemLists, NDArray[np.int32]]:
    xp = device.xp
    rows = scores.shape[0]
    sides = of_rows(device, labels) | item_side
    targets = _best_first(device, scores, labels, sides)
    tally = Tally(device, targets, sides["row_labels"], sides["item_labels"], ItemLists.empty(rows))
    tally.count(scores, run)
    ends = (targets.stops - targets.starts).cumsum()
    wrong_before, tied = (xp.zeros(len(targets.keys), np.int32) for _ in range(2))
    found = {"wrong_before": wrong_before, "tied": tied, "has_ties": xp.empty(rows, np.uint8)}
    counted = {"changes": tally.changes.view(np.int64), "entries": len(targets.keys), "tie_changes": TIE_CHANGES[ties]}
    lists = {"starts": targets.starts, "stops": targets.stops, "ends": ends, "rows": rows}
    device.launch("place_matches", device.blocks_for(rows), **counted, **lists, **found)
    ends, wrong_before, has_ties = tally.fetch(scores, ends, wrong_before, found["has_ties"])
    tied = tied.get() if has_ties.any() else np.zeros(len(tied), np.int32)
    return ItemLists(np.append(0, ends), wrong_before), tied


def _best_first(device: Device, scores: Scores, labels: Labels, sides: dict[str, Any]) -> Targets:
    xp = device.xp
    rows = scores.shape[0]
    room = ItemLists.of_lengths(labels.same_label, labels.same_label).starts
    keys, items = (xp.empty(int(room[-1]), np.int64) for _ in range(2))
    targets = Targets(device.upload(room[:-1]), xp.empty(rows, np.int64), keys, items, int(labels.same_label.max()))
    lists = {"starts": targets.starts, "stops": targets.stops, "target_items": items}
    device.launch("list_matches", rows, 4, **sides, **lists)
    if isinstance(scores, Matrix):
        matrix = {"matrix": device.stored(scores.values), "columns": scores.shape[1], "invert": scores.lower_is_better}
        device.launch("look_up_matches", rows, target_keys=keys, **matrix, **lists)
    else:
        scorer = scorer_arguments(device, scores) | {"items": device.stored(scores.items)}
        device.launch("score_matches", rows, target_keys=keys, **scorer, **lists)
    return targets


def _hand_over(collect: Collect, first_row: int, wrong_before: ItemLists, tied: NDArray[np.int32], run: Run) -> None:
    def hand_over(rows: slice) -> None:
        in_the_call = slice(first_row + rows.start, first_row + rows.stop)
        collect(in_the_call, wrong_before.take_rows(rows), tied[wrong_before.entries(rows)])

    parts = list(row_blocks(wrong_before.lengths, COLLECTED_AT_ONCE))
    if len(parts) == 1:
        hand_over(parts[0])
        return
    with ThreadPoolExecutor(run.with_threads_of(64 * COLLECTED_AT_ONCE).threads) as pool:
        list(pool.map(hand_over, parts))
