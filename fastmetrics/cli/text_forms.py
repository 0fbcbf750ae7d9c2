"""How to type the keywords whose values are more than one number, word or path."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fastmetrics.core.errors import InputError
from fastmetrics.results.baselines import OTHERS


def _as_typed(value: Any) -> Any:
    return value


class TextForm(NamedTuple):
    type: Any
    """What the shell's text is read as first."""
    parse: Callable[[Any], Any] = _as_typed
    metavar: str | None = None
    help: str | None = None
    """Where that of the keyword does not fit a shell."""
    flag: str | None = None


def name_or_none(name: str) -> str | None:
    return None if name.lower() == "none" else name


def pairs_of(keyword: str, example: str, texts: list[str]) -> dict[str, str]:
    """``a=b,c=d`` as a dict. The flag may be repeated."""
    pairs = [pair.partition("=") for text in texts for pair in text.split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"`{keyword}` takes pairs, as in {example}, not {texts}")
    return {key.strip(): value.strip() for key, _, value in pairs}


def roles_and_names(keyword: str, texts: list[str]) -> dict[str, str | None]:
    pairs = pairs_of(keyword, "role=name,role=name", texts)
    return {role.lower(): name_or_none(name) for role, name in pairs.items()}


def _size_in_bytes(text: str) -> int:
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.upper())):
        raise InputError(f"`memory_limit` must be a size such as 500M or 2G, not {text!r}")
    return int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " "))


def _junk_id(text: str) -> int | str | None:
    is_number = text.removeprefix("-").isdecimal() and str(int(text)) == text
    return int(text) if is_number else name_or_none(text)


def _count_or(word: str, keyword: str, text: str) -> int | None:
    if text.lower() != word and not text.isdecimal():
        raise InputError(f"`{keyword}` must be a number or '{word}', not {text!r}")
    return int(text) if text.isdecimal() else None


def _files_by_name(keyword: str, texts: list[str]) -> dict[str, Path]:
    pairs = [text.partition("=") for text in texts]
    if not all(path for _, _, path in pairs):
        raise InputError(f"`{keyword}` takes NAME=FILE, for a name that `exclude_same` or `exclude_different` has")
    return {name: Path(path) for name, _, path in pairs}


def _grades(texts: list[str]) -> dict[str, float]:
    pairs = pairs_of("grades", "E=1,I=0", texts)
    try:
        return {word: float(number) for word, number in pairs.items()}
    except ValueError:
        raise InputError(f"`grades` takes words and numbers, as in E=1,I=0, not {texts}") from None


def _tolerances(texts: list[str]) -> float | dict[str, float]:
    """The last sign parts a name from its number, since a class's name may have one too."""
    pairs = [text.rpartition("=") for text in texts]
    try:
        numbers = {name: float(number) for name, _, number in pairs}
    except ValueError:
        raise InputError(f"`tolerance` takes a number, or pairs such as iou/road=0.01, not {texts}") from None
    return numbers[""] if numbers.keys() == {""} else {name or OTHERS: number for name, number in numbers.items()}


def _numbers(keyword: str, kind: Callable[[str], Any], text: str) -> list[Any]:
    try:
        return [kind(number) for number in re.split(r"[\s,+x]+", text.strip())]
    except ValueError:
        raise InputError(f"`{keyword}` takes numbers, as in 1,2,3, not {text!r}") from None


def _classes(text: str) -> list[int] | dict[str, list[int]]:
    if "=" not in text:
        return _numbers("classes", int, text)
    named = pairs_of("classes", "liver=1+2,tumour=2", [text])
    return {name: _numbers("classes", int, labels) for name, labels in named.items()}


def _distances(text: str) -> Any:
    if "=" in text:
        named = pairs_of("tolerance", "liver=5,tumour=2", [text])
        return {name: _distances(distance) for name, distance in named.items()}
    distances = _numbers("tolerance", float, text)
    return distances if len(distances) > 1 else distances[0]


def _word_or_distance(text: str) -> str | float:
    return text if text.isalpha() else _numbers("missing", float, text)[0]


OF_SEGMENTATION = {
    "classes": TextForm(str, _classes, "1,2|NAME=1+2,..."),
    "tolerance": TextForm(str, _distances, "X,...|NAME=X,..."),
    "spacing": TextForm(str, partial(_numbers, "spacing", float), "X,..."),
    "missing": TextForm(str, _word_or_distance, "diagonal|skip|X"),
}
SEVERAL = list[str]
PAIRS = "ROLE=NAME,..."
EXCLUSION_HELP = "Remove the matches {} the query's, for a label such as clothes. Repeat it for several."
TEXT_FORMS = {
    "memory_limit": TextForm(str, _size_in_bytes, "SIZE", "Working memory, such as 500M or 2G. Default: 256M."),
    "junk_id": TextForm(str, _junk_id, "ID"),
    "rerank": TextForm(bool, bool, help="Re-rank by k-reciprocal neighbours."),
    "exclude_same": TextForm(SEVERAL, metavar="NAME", help=EXCLUSION_HELP.format("whose label is the same as")),
    "exclude_different": TextForm(SEVERAL, metavar="NAME", help=EXCLUSION_HELP.format("whose label differs from")),
    "query_labels": TextForm(SEVERAL, partial(_files_by_name, "query_labels"), "NAME=FILE"),
    "gallery_labels": TextForm(SEVERAL, partial(_files_by_name, "gallery_labels"), "NAME=FILE"),
    "keys": TextForm(SEVERAL, partial(roles_and_names, "keys"), PAIRS),
    "pred_labels": TextForm(SEVERAL, partial(pairs_of, "pred_labels", "1=0,-1=1"), "OLD=NEW,..."),
    "positive": TextForm(str, metavar="LABEL"),
    "class_names": TextForm(str, metavar="NAMES"),
    "per_image": TextForm(Path, help="Write each image's values to this CSV file."),
    "grades": TextForm(SEVERAL, _grades, "WORD=X,..."),
    "exclude_items": TextForm(SEVERAL),
    "candidates": TextForm(
        str, partial(_count_or, "all", "candidates"), "N", "Number of captions to rank, with the true one; or 'all'."
    ),
    "kid_subsets": TextForm(str, partial(_count_or, "none", "kid_subsets"), "N"),
    "tolerance": TextForm(
        SEVERAL,
        _tolerances,
        "[METRIC=]X",
        "How much worse a value may get. Repeat it to give single metrics their own, as in iou/road=0.01.",
    ),
}
