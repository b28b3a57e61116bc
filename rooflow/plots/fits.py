"""Fits over their data, with pulls."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import figure_of, headroom, stacked, styled
from rooflow.plots.labels import plain, shortened
from rooflow.plots.marks import BLUE, data_points, line_style
from rooflow.plots.result_checks import require
from rooflow.results import GoodnessOfFit, Projection

MAX_PANELS = 30
_MAX_NAMED_CHANNELS = 40


@styled()
def fit(result: Projection, *, log: bool = False, ax: Sequence[Axes] | None = None) -> Figure:
    """A parametric fit with its components, data and pulls, for each panel of a `projection`.

    ``ax`` holds two axes for each panel. Bins of unequal width are scaled to the narrowest.
    """
    require(result, Projection)
    check.flag("log", log)
    if len(result.panels) > MAX_PANELS:
        raise ModelError(
            f"{len(result.panels)} panels are more than the {MAX_PANELS} that fit a figure; draw some at a "
            "time, with dataclasses.replace(result, panels=result.panels[:6])"
        )
    pairs = stacked(len(result.panels), ax)
    for panel, (main, low) in zip(result.panels, pairs, strict=True):
        widths = np.diff(panel.edges)
        width, unit = widths.min(), plain(panel.unit)
        data_points(main, panel.edges, panel.observed, panel.variances, width / widths)
        main.plot(panel.x, width * panel.curve, color=BLUE, label="Fit")
        for index, (name, curve) in enumerate(panel.components.items()):
            style = {**line_style(index + 1), "linestyle": line_style(index % 3 + 1)["linestyle"]}
            main.plot(panel.x, width * curve, linewidth=1.5, label=plain(name), **style)
        main.set_ylabel(f"Events / {width:.3g} {unit}".strip())
        low.set_xlabel(plain(panel.observable) + (f" [{unit}]" if unit else ""))
        _finish(main, low, panel.edges, panel.expected * width / widths, panel.pulls, log=log)
        main.legend(*_data_first(main), loc="upper right", title=panel.category and plain(panel.category))
    return figure_of(pairs[0][0])


@styled()
def goodness(
    result: GoodnessOfFit, channel: str | None = None, *, log: bool = False, ax: Sequence[Axes] | None = None
) -> Figure:
    """The observed and fitted counts of all channels side by side, or of one, with the test's outcome.

    ``ax`` is two axes.
    """
    require(result, GoodnessOfFit)
    check.flag("log", log)
    rows = [row for row in result.residuals if row.bin is not None]
    if channel is not None:
        check.choice("channel", channel, dict.fromkeys(row.name for row in rows))
        rows = [row for row in rows if row.name == channel]
    ((main, low),) = stacked(ax=ax)
    observed, expected, pulls = np.array([(row.observed, row.expected, row.pull) for row in rows]).T
    sizes = [(name, len(list(group))) for name, group in groupby(row.name for row in rows)]
    has_edges = len(sizes) == 1 and rows[0].low is not None
    edges: Any = (
        np.array([rows[0].low, *(row.high for row in rows)]) if has_edges else np.arange(len(rows) + 1) - 0.5
    )
    variances = None
    if any(row.width for row in rows):  # Gaussian readings are no counts
        variances = np.array([abs(row.observed) if row.width is None else row.width**2 for row in rows])
    data_points(main, edges, observed, variances)
    main.stairs(expected, edges, color=BLUE, linewidth=1.8, baseline=None, label="Fit")
    main.set_ylabel("Events per bin")
    _finish(main, low, edges, expected, pulls, log=log)
    if len(sizes) > 1:
        _name_channels(main, low, sizes)
    elif not has_edges:
        low.set_xlabel(f"Bin of {plain(sizes[0][0])}")
        low.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        low.set_xlabel(plain(rows[0].observable))
    if not has_edges:
        for panel in (main, low):
            panel.tick_params(axis="x", which="minor", length=0)
    p_value = f"$p$ {'<' if result.deviance_is_bound else '='} {result.deviance_p_value:.2g}"
    outcome = f"Deviance / ndf = {result.deviance:.1f} / {result.ndf}\n{p_value}" + " (toys)" * bool(
        result.toys
    )
    main.legend(
        *_data_first(main), loc="upper right", title=outcome, title_fontsize=10, alignment="left", ncols=2
    )
    return figure_of(main)


def _data_first(ax: Axes) -> tuple[Any, Any]:
    handles, labels = ax.get_legend_handles_labels()
    return [handles[-1], *handles[:-1]], [labels[-1], *labels[:-1]]  # error bars are listed last


def _finish(main: Axes, low: Axes, edges: Array, expected: Array, pulls: Array, *, log: bool) -> None:
    """Set the ranges, and fill the lower panel."""
    if log:
        main.set_yscale("log")
        main.set_ylim(bottom=max(expected.min(), 1e-6 * expected.max()) / 5)
    else:
        main.set_ylim(bottom=min(0, main.dataLim.y0))
    headroom(main, 0.2)
    reach = max(3.4, 1.15 * np.abs(pulls[np.isfinite(pulls)]).max(initial=0))
    low.stairs(np.clip(pulls, -reach, reach), edges, fill=True, color=BLUE, alpha=0.7)
    low.axhline(0, color="black", linewidth=0.8)
    for height in (-2, 2):
        low.axhline(height, color="grey", linewidth=0.8, linestyle=":")
    low.set_ylabel("Pull")
    low.set_ylim(-reach, reach)
    low.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, integer=True, steps=[1, 2, 5, 10]))
    for panel in (main, low):
        panel.set_xlim(edges[0], edges[-1])


def _name_channels(main: Axes, low: Axes, sizes: list[tuple[str, int]]) -> None:
    if len(sizes) > _MAX_NAMED_CHANNELS:
        low.set_xlabel(f"Bin, through {len(sizes)} channels")
        return
    borders = np.cumsum([0, *(size for _, size in sizes)]) - 0.5
    for border in borders[1:-1]:
        main.axvline(border, ymax=0.78, color="grey", linewidth=0.6)
        low.axvline(border, color="grey", linewidth=0.6)
    is_crowded = any(len(name) > 55 * size / borders[-1] for name, size in sizes)
    slant = {"rotation": 90 if len(sizes) > 12 else 50, "ha": "right", "rotation_mode": "anchor"}
    style: dict[str, Any] = (
        {**slant, "fontsize": 8, "va": "center" if len(sizes) > 12 else "top"} if is_crowded else {}
    )
    low.set_xticks((borders[1:] + borders[:-1]) / 2, [shortened(name, 30) for name, _ in sizes], **style)
    for panel in (main, low):
        panel.tick_params(axis="x", length=0)
