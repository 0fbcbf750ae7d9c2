"""What is said and remembered when the CPU has done a job that the GPU could not."""

import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parents[1]

_reported: set[bool] = set()
"""The `Failure.is_lasting` of those so far."""


class Failure(NamedTuple):
    """It holds no traceback, which would keep the failed call's memory."""

    cause: str
    is_lasting: bool
    """A full GPU may have room at the next call. Any other fault would only come again."""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", not isinstance(error, MemoryError))

    def report(self) -> None:
        """Each of the two kinds is said once in a process."""
        if self.is_lasting in _reported:
            return
        _reported.add(self.is_lasting)
        when = "from now on" if self.is_lasting else "whenever the GPU is full"
        message = f"fastmetrics evaluates GPU input on the CPU {when}, with the same results. {self.cause}"
        warnings.warn(message, stacklevel=_depth_of_caller())


def is_gpu_given_up() -> bool:
    return True in _reported


def _depth_of_caller() -> int:
    """So that the warning points at the user's line."""
    files = [Path(frame.filename) for frame in reversed(traceback.extract_stack()[:-1])]
    return next((depth for depth, file in enumerate(files, 1) if not file.is_relative_to(PACKAGE)), 1)
