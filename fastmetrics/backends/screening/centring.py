"""Every metric as a product of vectors no longer than 1, which is what a screen can bound.

With a = query and b = item (each divided by its norm under cosine), a true score is

    offset[row] + scale[row] * y,      y = gain[row] * (A . B) + mix[row] * addend[item]

where A is a minus the queries' centre and B is b minus the items' centre, their columns weighted in opposite
directions and both scaled into the unit ball; ``gain + mix = 1`` and ``|addend| <= 1``. The addend carries the bias,
the squared norm of a distance, and the queries' centre times B. Nothing overflows, whatever the norms. A common
direction, as untrained networks have, or one huge factor costs no precision. Centres and weights are estimated from
a sample: any choice is right, and a good one is fast.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.policy import Screen
from fastmetrics.core.arrays import Array, Floats, Ints, fetched, module_of
from fastmetrics.primitives.ranking import Embeddings

SAMPLE_ROWS = 63
SAMPLE_ELEMENTS = 2**17
FRAME_STEP = 16
"""Frames are padded with zeros to a multiple of this, so that kernels can read whole vectors."""
LEAST_RADIUS = 1e-140
"""Far above the lengths whose squares underflow, and its square is far above float64's own underflow."""


class Frame(NamedTuple):
    """How one side's rows are moved: to ``(row * factor - centre) * weights``."""

    centre: Floats
    weights: Floats
    """Powers of two, so they round nothing."""

    @classmethod
    def unmoved(cls, width: int) -> "Frame":
        padded_width = width + -width % FRAME_STEP
        return cls(np.zeros(padded_width), np.ones(padded_width))


Measure = Callable[[Array, Array, Frame, Floats | None], Array]
"""A device's pass over rows, with their factors. It returns 2 x rows, on that device: the length of each moved row, and
the product of the centred row, without weights, with the last argument or else with itself."""


@dataclass(frozen=True)
class CentredQueries:
    """Each array has one value a row. A is the moved row over its `radius`."""

    frame: Frame
    factors: Floats
    radius: Floats
    offset: Floats
    spread: Floats
    """What A . B is worth in the score."""
    reach: float
    """What an addend is worth in the score."""
    noise: Floats
    """A bound on what float64 rounding, here and in the true score, adds to the error of y."""

    @property
    def scale(self) -> Floats:
        return self.spread + self.reach

    @property
    def gain(self) -> Floats:
        return self.spread / self.scale

    @property
    def mix(self) -> Floats:
        return self.reach / self.scale

    def take(self, rows: slice | Ints) -> "CentredQueries":
        return CentredQueries(
            self.frame,
            self.factors[rows],
            self.radius[rows],
            self.offset[rows],
            self.spread[rows],
            self.reach,
            self.noise[rows],
        )

    def as_y(self, true_scores: Floats, lengths: Ints) -> Floats:
        """True scores, `lengths` of them a row, in the screens' units. Only `noise` can take one far from -1..1."""
        y = true_scores - np.repeat(self.offset, lengths)
        with np.errstate(over="ignore"):
            y /= np.repeat(self.scale, lengths)
        return np.clip(y, -8, 8, out=y)


@dataclass(frozen=True)
class CentredItems:
    """Each array has one value an item, on the backend's device. B is the moved item over the common `radius`."""

    frame: Frame
    factors: Array
    radius: float
    lengths: Array
    """Of each B."""
    addends: Array

    def take(self, items: slice | Ints) -> "CentredItems":
        return CentredItems(self.frame, self.factors[items], self.radius, self.lengths[items], self.addends[items])


@dataclass
class ItemCache:
    """What the CPU makes from some items when it is first needed. Every block of rows shares it."""

    screens_by_job: dict[str, Any] = field(default_factory=dict)
    listed_screen: Screen | None = None
    repeats: Any = None
    has_searched_for_repeats: bool = False

    @classmethod
    def of(cls, scores: Embeddings) -> "ItemCache":
        """Embeddings that are not prepared keep nothing."""
        return cls() if scores.prepared is None else Centred.of(scores).cache


@dataclass(frozen=True)
class Centred:
    """The `Prepared` form of one call's embeddings, or of a part of them."""

    queries: CentredQueries
    items: CentredItems
    call_rows: int
    """All the rows that will meet these items."""
    cache: ItemCache = field(default_factory=ItemCache)

    @classmethod
    def of(cls, scores: Embeddings) -> "Centred":
        assert isinstance(scores.prepared, cls)
        return scores.prepared

    @property
    def has_other_rows(self) -> bool:
        return len(self.queries.radius) < self.call_rows

    def take_rows(self, rows: slice | Ints) -> "Centred":
        return Centred(self.queries.take(rows), self.items, self.call_rows, self.cache)

    def take_items(self, items: slice | Ints) -> "Centred":
        return Centred(self.queries, self.items.take(items), len(self.queries.radius))


def centred(scores: Embeddings, measure: Measure) -> Embeddings:
    """`scores` with their `Centred` form, unless they have it already or are empty."""
    if scores.prepared is not None or 0 in scores.shape:
        return scores
    frames = _frames(scores) if scores.products is None else None
    return _in_frames(scores, *frames, measure, measure) if frames else unmoved(scores)


def unmoved(scores: Embeddings) -> Embeddings:
    """`scores` with a `Centred` form that only scales their rows, and so needs no pass over them."""
    frame = Frame.unmoved(scores.width)
    of_queries = partial(_from_norms, scores.query_norms)
    return _in_frames(scores, frame, frame, of_queries, partial(_from_norms, scores.item_norms))


def _in_frames(
    scores: Embeddings, query_frame: Frame, item_frame: Frame, of_queries: Measure, of_items: Measure
) -> Embeddings:
    is_distance = scores.metric == "euclidean"
    query_factors = _factors(scores, scores.query_norms)
    item_factors = _factors(scores, scores.item_norms)
    of_rows = of_queries(scores.queries, query_factors, query_frame, None if is_distance else item_frame.centre)
    measured = of_items(scores.items, item_factors, item_frame, None if is_distance else query_frame.centre)
    lengths, addends = measured[0], measured[1]
    extent = addends.max() if is_distance else scores.item_norms.max()
    if is_distance:
        addends *= -1
    if scores.bias is not None:
        addends += module_of(addends).asarray(scores.bias)
    of_rows, *summary = fetched(of_rows, extent, lengths.max(), addends.min(), addends.max(), addends.mean())

    terms = _item_terms(scores, item_frame, *map(float, summary))
    lengths /= terms.radius
    addends -= terms.middle
    addends /= terms.reach or 1.0
    items = CentredItems(item_frame, item_factors, terms.radius, lengths, addends)
    queries = _centre_queries(scores, query_frame, query_factors, of_rows, item_frame, terms)
    return replace(scores, prepared=Centred(queries, items, scores.shape[0]))


class _ItemTerms(NamedTuple):
    """What the queries need to know of all the items."""

    radius: float
    size: float
    """What float64 rounding is relative to: distances are summed from differences, products from whole rows."""
    largest_bias: float
    middle: float
    """What was taken off every addend."""
    reach: float
    """The largest addend after that, before scaling; 0 if there are none."""


def _item_terms(
    scores: Embeddings, frame: Frame, extent: float, longest: float, least: float, most: float, mean: float
) -> _ItemTerms:
    """`extent` is the largest norm or, for distances, the largest square of a centred item. The last three are of the
    addends."""
    if scores.metric == "euclidean":
        size = np.sqrt(extent)
    else:
        size = _padded((1.0 if scores.metric == "cosine" else extent) + np.linalg.norm(frame.centre))
    largest_bias = 0.0 if scores.bias is None else float(np.abs(scores.bias).max())
    middle = least if least == most else mean
    return _ItemTerms(float(_padded(longest)), float(size), largest_bias, middle, max(most - middle, middle - least))


def _centre_queries(
    scores: Embeddings, frame: Frame, factors: Floats, measured: Floats, item_frame: Frame, terms: _ItemTerms
) -> CentredQueries:
    lengths, products = measured
    radius = _padded(lengths)
    if scores.metric == "euclidean":
        offset = -products
        spread = 2 * radius * terms.radius
        size = (np.sqrt(products) + terms.size) ** 2
    else:
        offset = products + frame.centre @ item_frame.centre
        spread = radius * terms.radius
        size = _padded(scores.query_norms * factors + np.linalg.norm(frame.centre)) * terms.size
    with np.errstate(over="ignore"):
        noise = bounds.float64_noise(scores.width) * (size + terms.largest_bias) / (spread + terms.reach)
    return CentredQueries(frame, factors, radius, offset + terms.middle, spread, terms.reach, noise)


def _factors(scores: Embeddings, norms: Array) -> Array:
    """On the host, ones take no memory."""
    if scores.metric == "cosine":
        return 1 / norms
    return np.broadcast_to(1.0, len(norms)) if module_of(norms) is np else module_of(norms).ones(len(norms), np.float64)


def _padded(length: Any) -> Any:
    """No less than the exact length that this one was rounded from."""
    return np.maximum(length, LEAST_RADIUS) * (1 + 1e-9)


def _from_norms(norms: Array, rows: Array, factors: Array, frame: Frame, other: Floats | None) -> Array:
    """The `Measure` of rows that do not move, which needs no pass over them."""
    xp = module_of(norms)
    measured = xp.zeros((2, len(norms)), np.float64)
    xp.multiply(norms, factors, out=measured[0])
    if other is None:
        xp.multiply(measured[0], measured[0], out=measured[1])
    return measured


def _frames(scores: Embeddings) -> tuple[Frame, Frame] | None:
    """Of the queries and of the items, unless neither would move a row."""
    queries, items = _samples(scores)
    item_centre = _common_part(items)
    query_centre = item_centre if scores.metric == "euclidean" else _common_part(queries)
    items -= item_centre
    queries -= query_centre
    # Giving a column the same share of both sides' energy makes the product of their lengths least.
    balance = (_log_energy(items) - _log_energy(queries)) / 4
    exponents = np.rint(balance - _median(balance)).clip(-20, 20)
    if not (query_centre.any() or item_centre.any() or exponents.any()):
        return None
    weights = np.exp2(exponents)
    frames = np.zeros((4, scores.width + -scores.width % FRAME_STEP))
    frames[:, : scores.width] = query_centre, weights, item_centre, 1 / weights
    return Frame(frames[0], frames[1]), Frame(frames[2], frames[3])


def _samples(scores: Embeddings) -> tuple[Floats, Floats]:
    """Evenly spaced queries and items, on the host."""
    count = max(1, min(SAMPLE_ROWS, SAMPLE_ELEMENTS // scores.width))
    rows, columns = (slice(None, None, -(-length // count)) for length in scores.shape)
    *sides, item_norms = fetched(scores.queries[rows], scores.items[columns], scores.item_norms[columns])
    queries, items = (side.astype(np.float64, order="C") for side in sides)
    if scores.metric == "cosine":
        queries /= scores.query_norms[rows, None]
        items /= item_norms[:, None]
    return queries, items


def _common_part(sample: Floats) -> Floats:
    """The mean of the usual rows if removing it shortens most rows by much, else zero, which needs no addend."""
    squares = np.vecdot(sample, sample)
    mean = _mean_of_nearest(sample, squares)
    centre = _mean_of_nearest(sample, _squared_distances(sample, squares, mean))
    shortened = np.count_nonzero(_squared_distances(sample, squares, centre) < 0.6 * squares)
    return centre if shortened > len(sample) // 2 else np.zeros_like(centre)


def _mean_of_nearest(sample: Floats, squared_distances: Floats) -> Floats:
    is_near = squared_distances <= 2 * abs(_median(squared_distances))
    return is_near.astype(np.float64) @ sample / np.count_nonzero(is_near)


def _squared_distances(sample: Floats, squares: Floats, centre: Floats) -> Floats:
    return squares - 2 * (sample @ centre) + centre @ centre


def _log_energy(sample: Floats) -> Floats:
    energy = np.einsum("ij,ij->j", sample, sample)
    return np.log2(energy + 0.1 * _median(energy) + 1e-300)  # a column may be empty in the sample alone


def _median(values: Floats) -> float:
    """The upper one, in a tenth of the time that ``np.median`` takes to start."""
    return np.sort(values)[len(values) // 2]
