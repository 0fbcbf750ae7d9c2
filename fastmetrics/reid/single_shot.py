"""The CUHK03 single-gallery-shot CMC, as its exact expectation.

The protocol keeps one random gallery image of each identity. Given the kept match, each other identity beats it
independently, with the share of its images that rank higher. So the number that beat it is a sum of independent
coin tosses, whose distribution is built up one identity at a time.

Where ties are averaged, an identity may also tie with the match, which then takes a uniformly drawn place among those
that do. Such tosses have three outcomes, and are made last.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.ranking import ItemLists, Scores, order_for, row_blocks
from fastmetrics.primitives.run import Run, spans
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options

BYTES_PER_TOSS = 96
OUTCOMES_AT_ONCE = 2**16


class _Tosses(NamedTuple):
    """Of identities that may tie with a match, and may not."""

    entries: Ints
    beats: Floats
    ties: Floats


def single_shot_cmc(
    backend: Backend,
    run: Run,
    scores: Scores,
    targets: ItemLists,
    tied: Ints,
    rows: slice,
    matches: Matches,
    options: Options,
) -> Floats:
    """The sum of the CMC curves of the queries `rows`, which are all the rows of `scores` and `targets`.

    `tied` has the number of wrong items that tie with each target.
    """
    identities = matches.groups.identities
    own = matches.labels.of_rows[rows]
    present = np.flatnonzero(identities.lengths)
    depth = max(1, min(options.max_rank, len(present)))
    is_averaged = options.ties == "average"
    untied = len(identities.items) - matches.labels.same_label[rows].repeat(targets.lengths) - tied
    may_toss = is_averaged * np.minimum(np.minimum(tied, untied), len(present))  # each needs an image of both kinds
    row_bytes = 32 * depth * targets.lengths + BYTES_PER_TOSS * np.bincount(targets.owners(), may_toss, len(own))
    total = np.zeros(depth)
    for part in row_blocks(row_bytes, run.host_memory):
        block, lists = scores.take_rows(part), targets.take_rows(part)
        target_scores = backend.score_items(block, lists, run.part(0))
        owners = lists.owners()
        nothing = ItemLists.empty(block.shape[0])
        beaten_by = np.zeros((len(owners), depth))  # the chance of exactly this many identities so far
        beaten_by[:, 0] = 1
        sure_ties = np.zeros(len(owners), np.int64)
        tosses = []
        step = run.part(block.shape[0] / scores.shape[0] / max(len(present), 1))
        for identity in present:
            images = identities.items[identities.starts[identity] : identities.starts[identity + 1]]
            pivots = ItemLists(lists.starts, np.searchsorted(images, lists.items))
            ahead = backend.count_ahead(block.take_items(images), pivots, target_scores, nothing, None, step)
            is_other = own[part][owners] != identity
            beats = is_other * ahead.before(order_for(options.ties)) / len(images)
            if is_averaged and (ties := is_other * ahead.tied / len(images)).any():
                sure_ties[ahead.order] += ties == 1
                (unsure,) = ((ties > 0) & (ties < 1)).nonzero()
                tosses.append(_Tosses(ahead.order[unsure], beats[unsure], ties[unsure]))
                beats[unsure] = 0
            (touched,) = beats.nonzero()
            beaten_by[ahead.order[touched]] = _after_a_toss(beaten_by[ahead.order[touched]], beats[touched, None])
        if tosses:
            _add_ties(beaten_by, sure_ties, _Tosses(*map(np.concatenate, zip(*tosses, strict=True))))
        total += (1 / lists.lengths[owners]) @ beaten_by
    return np.pad(np.cumsum(total), (0, options.max_rank - depth), mode="edge")


def _after_a_toss(so_far: Floats, beats: Floats) -> Floats:
    moved = so_far * beats
    so_far -= moved
    so_far[:, 1:] += moved[:, :-1]
    return so_far


def _add_ties(beaten_by: Floats, sure_ties: Ints, tosses: _Tosses) -> None:
    """Turn each row into the chances of the number of identities that rank before its match."""
    depth = beaten_by.shape[1]
    of_entries = ItemLists.grouping(tosses.entries, len(beaten_by))
    is_open = (of_entries.lengths + sure_ties > 0) & beaten_by.any(axis=1)
    for count in np.unique(of_entries.lengths[is_open]).tolist():
        (alike,) = (is_open & (of_entries.lengths == count)).nonzero()
        for part in spans(len(alike), OUTCOMES_AT_ONCE // (depth * (count + 1))):
            entries = alike[part]
            own = of_entries.pick_rows(entries).items.reshape(len(entries), count)
            outcomes = _outcomes(beaten_by[entries], tosses.beats[own], tosses.ties[own])
            beaten_by[entries] = _spread(outcomes, sure_ties[entries, None] + np.arange(count + 1))


def _outcomes(beaten_by: Floats, beats: Floats, ties: Floats) -> Floats:
    """entries x identities that tie x identities that beat, after the tosses, which are entries x tosses."""
    count = beats.shape[1]
    outcomes = np.zeros((len(beaten_by), count + 1, beaten_by.shape[1]))
    outcomes[:, 0] = beaten_by
    for toss in range(count):
        so_far = outcomes[:, : toss + 1]
        beaten, tied = so_far * beats[:, toss, None, None], so_far * ties[:, toss, None, None]
        so_far -= beaten + tied
        so_far[..., 1:] += beaten[..., :-1]
        outcomes[:, 1 : toss + 2] += tied
    return outcomes


def _spread(outcomes: Floats, ties: Ints) -> Floats:
    """With t ties, from 0 to t of them rank before the match, each number as often."""
    at_most = np.pad(outcomes.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    too_few = np.maximum(np.arange(outcomes.shape[2]) - ties[..., None], 0)
    return ((at_most[..., 1:] - np.take_along_axis(at_most, too_few, axis=2)) / (ties[..., None] + 1)).sum(axis=1)
