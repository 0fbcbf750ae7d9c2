"""The distributed functions take the keywords, and the defaults, of the functions that they stand for."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from fastmetrics.dispatch import Execution, default_backend


def split_keywords(function: Callable[..., Any], given: dict[str, Any]) -> tuple[dict[str, Any], Execution]:
    """The keyword-only options of `function`, and the keywords that say how to run it."""
    parameters = inspect.signature(function).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    execution: Any = {name: value for name, value in given.items() if name not in defaults}
    return {name: given.get(name, default) for name, default in defaults.items()}, execution


def settings_of(options: Any, execution: Execution) -> dict[str, Any]:
    """What ranks must agree on. Memory sets the size of the blocks that they work through in step."""
    is_reference = (execution.get("backend") or default_backend()) == "reference"
    running = {"memory_limit": execution.get("memory_limit"), "reference": is_reference}
    return dataclasses.asdict(options) | running
