"""Numba kernels, run on all cores: one file or folder a primitive.

Those may import `screens`, which may import `collectors`, and all may import `costs` and `runtime`.
"""

from fastmetrics.backends.cpu.balls import count_inside
from fastmetrics.backends.cpu.binning import count_columns, count_pairs
from fastmetrics.backends.cpu.candidates import count_candidates, draw
from fastmetrics.backends.cpu.hamming import count_distances
from fastmetrics.backends.cpu.kernel_sums import sum_kernel
from fastmetrics.backends.cpu.labels import rank_labels
from fastmetrics.backends.cpu.matching import plan_matches, rank_matches
from fastmetrics.backends.cpu.moments import add_samples, cholesky, root_trace
from fastmetrics.backends.cpu.neighbourhoods import encode, neighbours, overlaps, reciprocal_sets
from fastmetrics.backends.cpu.ordering import count_below, separate, sorted_sides
from fastmetrics.backends.cpu.picking import pick
from fastmetrics.backends.cpu.places import rising_order, weigh
from fastmetrics.backends.cpu.probabilities import summarise_rows
from fastmetrics.backends.cpu.ranks import count_ahead
from fastmetrics.backends.cpu.scores import laid_out, norms, score_items
from fastmetrics.backends.cpu.screens.centring import prepare
from fastmetrics.backends.cpu.screens.raw_products import norms_and_products
from fastmetrics.backends.cpu.shapes import components, find_runs, surface_distances
from fastmetrics.backends.cpu.sifting import sift
from fastmetrics.backends.cpu.top_k import top_k
from fastmetrics.primitives.moments import leave_to_factors as direct_traces

ON_HOST = True

__all__ = [
    "ON_HOST",
    "add_samples",
    "cholesky",
    "components",
    "count_ahead",
    "count_below",
    "count_candidates",
    "count_columns",
    "count_distances",
    "count_inside",
    "count_pairs",
    "direct_traces",
    "draw",
    "encode",
    "find_runs",
    "laid_out",
    "neighbours",
    "norms",
    "norms_and_products",
    "overlaps",
    "pick",
    "plan_matches",
    "prepare",
    "rank_labels",
    "rank_matches",
    "reciprocal_sets",
    "rising_order",
    "root_trace",
    "score_items",
    "separate",
    "sift",
    "sorted_sides",
    "sum_kernel",
    "summarise_rows",
    "surface_distances",
    "top_k",
    "weigh",
]
