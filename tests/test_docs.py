"""The manual's examples run and print what it shows, its commands parse, and its links lead somewhere.

The examples of a page run in order, in one folder. A ``text`` block right after a ``python`` or ``sh`` block is its
output. ``make docs-outputs`` writes those blocks again, and copies the pictures that the examples save.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from fastmetrics import cli
from tests.commands.conftest import Command
from tests.test_distributed import torchrun

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
EXAMPLE = re.compile(r"```(?P<language>python|sh)\n(?P<code>[^`]*)```\n(?:\n```text\n(?P<output>[^`]*)```\n)?")
REWRITES = bool(os.environ.get("FASTMETRICS_REWRITE_DOCS"))


def blocks(language):
    examples = ((name, each) for name in sorted(PAGES) for each in EXAMPLE.finditer(PAGES[name].read_text()))
    return [(name, each["code"]) for name, each in examples if each["language"] == language]


def run_python(code, names, capsys):
    if "torch.distributed" not in code:
        exec(code, names)
        return capsys.readouterr().out
    Path("validate.py").write_text(code)
    done = torchrun(2, "validate.py", cwd=Path.cwd())
    assert done.returncode == 0 and done.stdout, done.stderr[-2000:]
    return done.stdout


def run_shell(code, command):
    printed = ""
    for line in code.replace("\\\n", "").splitlines():
        line, _, file = line.removeprefix("fastmetrics ").partition(" > ")
        outcome = command("", *shlex.split(line, comments=True))
        assert outcome.status in {0, 1}, outcome.err
        printed += "" if file else outcome.out
        if file:
            Path(file).write_text(outcome.out)
    return printed


@pytest.mark.parametrize("page", sorted({name for name, _ in blocks("python")}))
def test_examples_print_what_the_page_shows(monkeypatch, capsys, tmp_path, page):
    monkeypatch.chdir(tmp_path)
    names = {}

    def with_fresh_output(example):
        language, code, shown = example.group("language", "code", "output")
        if language == "sh" and shown is None:
            return example[0]
        printed = (
            run_python(code, names, capsys) if language == "python" else run_shell(code, Command(monkeypatch, capsys))
        )
        return example[0] if shown is None else f"```{language}\n{code}```\n\n```text\n{printed}```\n"

    text = PAGES[page].read_text()
    fresh = EXAMPLE.sub(with_fresh_output, text)
    pictures = re.findall(r"\]\(((?:docs/)?images/([^)]+))\)", text)
    assert all(Path(name).exists() for _, name in pictures)
    if REWRITES:
        PAGES[page].write_text(fresh)
        for link, name in pictures:
            shutil.copy(name, PAGES[page].parent / link)
    assert fresh == PAGES[page].read_text()


def test_command_examples_parse():
    commands = typer.main.get_command(cli.make_app()).commands
    texts = [code for _, code in blocks("sh")] + [each.help for each in commands.values()]
    texts = [text.replace("\\\n", "") for text in texts]
    lines = [line for text in texts for line in re.findall(r"(?m)(?:^ *|-m )fastmetrics ([^>\n]*)", text)]
    assert {line.split()[0] for line in lines} == commands.keys()
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target
        assert path.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower()
