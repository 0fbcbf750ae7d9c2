"""From a folder of generated images and their captions to embeddings. Each is encoded once."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import located
from fastmetrics.core.options import PathLike
from fastmetrics.dispatch import Execution
from fastmetrics.pipeline.features import Pipeline
from fastmetrics.pipeline.networks import ImageFunction, ImageNetwork, Network, rows_from
from fastmetrics.pipeline.options import NetworkKeywords
from fastmetrics.rprecision.embedded import Embedded

if TYPE_CHECKING:
    from fastmetrics.rprecision.reading.captions import Captioned


class Encoder(ImageNetwork, Protocol):
    """What `encoders.damsm.Damsm` and `encoders.clip.Clip` provide: a network for images, and one for captions."""

    def prepare_text(self, caption: str) -> Any:
        """One caption, as the network takes it."""

    def encode_texts(self, prepared: list[Any]) -> Iterator[ArrayLike]:
        """Their embeddings, in batches."""


class _Functions(ImageFunction):
    def __init__(self, image_network: Network, text_network: Network, text_batch: int | None) -> None:
        super().__init__(image_network, "the image encoder")
        self._text_network = text_network
        self._text_batch = text_batch

    def prepare_text(self, caption: str) -> str:
        return caption

    def encode_texts(self, prepared: list[Any]) -> Iterator[ArrayLike]:
        return rows_from(self._text_network, "the text encoder", prepared, self._text_batch)


@documented(NetworkKeywords, Execution)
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
    """Encode a folder of generated images and their captions.

    Parameters
    ----------
    images : path
        The folder of the images.
    captions : path or None
        A table, or a folder of text files. None takes the text files beside the images.
    encoder : Encoder or tuple
        A CLIP or DAMSM encoder, or two functions. The first takes a list of H x W x 3 uint8 arrays, and the second a
        list of strings. Each returns a row for each.
    extra_captions : list of path, optional
        More captions, which are only used as wrong ones.
    candidates : int or None, default 100
        A text file with this many lines lists the true caption and then the wrong ones.
    columns : dict, optional
        The table's column for ``image``, ``caption`` or ``group``.

    Returns
    -------
    Embedded
        Call its ``evaluate()``.

    Examples
    --------
    >>> from PIL import Image
    >>> os.mkdir("generated")
    >>> for name, colour in {"red": (255, 0, 0), "green": (0, 255, 0)}.items():
    ...     Image.new("RGB", (8, 8), colour).save(f"generated/{name}.png")
    ...     _ = Path(f"generated/{name}.txt").write_text(name)
    >>> def of_images(batch):
    ...     return [image[0, 0] for image in batch]
    >>> def of_texts(batch):
    ...     return [[text == "red", text == "green", 0.0] for text in batch]
    >>> fm.rprecision.embed("generated", None, (of_images, of_texts)).evaluate(candidates=2, folds=1).score
    1.0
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
