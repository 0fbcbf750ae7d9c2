"""Any accumulator as a ``torchmetrics.Metric``, for Lightning and `MetricCollection`."""

import inspect
import math
import sys
import traceback
import warnings
from typing import Any

from fastmetrics import confusion, fid, generative
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.extras import require
from fastmetrics.core.messages import some
from fastmetrics.core.team import ALONE, Team
from fastmetrics.distributed.processes import Processes
from fastmetrics.dropin.padding import NumberedBatches
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.result import Result

torchmetrics = require("torchmetrics", "torchmetrics", "A torchmetrics.Metric")
torch = require("torch", "torchmetrics", "A torchmetrics.Metric")

TRAINER_MODULES = "lightning.pytorch", "pytorch_lightning"
STATE_KEY = "accumulator"
UNUSED_KEYWORDS = "dist_sync_fn", "dist_sync_on_step", "distributed_available_fn", "compute_on_cpu"


class Metric(torchmetrics.Metric):  # type: ignore[name-defined]
    """`compute` gives the result's ``flat()`` as tensors, with `prefix` before each name, over all ranks.

    With `value`, such as ``"mean_iou"``, it gives that one tensor, as ``self.log`` wants. A FID accumulator needs the
    statistics of the real images as its `reference`, and a generative one may have their `Features`.

    On several processes, each batch needs its ``indices`` or a ``mask``, since a sampler repeats some samples as
    padding. If it does not, pass ``padded=False``. Other keywords are those of torchmetrics.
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
        **keywords: Any,
    ) -> None:
        if unused := [name for name in UNUSED_KEYWORDS if keywords.get(name)]:
            raise InputError(f"{unused[0]} would have no effect, since the accumulator holds the state; leave it out")
        super().__init__(**keywords)
        if not isinstance(accumulator, BaseAccumulator):
            raise InputTypeError(
                f"Metric wraps an accumulator, such as fm.confusion.Accumulator(19), not {accumulator!r}"
            )
        if isinstance(accumulator, fid.Accumulator) and reference is None:
            raise InputError("a FID accumulator needs the real images' statistics as reference=")
        if reference is not None and not isinstance(accumulator, fid.Accumulator | generative.Accumulator):
            raise InputError("reference= is for the accumulators of fm.fid and fm.generative")
        if value is not None and value not in accumulator.headline_names():
            raise InputError(f"value must be one of {some(accumulator.headline_names(), 40)}, not {value!r}")
        self.accumulator: Any = accumulator.blank().merge(accumulator)  # two metrics must not share one
        self._name_prefix = prefix  # a MetricCollection gives ``prefix`` a meaning of its own
        self._value = value
        self._reference: Any = reference
        self._batches = NumberedBatches()
        self._is_padded = padded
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
            flat = self._result_of(alone).flat()
        except ValueError:
            flat = {}
        self._forward_cache = self._tensors(flat)
        return self._forward_cache

    def compute(self) -> Any:
        merged = self._merged()
        try:
            return self._tensors(self._result_of(merged).flat())
        except ValueError as error:
            if not _is_a_trial_run():
                raise
            warnings.warn(f"The few batches of a sanity check or fast_dev_run give NaN: {error}", stacklevel=2)
            return self._tensors({})

    def result(self) -> Result:
        """The whole result, for intervals and plots. As with `compute`, every rank must call it."""
        return self._result_of(self._merged())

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
        if batch and isinstance(self.accumulator, confusion.Accumulator):  # torchmetrics' order: preds, target
            names = "scores" if _holds_floats(batch[0]) else "pred", "target"
            keywords = dict(zip(names, batch, strict=False), **keywords)
            batch = batch[2:]
        return dict(inspect.signature(self.accumulator.update).bind(*batch, **keywords).arguments)

    def _team(self) -> Team:
        is_shared = self.sync_on_compute and torch.distributed.is_available() and torch.distributed.is_initialized()
        return Processes(self.process_group) if is_shared else ALONE

    def _merged(self) -> Any:
        team = self._team()
        with team.together():
            return self._batches.merged(self.accumulator, team)

    def _result_of(self, accumulator: Any) -> Result:
        if isinstance(accumulator, generative.Accumulator):
            return accumulator.compute(self._reference)
        computed = accumulator.compute()
        return computed if self._reference is None else fid.from_stats(self._reference, computed)

    def _tensors(self, flat: dict[str, float]) -> Any:
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        tensors = {
            name: torch.tensor(flat.get(name, math.nan), dtype=dtype, device=self.device)
            for name in self.accumulator.headline_names()
        }
        if self._value is not None:
            return tensors[self._value]
        return {self._name_prefix + name: tensor for name, tensor in tensors.items()}


def _holds_floats(values: Any) -> bool:
    return values.is_floating_point() if arrays.is_tensor(values) else arrays.view(values, "preds").dtype.kind == "f"


def _is_a_trial_run() -> bool:
    """A metric is not told of its `Trainer`, so that is looked for among the callers."""
    kinds = tuple(sys.modules[name].Trainer for name in TRAINER_MODULES if name in sys.modules)
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return any(isinstance(caller, kinds) and (caller.sanity_checking or caller.fast_dev_run) for caller in callers)
