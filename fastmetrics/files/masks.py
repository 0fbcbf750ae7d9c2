"""Two folders of segmentation masks."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageSequence

from fastmetrics.files import storage
from fastmetrics.files.images import IMAGE_SUFFIXES, list_files, opened
from fastmetrics.files.palettes import Palette

Mask = NDArray[Any]
MAX_PIXELS = 2**29
"""Of all pages together: 512 x 512 x 2,048."""


class MaskPair(NamedTuple):
    name: str
    target: Path
    pred: Path


def pair_masks(targets: Path, preds: Path, target_suffix: str, pred_suffix: str) -> list[MaskPair]:
    """Pair files by relative path and stem. A suffix picks the files that end in it, and is no part of the name."""
    sides = _by_name(targets, target_suffix), _by_name(preds, pred_suffix)
    for ours, theirs, folder in ((*sides, preds), (*sides[::-1], targets)):
        if alone := [path for name, path in ours.items() if name not in theirs]:
            more = f" (nor have {len(alone) - 1:,} more)" if len(alone) > 1 else ""
            raise ValueError(
                f"{alone[0]} has no partner in {folder}{more}; files pair by relative path and stem, "
                "after --target-suffix and --pred-suffix are taken off"
            )
    return [MaskPair(name, path, sides[1][name]) for name, path in sides[0].items()]


def _by_name(folder: Path, suffix: str) -> dict[str, Path]:
    if Path("name" + suffix).suffix.lower() in {*IMAGE_SUFFIXES, ".npy"}:
        suffix = suffix.rpartition(".")[0]
    found: dict[str, Path] = {}
    for path in list_files(folder, {*IMAGE_SUFFIXES, ".npy"}, "masks", suffix):
        name = path.relative_to(folder).with_suffix("").as_posix().removesuffix(suffix)
        if (other := found.setdefault(name, path)) != path:
            raise ValueError(f"{other} and {path} have the same stem, so neither can be paired; keep one")
    return found


def read_mask(path: Path, *, lossy: bool = False, by_index: bool = False) -> tuple[Mask, Palette | None]:
    """The values of a grey image or an array, or the indices of a palette image with that palette.

    Pages of an image become axis 0. Unless `by_index`, a palette of black and white gives its colours.
    """
    if path.suffix.lower() == ".npy":
        return np.array(storage.read_array(path)), None
    with opened(path) as image:
        if image.format in {"JPEG", "MPO"} and not lossy:
            raise ValueError("JPEG changes pixel values, so it cannot hold labels; save masks as PNG")
        _require_few_pixels(image)
        pages, palettes = zip(*(_page(page, path, by_index) for page in ImageSequence.Iterator(image)), strict=True)
        if len({palette and tuple(palette.colours) for palette in palettes}) > 1 and not by_index:
            raise ValueError("its pages have different palettes; pass --palettes index if the indices are the labels")
        used = sorted({index for palette in palettes if palette for index in palette.used})
        return pages[0] if len(pages) == 1 else np.stack(pages), palettes[0] and palettes[0]._replace(used=used)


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
            f"it is a colour image ({image.mode}), but labels are expected; save it as grey or with a palette"
        )
    return values[..., 0]
