"""Finding and decoding image files."""

import os
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence, UnidentifiedImageError
from PIL.TiffImagePlugin import STRIPBYTECOUNTS, STRIPOFFSETS, TILEBYTECOUNTS, TILEOFFSETS

from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import counted, some
from fastmetrics.io import checksums
from fastmetrics.io.roles import report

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


def list_files(folder: Path, suffixes: Collection[str], kind: str, ending: str = "") -> list[Path]:
    """The files with these suffixes whose stems have this `ending`, at any depth, in order.

    Hidden ones are left out, and links are followed.
    """

    def walk(directory: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        if (real := directory.resolve()) in ancestors:
            return
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                yield from walk(Path(entry), ancestors | {real})
            elif split_name(entry.name)[1] in suffixes:
                yield Path(entry)

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if not (every := list(walk(folder, frozenset()))):
        raise InputError(f"the folder {folder} has no {kind} ({' '.join(sorted(suffixes))})")
    if not (found := [path for path in every if split_name(path.name)[0].endswith(ending)]):
        raise InputError(f"none of the {kind} in {folder} has a name that ends in {ending!r}")
    unused = f"unused: {len(every) - len(found):,} that do not end in {ending!r}" if len(found) < len(every) else ""
    report(folder, counted(len(found), kind.removesuffix("s")), _by_subfolder(folder, found), unused)
    return found


def split_name(name: str) -> tuple[str, str]:
    """A file's stem, and its suffix in lower case. ``.nii.gz`` is one suffix."""
    suffix = ".nii.gz" if name.lower().endswith(".nii.gz") else os.path.splitext(name)[1].lower()
    return name[: len(name) - len(suffix)], suffix


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _by_subfolder(folder: Path, files: list[Path]) -> str:
    """Some tools read only a folder's own files, so it matters how many lie deeper."""
    depth = len(folder.parts)
    counts = Counter(file.parts[depth] for file in files if len(file.parts) > depth + 1)
    listed = some([f"{name} ({count:,})" for name, count in counts.items()])
    return f"{counts.total():,} of them in subfolders: {listed}" if counts else ""


@contextmanager
def opened(source: Path | BytesIO, name: str = "") -> Iterator[Any]:
    try:
        Image.init()
        with Image.open(_in_memory_if_png(source), formats=[kind for kind in FORMATS if kind in Image.OPEN]) as image:
            if image.format == "BMP" and image.mode == "1" and _bmp_depth(source) > 1:
                raise InputError("Pillow misreads a BMP of two colours with several bits a pixel; save it as PNG")
            _check(image)
            yield image
    except InputError as error:
        error.cause = f"cannot read the image {name or source}: {error.cause}"
        raise
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        reason = "it is not in a known format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"cannot read the image {name or source}: {reason}") from error


def _in_memory_if_png(source: Path | BytesIO) -> Path | BytesIO:
    """Its bytes are needed twice, and one read lets go of Python's lock less often than Pillow's many."""
    if isinstance(source, BytesIO) or source.suffix.lower() != ".png":
        return source
    with open(source, "rb", buffering=0) as stream:
        return BytesIO(stream.readall())


def _check(image: Any) -> None:
    """Pillow seeks to its pixels when it loads them, so the file may be read meanwhile."""
    if image.format == "PNG":
        image.fp.seek(0)
        checksums.check_png(image.fp.read())
    elif image.format == "TIFF":
        for _ in ImageSequence.Iterator(image):
            if image.info.get("compression") in {"tiff_deflate", "tiff_adobe_deflate"}:
                tags = (TILEOFFSETS, TILEBYTECOUNTS) if TILEOFFSETS in image.tag_v2 else (STRIPOFFSETS, STRIPBYTECOUNTS)
                checksums.check_deflated(image.fp, zip(*(image.tag_v2.get(tag, ()) for tag in tags), strict=False))
        image.seek(0)


def has_deep_colours(image: Any) -> bool:
    """Before it is loaded: whether it has several channels of 16 bits, of which Pillow keeps the high bytes."""
    return image.mode in {"RGB", "RGBA"} and ";16" in stored_mode(image) and image.format != "BMP"


def stored_mode(image: Any) -> str:
    """Before it is loaded: Pillow's name for how the file packs its pixels."""
    arguments = image.tile[0].args if getattr(image, "tile", None) else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def deep_colours(source: Path | BytesIO) -> NDArray[np.uint16]:
    """Of an image that `has_deep_colours`. Told the opposite byte order, Pillow gives the low bytes."""
    with Image.open(source, formats=["PNG", "TIFF"]) as high, Image.open(source, formats=["PNG", "TIFF"]) as low:
        if (
            high.format != "PNG"
            or not (mode := stored_mode(high)).startswith("RGB")
            or getattr(high, "n_frames", 1) > 1
        ):
            raise InputError("it has several channels of 16 bits, of which Pillow reads only 8; save it as grey")
        low.tile = [tile._replace(args=mode.replace("16B", "16L")) for tile in low.tile]
        return np.asarray(high).astype(np.uint16) << 8 | np.asarray(low)


def _bmp_depth(source: Path | BytesIO) -> int:
    with BytesIO(source.getvalue()) if isinstance(source, BytesIO) else source.open("rb") as stream:
        header = stream.read(30)
    return header[24 if header[14] == 12 else 28]  # the oldest header is 12 bytes long


def read_rgb(source: Path | BytesIO, name: str = "") -> Rgb:
    with opened(source, name) as image:
        is_deep = has_deep_colours(image)
        pixels = rgb_of(image)
        return _high_bytes(deep_colours(source)[..., :3]) if is_deep and not pixels.any() else pixels


def _high_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    if 0 < (largest := values.max(initial=0)) <= 255:
        raise InputError(
            f"the image has 16 bits, but no value above {largest}, so it would be all black; save it with 8 bits"
        )
    return (values.clip(0, 65535) >> 8).astype(np.uint8)


def rgb_of(image: Any) -> Rgb:
    """Grey is repeated and alpha dropped, as in the tools whose numbers these must match."""
    if image.mode == "F":
        raise InputError("the image's pixels are floats, whose range is unknown")
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8
        return np.repeat(_high_bytes(np.asarray(image))[..., None], 3, axis=2)
    return np.array((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))


def in_parallel(work: Callable[[Item], Made], items: Iterable[Item], threads: int, ahead: int = 0) -> Iterator[Made]:
    """`map` on threads, in order, and only a little ahead of the consumer so that memory stays level."""
    pool = ThreadPoolExecutor(threads)
    started = deque[Future[Made]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > max(2 * threads, ahead):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
