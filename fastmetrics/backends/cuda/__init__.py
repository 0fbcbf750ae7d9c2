"""CuPy, with the kernels in ``kernels/``. Host input streams through the device a tile at a time.

May import `screening`, and the CPU backend for the little that is done on the host.
"""

from functools import partial
from typing import Any

from fastmetrics.backends.cuda import binning, candidates, centring, moments, ordering, ranks, scores, top_k
from fastmetrics.backends.cuda.cupy_device import open_device
from fastmetrics.backends.cuda.device import Device
from fastmetrics.primitives.matching import leave_to_counting


class CudaBackend:
    """The primitives, each bound to one device."""

    ON_HOST = False

    def __init__(self, device: Device) -> None:
        self.device = device
        self.session = device.session
        self.laid_out = scores.laid_out
        self.norms = partial(scores.norms, device)
        self.norms_and_products = partial(scores.norms_and_products, device)
        self.prepare = partial(centring.prepare, device)
        self.score_items = partial(scores.score_items, device)
        self.count_ahead = partial(ranks.count_ahead, device)
        self.rank_matches = leave_to_counting
        self.top_k = partial(top_k.top_k, device)
        self.draw = candidates.draw
        self.count_candidates = partial(candidates.count_candidates, device)
        self.count_pairs = partial(binning.count_pairs, device)
        self.separate = partial(ordering.separate, device)
        self.add_samples = partial(moments.add_samples, device)
        self.cholesky = partial(moments.cholesky, device)
        self.root_trace = partial(moments.root_trace, device)


def open_backend(main_input: object) -> Any:
    return CudaBackend(open_device(main_input))
