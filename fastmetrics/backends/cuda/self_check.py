"""Running each of `known_answers` once for a GPU, its driver and our source, and remembering that it passed."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.known_answers import CHECKS, Answer
from fastmetrics.core.extras import WrongKernelError

_passed: set[tuple[str, str, tuple[str, ...]]] = set()


def require(device: Device, primitive: str, arguments: Sequence[Any]) -> None:
    """Each type of input is another compilation, so the check is made for the types of these `arguments`."""
    check = CHECKS[primitive]
    variant = check.variant_of(*arguments)
    key = device.identity, primitive, variant
    if key in _passed:
        return
    record = _folder() / hashlib.sha256(repr((key, _source_digest())).encode()).hexdigest()
    if not os.path.exists(record):
        if fault := _first_fault(check.answers(device, *variant)):
            raise WrongKernelError(
                f"{primitive} of {' and '.join(variant)} input failed its check on {device.identity}: {fault}. "
                'Please report this. backend="cpu" or FASTMETRICS_BACKEND=cpu leaves the GPU out'
            )
        with contextlib.suppress(OSError):  # the next process then checks again
            record.parent.mkdir(parents=True, exist_ok=True)
            record.touch()
    _passed.add(key)


@np.errstate(all="ignore")  # a broken kernel may give any number
def _first_fault(answers: Iterable[Answer]) -> str:
    try:
        for answer in answers:
            if difference := _difference(answer):
                return f"in {answer.question}, {difference}"
    except MemoryError:
        raise
    except Exception as error:  # the questions are sound, so even a ValueError is the fault of the GPU or its libraries
        return f"{type(error).__name__}: {error}"
    return ""


def _difference(answer: Answer) -> str:
    found, wanted = np.atleast_1d(answer.found, answer.wanted)
    if found.shape != wanted.shape:
        return f"the result has the shape {found.shape}, where the reference's has {wanted.shape}"
    agrees = np.isclose(found, wanted, answer.tolerance, answer.tolerance) if answer.tolerance else found == wanted
    wrong = np.argwhere(~agrees)
    if not len(wrong):
        return ""
    at = tuple(wrong[0].tolist())
    return (
        f"{len(wrong):,} of {found.size:,} values differ; "
        f"the first, at {list(at)}, is {found[at]} where the reference has {wanted[at]}"
    )


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fastmetrics", "passed")


@functools.cache
def _source_digest() -> str:
    backends = Path(__file__).parents[1]
    sources = [*backends.glob("cuda/*.py"), *backends.glob("cuda/kernels/*"), *backends.glob("screening/*.py")]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sorted(sources))).hexdigest()
