"""CLIP, through transformers."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from PIL import Image

from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.core.options import PathLike
from fastmetrics.encoders import runtime
from fastmetrics.io.images import Rgb

TEXT_BATCH = 128
SPECIAL_TOKENS = 3
"""All that transformers puts in a tokenizer whose files it cannot find."""


class Clip:
    """An `rprecision.Encoder`, by Hugging Face name or from a folder. No code of the model's is run."""

    def __init__(self, model: PathLike, *, device: str | None = None) -> None:
        transformers = require("transformers", "clip", "CLIP")
        name = os.fspath(model)
        self._device = runtime.choose_device(device)
        self._model = runtime.load_pretrained(transformers.CLIPModel, name, "CLIP")
        try:
            self._processor = transformers.CLIPProcessor.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # as for the model
            raise InputError(f"cannot load {name} as a CLIP model: {error}") from error
        words = len(self._processor.tokenizer)
        rows = self._model.config.text_config.vocab_size
        if not SPECIAL_TOKENS < words <= rows:
            raise InputError(f"the vocabulary of {name} does not fit: it has {words:,} tokens, and the model {rows:,}")
        self._model.to(self._device)

    def prepare_image(self, image: Rgb) -> Any:
        return self._processor.image_processor(images=Image.fromarray(image), return_tensors="pt")["pixel_values"][0]

    def prepare_text(self, caption: str) -> str:
        return caption

    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[Any]:
        def network(pixels: Any) -> Any:
            return self._model.visual_projection(self._model.vision_model(pixel_values=pixels).pooler_output)

        return runtime.run_in_batches(network, prepared, self._device, batch_size)

    def encode_texts(self, prepared: list[str]) -> Iterator[Any]:
        """Captions are cut to the model's context."""
        context = self._model.config.text_config.max_position_embeddings
        for first in range(0, len(prepared), TEXT_BATCH):
            batch = prepared[first : first + TEXT_BATCH]
            tokens = self._processor.tokenizer(
                batch, padding=True, truncation=True, max_length=context, return_tensors="pt"
            )
            with runtime.exact_inference():
                inputs = {name: tokens[name].to(self._device) for name in ("input_ids", "attention_mask")}
                sentences = self._model.text_projection(self._model.text_model(**inputs).pooler_output).cpu()
            yield sentences
