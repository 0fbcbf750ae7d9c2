"""Re-ID embeddings, distances and labels, named as the functions of `fm.reid` name them."""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.files import id_lists
from fastmetrics.files.bundles import UNNAMED, Bundle, described, with_rows
from fastmetrics.identifiers import encode, identifiers
from fastmetrics.messages import typed
from fastmetrics.roles import Given, Reading, Role, plain_name

SIDES = {"query": ("query", "queries", "q", "probe"), "gallery": ("gallery", "g")}
KINDS = {
    "features": Role(
        "features", ("features feature feats feat f", "embeddings embedding embeds embs emb", "descriptors")
    ),
    "ids": Role(
        "ids",
        (
            "ids id",
            "pids pid person_ids person_id",
            "labels label",
            "identities identity",
            "vids vehicle_ids",
            "targets",
        ),
        of_labels=True,
    ),
    "cams": Role("cams", ("cams cam", "camids camid", "cameras camera", "camera_ids camera_id"), of_labels=True),
}
DISTANCES = Role("distances", ("distances distance dists dist", "distmat distance_matrix"), likely="unnamed|arr_0")
KEYS = (DISTANCES.name, *KINDS, *(f"{side}_{kind}" for side in SIDES for kind in KINDS))

_SIDE_WORDS = "|".join(word for words in SIDES.values() for word in words)
_SIDE_IN_NAME = re.compile(rf"^({_SIDE_WORDS})_|_({_SIDE_WORDS})$", re.IGNORECASE)


@dataclass(frozen=True)
class ReidReader:
    label_files: dict[str, Path | None]
    """By role, such as query_ids. These win over the arrays of a file."""
    keys: Given
    cams: bool

    def __post_init__(self) -> None:
        if unknown := [role for role in self.keys if role not in KEYS]:
            raise ValueError(f"--keys has the role {unknown[0]!r}, but takes only {', '.join(KEYS)}")

    def embeddings(self, paths: list[Path], sides: tuple[str, ...] = tuple(SIDES)) -> dict[str, Any]:
        """From a file for each of `sides`, or from one that holds them all."""
        groups = [(side,) for side in sides] if len(paths) == len(sides) else [sides]
        readings = [self._reading(path, own, None) for path, own in zip(paths, groups, strict=True)]
        found = self._arrays(readings, sides)
        for side in sides:
            found[side] = with_rows(found.pop(f"{side}_features"), len(found[f"{side}_ids"]), f"the {side} features")
        return found

    def distances(self, path: Path) -> dict[str, Any]:
        found = self._arrays([self._reading(path, tuple(SIDES), DISTANCES)], tuple(SIDES))
        return found | {"distances": with_rows(found["distances"], len(found["query_ids"]), "the distances")}

    def _reading(self, path: Path, sides: tuple[str, ...], matrix: Role | None) -> Reading:
        bundle = Bundle.open(path)
        kinds = ["features"] * (matrix is None) + ["ids"] + ["cams"] * self.cams
        roles = [_of_side(side, kind, alone=len(sides) == 1) for side in sides for kind in kinds]
        roles = [role for role in roles if not self.label_files.get(role.name)] + ([matrix] if matrix else [])
        given = {f"{side}_{kind}": self.keys[kind] for side in sides for kind in kinds if kind in self.keys}
        given |= self.keys
        is_bare = len(sides) == len(bundle.names) == 1 and (
            bundle.names == [UNNAMED] or bool(self.label_files.get(f"{sides[0]}_ids"))
        )
        reading = Reading(bundle, roles, given, _cure, {roles[0].name: 0} if is_bare else None)
        if matrix is None and len(sides) > 1 and not reading.found:
            raise ValueError(
                f"no name in {path} tells queries from the gallery, as query_features does; give QUERY and GALLERY "
                f"files, pass --leave-one-out, or name the arrays with {_cure('query_features', 'NAME')} and its kin"
            )
        if any(role.name not in reading.found for role in roles if not role.name.endswith(("ids", "cams"))):
            reading.require(*(role.name for role in roles if not role.name.endswith("cams")))
        for side in sides:
            if not self.label_files.get(f"{side}_ids") and f"{side}_ids" not in reading.found:
                raise ValueError(
                    f"{path} holds no {side} ids (it has: {', '.join(bundle.names)}); give them with --{side}-ids, "
                    f"or name their array with {_cure(f'{side}_ids', 'NAME')}"
                )
        return reading

    def _arrays(self, readings: list[Reading], sides: tuple[str, ...]) -> dict[str, Any]:
        found = {role: _bundle(each)[field] for each in readings for role, field in each.found.items()}
        for role, path in self.label_files.items():
            if path is not None and role.startswith(sides) and (self.cams or role.endswith("ids")):
                found[role] = id_lists.read_labels(path, KINDS[role.rpartition("_")[2]])
        for kind in ("ids", "cams"):
            found |= _of_one_type({role: labels for role, labels in found.items() if role.endswith(kind)})
        if self.cams and not any(role.endswith("cams") for role in found):
            _refuse_unused_cameras(readings, [found[f"{side}_ids"] for side in sides], sides)
        for reading in readings:
            shapes = [described(found[role]) for role in reading.found if role.endswith(("features", "distances"))]
            reading.report(" and ".join(shapes))
        return found


def _of_side(side: str, kind: str, *, alone: bool) -> Role:
    """In a file of both sides, a name says which it is for: query_f, g_pids, feats_gallery."""
    forms = ["{name}"] * alone + [form for word in SIDES[side] for form in (f"{word}_{{name}}", f"{{name}}_{word}")]
    usual = (
        " ".join(form.format(name=name) for name in names.split() for form in forms) for names in KINDS[kind].usual
    )
    return replace(KINDS[kind], name=f"{side}_{kind}", usual=tuple(usual))


def _cure(role: str, name: str | None) -> str:
    return "--no-cams" if name is None else f"--keys {role}={typed(name)}"


def _bundle(reading: Reading) -> Bundle:
    assert isinstance(reading.fields, Bundle)
    return reading.fields


def _of_one_type(named: dict[str, Any]) -> dict[str, Any]:
    """Flat labels. A text file has no types, so numbers on the other side become text too."""
    flat = {role: identifiers(labels, role, max(labels.shape, default=1), "rows") for role, labels in named.items()}
    any_text = any(labels.dtype.kind == "U" for labels in flat.values())
    return {role: labels.astype(str) if any_text else labels for role, labels in flat.items()}


def _refuse_unused_cameras(readings: list[Reading], ids: list[Any], sides: tuple[str, ...]) -> None:
    """An array of another name could be the cameras, if both sides have it and it would remove some of the matches."""
    offered = [
        _label_arrays(reading, len(own), side) for reading, own, side in zip(readings * 2, ids, sides, strict=False)
    ]
    for key, (name, _) in offered[0].items():
        if not all(key in side for side in offered):
            continue
        values = [side[key][1] for side in offered]
        has_repeats = len(np.unique(values[-1])) < len(values[-1])  # unlike paths and row numbers
        if (has_repeats or "cam" in key) and _would_remove_some(ids, values):
            pairs = ",".join(f"{side}_cams={own[key][0]}" for side, own in zip(sides, offered, strict=True))
            raise ValueError(
                f"{readings[0].fields.source} has the unused array {name!r}, which could change the result; "
                f"pass --keys {typed(pairs)} if it holds the cameras, or --no-cams to leave it out"
            )


def _label_arrays(reading: Reading, rows: int, side: str) -> dict[str, tuple[str, Any]]:
    """The unused arrays that have a label for each row of a side, by their names without that side's word."""
    bundle, found = _bundle(reading), {}
    for field in reading.unused if reading.is_open(f"{side}_cams") else ():
        name = bundle.names[field]
        word = _SIDE_IN_NAME.search(name)
        if word and word[0].strip("_").lower() not in SIDES[side]:
            continue
        try:
            labels = identifiers(bundle.peek(field), name, rows, "rows")
        except (TypeError, ValueError):
            continue
        found[plain_name(_SIDE_IN_NAME.sub("", name))] = (name, labels.astype(str))
    return found


def _would_remove_some(ids: list[Any], cams: list[Any]) -> bool:
    """Whether some matches share the query's camera, and others do not. One side alone is matched with itself."""
    codes = functools.partial(encode, compare="text")
    id_codes = codes({"query": ids[0], "gallery": ids[-1]})[1]
    distinct, cam_codes = codes({"query": cams[0], "gallery": cams[-1]})
    pairs = [side * len(distinct) + own for side, own in zip(id_codes, cam_codes, strict=True)]
    themselves = len(ids[0]) if len(ids) == 1 else 0
    return themselves < _equal_pairs(*pairs) < _equal_pairs(*id_codes)


def _equal_pairs(first: Any, second: Any) -> int:
    rising = np.sort(second)
    return int((np.searchsorted(rising, first, side="right") - np.searchsorted(rising, first)).sum())
