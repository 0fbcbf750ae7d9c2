"""Running under ``torchrun``, where ranks share the work and only rank 0 prints or writes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from fastmetrics.core.extras import require
from fastmetrics.core.team import ALONE, Team


@contextmanager
def process_group(may_join: bool) -> Iterator[None]:
    if not (may_join and "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1):
        yield
        return
    torch = require("torch", "distributed", "Running under torchrun")
    torch.distributed.init_process_group("gloo")  # only counts travel, and those are on the host
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    yield
    # torchrun stops every rank when one exits with an error, so none may leave before rank 0 has printed.
    sys.stdout.flush()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def team() -> Team:
    torch = sys.modules.get("torch.distributed")
    if torch is None or not torch.is_available() or not torch.is_initialized():
        return ALONE
    from fastmetrics.distributed.processes import Processes  # with every family

    return Processes()


def leave_to_main() -> None:
    """The rest of the command is for one process. Any other ends it here."""
    if not team().is_main:
        raise typer.Exit
