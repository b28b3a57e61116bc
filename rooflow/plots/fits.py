"""Observed and fitted counts, with pulls."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rooflow import _arguments as check
from rooflow.plots.canvas import figure_of, headroom, stacked, styled
from rooflow.plots.fit_panels import count_axis, data_first, pull_panel
from rooflow.plots.labels import axis_label, labelled, shortened
from rooflow.plots.marks import BLUE, data_points
from rooflow.plots.result_checks import require
from rooflow.results import GoodnessOfFit

_MAX_NAMED_CHANNELS = 40


@styled()
def goodness(
    result: GoodnessOfFit, channel: str | None = None, *, log: bool = False, ax: Sequence[Axes] | None = None
) -> Figure:
    """Draw the observed and the fitted counts above their pulls, with the deviance and its p-value.

    Parameters
    ----------
    result
        What `rooflow.goodness_of_fit` returned.
    channel
        The channel to draw. By default all stand side by side. The p-value is always that of all.
    log
        Whether the scale of the counts is logarithmic.
    ax
        Two matplotlib axes, for the counts and for the pulls. By default a new figure is made.

    Returns
    -------
    Figure
        The figure that holds the panels.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting([31, 18, 14], signal=[1, 2, 4], backgrounds=[30, 20, 10])
    >>> rf.plots.goodness(rf.goodness_of_fit(model, toys=0)).axes[0].get_ylabel()
    'Events per bin'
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
    data_points(main, edges, np.where(log & (observed <= 0), np.nan, observed), variances)
    main.stairs(expected, edges, color=BLUE, linewidth=1.8, baseline=None, label="Fit")
    main.set_ylabel("Events per bin")
    count_axis(main, observed, expected, log=log)
    headroom(main, 0.2)
    pull_panel(main, low, edges, pulls)
    if len(sizes) > 1:
        _name_channels(main, low, sizes)
    elif not has_edges:
        low.set_xlabel(f"Bin of {labelled(sizes[0][0])}")
        low.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        low.set_xlabel(axis_label(rows[0].observable or ""))
    if not has_edges:
        for panel in (main, low):
            panel.tick_params(axis="x", which="minor", length=0)
    p_value = f"$p$ {'<' if result.deviance_is_bound else '='} {result.deviance_p_value:.2g}"
    outcome = f"Deviance / ndf = {result.deviance:.1f} / {result.ndf}\n{p_value}" + " (toys)" * bool(
        result.toys
    )
    main.legend(
        *data_first(main), loc="upper right", title=outcome, title_fontsize=10, alignment="left", ncols=2
    )
    return figure_of(main)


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
