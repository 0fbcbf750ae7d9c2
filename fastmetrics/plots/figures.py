"""Making, labelling and saving a figure."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.core.options import PathLike
from fastmetrics.io import storage
from fastmetrics.io.escaping import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def check_can_save(path: PathLike) -> str:
    """Check before a long evaluation that `save` will work: matplotlib is there, and it knows the format.

    Parameters
    ----------
    path : path
        The file that is to be written.

    Returns
    -------
    str
        The format.

    Examples
    --------
    >>> fm.plots.check_can_save("curves.svg")
    'svg'
    """
    require("matplotlib", "plot", "Plotting")
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"cannot plot to {path}: its name must end in {', '.join(f'.{name}' for name in FORMATS)}")
    return suffix


def save(figure: "Figure", path: PathLike) -> None:
    """Write a figure to a file, whole or not at all.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        From any function of `fm.plots`.
    path : path
        Its suffix sets the format: PNG, SVG, PDF or JPEG.

    Examples
    --------
    >>> fm.plots.save(fm.plots.cmc_curve([0.5, 0.8, 1.0]), "cmc.png")
    """
    image_format = check_can_save(path)
    with storage.whole_file(path) as stream:
        figure.savefig(stream, format=image_format, dpi=150)


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple[Any, list[Any]]:
    require("matplotlib", "plot", "Plotting")
    from fastmetrics.plots.notebook_figure import NotebookFigure

    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def figure_for(ax: Any, width: float, height: float) -> tuple[Any, Any]:
    """The caller's axes with their figure, or else new ones."""
    if ax is not None:
        return ax.figure, ax
    figure, (axes,) = new_figure(width, height)
    return figure, axes


def by_name(given: Any) -> Mapping[Any, Any]:
    """Several models as they are, and one under None."""
    return given if isinstance(given, Mapping) else {None: given}


def legend_text(name: object, *more: str) -> str:
    """matplotlib leaves out a label that starts with an underscore."""
    return " " + ": ".join(filter(None, ["" if name is None else label_text(name), *more]))


def label_text(text: object, longest: int = 28) -> str:
    """A user's text, kept out of matplotlib's formula parser."""
    plain = printable(str(text))
    return (plain if len(plain) <= longest else "…" + plain[1 - longest :]).replace("$", r"\$")
