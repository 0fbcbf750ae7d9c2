"""``fastmetrics verify``."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmetrics import distributed, plots, verification
from fastmetrics.cli import launch, options, output, reid_input
from fastmetrics.cli.options import file_option
from fastmetrics.cli.reid_input import SIDES, Input, Likewise
from fastmetrics.core.errors import InputError
from fastmetrics.reid.options import Options
from fastmetrics.verification.evaluation import all_pairs_hint
from fastmetrics.verification.formulas import DEFAULT_FAR, MAX_RATES, rates

CURVE_STEPS = (1, 2, 5)
"""Of each decade."""
CURVE_DECADES = range(-12, 0)


def command(
    files: Annotated[
        list[Path], typer.Argument(help="QUERY GALLERY; one file with both; or one set, for all its pairs.")
    ],
    query_ids: reid_input.QueryIds = None,
    gallery_ids: Likewise = None,
    query_cams: Likewise = None,
    gallery_cams: Likewise = None,
    query_images: reid_input.QueryImages = None,
    gallery_images: Likewise = None,
    keys: reid_input.Keys = None,
    labels_from_names: reid_input.FromNames = None,
    compare_ids: options.CompareIdsFlag = "auto",
    cams: reid_input.Cams = True,
    far: Annotated[
        list[float] | None, file_option("A false accept rate; repeat it. Default: 1e-6 to 1e-2.", metavar="RATE")
    ] = None,
    metric: reid_input.MetricFlag = "cosine",
    junk_id: reid_input.JunkId = "-1",
    self_matches: reid_input.SelfMatchesFlag = "error",
    plot: Annotated[Path | None, file_option("Draw TAR against FAR.")] = None,
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """The true accept rate at each false accept rate, and its threshold, over all pairs.

    The files are those of the reid command. One set takes the --query- options.

    \b
    Examples:
      fastmetrics verify query.npz gallery.npz --far 1e-4 --far 1e-3
      fastmetrics verify items.npz --plot tar.png
    """
    of_queries = {"query_ids": query_ids, "query_cams": query_cams, "query_images": query_images}
    of_gallery = {"gallery_ids": gallery_ids, "gallery_cams": gallery_cams, "gallery_images": gallery_images}
    options.check_outputs([*files, *of_queries.values(), *of_gallery.values()], [], [plot])
    wanted = rates(far or DEFAULT_FAR)
    if len(files) > 2:
        raise InputError("give QUERY and GALLERY files, one file with both, or one set")
    from fastmetrics.reid.reading.reader import ReidReader

    reader = ReidReader(
        of_queries | of_gallery,
        options.roles_and_names(keys, "--keys"),
        cams,
        from_names=labels_from_names,
        junk_id=reid_input.junk_id_of(junk_id),
    )
    has_two_sides = len(files) == 2 or any(of_gallery.values()) or reader.holds_both_sides(files[0])
    given = Input(reader.embeddings(files, SIDES if has_two_sides else SIDES[:1]))
    if has_two_sides and self_matches == "error":
        pairs = Options.of_pairs(metric, reid_input.junk_id_of(junk_id), compare_ids)
        reid_input.require_no_self_matches(given, pairs, all_pairs_hint())
    alone = verification.from_embeddings if has_two_sides else verification.all_pairs
    together = distributed.verification if has_two_sides else distributed.all_pairs
    evaluate: Any = alone if launch.team().size == 1 else together
    curve = evaluate(
        *given.arguments(),
        far=_with_steps_between(wanted) if plot else wanted,
        metric=metric,
        junk_id=reid_input.junk_id_of(junk_id),
        compare_ids=compare_ids,
        **({"self_matches": self_matches} if has_two_sides else {}),
        **options.execution(backend, threads, memory_limit, progress),
    )
    launch.leave_to_main()
    result = replace(
        curve, **{name: {rate: getattr(curve, name)[rate] for rate in wanted} for name in ("tar", "threshold")}
    )

    if any(map(math.isnan, result.tar.values())):
        output.note(f"with {result.impostors:,} impostor pairs, a FAR under {1 / result.impostors:.3g} has no TAR")

    def print_result() -> None:
        if as_json:
            output.print_json(result)
            return
        output.print_table(
            ("FAR", "TAR", "threshold"), ([f"{rate:g}", result.tar[rate], result.threshold[rate]] for rate in wanted)
        )
        print(
            f"\n{result.genuine:,} genuine and {result.impostors:,} impostor pairs; "
            f"the camera rule is {reid_input.camera_rule(result)}"
        )

    with output.before_printing(print_result):
        if plot:
            plots.save(plots.tar_against_far(curve), plot)


def _with_steps_between(wanted: tuple[float, ...]) -> list[float]:
    steps = (float(f"{step}e{decade}") for decade in CURVE_DECADES for step in CURVE_STEPS)
    return [*wanted, *(rate for rate in steps if wanted[0] < rate < wanted[-1])][:MAX_RATES]
