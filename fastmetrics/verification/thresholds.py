"""Finding the scores at which given rates are reached, without holding all the scores.

A sample shows a narrow band of scores in which each almost surely lies. One pass counts the pairs above the bands and
keeps those inside. If a band has missed, or held too many, another pass takes what that one has learnt. So the sample
sets the speed, and never the answer.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.matching import REMOVED, Labels
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans
from fastmetrics.primitives.sifting import Bands
from fastmetrics.verification.cells import Cells, Found, Goal
from fastmetrics.verification.sides import Sides

DEVIATIONS = 4.5
"""Of a place in the sample, on each side. A band then misses about once in 100,000."""
FEW_PAIRS = 2**15
"""So many are all kept, with no sample."""
BYTES_PER_SCORE = 80
SCORES_PER_CELL = 16
LEAST_CELLS = 2**14
"""Every band keeps enough of them to grow narrower."""
BYTES_PER_SAMPLE = 32
USUAL_EER = 0.02
"""It only sets the size of the sample."""


class ScoredPairs(NamedTuple):
    scores: Embeddings
    labels: Labels
    is_one_set: bool
    impostors: int


def find(backend: Backend, run: Run, team: Team, pairs: ScoredPairs, goals: Iterable[Goal]) -> dict[Goal, Found]:
    """Each process of the `team` has all the pairs, and takes its share of the rows."""
    wanted = sorted(set(goals))
    found: dict[Goal, Found] = {}
    most_scores = max(run.host_memory // BYTES_PER_SCORE, LEAST_CELLS)
    most_cells = max(most_scores // SCORES_PER_CELL, LEAST_CELLS)
    intervals = _likely_intervals(backend, run.part(0), pairs, wanted, most_scores) if wanted else []
    rows = _share(team, pairs)
    scores = backend.prepare(pairs.scores, run.part(0)).take_rows(rows)
    labels = pairs.labels.take_rows(rows)
    run = run.reserving(run.host_memory // 2)
    while intervals:
        bands = _merged(intervals)
        cells = Cells(bands, most_scores, most_cells)
        own_counts = backend.sift(scores, labels, bands, rows.start if pairs.is_one_set else None, cells.keep, run)
        counts, contents = zip(*team.exchange((own_counts, cells.contents())), strict=True)
        cells.replace_with(list(contents))
        located = {goal: cells.locate(goal, np.sum(counts, axis=0)) for goal in wanted if goal not in found}
        found |= {goal: each for goal, each in located.items() if each.counts}
        intervals = [(each.low, each.high) for each in located.values() if not each.counts]
        run = run.part(0)
        del contents  # before the next pass fills its own
    return found


def _share(team: Team, pairs: ScoredPairs) -> slice:
    """In one set, earlier rows have more pairs."""
    rows = pairs.scores.shape[0]
    if not pairs.is_one_set:
        return team.share(rows)
    first, stop = (round(rows * (1 - math.sqrt(1 - rank / team.size))) for rank in (team.rank, team.rank + 1))
    return slice(first, stop)


def _likely_intervals(
    backend: Backend, run: Run, pairs: ScoredPairs, goals: list[Goal], most_scores: int
) -> list[tuple[float, float]]:
    if pairs.impostors <= FEW_PAIRS:
        return [(-np.inf, np.inf)]
    places = [goal.total for goal in goals if not goal.per_genuine]
    wants_eer = len(places) < len(goals)
    # A sample of n leaves about width / sqrt(n) pairs in the bands, and each costs about what a sampled one does.
    width = 2 * DEVIATIONS * sum(math.sqrt(place * pairs.impostors) for place in places)
    width += 2 * DEVIATIONS * math.sqrt(USUAL_EER) * pairs.impostors * wants_eer
    size = max((width / 2) ** (2 / 3), (2 * width / most_scores) ** 2)
    most = min(max(run.host_memory // BYTES_PER_SAMPLE, FEW_PAIRS), pairs.impostors // 16)
    rising = _sample(backend, run, pairs, int(min(size, most)))
    falling = np.concatenate([[np.inf], rising[::-1], [-np.inf]])
    intervals = []
    for place in places:
        expected = place / pairs.impostors * len(rising)
        margin = DEVIATIONS * (math.sqrt(expected) + 1)
        low = falling[min(math.ceil(expected + margin), len(falling) - 1)]
        intervals.append((low, falling[max(math.floor(expected - margin), 0)]))
    if wants_eer:
        intervals.append(_around_equal_error(backend, run, pairs, rising))
    return intervals


def _around_equal_error(backend: Backend, run: Run, pairs: ScoredPairs, impostors: Floats) -> tuple[float, float]:
    genuine, is_whole = _genuine_sample(backend, run, pairs, len(impostors))
    if not len(genuine) or not len(impostors):
        return -np.inf, np.inf
    sides = Sides(genuine, impostors)
    step = 1 / len(impostors) + (0 if is_whole else 1 / len(genuine))
    margin = DEVIATIONS * (math.sqrt(sides.equal_error()[0] * step) + step)
    return float(sides.crossing(margin)), float(sides.crossing(-margin))


def _genuine_sample(backend: Backend, run: Run, pairs: ScoredPairs, size: int) -> tuple[Floats, bool]:
    """The rising scores of about so many genuine pairs, and whether those are all."""
    of_rows, of_items, rules, same_label = pairs.labels
    by_label = ItemLists.grouping(of_items - REMOVED, max(of_rows.max(), of_items.max()) + 1 - REMOVED)
    starts = np.append(0, same_label.cumsum())
    is_whole = starts[-1] <= size
    drawn = np.arange(starts[-1]) if is_whole else np.sort(np.random.default_rng(0).integers(starts[-1], size=size))
    parts = [np.zeros(0)]
    for part in spans(len(drawn), max(run.host_memory // 1024, 2**12)):
        rows = starts.searchsorted(drawn[part], "right") - 1
        items = by_label.items[by_label.starts[of_rows[rows] - REMOVED] + drawn[part] - starts[rows]]
        lists = ItemLists.of_lengths(np.bincount(rows, minlength=len(of_rows)), items)
        for rule in rules:
            lists = lists.where(~rule.removes(lists.owners(), lists.items))
        parts.append(backend.score_items(pairs.scores, lists, run))
    return np.sort(np.concatenate(parts)), is_whole


def _sample(backend: Backend, run: Run, pairs: ScoredPairs, size: int) -> Floats:
    """The rising scores of the impostors among so many pairs, which are drawn alike in every process."""
    rng = np.random.default_rng(0)
    of_rows, of_items = pairs.labels[:2]
    rows, items = np.flatnonzero(of_rows != REMOVED), np.flatnonzero(of_items != REMOVED)
    parts = [np.zeros(0)]
    for part in spans(size, max(run.host_memory // 1024, 2**12)):
        count = part.stop - part.start
        lengths = np.bincount(rng.choice(rows, count), minlength=len(of_rows))
        drawn = ItemLists.of_lengths(lengths, rng.choice(items, count))
        impostors = drawn.where(of_rows[drawn.owners()] != of_items[drawn.items])
        parts.append(backend.score_items(pairs.scores, impostors, run))
    sample = np.concatenate(parts)
    sample.sort()
    return sample


def _merged(intervals: list[tuple[float, float]]) -> Bands:
    merged: list[list[float]] = []
    for low, high in sorted(intervals):
        if merged and low <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return Bands(*np.array(merged).T.copy())
