"""The horizontal axis of a channel."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from rooflow._types import Array
from rooflow.plots.labels import quantity_and_unit, with_unit


def edges_or_numbers(edges: Array | None, bins: int) -> Array:
    """A channel's edges, or else edges around the numbers of its bins."""
    return np.linspace(-0.5, bins - 0.5, bins + 1) if edges is None else edges


def bin_axis(ax: Axes, edges: Array | None, title: str, observable: str | None = None) -> None:
    """Give the axis its title. Without edges it counts bins, and so has no unit."""
    quantity, unit = quantity_and_unit(title, observable)
    if edges is not None:
        ax.set_xlabel(with_unit(quantity, unit))
        return
    ax.set_xlabel(f"Bin of {quantity}" if title else "Bin")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.xaxis.set_minor_locator(NullLocator())
