"""The keywords that say how to run a network."""

from typing import Annotated, TypedDict

from fastmetrics.core.options import Option


class NetworkKeywords(TypedDict, total=False):
    batch_size: Annotated[int | None, Option(None, "Images in a batch on a GPU. Default: 50. The CPU always takes 8.")]
    device: Annotated[str | None, Option(None, "The torch device of the network. Default: a GPU if there is one.")]
