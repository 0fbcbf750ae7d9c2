"""Opening a set: finding out what it holds, and how much, without reading it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from fastmetrics import fid
from fastmetrics.core import arrays
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import some
from fastmetrics.fid.images import SAMPLES, Source, reported
from fastmetrics.generative.evaluation import FeaturesOrStats, count_of, maker_of, width_of
from fastmetrics.generative.features import Features, Maker
from fastmetrics.io.roles import Reading, find_name

MAX_FEATURE_BYTES = 2**35
"""Features in an archive are unpacked whole."""


class OpenSet(NamedTuple):
    name: str
    content: Callable[[], Any]
    """Gives its `FeaturesOrStats`, or its images in a form that the pipeline takes."""
    has_images: bool
    samples: int | None = None
    width: int | None = None
    maker: Maker = Maker()
    is_statistics: bool = False


def open_set(source: Source, name: str) -> OpenSet:
    """A path is its own `name`."""
    if isinstance(source, FeaturesOrStats):
        return _of_side(source, getattr(source, "name", name))
    if not isinstance(source, str | os.PathLike):
        return _of_array(source, name, Maker()) if hasattr(source, "shape") else OpenSet(name, lambda: source, True)
    from fastmetrics.io.archives import ZippedImages
    from fastmetrics.io.bundles import is_array_file
    from fastmetrics.io.images import IMAGE_SUFFIXES, list_files

    path = Path(source)
    if path.is_dir() or path.suffix.lower() == ".zip":
        images = list_files(path, IMAGE_SUFFIXES, "images") if path.is_dir() else ZippedImages(path)
        return OpenSet(str(path), lambda: images, True, len(images))
    return _of_array_file(path) if is_array_file(path) else _of_statistics(path)


def _of_side(side: FeaturesOrStats, name: str) -> OpenSet:
    is_statistics = isinstance(side, fid.Stats)
    return OpenSet(name, lambda: side, False, count_of(side), width_of(side), maker_of(side), is_statistics)


def _of_statistics(path: Path) -> OpenSet:
    return _of_side(reported(fid.Stats.load(path), path), str(path))


def _of_array(array: Any, name: str, maker: Maker, load: Callable[[], Any] | None = None) -> OpenSet:
    """Two axes are features, and more are images. With `load`, the `array` only knows its shape."""
    shape = tuple(array.shape)
    if len(shape) != 2:
        return OpenSet(name, lambda: array, True, shape[0] if len(shape) == 4 else None)

    def features() -> Features:
        return Features.without_copy(arrays.numbers(load() if load else array, name, host=True), name, maker)

    return OpenSet(name, features, False, shape[0], shape[1], maker)


def _of_array_file(path: Path) -> OpenSet:
    from fastmetrics.io import storage
    from fastmetrics.io.archives import PackedArray
    from fastmetrics.io.bundles import Bundle, described

    bundle = Bundle.open(path)
    has_statistics = bool(find_name(bundle.names, "mu"))
    reading = Reading(bundle, [SAMPLES], {}, None)
    if "samples" not in reading.found:
        if has_statistics:
            return _of_statistics(path)
        raise InputError(f"{path} has no array named features, images or arr_0; it has: {some(bundle.names) or 'none'}")
    field = reading.found["samples"]
    is_packed = path.suffix.lower() == ".npz"
    array = PackedArray(path, bundle.names[field]) if is_packed else bundle[field]
    reading.report(described(array), "every metric is of those samples, FID too" if has_statistics else "")
    if len(array.shape) not in {2, 4}:
        raise InputError(f"{path} has the shape {array.shape}, but features have 2 axes and images 4")
    if not is_packed:
        return _of_array(array, str(path), Maker())
    name = bundle.names[field]
    if len(array.shape) == 2 and storage.archive_sizes(path)[name] > MAX_FEATURE_BYTES:
        raise InputError(f"{path} unpacks past {MAX_FEATURE_BYTES // 2**30} GiB of features; save them as an .npy file")
    return _of_array(array, str(path), Maker.load(path), lambda: storage.read_archive(path, [name])[name])
