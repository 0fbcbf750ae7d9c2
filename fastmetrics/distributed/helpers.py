"""Accumulators, samplers and files on several processes."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.docstrings import documented
from fastmetrics.core.team import Team
from fastmetrics.distributed.processes import Processes
from fastmetrics.results.accumulators import BaseAccumulator

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup
    from torch.utils.data import DistributedSampler

AnyAccumulator = TypeVar("AnyAccumulator", bound=BaseAccumulator)


def team(group: "ProcessGroup | None" = None) -> Team:
    """The processes of a group, for the ``team`` keyword of the functions that read files.

    Each process then reads or scores its share, all get the result, and only the first writes files. Make the call
    inside ``with team.together():``, so that an error in one process is raised in all.

    Parameters
    ----------
    group : torch.distributed.ProcessGroup, optional
        The processes that share the job. Default: all.

    Returns
    -------
    Team

    Examples
    --------
    >>> np.savez("items.npz", features=[[1.0, 0.0], [0.9, 0.1], [0.0, 1.0], [0.1, 0.9]], ids=[0, 0, 1, 1])
    >>> with fm.distributed.team().together() as team:
    ...     fm.verification.from_files("items.npz", far=0.25, team=team).tar
    {0.25: 1.0}
    """
    return Processes(group)


@documented(team)
def merge(accumulator: AnyAccumulator, group: "ProcessGroup | None" = None) -> AnyAccumulator:
    """Join the accumulators of all ranks.

    Parameters
    ----------
    accumulator : Accumulator
        This rank's own, of any family. It is left as it is.

    Returns
    -------
    Accumulator
        A new one with the batches of every rank, in rank order.

    Examples
    --------
    >>> own = fm.topk.Accumulator(k=1)
    >>> own.update([[0.9, 0.1], [0.8, 0.2]], [0, 1])
    >>> fm.distributed.merge(own).compute().accuracy
    {1: 0.5}
    """
    return Processes(group).merged(accumulator)


def padding_mask(sampler: "DistributedSampler") -> NDArray[np.bool_]:
    """Find the samples that a sampler repeats, so that all ranks get equally many.

    Parameters
    ----------
    sampler : torch.utils.data.DistributedSampler
        This rank's.

    Returns
    -------
    numpy.ndarray
        For each sample of this rank, in order: false if it is a repeat. It fits ``mask=`` and ``indices=``.

    Examples
    --------
    >>> from torch.utils.data import DistributedSampler
    >>> fm.distributed.padding_mask(DistributedSampler(range(5), num_replicas=2, rank=1))
    array([ True,  True, False])
    """
    return np.arange(len(sampler)) * sampler.num_replicas + sampler.rank < len(sampler.dataset)
