"""Markdown tables of figures, and their places in the docs."""

import re
from pathlib import Path

from fastmetrics.io import storage

ROOT = Path(__file__).parents[1]


def times(ratio: float) -> str:
    return f"{ratio:,.{0 if ratio >= 30 else 1 if ratio >= 3 else 2}f}x"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def fill(path: Path, **sections: str) -> None:
    text = path.read_text(encoding="utf-8")
    for name, content in sections.items():
        text = re.sub(rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", f"{content}\n", text)
    with storage.whole_file(path) as stream:
        stream.write(text.encode())
