"""Pieces that several figures are made of, and the checks on what they are given."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import COLORS, POINTS, plain
from rooflow.stats import neyman_interval

T = TypeVar("T")

DASHES = ("-", "--", "-.", ":")
_GREEK = {"mu": "μ", "rho": "\N{GREEK SMALL LETTER RHO}", "tau": "τ", "theta": "θ", "lambda": "λ"}


def symbol(name: str) -> str:
    """A parameter's name for an axis, with the letter in place of a name such as ``mu``."""
    return _GREEK.get(name) or plain(name)


def short(name: str, length: int) -> str:
    """A user's name, without its middle if it is longer than ``length``."""
    return plain(name if len(name) <= length else f"{name[: (length - 1) // 2]}…{name[-(length // 2) :]}")


def percent(fraction: float) -> str:
    """A level such as 95% or 68.3%, with the digits that tell it from 100%."""
    return f"{100 * fraction:.{max(3, 1 - int(np.log10(max(1 - fraction, 1e-12))))}g}%"


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of one of several curves, which differ in black and white too."""
    return {"color": COLORS[index % len(COLORS)], "linestyle": DASHES[index % len(DASHES)]}


def require(given: Any, *kinds: type) -> None:
    """Refuse what is not of one of the classes."""
    if not isinstance(given, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ModelError(
            f"this figure draws a {wanted}, not a {type(given).__name__}; pass the result itself"
        )


def named(given: T | Mapping[str, T], kind: type[T]) -> dict[str | None, T]:
    """One result, or several under their names in the legend."""
    results: dict[str | None, Any] = (
        {plain(name): one for name, one in given.items()} if isinstance(given, Mapping) else {None: given}
    )
    for one in results.values() or [given]:
        require(one, kind)
    return results


def headroom(ax: Axes, share: float, *, top: float | None = None) -> None:
    """Raise the vertical axis until that share of it is free above ``top``, for the legend."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array([ax.get_ylim()[0], ax.get_ylim()[1] if top is None else top]))
    ax.set_ylim(top=scale.inverted().transform(np.array([low + (high - low) / (1 - share)]))[0])


def marker_line(ax: Axes, x: float, label: str, height: float = 0.68, **style: Any) -> Line2D:
    """A vertical line that stops below the legend."""
    return ax.axvline(x, ymax=height, label=label, **{"color": "black", "linewidth": 1.4, **style})


def data_points(
    ax: Axes, edges: Array, counts: Array, variances: Array | None = None, scale: Any = 1.0
) -> None:
    """Counts with their central Poisson intervals, or sums of weights with their errors."""
    import mplhep

    if variances is None:
        interval = neyman_interval(np.round(counts))
        errors = np.abs(np.array([interval.lower, interval.upper]) - np.round(counts))
    else:
        errors = np.sqrt([variances, variances])
    style = {key: value for key, value in POINTS.items() if key != "fmt"}
    mplhep.histplot(
        counts * scale,
        edges,
        yerr=errors * scale,
        histtype="errorbar",
        marker="o",
        label="Data",
        ax=ax,
        flow="none",
        **style,
    )
