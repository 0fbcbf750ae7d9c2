"""Re-ID embeddings, distances and labels, named as the functions of `fm.reid` name them."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fastmetrics.core import checks
from fastmetrics.core.identifiers import identifiers
from fastmetrics.core.messages import typed
from fastmetrics.core.roles import Given, Reading, Role
from fastmetrics.files import id_lists
from fastmetrics.files.bundles import UNNAMED, Bundle, bundle_of, described, with_rows
from fastmetrics.files.unused_cameras import SIDES, refuse_unused_cameras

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


@dataclass(frozen=True)
class ReidReader:
    label_files: dict[str, Path | None]
    """By role, such as query_ids. These win over the arrays of a file."""
    keys: Given
    cams: bool

    def __post_init__(self) -> None:
        checks.keys(self.keys, "--keys", KEYS)

    def embeddings(self, paths: list[Path], sides: tuple[str, ...] = tuple(SIDES)) -> dict[str, Any]:
        """From a file for each of `sides`, or from one that holds them all."""
        if len(paths) == len(sides):
            readings = {side: self._reading(path, (side,), None) for side, path in zip(sides, paths, strict=True)}
        else:
            readings = dict.fromkeys(sides, self._reading(paths[0], sides, None))
        found = self._arrays(readings)
        for side in sides:
            found[side] = with_rows(found.pop(f"{side}_features"), len(found[f"{side}_ids"]), f"the {side} features")
        return found

    def distances(self, path: Path) -> dict[str, Any]:
        found = self._arrays(dict.fromkeys(SIDES, self._reading(path, tuple(SIDES), DISTANCES)))
        return found | {"distances": with_rows(found["distances"], len(found["query_ids"]), "the distances")}

    def _reading(self, path: Path, sides: tuple[str, ...], matrix: Role | None) -> Reading:
        """`matrix` is the role of the distances, which stand in for features."""
        bundle = Bundle.open(path)
        unwanted = {"features": matrix is not None, "ids": False, "cams": not self.cams}
        roles = [matrix] if matrix else []
        given = {}
        for side, kind in itertools.product(sides, KINDS):
            role = _of_side(side, kind, alone=len(sides) == 1)
            if not unwanted[kind] and not self.label_files.get(role.name):
                roles.append(role)
            if kind in self.keys:
                given[role.name] = self.keys[kind]
        has_one_array = len(sides) == len(bundle.names) == 1
        is_bare = has_one_array and (bundle.names == [UNNAMED] or f"{sides[0]}_ids" in self._given_files)
        reading = Reading(bundle, roles, {**given, **self.keys}, _cure, {roles[0].name: 0} if is_bare else None)
        if matrix is None and len(sides) > 1 and not reading.found:
            raise ValueError(
                f"no name in {path} tells queries from the gallery, as query_features does; give QUERY and GALLERY "
                f"files, pass --leave-one-out, or name the arrays with {_cure('query_features', 'NAME')} and its kin"
            )
        missing = [role.name for role in roles if role.name not in reading.found and not role.name.endswith("cams")]
        if missing and all(role.endswith("ids") for role in missing):
            raise ValueError(
                f"{path} holds no {missing[0].replace('_', ' ')} (it has: {', '.join(bundle.names)}); give them with "
                f"--{missing[0].replace('_', '-')}, or name their array with {_cure(missing[0], 'NAME')}"
            )
        reading.require(*missing)
        return reading

    @property
    def _given_files(self) -> dict[str, Path]:
        return {role: path for role, path in self.label_files.items() if path and (self.cams or role.endswith("ids"))}

    def _arrays(self, readings: dict[str, Reading]) -> dict[str, Any]:
        """`readings` has one for each side; two sides may share theirs."""
        files = list(dict.fromkeys(readings.values()))
        found = {role: bundle_of(each)[field] for each in files for role, field in each.found.items()}
        for role, path in self._given_files.items():
            side, _, kind = role.partition("_")
            if side in readings:
                found[role] = id_lists.read_labels(path, KINDS[kind])
        for kind in ("ids", "cams"):
            found |= _of_one_type({role: labels for role, labels in found.items() if role.endswith(kind)})
        if self.cams and not any(role.endswith("cams") for role in found):
            refuse_unused_cameras(readings, {side: found[f"{side}_ids"] for side in readings})
        for reading in files:
            shapes = [described(found[role]) for role in reading.found if role.endswith(("features", "distances"))]
            reading.report(" and ".join(shapes))
        return found


def _of_side(side: str, kind: str, *, alone: bool) -> Role:
    """In a file of both sides, a name says which it is for: query_f, g_pids, feats_gallery."""
    forms = ["{name}"] if alone else []
    for word in SIDES[side]:
        forms += [f"{word}_{{name}}", f"{{name}}_{word}"]
    usual = (
        " ".join(form.format(name=name) for name in names.split() for form in forms) for names in KINDS[kind].usual
    )
    return replace(KINDS[kind], name=f"{side}_{kind}", usual=tuple(usual))


def _cure(role: str, name: str | None) -> str:
    return "--no-cams" if name is None else f"--keys {role}={typed(name)}"


def _of_one_type(named: dict[str, Any]) -> dict[str, Any]:
    """Flat labels. A text file has no types, so numbers on the other side become text too."""
    flat = {role: identifiers(labels, role, max(labels.shape, default=1), "rows") for role, labels in named.items()}
    any_text = any(labels.dtype.kind == "U" for labels in flat.values())
    return {role: labels.astype(str) if any_text else labels for role, labels in flat.items()}
