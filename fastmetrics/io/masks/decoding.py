"""What the file of one mask holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageSequence

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.io import storage
from fastmetrics.io.images import deep_colours, has_deep_colours, opened, stored_mode
from fastmetrics.io.masks.palettes import BY_INDEX, Palette

Mask = NDArray[Any]
MAX_PIXELS = 2**29
"""Of all pages together: 512 x 512 x 2,048."""
FLOAT_ERROR = 1e-3


class MaskFile(NamedTuple):
    values: Mask
    """Those of a grey image or an array, the indices of a palette, or RGBX words."""
    palette: Palette | None = None
    has_colours: bool = False


def read_mask(
    path: Path,
    *,
    as_levels: bool = False,
    by_index: bool = False,
    takes_colours: bool = False,
    jpeg_fixes: Sequence[Fix] = (),
) -> MaskFile:
    """Pages of an image become axis 0. Unless `by_index`, a palette of black and white gives its colours.

    `as_levels` is for values that are compared with a threshold: JPEG will do, and a grey palette gives its levels.
    """
    if path.suffix.lower() == ".npy":
        return MaskFile(np.array(storage.read_array(path)))
    with opened(path) as image:
        if image.format in {"JPEG", "MPO"} and not as_levels:
            raise InputError("JPEG changes pixel values, so it cannot hold labels. Save masks as PNG", *jpeg_fixes)
        _require_few_pixels(image)
        if has_deep_colours(image):
            values = deep_colours(path)
            if not takes_colours or (values % 257).any():  # 8 bits are widened by repeating them
                return MaskFile(_one_channel(values, image.mode))
        if takes_colours and image.mode in {"RGB", "RGBA"}:
            return MaskFile(_stacked([_words(page) for page in ImageSequence.Iterator(image)]), has_colours=True)
        pages, palettes = zip(
            *(_page(page, path, by_index, as_levels) for page in ImageSequence.Iterator(image)), strict=True
        )
        if len({palette and tuple(palette.colours) for palette in palettes}) > 1 and not by_index:
            raise InputError("its pages have different palettes", BY_INDEX)
        used = sorted({index for palette in palettes if palette for index in palette.used})
        return MaskFile(_stacked(pages), palettes[0] and palettes[0]._replace(used=used))


def palette_of(path: Path) -> Palette | None:
    if path.suffix.lower() == ".npy":
        return None
    with opened(path) as image:
        has_one = image.mode == "P"
    return read_mask(path).palette if has_one else None


def rounded_within(values: Mask, error: float) -> Mask:
    """Floats as whole numbers, if all are that near to one, or as near as resampling in float32 leaves labels."""
    if values.dtype.kind != "f":
        return values
    whole = values.round()
    with np.errstate(invalid="ignore"):
        return whole if np.abs(values - whole).max(initial=0) <= error + FLOAT_ERROR else values


def _stacked(pages: Sequence[Mask]) -> Mask:
    return pages[0] if len(pages) == 1 else np.stack(pages)


def _words(image: Any) -> Mask:
    """As Pillow holds them, which spares unpacking the channels."""
    if image.mode == "RGBA" and len(set(image.getextrema()[3])) > 1:
        raise InputError("its transparency varies, and could be part of the labels; save it as RGB")
    packed = image.tobytes("raw", "RGBA" if image.mode == "RGBA" else "RGBX")
    return np.frombuffer(packed, "<u4").reshape(image.height, image.width)


def _require_few_pixels(image: Any) -> None:
    """Pillow's guard against decompression bombs looks at one page at a time."""
    pixels = 0
    for page in ImageSequence.Iterator(image):
        pixels += page.width * page.height
        if pixels > MAX_PIXELS:
            raise InputError(f"its pages have over {MAX_PIXELS:,} pixels in all; save a larger volume as .npy")


def _page(image: Any, path: Path, by_index: bool, as_levels: bool) -> tuple[Mask, Palette | None]:
    if image.mode != "P":
        return _one_channel(_stored(image, as_levels), image.mode), None
    indices = np.asarray(image)
    palette = Palette.of(image, path)
    # GIF has no grey mode. Writers store grey as a palette of the levels in use, whose indices mean nothing.
    if (image.format == "GIF" or as_levels) and palette.is_grey and not by_index:
        return np.asarray(image.convert("L")), None
    if by_index or (white := palette.white_index) is None:
        return indices, palette
    return indices if white == 255 and palette.colours[0] == 0 else indices == white, None


def _stored(image: Any, keeps_scale: bool) -> Mask:
    """Pillow gives what a viewer would show: it inverts a TIFF whose 0 is white, and stretches few levels to all."""
    _, _, packing = stored_mode(image).partition(";")
    is_inverted = image.format == "TIFF" and image.mode in {"1", "L"} and "I" in packing
    if image.mode == "1":
        return (np.asarray(image.convert("L")) > 0) != is_inverted
    largest = {"2": 3, "4": 15}.get(packing[:1]) if image.mode == "L" else None
    if image.format == "PPM" and image.mode != "F" and image.tile[0].codec_name != "raw":
        largest = image.tile[0].args[-1]
    values = ~np.asarray(image) if is_inverted else np.asarray(image)
    if largest is None or keeps_scale:
        return values
    return np.rint(values * (largest / (65535 if image.mode == "I" else 255))).astype(values.dtype)


def _one_channel(values: Mask, mode: str) -> Mask:
    if values.ndim == 2:
        return values
    colours = values[..., :3] if mode.startswith("RGB") else values[..., :1]
    alpha = values[..., colours.shape[2] :]
    if mode not in {"RGB", "RGBA", "LA", "PA"} or (colours != colours[..., :1]).any() or (alpha != alpha[:1, :1]).any():
        raise InputError(
            f"it is a colour image ({mode}), but labels are expected. Save it as grey, or give its colours",
            Fix("for a file of colours and their classes", palette=...),
            Fix("for the colours of a known data set", dataset=...),
        )
    return values[..., 0]
