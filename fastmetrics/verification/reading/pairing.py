"""Bringing a list of pairs together with its scores, or with the embeddings that it names."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.core.digests import PLAIN_INTEGER
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import CompareIds, encode, identifiers
from fastmetrics.core.messages import some
from fastmetrics.io import id_lists
from fastmetrics.io.bundles import Bundle, described, with_rows
from fastmetrics.io.roles import Given, Reading, Role, keeping, keys_fix, report
from fastmetrics.reid.reading.reader import KINDS
from fastmetrics.verification.listed import rows_named
from fastmetrics.verification.reading.layouts import GENUINE, IMPOSTOR
from fastmetrics.verification.reading.lists import Listed

NAMES = Role(
    "names",
    ("names name", "keys", "paths path files filenames images", "utts utterances", "templates template_ids"),
    likely="ids?|.*_(paths?|names?)",
)
PERSON_IN_A_NAME = re.compile(r"[^/\\-]*"), re.compile(r".*(?=_)|")
"""As in id10270/x6uYqmx31kE/00001.wav, and in Aaron_Peirsol_0001."""


def same_of(listed: Listed, positive: str | None) -> NDArray[np.bool_]:
    assert listed.words is not None and listed.labels is not None
    plain = [_plain(word) for word in listed.words]
    if positive is not None:
        if _plain(positive) not in plain or len(set(plain)) != 2:
            raise InputError(f"`positive` must be one of two labels, but {listed.source} has {some(listed.words)}")
        return np.equal(plain, _plain(positive))[listed.labels]
    kinds = [sorted(set(plain) & set(kind)) for kind in (GENUINE, IMPOSTOR)]
    if not set(plain) <= {*GENUINE, *IMPOSTOR} or any(
        len({each.removesuffix(".0") for each in kind}) > 1 for kind in kinds
    ):
        cause = f"{listed.source} has the labels {some(listed.words)}, but needs two, such as 1 and 0"
        raise InputError(cause, *([Fix("to name that of the genuine pairs", positive=...)] if len(plain) == 2 else []))
    return np.isin(plain, GENUINE)[listed.labels]


def scores_for(trials: Listed, scored: Listed, compare: CompareIds) -> NDArray[Any]:
    """In the order of the `trials`."""
    assert scored.scores is not None and trials.labels is not None
    if scored.names is None or trials.names is None:
        if len(scored.scores) != len(trials.labels):
            counts = f"{len(scored.scores):,} scores, but {trials.source} has {len(trials.labels):,} pairs"
            raise InputError(f"{scored.source} has {counts}")
        report(scored.source, "without names on both sides, the scores go with the pairs in their order")
        places: Any = slice(None)
    else:
        places = _places_by_name(trials, scored, compare)
    if scored.labels is not None and scored.words is not None and trials.words is not None:
        together = np.unique(scored.labels[places].astype(np.int64) * len(trials.words) + trials.labels)
        if len(together) > max(len(scored.words), len(trials.words)):
            raise InputError(f"{scored.source} and {trials.source} give some pairs different labels")
    return scored.scores[places]


def people_of(listed: Listed, same: NDArray[np.bool_]) -> Ints | None:
    """For each name, if a part of the names is equal in exactly the genuine pairs."""
    assert listed.names is not None and listed.ends is not None
    for pattern in PERSON_IN_A_NAME:
        parts = [found[0] for name in listed.names.tolist() if (found := pattern.match(name))]
        people = np.unique(parts, return_inverse=True)[1]
        if np.array_equal(np.equal(*people[listed.ends].T), same):
            return people
    return None


def read_embeddings(
    path: Path, names_file: Path | None, keys: Given, trials: Listed, compare: CompareIds
) -> tuple[Array, NDArray[np.int32]]:
    """With the row of each of the list's names."""
    assert trials.names is not None
    checks.keys(keys, "`keys`", ["features", "names"])
    bundle = Bundle.open(path)
    with keeping(keys=keys):
        layout = {"features": 0} if len(bundle.names) == 1 else None
        reading = Reading(bundle, [KINDS["features"], *([] if names_file else [NAMES])], keys, keys_fix, layout)
        reading.require("features")
        if not names_file:
            reading.refuse_unused({"names": "if it names the rows"}, lambda field: True)
    features = bundle[reading.found["features"]]
    reading.report(described(features))
    if not names_file and "names" not in reading.found:
        return features, _as_row_numbers(trials, len(arrays.numbers(features, str(path), axes="rows x width")))
    given = id_lists.read_labels(names_file, NAMES) if names_file else np.asarray(bundle[reading.found["names"]])
    features = with_rows(features, given.size, "the features")
    names = identifiers(given, "the names", len(features), "embeddings").astype(str)
    return features, rows_named(trials.names, _stems(names) if trials.has_stems else names, compare)


def _as_row_numbers(trials: Listed, rows: int) -> NDArray[np.int32]:
    assert trials.names is not None
    for name in trials.names.tolist():
        if not PLAIN_INTEGER.fullmatch(name) or not 0 <= int(name) < rows:
            cause = f"{trials.source} names {name!r}, but the {rows:,} embeddings have only their row numbers, from 0"
            raise InputError(cause, Fix("to give a file with the name of each row", names=...))
    report(trials.source, "since the embeddings have no names, its numbers are their rows, from 0")
    return trials.names.astype(np.int32)


def _places_by_name(trials: Listed, scored: Listed, compare: CompareIds) -> Ints:
    assert trials.names is not None and scored.names is not None and scored.scores is not None
    assert trials.ends is not None and scored.ends is not None
    if trials.ends.shape[1] != scored.ends.shape[1]:
        raise InputError(f"only one of {trials.source} and {scored.source} names both ends of each pair")
    names = {"the pairs": trials.names, "the scores": _stems(scored.names) if trials.has_stems else scored.names}
    distinct, codes = encode(names, compare)
    weights = np.array([1, len(distinct)])[: trials.ends.shape[1]]
    wanted, keys = (own[ends] @ weights for own, ends in zip(codes, (trials.ends, scored.ends), strict=True))
    if np.array_equal(wanted, keys):
        return np.arange(len(keys))
    order = keys.argsort()
    keys, scores = keys[order], scored.scores[order]
    if len(twice := order[1:][(keys[1:] == keys[:-1]) & (scores[1:] != scores[:-1])]):
        raise InputError(f"{scored.source} has two scores for the pair {scored.shown(twice[0])}")
    places = keys[:-1].searchsorted(wanted)
    if len(lacking := np.flatnonzero(keys[places] != wanted)):
        raise InputError(
            f"{scored.source} has no score for {len(lacking):,} of the pairs of {trials.source}, such as "
            f"{trials.shown(lacking[0])}. Its first pair is {scored.shown(0)}"
        )
    return order[places]


def _stems(paths: NDArray[Any]) -> NDArray[Any]:
    return np.array([re.sub(r"^.*[/\\]|\.[A-Za-z]{3,4}$", "", path) for path in paths.tolist()])


def _plain(word: str) -> str:
    return re.sub("[_ ]", "", word.lower().replace("non-", "non"))
