"""Labels that a Re-ID set has twice, in arrays and in its images' names, must give the same matches."""

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import Identifiers, as_number, encode
from fastmetrics.io.roles import disagreement
from fastmetrics.reid.reading.unused_cameras import equal_pairs

JUNK_IN_NAMES = -1
Sides = list[Identifiers]
"""Of the queries and of the gallery, or of one set."""


def require_agreement(stored: dict[str, Sides], in_names: dict[str, Sides], junk_id: int | str | None) -> None:
    """Both have "ids", and `stored` may have "cams". The two may number people and cameras differently."""
    ids = [_codes(each["ids"]) for each in (stored, in_names)]
    if not _match_alike(*ids):
        raise _error("ids", "who is who")
    junk = {as_number(label) for label in stored["ids"][-1][in_names["ids"][-1] == JUNK_IN_NAMES].astype(str).tolist()}
    if junk_id is not None and junk - {str(junk_id)}:
        raise _error("ids", "which images are junk")
    if "cams" in stored and not _match_alike(*(_joint(ids[0], _codes(each["cams"])) for each in (stored, in_names))):
        raise _error("cameras", "which images share a camera")


def _codes(sides: Sides) -> list[Ints]:
    return encode({"query": sides[0].astype(str), "gallery": sides[-1].astype(str)}, "number")[1]


def _joint(first: list[Ints], second: list[Ints]) -> list[Ints]:
    kinds = max(int(side.max(initial=0)) for side in second) + 1
    return [ours * kinds + theirs for ours, theirs in zip(first, second, strict=True)]


def _match_alike(first: list[Ints], second: list[Ints]) -> bool:
    return equal_pairs(*first) == equal_pairs(*second) == equal_pairs(*_joint(first, second))


def _error(kind: str, subject: str) -> InputError:
    readings = {f"the {kind}": Fix(labels_from_names=False), "the images' names": Fix(labels_from_names=True)}
    return disagreement(subject, readings)
