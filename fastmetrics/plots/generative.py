"""The metrics of generated sets, side by side."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fastmetrics.plots.figures import label_text, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fastmetrics.generative import GenerativeResult

MOST_COLUMNS = 3
MOST_NAMES = 12


def checkpoints(results: Mapping[str, "GenerativeResult"]) -> "Figure":
    """Draw each metric against the generated sets, in their order.

    Parameters
    ----------
    results : dict
        A `GenerativeResult` by the name of each set.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> real = np.random.default_rng(0).normal(size=(50, 4))
    >>> steps = {f"step {n}": fm.generative.from_features(real, real + 1 / n) for n in (1, 2)}
    >>> figure = fm.plots.checkpoints(steps)
    """
    headlines = next(iter(results.values())).headlines()
    columns = min(len(headlines), MOST_COLUMNS)
    rows = -(-len(headlines) // columns)
    figure, panels = new_figure(3.6 * columns, 3 * rows, rows, columns)
    places = range(len(results))
    named = slice(None, None, -(-len(results) // MOST_NAMES))
    names = [label_text(name, 18) for name in results]
    for axes, headline in zip(panels, headlines, strict=False):
        axes.plot(places, [result.flat()[headline.name] for result in results.values()], marker="o", markersize=4)
        axes.set_xticks(places[named], names[named], rotation=35, ha="right", rotation_mode="anchor", fontsize=8)
        axes.set_title(headline.title if headline.higher_is_better else f"{headline.title} (lower is better)")
        axes.grid(alpha=0.3)
    for axes in panels[len(headlines) :]:
        axes.set_axis_off()
    return figure
