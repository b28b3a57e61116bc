"""Figures with a row for each of many named things."""

import re
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from rooflow.errors import ModelError
from rooflow.plots.canvas import axes
from rooflow.plots.labels import shortened


def label_width(names: Sequence[str], points: float) -> float:
    """About how many inches the longest of the shortened names takes."""
    printed = (re.sub(r"\\[A-Za-z]+|[{}]", "", shortened(name)) for name in names)  # without TeX's commands
    return max(map(len, printed)) * 0.62 * points / 72


def name_rows(ax: Axes, names: Sequence[str], points: float = 10, slots: int = 0) -> Axes:
    """Label the rows 0, 1, ... from the top, and shade every other one."""
    ax.set_yticks(range(len(names)), [shortened(name) for name in names])
    ax.yaxis.set_minor_locator(NullLocator())
    ax.tick_params(axis="y", length=0, labelsize=points)
    ax.set_ylim(max(len(names), slots) - 0.5, -0.5)
    odd_rows = range(1, len(names), 2)
    ax.barh(odd_rows, 1, 1, color="black", alpha=0.04, transform=ax.get_yaxis_transform(), zorder=0.5)
    return ax


def row_note(ax: Axes, x: float, row: int, text: str, *, size: float = 9, align: str = "right") -> None:
    """Write in a row, at the fraction ``x`` of the axes' width."""
    ax.text(x, row, text, transform=ax.get_yaxis_transform(), ha=align, va="center", fontsize=size)


def row_axes(ax: Axes | None, names: Sequence[str], *, margin: float = 1.2, width: float = 5) -> Axes:
    """Axes with a row for each name. A new figure grows with their number and length."""
    if not names:
        raise ModelError("the result has no rows, so there is nothing to draw")
    return name_rows(axes(ax, (width + label_width(names, 10), margin + 0.28 * max(len(names), 4))), names)
