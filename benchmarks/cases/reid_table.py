"""What a Re-ID paper reports beside plain mAP: re-ranking, protocols and verification."""

import functools
import runpy
from importlib import metadata
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks.cases.reid import TRAINED, fast_reid, first_queries, market, peer_ap
from benchmarks.harness import Case, Job, Rival, bare_product, scaled
from fastmetrics.cli import synthetic

RERANK = fm.reid.KReciprocal()
FAR = 1e-6, 1e-5, 1e-4, 1e-3, 1e-2


def clustered(sizes: tuple[int, ...], identities: int, scale: float) -> tuple[list[Any], list[Any]]:
    """The rows and the ids of each set. Work is a matter of pairs, so each size shrinks by the root of the scale."""
    rng, share = np.random.default_rng(0), scale**0.5
    ids = [rng.integers(1, scaled(identities, share, 20), scaled(size, share, 200)) for size in sizes]
    return synthetic.clustered_embeddings(rng, *ids), ids


def peer_re_ranking() -> Any:
    """fast-reid's, from its wheel. The file needs only NumPy."""
    source = next(file for file in metadata.files("fastreid") or [] if file.name == "rerank.py")
    return runpy.run_path(str(source.locate()))["re_ranking"]


def reranked_market(scale: float) -> Job:
    """The scale shrinks the number of identities, and below 1 it leaves out the distractors."""
    query, gallery, labels = market(1, TRAINED)
    last_id = np.quantile(labels["query_ids"], max(scale**0.5, 0.02))
    kept = {
        "query": labels["query_ids"] <= last_id,
        "gallery": (labels["gallery_ids"] <= last_id) & ((labels["gallery_ids"] > 0) | (scale == 1)),
    }
    query, gallery = query[kept["query"]], gallery[kept["gallery"]]
    labels = {name: values[kept[name.partition("_")[0]]] for name, values in labels.items()}

    def peers() -> list[Rival]:
        re_ranking = peer_re_ranking()
        fast_reid()

        def run() -> Any:
            pairs = (query, gallery), (query, query), (gallery, gallery)
            return peer_ap(re_ranking(*(np.sqrt(np.maximum(2 - 2 * (a @ b.T), 0)) for a, b in pairs)), labels)

        return [Rival("fast-reid", run, tolerance=1e-4)]

    pooled = np.vstack([query, gallery])
    ours = functools.partial(fm.reid.from_embeddings, query, gallery, **labels, rerank=RERANK)
    return Job(lambda: ours().ap, None, bare_product(pooled, pooled, 0.5), peers)


def reranked_msmt(scale: float) -> Job:
    sides, ids = clustered((11_659, 82_161), 3060, scale)
    pooled = np.vstack(sides)
    ours = functools.partial(fm.reid.from_embeddings, *sides, *ids, rerank=RERANK)
    return Job(lambda: ours().ap, None, bare_product(pooled, pooled, 0.05))


def with_exclusion(scale: float) -> Job:
    query, gallery, labels = market(scale, TRAINED)
    rng = np.random.default_rng(0)
    clothes = rng.integers(0, 3, len(query)), rng.integers(0, 3, len(gallery))
    some = min(400, len(query))

    def reference() -> Any:
        options = {"exclude_same": {"clothes": (clothes[0][:some], clothes[1])}, "backend": "reference"}
        return fm.reid.from_embeddings(query[:some], gallery, **first_queries(labels, some), **options).ap

    plain = functools.partial(fm.reid.from_embeddings, query, gallery, **labels)
    return Job(
        lambda: plain(exclude_same={"clothes": clothes}).ap,
        Rival("reference", reference, some / len(query)),
        [Rival("the time without", plain)],
    )


def verified_market(scale: float) -> Job:
    query, gallery, labels = market(scale, TRAINED)

    def tar(**options: Any) -> Any:
        return [*fm.verification.from_embeddings(query, gallery, **labels, far=FAR, **options).tar.values()]

    return Job(tar, Rival("reference", lambda: tar(backend="reference")), bare_product(query, gallery))


def all_pairs(scale: float) -> Job:
    (rows,), (ids,) = clustered((100_000,), 5000, scale)
    ours = functools.partial(fm.verification.all_pairs, rows, ids, far=FAR)
    return Job(lambda: [*ours().tar.values()], None, bare_product(rows, rows, 0.05))


CASES = [
    Case("rerank", "Re-ranked mAP, 3,368 x 15,913 x 512", reranked_market, (("fast-reid", 80),), most_megabytes=300),
    Case(
        "rerank-large",
        "Re-ranked mAP, 11,659 x 82,161 x 512",
        reranked_msmt,
        within_floor=0.5,
        most_megabytes=600,
        check_scale=0.05,
    ),
    Case("exclusion", "Re-ID, 3,368 x 15,913 x 512, with an exclusion", with_exclusion, within_floor=1.1),
    Case("verification", "TAR at five FARs, 3,368 x 15,913 x 512", verified_market, within_floor=1),
    Case(
        "verification-all-pairs",
        "TAR over all pairs of 100,000 x 512",
        all_pairs,
        within_floor=0.5,
        most_megabytes=300,
        check_scale=0.05,
    ),
]
