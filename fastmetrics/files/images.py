"""Finding and decoding image files."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Item = TypeVar("Item")
Made = TypeVar("Made")
Rgb = NDArray[np.uint8]
"""height x width x 3."""

IMAGE_SUFFIXES = frozenset(
    [
        ".avif",
        ".bmp",
        ".gif",
        ".heic",
        ".jfif",
        ".jpeg",
        ".jpg",
        ".jxl",
        ".pgm",
        ".png",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    ]
)
"""Some have no decoder here; they are listed so that they are refused and not passed over."""
FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
"""Not every format that Pillow knows: it hands EPS, which is a program, to Ghostscript."""


def list_files(folder: Path, suffixes: Collection[str], kind: str) -> list[Path]:
    """The files with these suffixes at any depth, in order. Hidden ones are left out, and links are followed."""

    def walk(directory: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        if (real := directory.resolve()) in ancestors:
            return
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if entry.is_dir():
                yield from walk(Path(entry), ancestors | {real})
            elif Path(entry).suffix.lower() in suffixes:
                yield Path(entry)

    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    if not (found := list(walk(folder, frozenset()))):
        raise ValueError(f"the folder {folder} has no {kind} ({' '.join(sorted(suffixes))})")
    return found


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        Image.init()
        with Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN]) as image:
            yield image
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from error


def read_rgb(path: Path) -> Rgb:
    """Grey is repeated and alpha dropped, as in the tools whose numbers these must match."""
    with opened(path) as image:
        if image.mode == "F":
            raise ValueError("its pixels are floats, whose range is unknown")
        if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8
            return np.repeat((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return np.array((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))


def in_parallel(work: Callable[[Item], Made], items: Iterable[Item], threads: int, ahead: int = 0) -> Iterator[Made]:
    """`map` on threads, in order, and only a little ahead of the consumer so that memory stays level."""
    pool, started = ThreadPoolExecutor(threads), deque[Future[Made]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > max(2 * threads, ahead):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
