"""R-precision with the images spread across ranks."""

from dataclasses import replace
from typing import Any

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.dispatch.shards import Shard, embedding_rows, fingerprint
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Processes
from fastmetrics.primitives.run import Run
from fastmetrics.rprecision import from_embeddings
from fastmetrics.rprecision.formulas import Options, RPrecisionResult, summarise
from fastmetrics.rprecision.pool import CaptionPool, require_pairs
from fastmetrics.rprecision.scoring import NAMES, score_images


def rprecision(
    images: ArrayLike, texts: ArrayLike, *, indices: ArrayLike | None = None, group: Any = None, **keywords: Any
) -> RPrecisionResult:
    """`fm.rprecision.from_embeddings`, with its keywords; ``seed=None`` gives `fm.rprecision.expected`.

    Each rank passes its own images and their ``true_text``, and all the texts and ``groups``. `indices` are the
    images' numbers in the data set, or a mask of those to keep.
    """
    with Processes(group).together() as processes:
        chosen, execution = split_keywords(from_embeddings, keywords)
        true_text, groups = chosen.pop("true_text"), chosen.pop("groups")
        options = Options(**chosen)
        processes.agree(true_text=true_text is not None, **settings_of(options, execution))

        def rank(backend: Backend, run: Run) -> RPrecisionResult:
            own_images = embedding_rows(processes, images, "images")
            all_texts = embedding_rows(processes, texts, "texts")
            shard = Shard.of(processes, len(own_images), indices, "indices")
            options.require(shard.total)
            true = _true_texts(shard, true_text, len(own_images), len(all_texts))
            pool = CaptionPool.of(len(shard.numbers), len(all_texts), true, groups)
            scores = ranking.embeddings(backend, run, own_images[shard.rows], all_texts, NAMES, "cosine")
            processes.agree(texts_and_groups=fingerprint([scores.items, *pool.own]))
            hits, tied = score_images(backend, run, scores, replace(pool, indices=shard.numbers), options)
            hits, tied, true = map(shard.in_input_order, (hits, tied, pool.true_text))
            return summarise(hits, tied, true, options)

        return dispatch.call("Ranking", texts, rank, execution, processes)


def _true_texts(shard: Shard, true_text: ArrayLike | None, images: int, texts: int) -> Ints:
    """Of those of this rank's `images` that count."""
    if true_text is None:
        require_pairs(shard.total, texts)
        return shard.numbers
    true = arrays.integers(true_text, "true_text")
    if true.shape != (images,):
        raise InputError(f"true_text must have one row number for each of this rank's {images:,} images")
    return true[shard.rows]
