"""All the metrics of one generated set against a real one."""

from functools import partial
from typing import Any, cast

from fastmetrics import dispatch, fid
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.dispatch import Backend, Execution, key_of
from fastmetrics.generative.balls import Points, ball_metrics
from fastmetrics.generative.features import Features, Maker
from fastmetrics.generative.kid import kid, subset_size
from fastmetrics.generative.options import Options
from fastmetrics.generative.result import GenerativeResult
from fastmetrics.primitives.run import Run

FeaturesOrStats = Features | fid.Stats
"""Statistics are enough for FID alone."""


def _as_side(given: ArrayLike, name: str) -> FeaturesOrStats:
    if isinstance(given, FeaturesOrStats):
        return given
    return Features.without_copy(arrays.numbers(given, name, axes="samples x width"), name, Maker())


def maker_of(side: FeaturesOrStats) -> Maker:
    return side.maker if isinstance(side, Features) else Maker(None, *side.origin, side.probe)


def count_of(side: FeaturesOrStats) -> int | None:
    return len(side) if isinstance(side, Features) else side.count


def width_of(side: FeaturesOrStats) -> int:
    return side.rows.shape[1] if isinstance(side, Features) else len(side.mean)


def require_one_width(widths: tuple[int | None, int | None], names: tuple[str, str]) -> None:
    if None not in widths and widths[0] != widths[1]:
        raise InputError(
            f"{names[0]} has {widths[0]:,} features a sample and {names[1]} has {widths[1]:,}; "
            "they must have the same width, from one encoder"
        )


def require_enough(count: int | None, is_statistics: bool, name: str, options: Options) -> None:
    if is_statistics and options.metrics != ("fid",):
        raise InputError(
            f"{name} holds only statistics, which are enough for FID but not for the other metrics. Give the images "
            "or their features",
            Fix("for FID alone", metrics="fid"),
        )
    if count is not None:
        options.require_samples(count, name)


def evaluate(real: ArrayLike, generated: ArrayLike, options: Options, execution: Execution) -> GenerativeResult:
    """Each set is a `FeaturesOrStats`, or an array of features."""

    def steps(execution: Execution) -> GenerativeResult:
        return _evaluate(_as_side(real, "real"), _as_side(generated, "generated"), options, execution)

    return dispatch.call_steps(generated.rows if isinstance(generated, Features) else generated, steps, execution)


def _evaluate(
    real: FeaturesOrStats, generated: FeaturesOrStats, options: Options, execution: Execution
) -> GenerativeResult:
    names = getattr(real, "name", "real"), getattr(generated, "name", "generated")
    real_count, generated_count = count_of(real), count_of(generated)
    require_enough(real_count, isinstance(real, fid.Stats), names[0], options)
    require_enough(generated_count, isinstance(generated, fid.Stats), names[1], options)
    maker = maker_of(real).shared_with(maker_of(generated), names)
    require_one_width((width_of(real), width_of(generated)), names)

    counts = {"real_samples": real_count, "generated_samples": generated_count}
    labels = {"encoder": maker.encoder, "preset": maker.preset, "weights": maker.weights}
    settings = {"family": "generative", "dims": width_of(real), **labels, **vars(options), **counts}
    values: dict[str, Any] = {}
    if "fid" in options.metrics:
        values["fid"] = _frechet(real, generated, execution)
    if isinstance(real, Features) and isinstance(generated, Features):
        settings["kid_subset_size"] = subset_size(options, len(real), len(generated))
        sets = real, generated
        if "kid" in options.metrics:
            values |= dispatch.call("KID", None, partial(_kid, *sets, options), execution)
        if "prdc" in options.metrics:
            values |= dispatch.call("Balls", None, partial(_balls, *sets, options.k), execution)
    return GenerativeResult(settings, real_count, generated_count, **values)


def _frechet(real: FeaturesOrStats, generated: FeaturesOrStats, execution: Execution) -> float:
    def stats_of(side: Features) -> fid.Stats:
        accumulator = fid.Accumulator(**execution)
        accumulator.add(side.rows, side.name)
        return accumulator.compute()

    if isinstance(real, Features):
        real = real.remembered(("fid", key_of(execution["backend"])), partial(stats_of, real))
    second = stats_of(generated) if isinstance(generated, Features) else generated
    return fid.from_stats(cast(fid.Stats, real), second, **execution).value


def _kid(real: Features, generated: Features, options: Options, backend: Backend, run: Run) -> dict[str, float]:
    return kid(backend, run, _readable(real), _readable(generated), options)


def _balls(real: Features, generated: Features, k: int, backend: Backend, run: Run) -> dict[str, float]:
    def points_of(side: Features) -> Points:
        return Points.of(backend, run.part(0.25), _readable(side).rows, side.name, k)

    of_real = real.remembered(("balls", key_of(backend), k), lambda: points_of(real))
    return ball_metrics(backend, run.part(0.5), of_real, points_of(generated), k)


def _readable(side: Features) -> Features:
    """Where the backend can read it."""
    if not arrays.on_gpu(side.rows) or arrays.in_session(side.rows):
        return side
    return side.remembered("on host", lambda: Features.without_copy(arrays.to_host(side.rows), side.name, side.maker))
