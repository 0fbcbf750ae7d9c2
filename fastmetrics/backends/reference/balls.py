"""Balls, a row at a time."""

from fastmetrics.backends.reference.scores import score_rows
from fastmetrics.primitives.balls import Balls, Inside
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run


def count_inside(scores: Embeddings, balls: Balls, run: Run) -> Inside:
    inside = Inside.blank(*scores.shape)
    for row, row_scores in enumerate(score_rows(scores)):
        is_held = row_scores > balls.row_floors[row]
        inside.weights[row] = balls.item_weights[is_held].sum()
        inside.items[is_held] = True
        inside.rows[row] = (row_scores > balls.item_floors).any()
        run.advance(1 / scores.shape[0])
    return inside
