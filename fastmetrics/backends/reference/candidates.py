"""Drawing and ranking candidates, a row at a time."""

import numpy as np

from fastmetrics.backends.reference.scores import score_items
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.candidates import GOLDEN_GAMMA, MIX_FIRST, MIX_SECOND, Draw, count_by_scoring
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run


def draw(draw: Draw, run: Run) -> Ints:
    drawn = np.zeros((len(draw.indices), draw.length), np.int64)
    for row, (index, group) in enumerate(zip(draw.indices.tolist(), draw.groups, strict=True)):
        excluded = draw.excluded.items[draw.excluded.starts[group] : draw.excluded.starts[group + 1]]
        eligible = np.delete(np.arange(draw.items), excluded)
        state = _mix(_mix(draw.seed) + index * GOLDEN_GAMMA)
        taken = set()
        for j in range(1, draw.length + 1):
            choices = len(eligible) if draw.replace else len(eligible) - draw.length + j
            choice = int((_mix(state + j * GOLDEN_GAMMA) >> 11) * 2.0**-53 * choices)
            if choice in taken and not draw.replace:
                choice = choices - 1
            taken.add(choice)
            drawn[row, j - 1] = eligible[choice]
    return drawn


def count_candidates(scores: Embeddings, true: Ints, wrong: Ints, run: Run) -> tuple[Ints, Ints]:
    return count_by_scoring(score_items, scores, true, wrong, run)


def _mix(state: int) -> int:
    state %= 2**64
    state = (state ^ state >> 30) * MIX_FIRST % 2**64
    state = (state ^ state >> 27) * MIX_SECOND % 2**64
    return state ^ state >> 31
