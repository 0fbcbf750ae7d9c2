"""Sifting, a row at a time."""

import numpy as np

from fastmetrics.backends.reference.scores import score_rows
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.matching import REMOVED, Labels
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.sifting import Bands, Keep


def sift(scores: Embeddings, labels: Labels, bands: Bands, first_item: int | None, keep: Keep, run: Run) -> Ints:
    counts = np.zeros((2, len(bands.low)), np.int64)
    items = np.arange(scores.shape[1])
    for row, row_scores in enumerate(score_rows(scores)):
        is_match = labels.of_items == labels.of_rows[row]
        counted = (labels.of_items != REMOVED) & (labels.of_rows[row] != REMOVED)
        for rule in labels.rules:
            counted &= ~(is_match & rule.removes(np.array(row), items))
        if first_item is not None:
            counted &= items > first_item + row
        band = np.searchsorted(bands.low, row_scores, side="right") - 1
        counted &= band >= 0
        is_above = row_scores > bands.high[band]
        np.add.at(counts, (is_match[counted & is_above].astype(np.int64), band[counted & is_above]), 1)
        keep(row_scores[counted & ~is_above], is_match[counted & ~is_above])
        run.advance(1 / scores.shape[0])
    return counts
