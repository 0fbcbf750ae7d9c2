"""R-precision with the images spread across ranks."""

from dataclasses import replace
from typing import Any

from fastmetrics.core import arrays, ranking
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import start
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Processes
from fastmetrics.distributed.shards import Shard, embedding_rows, fingerprint
from fastmetrics.rprecision import from_embeddings
from fastmetrics.rprecision.formulas import Options, RPrecisionResult, summarise
from fastmetrics.rprecision.pool import Pool, require_pairs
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
        images = embedding_rows(processes, images, "images", execution)
        texts = embedding_rows(processes, texts, "texts", execution)
        shard = Shard.of(processes, len(images), indices, "indices")
        options.require(shard.total)
        if true_text is None:
            require_pairs(shard.total, len(texts))
        true = shard.numbers if true_text is None else arrays.integers(true_text, "true_text")
        if true_text is not None and true.shape != (len(images),):
            raise ValueError(f"true_text must have one row number for each of this rank's {len(images):,} images")
        pool = Pool.of(len(shard.numbers), len(texts), true if true_text is None else true[shard.rows], groups)
        with start("Ranking", texts, **execution) as (backend, run):
            scores = ranking.embeddings(backend, run, images[shard.rows], texts, NAMES, "cosine")
            processes.agree(texts_and_groups=fingerprint([scores.items, *pool.own]))
            hits, tied = score_images(backend, run, scores, replace(pool, indices=shard.numbers), options)
        hits, tied, true = map(shard.in_input_order, (hits, tied, pool.true_text))
        return summarise(hits, tied, true, options)
