"""The oracle: plain NumPy, float64 and stable sorts.

It may import `primitives` and `core`, and shares no code with the backends that it checks.
"""

from fastmetrics.backends.reference.balls import count_inside
from fastmetrics.backends.reference.binning import count_columns, count_pairs
from fastmetrics.backends.reference.candidates import count_candidates, draw
from fastmetrics.backends.reference.hamming import count_distances
from fastmetrics.backends.reference.kernel_sums import sum_kernel
from fastmetrics.backends.reference.labels import rank_labels
from fastmetrics.backends.reference.moments import add_samples, cholesky, root_trace
from fastmetrics.backends.reference.neighbourhoods import encode, neighbours, overlaps, reciprocal_sets
from fastmetrics.backends.reference.ordering import count_below, pick, rising_order, separate, sorted_sides, weigh
from fastmetrics.backends.reference.probabilities import summarise_rows
from fastmetrics.backends.reference.ranks import count_ahead
from fastmetrics.backends.reference.scores import laid_out, norms, norms_and_products, prepare, score_items
from fastmetrics.backends.reference.shapes import components, find_runs, surface_distances
from fastmetrics.backends.reference.sifting import sift
from fastmetrics.backends.reference.top_k import top_k
from fastmetrics.primitives.matching import always_count as plan_matches
from fastmetrics.primitives.matching import refuse_plan as rank_matches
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
