"""What each way of doing a job costs. Every choice between paths that give the same answer is made from these.

Figures are nanoseconds of one core, measured with the sweep in ``benchmarks/`` on Zen 3. Only their ratios matter,
and only where two paths cost about the same, so another processor loses little by them.
"""

FLOAT32_COLUMN = 0.025
"""One column of one pair in a BLAS product. float64 takes twice that, and the integer screens half or less."""
TRUE_COLUMN = 0.08
TRUE_PAIR = 8
"""A true score takes this, and `TRUE_COLUMN` for each column."""
SCREENED_CALL = 600_000
"""Centring, planning, threads and the BLAS limit."""
LISTED_MATCH = 200
"""A match on its way through lists, sorting, windows and the formula."""
SORTED_PAIR = 9
LEVELLED_PAIR = 30
"""Where every score of a row is a level of its own."""


def true_scores(pairs: int, width: int) -> float:
    return pairs * (TRUE_PAIR + TRUE_COLUMN * width)


def is_small(rows: int, items: int, width: int) -> bool:
    """Whether giving every pair its true score, and sorting those, takes less than setting a screen up."""
    return true_scores(rows * items, width) + LEVELLED_PAIR * rows * items + width * (rows + items) < SCREENED_CALL


def sorting_beats_counting(pairs: int, matches: int, width: int) -> bool:
    """For a matrix, the width is 0."""
    counting = pairs * FLOAT32_COLUMN / 2 * width + true_scores(matches, width) + LISTED_MATCH * matches
    return pairs * (FLOAT32_COLUMN * width + SORTED_PAIR) < counting
