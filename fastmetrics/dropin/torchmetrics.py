"""Any accumulator as a ``torchmetrics.Metric``, for Lightning and `MetricCollection`."""

import inspect
import math
import warnings
from typing import Any, Literal

from fastmetrics import fid, generative
from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError, InputTypeError, UndefinedError
from fastmetrics.core.extras import require
from fastmetrics.core.messages import some
from fastmetrics.core.team import ALONE, Team
from fastmetrics.distributed.processes import Processes
from fastmetrics.dropin.padding import NumberedBatches
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.result import Result

torchmetrics = require("torchmetrics", "torchmetrics", "A torchmetrics.Metric")
torch = require("torch", "torchmetrics", "A torchmetrics.Metric")

Undefined = Literal["auto", "nan", "error"]
SANITY_BATCHES = 2
"""As many as Lightning's sanity check takes by default."""
STATE_KEY = "accumulator"
UNUSED_KEYWORDS = "dist_sync_fn", "dist_sync_on_step", "distributed_available_fn", "compute_on_cpu"


class Metric(torchmetrics.Metric):  # type: ignore[name-defined]
    """An accumulator as a ``torchmetrics.Metric``. `compute` gives the result's ``flat()`` as tensors, over all ranks.

    Parameters
    ----------
    accumulator : Accumulator
        Of any family. The metric works on a copy.
    prefix : str, optional
        Put before each name.
    value : str, optional
        Give only this one tensor, as ``self.log`` wants: ``"mean_iou"`` or ``"iou/road"``, for example.
    reference : Stats or Features, optional
        Of the real images. A FID accumulator needs it, and a generative one may have it.
    padded : bool, default True
        On several processes, a sampler repeats some samples as padding, so each batch needs its ``indices`` or a
        ``mask``. Pass False if there are no repeats.
    undefined : {'auto', 'nan', 'error'}, default 'auto'
        For batches that have no value, as when they hold only one class: NaN with a warning, or an error. With auto,
        it is NaN only where that may be Lightning's sanity check: at the first `compute`, or after at most 2 batches.
    **keywords
        Those of ``torchmetrics.Metric``.

    Examples
    --------
    >>> import torch
    >>> from fastmetrics.dropin.torchmetrics import Metric
    >>> metric = Metric(fm.confusion.Accumulator(2), value="accuracy")
    >>> metric.update(torch.tensor([0, 1, 1, 1]), torch.tensor([0, 0, 1, 1]))
    >>> metric.compute()
    tensor(0.7500, dtype=torch.float64)
    """

    is_differentiable = False
    full_state_update = False

    def __init__(
        self,
        accumulator: BaseAccumulator,
        prefix: str = "",
        *,
        value: str | None = None,
        reference: fid.Stats | generative.Features | None = None,
        padded: bool = True,
        undefined: Undefined = "auto",
        **keywords: Any,
    ) -> None:
        if unused := [name for name in UNUSED_KEYWORDS if keywords.get(name)]:
            raise InputError(f"{unused[0]} would have no effect, since the accumulator holds the state; leave it out")
        super().__init__(**keywords)
        if not isinstance(accumulator, BaseAccumulator):
            raise InputTypeError(
                f"Metric wraps an accumulator, such as fm.confusion.Accumulator(19), not {accumulator!r}"
            )
        checks.choice(undefined, "undefined", Undefined)
        if accumulator.REFERENCE == "needed" and reference is None:
            raise InputError("a FID accumulator needs the real images' statistics as reference=")
        if reference is not None and accumulator.REFERENCE == "none":
            raise InputError("reference= is for the accumulators of fm.fid and fm.generative")
        if value is not None and value not in accumulator.headline_names(per_class=True):
            raise InputError(f"value must be one of {some(accumulator.headline_names(), 40)}, not {value!r}")
        self.accumulator: Any = accumulator.blank().merge(accumulator)  # two metrics must not share one
        self._name_prefix = prefix  # a MetricCollection gives ``prefix`` a meaning of its own
        self._value = value
        self._reference: Any = reference
        self._batches = NumberedBatches()
        self._is_padded = padded
        self._undefined = undefined
        self._has_computed = False
        self._is_persistent = False

    def update(self, *batch: Any, indices: ArrayLike | None = None, **keywords: Any) -> None:
        """As the accumulator's. `indices` are the samples' numbers in their data set: then no padding counts."""
        arguments = self._by_name(batch, keywords)
        if self._is_padded and indices is None and arguments.get("mask") is None and self._team().size > 1:
            raise InputError(
                "on several processes, a sampler repeats some samples as padding, and those would count twice; pass "
                "each batch's numbers in the data set as indices=, or make the Metric with padded=False if there are "
                "no repeats"
            )
        self._batches.add(self.accumulator, arguments, indices)

    def merge_state(self, incoming_state: "Metric") -> None:
        """Add the batches of another `Metric`, which is left unchanged."""
        if not isinstance(incoming_state, Metric):
            raise InputTypeError(f"merge_state takes another fastmetrics Metric, not a {type(incoming_state).__name__}")
        self.accumulator.merge(incoming_state.accumulator)
        self._batches.absorb(incoming_state._batches)
        self._update_count += incoming_state._update_count
        self._computed = None

    def forward(self, *batch: Any, indices: ArrayLike | None = None, **keywords: Any) -> Any:
        """`update`, and the values of this batch alone: NaN if it is too small to have any."""
        alone = self.accumulator.blank()
        alone.update(**self._by_name(batch, keywords))
        self.update(*batch, indices=indices, **keywords)
        try:
            flat = self._flat_of(alone)
        except InputError:
            flat = {}
        self._forward_cache = self._tensors(flat)
        return self._forward_cache

    def compute(self) -> Any:
        merged = self._merged()
        may_be_a_trial = not self._has_computed or self._update_count <= SANITY_BATCHES
        self._has_computed = True
        try:
            return self._tensors(self._flat_of(merged))
        except UndefinedError as error:
            if self._undefined == "error" or (self._undefined == "auto" and not may_be_a_trial):
                raise
            warnings.warn(f"These batches give NaN, as the few of a sanity check may: {error}", stacklevel=2)
            return self._tensors({})

    def result(self) -> Result:
        """The whole result, for intervals and plots. As with `compute`, every rank must call it."""
        return self._merged().result_against(self._reference)

    def reset(self) -> None:
        super().reset()
        self.accumulator.reset()
        self._batches = NumberedBatches()

    def persistent(self, mode: bool = False) -> None:
        """Whether `state_dict` holds the batches so far. As in torchmetrics, by default it does not."""
        self._is_persistent = mode

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        if self._is_persistent:
            destination[prefix + STATE_KEY] = self.accumulator.state_dict() | {"numbered": self._batches.state()}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        if (state := state_dict.pop(prefix + STATE_KEY, None)) is not None:
            self.reset()
            self.accumulator.load_state_dict(state)
            self._batches.restore(state["numbered"])
            self._update_count = 1
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def _filter_kwargs(self, **keywords: Any) -> dict[str, Any]:
        """A `MetricCollection` offers each metric the keywords of all."""
        taken = {"indices", "preds", *inspect.signature(self.accumulator.update).parameters}
        return {name: value for name, value in keywords.items() if name in taken}

    def _by_name(self, batch: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        if "preds" in keywords:  # torchmetrics' name for the first argument
            batch = keywords["preds"], *batch
            keywords = {name: value for name, value in keywords.items() if name != "preds"}
        return self.accumulator.by_name(*batch, **keywords)

    def _team(self) -> Team:
        is_shared = self.sync_on_compute and torch.distributed.is_available() and torch.distributed.is_initialized()
        return Processes(self.process_group) if is_shared else ALONE

    def _merged(self) -> Any:
        team = self._team()
        with team.together():
            return self._batches.merged(self.accumulator, team)

    def _flat_of(self, accumulator: BaseAccumulator) -> dict[str, float]:
        return accumulator.result_against(self._reference).flat(per_class="/" in (self._value or ""))

    def _tensors(self, flat: dict[str, float]) -> Any:
        names = self.accumulator.headline_names() if self._value is None else [self._value]
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        tensors = {name: torch.tensor(flat.get(name, math.nan), dtype=dtype, device=self.device) for name in names}
        if self._value is not None:
            return tensors[self._value]
        return {self._name_prefix + name: tensor for name, tensor in tensors.items()}
