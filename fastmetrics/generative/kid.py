"""The Kernel Inception Distance (Bińkowski et al. 2018): the unbiased MMD^2 under a cubic kernel."""

import math

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, key_of, ranking
from fastmetrics.generative.features import Features
from fastmetrics.generative.options import Options
from fastmetrics.primitives.kernel_sums import Subsets
from fastmetrics.primitives.run import Run


def subset_size(options: Options, real: int, generated: int) -> int | None:
    return None if options.kid_subsets is None else min(options.kid_subset_size, real, generated)


def kid(backend: Backend, run: Run, real: Features, generated: Features, options: Options) -> dict[str, float]:
    real.remembered("norms", lambda: ranking.checked_norms(backend, run, real.rows, real.name))
    ranking.checked_norms(backend, run, generated.rows, generated.name)
    of_real, of_generated = _draw(len(real), len(generated), options)
    first, second = Subsets(real.rows, of_real), Subsets(generated.rows, of_generated)
    key = "kid", key_of(backend), options.kid_subsets, options.kid_subset_size, options.seed, len(generated)
    within_real = real.remembered(key, lambda: backend.sum_kernel(first, None, run.part(0)))
    within_generated = backend.sum_kernel(second, None, run.part(1 / 3))
    across = backend.sum_kernel(first, second, run.part(2 / 3))
    if not np.isfinite([within_real, within_generated, across]).all():
        raise InputError(f"the features of {real.name} or {generated.name} are too large for KID; rescale them")
    m, n = of_real.shape[1], of_generated.shape[1]
    values = within_real / (m * (m - 1)) + within_generated / (n * (n - 1)) - 2 * across / (m * n)
    with np.errstate(over="ignore"):
        return {
            "kid": float(values.mean()),
            "kid_std": math.nan if options.kid_subsets is None else float(values.std()),
        }


def _draw(real: int, generated: int, options: Options) -> tuple[Ints, Ints]:
    """Each side's subsets x size. NumPy never changes this generator, and torch-fidelity calls it in the same order."""
    if options.kid_subsets is None:
        return np.arange(real)[None], np.arange(generated)[None]
    size = subset_size(options, real, generated)
    generator = np.random.RandomState(options.seed)
    drawn = np.empty((2, options.kid_subsets, size or 0), np.int64)
    for subset in range(options.kid_subsets):
        drawn[1, subset] = generator.choice(generated, size, replace=False)
        drawn[0, subset] = generator.choice(real, size, replace=False)
    return drawn[0], drawn[1]
