"""What every `Accumulator` has in common."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Literal, Self, TypeVar, cast

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.dispatch import Execution, check_execution
from fastmetrics.results import released
from fastmetrics.results.result import Result, describe_differences, plain
from fastmetrics.results.states import State, for_checkpoint

Method = TypeVar("Method", bound=Callable[..., Any])


def changes_state(method: Method) -> Method:
    """For a method that cannot make its change in one step. If it is cut short, the state is marked as lost.

    A refusal is no such case, since it comes before the change, or undoes it.
    """

    @functools.wraps(method)
    def marked(self: "BaseAccumulator", *arguments: Any, **keywords: Any) -> Any:
        unfinished = self._unfinished_changes
        self._unfinished_changes = unfinished + 1
        try:
            answer = method(self, *arguments, **keywords)
        except (ValueError, TypeError):
            self._unfinished_changes = unfinished
            raise
        self._unfinished_changes = unfinished
        return answer

    return cast(Method, marked)


class BaseAccumulator:
    """What every accumulator can do. Add batches with ``update``, and then call ``compute``.

    Batching never changes the result. An accumulator pickles, and a refused ``update`` leaves it as it was. Every
    ``update`` takes ``mask=``, with one boolean a sample, and leaves out the samples where that is false.

    Examples
    --------
    >>> first, second = fm.topk.Accumulator(k=1), fm.topk.Accumulator(k=1)
    >>> first.update([[0.9, 0.1]], [0])
    >>> second.update([[0.8, 0.2], [0.3, 0.7]], [1, 1], mask=[True, False])
    >>> first.merge(second).compute().accuracy
    {1: 0.5}
    """

    settings: dict[str, Any]
    """The options that affect the result."""

    class_names: list[str] | None = None
    """They affect no value, so they are no part of the state."""
    RESULT: ClassVar[type[Result]]
    REFERENCE: ClassVar[Literal["none", "optional", "needed"]] = "none"
    """Whether `result_against` takes the real images' side."""
    SIDE: ClassVar[str | None] = None
    """The keyword of ``update`` that tells two loaders apart, if there is one."""
    STATE_VERSION: ClassVar[int] = 1
    OLD_DEFAULTS: ClassVar[dict[str, Any]] = {}
    """The arguments whose default has changed. A state that is older than one of them was made under this value."""

    def __init__(
        self, arguments: dict[str, Any], settings: dict[str, Any], execution: Execution, chosen: Collection[str] = ()
    ) -> None:
        """`arguments` are the keywords that make another accumulator like this one.

        `chosen` names those that the caller passed.
        """
        check_execution(execution)
        self.settings = settings
        self._arguments = plain(arguments)
        self._execution = execution
        self._unchosen = [name for name in self.OLD_DEFAULTS if name not in chosen]
        self._inherited: list[str] = []
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        self._unfinished_changes = 1
        self._clear()
        self._unfinished_changes = 0

    def headline_names(self, per_class: bool = False) -> list[str]:
        """The keys that the result's ``flat()`` will have."""
        return self.RESULT.headline_names(self.settings, self.class_names, per_class)

    def result_against(self, reference: Any) -> Result:
        """What a training loop logs. See `REFERENCE`."""
        return self.compute()  # type: ignore[attr-defined]

    def by_name(self, *batch: Any, **keywords: Any) -> dict[str, Any]:
        """The arguments of ``update``, from a call in the order of torchmetrics: the model's output first."""
        return dict(inspect.signature(self.update).bind(*batch, **keywords).arguments)  # type: ignore[attr-defined]

    def reorder(self, order: Ints) -> None:
        """Take the samples so far in this order, if a value of ``flat()`` could depend on it."""

    def merge(self, other: Self) -> Self:
        """Add the batches of `other`, which is left unchanged, after this one's."""
        if type(other) is not type(self):
            raise InputTypeError(f"cannot merge a {_full_name(other)} into a {_full_name(self)}")
        other._require_whole()
        ours, theirs = self._following(other), other._following(self)
        if differences := describe_differences(ours.settings, theirs.settings):
            raise InputError(f"cannot merge accumulators with different settings: {differences}")
        changes_state(type(self)._absorb)(ours, theirs)
        vars(self).update(vars(ours))
        return self

    def blank(self) -> Self:
        """A new accumulator with the same settings and no batches."""
        fresh = object.__new__(type(self))
        vars(fresh).update(vars(self))
        fresh.reset()
        return fresh

    def blank_with(self, **changes: Any) -> Self:
        """A `blank` one, with other values for some of its arguments."""
        fresh = self.blank()
        type(self).__init__(fresh, **self._arguments | changes | self._execution)
        fresh.class_names = self.class_names
        return fresh

    def state_dict(self) -> State:
        """A copy of all that has been added, which ``torch.load(weights_only=True)`` accepts inside a checkpoint."""
        return {name: for_checkpoint(value) for name, value in self._versioned_state().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace all that has been added. The state must be of an accumulator with the same arguments.

        One that was saved under an older default keeps that rule, unless the caller has chosen another.
        """
        if not isinstance(state, Mapping) or "format_version" not in state:
            raise InputError("this is not the state_dict() of an accumulator: it has no format_version")
        if (version := state["format_version"]) not in range(1, self.STATE_VERSION + 1):
            raise InputError(
                f"the state has format version {version}, and this release reads {self.STATE_VERSION}; upgrade"
            )
        try:
            if state["family"] != self.settings["family"]:
                raise InputError(f"cannot load a {state['family']} state into a {self.settings['family']} accumulator")
            saved = self._new_arguments() | self.OLD_DEFAULTS | state["arguments"]
            restored = self._under_old_defaults(
                [name for name in self._unchosen if saved[name] == self.OLD_DEFAULTS[name]]
            )
            if differences := describe_differences(restored._arguments, saved):
                raise InputError(f"the accumulator and the state have different settings: {differences}")
            restored._restore(dict(state))
        except KeyError as error:
            raise InputError(
                f"the state is damaged: it has format version {version}, but no {error}; "
                "if a later release saved it, upgrade"
            ) from error
        vars(self).update(vars(restored))

    def __getstate__(self) -> State:
        origins = {"unchosen": self._unchosen, "inherited": self._inherited, "class_names": self.class_names}
        return self._versioned_state() | {"execution": self._execution} | origins

    def __setstate__(self, state: State) -> None:
        if "format_version" in state:
            type(self).__init__(self, **self.OLD_DEFAULTS | state["arguments"], **state["execution"])
            self.load_state_dict(state)
        else:
            arguments, upgraded = released.arguments_and_state(state)
            type(self).__init__(self, **self.OLD_DEFAULTS | arguments, **state["_execution"])
            self._restore(upgraded)
        old_defaults = [name for name, value in self.OLD_DEFAULTS.items() if self._arguments[name] == value]
        self.class_names = state.get("class_names")
        self._unchosen = state.get("unchosen", [])
        self._inherited = state.get("inherited", old_defaults)

    def _require_whole(self) -> None:
        if self._unfinished_changes:
            raise RuntimeError(
                "an update of this accumulator was interrupted, so it may hold part of a batch; "
                "call reset(), or load a state that was saved earlier"
            )

    def _under_old_defaults(self, names: list[str]) -> Self:
        """A `blank` one."""
        if not names:
            return self.blank()
        fresh = self.blank_with(**{name: self.OLD_DEFAULTS[name] for name in names})
        fresh._unchosen = [name for name in self._unchosen if name not in names]
        fresh._inherited = [*self._inherited, *names]
        return fresh

    def _following(self, other: Self) -> Self:
        """This one, under the old defaults that a saved state gave to `other`, if its batches allow that."""
        names = [name for name in other._inherited if name in self._unchosen]
        if not names or self._depends_on_defaults():
            return self
        self._require_whole()
        follower = self._under_old_defaults(names)
        follower._absorb(self)
        return follower

    def _versioned_state(self) -> State:
        self._require_whole()
        header = {"format_version": self.STATE_VERSION, "family": self.settings["family"]}
        return header | {"arguments": plain(self._arguments)} | self._state()

    def _new_arguments(self) -> dict[str, Any]:
        """A state that is older than an argument was made under its default."""
        parameters = inspect.signature(type(self)).parameters
        return plain({name: parameters[name].default for name in self._arguments})

    def _depends_on_defaults(self) -> bool:
        """Whether the batches so far would have left another state under the `OLD_DEFAULTS`."""
        return False

    def _clear(self) -> None:
        raise NotImplementedError

    def _absorb(self, other: Self) -> None:
        raise NotImplementedError

    def _state(self) -> State:
        """The batches so far, as arrays on the host and plain values."""
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Fill a blank accumulator from a `_state`."""
        raise NotImplementedError


def _full_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}"
