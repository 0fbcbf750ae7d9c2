"""Small files that describe the classes of masks: label maps, palettes and regions."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import counted
from fastmetrics.io import table_files, text
from fastmetrics.io.engine import Engine
from fastmetrics.io.masks.lookups import VOID, colour_key
from fastmetrics.io.roles import Reading, Role, report

STORED = Role("id", ("id label_id raw_id", "from", "source", "old", "stored", "value"))
CLASS = Role("class", ("class class_id", "train_id", "to", "target", "new"))
NAME = Role("name", ("name class_name", "label"))
CHANNELS = [Role(name, (f"{name[0]} {name}",)) for name in ("red", "green", "blue")]
COLOUR = Role("colour", ("colour color", "hex", "rgb"))
REGION = Role("region", ("region", "name", "group"))
MEMBERS = Role("labels", ("labels label", "classes class", "ids id"))
VOID_WORDS = {"void", "ignore", "ignored", "none", "-1"}
GAP = r"[\s,;|:]+"
WHOLE = re.compile(r"-?[0-9]{1,18}(?=(?:[.,]0*)?$)")

_COLOUR = rf"[0-9]+{GAP}[0-9]+{GAP}[0-9]+|#[0-9a-fA-F]{{6}}"
_CVAT_LINE = r"([^:]+):\s*([0-9]+,\s*[0-9]+,\s*[0-9]+):[^:]*:[^:]*"
_NAME_THEN_COLOUR = rf"([^\W\d][^\s,;|:]*(?: [^\W\d][^\s,;|:]*)*){GAP}({_COLOUR})"
"""No word of the name is a number, which could be a class."""


class RegionFile(NamedTuple):
    regions: dict[str, list[int]]
    ignored: int | None


class PaletteFile(NamedTuple):
    classes: dict[int, int]
    """By colour."""
    names: dict[int, str]
    """By class, where the file has them."""


def read_label_map(path: Path) -> dict[int, int]:
    """The class of each stored label."""
    if (loaded := _json(path)) is not None:
        pairs = _items(loaded, path, '{"7": 0, "8": 1}')
    elif rows := _matching(path, rf"(-?[0-9]+){GAP}(-?[0-9]+|(?i:void|ignore))"):
        pairs = [(stored, own) for stored, own in rows]
    else:
        columns = _columns(path, [[STORED, CLASS]], [], "Add one, or give a stored label and its class on each line")
        pairs = list(zip(columns["id"], columns["class"], strict=True))
    found = _without_conflict(path, ((_whole(stored, path), _class(own, path)) for stored, own in pairs), str)
    report(path, f"the classes of {counted(len(found), 'label')}")
    return found


def read_palette(path: Path) -> PaletteFile:
    """Without a column of classes, the colours are those of the classes 0, 1, 2 and so on."""
    columns: dict[str, list[Any]]
    if (loaded := _json(path)) is not None:
        pairs = (
            [(None, colour) for colour in loaded]
            if isinstance(loaded, list)
            else _items(loaded, path, '{"sky": [0, 0, 255]}')
        )
        keys = [key for key, _ in pairs]
        role = "class" if all(WHOLE.match(str(key)) for key in keys) else "name"
        columns = {"colour": [colour for _, colour in pairs]} | ({} if None in keys else {role: keys})
    elif rows := _matching(path, rf"({_COLOUR})(?:{GAP}([^\W\d].*))?"):
        columns = {"colour": [colour for colour, _ in rows], "name": [name for _, name in rows]}
    elif rows := _matching(path, _CVAT_LINE) or _matching(path, _NAME_THEN_COLOUR):
        columns = {"colour": [colour for _, colour in rows], "name": [name for name, _ in rows]}
    else:
        numbers = Role("class", (*CLASS.usual, "id label_id", "index"))
        columns = _columns(
            path, [CHANNELS, [COLOUR]], [numbers, NAME], "Add one, or give R G B, and perhaps a name, on each line"
        )
    colours = columns.get("colour") or list(zip(*(columns.get(role.name, []) for role in CHANNELS), strict=True))
    names = columns.get("name", [None] * len(colours))
    given = columns.get("class", range(len(colours)))
    if not any(WHOLE.match(str(own)) for own in given):  # a column called "class" may hold the names
        given, names = range(len(colours)), list(given)
    elif "class" not in columns and all(WHOLE.match(str(name)) for name in names):  # and one called "label" the numbers
        given, names = names, [None] * len(colours)
    classes = [_class(own, path) for own in given]
    found = _without_conflict(
        path, zip((_colour(each, path) for each in colours), classes, strict=True), "#{:06x}".format
    )
    report(path, f"{counted(len(found), 'colour')} of {len(set(classes) - {VOID}):,} classes")
    return PaletteFile(
        found, {own: str(name) for own, name in reversed(list(zip(classes, names, strict=True))) if name}
    )


def read_regions(path: Path) -> RegionFile:
    """Each region's classes. nnU-Net's ``dataset.json`` has them under "labels", beside a background and a void."""
    ignored = None
    if (loaded := _json(path)) is not None:
        is_nested = isinstance(loaded, dict) and isinstance(loaded.get("labels"), dict)
        pairs = _items(loaded["labels"] if is_nested else loaded, path, '{"whole tumour": [1, 2, 4]}')
        if is_nested and "ignore" in loaded["labels"]:
            ignored = _whole(loaded["labels"]["ignore"], path)
        pairs = [(name, own) for name, own in pairs if not (is_nested and name in {"background", "ignore"})]
    elif rows := _matching(path, r"([^\W\d][^:=]*?)\s*[:=]\s*([0-9][0-9\s,;]*)"):
        pairs = [(name, own) for name, own in rows]
    else:
        columns = _columns(path, [[REGION, MEMBERS]], [], "Add one, or give lines such as 'whole tumour: 1 2 4'")
        pairs = list(zip(columns["region"], columns["labels"], strict=True))
    regions: dict[str, list[int]] = {}
    for name, own in pairs:
        members = [
            _whole(label, path) for label in (own if isinstance(own, list) else re.findall(r"[^\s,;|+\[\]]+", str(own)))
        ]
        if not members:
            raise InputError(f"the region {name!r} in {path} has no classes")
        regions[str(name)] = sorted({*regions.get(str(name), []), *members})
    if not regions:
        raise InputError(f"{path} has no regions")
    report(
        path,
        "; ".join(f"{name} = {own}" for name, own in regions.items()),
        "" if ignored is None else f"void = {ignored}",
    )
    return RegionFile(regions, ignored)


def _json(path: Path) -> Any:
    if text.suffix_of(path) != ".json":
        return None
    with text.opened(path) as stream:
        content = stream.read()
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path} as JSON: {error}") from error


def _items(loaded: Any, path: Path, example: str) -> list[tuple[Any, Any]]:
    if not isinstance(loaded, dict):
        raise InputError(f"{path} must hold an object such as {example}")
    return list(loaded.items())


def _matching(path: Path, pattern: str) -> list[tuple[str, ...]]:
    """The groups of each line, if every line has this layout."""
    if text.suffix_of(path) in table_files.PARQUET_SUFFIXES:
        return []
    lines = [line.replace('"', "").strip(",;| \t") for _, line in text.read_lines(path) if not line.startswith("# ")]
    found = [re.fullmatch(pattern, line) for line in lines if line]
    return [each.groups() for each in found if each] if all(found) else []


def _columns(path: Path, choices: Sequence[Sequence[Role]], optional: list[Role], advice: str) -> dict[str, list[Any]]:
    """Of a table whose header has all the roles of one of the `choices`."""
    with Engine() as engine:
        table = table_files.open_typed(engine, path)
        if table is None:
            head = text.Head(path)
            table = table_files.open_with_header(
                engine, head, lambda names: any(table_files.has_roles(names, roles, {}) for roles in choices)
            )
            if table is None:
                raise table_files.no_header_error(head, choices[0], {}, advice)
        roles = next((each for each in choices if table_files.has_roles(table.names, each, {})), choices[0])
        reading = Reading(table, [*roles, *optional], {}, None)
        reading.require(*(role.name for role in roles))
        if optional:
            reading.refuse_unused({"class": "if it holds the classes"}, table.is_numeric)
        reading.report("a table")
        return {role: table.texts(column).tolist() for role, column in reading.found.items()}


def _whole(value: Any, path: Path) -> int:
    if not (found := WHOLE.match(str(value).strip())):
        raise InputError(f"{path} has {value!r} where a whole number is needed")
    return int(found[0])


def _class(value: Any, path: Path) -> int:
    return VOID if str(value).strip().lower() in VOID_WORDS else _whole(value, path)


def _colour(value: Any, path: Path) -> int:
    if isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value.strip()):
        return int(value.strip()[1:], 16)
    parts = value if isinstance(value, list | tuple) else re.findall(r"[^\s,;|:()\[\]]+", str(value))
    channels = [_whole(part, path) for part in parts]
    if len(channels) != 3 or not all(0 <= channel <= 255 for channel in channels):
        raise InputError(f"{path} has the colour {value!r}, but needs #rrggbb, or three numbers from 0 to 255")
    return colour_key(*channels)


def _without_conflict(path: Path, pairs: Iterable[tuple[int, int]], spell: Callable[[int], str]) -> dict[int, int]:
    found: dict[int, int] = {}
    for key, own in pairs:
        if found.setdefault(key, own) != own:
            raise InputError(f"{path} gives {spell(key)} both the class {found[key]} and {own}")
    if not found:
        raise InputError(f"{path} lists no classes")
    return found
