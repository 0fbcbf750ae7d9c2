"""A Sphinx extension that writes the site's pages which have no file in docs/, and adds the sidebar.

They go into docs/generated, which git ignores: the API reference, the commands' help, the example programs, the README
and the changelog. Links between files are written for GitHub, and are changed here to lead to those pages.
"""

import importlib
import inspect
import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer
from docutils.nodes import Text
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.pycode import ModuleAnalyzer
from typer.testing import CliRunner

import fastmetrics as fm
from fastmetrics import cli
from fastmetrics.core.docstrings import parameters_of
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.baselines import Change
from fastmetrics.results.report import Printable

ROOT = Path(__file__).parents[1]
GENERATED = ROOT / "docs/generated"
DROP_INS = {
    "torchreid": ["evaluate_rank", "re_ranking"],
    "fastreid": ["ReidEvaluator", "evaluate_rank", "re_ranking"],
    "transformers": ["ComputeMetrics"],
    "torchmetrics": ["Metric"],
    "implicit": ["ranking_metrics_at_k"],
    "pytorch_fid": ["calculate_frechet_distance"],
    "ufld": ["AccTopk", "MultiLabelAcc"],
}
SHARED = {fm.Result: "fastmetrics.Result", BaseAccumulator: f"{BaseAccumulator.__module__}.BaseAccumulator"}
"""The methods of these classes are shown once, and not in each subclass."""
PLUMBING = re.compile(
    r"_.*|[A-Z_]+|add|add_images?|aligned|blank(_with)?|by_name|covariance_in_place|half|has_few_samples|headline_names|headlines"
    r"|indexed_like|of_checked|of_each_image|of_fields|offering|origin|pairing|part_with|parts|pool|probe|remembered"
    r"|reorder|report|result_against|samples|sizes|summary|(.*_)?table|titled|trace|unit_factor|without_copy"
)
"""The members that the package uses, and its users do not."""


def heading(title: str, underline: str = "=") -> str:
    return f"{title}\n{underline * len(title)}\n\n"


def indented(text: str) -> str:
    return textwrap.indent(text, "   ")


def toctree(pages: Iterable[str], *options: str) -> str:
    return ".. toctree::\n" + indented("\n".join([*options, "", *pages])) + "\n\n"


def type_name(annotation: Any) -> str:
    text = re.sub(r"\b(?:\w+\.)+", "", inspect.formatannotation(annotation))
    text = re.sub(r"ndarray\[tuple\[\w+, \.\.\.\], dtype\[(\w+)\]\]", r"ndarray[\1]", text)
    return text.replace("[Any]", "")


def members_of(kind: type) -> dict[str, type]:
    """Each member that is shown, with the class that declares it. A subclass's own come first."""
    members: dict[str, type] = {}
    for owner in kind.__mro__:
        if owner.__module__.startswith("fastmetrics."):
            for name in [*inspect.get_annotations(owner), *vars(owner)]:
                members.setdefault(name, owner)
    described = {*parameters_of(kind), *(["fix", "fixes"] if kind is fm.InputError else [])}
    return {name: owner for name, owner in members.items() if name not in described and not PLUMBING.fullmatch(name)}


def class_entry(name: str, kind: type) -> str:
    """The fields come first, and then the methods."""
    base = next((each for each in SHARED if issubclass(kind, each) and kind is not each), None)
    fields, methods = [], []
    for member, owner in members_of(kind).items():
        if annotation := inspect.get_annotations(owner).get(member):
            text = ModuleAnalyzer.for_module(owner.__module__).find_attr_docs().get((owner.__qualname__, member), [])
            fields += [f".. attribute:: {member}\n   :type: {type_name(annotation)}\n", indented("\n".join(text))]
        elif base is not None and owner in base.__mro__:
            continue
        elif inspect.isfunction(vars(owner)[member]) or isinstance(vars(owner)[member], classmethod):
            methods.append(f".. automethod:: {member}\n")
        else:
            fields.append(f".. autoproperty:: {member}\n")
    shared = [f"It also has the methods of :class:`~{SHARED[base]}`.\n"] if base else []
    return f".. autoclass:: {name}\n\n" + indented("\n".join([*shared, *fields, *methods])) + "\n"


def entries(module_name: str, names: Iterable[str]) -> Iterator[str]:
    """The functions that score come first, and then the other functions and the classes."""
    module = importlib.import_module(module_name)
    yield f".. currentmodule:: {module_name}\n\n"
    for name in sorted(names, key=lambda name: (name[0].isupper(), not name.startswith("from_"))):
        value = getattr(module, name)
        yield class_entry(name, value) if inspect.isclass(value) else f".. autofunction:: {name}\n\n"


def module_page(name: str, names: Iterable[str], underline: str = "=") -> str:
    title = heading(name.replace("fastmetrics.", "fm."), underline)
    return f"{title}.. automodule:: {name}\n\n" + "".join(entries(name, names))


def reference_pages() -> Iterator[tuple[str, str]]:
    families = [name for name in fm.__all__ if inspect.ismodule(getattr(fm, name))]
    for name in families:
        yield name, module_page(f"fastmetrics.{name}", getattr(fm, name).__all__)
    top = [*entries("fastmetrics", (name for name in fm.__all__ if name not in families))]
    for kind in Change, BaseAccumulator:
        top += entries(kind.__module__, [kind.__name__])
    yield "fastmetrics", heading("Results and comparisons") + "".join(top)
    hosts = (
        heading(host, "-") + "".join(entries(f"fastmetrics.dropin.{host}", names)) for host, names in DROP_INS.items()
    )
    yield "dropin", heading("Drop-in replacements") + "".join(hosts)

    rows = {"fastmetrics": "What every result and accumulator can do, comparisons of models, and errors."}
    rows |= {name: getattr(fm, name).__doc__.splitlines()[0] for name in families}
    rows["dropin"] = "Functions and classes with the signatures of other tools."
    table = "".join(f"* - :doc:`{name}`\n  - {text}\n" for name, text in rows.items())
    about = (
        "The examples assume ``import fastmetrics as fm``, ``import numpy as np``, ``import os`` and "
        "``from pathlib import Path``.\n\n"
    )
    yield "api", f"{heading('Python API')}{about}.. list-table::\n\n{indented(table)}\n{toctree(rows, ':hidden:')}"


def commands_page() -> str:
    page = heading("Commands")
    for name in ["", *typer.main.get_command(cli.make_app()).commands]:
        arguments = [*name.split(), "--help"]
        done = CliRunner().invoke(cli.make_app(), arguments, prog_name="fastmetrics", terminal_width=92)
        assert done.exit_code == 0, done.output
        page += (
            f"{heading(f'fastmetrics {name}', '-') if name else ''}.. code-block:: text\n\n{indented(done.stdout)}\n"
        )
    return page


def example_pages() -> Iterator[tuple[str, str]]:
    programs = {f"example_{path.stem}": path.name for path in sorted((ROOT / "examples").glob("*.py"))}
    for page, name in programs.items():
        yield page, f"{heading(name)}.. literalinclude:: ../../examples/{name}\n"
    about = "These programs are in the ``examples`` folder of the repository.\n\n"
    yield "examples", heading("Example programs") + about + toctree(programs)


def write_pages(app: Sphinx) -> None:
    shutil.rmtree(GENERATED, ignore_errors=True)
    GENERATED.mkdir()
    for name, text in [*reference_pages(), *example_pages(), ("commands", commands_page())]:
        (GENERATED / f"{name}.rst").write_text(text, encoding="utf-8")
    for name in "README", "CHANGELOG":
        text = (ROOT / f"{name}.md").read_text(encoding="utf-8").replace("# fastmetrics\n", "# Overview\n", 1)
        from_here = re.sub(r"\]\((?!https?:|#)", "](../../", text).replace("](../../docs/", "](../")
        (GENERATED / f"{name.lower()}.md").write_text(from_here, encoding="utf-8")


def adapt_page(app: Sphinx, page: str, source: list[str]) -> None:
    text = re.sub(r"\]\((?:\.\./)+(README|CHANGELOG)\.md", lambda link: f"](/generated/{link[1].lower()}.md", source[0])
    text = re.sub(r"\]\((?:\.\./)+examples/(\w+)\.py", r"](/generated/example_\1.rst", text)
    if page == "index":
        trees = (toctree(pages, ":hidden:", f":caption: {caption}") for caption, pages in app.config.sidebar.items())
        text += f"\n```{{eval-rst}}\n{''.join(trees)}```\n"
    source[0] = text


def hide_constructor(
    app: Sphinx, what: str, name: str, value: Any, options: Any, signature: str | None, *_: Any
) -> tuple[str, None] | None:
    """Users get results and errors, and do not make them."""
    is_returned = inspect.isclass(value) and issubclass(value, Printable | Exception)
    return ("", None) if signature and (is_returned or value is BaseAccumulator) else None


def tidy_parameters(app: Sphinx, tree: Any) -> None:
    """A colon follows the type, and not two hyphens. As a type, "Accumulator" means that of any family."""
    for text in list(tree.findall(lambda node: isinstance(node, Text) and node == " -- ")):
        text.parent.replace(text, Text(": "))
    for node in tree.findall(pending_xref):
        if node["reftarget"] == "Accumulator" and node.get("refspecific"):
            node["reftarget"] = SHARED[BaseAccumulator]


def find_short_name(app: Sphinx, environment: Any, node: Any, text: Any) -> Any:
    """Docstrings say `fm.compare` and `Comparison`, where Sphinx knows longer names."""
    if node.get("refdomain") != "py":
        return None
    python, target = environment.domains.python_domain, node["reftarget"]
    if target.startswith("fm."):
        found = [target.replace("fm.", "fastmetrics.", 1)]
    else:
        names = [name for name, entry in python.objects.items() if not entry.aliased]
        found = [name for name in names if target[:1].isupper() and name.endswith(f".{target}")]
    if len(found) != 1:
        return None
    return python.resolve_xref(environment, node.get("refdoc"), app.builder, "obj", found[0], node, text)


def setup(app: Sphinx) -> None:
    app.add_config_value("sidebar", {}, "env")
    app.connect("builder-inited", write_pages)
    app.connect("source-read", adapt_page)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("doctree-read", tidy_parameters)
    app.connect("missing-reference", find_short_name)
