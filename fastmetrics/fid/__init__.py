"""The Fréchet Inception Distance, from features, statistics or images. It is real, and never negative.

A metric family: it may import `pipeline`, `files`, `core` and `primitives`, and no other family or backend.
"""

from typing import Unpack

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.fid.accumulator import Accumulator
from fastmetrics.fid.distance import FidResult, distance, distance_in_place
from fastmetrics.fid.images import ImageReader, Preset, Source
from fastmetrics.fid.stats import Stats
from fastmetrics.io.storage import PathLike
from fastmetrics.pipeline.networks import Network
from fastmetrics.primitives.run import Run

__all__ = ["Accumulator", "FidResult", "Stats", "from_features", "from_images", "from_stats", "stats_of_images"]


def from_features(a: ArrayLike, b: ArrayLike, **execution: Unpack[Execution]) -> FidResult:
    """The distance between two sets of samples x width features."""

    def steps(execution: Execution) -> FidResult:
        sides = {name: arrays.numbers(side, name, axes="samples x width", tiled=True) for name, side in given.items()}
        if sides["a"].shape[1] != sides["b"].shape[1]:
            raise InputError(
                f"a has shape {sides['a'].shape} and b has {sides['b'].shape}; they must have the same width"
            )
        stats = []
        for name, features in sides.items():
            if len(features) < 2:
                raise InputError(f"a covariance needs at least 2 samples, but {name} has {len(features)}")
            accumulator = Accumulator(**execution)
            accumulator.add(features, name)
            stats.append(accumulator.compute())
        return from_stats(*stats, **execution)

    given = {"a": a, "b": b}
    return dispatch.call_steps(a if arrays.on_gpu(a) else b, steps, execution)


def from_stats(
    a: Stats | tuple[ArrayLike, ArrayLike], b: Stats | tuple[ArrayLike, ArrayLike], **execution: Unpack[Execution]
) -> FidResult:
    """The distance between two `Stats`, or (mean, covariance) pairs."""
    _require_stats(a, "a")
    _require_stats(b, "b")

    def measure(backend: Backend, run: Run) -> FidResult:
        return distance_in_place(backend, run, a, b) or distance(backend, run, _as_stats(a, "a"), _as_stats(b, "b"))

    return dispatch.call("Distance", None if isinstance(a, Stats) else a[1], measure, execution)


def from_images(
    a: Source,
    b: Source,
    *,
    preset: Preset | None = None,
    dims: int = 2048,
    weights: PathLike | None = None,
    extractor: Network | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    **execution: Unpack[Execution],
) -> FidResult:
    """The distance between two sets of images.

    Each is a folder, a file of statistics (``.npz``) or features (``.npy``), a `Stats`, an array of images, or an
    iterable of such arrays, of Pillow images or of (images, labels), as a DataLoader is.
    Arrays are N x H x W x 3 or N x 3 x H x W, as uint8 or as floats in 0..1.

    `preset` says how images are resized and scaled: ``"pytorch-fid"``, ``"tensorflow"`` or ``"clean"``. By default it
    is that of the other side's statistics, or else the first of those. `weights` is a
    local file to use instead of the standard ones. An `extractor` replaces the network: it takes a list of H x W x 3
    uint8 arrays and returns a row of features for each, and the result is not standard FID.
    """
    reader = ImageReader(preset, dims, weights, extractor, batch_size, device, execution)
    return from_stats(*reader.stats_of_each(a, b), **execution)


def stats_of_images(
    images: Source,
    *,
    preset: Preset | None = None,
    dims: int = 2048,
    weights: PathLike | None = None,
    extractor: Network | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    **execution: Unpack[Execution],
) -> Stats:
    """One side of `from_images`, to save or to compare many times."""
    return ImageReader(preset, dims, weights, extractor, batch_size, device, execution).stats_of_each(images)[0]


def _require_stats(side: object, name: str) -> None:
    if not (isinstance(side, Stats) or (isinstance(side, tuple | list) and len(side) == 2)):
        raise InputTypeError(f"{name} must be a Stats or a (mean, covariance) pair; read a file with Stats.load")


def _as_stats(side: Stats | tuple[ArrayLike, ArrayLike], name: str) -> Stats:
    if isinstance(side, Stats):
        return side
    try:
        return Stats(*side)
    except ValueError as error:
        raise InputError(f"in {name}, {error}") from error
