"""Figures with a row for each of many named things."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from rooflow import _arguments as check
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, plain


def shortened(name: str, length: int = 48) -> str:
    """A user's name for a label. A long one loses its middle, since its ends tell it from others."""
    half = length // 2
    return plain(name if len(name) <= length else f"{name[: half - 1]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}")


def label_width(names: Sequence[str], points: float) -> float:
    """About how many inches the longest of the shortened names takes."""
    return max(len(shortened(name)) for name in names) * 0.62 * points / 72


def name_rows(ax: Axes, names: Sequence[str], points: float = 10, slots: int = 0) -> Axes:
    """Label the rows 0, 1, ... from the top, and shade every other one."""
    ax.set_yticks(range(len(names)), [shortened(name) for name in names])
    ax.yaxis.set_minor_locator(NullLocator())
    ax.tick_params(axis="y", length=0, labelsize=points)
    ax.set_ylim(max(len(names), slots) - 0.5, -0.5)
    ax.barh(
        range(1, len(names), 2),
        1,
        1,
        color="black",
        alpha=0.04,
        transform=ax.get_yaxis_transform(),
        zorder=0.5,
    )
    return ax


def row_axes(ax: Axes | None, names: Sequence[str], *, margin: float = 1.2, width: float = 5) -> Axes:
    """Axes with a row for each name. A new figure grows with their number and length."""
    if not names:
        raise ModelError("the result has no rows, so there is nothing to draw")
    return name_rows(axes(ax, (width + label_width(names, 10), margin + 0.28 * max(len(names), 4))), names)


def check_top(top: int | None) -> int | None:
    return None if top is None else check.whole_number("top", top, 1)
