"""The settings of the site that ``make docs`` builds."""

import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path[:0] = [str(DOCS), str(DOCS.parent)]

import fastmetrics  # noqa: E402

project = "fastmetrics"
release = fastmetrics.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "site_pages"]

# This is here, and not in index.md, since GitHub would show a table of contents as code.
sidebar = {
    "Start": ["tutorial", "coming-from"],
    "Guides by job": [
        "reid",
        "verification",
        "recsys",
        "classification",
        "confusion",
        "masks",
        "segmentation",
        "generative",
        "fid",
        "rprecision",
    ],
    "Working with results": ["common", "comparing", "regression", "training", "distributed", "gpu"],
    "Reference": ["generated/api", "generated/commands", "generated/examples", "files", "backends", "limits"],
    "Project": ["generated/readme", "benchmarks", "generated/changelog", "contributing"],
}

myst_heading_anchors = 4
smartquotes = False  # it would turn the two hyphens of a flag into a dash
default_role = "py:obj"  # code, which is a link if it names something in the reference
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
