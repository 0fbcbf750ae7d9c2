"""What the pipeline needs of a network, and a caller's own function as one."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.errors import InputError

Network = Callable[[list[Any]], ArrayLike]
"""From a list of inputs to a row of features for each."""
DEFAULT_BATCH = 50


class ImageNetwork(Protocol):
    def prepare_image(self, image: Any) -> Any:
        """From H x W x 3 uint8 to the network's input. It is called on several threads."""

    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[ArrayLike]:
        """Batches of features, with a row for each image."""


class ImageFunction:
    """A `Network` of H x W x 3 uint8 arrays, called `name` in messages."""

    def __init__(self, network: Network, name: str) -> None:
        self._network = network
        self._name = name
        self.image_shape: tuple[int, ...] = ()
        """Of an image that it has been given."""

    def prepare_image(self, image: Any) -> Any:
        self.image_shape = image.shape
        return image

    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[ArrayLike]:
        return rows_from(self._network, self._name, prepared, batch_size)


def rows_from(network: Network, name: str, inputs: Iterable[Any], batch_size: int | None) -> Iterator[Array]:
    remaining = iter(inputs)
    while batch := list(itertools.islice(remaining, batch_size or DEFAULT_BATCH)):
        rows = arrays.numbers(network(batch), f"the output of {name}", axes="inputs x width", host=True)
        if len(rows) != len(batch):
            raise InputError(f"{name} returned {len(rows):,} rows for {len(batch):,} inputs")
        yield arrays.to_host(rows).copy()  # the network may use its buffer again
