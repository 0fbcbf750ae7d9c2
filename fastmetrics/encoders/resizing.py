"""How each FID tool resizes and scales an image. They differ enough to move FID, so each is a preset."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from fastmetrics.encoders.trunk import SIDE
from fastmetrics.files.images import Rgb


def prepare(image: Rgb, preset: str) -> Any:
    """3 x 299 x 299, in about -1..1."""
    resized = RESIZERS[preset](image, SIDE, SIDE)
    return resized / 127.5 - 1 if preset == "pytorch-fid" else (resized - 128) / 128


def bilinear(image: Rgb, height: int, width: int, align_corners: bool = False) -> Any:
    """Half-pixel centres, without antialiasing."""
    pixels = torch.tensor(image, dtype=torch.float32).permute(2, 0, 1)[None]
    return functional.interpolate(pixels, (height, width), mode="bilinear", align_corners=align_corners)[0]


def legacy_bilinear(image: Rgb, height: int, width: int) -> Any:
    """TensorFlow 1's: output pixel i comes from ``i * in / out``, with no half-pixel shift."""
    pixels = np.asarray(image, np.float32).transpose(2, 0, 1)
    for axis, length in ((2, width), (1, height)):
        source = np.arange(length, dtype=np.float32) * np.float32(pixels.shape[axis] / length)
        before = source.astype(np.int64)
        first, second = (pixels.take(places, axis, mode="clip") for places in (before, before + 1))
        share = (source - np.floor(source)).reshape((-1,) + (1,) * (2 - axis))
        pixels = first + (second - first) * share
    return torch.from_numpy(pixels)


def clean_bicubic(image: Rgb, height: int, width: int) -> Any:
    """Pillow's antialiased bicubic on float channels, clipped and not rounded."""
    channels = (Image.fromarray(image[..., channel].astype(np.float32)) for channel in range(3))
    resized = [np.asarray(channel.resize((width, height), Image.Resampling.BICUBIC)) for channel in channels]
    return torch.from_numpy(np.stack(resized).clip(0, 255))


RESIZERS: dict[str, Any] = {"pytorch-fid": bilinear, "tensorflow": legacy_bilinear, "clean": clean_bicubic}
