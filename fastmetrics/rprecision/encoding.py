"""From a folder of generated images and their captions to embeddings. Each is encoded once."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.errors import located
from fastmetrics.io.storage import PathLike
from fastmetrics.pipeline.features import Pipeline
from fastmetrics.pipeline.networks import ImageFunction, ImageNetwork, Network, rows_from
from fastmetrics.rprecision.embedded import Embedded

if TYPE_CHECKING:
    from fastmetrics.rprecision.reading.captions import Captioned


class Encoder(ImageNetwork, Protocol):
    """What `encoders.damsm.Damsm` and `encoders.clip.Clip` provide: a network for images, and one for captions."""

    def prepare_text(self, caption: str) -> Any: ...
    def encode_texts(self, prepared: list[Any]) -> Iterator[ArrayLike]: ...


class _Functions(ImageFunction):
    def __init__(self, image_network: Network, text_network: Network, text_batch: int | None) -> None:
        super().__init__(image_network, "the image encoder")
        self._text_network = text_network
        self._text_batch = text_batch

    def prepare_text(self, caption: str) -> str:
        return caption

    def encode_texts(self, prepared: list[Any]) -> Iterator[ArrayLike]:
        return rows_from(self._text_network, "the text encoder", prepared, self._text_batch)


def embed(
    images: PathLike,
    captions: PathLike | None,
    encoder: Encoder | tuple[Network, Network],
    *,
    extra_captions: Iterable[PathLike] = (),
    candidates: int | None = 100,
    columns: Mapping[str, str | None] | None = None,
    batch_size: int | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Embedded:
    """Encode a folder of images and their captions; call ``evaluate()`` on the result.

    `captions` is a table or a folder of text files, or None if those lie beside the images. A text file with as many
    lines as `candidates` lists the true caption and then the wrong ones. `encoder` may be a pair of functions, which
    take a list of H x W x 3 uint8 arrays and a list of strings, and return a row for each. `columns` names a table's
    ``image``, ``caption`` or ``group``.
    """
    from fastmetrics.rprecision.reading.captions import read_captioned

    extra = [extra_captions] if isinstance(extra_captions, str | Path) else extra_captions
    captioned = read_captioned(
        Path(images), None if captions is None else Path(captions), [*map(Path, extra)], candidates, columns or {}
    )
    return encode(captioned, encoder, Pipeline(batch_size, threads, progress))


def encode(captioned: "Captioned", encoder: Encoder | tuple[Network, Network], pipeline: Pipeline) -> Embedded:
    networks: Encoder = _Functions(*encoder, pipeline.batch_size) if isinstance(encoder, tuple) else encoder
    texts = []
    for caption, place in zip(captioned.numbers, captioned.places, strict=True):
        with located(f"the caption {caption!r} in {place}"):
            texts.append(networks.prepare_text(caption))
    text_rows = list(pipeline.watched("Encoding captions", networks.encode_texts(texts), len(texts)))
    image_rows = list(pipeline.features(captioned.images, networks))
    return labelled(captioned, arrays.joined(image_rows, host=True), arrays.joined(text_rows, host=True))


def labelled(captioned: "Captioned", images: Array, texts: Array) -> Embedded:
    return Embedded(
        images,
        texts,
        np.array(captioned.true_text),
        image_groups=np.array(captioned.image_groups),
        group_captions=np.unique(captioned.group_captions, axis=0),
        candidates=np.array(captioned.candidates) if captioned.candidates else None,
    )
