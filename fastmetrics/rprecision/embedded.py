"""Embeddings together with which captions belong to which images, and their file."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import PathLike
from fastmetrics.io import storage
from fastmetrics.rprecision.evaluation import draw_from, evaluate, evaluate_listed
from fastmetrics.rprecision.options import DrawKeywords, Keywords, Options
from fastmetrics.rprecision.pool import CaptionPool
from fastmetrics.rprecision.result import RPrecisionResult


@dataclass(frozen=True, repr=False, eq=False)
class Embedded:
    """Embeddings of images and captions, to save or to evaluate. The first four fields are as in `from_embeddings`.

    Examples
    --------
    >>> texts = np.random.default_rng(0).normal(size=(200, 16))
    >>> fm.rprecision.Embedded(texts, texts).save("embeddings.npz")
    >>> fm.rprecision.Embedded.load("embeddings.npz").evaluate().flat()
    {'score': 1.0, 'expected': 1.0}
    """

    images: ArrayLike
    """One embedding a row."""
    texts: ArrayLike
    """One embedding a row."""
    true_text: ArrayLike | None = None
    """For each image, the row of its caption."""
    groups: ArrayLike | None = None
    """Each caption's class or source image."""
    image_groups: ArrayLike | None = None
    """With `group_captions`, this stands in for `groups` where groups share captions: each image's group number."""
    group_captions: ArrayLike | None = None
    """n x 2: a group's number, and a caption that is never a wrong one for its images."""
    candidates: ArrayLike | None = None
    """images x candidates, if they are given and not drawn."""

    @classmethod
    def load(cls, path: PathLike, *, keys: Mapping[str, str | None] | None = None) -> "Embedded":
        """Read a file with ``images``, ``texts`` and any of the other fields. `keys` maps fields to other names."""
        from fastmetrics.rprecision.reading.embedded import read_embedded

        return cls(**read_embedded(Path(path), keys or {}))

    def save(self, path: PathLike) -> None:
        """Write an ``.npz`` file that `load` and `from_files` read."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        with storage.whole_file(path) as stream:
            np.savez(
                stream,
                allow_pickle=False,
                **{name: arrays.to_host(arrays.view(value, name, host=True)) for name, value in given.items()},
            )

    @documented()
    def evaluate(self, **keywords: Unpack[Keywords]) -> RPrecisionResult:
        """As `from_embeddings`, or `from_candidates` if those are given, with the result's ``expected`` filled in."""
        options, execution = Options.from_keywords(keywords)
        pool = self.pool()
        if self.candidates is None:
            result = evaluate(self.images, self.texts, pool, options, execution)
        else:
            result = evaluate_listed(self.images, self.texts, self.candidates, options, execution)
            count = result.settings["candidates"]
            options = options.replaced(candidates=count, replace=options.replace or pool.eligible.min() < count - 1)
        exact = result  # if nothing was drawn, the score is its own expectation
        if options.candidates is not None:
            exact = evaluate(self.images, self.texts, pool, options.replaced(seed=None), execution)
        return dataclasses.replace(result, expected=exact.score, captions=pool.captions)

    @documented()
    def drawn(self, **keywords: Unpack[DrawKeywords]) -> Ints:
        """The images x candidates that `evaluate` uses."""
        if self.candidates is not None:
            return arrays.integers(self.candidates, "candidates")
        return draw_from(self.pool(), *Options.from_keywords(keywords, DrawKeywords))

    def pool(self) -> CaptionPool:
        images = _rows(self.images, "images")
        texts = _rows(self.texts, "texts")
        true_text = self.true_text
        if self.candidates is not None:
            true_text = arrays.integers(self.candidates, "candidates", axes="images x candidates")[:, :1].ravel()
        if self.image_groups is None and self.group_captions is None:
            return CaptionPool.of(images, texts, true_text, self.groups)
        if self.groups is not None or any(
            field is None for field in (true_text, self.image_groups, self.group_captions)
        ):
            raise InputError("image_groups, group_captions and true_text go together, and without groups")
        return CaptionPool.of_memberships(texts, true_text, self.image_groups, self.group_captions)


def _rows(embeddings: ArrayLike, name: str) -> int:
    """The number of rows, without moving them between devices."""
    is_table = getattr(embeddings, "ndim", None) == 2 and not arrays.is_sparse(embeddings)
    return len(embeddings if is_table else arrays.numbers(embeddings, name, axes="rows x width", host=True))
