"""Verification from files."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Unpack

from fastmetrics import plots
from fastmetrics.core.docstrings import documented
from fastmetrics.core.messages import note
from fastmetrics.core.options import Option, PathLike
from fastmetrics.core.team import TeamKeyword
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.reid import labelled_files
from fastmetrics.reid.labelled_files import SIDES, LabelKeywords, LabelOptions
from fastmetrics.verification.evaluation import evaluate
from fastmetrics.verification.options import MAX_RATES, Keywords, Options
from fastmetrics.verification.result import VerificationResult

CURVE_STEPS = (1, 2, 5)
"""Of each decade."""
CURVE_DECADES = range(-12, 0)


class OwnKeywords(LabelKeywords, TeamKeyword, total=False):
    plot: Annotated[PathLike | None, Option(None, "Draw TAR against FAR to this file.")]


class FileKeywords(OwnKeywords, Keywords, total=False): ...


class FileOptions(LabelOptions):
    KEYWORDS = OwnKeywords


@documented()
def from_files(
    query: PathLike, gallery: PathLike | None = None, **keywords: Unpack[FileKeywords]
) -> VerificationResult:
    """TAR at each FAR, over all pairs, from files of embeddings. This is ``fastmetrics verify``.

    Parameters
    ----------
    query : path
        An .npz, .pt, .safetensors or .mat file with features, ids and perhaps cams. It holds the queries, or both
        sides, or one set. The labels of one set count as those of the queries.
    gallery : path, optional
        The same for the gallery.

    Returns
    -------
    VerificationResult

    Examples
    --------
    >>> np.savez("items.npz", features=[[1.0, 0.0], [0.9, 0.1], [0.0, 1.0], [0.1, 0.9]], ids=[0, 0, 1, 1])
    >>> fm.verification.from_files("items.npz", far=0.25).tar
    {0.25: 1.0}
    """
    files, rest = FileOptions.from_keywords(keywords)
    options, execution = Options.from_keywords(rest)
    paths = [Path(path) for path in (query, gallery) if path is not None]
    check_outputs(inputs=[*paths, *files.label_files().values()], pictures=[files.plot], team=files.team)

    reader = files.reader(options)
    names_a_gallery = len(paths) == 2 or files.changed("gallery_ids", "gallery_cams", "gallery_images")
    sides = SIDES if names_a_gallery or reader.holds_both_sides(paths[0]) else SIDES[:1]
    sets = labelled_files.sets_of(reader.embeddings(paths, sides), options)
    labelled_files.require_no_self_matches(sets, options)

    rates = _with_steps_between(options.far) if files.plot else options.far
    with labelled_files.offering_no_cameras():
        curve = evaluate(sets, options.replaced(far=rates), execution, files.team)
    tar = {rate: curve.tar[rate] for rate in options.far}
    result = replace(curve, tar=tar, threshold={rate: curve.threshold[rate] for rate in options.far})

    if files.team.is_main and any(map(math.isnan, tar.values())):
        note(f"with {result.impostors:,} impostor pairs, a FAR under {1 / result.impostors:.3g} has no TAR")
    if files.team.is_main and files.plot:
        with writing_beside(result):
            plots.save(plots.tar_against_far(curve), files.plot)
    return result


def _with_steps_between(wanted: list[float]) -> list[float]:
    steps = (float(f"{step}e{decade}") for decade in CURVE_DECADES for step in CURVE_STEPS)
    return sorted(set([*wanted, *(rate for rate in steps if wanted[0] < rate < wanted[-1])][:MAX_RATES]))
