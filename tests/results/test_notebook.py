"""A fresh Jupyter kernel shows results as tables, and plots as pictures, with no pyplot and no magic."""

import base64

import nbclient
import nbformat

CELLS = [
    "import fastmetrics as fm\n"
    "result = fm.confusion.from_labels(target=['<i>', 'b'], pred=['<i>', '<i>'], backend='reference')",
    "result",
    "fm.plots.confusion_heat_map(result)",
]


def test_results_and_plots_appear():
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    nbclient.NotebookClient(notebook, timeout=120, kernel_name="python3").execute()
    table, picture = (cell.outputs[-1]["data"] for cell in notebook.cells[1:])
    assert "<td>&lt;i&gt;</td>" in table["text/html"] and "IoU" in table["text/plain"]
    assert base64.b64decode(picture["image/png"]).startswith(b"\x89PNG")
