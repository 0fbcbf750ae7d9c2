"""The public functions on embeddings."""

from typing import Unpack

from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.rprecision.embedded import Embedded
from fastmetrics.rprecision.evaluation import draw_from, evaluate, evaluate_listed
from fastmetrics.rprecision.options import (
    USUAL_FOLDS,
    DrawKeywords,
    ExpectationKeywords,
    Keywords,
    ListedKeywords,
    Options,
)
from fastmetrics.rprecision.pool import CaptionPool
from fastmetrics.rprecision.result import RPrecisionResult


@documented()
def from_embeddings(
    images: ArrayLike,
    texts: ArrayLike,
    *,
    true_text: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **keywords: Unpack[Keywords],
) -> RPrecisionResult:
    """Rank each image's true caption, by cosine, among wrong captions that are drawn at random.

    An image's draw depends only on the seed and on the image's row number.

    Parameters
    ----------
    images, texts : array
        One embedding a row.
    true_text : array, optional
        For each image, the row of its caption in `texts`. Default: the image's own row number.
    groups : array, optional
        Each caption's class or source image. Wrong captions are drawn from the other groups.

    Returns
    -------
    RPrecisionResult

    Examples
    --------
    >>> texts = np.random.default_rng(0).normal(size=(200, 16))
    >>> fm.rprecision.from_embeddings(texts, texts).score
    1.0
    """
    return evaluate(images, texts, Embedded(images, texts, true_text, groups).pool(), *Options.from_keywords(keywords))


@documented(from_embeddings)
def expected(
    images: ArrayLike,
    texts: ArrayLike,
    *,
    true_text: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **keywords: Unpack[ExpectationKeywords],
) -> RPrecisionResult:
    """The exact mean of `from_embeddings` over all possible draws. It needs no seed.

    Returns
    -------
    RPrecisionResult

    Examples
    --------
    >>> texts = np.random.default_rng(0).normal(size=(200, 16))
    >>> round(fm.rprecision.expected(np.ones((200, 16)), texts).score, 6)  # every image is the same
    0.01
    """
    pool = Embedded(images, texts, true_text, groups).pool()
    folds = max(1, min(USUAL_FOLDS, len(pool.true_text)))
    return evaluate(images, texts, pool, *Options.from_keywords(keywords, ExpectationKeywords, folds=folds, seed=None))


@documented(from_embeddings)
def from_candidates(
    images: ArrayLike, texts: ArrayLike, candidate_indices: ArrayLike, **keywords: Unpack[ListedKeywords]
) -> RPrecisionResult:
    """As `from_embeddings`, among captions that are given and not drawn.

    Parameters
    ----------
    candidate_indices : array
        Images x candidates rows of `texts`, with the true one in column 0.

    Returns
    -------
    RPrecisionResult

    Examples
    --------
    >>> fm.rprecision.from_candidates([[1, 0], [1, 0]], [[1, 0], [0, 1]], [[0, 1], [1, 0]], folds=1).hits
    array([1., 0.])
    """
    return evaluate_listed(images, texts, candidate_indices, *Options.from_keywords(keywords, ListedKeywords))


@documented(from_embeddings)
def draw_candidates(
    num_images: int,
    num_texts: int,
    *,
    true_text: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **keywords: Unpack[DrawKeywords],
) -> Ints:
    """The captions that `from_embeddings` would draw, to save or to pass to `from_candidates`.

    Parameters
    ----------
    num_images, num_texts : int
        The numbers of images and of captions.

    Returns
    -------
    numpy.ndarray
        Images x candidates rows of the captions, with the true one in column 0.

    Examples
    --------
    >>> fm.rprecision.draw_candidates(2, 2, candidates=2)
    array([[0, 1],
           [1, 0]])
    """
    sizes = checks.integer(num_images, "num_images", least=0), checks.integer(num_texts, "num_texts", least=0)
    return draw_from(CaptionPool.of(*sizes, true_text, groups), *Options.from_keywords(keywords, DrawKeywords))
