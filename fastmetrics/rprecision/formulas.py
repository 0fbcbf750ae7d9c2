"""From the captions that beat or tie with the true one to R-precision and its expectation."""

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.rprecision.options import CaptionTies, Options
from fastmetrics.rprecision.result import RPrecisionResult


def credit(better: Ints, tied: Ints, options: Options) -> Floats:
    """The chance that the true caption is among the best r, when equals come in random order."""
    better, tied = _with_ties_decided(better, tied, options.ties)
    return np.clip((options.r - better) / (tied + 1), 0, 1)


def expected_credit(better: Ints, tied: Ints, eligible: Ints, options: Options) -> Floats:
    """`credit` averaged over every draw, given the counts among all eligible captions.

    Without ties it is the chance that fewer than r of the m drawn captions are better. With ties, that chance is
    averaged over the true caption's place among its equals. Summed over its first y places, the chance is proportional
    to E[min(X, r)], where X counts the captions from those y places in a draw of m + 1: each of the m + 1 is as likely
    as another to be the true one.
    """
    if options.candidates is None:
        return credit(better, tied, options)
    if options.r >= options.candidates:
        return np.ones(len(better))
    better, tied = _with_ties_decided(better, tied, options.ties)
    draws = options.candidates - 1
    itself = int(not options.replace)
    has_ties = tied > 0
    hits = _chances(better, eligible, draws, options).sum(axis=0)
    first = better[has_ties]
    places = tied[has_ties] + itself
    total = eligible[has_ties] + itself
    gained = _chances(first, total, draws + 1, options) - _chances(first + places, total, draws + 1, options)
    hits[has_ties] = np.arange(options.r, 0, -1) @ gained * total / (places * (draws + 1))
    return np.clip(hits, 0, 1)


def summarise(hits: Floats, tied: Ints, true_text: Ints, options: Options) -> RPrecisionResult:
    fold = np.arange(len(hits)) % options.folds
    spread = float(np.std(np.bincount(fold, hits) / np.bincount(fold)))
    settings = {"family": "rprecision", **vars(options)}
    return RPrecisionResult(settings, float(hits.mean()), spread, hits, int(np.count_nonzero(tied)), true_text)


def _with_ties_decided(better: Ints, tied: Ints, ties: CaptionTies) -> tuple[Ints, Ints]:
    if ties == "share":
        return better, tied
    return better + tied if ties == "pessimistic" else better, np.zeros_like(tied)


def _chances(marked: Ints, total: Ints, draws: int, options: Options) -> Floats:
    """r x images: the chance of exactly 0, 1, ..., r - 1 marked captions in a draw, built up a caption at a time."""
    span = int(total.max(initial=0)) + 1
    distinct, inverse = np.unique(marked * span + total, return_inverse=True)
    marked, total = np.divmod(distinct, span)
    chances = np.zeros((options.r, len(distinct)))
    chances[0] = 1
    left = marked if options.replace else np.maximum(marked - np.arange(options.r)[:, None], 0)
    for drawn in range(draws if len(distinct) else 0):
        moved = chances * np.minimum(left / (total if options.replace else total - drawn), 1)
        chances -= moved
        chances[1:] += moved[:-1]
    return chances[:, inverse]
