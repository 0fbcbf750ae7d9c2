"""What each way of doing a job costs, from which the CPU chooses among paths that give the same answer.

Figures are nanoseconds of one core, rounded from profiles on Zen 3. Only their ratios matter, and only where two paths
cost about the same.
"""

import math

from fastmetrics.primitives.run import Run

# For one column of one pair
FLOAT32_COLUMN = 0.022  # float64 takes twice that
INT16_COLUMN = 0.013  # int8 takes half of that
TRUE_COLUMN = 0.12

# For one pair, on top of its columns
SCREENED_PAIR = 0.3
STORED_PAIR = 2  # written to memory, and read again
SELECTED_PAIR = 2
SORTED_PAIR = 9
TRUE_PAIR = 8
LEVELLED_PAIR = 30  # where every score of a row is a level of its own
OFFER = 70
CANDIDATE = 10
LISTED_MATCH = 200  # on its way through lists, sorting, windows and the formula

# For one query or item
READ_COLUMN = 0.15
MOVED_COLUMN = 0.45
ENCODED_COLUMN = 1.2
ENCODED_ROW = 40

# For one call
SAMPLED_COLUMN = 500  # estimating the centres and weights
SCREENED_CALL = 600_000  # centring, planning and the BLAS limit
COUNTED_CALL = 400_000  # what lists and windows add to that
THREAD = 250_000  # the least work that repays waking one

WHOLE_ROWS = 96
"""So many rows at a time repay BLAS for packing the items."""
FEW_ITEMS = 1500
MISSED_CACHE = 3
"""How many times longer a true score takes if its item must come from memory."""
INT8_BOUND = 0.028
"""The int8 screen's usual error bound, for unit vectors."""


def true_scores(pairs: float, width: int) -> float:
    return pairs * (TRUE_PAIR + TRUE_COLUMN * width)


def is_small(rows: int, items: int, width: int) -> bool:
    """Whether giving every pair its true score, and sorting those, takes less than setting a screen up."""
    return true_scores(rows * items, width) + LEVELLED_PAIR * rows * items + width * (rows + items) < SCREENED_CALL


def sorting_beats_counting(pairs: int, matches: int, width: int, has_products: bool) -> bool:
    """For a matrix, the width is 0."""
    columns = 0 if has_products else width
    counting = COUNTED_CALL + pairs * INT16_COLUMN * columns + true_scores(matches, width) + LISTED_MATCH * matches
    return sorting(pairs, columns) < counting


def sorting(pairs: int, width: int) -> float:
    return pairs * (FLOAT32_COLUMN * width + SORTED_PAIR)


def screening(rows: int, items: int, width: int) -> float:
    """With an integer screen, whose codes of both sides must be made first."""
    encoding = (rows + items) * (ENCODED_COLUMN * width + ENCODED_ROW)
    sampling = SAMPLED_COLUMN * min(width, 2048)
    return SCREENED_CALL + sampling + encoding + rows * items * (INT16_COLUMN * width + SCREENED_PAIR)


def rows_worth_meeting(width: int) -> int:
    """Two blocks of so many rows take as long to screen as to set up."""
    return math.isqrt(int(SCREENED_CALL / (INT16_COLUMN * width + SCREENED_PAIR)))


def raw_products(rows: int, items: int, width: int) -> float:
    return (items * READ_COLUMN + rows * MOVED_COLUMN) * width + rows * items * (FLOAT32_COLUMN * width + STORED_PAIR)


def raw_products_pay(rows: int, items: int, width: int) -> bool:
    """Among few items, many are close to a match or to the k-th best, so an integer screen often has to give way."""
    risk = 1.6 if items <= FEW_ITEMS else 1
    return not is_small(rows, items, width) and raw_products(rows, items, width) < risk * screening(rows, items, width)


def whole_rows(rows: int, items: int, width: int, k: int) -> float:
    """Finding the best k among all of a row's float32 products. If those have been made, the width is 0."""
    packing = items * READ_COLUMN * width * -(-rows // WHOLE_ROWS)
    return packing + rows * (items * (FLOAT32_COLUMN * width + SCREENED_PAIR) + MOVED_COLUMN * width + CANDIDATE * k)


def whole_rows_pay(rows: int, items: int, width: int, k: int) -> bool:
    setting_up = 3 * SCREENED_CALL  # shortlists take longest, and other threads wait meanwhile
    return whole_rows(rows, items, width, k) < setting_up + rows * min(_top_k_rows(rows, items, width, k).values())


def selected_items(k: int) -> int:
    """Of the first tile of a float screen. It sets the floors, so a longer one leaves fewer items to be offered."""
    return max(16 * k, 1024)


def top_k_screen(rows: int, items: int, width: int, k: int) -> str:
    """The cheapest to start on."""
    by_screen = _top_k_rows(rows, items, width, k)
    return min(by_screen, key=by_screen.__getitem__)


def _top_k_rows(rows: int, items: int, width: int, k: int) -> dict[str, float]:
    """One row's share. An integer screen offers items one by one, and a float screen selects from a tile.

    With no structure in the scores, which is the worst case, their spread is 1 / sqrt(width). int8 also offers the
    items that are within its bound of the floor, and most of those are settled.
    """
    rarity = math.log(max(items / k, 1))
    offered = k * (1 + rarity)
    floor = math.sqrt(2 * rarity) / 2  # in spreads, halfway through the items
    offered_by_int8 = min(offered * math.exp(min(INT8_BOUND * math.sqrt(width) * (floor + 3 / 4), 30)), items)
    selected = min(items, selected_items(k))
    selecting = SELECTED_PAIR * selected + OFFER * k * (0.3 + math.log(items / selected))
    encoding = (ENCODED_COLUMN * width + ENCODED_ROW) * (rows + items) / rows
    in_vain = MISSED_CACHE * true_scores(offered_by_int8 - offered, width)
    return {
        "int8": encoding + items * width * INT16_COLUMN / 2 + OFFER * offered_by_int8 + in_vain,
        "int16": encoding + items * width * INT16_COLUMN + OFFER * offered,
        "float32": encoding / 4 + items * (width * FLOAT32_COLUMN + SCREENED_PAIR) + selecting,
    }


def settling(pairs: int, width: int) -> float:
    """Scoring open pairs, and putting them in order."""
    return true_scores(pairs, width) + LEVELLED_PAIR * pairs


def float64_over(rows: int, items: int, width: int, *, has_products: bool) -> float:
    """What the float64 screen takes more than the float32 one, which is free if its products have been made."""
    product = rows * items * width * FLOAT32_COLUMN
    return 2 * product + items * width * MOVED_COLUMN if has_products else product


def with_useful_threads(run: Run, nanoseconds: float) -> Run:
    """Only as many threads as have more work each than waking one takes."""
    useful = max(1, int(nanoseconds / THREAD))
    return run if useful >= run.threads else Run(useful, run.memory_limit, run.advance, run.reserved)
