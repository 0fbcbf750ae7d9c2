"""The DAMSM encoders of AttnGAN, DM-GAN and DF-GAN, from the user's checkpoints."""

import pickle
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from fastmetrics.core import checks
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import PathLike
from fastmetrics.encoders import resizing, runtime
from fastmetrics.encoders.trunk import SIDE, Trunk
from fastmetrics.io.images import Rgb

TEXT_BATCH = 256
MAX_WORDS_BY_VOCABULARY = {5450: 25, 27297: 20}
"""By its size: birds, as AttnGAN and DM-GAN evaluate them, and COCO, as DM-GAN does."""
FEWEST_MAX_WORDS = 18
"""Their default, which training uses."""


class Damsm:
    """An `rprecision.Encoder`.

    `vocabulary` is the ``captions.pickle`` of the training run. A caption longer than `max_words` keeps an ordered
    subset of its words, drawn from its own text; the vocabularies of birds and COCO set a default for that.
    `align_corners` is True in DM-GAN and False in DF-GAN.
    """

    def __init__(
        self,
        image_checkpoint: PathLike,
        text_checkpoint: PathLike,
        vocabulary: PathLike,
        *,
        max_words: int | None = None,
        align_corners: bool = True,
        device: str | None = None,
    ) -> None:
        self._align_corners = align_corners
        self._device = runtime.choose_device(device)
        self._words = read_vocabulary(Path(vocabulary))
        self._max_words = MAX_WORDS_BY_VOCABULARY.get(len(self._words))
        if max_words is not None:
            self._max_words = checks.integer(max_words, "max_words", least=1)
        image_path, text_path = Path(image_checkpoint), Path(text_checkpoint)
        text_state = runtime.load_checkpoint(text_path)
        image_state = runtime.load_checkpoint(image_path)
        for name in ("encoder.weight", "rnn.weight_hh_l0"):
            if name not in text_state or text_state[name].ndim != 2:
                raise InputError(f"{text_path} is not a DAMSM text checkpoint: it has no matrix {name}")
        rows, word_width = text_state["encoder.weight"].shape
        hidden = text_state["rnn.weight_hh_l0"].shape[1]
        if rows != len(self._words) or not all(0 <= number < rows for number in self._words.values()):
            raise InputError(
                f"the vocabulary does not fit: {text_path} has {rows:,} embedding rows and {vocabulary} has "
                f"{len(self._words):,} words; use the captions.pickle that the checkpoint was trained with"
            )
        with torch.random.fork_rng(devices=[]):
            lstm = torch.nn.LSTM(word_width, hidden, batch_first=True, bidirectional=True)
            self._text = torch.nn.ModuleDict({"encoder": torch.nn.Embedding(rows, word_width), "rnn": lstm})
            head = torch.nn.ModuleDict({"emb_cnn_code": torch.nn.Linear(2048, 2 * hidden)})
        runtime.load_weights(self._text.to(self._device), text_state, text_path)
        runtime.load_weights(head, image_state, image_path)
        trunk = Trunk(image_state, image_path, 2048, fid_pools=False)
        self._image = torch.nn.Sequential(trunk, head["emb_cnn_code"]).to(self._device)

    def prepare_image(self, image: Rgb) -> Any:
        resized = resizing.bilinear(image, SIDE, SIDE, "corners" if self._align_corners else "half-pixel")
        return resizing.scaled(resized)

    def prepare_text(self, caption: str) -> list[int]:
        """Lower-cased runs of word characters, without non-ASCII ones; unknown words are dropped."""
        words = (word.encode("ascii", "ignore").decode() for word in re.findall(r"\w+", caption.lower()))
        tokens = [self._words[word] for word in words if word in self._words]
        if not tokens:
            raise InputError("it has no word of the vocabulary")
        if self._max_words is None and len(tokens) > FEWEST_MAX_WORDS:
            raise InputError(
                f"it has {len(tokens)} words, and the vocabulary is not that of birds or COCO",
                Fix("to say how many to keep, as WORDS_NUM in your evaluation's config does", max_words=...),
            )
        kept = random.Random(caption).sample(range(len(tokens)), min(len(tokens), self._max_words or len(tokens)))
        return [tokens[place] for place in sorted(kept)]

    def encode_images(self, prepared: Iterable[Any], batch_size: int | None) -> Iterator[Any]:
        return runtime.run_in_batches(self._image, prepared, self._device, batch_size)

    def encode_texts(self, prepared: list[list[int]]) -> Iterator[Any]:
        """The last forward state, then the last backward state, each over the caption's true length."""
        for first in range(0, len(prepared), TEXT_BATCH):
            batch = prepared[first : first + TEXT_BATCH]
            lengths = [len(tokens) for tokens in batch]
            with runtime.exact_inference():
                padded = torch.tensor(
                    [tokens + [0] * (max(lengths) - len(tokens)) for tokens in batch], device=self._device
                )
                words = self._text["encoder"](padded)
                packed = torch.nn.utils.rnn.pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
                sentences = torch.cat(list(self._text["rnn"](packed)[1][0]), dim=1).cpu()
            yield sentences


class _PlainUnpickler(pickle.Unpickler):
    """Lists, dicts, numbers and strings need no import, so refusing every import leaves exactly those."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only plain containers are loaded")


def read_vocabulary(path: Path) -> dict[str, int]:
    """The word-to-index dict of ``[train ids, test ids, index-to-word, word-to-index]``."""
    with path.open("rb") as stream:
        try:
            content = _PlainUnpickler(stream, encoding="latin1").load()
        except Exception as error:  # a damaged pickle raises almost anything
            raise InputError(f"cannot read the vocabulary {path}: {error}") from error
    words = content[3] if isinstance(content, list | tuple) and len(content) == 4 else None
    if not isinstance(words, dict) or not all(
        isinstance(word, str) and isinstance(index, int) for word, index in words.items()
    ):
        raise InputError(f"{path} is not a captions.pickle: a list of four, whose last maps words to indices")
    return words
