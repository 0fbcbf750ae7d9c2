"""The public functions on features and on images."""

from typing import Unpack

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.fid.images import Source
from fastmetrics.generative.encoding import SetEncoder
from fastmetrics.generative.evaluation import evaluate
from fastmetrics.generative.features import Features
from fastmetrics.generative.options import EncoderKeywords, EncoderOptions, ImageKeywords, Keywords, Options
from fastmetrics.generative.result import GenerativeResult
from fastmetrics.generative.sets import open_set


@documented()
def from_features(real: ArrayLike, generated: ArrayLike, **keywords: Unpack[Keywords]) -> GenerativeResult:
    """FID, KID, precision, recall, density and coverage of two sets of features.

    Parameters
    ----------
    real, generated : array or Features
        Samples x width. As `Features`, the real set's own work is done once for many calls.

    Returns
    -------
    GenerativeResult

    Examples
    --------
    >>> real = np.random.default_rng(0).normal(size=(100, 4))
    >>> result = fm.generative.from_features(real, real + 10)
    >>> round(result.fid), result.precision
    (400, 0.0)
    """
    return evaluate(real, generated, *Options.from_keywords(keywords))


@documented()
def from_images(real: Source, generated: Source, **keywords: Unpack[ImageKeywords]) -> GenerativeResult:
    """As `from_features`, from two sets of images. Each image is encoded once.

    Parameters
    ----------
    real, generated : path, array, iterable or Features
        Anything that `fm.fid.from_images` takes, or a .zip of images, or `Features`, or their file.

    Returns
    -------
    GenerativeResult

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (20, 8, 8, 3), np.uint8)
    >>> def mean_colours(batch):
    ...     return [image.mean(axis=(0, 1)) for image in batch]
    >>> fm.generative.from_images(images, images, encoder=mean_colours).coverage
    1.0
    """
    networks, rest = EncoderOptions.from_keywords(keywords)
    options, execution = Options.from_keywords(rest)
    reader = SetEncoder(networks, execution)
    first, second = map(reader.read, reader.open_all([("real", real), ("generated", generated)], options))
    return networks.team.from_main(lambda: evaluate(first, second, options, execution))


@documented()
def features_of_images(images: Source, **keywords: Unpack[EncoderKeywords]) -> Features:
    """One side of `from_images`, to save or to compare many times.

    Parameters
    ----------
    images : path, array or iterable
        As one side of `from_images`.

    Returns
    -------
    Features

    Examples
    --------
    >>> images = np.zeros((20, 8, 8, 3), np.uint8)
    >>> len(fm.generative.features_of_images(images, encoder=lambda batch: [image[0, 0] for image in batch]))
    20
    """
    opened = open_set(images, "images")
    features = SetEncoder(*EncoderOptions.from_keywords(keywords)).read(opened)
    if not isinstance(features, Features):
        raise InputError(f"{opened.name} holds only statistics, from which there is no way back to features")
    return features
