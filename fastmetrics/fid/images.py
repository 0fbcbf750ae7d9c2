"""Statistics from whatever stands for a set of images. torch is imported only if images have to be encoded."""

import contextlib
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias, get_args

from fastmetrics.core.arrays import ArrayLike, Floats
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import PathLike
from fastmetrics.dispatch import Execution, check_execution
from fastmetrics.fid import probes
from fastmetrics.fid.accumulator import Accumulator
from fastmetrics.fid.distance import STANDARD_FEATURES, STANDARD_WEIGHTS, common_origin
from fastmetrics.fid.options import Options, Preset
from fastmetrics.fid.stats import FORMAT_VERSION, Origin, Stats
from fastmetrics.io import storage
from fastmetrics.io.roles import Reading, Role, find_name, report
from fastmetrics.pipeline.features import Pipeline
from fastmetrics.pipeline.networks import ImageFunction, Network

DEFAULT_PRESET: Preset = "pytorch-fid"
Source: TypeAlias = PathLike | Stats | ArrayLike
SAMPLES = Role("samples", ("arr_0", "images", "samples", "features feats", "activations"), likely="unnamed")


class ImageReader:
    def __init__(self, options: Options, execution: Execution) -> None:
        check_execution(execution)
        self.options = options
        self.preset: Preset | None = options.preset
        """None follows the statistics that the images are compared with."""
        self.execution = execution
        self._pipeline = Pipeline.of(options.batch_size, execution, options.team)

    def stats_of_each(self, *sources: Source) -> list[Stats]:
        """Every source is opened and checked against the others before the first image is encoded."""
        opened = [self._open(source) for source in sources]
        self.preset = self.preset or preset_among(source.preset for source in opened if isinstance(source, Stats))
        if not all(isinstance(source, Stats) for source in opened):
            for stats in (source for source in opened if isinstance(source, Stats)):
                if self.options.extractor is None and len(stats.mean) != self.options.dims:
                    raise InputError(
                        f"the statistics have {len(stats.mean):,} features, but `dims` is {self.options.dims:,}"
                    )
                common_origin(stats.origin, Origin("custom" if self.options.extractor else self.preset))
                common_origin(stats.origin, self._origin)
        return [source if isinstance(source, Stats) else self._encode(source) for source in opened]

    @functools.cached_property
    def _network(self) -> Any:
        if self.options.extractor is not None:
            return ImageFunction(self.options.extractor, "the extractor")
        return load_inception(
            self.options.weights, self.options.dims, self.preset or DEFAULT_PRESET, self.options.device
        )

    @property
    def _origin(self) -> Origin:
        if self.options.extractor is None:
            return Origin(self.preset, self._network.weights_hash)
        return origin_of_function(self.options.extractor)

    def _open(self, source: Source) -> Any:
        """`Stats`, or images: a list of their files, an array of them, or an iterable of such."""
        from fastmetrics.io.bundles import Bundle, described, is_array_file
        from fastmetrics.io.images import IMAGE_SUFFIXES, list_files

        if not isinstance(source, str | os.PathLike):
            return source
        path = Path(source)
        if path.is_dir():
            return list_files(path, IMAGE_SUFFIXES, "images")
        if not is_array_file(path):
            return reported(Stats.load(path), path)
        bundle = Bundle.open(path)
        has_stats = bool(find_name(bundle.names, "mu"))
        reading = Reading(bundle, [SAMPLES], {}, None)
        if "samples" not in reading.found or (has_stats and self._is_standard):
            return reported(Stats.load(path), path)  # ADM stores some images too, but its statistics are of all
        array = bundle[reading.found["samples"]]
        remark = "its statistics are of the standard network, so are not used" if has_stats else ""
        reading.report(described(array), remark)
        if array.ndim != 2:
            return array
        is_labelled = path.suffix.lower() == ".npz" and storage.has_version(path, FORMAT_VERSION)
        labels = storage.read_archive(path, (), Origin._fields) if is_labelled else {}
        origin = Origin(**{name: str(label) for name, label in labels.items()})
        accumulator = Accumulator(preset=origin.preset, weights=origin.weights, **self.execution)
        accumulator.add(array[self.options.team.share(len(array))], str(path))
        return self.options.team.merged(accumulator).compute()

    @property
    def _is_standard(self) -> bool:
        if self.options.extractor is not None or self.options.dims != STANDARD_FEATURES:
            return False
        return self.options.weights is None or storage.sha256(Path(self.options.weights)) == STANDARD_WEIGHTS

    def _encode(self, source: Any) -> Stats:
        quietly: Execution = {**self.execution, "progress": False}
        accumulator = Accumulator(preset=self._origin.preset, weights=self._origin.weights, **quietly)
        with contextlib.closing(self._pipeline.features(source, self._network)) as batches:
            for features in batches:
                accumulator.update(features)
        stats = self.options.team.merged(accumulator).compute()
        stats.probe = self._probe
        return stats

    @functools.cached_property
    def _probe(self) -> Floats | None:
        """Taken after the images, so that a network with a state of its own sees those first."""
        return (
            None if self.options.extractor is None else probes.probe(self.options.extractor, self._network.image_shape)
        )


def preset_among(labels: Iterable[str | None]) -> Preset:
    """That of the first stored set which has one."""
    return next((preset for label in labels for preset in get_args(Preset) if label == preset), DEFAULT_PRESET)


def load_inception(weights: PathLike | None, dims: int, preset: str, device: str | None) -> Any:
    from fastmetrics.encoders import inception

    path = inception.standard_weights(STANDARD_WEIGHTS) if weights is None else Path(weights)
    return inception.FidInception(path, dims, preset, device)


def origin_of_function(network: Network) -> Origin:
    return Origin("custom", getattr(network, "__qualname__", type(network).__qualname__))


def reported(stats: Stats, path: Path) -> Stats:
    samples = "" if stats.count is None else f" of {stats.count:,} samples"
    preset = "" if stats.preset is None else f"preset {stats.preset}"
    report(path, f"the statistics{samples}, {len(stats.mean):,} wide", "mean = mu, covariance = sigma", preset)
    return stats
