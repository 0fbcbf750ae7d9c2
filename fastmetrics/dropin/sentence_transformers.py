"""sentence-transformers' ``InformationRetrievalEvaluator``."""

from typing import Any

import numpy as np
from scipy import sparse
from sentence_transformers import SentenceTransformer, SimilarityFunction, util
from sentence_transformers.sentence_transformer import evaluation

from fastmetrics import recsys
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.primitives.run import spans

__all__ = ["InformationRetrievalEvaluator"]

METRICS: dict[Any, Any] = {util.cos_sim: "cosine", util.dot_score: "dot", util.euclidean_sim: "euclidean"}
FIELDS = {
    "accuracy@k": ("hit_rate", "accuracy_at_k"),
    "precision@k": ("precision", "precision_recall_at_k"),
    "recall@k": ("recall", "precision_recall_at_k"),
    "ndcg@k": ("ndcg", "ndcg_at_k"),
    "mrr@k": ("mrr", "mrr_at_k"),
    "map@k": ("map", "map_at_k"),
}
"""By the host's key: our metric, and the host's list of cutoffs for it."""


class InformationRetrievalEvaluator(evaluation.InformationRetrievalEvaluator):
    """As the class of this name, with its arguments. It encodes and searches one chunk of the corpus at a time.

    The scores may be cosine, dot or Euclidean. Other ``score_functions`` and ``write_predictions`` are not supported.

    Attributes
    ----------
    results : dict
        By the name of each score function: the `RecsysResult` of the latest call, for intervals and comparisons.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        if self.write_predictions:
            raise InputError("write_predictions is not supported; for the lists, use fm.recsys.top_k")
        self.results: dict[str, recsys.RecsysResult] = {}

    def compute_all_metrics(
        self, model: Any, corpus_model: Any = None, corpus_embeddings: Any = None, output_path: str | None = None
    ) -> dict[str, Any]:
        """The host calls this. Of equal scores, the document with the lower id comes first."""
        metrics = {name: _metric_of(name, function) for name, function in self.score_functions.items()}
        if corpus_embeddings is not None and len(corpus_embeddings) != len(self.corpus):
            sizes = f"{len(corpus_embeddings):,} rows, and the corpus has {len(self.corpus):,} documents"
            raise InputError(f"corpus_embeddings has {sizes}")
        cutoffs = sorted({k for _, name in FIELDS.values() for k in getattr(self, name)})
        queries = self.embed_inputs(model, self.queries, "query", self.query_prompt_name, self.query_prompt)
        by_id = sorted(self.corpus_ids)
        numbers = dict(zip(by_id, range(len(by_id)), strict=True))
        best = {
            name: (np.zeros((len(queries), 0), np.int64), np.zeros((len(queries), 0))) for name in self.score_functions
        }
        for chunk in spans(len(by_id), self.corpus_chunk_size):
            if corpus_embeddings is None:
                encoder = model if corpus_model is None else corpus_model
                prompts = self.corpus_prompt_name, self.corpus_prompt
                documents = self.embed_inputs(encoder, self.corpus[chunk], "document", *prompts)
            else:
                documents = corpus_embeddings[chunk]
            own = np.array([numbers[name] for name in self.corpus_ids[chunk]])
            documents = documents[own.argsort()]
            for name, metric in metrics.items():
                places, scores = recsys.top_k(queries, documents, min(cutoffs[-1], len(own)), metric=metric)
                best[name] = _merged(best[name], (np.sort(own)[places], scores), cutoffs[-1])

        relevant = self._relevant(numbers)
        self.results = {
            name: recsys.from_lists(lists, relevant, k=cutoffs, map_denominator="min")
            for name, (lists, _) in best.items()
        }
        found = {name: self._as_the_hosts(result) for name, result in self.results.items()}
        for name in self.score_function_names:
            self.output_scores(found[name])
        return found

    compute_metrices = compute_all_metrics

    def _relevant(self, numbers: dict[Any, int]) -> Any:
        """queries x documents. One that the corpus lacks gets a further number, and so is missed."""
        pairs = [
            (row, numbers.setdefault(document, len(numbers)))
            for row, query in enumerate(self.queries_ids)
            for document in sorted(self.relevant_docs[query])
        ]
        return sparse.csr_array(
            (np.ones(len(pairs)), tuple(np.transpose(pairs))), (len(self.queries_ids), len(numbers))
        )

    def _as_the_hosts(self, result: recsys.RecsysResult) -> dict[str, dict[int, float]]:
        return {
            key: {k: getattr(result, ours)[k] for k in getattr(self, theirs)} for key, (ours, theirs) in FIELDS.items()
        }


def _metric_of(name: str, function: Any) -> Any:
    if getattr(function, "__func__", None) is SentenceTransformer.similarity:
        function = SimilarityFunction.to_similarity_fn(function.__self__.similarity_fn_name)
    if function not in METRICS:
        raise InputError(f"the score function {name!r} is not supported; use cosine, dot or euclidean")
    return METRICS[function]


def _merged(first: tuple[Ints, Floats], second: tuple[Ints, Floats], k: int) -> tuple[Ints, Floats]:
    """The best k of two lists. As a complex number, a score and its document sort together, in a merge of two runs."""
    keys = np.hstack([-scores + 1j * documents for documents, scores in (first, second)])
    keys.sort(axis=1, kind="stable")
    return keys.imag[:, :k].astype(np.int64), -keys.real[:, :k]
