"""Verification from files."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

from fastmetrics import plots
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import note
from fastmetrics.core.options import BaseOptions, Option, PathLike, declared
from fastmetrics.core.team import TeamKeyword
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.reid import labelled_files
from fastmetrics.reid.labelled_files import SIDES, LabelKeywords, LabelOptions
from fastmetrics.verification.evaluation import evaluate
from fastmetrics.verification.listed_files import ListFileKeywords, ListFileOptions, score_list
from fastmetrics.verification.open_sets import OpenSetResult, identify
from fastmetrics.verification.options import (
    MAX_RATES,
    Keywords,
    ListKeywords,
    OpenSetKeywords,
    OpenSetOptions,
    Options,
    PairKeywords,
)
from fastmetrics.verification.result import VerificationResult

CURVE_STEPS = (1, 2, 5)
"""Of each decade."""
CURVE_DECADES = range(-12, 0)
INPUTS = "pairs", "scores", "names", *(f"{side}_{kind}" for side in SIDES for kind in ("ids", "cams", "images"))


class OwnKeywords(TeamKeyword, total=False):
    open_set: Annotated[bool, Option(False, "Identify the queries as probes, of which some are not in the gallery.")]
    plot: Annotated[PathLike | None, Option(None, "Draw TAR against FAR to this file; for a list, the DET curve.")]


class FileKeywords(
    OwnKeywords, LabelKeywords, Keywords, ListFileKeywords, ListKeywords, OpenSetKeywords, total=False
): ...


class FileOptions(BaseOptions):
    KEYWORDS = OwnKeywords


class _LabelOptions(LabelOptions):
    KEYWORDS = LabelKeywords


@documented()
def from_files(
    query: PathLike | None = None, gallery: PathLike | None = None, **keywords: Unpack[FileKeywords]
) -> VerificationResult | OpenSetResult:
    """Score all pairs, a list of pairs or an open set, from files. This is ``fastmetrics verify``.

    Parameters
    ----------
    query : path, optional
        An .npz, .pt, .safetensors or .mat file with features, ids and perhaps cams. It holds the queries, or both
        sides, or one set. The labels of one set count as those of the queries. With `pairs`, it has features and names.
    gallery : path, optional
        The same for the gallery.

    Returns
    -------
    VerificationResult, PairsResult or OpenSetResult

    Examples
    --------
    >>> np.savez("items.npz", features=[[1.0, 0.0], [0.9, 0.1], [0.0, 1.0], [0.1, 0.9]], ids=[0, 0, 1, 1])
    >>> fm.verification.from_files("items.npz", far=0.25).tar
    {0.25: 1.0}
    """
    files, rest = FileOptions.from_keywords(keywords)
    paths = [Path(path) for path in (query, gallery) if path is not None]
    check_outputs(inputs=[*paths, *map(rest.get, INPUTS)], pictures=[files.plot], team=files.team)
    if rest.get("pairs") or rest.get("scores"):
        if len(paths) > 1 or files.open_set:
            raise InputError("a list of pairs goes with one file of embeddings, and not with `open_set`")
        rest = _only(rest, "a list of pairs", ListFileKeywords, PairKeywords, also=("keys", "eer"))
        return _of_a_list(paths, files, rest)
    if not paths:
        raise InputError("give a file of embeddings, or else `scores`")
    if files.open_set:
        return _of_an_open_set(paths, files, _only(rest, "an open set", LabelKeywords, OpenSetKeywords))
    return _of_all_pairs(paths, files, _only(rest, "all pairs", LabelKeywords, Keywords))


def _only(given: dict[str, Any], protocol: str, *taken: type, also: tuple[str, ...] = ()) -> dict[str, Any]:
    """Without the keywords of other protocols, which must have their defaults."""
    others = declared(FileKeywords).keys() - {name for each in taken for name in declared(each)} - set(also)
    for name in others & given.keys():
        if given[name] is not declared(FileKeywords)[name].option.default:
            raise InputError(f"`{name}` is not for {protocol}")
    return {name: value for name, value in given.items() if name not in others}


def _of_a_list(paths: list[Path], files: FileOptions, keywords: dict[str, Any]) -> VerificationResult:
    keywords.pop("eer", None)  # a list always has it
    lists, rest = ListFileOptions.from_keywords(keywords)
    result = files.team.from_main(lambda: score_list(paths[0] if paths else None, lists, rest))
    _finish(result, files, lambda: plots.det_curve(result))
    return result


def _of_an_open_set(paths: list[Path], files: FileOptions, keywords: dict[str, Any]) -> OpenSetResult:
    labels, rest = _LabelOptions.from_keywords(keywords | {"cams": False})
    options, execution = OpenSetOptions.from_keywords(rest)
    if files.plot or labels.changed("query_cams", "gallery_cams"):
        raise InputError("an open set has no `plot` and no cameras")
    sets = labelled_files.sets_of(labels.reader(options).embeddings(paths), options)
    labelled_files.require_no_self_matches(sets, options)
    return files.team.from_main(lambda: identify(sets, options, execution))


def _of_all_pairs(paths: list[Path], files: FileOptions, keywords: dict[str, Any]) -> VerificationResult:
    labels, rest = _LabelOptions.from_keywords(keywords)
    options, execution = Options.from_keywords(rest)
    reader = labels.reader(options)
    names_a_gallery = len(paths) == 2 or labels.changed("gallery_ids", "gallery_cams", "gallery_images")
    sides = SIDES if names_a_gallery or reader.holds_both_sides(paths[0]) else SIDES[:1]
    sets = labelled_files.sets_of(reader.embeddings(paths, sides), options)
    labelled_files.require_no_self_matches(sets, options)

    rates = _with_steps_between(options.far) if files.plot else options.far
    with labelled_files.offering_no_cameras():
        curve = evaluate(sets, options.replaced(far=rates), execution, files.team)
    tar = {rate: curve.tar[rate] for rate in options.far}
    result = replace(curve, tar=tar, threshold={rate: curve.threshold[rate] for rate in options.far})
    _finish(result, files, lambda: plots.tar_against_far(curve))
    return result


def _finish(result: VerificationResult, files: FileOptions, draw: Callable[[], Any]) -> None:
    if files.team.is_main and any(map(math.isnan, result.tar.values())):
        note(f"with {result.impostors:,} impostor pairs, a FAR under {1 / result.impostors:.3g} has no TAR")
    if files.team.is_main and files.plot:
        with writing_beside(result):
            plots.save(draw(), files.plot)


def _with_steps_between(wanted: list[float]) -> list[float]:
    steps = (float(f"{step}e{decade}") for decade in CURVE_DECADES for step in CURVE_STEPS)
    return sorted(set([*wanted, *(rate for rate in steps if wanted[0] < rate < wanted[-1])][:MAX_RATES]))
