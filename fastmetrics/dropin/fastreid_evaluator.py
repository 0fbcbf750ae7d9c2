"""fast-reid's ``ReidEvaluator``, without its matrix of distances."""

import sys
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastmetrics import reid
from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.reid.expansion import expand


@dataclass(frozen=True)
class _TheirReranking(reid.KReciprocal):
    """fast-reid's evaluator counts a row among its own K1 neighbours, so `k1` is one less. It scales no distance."""

    SCALES_DISTANCES: ClassVar[bool] = False

    @property
    def half(self) -> int:
        return round((self.k1 + 1) / 2)


class ReidEvaluator:
    """As fast-reid's class of this name. It holds the features once, and no matrix of distances.

    Parameters
    ----------
    cfg : CfgNode
        ``TEST.METRIC``, ``TEST.AQE`` and ``TEST.RERANK`` are used. ``TEST.ROC`` is not supported.
    num_query : int
        The first so many rows are the queries.
    output_dir : str, optional
        It has no effect, as in fast-reid.

    Attributes
    ----------
    result : ReidResult
        Of the latest `evaluate`, for intervals and comparisons.
    """

    def __init__(self, cfg: Any, num_query: int, output_dir: str | None = None) -> None:
        if cfg.TEST.ROC.ENABLED:
            raise InputError("TEST.ROC is not supported; for TAR at FAR, use fm.verification.from_embeddings")
        if cfg.TEST.METRIC not in {"cosine", "euclidean"}:
            raise InputError(f"TEST.METRIC {cfg.TEST.METRIC!r} is not supported; use cosine or euclidean")
        self.cfg = cfg
        self.result: reid.ReidResult | None = None
        self._queries = checks.integer(num_query, "num_query", least=1)
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._values = np.zeros(0, np.float32)
        self._width = 0
        self._rows = 0
        self._labels = [np.zeros((2, 0), np.int64)]

    def process(self, inputs: Mapping[str, ArrayLike], outputs: ArrayLike) -> None:
        """Add a batch of features, with the ``targets`` and ``camids`` of its `inputs`."""
        rows = arrays.to_host(arrays.numbers(outputs, "outputs", axes="rows x width", host=True))
        labels = [arrays.integers(inputs[name], name) for name in ("targets", "camids")]
        if any(each.shape != (len(rows),) for each in labels) or self._width not in {0, rows.shape[1]}:
            raise InputError(f"outputs of shape {rows.shape} do not go with their labels, or with earlier batches")
        first = self._rows * self._width
        if first + rows.size > len(self._values):  # growing in place spares the copy that joining batches makes
            self._values.resize(first + rows.size + first // 16, refcheck=False)
        self._values[first : first + rows.size] = rows.reshape(-1)
        self._width, self._rows = rows.shape[1], self._rows + len(rows)
        self._labels.append(np.array(labels))

    def evaluate(self) -> dict[str, float]:
        """The values, as percentages. On several processes, only the first gets them."""
        if (gathered := self._gathered()) is None:
            return {}
        features, (ids, cams) = gathered
        test, cut = self.cfg.TEST, self._queries
        if cut >= len(features):
            raise InputError(f"num_query is {cut:,}, but there are only {len(features):,} rows; no gallery is left")
        query, gallery = features[:cut], features[cut:]
        for _ in range(test.AQE.QE_TIME if test.AQE.ENABLED else 0):
            query, gallery = expand(query, gallery, test.AQE.QE_K, test.AQE.ALPHA, {}, of_units=False)
        rerank = None
        if test.RERANK.ENABLED:
            neighbours = checks.integer(test.RERANK.K1, "TEST.RERANK.K1", least=2)
            rerank = _TheirReranking(neighbours - 1, min(test.RERANK.K2, neighbours), test.RERANK.LAMBDA)
        labels = ids[:cut], ids[cut:], cams[:cut], cams[cut:]
        result = reid.from_embeddings(
            query, gallery, *labels, metric=test.METRIC, rerank=rerank, junk_id=None, ties="index"
        )
        self.result = result
        values = {f"Rank-{rank}": result.cmc[rank - 1] for rank in (1, 5, 10)}
        values |= {"mAP": result.map, "mINP": result.minp, "metric": (result.map + result.cmc[0]) / 2}
        return OrderedDict((name, 100 * float(value)) for name, value in values.items())

    def _gathered(self) -> tuple[Any, Any] | None:
        """The features and labels of all the processes, in their order. None for all but the first."""
        own = self._values[: self._rows * self._width].reshape(self._rows, self._width), np.hstack(self._labels)
        distributed = sys.modules.get("torch.distributed")
        if not (distributed and distributed.is_available() and distributed.is_initialized()):
            return own
        everyones: Any = None if distributed.get_rank() else [None] * distributed.get_world_size()
        distributed.gather_object(own, everyones)
        if everyones is None:
            return None
        features, labels = zip(*(each for each in everyones if len(each[0])), strict=True)
        return np.concatenate(features), np.hstack(labels)
