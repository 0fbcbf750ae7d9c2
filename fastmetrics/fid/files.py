"""FID from images, and from files of their features or statistics."""

from pathlib import Path
from typing import Unpack

from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import note
from fastmetrics.core.options import PathLike
from fastmetrics.fid.functions import from_stats
from fastmetrics.fid.images import ImageReader, Source
from fastmetrics.fid.options import Keywords, Options
from fastmetrics.fid.result import FidResult
from fastmetrics.fid.stats import Stats
from fastmetrics.plots.outputs import check_outputs


@documented()
def from_images(a: Source, b: Source, **keywords: Unpack[Keywords]) -> FidResult:
    """The Fréchet Inception Distance between two sets of images. This is ``fastmetrics fid``.

    The network needs the ``images`` extra.

    Parameters
    ----------
    a, b : path, Stats, array or iterable
        A folder of images, an .npy file of features, or an .npz file of statistics. In Python it may also be a
        `Stats`, an array of images, or an iterable of such arrays, of Pillow images or of (images, labels), as a
        DataLoader is. Arrays are N x H x W x 3 or N x 3 x H x W, as uint8 or as floats from 0 to 1.

    Returns
    -------
    FidResult

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (20, 8, 8, 3), np.uint8)
    >>> def mean_colours(batch):
    ...     return [image.mean(axis=(0, 1)) for image in batch]
    >>> round(fm.fid.from_images(images, images + 10, extractor=mean_colours).value, 3)
    300.0
    """
    options, execution = Options.from_keywords(keywords)
    first, second = ImageReader(options, execution).stats_of_each(a, b)
    result = options.team.from_main(lambda: from_stats(first, second, **execution))
    if result.standard is False and options.extractor is None and options.team.is_main:
        note("these are not the 2,048 features of the standard weights, so this is not standard FID")
    return result


@documented()
def stats_of_images(images: Source, *, save_stats: PathLike | None = None, **keywords: Unpack[Keywords]) -> Stats:
    """One side of `from_images`, to save or to compare many times. This is ``fastmetrics fid --save-stats``.

    Parameters
    ----------
    images : path, array or iterable
        As one side of `from_images`.
    save_stats : path, optional
        Write the statistics to this new file. It is checked before any image is read.

    Returns
    -------
    Stats

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 200, (20, 8, 8, 3), np.uint8)
    >>> fm.fid.stats_of_images(images, extractor=lambda batch: [image[0, 0] for image in batch])
    Stats(features=3, count=20, preset='custom')
    """
    options, execution = Options.from_keywords(keywords)
    path = Path(save_stats) if save_stats is not None and options.team.is_main else None
    if path and path.exists():
        raise InputError(f"{path} exists; `save_stats` never replaces a file")
    check_outputs(inputs=[], files=[path])
    (stats,) = ImageReader(options, execution).stats_of_each(images)
    if path:
        stats.save(path)
    return stats
