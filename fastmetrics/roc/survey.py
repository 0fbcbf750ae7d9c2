"""What the checks of a batch need to know of its values."""

from collections.abc import Callable, Collection

from fastmetrics.core import arrays, one_hot
from fastmetrics.core.arrays import Array

QUESTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "largest score": lambda scores, _: scores.max(),
    "not probabilities": lambda scores, _: one_hot.are_not_probabilities(scores, 1),
    "least label": lambda _, target: target.min(),
    "largest label": lambda _, target: target.max(),
    "has zeros": lambda _, target: arrays.any_of((tile == 0).any() for tile in arrays.tiles(target)),
    "has fractions": lambda _, target: arrays.any_of(
        (tile != tile.round()).any() for tile in arrays.tiles(target) if tile.dtype.kind == "f"
    ),
    "not one-hot": lambda _, target: one_hot.is_not_one_hot(target, 1),
}


class Survey:
    """On the host, a question is answered when it is asked. On a GPU all are at once, so that there is one wait."""

    def __init__(self, scores: Array, target: Array, unasked: Collection[str]) -> None:
        self._sides = scores, target
        self._answers: dict[str, Array] = {}
        if scores.size and arrays.on_gpu(scores):
            asked = [name for name in QUESTIONS if name not in unasked]
            self._answers = dict(zip(asked, arrays.fetched(*(self._answer(name) for name in asked)), strict=True))

    def __getitem__(self, name: str) -> float:
        if name not in self._answers:
            self._answers[name] = self._answer(name)
        return float(self._answers[name])

    def _answer(self, name: str) -> Array:
        return QUESTIONS[name](*self._sides)
