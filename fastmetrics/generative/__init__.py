"""FID, KID, precision, recall, density and coverage, all from one set of features.

A metric family: it may import `fid`, `pipeline`, `files`, `core` and `primitives`, and no backend.
"""

from collections.abc import Iterable
from typing import Unpack

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Execution
from fastmetrics.fid.images import Preset, Source
from fastmetrics.generative.accumulator import Accumulator
from fastmetrics.generative.encoding import EncoderName, SetEncoder
from fastmetrics.generative.evaluation import GenerativeResult, evaluate
from fastmetrics.generative.features import Features
from fastmetrics.generative.options import ALL_METRICS, MetricName, Options
from fastmetrics.generative.sets import open_set
from fastmetrics.io.storage import PathLike
from fastmetrics.pipeline.networks import Network

__all__ = ["Accumulator", "Features", "GenerativeResult", "features_of_images", "from_features", "from_images"]


def from_features(
    real: ArrayLike,
    generated: ArrayLike,
    *,
    metrics: MetricName | Iterable[MetricName] = ALL_METRICS,
    k: int = 5,
    kid_subsets: int | None = 100,
    kid_subset_size: int = 1000,
    seed: int = 0,
    **execution: Unpack[Execution],
) -> GenerativeResult:
    """Compare two sets of samples x width features, or of `Features`.

    ``"prdc"`` stands for precision, recall, density and coverage, whose balls reach a point's `k`-th nearest other.
    KID is the mean over subsets that `seed` draws, or with ``kid_subsets=None`` one value from all pairs.
    """
    options = Options(metrics, k, kid_subsets, kid_subset_size, seed)
    return evaluate(real, generated, options, execution)


def from_images(
    real: Source,
    generated: Source,
    *,
    encoder: EncoderName | Network = "inception",
    weights: PathLike | None = None,
    preset: Preset | None = None,
    metrics: MetricName | Iterable[MetricName] = ALL_METRICS,
    k: int = 5,
    kid_subsets: int | None = 100,
    kid_subset_size: int = 1000,
    seed: int = 0,
    batch_size: int | None = None,
    device: str | None = None,
    **execution: Unpack[Execution],
) -> GenerativeResult:
    """As `from_features`, encoding each image once.

    A set is anything that `fm.fid.from_images` takes, a ``.zip`` of images, `Features` or their file. A function as
    the `encoder` takes a list of H x W x 3 uint8 arrays, and returns a row of features for each. `weights` is a file
    for Inception, and a Hugging Face name or a folder for DINOv2. `preset` is as for FID.
    """
    options = Options(metrics, k, kid_subsets, kid_subset_size, seed)
    reader = SetEncoder(encoder, weights, preset, batch_size, device, execution)
    first, second = map(reader.read, reader.open_all([("real", real), ("generated", generated)], options))
    return evaluate(first, second, options, execution)


def features_of_images(
    images: Source,
    *,
    encoder: EncoderName | Network = "inception",
    weights: PathLike | None = None,
    preset: Preset | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    **execution: Unpack[Execution],
) -> Features:
    """One side of `from_images`, to save or to compare many times."""
    opened = open_set(images, "images")
    features = SetEncoder(encoder, weights, preset, batch_size, device, execution).read(opened)
    if not isinstance(features, Features):
        raise InputError(f"{opened.name} holds only statistics, from which there is no way back to features")
    return features
