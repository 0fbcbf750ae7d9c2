"""Whether an array of an unusual name could be the cameras: both sides have it, and it would remove some matches."""

import re
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import Identifiers, encode, identifiers
from fastmetrics.io.bundles import bundle_of
from fastmetrics.io.roles import Reading, plain_name

SIDES = {"query": ("query", "queries", "q", "probe"), "gallery": ("gallery", "g")}
"""The words by which a name says which side it is for."""

_SIDE_WORDS = "|".join(word for words in SIDES.values() for word in words)
_SIDE_IN_NAME = re.compile(rf"^({_SIDE_WORDS})_|_({_SIDE_WORDS})$", re.IGNORECASE)


class _Unused(NamedTuple):
    name: str
    labels: Identifiers


def refuse_unused_cameras(
    readings: dict[str, Reading], ids: dict[str, Identifiers], in_names: list[Identifiers] | None
) -> None:
    """All are by side; `in_names` has the cameras in the images' names. One side alone is matched with itself."""
    if in_names and _would_remove_some(list(ids.values()), in_names):
        raise InputError(
            "the names of the images have cameras, which could change the result",
            Fix("to take the ids and the cameras from them", labels_from_names=True),
            Fix("to leave the cameras out", cams=False),
        )
    unused = {side: _label_arrays(reading, len(ids[side]), side) for side, reading in readings.items()}
    for key in sorted(set.intersection(*map(set, unused.values()))):
        arrays = {side: own[key] for side, own in unused.items()}
        labels = [array.labels for array in arrays.values()]
        has_repeats = len(np.unique(labels[-1])) < len(labels[-1])  # unlike paths and row numbers
        if (has_repeats or "cam" in key) and _would_remove_some(list(ids.values()), labels):
            keys = {f"{side}_cams": array.name for side, array in arrays.items()}
            raise InputError(
                f"{readings['query'].fields.source} has the unused array {arrays['query'].name!r}, which could change "
                "the result",
                Fix("if it holds the cameras", keys=keys),
                Fix("to leave it out", cams=False),
            )


def _label_arrays(reading: Reading, rows: int, side: str) -> dict[str, _Unused]:
    """The unused arrays that have a label for each row of a side, by their names without that side's word."""
    bundle = bundle_of(reading)
    found = {}
    for field in reading.unused if reading.is_open(f"{side}_cams") else ():
        name = bundle.names[field]
        word = _SIDE_IN_NAME.search(name)
        if word and word[0].strip("_").lower() not in SIDES[side]:
            continue
        try:
            labels = identifiers(bundle.peek(field, rows), name, rows, "rows")
        except (TypeError, ValueError):
            continue
        found[plain_name(_SIDE_IN_NAME.sub("", name))] = _Unused(name, labels.astype(str))
    return found


def _would_remove_some(ids: list[Identifiers], cams: list[Identifiers]) -> bool:
    """Whether some matches share the query's camera, and others do not."""
    _, id_codes = encode({"query": ids[0], "gallery": ids[-1]}, "text")
    distinct, cam_codes = encode({"query": cams[0], "gallery": cams[-1]}, "text")
    both_codes = [of_ids * len(distinct) + of_cams for of_ids, of_cams in zip(id_codes, cam_codes, strict=True)]
    with_themselves = len(ids[0]) if len(ids) == 1 else 0
    return with_themselves < equal_pairs(*both_codes) < equal_pairs(*id_codes)


def equal_pairs(first: Ints, second: Ints) -> int:
    rising = np.sort(second)
    return int((np.searchsorted(rising, first, side="right") - np.searchsorted(rising, first)).sum())
