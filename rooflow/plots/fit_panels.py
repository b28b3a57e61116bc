"""What the figures of a fit over its data share: the vertical axis, the legend's order and the pulls."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rooflow._types import Array
from rooflow.plots.canvas import figure_of
from rooflow.plots.marks import BLUE


def data_first(ax: Axes) -> tuple[Any, Any]:
    """The handles and labels for a legend."""
    handles, labels = ax.get_legend_handles_labels()
    return [handles[-1], *handles[:-1]], [labels[-1], *labels[:-1]]  # error bars are listed last


def count_axis(ax: Axes, observed: Array, expected: Array, *, log: bool) -> None:
    """Start at zero, or on a log scale a little below the lowest point, however far the fit falls."""
    if not log:
        ax.set_ylim(bottom=min(0, ax.dataLim.y0))
        return
    points, heights = observed[observed > 0], expected[expected > 0]
    lowest = points.min() if points.size else heights.max(initial=1.0) / 100
    bottom = np.clip(heights.min(initial=lowest), lowest / 2, lowest) / 2.5
    ax.set_ylim(bottom, 1.3 * max(ax.dataLim.y1, 3 * bottom))  # first, since a panel may be empty
    ax.set_yscale("log")


def pull_panel(main: Axes, low: Axes, edges: Array, pulls: Array, colour: Any = BLUE) -> None:
    """Fill the lower panel, and set the range of both."""
    reach = max(3.4, 1.15 * np.abs(pulls[np.isfinite(pulls)]).max(initial=0))
    if not np.isnan(pulls).all():
        low.stairs(np.clip(pulls, -reach, reach), edges, fill=True, color=colour, alpha=0.7)
    low.axhline(0, color="black", linewidth=0.8)
    for height in (-2, 2):
        low.axhline(height, color="grey", linewidth=0.8, linestyle=":")
    low.set_ylabel("Pull")
    low.set_ylim(-reach, reach)
    low.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, integer=True, steps=[1, 2, 5, 10]))
    figure_of(main).align_ylabels([main, low])
    for panel in (main, low):
        panel.set_xlim(edges[0], edges[-1])
