"""The processor's own limit for a job's products in int8, which no exact search of every pair can beat."""

from typing import Any

import numpy as np

from benchmarks.harness import Rival, bare_product, on_all_cores
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.vectors import store
from fastmetrics.backends.cpu.screens.by_length import Int8
from fastmetrics.backends.cpu.screens.integer_products import HAS_DOT_PRODUCTS, PANEL, STRIP
from fastmetrics.dispatch import default_threads

WORDS = 64
"""Of four columns each. A panel of them stays in L1."""
MOST_STRIPS = 10**6
_strip = Int8.strip


def int8_products(queries: Any, items: Any) -> list[Rival]:
    """As many multiplications as the job has, on the same few numbers again and again."""
    if not HAS_DOT_PRODUCTS:
        return bare_product(queries, items, min(1, 5e8 / len(queries) / len(items)))
    strips = len(queries) * items.size / (STRIP * PANEL * 4 * WORDS)
    done = int(np.clip(strips, default_threads(), MOST_STRIPS * default_threads()))
    words, panels = tiles.aligned((STRIP, WORDS), np.int32), tiles.aligned((1, WORDS, PANEL), np.int32)

    def work(part: slice) -> None:
        _repeat(words, panels, part.stop - part.start, tiles.aligned((STRIP * PANEL,), np.int32))

    return [Rival("peak int8 rate", lambda: on_all_cores(work, done), done / strips)]


@kernel
def _repeat(words: Any, panels: Any, times: int, out: Any) -> None:
    for turn in range(times):
        start = np.int32(turn)
        sums = _strip(words, (0, 1, 2, 3, 4, 5), (start, start, start, start, start, start), panels, 0)
        for row in range(STRIP):
            store(out, row * PANEL, sums[row])
