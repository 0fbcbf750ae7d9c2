"""Verification from a file that lists pairs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy as np

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.io import codes, last_check
from fastmetrics.io.last_check import AS_GIVEN, AsGivenKeyword
from fastmetrics.verification.listed import Listing, of_embeddings, of_scores
from fastmetrics.verification.listed_result import PairsResult
from fastmetrics.verification.options import ListOptions

Columns = Mapping[str, str | None] | None


class _OwnKeywords(TypedDict, total=False):
    pairs: Annotated[PathLike | None, Option(None, "A list of pairs with their labels, as VoxCeleb, LFW or IJB has.")]
    scores: Annotated[PathLike | None, Option(None, "The scores of the `pairs`, or a list with labels and scores.")]
    names: Annotated[PathLike | None, Option(None, "File with the name of each embedding, as the `pairs` have it.")]
    positive: Annotated[str | None, Option(None, "The label of the genuine pairs. Default: 1, target or bonafide.")]
    negate: Annotated[bool, Option(False, "The `scores` are distances: lower is more alike.")]
    pair_columns: Annotated[
        Columns, Option(None, "The columns of `pairs`, by name or by place from 1: first, second, label and fold.")
    ]
    score_columns: Annotated[Columns, Option(None, "The same for `scores`, where the role score is needed too.")]


class ListFileKeywords(_OwnKeywords, AsGivenKeyword, total=False): ...


class ListFileOptions(BaseOptions):
    KEYWORDS = ListFileKeywords


def score_list(embeddings: Path | None, files: ListFileOptions, keywords: dict[str, Any]) -> PairsResult:
    from fastmetrics.verification.reading import pairing
    from fastmetrics.verification.reading.lists import read_list

    if bool(embeddings) == bool(files.scores) or (embeddings and (files.negate or not files.pairs)):
        raise InputError("give one file of embeddings with `pairs`, or else `scores`, which `negate` is for")
    keys = keywords.pop("keys", None) or {}
    options, execution = ListOptions.from_keywords(keywords, **({} if embeddings else {"metric": None}))

    def read(name: str, *needed: str) -> Any:
        keyword = f"{name.removesuffix('s')}_columns"
        return read_list(getattr(files, name), needed, getattr(files, keyword) or {}, keyword, execution.get("threads"))

    if files.pairs:
        trials = read("pairs", *(["first", "second"] if embeddings else []), "label")
    else:
        trials = read("scores", "score", "label")
    same = pairing.same_of(trials, files.positive)
    options = options.replaced(folds=trials.folds if options.folds is None else options.folds)
    has_both_ends = trials.ends is not None and trials.ends.shape[1] == 2
    people = pairing.people_of(trials, same) if has_both_ends else None

    if embeddings:
        features, rows = pairing.read_embeddings(embeddings, files.names, keys, trials, options.compare_ids)
        if people is not None:
            people = _by_row(people, rows, len(features))
        result = of_embeddings(features, Listing(same, rows[trials.ends], people), options, execution)
    else:
        scores = (
            pairing.scores_for(trials, read("scores", "score"), options.compare_ids) if files.pairs else trials.scores
        )
        listing = Listing(same, trials.ends if has_both_ends else None, people)
        result = of_scores(last_check.negated(scores) if files.negate else scores, listing, options, execution)
    if not files.as_given:
        _refuse_backward_scores(result, trials.words[trials.labels[same.argmin()]], bool(files.scores))
    return result


def _by_row(of_names: Any, rows: Any, count: int) -> Any:
    of_rows = np.zeros(max(count, len(of_names)), np.int64)
    of_rows[rows] = of_names
    return of_rows


def _refuse_backward_scores(result: PairsResult, other_label: str, has_scores: bool) -> None:
    if result.eer and result.eer > 0.5 and codes.runs_backwards(result._sides.auc(), result.genuine, result.impostors):
        raise InputError(
            f"the scores run backwards: the EER is {result.eer:.3f}",
            Fix("if the higher scores stand for that label", positive=other_label),
            *([Fix("if they are distances", negate=True)] if has_scores else []),
            AS_GIVEN,
        )
