"""How each FID tool resizes and scales an image. They differ enough to move FID, so each is a preset.

This runs on the decoding threads, and so in NumPy: torch would start thread pools that spin against the network's.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fastmetrics.encoders.trunk import SIDE
from fastmetrics.io.images import Rgb

Pixels = NDArray[np.float32]
"""height x width x 3."""
Grid = Literal["half-pixel", "corners", "tensorflow"]


def prepare(image: Rgb, preset: str) -> Pixels:
    """3 x 299 x 299, in about -1..1."""
    return scaled(RESIZERS[preset](image, SIDE, SIDE), 127.5 if preset == "pytorch-fid" else 128)


def scaled(pixels: Pixels, middle: float = 127.5) -> Pixels:
    """``pixels / middle - 1`` in place, with the channels first."""
    pixels /= middle
    pixels -= 1
    return pixels.transpose(2, 0, 1)


def bilinear(image: Rgb, height: int, width: int, grid: Grid = "half-pixel") -> Pixels:
    """Without antialiasing. Positions are worked out in float32, as torch and TensorFlow do."""
    pixels: Any = image
    for axis, length in ((1, width), (0, height)):
        size = pixels.shape[axis]
        places = np.arange(length, dtype=np.float32)
        if grid == "half-pixel":
            source = np.maximum((places + 0.5) * np.float32(size / length) - 0.5, 0)
        else:
            source = places * np.float32((size - 1) / max(length - 1, 1) if grid == "corners" else size / length)
        before = source.astype(np.int64)
        share = source - np.floor(source)
        first, second = (pixels.take(chosen, axis, mode="clip") for chosen in (before, before + 1))
        pixels = second.astype(np.float32, copy=False)  # in place from here: fresh pages cost more than the sums
        pixels -= first
        pixels *= share.repeat(3).reshape(-1, 3) if axis else share[:, None, None]
        pixels += first
    return pixels


def clean_bicubic(image: Rgb, height: int, width: int) -> Pixels:
    """Pillow's antialiased bicubic on float channels, clipped and not rounded."""
    channels = (Image.fromarray(image[..., channel].astype(np.float32)) for channel in range(3))
    resized = [np.asarray(channel.resize((width, height), Image.Resampling.BICUBIC)) for channel in channels]
    return np.stack(resized, axis=2).clip(0, 255)


RESIZERS: dict[str, Any] = {
    "pytorch-fid": bilinear,
    "tensorflow": lambda image, height, width: bilinear(image, height, width, "tensorflow"),
    "clean": clean_bicubic,
}
