"""Images as Python programs hold them, one at a time: arrays, batches, Pillow images, paths and loaders."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.core.team import Team
from fastmetrics.io.roles import Role, fitting_axes

IMAGE = Role("image", ("image images", "img imgs", "pixel_values"))
CHANNELS = (1, 3)


def own_images(source: Any, team: Team) -> tuple[Iterator[Any], int | None]:
    """This process's images, for `as_rgb`, and their number. Other iterables than these cannot be shared out."""
    from fastmetrics.io.archives import PackedArray, ZippedImages

    if isinstance(source, ZippedImages | PackedArray):
        share = team.share(len(source))
        own = source.readers(share) if isinstance(source, ZippedImages) else each_image(source.batches(share))
        return own, share.stop - share.start
    if hasattr(source, "shape"):
        source = as_batch(source)
    elif not (isinstance(source, list) and all(isinstance(each, str | os.PathLike) for each in source)):
        assert team.size == 1
        return each_image(source), None
    share = team.share(len(source))
    return (source[number] for number in range(share.start, share.stop)), share.stop - share.start


def as_batch(value: ArrayLike) -> Any:
    """N x H x W x channels, from that or N x channels x H x W."""
    images = arrays.numbers(value, "a batch of images", host=True)
    axes = fitting_axes(images.shape, CHANNELS, (3, 1)) if images.ndim == 4 and 0 not in images.shape[1:] else []
    if not axes:
        raise InputError(f"a batch of images must be N x H x W x 3 or N x 3 x H x W, but has shape {images.shape}")
    if len(axes) > 1 and images.shape[1] == images.shape[3] == 3:
        raise InputError(f"either axis 1 or 3 of the shape {images.shape} could be the channels; give Pillow images")
    return images.transpose(0, 2, 3, 1) if axes == [1] else images


def each_image(source: Iterable[Any]) -> Iterator[Any]:
    """Paths and H x W x channels arrays. These are copies, since images are read ahead and a buffer may be reused."""
    from fastmetrics.io.images import rgb_of

    for entry in source:
        if isinstance(entry, str | os.PathLike):
            yield entry
        elif _is_pillow(entry):
            yield rgb_of(entry)
        elif isinstance(entry, Mapping):
            yield from each_image([_by_name(entry)])
        elif isinstance(entry, list | tuple) and any(map(_holds_images, entry)):
            yield from each_image(_without_labels(entry))
        else:
            images = arrays.numbers(entry, "a batch of images", host=True)
            batch = as_batch(images[None] if images.ndim == 3 else images)
            yield from (np.array(batch[number]) for number in range(len(batch)))


def as_rgb(image: Any) -> Any:
    """Floats are rounded to 8 bits, as saving them would, so both give the same FID."""
    from fastmetrics.io.images import read_rgb

    if isinstance(image, str | os.PathLike):
        return read_rgb(Path(image))
    if callable(image):
        return image()
    pixels = np.asarray(image)
    top = 1 if pixels.dtype.kind == "f" else 255
    if not 0 <= pixels.min() <= pixels.max() <= top:
        raise InputError(
            f"{pixels.dtype} images must lie in 0..{top}, but one runs from {pixels.min()} to {pixels.max()}"
        )
    pixels = np.rint(pixels.astype(np.float32) * 255) if top == 1 else pixels
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3)).astype(np.uint8, order="C")


def _by_name(batch: Mapping[Any, Any]) -> Any:
    names = [str(name) for name in batch]
    fields = IMAGE.candidates(names) or [at for at, value in enumerate(batch.values()) if _holds_images(value)]
    if len(fields) != 1:
        raise InputError(f"a batch has the keys {', '.join(names)}; yield the images alone, or under 'image' alone")
    return list(batch.values())[fields[0]]


def _without_labels(entry: Any) -> Any:
    """From a list of images, all of them; from a data set's (images, labels, ...), the part that holds images."""
    parts = [part for part in entry if _holds_images(part)]
    is_batch_of_images = len(parts) == len(entry) and all(getattr(part, "ndim", 3) == 3 for part in parts)
    if len(parts) > 1 and not (is_batch_of_images and (isinstance(entry, list) or len(parts) > 2)):
        raise InputError("several parts of a batch hold images, as an input and its target do; yield one of them")
    return parts


def _holds_images(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and (_is_pillow(value[0]) or getattr(value[0], "ndim", 0) == 3)
    shape = getattr(value, "shape", ())
    return _is_pillow(value) or (len(shape) in {3, 4} and bool(fitting_axes(shape, CHANNELS, (-3, -1))))


def _is_pillow(value: Any) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)
