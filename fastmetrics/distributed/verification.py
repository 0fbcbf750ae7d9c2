"""Verification with the pairs shared out among ranks that each hold all the embeddings."""

from dataclasses import replace
from typing import Any

from fastmetrics import dispatch
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.identifiers import identifiers
from fastmetrics.dispatch import Backend
from fastmetrics.dispatch.shards import embedding_rows, fingerprint
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Processes
from fastmetrics.primitives.run import Run
from fastmetrics.reid.options import Options
from fastmetrics.verification import evaluation
from fastmetrics.verification.formulas import VerificationResult, rates


def verification(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    group: Any = None,
    **keywords: Any,
) -> VerificationResult:
    """`fm.verification.from_embeddings`, with its keywords. Every rank passes all of both sides."""
    labels = {
        "query_ids": query_ids,
        "gallery_ids": gallery_ids,
        "query_cams": query_cams,
        "gallery_cams": gallery_cams,
    }
    return _shared(group, {"query": query, "gallery": gallery}, labels, keywords)


def all_pairs(
    embeddings: ArrayLike, ids: ArrayLike, cams: ArrayLike | None = None, *, group: Any = None, **keywords: Any
) -> VerificationResult:
    """`fm.verification.all_pairs`, with its keywords. Every rank passes the whole set."""
    return _shared(group, {"embeddings": embeddings}, {"ids": ids, "cams": cams}, keywords)


def _shared(group: Any, named: dict[str, Any], given: dict[str, Any], keywords: dict[str, Any]) -> VerificationResult:
    with Processes(group).together() as processes:
        chosen, execution = split_keywords(evaluation.from_embeddings, keywords)
        far = rates(chosen["far"])
        options = Options.of_pairs(chosen["metric"], chosen["junk_id"], chosen["compare_ids"])
        options = replace(options, self_matches=chosen["self_matches"])

        def compare(backend: Backend, run: Run) -> VerificationResult:
            sides = tuple(embedding_rows(processes, value, name) for name, value in named.items())
            labels = tuple(
                None if value is None else identifiers(value, name, len(sides[-1 if "gallery" in name else 0]), "rows")
                for name, value in given.items()
            )
            processes.agree(far=far, data=fingerprint([*sides, *labels]), **settings_of(options, execution))
            return evaluation.evaluate(processes, sides, labels, far, options, backend, run)

        return dispatch.call("Comparing", next(iter(named.values())), compare, execution, processes)
