"""From a folder of generated images and their captions to embeddings. Each is encoded once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.dispatch import default_threads
from fastmetrics.core.progress import progress_bar
from fastmetrics.files.storage import PathLike
from fastmetrics.pipeline.networks import Network, rows_from
from fastmetrics.rprecision.embedded import Embedded

if TYPE_CHECKING:
    from fastmetrics.files.captions import Captioned


class Encoder(Protocol):
    """What `encoders.damsm.Damsm` and `encoders.clip.Clip` provide. Images are prepared on several threads."""

    def prepare_image(self, image: Any) -> Any: ...
    def prepare_text(self, caption: str) -> Any: ...
    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[ArrayLike]: ...
    def encode_texts(self, prepared: list[Any]) -> Iterator[ArrayLike]: ...


@dataclass(frozen=True)
class _Callables:
    image_network: Network
    text_network: Network
    text_batch: int | None

    def prepare_image(self, image: Any) -> Any:
        return image

    def prepare_text(self, caption: str) -> str:
        return caption

    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[ArrayLike]:
        return rows_from(self.image_network, "the image encoder", prepared, batch_size)

    def encode_texts(self, prepared: list[Any]) -> Iterator[ArrayLike]:
        return rows_from(self.text_network, "the text encoder", prepared, self.text_batch)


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
    from fastmetrics.files.captions import read_captioned

    extra = [extra_captions] if isinstance(extra_captions, str | Path) else extra_captions
    captioned = read_captioned(
        Path(images), None if captions is None else Path(captions), [*map(Path, extra)], candidates, columns or {}
    )
    return encode(captioned, encoder, batch_size, threads, progress)


def encode(
    captioned: "Captioned",
    encoder: Encoder | tuple[Network, Network],
    batch_size: int | None,
    threads: int | None,
    progress: bool,
) -> Embedded:
    from fastmetrics.files.images import in_parallel, read_rgb

    for name, value in (("batch_size", batch_size), ("threads", threads)):
        if value is not None:
            checks.integer(value, name, least=1)
    networks: Encoder = _Callables(*encoder, batch_size) if isinstance(encoder, tuple) else encoder
    texts = []
    for caption, place in zip(captioned.numbers, captioned.places, strict=True):
        try:
            texts.append(networks.prepare_text(caption))
        except ValueError as error:
            raise ValueError(f"cannot encode the caption {caption!r} in {place}: {error}") from error
    text_rows = _collected("Encoding captions", networks.encode_texts(texts), len(texts), progress)
    pictures = in_parallel(
        lambda path: networks.prepare_image(read_rgb(path)),
        captioned.images,
        threads or default_threads(),
        batch_size or 0,
    )
    image_rows = _collected(
        "Encoding images", networks.encode_images(pictures, batch_size), len(captioned.images), progress
    )
    return labelled(captioned, image_rows, text_rows)


def labelled(captioned: "Captioned", images: Array, texts: Array) -> Embedded:
    return Embedded(
        images,
        texts,
        np.array(captioned.true_text),
        image_groups=np.array(captioned.image_groups),
        group_captions=np.unique(captioned.group_captions, axis=0),
        candidates=np.array(captioned.candidates) if captioned.candidates else None,
    )


def _collected(label: str, batches: Iterator[ArrayLike], count: int, progress: bool) -> Array:
    rows = []
    with progress_bar(label, progress) as advance:
        for batch in batches:
            rows.append(arrays.numbers(batch, "an encoder's output", host=True))
            advance(len(batch) / count)
    return arrays.joined(rows, host=True)
