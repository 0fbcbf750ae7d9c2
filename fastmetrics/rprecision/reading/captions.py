"""Generated images and their captions: a table, CUB's folder of text files, or a text file beside each image."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from fastmetrics.core import checks
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import counted
from fastmetrics.io.engine import Engine
from fastmetrics.io.images import IMAGE_SUFFIXES, list_files
from fastmetrics.io.roles import Given, Name, Reading, Role, describes_the_row, keeping, report
from fastmetrics.io.table_files import TABLE_SUFFIXES, open_table
from fastmetrics.io.tables import Table
from fastmetrics.io.text import read_lines, suffix_of

IMAGE = Role("image", ("image file filename path image_path image_name image_file img image_id",))
CAPTION = Role("caption", ("caption", "text", "prompt"), likely="captions|sentence|description")
GROUP = Role("group", ("group group_id", "class class_name class_id", "category category_id"), of_labels=True)
SENTENCE_SUFFIX = re.compile(r"(.*)_s(-?\d+)")
_ABOUT_THE_PICTURE = re.compile(r"(?i)width|height|seed|steps|licen[sc]e|source|author|url")


@dataclass
class Captioned:
    """Captions are numbered in order of first appearance, and equal texts share a number."""

    images: list[Path]
    numbers: dict[str, int] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)
    """Where each caption first appears, for messages."""
    true_text: list[int] = field(default_factory=list)
    image_groups: list[int] = field(default_factory=list)
    group_captions: list[tuple[int, int]] = field(default_factory=list)
    """The captions that a group's images may not draw as wrong ones."""
    candidates: list[list[int]] = field(default_factory=list)
    """Each image's true and wrong captions, where the files list them."""
    unused: int = 0
    """Captioned names without an image."""
    _groups: dict[str, int] = field(default_factory=dict)

    def number(self, text: str, place: str) -> int:
        if text not in self.numbers:
            self.numbers[text] = len(self.places)
            self.places.append(place)
        return self.numbers[text]

    def add_image(self, true: int, own: list[int], group: str) -> None:
        number = self._groups.setdefault(group, len(self._groups))
        self.true_text.append(true)
        self.image_groups.append(number)
        self.group_captions += [(number, caption) for caption in own]


def read_captioned(
    images: Path, captions: Path | None, extra: list[Path], candidates: int | None, columns: Given
) -> Captioned:
    """`captions` is a table or a folder, by default that of the images. `extra` ones only join the wrong captions."""
    checks.keys(columns, "columns", (IMAGE.name, CAPTION.name, GROUP.name))
    found = Captioned(list_files(images, IMAGE_SUFFIXES, "images"))
    if (captions or images).is_dir():
        _from_text_files(found, images, captions or images, candidates)
    else:
        with keeping(columns=columns):
            _from_table(found, captions or images, columns)
    for path in extra:
        if suffix_of(path) in TABLE_SUFFIXES:
            texts = _read_table(path, [CAPTION], {})["caption"]
            _numbered_rows(found, f"{path}, row", list(enumerate(texts, 1)))
        elif path.is_dir():
            for file in list_files(path, {".txt"}, "text files"):
                _numbered_rows(found, f"{file}, line", read_lines(file))
        else:
            report(path, counted(len(_numbered_rows(found, f"{path}, line", read_lines(path))), "caption"))
    return found


def _numbered_rows(found: Captioned, place: str, rows: list[tuple[int, str]]) -> list[int]:
    return [found.number(text, f"{place} {number}") for number, text in rows]


def _column_fix(role: str, name: Name) -> Fix:
    return Fix(columns={role: name})


def _read_table(path: Path, required: list[Role], given: Given) -> dict[str, list[str]]:
    """No keyword names the columns of a table of extra captions, which has no images."""
    naming = Fix("to name its columns", columns={role.name: ... for role in required})
    roles, fix, fixes = ([*required, GROUP], _column_fix, [naming]) if IMAGE in required else (required, None, [])
    with Engine() as engine:
        table = open_table(engine, path, required, given, *fixes)
        reading = Reading(table, roles, given, fix)
        reading.require(*(role.name for role in required))
        rows = table.take({f"{role}_text": (column, "text") for role, column in reading.found.items()}).rows
        texts = {role: engine.arrays(f"SELECT {role}_text FROM {rows}")[0].tolist() for role in reading.found}
        if IMAGE in required:
            image = reading.found["image"]
            reading.refuse_unused({"group": "if it holds classes"}, lambda column: _groups_images(table, image, column))
    reading.report(counted(len(texts["caption"]), "row"))
    return texts


def _groups_images(table: Table, image: int, column: int) -> bool:
    """Whether a column gives each image one label, which some share and others do not."""
    if describes_the_row(table.names[column]) or _ABOUT_THE_PICTURE.fullmatch(table.names[column]):
        return False
    counts = f"count(DISTINCT c{image}), count(DISTINCT (c{image}, c{column})), count(DISTINCT c{column})"
    images, pairs, labels = table.ask(f"SELECT {counts} FROM {table.cells}")
    return bool(pairs == images and 1 < labels < images)


def _from_table(found: Captioned, path: Path, columns: Given) -> None:
    """An image's first row has its true caption. A name may be any tail of the image's path, with or without suffix."""
    cells = _read_table(path, [IMAGE, CAPTION], columns)
    names = [PurePosixPath(name.replace("\\", "/")).as_posix() for name in cells["image"]]
    groups = cells.get("group", names)
    rows: dict[str, list[tuple[int, str]]] = {}
    group_of: dict[str, str] = {}
    for row, (name, group, text) in enumerate(zip(names, groups, cells["caption"], strict=True), 1):
        rows.setdefault(name, []).append((row, text))
        if group_of.setdefault(name, group) != group:
            raise InputError(f"{path} puts {name!r} in two groups, {group_of[name]!r} and {group!r}")
    taken: dict[str, Path] = {}
    for image in found.images:
        tails = (PurePosixPath(*image.absolute().parts[first:]) for first in range(len(image.absolute().parts)))
        forms = (
            unicodedata.normalize("NFC", form.as_posix()) for tail in tails for form in (tail, tail.with_suffix(""))
        )
        if (match := next((form for form in forms if form in rows), None)) is None:
            raise InputError(f"the image {image} has no caption in {path}, whose first image is {names[0]!r}")
        if taken.setdefault(match, image) != image:
            raise InputError(f"{match!r} in {path} could be {taken[match]} or {image}; give more of the path")
        own = _numbered_rows(found, f"{path}, row", rows[match])
        found.add_image(own[0], own, group_of[match])
    found.unused = len(rows) - len(taken)


def _from_text_files(found: Captioned, images: Path, folder: Path, candidates: int | None) -> None:
    files = {
        path.relative_to(folder).with_suffix("").as_posix(): path for path in list_files(folder, {".txt"}, "text files")
    }
    read: dict[str, list[int]] = {}
    for image in found.images:
        stem = image.relative_to(images).with_suffix("").as_posix()
        sentence = None if stem in files else SENTENCE_SUFFIX.fullmatch(stem)
        name = sentence[1] if sentence else stem
        if name not in files:
            raise InputError(f"the image {image} has no caption: there is no {folder / name}.txt")
        if name not in read:
            read[name] = _numbered_rows(found, f"{files[name]}, line", read_lines(files[name]))
        lines = read[name]
        if sentence and 0 <= int(sentence[2]) < len(lines):
            found.add_image(lines[int(sentence[2])], lines, name.rpartition("/")[0] or name)
        elif not sentence and len(lines) in {1, candidates}:
            found.add_image(lines[0], lines[:1], name)
            found.candidates += [lines] if len(lines) > 1 else []
        else:
            as_listed = Fix("if line 1 is the true caption and the rest are wrong ones", candidates=len(lines))
            raise InputError(
                f"the name of {image} does not say which of the {len(lines)} captions in {files[name]} was used. "
                "Give a table of image and caption",
                *([] if sentence or len(lines) < 2 else [as_listed]),
            )
    if 0 < len(found.candidates) < len(found.images):
        raise InputError(f"some text files in {folder} list wrong captions and others do not; all must be alike")
    found.unused = len(files) - len(read)
