"""Figures that take a fit apart."""

import re
from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, figure_of, side_by_side, styled
from rooflow.plots.labels import shortened, symbol
from rooflow.plots.marks import BLUE, GREEN, GREY, ORANGE, POINTS, YELLOW
from rooflow.plots.named_rows import label_width, name_rows, row_axes, row_note
from rooflow.plots.result_checks import check_top, require
from rooflow.results import Breakdown, Compatibility, Fit, Impacts, Pulls, rounding
from rooflow.results.nuisances import Pull
from rooflow.results.rounding import pair

_PULL = r"$(\hat\theta - \theta_0)\,/\,\Delta\theta$"
_SMALL_POINTS: dict[str, Any] = POINTS | {"markersize": 3}
_ROWS_IN_COLUMN = 60
_LABELLED = 80  # the most parameters whose names fit on a matrix
_NUMBERED = 25
_MC_STATISTICS = re.compile(r"^(gamma_stat_|prop_bin|staterror)|(?i:stat).*\[\d+\]$")


@styled()
def pulls(
    result: Pulls,
    names: str | Sequence[str] | None = None,
    *,
    without: str | Sequence[str] | None = None,
    mc_stats: Literal["apart", "hidden", "only"] = "apart",
    top: int | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the pull and post-fit error of each constrained parameter, in several columns if they are many.

    Both are in units of the parameter's pre-fit error.

    Parameters
    ----------
    result
        What `rooflow.pulls` returned.
    names
        Names or globs of the parameters to draw; by default all.
    without
        Names or globs of the parameters to leave out.
    mc_stats
        Whether the parameters of MC statistics come after the others (``"apart"``), are left out
        (``"hidden"``), or are drawn alone (``"only"``). They are known by the names that rooflow, pyhf,
        HistFactory and Combine give them.
    top
        How many parameters to keep, of those that the fit moves or narrows most; by default all.
    ax
        The matplotlib axes to draw into, in one column. By default a new figure is made.

    Returns
    -------
    Figure
        The figure, with a panel for each column.

    Examples
    --------
    >>> import rooflow as rf
    >>> figure = rf.plots.pulls(rf.pulls(rf.on_off(on=57, off=447, tau=10)))
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['b']
    """
    require(result, Pulls)
    shown, top = _chosen_pulls(result, names, without, mc_stats), check_top(top)
    if top:
        shown = sorted(shown, key=lambda p: -np.nanmax([abs(p.pull or 0), 1 - (p.constraint or 1)]))[:top]
    others = [p for p in shown if not _MC_STATISTICS.search(p.name)]
    statistics = [p for p in shown if _MC_STATISTICS.search(p.name)]
    if ax is not None or len(shown) <= _ROWS_IN_COLUMN:
        columns = [others + statistics]
        panels = [row_axes(ax, [p.name for p in columns[0]])]
        if others and statistics:
            panels[0].axhline(len(others) - 0.5, color="black", linewidth=1)
            middle = len(others) + (len(statistics) - 1) / 2
            place = panels[0].get_yaxis_transform()
            panels[0].text(1.01, middle, "MC stat.", transform=place, rotation=270, va="center", size=9)
    else:
        kinds = [own for own in (others, statistics) if own]
        rows = max(ceil(len(own) / min(ceil(len(own) / _ROWS_IN_COLUMN), 3)) for own in kinds)
        columns = [own[first : first + rows] for own in kinds for first in range(0, len(own), rows)]
        inches = sum(2.2 + label_width([p.name for p in column], 7.5) for column in columns)
        panels = side_by_side(len(columns), (inches, 1.2 + 0.15 * rows))
        for panel, column in zip(panels, columns, strict=True):
            name_rows(panel, [p.name for p in column], 7.5, rows)
            panel.set_title("MC statistics" if column[0] in statistics else "", size=10)
    reach = max(max(abs(p.pull or 0) for p in shown) + 1, 2.5)
    for panel, column in zip(panels, columns, strict=True):
        pull, down, up, width = np.array(
            [(p.pull, p.error_down, p.error_up, p.prefit_error) for p in column]
        ).T
        panel.axvspan(-2, 2, color=YELLOW, alpha=0.55, linewidth=0, zorder=0)
        panel.axvspan(-1, 1, color=GREEN, alpha=0.55, linewidth=0, zorder=0)
        panel.axvline(0, color="black", linewidth=0.6, linestyle=":")
        bars = np.minimum(np.abs([down, up]) / width, 2 * reach)
        panel.errorbar(pull, range(len(column)), xerr=bars, **_SMALL_POINTS)
        panel.set_xlim(-reach, reach)
        panel.set_xlabel(_PULL)
    return figure_of(panels[0])


def _chosen_pulls(result: Pulls, names: object, without: object, mc_stats: str) -> list[Pull]:
    shown, known = [p for p in result.parameters if p.pull is not None], [p.name for p in result.parameters]
    if not shown:
        raise ModelError("no floating parameter has a constraint, so there are no pulls to draw")
    if names is not None:
        constrained = {p.name: p for p in shown}
        wanted = matching("constrained parameter", check.names("names", names), constrained)
        shown = [constrained[name] for name in wanted]
    if without is not None:
        unwanted = set(matching("parameter", check.names("without", without), known))
        shown = [p for p in shown if p.name not in unwanted]
    if check.choice("mc_stats", mc_stats, ("apart", "hidden", "only")) != "apart":
        shown = [p for p in shown if bool(_MC_STATISTICS.search(p.name)) == (mc_stats == "only")]
    if not shown:
        raise ModelError("names, without and mc_stats leave no pull to draw; choose more parameters")
    return shown


@styled()
def impacts(result: Impacts, *, top: int | None = 20, ax: Axes | None = None) -> Axes:
    """Draw the ranking of the nuisance parameters by how far they shift the POI.

    The shifts are bars on the upper scale, open for the pre-fit errors and filled for the post-fit ones.
    The pulls are points on the lower scale.

    Parameters
    ----------
    result
        What `rooflow.impacts` returned.
    top
        How many of the leading parameters to draw, or None for all.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes of the pulls. The bars are in a twin of them.

    Examples
    --------
    >>> import rooflow as rf
    >>> ax = rf.plots.impacts(rf.impacts(rf.on_off(on=57, off=447, tau=10), workers=1))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['b']
    """
    require(result, Impacts)
    shown = result.parameters[: check_top(top)]
    ax = row_axes(ax, [p.name for p in shown], margin=2.0)
    bars, rows = ax.twiny(), np.arange(len(shown))
    shifts = np.array([(p.prefit_up, p.prefit_down, p.postfit_up, p.postfit_down) for p in shown], float)
    labels = (
        f"{stage}-fit {sign}1\N{GREEK SMALL LETTER SIGMA}"
        for stage in ("Pre", "Post")
        for sign in "+\N{MINUS SIGN}"
    )
    for index, (shift, label) in enumerate(zip(np.nan_to_num(shifts).T, labels, strict=True)):
        color = (BLUE, ORANGE)[index % 2]
        style: dict[str, Any] = (
            {"fill": False, "edgecolor": color}
            if index < 2
            else {"color": color, "alpha": 0.7, "linewidth": 0}
        )
        bars.barh(rows, shift, 0.72, label=label, **style)
    reach = 1.12 * np.nan_to_num(np.abs(shifts)).max() or 1.0
    bars.set_xlim(-reach, reach)
    bars.xaxis.set_major_locator(MaxNLocator(6, symmetric=True))
    bars.set_xlabel(f"Shift of {symbol(result.poi)} = {_rounded(result.best, result.error)}")
    bars.tick_params(direction="in")

    pull, constraint = np.array([(p.pull, p.constraint) for p in shown], float).T
    ax.errorbar(pull, rows, xerr=constraint, label="Pull", **POINTS)
    for row, p in enumerate(shown):
        if p.pull is None:
            row_note(ax, 0.99, row, f"free: {_rounded(p.value, p.error)}", size=8)
    for sigma in (-1, 0, 1):
        ax.axvline(sigma, color="black", linewidth=0.6, linestyle="--" if sigma else "-")
    span = max(np.nan_to_num(np.abs(pull) + constraint).max() + 0.2, 2.2)
    ax.set(xlim=(-span, span), xlabel=_PULL, zorder=bars.get_zorder() + 1, facecolor="none")
    ax.tick_params(which="both", top=False)
    handles = [*bars.get_legend_handles_labels()[0], *ax.get_legend_handles_labels()[0]]
    below = ax.transAxes + ScaledTranslation(0, -0.55, figure_of(ax).dpi_scale_trans)
    ax.legend(
        handles=handles, loc="upper right", bbox_to_anchor=(1, 0), bbox_transform=below, ncols=3, fontsize=9
    )
    return ax


@styled()
def correlations(result: Fit, *, top: int | None = 20, ax: Axes | None = None) -> Axes:
    """Draw the correlation matrix of the floating parameters of a fit.

    Parameters
    ----------
    result
        What `rooflow.fit` returned.
    top
        How many parameters to draw, or None for all. Those with the strongest correlation to any other
        are kept.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes of the matrix.

    Examples
    --------
    >>> import rooflow as rf
    >>> ax = rf.plots.correlations(rf.fit(rf.on_off(on=57, off=447, tau=10)))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['s', 'b']
    """
    require(result, Fit)
    if not (floating := list(result.errors)):
        raise ModelError("no parameter floats, so there are no correlations to draw")
    strongest = result.covariance_parts.strongest_correlations()
    kept = np.sort(np.argsort(-strongest, kind="stable")[: check_top(top)])
    names = [floating[place] for place in kept]
    matrix = result.subset(*names).correlation().to_numpy()
    points = 9 if len(names) <= 40 else 6
    side = float(np.clip(0.36 * len(names), 2.5, 9))
    side += label_width(names, points) if len(names) <= _LABELLED else 0.5
    ax = axes(ax, (side + 1.2, side + 0.4))
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none", aspect="auto")
    figure_of(ax).colorbar(image, ax=ax, aspect=35).set_label("Correlation", loc="center")
    ax.minorticks_off()
    if len(names) <= _LABELLED:
        labels = [shortened(name) for name in names]
        ax.set_xticks(range(len(names)), labels, rotation=90)
        ax.set_yticks(range(len(names)), labels)
        ax.tick_params(length=0, labelsize=points)
    else:
        ax.set(xlabel="Parameter number", ylabel="Parameter number")
    if len(names) <= _NUMBERED:
        for row, column in np.argwhere(np.abs(matrix - np.eye(len(names))) >= 0.05):
            value = matrix[row, column]
            color = "white" if abs(value) > 0.6 else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=color)
    if len(names) < len(floating):
        ax.set_title(f"The {len(names)} most correlated of {len(floating)} parameters", loc="right")
    return ax


@styled()
def breakdown(result: Breakdown, *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each part of the POI's uncertainty, from its downward to its upward error.

    Parameters
    ----------
    result
        What `rooflow.breakdown` returned.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> parts = rf.breakdown(rf.on_off(on=57, off=447, tau=10), workers=1)
    >>> rf.plots.breakdown(parts).get_xlabel()
    'Uncertainty of s = 12.3'
    """
    require(result, Breakdown)
    parts = result.components
    ax = row_axes(ax, [part.name for part in parts])
    down, up = np.array([(part.down, part.up) for part in parts]).T
    ax.barh(range(len(parts)), up - down, 0.65, left=down, color=[GREY, BLUE, *[ORANGE] * (len(parts) - 2)])
    for row, part in enumerate(parts):
        row_note(ax, 0.985, row, pair(part.down, part.up))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_xlim(1.15 * down.min(), up.max() + 0.55 * (up.max() - down.min()))
    ax.set_xlabel(f"Uncertainty of {symbol(result.poi)} = {result.best:.3g}")
    return ax


@styled()
def compatibility(result: Compatibility, *, ax: Axes | None = None) -> Axes:
    """Draw the POI that each channel measures, over the error band of the common fit.

    Parameters
    ----------
    result
        What `rooflow.compatibility` returned.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> a, b = (rf.Channel([count], signal=[20], backgrounds={"top": [50]}) for count in (60, 80))
    >>> rf.plots.compatibility(rf.compatibility(rf.templates({"a": a, "b": b}))).get_title("left")
    'Combined: 1'
    """
    require(result, Compatibility)
    ax, common = row_axes(ax, [s.name for s in result.channels], margin=1.5, width=6.5), result.combined
    values, *bars = np.array([(s.value, s.error_down, s.error_up) for s in result.channels], float).T
    ends = common.value + (common.error_down or 0), common.value + (common.error_up or 0)
    ax.axvspan(*ends, color=GREEN, alpha=0.45, linewidth=0)
    ax.axvline(common.value, color="black", linewidth=1)
    ax.errorbar(values, range(len(values)), xerr=np.abs(bars), **POINTS)
    # A control region's error can be thousands of times the others', and must not set the scale.
    widths = np.nan_to_num(bars[1] - bars[0], nan=np.inf)
    telling = widths <= 10 * widths.min()
    shown = [*ends, *values[telling], *(values + bars[0])[telling], *(values + bars[1])[telling]]
    low, high = np.nanmin(shown), np.nanmax(shown)
    ax.set(xlim=(low - 0.08 * (high - low), high + 0.08 * (high - low)), xlabel=symbol(result.poi))
    for row, s in enumerate(result.channels):
        row_note(ax, 1.02, row, f"{s.value:.3g} {pair(s.error_down, s.error_up)}", align="left")
    ax.set_title(f"Combined: {common.value:.3g}", loc="left")
    ax.set_title(f"p = {result.p_value:.2g}", loc="right")
    return ax


def _rounded(value: float, error: float) -> str:
    return rounding.figure(value, error).replace("+-", "±")
