"""Recommender metrics for batches of users."""

from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.recsys.formulas import PerUser, summarise
from fastmetrics.recsys.matrices import score_matrix
from fastmetrics.recsys.options import CatalogueKeywords, Gain, Options
from fastmetrics.recsys.reading.description import Columns
from fastmetrics.recsys.reading.sources import Sources
from fastmetrics.recsys.result import MEANS, RecsysResult
from fastmetrics.results import released
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.states import State, saved_array, saved_if_known


class _Batch(NamedTuple):
    per_user: PerUser
    gain: Gain | None
    items: int | None


@documented()
class Accumulator(BaseAccumulator):
    """`from_scores` for batches of users. It keeps each user's values, and never their scores.

    Examples
    --------
    >>> accumulator = fm.recsys.Accumulator(k=1)
    >>> accumulator.update([[0.9, 0.1, 0.5]], test=[[0]])
    >>> accumulator.update([[0.9, 0.1, 0.5]], test=[[2]])
    >>> accumulator.compute().hit_rate
    {1: 0.5}
    """

    RESULT = RecsysResult
    STATE_VERSION = 2
    OLD_DEFAULTS: ClassVar[dict[str, Any]] = {"ties": "index", "gain": "binary"}

    def __init__(self, **keywords: Unpack[CatalogueKeywords]) -> None:
        self._options, execution = Options.from_keywords(keywords)
        chosen = [name for name, value in keywords.items() if value is not None]
        super().__init__(vars(self._options), self._options.settings(), execution, chosen)

    def _clear(self) -> None:
        self._batches: list[_Batch] = []

    def update(
        self,
        scores: ArrayLike,
        test: ArrayLike,
        train: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        columns: Columns | None = None,
    ) -> None:
        """Add a batch: its users x items `scores`, and the same users' rows of `test` and `train`."""
        sources, _ = Sources.of({"columns": columns})
        scored = score_matrix(scores, test, train, mask, sources, self._options, self._execution)
        self._add([_Batch(scored.per_user, scored.options.gain, scored.left_out.catalogue)])

    def compute(self) -> RecsysResult:
        """The result of all the batches so far."""
        self._require_whole()
        return summarise(self._joined(), self._options.with_gain(self._gain or "binary"), items=self._items)

    def _absorb(self, other: Self) -> None:
        self._add(other._batches[:])

    def _add(self, batches: list[_Batch]) -> None:
        batches = [batch for batch in batches if len(batch.per_user.relevant)]
        if len({batch.gain for batch in [*self._batches[:1], *batches]}) > 1:
            raise InputError("some batches have grades in a dict and some do not; pass gain= to say how grades count")
        self._batches.extend(batches)

    @property
    def _gain(self) -> Gain | None:
        return self._batches[0].gain if self._batches else None

    @property
    def _items(self) -> int | None:
        """Batches of sampled candidates may differ in their number."""
        counts = {batch.items for batch in self._batches}
        return counts.pop() if len(counts) == 1 else None

    def _depends_on_defaults(self) -> bool:
        tied = self._joined().tied
        return tied is None or bool(tied.any()) or self._gain == "linear"

    def _joined(self) -> PerUser:
        return PerUser.joined((batch.per_user for batch in self._batches), self._options)

    def _state(self) -> State:
        return self._joined()._asdict() | {"gain": self._gain, "items": self._items}

    def _restore(self, state: State) -> None:
        cutoffs = len(self._options.k)
        if state["format_version"] == 1:
            state = released.recsys_state_of_version_1(state, self._options.gain)
        relevant = saved_array(state, "relevant", np.int64, (None,))
        users = len(relevant)
        per_user = PerUser(
            means=saved_array(state, "means", np.float64, (len(MEANS), cutoffs, users)),
            hits=saved_array(state, "hits", np.float64, (cutoffs, users)),
            relevant=relevant,
            auc=saved_array(state, "auc", np.float64, (users,)),
            tied=saved_if_known(state, "tied", np.bool_, (users,)),
            keys=saved_if_known(state, "keys", np.int64, (users,)),
        )
        self._add([_Batch(per_user, state["gain"], state["items"])])
