"""A caller's own network, as a function from a list of inputs to a row of features for each."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike

Network = Callable[[list[Any]], ArrayLike]
DEFAULT_BATCH = 50


def rows_from(network: Network, name: str, inputs: Iterable[Any], batch_size: int | None) -> Iterator[Array]:
    remaining = iter(inputs)
    while batch := list(itertools.islice(remaining, batch_size or DEFAULT_BATCH)):
        rows = arrays.numbers(network(batch), f"the output of {name}", axes="inputs x width", host=True)
        if len(rows) != len(batch):
            raise ValueError(f"{name} returned {len(rows):,} rows for {len(batch):,} inputs")
        yield arrays.to_host(rows).copy()  # the network may use its buffer again
