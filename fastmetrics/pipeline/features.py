"""Decoding and preparing images on threads, a little ahead of the network that encodes them."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.progress import progress_bar
from fastmetrics.core.team import ALONE, Team
from fastmetrics.dispatch import Execution, check_execution, default_threads
from fastmetrics.pipeline import sources
from fastmetrics.pipeline.networks import ImageNetwork


@dataclass(frozen=True)
class Pipeline:
    batch_size: int | None = None
    threads: int | None = None
    progress: bool = False
    team: Team = ALONE

    def __post_init__(self) -> None:
        for name, value in (("batch_size", self.batch_size), ("threads", self.threads)):
            if value is not None:
                checks.integer(value, name, least=1)

    @classmethod
    def of(cls, batch_size: int | None, execution: Execution, team: Team) -> "Pipeline":
        check_execution(execution)
        return cls(batch_size, execution.get("threads"), execution.get("progress", False), team)

    def features(self, source: Any, network: ImageNetwork) -> Generator[Array, None, None]:
        """Batches of features on the host, in order, for this process's share of any of the `sources`."""
        from fastmetrics.io.images import in_parallel

        def load(image: Any) -> Any:
            return network.prepare_image(sources.as_rgb(image))

        images, count = sources.own_images(source, self.team)
        prepared = in_parallel(load, images, self.threads or default_threads(), self.batch_size or 0)
        return self.watched("Encoding images", network.encode_images(prepared, self.batch_size), count)

    def watched(self, label: str, batches: Iterator[ArrayLike], count: int | None) -> Generator[Array, None, None]:
        """An encoder's output for `count` inputs, on the host and under a progress bar."""
        with progress_bar(label, self.progress) as advance:
            for batch in batches:
                yield arrays.numbers(batch, "an encoder's output", host=True)
                advance(len(batch) / count if count else 0)
