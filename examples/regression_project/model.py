"""A stand-in for your model and your test set."""

import numpy as np
from numpy.typing import NDArray

CLASSES = ["cat", "dog", "bird"]
NOISE = 0.8


def load_test_set() -> tuple[NDArray[np.float64], NDArray[np.str_]]:
    """The same samples every time, since a baseline belongs to one test set."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, len(CLASSES), 3000)
    return np.eye(len(CLASSES))[labels], np.array(CLASSES)[labels]


def predict(inputs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Logits."""
    return 2 * inputs + NOISE * np.random.default_rng(1).normal(size=inputs.shape)
