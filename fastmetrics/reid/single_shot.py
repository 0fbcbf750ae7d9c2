"""The CUHK03 single-gallery-shot CMC, as its exact expectation.

The protocol keeps one random gallery image of each identity. Given the kept match, each other identity beats it
independently, with the share of its images that rank higher. So the number that beat it is a sum of independent
coin tosses, whose distribution is built up one identity at a time.
"""

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.core.dispatch import Backend
from fastmetrics.primitives.ranking import ItemLists, Scores, row_blocks
from fastmetrics.primitives.run import Run
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options


def single_shot_cmc(
    backend: Backend, run: Run, scores: Scores, targets: ItemLists, rows: slice, matches: Matches, options: Options
) -> Floats:
    """The sum of the CMC curves of the queries `rows`, which are all the rows of `scores` and `targets`."""
    identities = matches.groups.identities
    own = matches.labels.of_rows[rows]
    present = np.flatnonzero(identities.lengths)
    depth = max(1, min(options.max_rank, len(present)))
    total = np.zeros(depth)
    for part in row_blocks(targets.lengths, run.host_memory // (32 * depth)):
        block, lists = scores.take_rows(part), targets.take_rows(part)
        target_scores = backend.score_items(block, lists, run.part(0))
        owners = lists.owners()
        nothing = ItemLists.empty(block.shape[0])
        beaten_by = np.zeros((len(owners), depth))  # the chance of exactly this many identities so far
        beaten_by[:, 0] = 1
        step = run.part(block.shape[0] / scores.shape[0] / max(len(present), 1))
        for identity in present:
            images = identities.items[identities.starts[identity] : identities.starts[identity + 1]]
            pivots = ItemLists(lists.starts, np.searchsorted(images, lists.items))
            ahead = backend.count_ahead(block.take_items(images), pivots, target_scores, nothing, None, step)
            before = ahead.before(options.ties)
            touched = np.flatnonzero((before > 0) & (own[part][owners] != identity))
            chance = (before[touched] / len(images))[:, None]
            entries = ahead.order[touched]
            so_far = beaten_by[entries]
            moved = so_far * chance
            so_far -= moved
            so_far[:, 1:] += moved[:, :-1]
            beaten_by[entries] = so_far
        total += (1 / lists.lengths[owners]) @ beaten_by
    return np.pad(np.cumsum(total), (0, options.max_rank - depth), mode="edge")
