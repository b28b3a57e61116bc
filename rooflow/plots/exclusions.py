"""Figures of a search: CLs, the signals, and limits along a line."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, headroom, styled
from rooflow.plots.grid_points import (
    ByPoint,
    at_points,
    expected_band,
    grid_points,
    nominal_strengths,
    relative_uncertainties,
    title_of_slice,
)
from rooflow.plots.labels import axis_label, labelled, percent, shortened, symbol, with_unit
from rooflow.plots.marks import GREEN, GREY, RED, YELLOW, data_points, line_style
from rooflow.plots.result_checks import require
from rooflow.plots.style import current_style
from rooflow.plots.wording import tex
from rooflow.results import CLsScan, Grid, Limit

_CLS = r"$\mathrm{CL}_\mathrm{s}$"


def _banded(ax: Axes, x: Array, observed: Array, band: Array, **points: Any) -> None:
    if np.isfinite(observed).any():
        ax.plot(x, observed, color="black", label="Observed", zorder=2.2, markersize=4, **points)
    ax.plot(x, band[2], color="black", linestyle="--", linewidth=1.3, label="Expected")
    ax.fill_between(x, band[1], band[3], color=GREEN, linewidth=0, label=r"Expected $\pm1\sigma$", zorder=1.1)
    ax.fill_between(x, band[0], band[4], color=YELLOW, linewidth=0, label=r"Expected $\pm2\sigma$")
    ax.margins(x=0)


@styled()
def cls(result: CLsScan | Limit, *, cl: float | None = None, ax: Axes | None = None) -> Axes:
    """Draw the observed and expected CLs against the POI, with the bands at one and two sigma.

    Parameters
    ----------
    result
        What `Asymptotic.scan` returned, or a CLs limit, of which the tested points are drawn.
    cl
        The confidence level, for a line at CLs = 1 - ``cl``. By default it is the limit's own, or 95%.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> tested = rf.Asymptotic(rf.on_off(on=57, off=447, tau=10)).scan([10, 20, 30])
    >>> rf.plots.cls(tested).get_xlabel()
    's'
    """
    require(result, CLsScan, Limit)
    tested = result.scan if isinstance(result, Limit) else result
    if tested is None:
        raise ModelError(f"a {result.method} limit has no CLs; draw its scan or its posterior")
    own_level = result.cl if isinstance(result, Limit) else 0.95
    cl = own_level if cl is None else check.fraction("cl", cl)
    ax, frame = axes(ax), tested.to_pandas()
    x, observed = frame["value"].to_numpy(), frame["observed"].to_numpy()
    _banded(ax, x, observed, expected_band(frame, "expected"), marker="o" if len(x) < 20 else None)
    if "observed_error" in frame:
        ax.errorbar(x, observed, frame["observed_error"].to_numpy(float), fmt="none", color="black")
    ax.axhline(1 - cl, color=RED, linewidth=1.2, label=f"{percent(cl)} CL")
    if isinstance(result, Limit) and result.observed is not None and cl == result.cl:
        text = f"{symbol(result.poi)} < {result.observed:.4g}"
        ax.plot(result.observed, 1 - cl, "v", color=RED, markersize=7, zorder=3, label=text)
    ax.set(xlabel=axis_label(result.poi), ylabel=_CLS, ylim=(0, 1))
    ax.legend(loc="upper right")
    return ax


@styled()
def signals(
    background: Any,
    signals: Mapping[str, Any],
    *,
    observed: Any = None,
    edges: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the yields of some signals as lines over the background, on a logarithmic axis.

    Parameters
    ----------
    background
        The expected background in each bin, in events.
    signals
        A mapping from the name of each signal to its yield in each bin. The signals are not stacked.
    observed
        The observed count in each bin, to draw as points.
    edges
        The edges of the bins, one more than there are bins. By default the bins are numbered from 0.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> rf.plots.signals([30, 20], {"light": [4, 1], "heavy": [1, 3]}, observed=[28, 23]).get_yscale()
    'log'
    """
    require(signals, Mapping)
    background = check.numbers("the background", background)
    size = len(background)
    bins: Any = np.arange(size + 1) - 0.5 if edges is None else check.numbers("edges", edges, size + 1)
    if (np.diff(bins) <= 0).any():
        raise check.refused("edges", edges, "rising numbers")
    yields = {name: check.numbers(f"the signal {name!r}", one, size) for name, one in signals.items()}
    ax = axes(ax)
    ax.stairs(background, bins, fill=True, color=GREY, alpha=0.5, label="Background")
    for index, (name, one) in enumerate(yields.items()):
        look = line_style(index)
        look["color"] = current_style().colours.get(name, look["color"])
        ax.stairs(one, bins, baseline=None, linewidth=1.8, label=labelled(name), **look)
    if observed is not None:
        counts = check.numbers("observed", observed, size)
        if (counts < 0).any():
            raise check.refused("observed", observed, "counts that are not negative")
        data_points(ax, bins, counts)
    everything = np.concatenate([background, *yields.values()])
    least = max(everything[everything > 0].min(initial=1.0), 1e-3 * background[background > 0].min(initial=1))
    ax.set(yscale="log", xlabel="Bin" if edges is None else "", ylabel="Events", xlim=bins[[0, -1]])
    ax.set_ylim(bottom=least / 2)
    if edges is None:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.tick_params(axis="x", which="minor", length=0)
    headroom(ax, min(0.06 * (len(yields) // 2 + 2), 0.5))
    ax.legend(loc="upper right", ncols=2)
    return ax


@styled()
def limits(
    grid: Grid,
    x: str | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    cross_section: ByPoint | None = None,
    unit: str | None = None,
    theory: ByPoint | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the upper limit against a coordinate of a grid, on the signal strength or as a cross section.

    A grid without limits shows CLs. A failed point leaves a gap.

    Parameters
    ----------
    grid
        What `rooflow.grid` returned.
    x
        The coordinate for the horizontal axis, by default the first that varies. With ``"name"``, or if
        the grid has no coordinates, the signals stand side by side.
    where
        The values at which the other coordinates are held, by name.
    cross_section
        The cross section to which each signal is normalised: a function of ``x``, a mapping by ``x`` or by
        the signal's name, or one number. It multiplies the limits, and is drawn as the theory's curve.
    unit
        The unit of ``cross_section``, such as ``"fb"``.
    theory
        The relative uncertainty of the cross section, given in the same ways, for a band around its curve.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> import pandas as pd
    >>> table = pd.DataFrame({"mass": [300, 500], "bin_0": [12, 4]})
    >>> tested = rf.grid(rf.counting(5, signal=1, backgrounds=(5, 2)), table, limits=True, workers=1)
    >>> rf.plots.limits(tested, "mass", cross_section={300: 60, 500: 20}, unit="fb").get_ylabel()
    '95% CL limit on cross section [fb]'
    """
    require(grid, Grid)
    by_name = x == "name" or (x is None and not grid.coordinates)
    frame, names = grid_points(grid, [] if by_name else [x], where)
    name = "limit" if "limit_expected" in frame else "cls"
    if name == "cls" and not (cross_section is None and theory is None):
        raise ModelError("cross_section and theory need limits; make the grid with limits=True")
    strengths = nominal_strengths(grid, frame, required=cross_section is not None or theory is not None)
    is_relative = not np.isnan(strengths).any()
    nominal, quantity = np.ones(len(frame)), "signal strength" if is_relative else "the POI"
    if cross_section is not None:
        nominal = at_points("cross_section", cross_section, frame, names)
        check.positive_number("cross_section", nominal.min().item())
        quantity = with_unit("cross section", "" if unit is None else tex("unit", unit))
    elif unit is not None:
        raise ModelError("unit is that of cross_section; give both, or neither")
    spread = None if theory is None else relative_uncertainties(theory, frame, names)
    scale = nominal / strengths if is_relative else nominal
    ax, observed = axes(ax), scale * frame[f"{name}_observed"].to_numpy(float)
    band = scale * expected_band(frame, f"{name}_expected")
    if by_name:
        _side_by_side(ax, frame["name"].tolist(), observed, band)
        places, repeats = (np.arange(len(frame))[:, None] + [-0.5, 0.5]).ravel(), 2
    else:
        places, repeats = frame[names[0]].to_numpy(float), 1
        _banded(ax, places, observed, band, marker="o")
    if name == "cls":
        ax.axhline(1 - grid.cl, color=RED, linewidth=1.2, label=f"{100 * grid.cl:g}% CL")
    elif cross_section is not None:
        ax.plot(places, nominal.repeat(repeats), color=RED, linewidth=1.4, label="Theory")
    elif is_relative:
        ax.axhline(1, color=RED, linewidth=1.2, label="Nominal signal")
    if spread is not None:
        low, high = ((nominal * (1 + sign * spread)).repeat(repeats) for sign in (-1, 1))
        ax.fill_between(
            places, low, high, color=RED, alpha=0.3, lw=0, zorder=1.2, label=r"Theory $\pm1\sigma$"
        )
    ax.set(xlabel="Signal" if by_name else axis_label(names[0]))
    ax.set(ylabel=f"{100 * grid.cl:g}% CL limit on {quantity}" if name == "limit" else _CLS)
    ax.set_yscale("log")
    if name == "cls":
        ax.set_ylim(max(ax.get_ylim()[0], 1e-6), 1)
    headroom(ax, 0.2 if spread is None else 0.24)
    if ax.get_ylim()[1] < 2000 * ax.get_ylim()[0]:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    title_of_slice(ax, where)
    ax.legend(loc="upper center", ncols=2)
    return ax


def _side_by_side(ax: Axes, names: list[str], observed: Array, band: Array) -> None:
    places = np.arange(len(names))
    if np.isfinite(observed).any():
        ax.plot(
            places, observed, "o", color="black", markersize=4 if len(names) < 60 else 2, label="Observed"
        )
    sides = (places[:, None] + [-0.5, 0.5]).ravel()
    _banded(ax, sides, np.full(len(sides), np.nan), np.repeat(band, 2, axis=1))
    if len(names) <= 40:
        turn = 0 if len(names) * max(map(len, names)) < 50 else 90
        ax.set_xticks(places, [shortened(name, 30) for name in names], rotation=turn, fontsize=9)
        ax.tick_params(axis="x", which="minor", length=0)
