"""The manual's Python examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from fastmetrics import cli
from tests.test_distributed import torchrun

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}


def blocks(language):
    return [
        (name, code)
        for name in sorted(PAGES)
        for code in re.findall(rf"(?s)```{language}\n(.*?)```", PAGES[name].read_text())
    ]


@pytest.mark.parametrize(("page", "code"), blocks("python"), ids=[name for name, _ in blocks("python")])
def test_python_examples(monkeypatch, tmp_path, page, code):
    monkeypatch.chdir(tmp_path)
    if page != "distributed.md":
        exec(code, {})
        return
    Path("validate.py").write_text(code)
    done = torchrun(2, "validate.py", cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.count("accuracy") == 1, done.stderr[-2000:]


def test_command_examples_parse():
    commands = typer.main.get_command(cli.app).commands
    texts = [code for _, code in blocks("sh")] + [each.help.replace("\\\n", "") for each in commands.values()]
    lines = [line for text in texts for line in re.findall(r"(?m)(?:^ *|-m )fastmetrics ([^>\n]*)", text)]
    assert {line.split()[0] for line in lines} == commands.keys()
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target
        assert path.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower()
