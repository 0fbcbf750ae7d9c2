"""DINOv2, through transformers, with the preprocessing of dgm-eval."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.encoders import runtime
from fastmetrics.io.images import Rgb

SIDE = 224
GRID_OFFSET = 0.1
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
"""ImageNet's."""


class Dinov2:
    """By Hugging Face name or from a folder. No code of the model's is run."""

    def __init__(self, name: str, device: str | None) -> None:
        transformers = require("transformers", "dinov2", "DINOv2")
        self._device = runtime.choose_device(device)
        self._model = runtime.load_pretrained(transformers.Dinov2Model, name, "DINOv2")
        if (kind := self._model.config.model_type) != "dinov2":
            raise InputError(f"{name} is a {kind} model, not a plain DINOv2 one")
        self.width = self._model.config.hidden_size
        self.weights_hash = _hash_of(self._model)
        _resize_positions(self._model)
        self._model.to(self._device)

    def prepare_image(self, image: Rgb) -> Any:
        """The whole image is squeezed into the square; nothing is cropped."""
        resized = Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        pixels = np.asarray(resized, np.float32) / np.float32(255)
        return ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)

    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[Any]:
        """The class token, after the last norm."""

        def network(pixels: Any) -> Any:
            return self._model(pixel_values=pixels).pooler_output

        return runtime.run_in_batches(network, prepared, self._device, batch_size)


def _resize_positions(model: Any) -> None:
    """As the authors' own code does, which dgm-eval runs. transformers leaves out its offset, and so is 2% off."""
    stored = model.embeddings.position_embeddings.detach()
    before = math.isqrt(stored.shape[1] - 1)
    after = SIDE // model.config.patch_size
    if before == after:
        return
    grid = stored[:, 1:].unflatten(1, (before, before)).permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(grid, scale_factor=(after + GRID_OFFSET) / before, mode="bicubic")
    positions = torch.cat([stored[:, :1], resized.flatten(2).transpose(1, 2)], dim=1)
    model.embeddings.position_embeddings = torch.nn.Parameter(positions, requires_grad=False)


def _hash_of(model: Any) -> str:
    """Of the values alone, in no order, so that it is the same from any folder and under any names of the layers."""
    digests = sorted(hashlib.sha256(each.detach().contiguous().numpy().data).digest() for each in model.parameters())
    return hashlib.sha256(b"".join(digests)).hexdigest()
