"""What the file of one mask holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageSequence

from fastmetrics.files import storage
from fastmetrics.files.images import opened
from fastmetrics.files.palettes import Palette

Mask = NDArray[Any]
MAX_PIXELS = 2**29
"""Of all pages together: 512 x 512 x 2,048."""


class MaskFile(NamedTuple):
    values: Mask
    """Those of a grey image or an array, the indices of a palette, or RGBX words."""
    palette: Palette | None = None
    has_colours: bool = False


def read_mask(path: Path, *, lossy: bool = False, by_index: bool = False, takes_colours: bool = False) -> MaskFile:
    """Pages of an image become axis 0. Unless `by_index`, a palette of black and white gives its colours."""
    if path.suffix.lower() == ".npy":
        return MaskFile(np.array(storage.read_array(path)))
    with opened(path) as image:
        if image.format in {"JPEG", "MPO"} and not lossy:
            raise ValueError("JPEG changes pixel values, so it cannot hold labels; save masks as PNG")
        _require_few_pixels(image)
        if takes_colours and image.mode in {"RGB", "RGBA"}:
            return MaskFile(_stacked([_words(page) for page in ImageSequence.Iterator(image)]), has_colours=True)
        pages, palettes = zip(*(_page(page, path, by_index) for page in ImageSequence.Iterator(image)), strict=True)
        if len({palette and tuple(palette.colours) for palette in palettes}) > 1 and not by_index:
            raise ValueError("its pages have different palettes; pass --palettes index if the indices are the labels")
        used = sorted({index for palette in palettes if palette for index in palette.used})
        return MaskFile(_stacked(pages), palettes[0] and palettes[0]._replace(used=used))


def _stacked(pages: Sequence[Mask]) -> Mask:
    return pages[0] if len(pages) == 1 else np.stack(pages)


def _words(image: Any) -> Mask:
    """As Pillow holds them, which spares unpacking the channels."""
    if image.mode == "RGBA" and len(set(image.getextrema()[3])) > 1:
        raise ValueError("its transparency varies, and could be part of the labels; save it as RGB")
    packed = image.tobytes("raw", "RGBA" if image.mode == "RGBA" else "RGBX")
    return np.frombuffer(packed, "<u4").reshape(image.height, image.width)


def _require_few_pixels(image: Any) -> None:
    """Pillow's guard against decompression bombs looks at one page at a time."""
    pixels = 0
    for page in ImageSequence.Iterator(image):
        pixels += page.width * page.height
        if pixels > MAX_PIXELS:
            raise ValueError(f"its pages have over {MAX_PIXELS:,} pixels in all; save a larger volume as .npy")


def _page(image: Any, path: Path, by_index: bool) -> tuple[Mask, Palette | None]:
    if image.mode == "1":
        return np.asarray(image.convert("L")) > 0, None
    if image.mode != "P":
        return _grey(image), None
    indices = np.asarray(image)
    palette = Palette.of(image, path)
    # GIF has no grey mode. Writers store grey as a palette of the levels in use, whose indices mean nothing.
    if image.format == "GIF" and palette.is_grey and not by_index:
        return np.asarray(image.convert("L")), None
    if by_index or (white := palette.white_index) is None:
        return indices, palette
    return indices if white == 255 and palette.colours[0] == 0 else indices == white, None


def _grey(image: Any) -> Mask:
    values = np.asarray(image)
    if values.ndim == 2:
        return values
    colours = values[..., :3] if image.mode.startswith("RGB") else values[..., :1]
    alpha = values[..., colours.shape[2] :]
    if (
        image.mode not in {"RGB", "RGBA", "LA", "PA"}
        or (colours != colours[..., :1]).any()
        or (alpha != alpha[:1, :1]).any()
    ):
        raise ValueError(
            f"it is a colour image ({image.mode}), but labels are expected; give its colours with "
            "--palette or --dataset, or save it as grey"
        )
    return values[..., 0]
