"""A seeded search for the jobs on which the plain code comes closest to us, or beats us."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.sweep import classification, commands, generative, protocols, ranking, tables
from benchmarks.sweep.points import Draw, Point, Timing, measure


class Family(NamedTuple):
    title: str
    draw: Callable[[Draw], Point]
    share: float
    """Of the number of points that is asked for."""


FAMILIES = {
    "ranking": Family("Re-ID and top k", ranking.ranking, 1),
    "verification": Family("Verification", ranking.verification, 0.1),
    "protocols": Family("Lists, hash codes and negatives", protocols.protocols, 0.09),
    "confusion": Family("Confusion", classification.confusion, 0.15),
    "roc": Family("ROC", classification.roc, 0.15),
    "topk": Family("Top-k accuracy", classification.top_k_accuracy, 0.15),
    "segmentation": Family("Segmentation", classification.segmentation, 0.06),
    "fid": Family("FID", generative.fid, 0.08),
    "generative": Family("KID and PRDC", generative.generative, 0.1),
    "runs": Family("Runs with ids", tables.runs, 0.08),
    "comparisons": Family("Comparisons", tables.comparisons, 0.04),
    "commands": Family("Whole commands", commands.commands, 0.08),
}


def time_point(family: Family, seed: int, number: int, *, is_tiny: bool = False) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        return measure(family.draw(Draw(np.random.default_rng([seed, number]), Path(folder), is_tiny)))
