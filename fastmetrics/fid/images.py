"""Statistics from whatever stands for a set of images. torch is imported only if images have to be encoded."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from fastmetrics import arrays, checks, storage
from fastmetrics.arrays import ArrayLike
from fastmetrics.callables import Network, rows_from
from fastmetrics.dispatch import Execution, check_execution, default_threads
from fastmetrics.fid.accumulator import Accumulator
from fastmetrics.fid.distance import STANDARD_WEIGHTS, common_origin
from fastmetrics.fid.stats import Origin, Stats
from fastmetrics.progress import progress_bar
from fastmetrics.storage import PathLike

Preset = Literal["pytorch-fid", "tensorflow", "clean"]
DIMS = (64, 192, 768, 2048)
Source: TypeAlias = PathLike | Stats | ArrayLike


@dataclass
class ImageReader:
    preset: Preset
    dims: int
    weights: PathLike | None
    extractor: Network | None
    batch_size: int | None
    device: str | None
    execution: Execution
    own_share: Callable[[int], slice] = lambda count: slice(0, count)
    """Which of a set's images this process encodes."""
    merged: Callable[[Accumulator], Accumulator] = lambda accumulator: accumulator
    """Brings in the other processes' shares."""

    def __post_init__(self) -> None:
        checks.choice(self.preset, "preset", Preset)
        if self.dims not in DIMS:
            raise ValueError(f"dims must be one of {', '.join(map(str, DIMS))}, not {self.dims!r}")
        if self.batch_size is not None:
            checks.integer(self.batch_size, "batch_size", least=1)
        if self.extractor is not None and self.weights is not None:
            raise ValueError("give weights for the Inception network or an extractor, not both")
        check_execution(self.execution)

    def stats_of_each(self, *sources: Source) -> list[Stats]:
        """Every source is opened and checked against the others before the first image is encoded."""
        opened = [self._open(source) for source in sources]
        if not all(isinstance(source, Stats) for source in opened):
            for stats in (source for source in opened if isinstance(source, Stats)):
                if self.extractor is None and len(stats.mean) != self.dims:
                    raise ValueError(f"the statistics have {len(stats.mean):,} features, but dims is {self.dims:,}")
                common_origin(stats.origin, Origin("custom" if self.extractor else self.preset))
                common_origin(stats.origin, self._origin)
        return [source if isinstance(source, Stats) else self._encode(source) for source in opened]

    @functools.cached_property
    def _network(self) -> Any:
        from fastmetrics.encoders import inception

        path = inception.standard_weights(STANDARD_WEIGHTS) if self.weights is None else Path(self.weights)
        return inception.FidInception(path, self.dims, self.device)

    @property
    def _origin(self) -> Origin:
        if self.extractor is None:
            return Origin(self.preset, self._network.weights_hash)
        return Origin("custom", getattr(self.extractor, "__qualname__", type(self.extractor).__qualname__))

    def _open(self, source: Source) -> Any:
        """`Stats`, or images: a list of their files, an array of them, or an iterable of arrays."""
        from fastmetrics.files.images import IMAGE_SUFFIXES, list_files

        if not isinstance(source, str | os.PathLike):
            return source
        path = Path(source)
        if path.is_dir():
            return list_files(path, IMAGE_SUFFIXES, "images")
        if path.suffix.lower() == ".npy":
            array = storage.read_array(path)
        elif storage.read_archive(path, (), ["mu"]) or not (found := storage.read_archive(path, (), ["arr_0"])):
            return Stats.load(path)  # ADM stores a sample of images too, but its statistics are of the whole set
        else:
            array = found["arr_0"]
        if array.ndim != 2:
            return array
        accumulator = Accumulator(**self.execution)
        accumulator.add(array[self.own_share(len(array))], str(path))
        return self.merged(accumulator).compute()

    def _encode(self, source: Any) -> Stats:
        from fastmetrics.files.images import in_parallel, read_rgb

        images: Iterator[Any]
        if hasattr(source, "shape"):
            source = _batch(source)
        if hasattr(source, "shape") or (
            isinstance(source, list) and all(isinstance(each, str | os.PathLike) for each in source)
        ):
            share = self.own_share(len(source))
            count, images = share.stop - share.start, (source[number] for number in range(share.start, share.stop))
        else:
            count, images = 0, _images_of(source)
        prepare: Callable[[Any], Any] = lambda pixels: pixels  # noqa: E731
        if self.extractor is None:
            from fastmetrics.encoders import resizing

            prepare = functools.partial(resizing.prepare, preset=self.preset)

        def load(image: Any) -> Any:
            return prepare(read_rgb(Path(image)) if isinstance(image, str | os.PathLike) else _as_rgb(image))

        accumulator = Accumulator(**self._origin._asdict(), **{**self.execution, "progress": False})  # type: ignore[arg-type]
        loaded = in_parallel(load, images, self.execution.get("threads") or default_threads(), self.batch_size or 0)
        if self.extractor is None:
            batches = self._network.features(loaded, self.batch_size)
        else:
            batches = rows_from(self.extractor, "the extractor", loaded, self.batch_size)
        with progress_bar("Encoding images", self.execution.get("progress", False)) as advance:
            for features in batches:
                accumulator.update(features)
                advance(len(features) / count if count else 0)
        return self.merged(accumulator).compute()


def _batch(value: ArrayLike) -> Any:
    images = arrays.numbers(value, "a batch of images", host=True)
    if images.ndim == 4 and images.shape[3] not in {1, 3} and images.shape[1] in {1, 3}:
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in {1, 3} or 0 in images.shape[1:]:
        raise ValueError(f"a batch of images must be N x H x W x 3 or N x 3 x H x W, but has shape {images.shape}")
    return images


def _images_of(batches: Iterable[ArrayLike]) -> Iterator[Any]:
    for batch in map(_batch, batches):
        # Copies, since images are read ahead and a generator may use its buffer again.
        yield from (np.array(batch[number]) for number in range(len(batch)))


def _as_rgb(image: Any) -> Any:
    """Floats are rounded to 8 bits, as saving them would, so both give the same FID."""
    pixels = np.asarray(image)
    top = 1 if pixels.dtype.kind == "f" else 255
    if not 0 <= pixels.min() <= pixels.max() <= top:
        raise ValueError(
            f"{pixels.dtype} images must lie in 0..{top}, but one runs from {pixels.min()} to {pixels.max()}"
        )
    pixels = np.rint(pixels.astype(np.float32) * 255) if top == 1 else pixels
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3)).astype(np.uint8, order="C")
