"""R-precision for text-to-image models: how often an image is closer to its own caption than to wrong ones.

A metric family: it may import `pipeline`, `files`, `core` and `primitives`, and no other family or backend.
"""

from typing import Unpack

from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.dispatch import Execution
from fastmetrics.rprecision.embedded import Embedded
from fastmetrics.rprecision.encoding import Encoder, embed
from fastmetrics.rprecision.formulas import CaptionTies, Options, RPrecisionResult
from fastmetrics.rprecision.pool import CaptionPool
from fastmetrics.rprecision.scoring import DEFAULT_FOLDS, draw_from, evaluate, evaluate_listed

__all__ = [
    "Embedded",
    "Encoder",
    "RPrecisionResult",
    "draw_candidates",
    "embed",
    "expected",
    "from_candidates",
    "from_embeddings",
]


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
    return evaluate(images, texts, Embedded(images, texts, true_text, groups).pool(), options, execution)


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
    pool = Embedded(images, texts, true_text, groups).pool()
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
    return evaluate_listed(images, texts, candidate_indices, Options(None, r, folds, ties), execution)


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
    return draw_from(
        CaptionPool.of(*sizes, true_text, groups), Options(candidates, 1, 1, "share", replace, seed), execution
    )
