"""Features from whatever stands for a set. torch is imported only if one of our networks has to run."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.errors import InputError, located
from fastmetrics.core.extras import require
from fastmetrics.dispatch import Execution, check_execution
from fastmetrics.fid import probes
from fastmetrics.fid.distance import STANDARD_FEATURES
from fastmetrics.fid.images import DEFAULT_PRESET, Source, load_inception, origin_of_function, preset_among
from fastmetrics.generative import evaluation, sets
from fastmetrics.generative.evaluation import FeaturesOrStats
from fastmetrics.generative.features import DINOV2_PRESET, Features, Maker
from fastmetrics.generative.options import EncoderOptions, Options
from fastmetrics.generative.sets import OpenSet
from fastmetrics.pipeline.features import Pipeline
from fastmetrics.pipeline.networks import ImageFunction

DINOV2_WEIGHTS = "facebook/dinov2-large"


class SetEncoder:
    def __init__(self, options: EncoderOptions, execution: Execution) -> None:
        check_execution(execution)
        self.encoder = options.encoder
        self.preset = options.preset
        self._options = options
        self._pipeline = Pipeline.of(options.batch_size, execution, options.team)

    def open_all(self, sources: list[tuple[str, Source]], options: Options) -> list[OpenSet]:
        """Each is checked against the first before any is read, and as far as can be before the weights are."""
        opened = [sets.open_set(source, name) for name, source in sources]
        if self.encoder == "inception":
            self.preset = self.preset or preset_among(each.maker.preset for each in opened)
        for each in opened:
            evaluation.require_enough(each.samples, each.is_statistics, each.name, options)
        for each in opened[1:]:
            names = opened[0].name, each.name
            self._labels_of(opened[0]).shared_with(self._labels_of(each), names)
        known = [self._in_full(each) for each in opened]
        for each in known[1:]:
            names = known[0].name, each.name
            known[0].maker.shared_with(each.maker, names)
            evaluation.require_one_width((known[0].width, each.width), names)
        return opened

    def read(self, opened: OpenSet) -> FeaturesOrStats:
        if not opened.has_images:
            return opened.content()
        with (
            contextlib.closing(self._pipeline.features(opened.content(), self._network)) as batches,
            located(opened.name),
        ):
            own = [arrays.to_host(batch) for batch in batches]
        parts = [batch for batches in self._options.team.exchange(own) for batch in batches]
        if not parts:
            raise InputError(f"{opened.name} has no images")
        if len(widths := {batch.shape[1] for batch in parts}) > 1:
            raise InputError(f"the encoder gave features of different widths for {opened.name}: {sorted(widths)}")
        maker = self._in_full(opened).maker._replace(probe=self._probe)
        return Features.without_copy(np.concatenate(parts), opened.name, maker)

    def _labels_of(self, opened: OpenSet) -> Maker:
        """What is known before any weights are loaded."""
        if not opened.has_images:
            return opened.maker
        if callable(self.encoder):
            return Maker("custom", *origin_of_function(self.encoder))
        return Maker(self.encoder, DINOV2_PRESET if self.encoder == "dinov2" else self.preset or DEFAULT_PRESET)

    def _in_full(self, opened: OpenSet) -> OpenSet:
        maker = self._labels_of(opened)
        if not opened.has_images or callable(self.encoder):
            return opened._replace(maker=maker)
        return opened._replace(maker=maker._replace(weights=self._network.weights_hash), width=self._network.width)

    @functools.cached_property
    def _network(self) -> Any:
        if callable(self.encoder):
            return ImageFunction(self.encoder, "the encoder")
        if self.encoder == "dinov2":
            require("torch", "dinov2", "DINOv2")
            from fastmetrics.encoders.dinov2 import Dinov2

            return Dinov2(Path(self._options.weights or DINOV2_WEIGHTS).as_posix(), self._options.device)
        return load_inception(
            self._options.weights, STANDARD_FEATURES, self.preset or DEFAULT_PRESET, self._options.device
        )

    @functools.cached_property
    def _probe(self) -> Any:
        """Taken after the images, so that a network with a state of its own sees those first."""
        return probes.probe(self.encoder, self._network.image_shape) if callable(self.encoder) else None
