import functools
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks.harness import HAS_VNNI, Case, Job, Rival, bare_product, one_read, scaled
from fastmetrics.cli import synthetic

TRAINED, UNTRAINED = synthetic.TRAINED_NOISE, np.inf


def market(scale: float, noise: float, distractors: int = 0) -> tuple[Any, Any, dict[str, Any]]:
    """Market-1501's own labels, without junk, where the data folder has them. The scale shrinks the queries."""
    rng, path = np.random.default_rng(0), Path(os.environ.get("FASTMETRICS_TEST_DATA", ""), "market1501/labels.npz")
    labels = dict(np.load(path)) if path.exists() else synthetic.market_labels(rng)
    kept = {
        "query": slice(scaled(3368, 1 if distractors else scale, 40) if scale else 40),
        "gallery": labels["gallery_ids"] != -1,
    }
    labels = {name: values[kept[name.partition("_")[0]]].astype(np.int64) for name, values in labels.items()}
    more = max(scaled(15913 + distractors, scale, 0) - 15913, 0) if distractors else 0
    labels |= {name: np.pad(labels[name], (0, more)) for name in ("gallery_ids", "gallery_cams")}
    query, gallery = synthetic.clustered_embeddings(rng, labels["query_ids"], labels["gallery_ids"], noise=noise)
    return query, gallery, labels


def ten_classes(scale: float) -> tuple[Any, Any, dict[str, Any]]:
    """The scale shrinks the gallery, and with it each query's matches."""
    rng, sizes = np.random.default_rng(0), (3368 if scale else 40, scaled(15913, scale, 2000))
    ids, cams = ([rng.integers(1, top, rows) for rows in sizes] for top in (11, 7))
    names = ("query_ids", "gallery_ids", "query_cams", "gallery_cams")
    query, gallery = synthetic.clustered_embeddings(rng, *ids, noise=3)
    return query, gallery, dict(zip(names, ids + cams, strict=True))


@functools.cache
def fast_reid() -> Any:
    """fast-reid's Cython evaluator, built from its wheel."""
    source = next(file for file in metadata.files("fastreid") or [] if file.name == "rank_cy.pyx").locate()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source, folder)
        env = os.environ | {"CFLAGS": f"-O3 -march=native -I{np.get_include()}"}
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "rank_cy.pyx"]
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
        sys.path.append(folder)
        return import_module("rank_cy").evaluate_cy


def first_queries(labels: dict[str, Any], count: int) -> dict[str, Any]:
    return {name: values[:count] if name.startswith("query") else values for name, values in labels.items()}


def peer_ap(distances: Any, labels: dict[str, Any]) -> Any:
    ordered = (labels[f"{side}_{kind}"] for kind in ("ids", "cams") for side in ("query", "gallery"))
    return fast_reid()(distances, *ordered, 50, False)[1]


def from_distances(query: Any, gallery: Any, labels: dict[str, Any]) -> Job:
    distances, some = 1 - query @ gallery.T, min(400, len(query))

    def reference() -> Any:
        return fm.reid.from_distances(distances[:some], **first_queries(labels, some), backend="reference").ap

    def peers() -> list[Rival]:
        fast_reid()
        sort = Rival("np.argsort alone", lambda: np.argsort(distances, axis=1)[0, 0], tolerance=np.inf)
        return [Rival("fast-reid", lambda: peer_ap(distances, labels), tolerance=1e-5), sort]

    ours = functools.partial(fm.reid.from_distances, distances, **labels)
    return Job(lambda: ours().ap, Rival("reference", reference, some / len(query)), one_read(distances), peers)


def from_embeddings(query: Any, gallery: Any, labels: dict[str, Any]) -> Job:
    large = len(gallery) > 20_000
    some, more = min(48 if large else 400, len(query)), min(100 if large else 3368, len(query))

    def reference() -> Any:
        return fm.reid.from_embeddings(query[:some], gallery, **first_queries(labels, some), backend="reference").ap

    def peers() -> list[Rival]:
        fast_reid()
        run = lambda: peer_ap(1 - query[:more] @ gallery.T, first_queries(labels, more))  # noqa: E731
        return [Rival("fast-reid", run, more / len(query), 1e-4)]

    ours = functools.partial(fm.reid.from_embeddings, query, gallery, **labels)
    floors = bare_product(query, gallery, 0.25 if large else 1)
    return Job(lambda: ours().ap, Rival("reference", reference, some / len(query)), floors, peers)


CASES = [
    Case(
        "reid-distances",
        "Re-ID, 3,368 x 15,913 distances",
        lambda scale: from_distances(*market(scale, TRAINED)),
        (("fast-reid", 60),),
    ),
    Case(
        "reid-distances-untrained",
        "Re-ID distances, untrained model",
        lambda scale: from_distances(*market(scale, UNTRAINED)),
        (("fast-reid", 40),),
    ),
    Case(
        "reid-distances-ten-classes",
        "Re-ID distances, 10 identities",
        lambda scale: from_distances(*ten_classes(scale)),
        (("np.argsort alone", 1),),
        check_scale=0.3,
    ),
    Case(
        "reid-embeddings",
        "Re-ID, 3,368 x 15,913 x 512",
        lambda scale: from_embeddings(*market(scale, TRAINED)),
        within_floor=1.5,
    ),
    Case(
        "reid-embeddings-untrained",
        "Re-ID embeddings, untrained model",
        lambda scale: from_embeddings(*market(scale, UNTRAINED)),
        within_floor=3,
    ),
    Case(
        "reid-embeddings-ten-classes",
        "Re-ID embeddings, 10 identities",
        lambda scale: from_embeddings(*ten_classes(scale)),
        check_scale=0.2,
    ),
    Case(
        "reid-large",
        "Re-ID, 3,368 x 515,913 x 512",
        lambda scale: from_embeddings(*market(scale, TRAINED, 500_000)),
        within_floor=0.5 if HAS_VNNI else 0.8,
        most_megabytes=300,
        check_scale=0.1,
    ),
]
