"""Folders of generated pictures, for the cases that run a network."""

import atexit
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image


def picture_folder(count: int, seed: int = 0) -> Path:
    """A scratch folder with `count` smooth 256 x 256 PNG files in ``images``."""
    folder, rng = Path(tempfile.mkdtemp()), np.random.default_rng(seed)
    atexit.register(shutil.rmtree, folder)
    (folder / "images").mkdir()
    for number in range(count):
        coarse = Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8))
        coarse.resize((256, 256), Image.Resampling.BICUBIC).save(folder / f"images/{number:04}.png")
    return folder
