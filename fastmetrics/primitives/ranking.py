"""Ranking: where given items stand among all the items of a row, and which items come first.

Each (row, item) pair has one *true score*, and a higher one ranks first. From embeddings it is accumulated in
float64 by one routine with one summation order, so identical rows tie exactly. From a matrix it is the entry itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Array, Floats, Ints, to_host
from fastmetrics.core.errors import InputError
from fastmetrics.primitives.run import AS_GIVEN, Run, picked

Metric = Literal["cosine", "euclidean", "dot"]
TieOrder = Literal["index", "pessimistic", "optimistic"]
Ties = Literal["average", "index", "pessimistic", "optimistic"]
"""An order of equal scores, or the average of each value over all their orders."""

TrueScores: TypeAlias = NDArray[Any]
"""float64, or int64 for a matrix of 64-bit integers, which float64 would round."""
SUMS = 32
"""A true score adds column c to partial sum c mod 32, and then the upper half of those to the lower until one is left.
So it has the same bits on every processor."""


class ItemLists(NamedTuple):
    """A list of items for each row, end to end from 0: row r has ``items[starts[r]:starts[r + 1]]``."""

    starts: Ints
    items: Ints

    @classmethod
    def of_lengths(cls, lengths: Ints, items: Ints) -> "ItemLists":
        starts = np.zeros(len(lengths) + 1, np.int64)
        lengths.cumsum(out=starts[1:])
        return cls(starts, items)

    @classmethod
    def empty(cls, rows: int) -> "ItemLists":
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int64))

    @classmethod
    def one_each(cls, items: Ints) -> "ItemLists":
        return cls(np.arange(len(items) + 1, dtype=np.int64), items)

    @classmethod
    def grouping(cls, owners: Ints, rows: int) -> "ItemLists":
        """For each of `rows` rows, the rising positions at which `owners` names it."""
        narrow = owners.astype(np.uint16) if rows <= 2**16 else owners  # NumPy sorts 16 bits by radix
        return cls.of_lengths(np.bincount(owners, minlength=rows), np.argsort(narrow, kind="stable"))

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Ints:
        """The row of each entry."""
        return np.arange(len(self.starts) - 1).repeat(self.lengths)

    def places(self) -> Ints:
        """The place of each entry in its row's list, from 0."""
        return np.arange(len(self.items)) - np.repeat(self.starts[:-1], self.lengths)

    def entries(self, rows: slice) -> slice:
        """Where the lists of consecutive `rows` lie in `items`."""
        return slice(int(self.starts[rows.start]), int(self.starts[rows.stop]))

    def entries_of(self, rows: Ints) -> "ItemLists":
        """For each of `rows`, in any order and with repeats, the positions of its list in `items`."""
        firsts = self.starts[rows]
        lengths = self.starts[rows + 1] - firsts
        starts = self.of_lengths(lengths, rows).starts
        positions = np.repeat(firsts - starts[:-1], lengths)
        positions += np.arange(len(positions))
        return ItemLists(starts, positions)

    def take_rows(self, rows: slice) -> "ItemLists":
        starts = self.starts[rows.start : rows.stop + 1]
        return ItemLists(starts - starts[0], self.items[self.entries(rows)])

    def pick_rows(self, rows: Ints) -> "ItemLists":
        entries = self.entries_of(rows)
        return ItemLists(entries.starts, self.items[entries.items])

    def where(self, kept: NDArray[np.bool_]) -> "ItemLists":
        """The same rows with only the `kept` entries."""
        entries = np.flatnonzero(kept)
        return ItemLists(np.searchsorted(entries, self.starts), self.items[entries])

    def among(self, numbers: Ints) -> tuple["ItemLists", NDArray[np.bool_]]:
        """The entries whose item is one of the rising `numbers`, as places in those, and which entries they are."""
        if len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1:  # as most shards are, so nothing is searched
            places = self.items - numbers[0]
            kept = (places >= 0) & (places < len(numbers))
        else:
            places = np.searchsorted(numbers, self.items)
            kept = np.append(numbers, -1)[places] == self.items
        return ItemLists(self.starts, places).where(kept), kept


def count_above(falling: Floats, rows: Ints, scores: Floats, is_above: np.ufunc) -> Ints:
    """For each score, how many values are above it in its own row of `falling`. All are bisected at once."""
    width = falling.shape[1]
    count = np.zeros(len(rows), np.int64)
    for bit in reversed(range(width.bit_length())):
        tried = count + 2**bit
        count = np.where((tried <= width) & is_above(falling[rows, np.minimum(tried, width) - 1], scores), tried, count)
    return count


def row_blocks(lengths: Ints, most_entries: int) -> Iterator[slice]:
    """Runs of consecutive rows with at most `most_entries` entries between them, or else a single row."""
    ends = np.cumsum(lengths)
    first = 0
    while first < len(lengths):
        allowed = ends[first] - lengths[first] + min(most_entries, ends[-1])
        stop = max(first + 1, int(np.searchsorted(ends, allowed, side="right")))
        yield slice(first, stop)
        first = stop


@dataclass(frozen=True)
class Matrix:
    """Scores given outright, rows x items. They may hold NaN, which `Ranking.count_ahead` refuses.

    True scores are the entries, exactly: as float64, negated if `lower_is_better`. int64 entries stay int64 and
    uint64 ones have 2**63 taken off; for both, `lower_is_better` inverts the bits, which cannot overflow.
    """

    values: Array
    name: str
    lower_is_better: bool = False
    row_numbers: range | Ints = AS_GIVEN
    """The caller's number for each row, for messages."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def has_wide_integers(self) -> bool:
        return self.values.dtype.kind in "iu" and self.values.dtype.itemsize == 8

    def take_rows(self, rows: slice | Ints) -> "Matrix":
        numbers = picked(self.row_numbers, rows)
        return Matrix(self.values[rows], self.name, self.lower_is_better, numbers)

    def take_items(self, items: slice | Ints) -> "Matrix":
        return replace(self, values=self.values[:, items])

    def true_scores(self, entries: NDArray[Any]) -> TrueScores:
        if not self.has_wide_integers:
            return np.multiply(entries, -1.0 if self.lower_is_better else 1.0, dtype=np.float64)
        signed = (entries ^ np.uint64(2**63)).view(np.int64) if entries.dtype.kind == "u" else entries.astype(np.int64)
        return ~signed if self.lower_is_better else signed

    def nan_error(self, row: int) -> InputError:
        return InputError(f"{self.name} has NaN in row {self.row_numbers[row]}; check the model's output for that row")


class Prepared(Protocol):
    """What a backend has worked out about both sides of some `Embeddings`. It follows them as they are cut."""

    def take_rows(self, rows: slice | Ints) -> "Prepared": ...

    def take_items(self, items: slice | Ints) -> "Prepared": ...


class Products(NamedTuple):
    values: NDArray[np.float32]
    """rows x items."""
    depth: int
    """The most roundings that a term has been through, in being summed."""


@dataclass(frozen=True)
class Embeddings:
    """Scores implied by finite rows x width `queries` and items x width `items`, whose dtypes may differ.

    The true score is ``q.g`` (dot), ``q.g / (|q| * |g|)`` (cosine) or ``-sum((q - g)**2)`` (euclidean), plus the
    item's `bias`. Norms come from `Ranking.norms`, and are at most 1e100; under cosine, at least 1e-100.
    """

    queries: Array
    items: Array
    metric: Metric
    query_norms: Floats
    item_norms: Array
    """float64, on the backend's device."""
    bias: Floats | None = None
    products: Products | None = None
    """If `Ranking.norms_and_products` made them."""
    prepared: Prepared | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.queries), len(self.items)

    @property
    def width(self) -> int:
        return self.queries.shape[1]

    def dead_rows(self) -> Ints:
        """Those of zeros, where that gives every item the score 0. Users without history often have such factors."""
        if self.metric != "dot" or self.bias is not None or self.query_norms.all():
            return np.zeros(0, np.int64)
        suspects = np.flatnonzero(self.query_norms == 0)  # a tiny row has that norm too
        return suspects[~to_host(self.queries[suspects]).any(axis=1)]

    def take_rows(self, rows: slice | Ints) -> "Embeddings":
        prepared = self.prepared and self.prepared.take_rows(rows)
        products = self.products and self.products._replace(values=self.products.values[rows])
        norms = self.query_norms[rows], self.item_norms
        return Embeddings(self.queries[rows], self.items, self.metric, *norms, self.bias, products, prepared)

    def take_items(self, items: slice | Ints) -> "Embeddings":
        bias = None if self.bias is None else self.bias[items]
        prepared = self.prepared and self.prepared.take_items(items)
        products = self.products and self.products._replace(values=self.products.values[:, items])
        norms = self.query_norms, self.item_norms[items]
        return Embeddings(self.queries, self.items[items], self.metric, *norms, bias, products, prepared)


Scores: TypeAlias = Matrix | Embeddings


def order_for(ties: Ties) -> TieOrder:
    """An average is worked out from where each group of equal scores starts, and from its size."""
    return "optimistic" if ties == "average" else ties


class Ahead(NamedTuple):
    """For each target, how many competing items stand before it. Counts over disjoint sets of items add.

    The arrays have the layout of the target lists, but each row's targets come best first: by falling true score,
    then by rising item, then as listed.
    """

    order: Ints
    """Each target's position in the ``items`` of the lists."""
    better: Ints
    """Competitors with a higher true score."""
    tied: Ints
    """Competitors with the same true score."""
    tied_before: Ints
    """Those of `tied` whose index is below the target's item."""

    def before(self, ties: TieOrder) -> Ints:
        """How many competitors rank before each target under a tie rule."""
        if ties == "optimistic":
            return self.better
        return self.better + (self.tied if ties == "pessimistic" else self.tied_before)


class Ranking(Protocol):
    """`Array` inputs may be on the backend's device; all else is NumPy on the host, unless it is said."""

    def laid_out(self, rows: Array, run: Run) -> Array:
        """The same numbers: `rows`, or a copy that is faster to read, in at most an eighth of the memory."""

    def norms(self, rows: Array, run: Run) -> Array:
        """The root of each row's true dot product with itself, on the device; NaN or infinity for a row with either."""

    def norms_and_products(
        self, items: Array, queries: Array, query_norms: Array, metric: Metric, run: Run
    ) -> tuple[Array, Products | None]:
        """The items' `norms`. With few queries, reading the items takes most of a call, so a backend may screen them in
        the same pass: it then also returns the products, which only it reads. The queries are not checked yet."""

    def prepare(self, scores: Embeddings, run: Run) -> Embeddings:
        """The same scores, so that all calls on parts of them share one preparation. No result depends on it."""

    def score_items(self, scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
        """The true score of each listed (row, item) pair. Items are in range, in any order."""

    def count_ahead(
        self,
        scores: Scores,
        targets: ItemLists,
        target_scores: TrueScores,
        skipped: ItemLists,
        removed: Ints | None,
        run: Run,
    ) -> Ahead:
        """Count the competitors that stand before each target.

        A row's competitors are all items but its `skipped` ones and those `removed` from every row; both are in
        range, rising and without repeats, and they may overlap. Targets compete unless they are skipped. A target's
        item only breaks ties, so it may lie outside these `scores`, as it does for another shard's match.

        Raises `Matrix.nan_error` for the first row with NaN in any column, whether or not that row has targets.
        """

    def top_k(self, scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
        """The best `k` items of each row that are not `skipped`, and their true scores, both rows x k.

        `k` is between 1 and the number of items. Equal scores put the lower index first; -1 and -inf pad.
        """
