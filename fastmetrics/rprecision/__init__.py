"""R-precision for text-to-image models: how often an image is closer to its own caption than to wrong ones."""

from typing import Unpack

import numpy as np

from fastmetrics import arrays, checks, ranking
from fastmetrics.arrays import ArrayLike, Ints
from fastmetrics.dispatch import Execution, start
from fastmetrics.rprecision.formulas import CaptionTies, Options, RPrecisionResult, credit, summarise
from fastmetrics.rprecision.pool import Pool, caption_indices
from fastmetrics.rprecision.scoring import score_images

__all__ = ["RPrecisionResult", "draw_candidates", "expected", "from_candidates", "from_embeddings"]

NAMES = ("images", "texts")
DEFAULT_FOLDS = 10


def from_embeddings(
    images: ArrayLike,
    texts: ArrayLike,
    *,
    true_text: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    candidates: int | None = 100,
    r: int = 1,
    folds: int = DEFAULT_FOLDS,
    seed: int = 0,
    ties: CaptionTies = "share",
    replace: bool = False,
    **execution: Unpack[Execution],
) -> RPrecisionResult:
    """Rank each image's true caption by cosine among `candidates` captions, and credit a place in the best `r`.

    `images` and `texts` are rows x width. ``true_text[i]`` is the row of image i's caption, by default i.
    ``groups[j]`` is caption j's class or source image, and wrong captions are drawn uniformly from other groups. The
    draw depends on `seed` and the image's index alone. ``candidates=None`` ranks against every eligible caption.
    """
    options = Options(candidates, r, folds, ties, replace, checks.integer(seed, "seed"))
    return evaluate(images, texts, _pool(images, texts, true_text, groups), options, execution)


def expected(
    images: ArrayLike,
    texts: ArrayLike,
    *,
    true_text: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    candidates: int | None = 100,
    r: int = 1,
    ties: CaptionTies = "share",
    replace: bool = False,
    **execution: Unpack[Execution],
) -> RPrecisionResult:
    """The mean of `from_embeddings` over all possible draws, computed exactly."""
    pool = _pool(images, texts, true_text, groups)
    options = Options(candidates, r, max(1, min(DEFAULT_FOLDS, len(pool.true_text))), ties, replace)
    return evaluate(images, texts, pool, options, execution)


def from_candidates(
    images: ArrayLike,
    texts: ArrayLike,
    candidate_indices: ArrayLike,
    *,
    r: int = 1,
    folds: int = DEFAULT_FOLDS,
    ties: CaptionTies = "share",
    **execution: Unpack[Execution],
) -> RPrecisionResult:
    """As `from_embeddings`, among given rows of `texts`: images x candidates, with the true one in column 0."""
    with start("Ranking", images, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, images, texts, NAMES, "cosine")
        listed = caption_indices(candidate_indices, "candidate_indices", scores.shape[1])
        if listed.ndim != 2 or len(listed) != scores.shape[0]:
            raise ValueError(f"candidate_indices must have the shape ({scores.shape[0]} x candidates), not {listed.shape}")
        options = Options(listed.shape[1], r, folds, ties)
        options.require(len(listed))
        better, tied = backend.count_candidates(scores, listed[:, 0], listed[:, 1:], run)
    return summarise(credit(better, tied, options), tied, options)


def draw_candidates(
    num_images: int,
    num_texts: int,
    *,
    true_text: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    candidates: int = 100,
    seed: int = 0,
    replace: bool = False,
    **execution: Unpack[Execution],
) -> Ints:
    """The images x candidates that `from_embeddings` would use, to save or to pass to `from_candidates`."""
    sizes = checks.integer(num_images, "num_images", least=0), checks.integer(num_texts, "num_texts", least=0)
    return draw_from(Pool.of(*sizes, true_text, groups), Options(candidates, 1, 1, "share", replace, seed), execution)


def evaluate(images: ArrayLike, texts: ArrayLike, pool: Pool, options: Options, execution: Execution) -> RPrecisionResult:
    options.require(len(pool.true_text))
    with start("Ranking", images, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, images, texts, NAMES, "cosine")
        if scores.shape != (len(pool.true_text), pool.captions):
            raise ValueError(f"true_text has {len(pool.true_text):,} values, but there are {scores.shape[0]:,} images")
        return summarise(*score_images(backend, run, scores, pool, options), options)


def draw_from(pool: Pool, options: Options, execution: Execution) -> Ints:
    if options.candidates is None or options.seed is None:
        raise ValueError("a draw needs a number of candidates and a seed")
    pool.require(options.candidates, options.replace)
    with start("Drawing", None, **execution) as (backend, run):
        wrong = backend.draw(pool.draw(slice(None), options.candidates, options.seed, options.replace), run)
    return np.column_stack([pool.true_text, wrong])


def _pool(images: ArrayLike, texts: ArrayLike, true_text: ArrayLike | None, groups: ArrayLike | None) -> Pool:
    sizes = (len(arrays.numbers(rows, name, axes="rows x width")) for rows, name in zip((images, texts), NAMES, strict=True))
    return Pool.of(next(sizes), next(sizes), true_text, groups)
