"""Re-ID embeddings, distances and labels, named as the functions of `fm.reid` name them."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.core import checks
from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import identifiers
from fastmetrics.io import id_lists
from fastmetrics.io.bundles import UNNAMED, Bundle, bundle_of, described, with_rows
from fastmetrics.io.roles import Given, Reading, Role, keeping, keys_fix, plain_name, report
from fastmetrics.reid.reading import image_names
from fastmetrics.reid.reading.image_names import IMAGES
from fastmetrics.reid.reading.name_agreement import Sides, require_agreement
from fastmetrics.reid.reading.unused_cameras import SIDES, refuse_unused_cameras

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


@dataclass(frozen=True)
class ReidReader:
    label_files: dict[str, Path | None]
    """By role, such as query_ids. These win over the arrays of a file."""
    keys: Given
    cams: bool
    exclusions: tuple[str, ...] = ()
    """The names of more kinds of label."""
    from_names: bool | None = None
    """Whether ids and cameras come from the images' names. None takes arrays where there are some, if the two agree."""
    wants_images: bool = False
    """Whether their paths are read if they are there. They are always read where the ids are missing."""
    junk_id: int | str | None = -1

    def __post_init__(self) -> None:
        if taken := [name for name in self.exclusions if name in {*KINDS, IMAGES.name, DISTANCES.name}]:
            raise InputError(f"an exclusion cannot be named {taken[0]!r}")
        kinds = [*self._kinds, IMAGES.name]
        checks.keys(
            self.keys, "`keys`", [DISTANCES.name, *kinds, *(f"{side}_{kind}" for side in SIDES for kind in kinds)]
        )

    def holds_both_sides(self, path: Path) -> bool:
        names = Bundle.open(path).names
        return "gallery_features" in self.keys or bool(
            _of_side("gallery", KINDS["features"], alone=False).candidates(names)
        )

    @property
    def _kinds(self) -> dict[str, Role]:
        return KINDS | {name: Role(name, (plain_name(name),), of_labels=True) for name in self.exclusions}

    def embeddings(self, paths: list[Path], sides: tuple[str, ...] = tuple(SIDES)) -> dict[str, Any]:
        """From a file for each of `sides`, or from one that holds them all."""
        with keeping(keys=self.keys):
            if len(paths) == len(sides):
                readings = {side: self._reading(path, (side,), None) for side, path in zip(sides, paths, strict=True)}
            else:
                readings = dict.fromkeys(sides, self._reading(paths[0], sides, None))
            found = self._arrays(readings)
        for side in sides:
            found[side] = with_rows(found.pop(f"{side}_features"), len(found[f"{side}_ids"]), f"the {side} features")
        return found

    def distances(self, path: Path) -> dict[str, Any]:
        with keeping(keys=self.keys):
            found = self._arrays(dict.fromkeys(SIDES, self._reading(path, tuple(SIDES), DISTANCES)))
        return found | {"distances": with_rows(found["distances"], len(found["query_ids"]), "the distances")}

    def _reading(self, path: Path, sides: tuple[str, ...], matrix: Role | None) -> Reading:
        """`matrix` is the role of the distances, which stand in for features."""
        bundle = Bundle.open(path)
        unwanted = {"features": matrix is not None, "ids": self.from_names, "cams": self.from_names or not self.cams}
        roles = [matrix] if matrix else []
        given = {}
        for side, kind in itertools.product(sides, self._kinds):
            role = _of_side(side, self._kinds[kind], alone=len(sides) == 1)
            if not unwanted.get(kind) and not self.label_files.get(role.name):
                roles.append(role)
            if kind in self.keys:
                given[role.name] = self.keys[kind]
        has_one_array = len(sides) == len(bundle.names) == 1
        is_bare = has_one_array and (
            bundle.names == [UNNAMED] or any(f"{sides[0]}_{kind}" in self._given_files for kind in ("ids", "images"))
        )
        reading = Reading(bundle, roles, {**given, **self.keys}, keys_fix, {roles[0].name: 0} if is_bare else None)
        if matrix is None and len(sides) > 1 and not reading.found:
            raise InputError(
                f"no name in {path} tells queries from the gallery, as query_features does. Give one file for each",
                Fix("to match one set with itself", leave_one_out=True),
                Fix("to name the arrays", keys={f"{side}_features": ... for side in sides}),
            )
        missing = [role.name for role in roles if role.name not in reading.found]
        reading.require(*(role for role in missing if role.endswith(("_features", DISTANCES.name))))
        for name in missing:
            side, _, kind = name.partition("_")
            if kind in self.exclusions:
                files = {
                    each: str(file) for each in self.exclusions if (file := self.label_files.get(f"{side}_{each}"))
                }
                raise InputError(
                    f"{path} holds no {side} labels named {kind!r} (it has: {', '.join(bundle.names)})",
                    Fix("to give them in a file", **{f"{side}_labels": {**files, kind: ...}}),
                    Fix("to name their array", keys={name: ...}),
                )
        return reading

    @property
    def _given_files(self) -> dict[str, Path]:
        unwanted = ("_ids", "_cams") if self.from_names else () if self.cams else ("_cams",)
        return {role: path for role, path in self.label_files.items() if path and not role.endswith(unwanted)}

    def _arrays(self, readings: dict[str, Reading]) -> dict[str, Any]:
        """`readings` has one for each side; two sides may share theirs."""
        files = list(dict.fromkeys(readings.values()))
        found = {role: bundle_of(each)[field] for each in files for role, field in each.found.items()}
        for role, path in self._given_files.items():
            side, _, kind = role.partition("_")
            if side in readings:
                found[role] = id_lists.read_labels(path, {**self._kinds, IMAGES.name: IMAGES}[kind])
        for side, reading in readings.items():
            needs_labels = self.from_names or f"{side}_ids" not in found
            if needs_labels or self.wants_images:
                self._add_paths(found, _of_side(side, IMAGES, alone=len(files) == len(readings)), reading)
            if needs_labels:
                found |= self._labels_in_names(found, side, reading)
            elif f"{side}_images" in found and (paths := len(found[f"{side}_images"])) != found[f"{side}_ids"].size:
                raise InputError(f"there are {paths:,} {side} images, but {found[f'{side}_ids'].size:,} ids")
        if sum(length > 1 for length in found["query_ids"].shape) < 2:  # multi-hot labels stay as they are
            for kind in [*self._kinds][1:]:
                found |= _of_one_type({role: each for role, each in found.items() if role.partition("_")[2] == kind})
            self._check_against_what_is_unused(found, readings)
        for reading in files:
            shapes = [described(found[role]) for role in reading.found if role.endswith(("features", "distances"))]
            reading.report(" and ".join(shapes))
        return found

    def _check_against_what_is_unused(self, found: dict[str, Any], readings: dict[str, Reading]) -> None:
        kinds = [kind for kind in ("ids", "cams") if all(f"{side}_{kind}" in found for side in readings)]
        stored = {kind: [found[f"{side}_{kind}"] for side in readings] for kind in kinds}
        in_names = self._all_labels_in_names(found, readings) if self.from_names is None else None
        if in_names and all(list(map(len, sides)) == list(map(len, stored["ids"])) for sides in stored.values()):
            require_agreement(stored, in_names, self.junk_id)
        if self.cams and not any(role.endswith("_cams") for role in found):
            are_open = all(reading.is_open(f"{side}_cams") for side, reading in readings.items())
            cams = in_names["cams"] if in_names and are_open else None
            refuse_unused_cameras(readings, dict(zip(readings, stored["ids"], strict=True)), cams)

    def _add_paths(self, found: dict[str, Any], role: Role, reading: Reading) -> None:
        """Only now, so that a file with two arrays of paths is no trouble where neither is needed."""
        if role.name not in found:
            given = {role.name: self.keys[IMAGES.name]} if IMAGES.name in self.keys else {}
            field = Reading(reading.fields, [role], {**given, **self.keys}, keys_fix).found.get(role.name)
            if field is None or field not in reading.unused:
                return
            reading.assign(role.name, field)
            found[role.name] = bundle_of(reading)[field]
        found |= _of_one_type({role.name: found[role.name]})

    def _labels_in_names(self, found: dict[str, Any], side: str, reading: Reading) -> dict[str, Ints]:
        """The ids, and the cameras unless they come from elsewhere or are not wanted."""
        paths = found.get(f"{side}_images")
        odd_name = None if paths is None else image_names.misfit(paths)
        if paths is None or odd_name is not None or self.from_names is False:
            raise self._no_ids_error(side, reading, odd_name)
        labels = {f"{side}_{kind}": values for kind, values in image_names.labels_in(paths).items()}
        cams = f"{side}_cams"
        if not self.cams or cams in found or not reading.is_open(cams):
            del labels[cams]
        report(f"the names of the {side} images", " and ".join(labels))
        return labels

    def _no_ids_error(self, side: str, reading: Reading, odd_name: str | None) -> InputError:
        kind = "images" if self.from_names else "ids"
        absent = f"{reading.fields.source} holds no {side} {kind} (it has: {', '.join(reading.fields.names)})"
        role = f"{side}_{kind}"
        fixes = Fix("to give them in a file", **{role: ...}), Fix("to name their array", keys={role: ...})
        if odd_name is None:
            return InputError(absent, *fixes)
        misfit = f"the image name {odd_name!r} does not start with an id and a camera, as 0001_c1 does"
        return InputError(misfit) if self.from_names else InputError(f"{absent}, and {misfit}", *fixes)

    def _all_labels_in_names(self, found: dict[str, Any], readings: dict[str, Reading]) -> dict[str, Sides] | None:
        """For each side, if all have paths with labels in their names, whether or not those were wanted."""
        labels = []
        for side, reading in readings.items():
            count = len(found[f"{side}_ids"])
            fields = _of_side(side, IMAGES, alone=True).candidates(reading.fields.names)
            lists = [found.get(f"{side}_images"), *(bundle_of(reading).peek(field, count) for field in fields)]
            texts = (each.ravel().astype(str) for each in lists if each is not None and each.dtype.kind in "USO")
            labelled = [paths for paths in texts if len(paths) == count and image_names.misfit(paths) is None]
            if not labelled:
                return None
            labels.append(image_names.labels_in(labelled[0]))
        return {kind: [each[kind] for each in labels] for kind in ("ids", "cams")}


def query_labels(name: str, path: Path) -> Any:
    """From the file of that `name`, or else from the queries' array of that name in `path`."""
    if Path(name).is_file():
        return id_lists.read_labels(Path(name), Role("group", (plain_name(Path(name).stem), "group label")))
    bundle = Bundle.open(path)
    fields = _of_side("query", Role(name, (plain_name(name),)), alone=True).candidates(bundle.names)
    if not fields:
        raise InputError(f"`by` has {name!r}, which is no file, and no array of {path}: {', '.join(bundle.names)}")
    return np.asarray(bundle[fields[0]])


def _of_side(side: str, kind: Role, *, alone: bool) -> Role:
    """In a file of both sides, a name says which it is for: query_f, g_pids, feats_gallery."""
    forms = ["{name}"] if alone else []
    for word in SIDES[side]:
        forms += [f"{word}_{{name}}", f"{{name}}_{word}"]
    usual = (" ".join(form.format(name=name) for name in names.split() for form in forms) for names in kind.usual)
    return replace(kind, name=f"{side}_{kind.name}", usual=tuple(usual))


def _of_one_type(named: dict[str, Any]) -> dict[str, Any]:
    """Flat labels. A text file has no types, so numbers on the other side become text too."""
    flat = {role: identifiers(labels, role, max(labels.shape, default=1), "rows") for role, labels in named.items()}
    any_text = any(labels.dtype.kind == "U" for labels in flat.values())
    return {role: labels.astype(str) if any_text else labels for role, labels in flat.items()}
