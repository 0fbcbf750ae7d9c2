"""Generated images and their captions: a table, CUB's folder of text files, or a text file beside each image."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from fastmetrics.files.images import IMAGE_SUFFIXES, list_files
from fastmetrics.files.tables import TABLE_SUFFIXES, Table, read_lines

NAMES = {
    "the image": ("image", "file", "filename", "path", "image_path", "image_name", "image_id"),
    "the caption": ("caption", "text", "prompt"),
}
GROUP_NAMES = ("group", "class", "category")
SENTENCE_SUFFIX = re.compile(r"(.*)_s(-?\d+)")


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


def read_captioned(images: Path, captions: Path | None, extra: list[Path], candidates: int | None) -> Captioned:
    """`captions` is a table or a folder, by default that of the images. `extra` ones only join the wrong captions."""
    found = Captioned(list_files(images, IMAGE_SUFFIXES, "images"))
    if (captions or images).is_dir():
        _from_text_files(found, images, captions or images, candidates)
    else:
        _from_table(found, captions or images)
    for path in extra:
        if path.suffix.lower() in TABLE_SUFFIXES:
            table = Table.read(path)
            (column,) = table.find_header({"the caption": NAMES["the caption"]}, "Add one").values()
            _numbered_rows(found, path, list(zip(table.lines().tolist(), table.texts(column), strict=True)))
        else:
            for file in list_files(path, {".txt"}, "captions") if path.is_dir() else [path]:
                _numbered_rows(found, file, read_lines(file))
    return found


def _numbered_rows(found: Captioned, path: Path, rows: list[tuple[int, str]]) -> list[int]:
    return [found.number(text, f"{path}, line {line}") for line, text in rows]


def _from_table(found: Captioned, path: Path) -> None:
    """An image's first row has its true caption. A name may be any tail of the image's path, with or without suffix."""
    table = Table.read(path)
    image_column, caption_column = table.find_header(NAMES, "Add a header such as image,caption").values()
    names = [PurePosixPath(name.replace("\\", "/")).as_posix() for name in table.texts(image_column)]
    group_column = table.column(GROUP_NAMES)
    groups = names if group_column is None else table.texts(group_column)
    rows: dict[str, list[tuple[int, str]]] = {}
    group_of: dict[str, str] = {}
    for name, group, line, text in zip(names, groups, table.lines().tolist(), table.texts(caption_column), strict=True):
        rows.setdefault(name, []).append((line, text))
        if group_of.setdefault(name, group) != group:
            raise ValueError(f"{path} puts {name!r} in two groups, {group_of[name]!r} and {group!r}")
    taken: dict[str, Path] = {}
    for image in found.images:
        tails = (PurePosixPath(*image.absolute().parts[first:]) for first in range(len(image.absolute().parts)))
        forms = (
            unicodedata.normalize("NFC", form.as_posix()) for tail in tails for form in (tail, tail.with_suffix(""))
        )
        if (match := next((form for form in forms if form in rows), None)) is None:
            raise ValueError(f"the image {image} has no caption in {path}, whose first image is {names[0]!r}")
        if taken.setdefault(match, image) != image:
            raise ValueError(f"{match!r} in {path} could be {taken[match]} or {image}; give more of the path")
        own = _numbered_rows(found, path, rows[match])
        found.add_image(own[0], own, group_of[match])
    found.unused = len(rows) - len(taken)


def _from_text_files(found: Captioned, images: Path, folder: Path, candidates: int | None) -> None:
    files = {
        path.relative_to(folder).with_suffix("").as_posix(): path for path in list_files(folder, {".txt"}, "captions")
    }
    read: dict[str, list[int]] = {}
    for image in found.images:
        stem = image.relative_to(images).with_suffix("").as_posix()
        sentence = None if stem in files else SENTENCE_SUFFIX.fullmatch(stem)
        name = sentence[1] if sentence else stem
        if name not in files:
            raise ValueError(f"the image {image} has no caption: there is no {folder / name}.txt")
        if name not in read:
            read[name] = _numbered_rows(found, files[name], read_lines(files[name]))
        lines = read[name]
        if sentence and 0 <= int(sentence[2]) < len(lines):
            found.add_image(lines[int(sentence[2])], lines, name.rpartition("/")[0] or name)
        elif not sentence and len(lines) in {1, candidates}:
            found.add_image(lines[0], lines[:1], name)
            found.candidates += [lines] if len(lines) > 1 else []
        else:
            ready = (
                ""
                if sentence or len(lines) < 2
                else f", or ask for {len(lines)} candidates if all but line 1 are wrong ones"
            )
            raise ValueError(
                f"the name of {image} does not say which of the {len(lines)} captions in {files[name]} was used; "
                f"give a table of image and caption{ready}"
            )
    if 0 < len(found.candidates) < len(found.images):
        raise ValueError(f"some text files in {folder} list wrong captions and others do not; all must be alike")
    found.unused = len(files) - len(read)
