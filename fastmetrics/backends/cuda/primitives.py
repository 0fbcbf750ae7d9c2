"""The primitives, each bound to one device."""

from functools import partial

from fastmetrics.backends.cuda import (
    balls,
    binning,
    candidates,
    centring,
    kernel_sums,
    labels,
    matching,
    moments,
    neighbourhoods,
    ordering,
    ranks,
    scores,
    sifting,
    top_k,
)
from fastmetrics.backends.cuda.device import Device


class Primitives:
    ON_HOST = False

    def __init__(self, device: Device) -> None:
        self.device = device
        self.session = device.session
        self.laid_out = partial(scores.laid_out, device)
        self.norms = partial(scores.norms, device)
        self.norms_and_products = partial(scores.norms_and_products, device)
        self.prepare = partial(centring.prepare, device)
        self.score_items = partial(scores.score_items, device)
        self.count_ahead = partial(ranks.count_ahead, device)
        self.plan_matches = partial(matching.plan_matches, device)
        self.rank_matches = partial(matching.rank_matches, device)
        self.rank_labels = partial(labels.rank_labels, device)
        self.top_k = partial(top_k.top_k, device)
        self.sift = partial(sifting.sift, device)
        self.count_inside = partial(balls.count_inside, device)
        self.sum_kernel = partial(kernel_sums.sum_kernel, device)
        self.neighbours = partial(neighbourhoods.neighbours, device)
        self.reciprocal_sets = partial(neighbourhoods.on_host, "reciprocal_sets")
        self.encode = partial(neighbourhoods.on_host, "encode")
        self.overlaps = partial(neighbourhoods.on_host, "overlaps")
        self.draw = candidates.draw
        self.count_candidates = partial(candidates.count_candidates, device)
        self.count_pairs = partial(binning.count_pairs, device)
        self.count_columns = partial(binning.count_columns, device)
        self.count_below = partial(ordering.count_below, device)
        self.separate = partial(ordering.separate, device)
        self.add_samples = partial(moments.add_samples, device)
        self.cholesky = moments.cholesky
        self.root_trace = partial(moments.root_trace, device)
        self.direct_traces = partial(moments.direct_traces, device)
