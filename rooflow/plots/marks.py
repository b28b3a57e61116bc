"""How curves and data look in all figures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rooflow._types import Array
from rooflow.plots.labels import labelled
from rooflow.stats.intervals import garwood_edges

# Petroff's ten colours (arXiv:2107.02270), which readers with a colour-vision deficiency can tell apart.
COLORS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)
BLUE, ORANGE, RED, GREY = COLORS[:4]
GREEN, YELLOW = "#3cb44b", "#ffdf3f"  # the 1 and 2 sigma bands
POINTS: dict[str, Any] = {"fmt": "o", "color": "black", "markersize": 4, "elinewidth": 1, "zorder": 5}
DASHES = ("-", "--", "-.", ":")


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of one of several curves, which differ in black and white too."""
    return {"color": COLORS[index % len(COLORS)], "linestyle": DASHES[index % len(DASHES)]}


def marker_line(ax: Axes, x: float, label: str) -> None:
    """A vertical line that stops below the legend."""
    ax.axvline(x, ymax=0.76, label=label, color="black", linewidth=1.4)


def count_errors(counts: Array, variances: Array | None) -> Array:
    """Error bars below and above: central Poisson intervals, or the errors of sums of weights."""
    if variances is not None:
        return np.sqrt([variances, variances])
    counts = np.maximum(counts, 0)
    return np.abs(np.array(garwood_edges(counts)) - counts)


def data_points(
    ax: Axes, edges: Array, counts: Array, variances: Array | None = None, scale: Any = 1.0
) -> None:
    """Counts with their error bars."""
    import mplhep

    errors = count_errors(np.round(counts), variances) * scale
    style = {key: value for key, value in POINTS.items() if key != "fmt"} | {"marker": "o"}
    mplhep.histplot(
        counts * scale,
        edges,
        yerr=errors,
        histtype="errorbar",
        label=labelled("Data"),
        ax=ax,
        flow="none",
        **style,
    )
