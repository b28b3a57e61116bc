"""Stacked yields with the data and their ratio."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from rooflow import _arguments as check
from rooflow.plots.canvas import figure_of, stacked, styled
from rooflow.plots.labels import plain, shortened
from rooflow.plots.marks import COLORS, POINTS, RED, count_errors
from rooflow.plots.result_checks import require
from rooflow.results.yields import Region, Stage, Yields

_BACKGROUND_COLORS = tuple(color for color in COLORS if color != RED)
_SIGNAL_COLORS = (RED, "#f781bf", "#6b0f1a")
_BAND: dict[str, Any] = {"fill": False, "hatch": "////", "edgecolor": "0.3", "linewidth": 0}
_UNKNOWN: dict[str, Any] = _BAND | {"hatch": "xx", "edgecolor": "0.7", "label": "No finite error"}


@styled()
def yields(
    result: Yields,
    channels: str | Sequence[str] | None = None,
    *,
    stage: Stage | None = None,
    log: bool = False,
    ax: Sequence[Axes] | None = None,
) -> Figure:
    """Draw the stacked samples of each channel with the data, above their ratio.

    Parameters
    ----------
    stage
        ``"prefit"`` or ``"postfit"``; by default the latter, if there was a fit.
    ax
        A main and a lower panel for each channel.
    """
    require(result, Yields)
    check.flag("log", log)
    regions = result.channels
    if channels is not None:
        regions = tuple(result.channel(name) for name in check.names("channels", channels))
        if not regions:
            raise check.refused("channels", channels, "at least one name, or leave it out for all")
    shown = result.last_stage if stage is None else stage
    layers, panels = _layers(result), stacked(len(regions), ax)
    for region, (main, low) in zip(regions, panels, strict=True):
        _draw(result, region, shown, layers, main, low, log)
    return figure_of(panels[0][0])


def _layers(result: Yields) -> list[tuple[str, list[str], str]]:
    """The label, samples and colour of each layer from the bottom, the same in all channels and stages."""
    names = dict.fromkeys(sample for region in result.channels for sample in region.samples)
    by_size = sorted(names, key=lambda name: -result.total(name, stage="prefit").value)
    layers = []
    for kind, colors in (("backgrounds", _BACKGROUND_COLORS), ("signals", _SIGNAL_COLORS)):
        own = [name for name in by_size if (name in result.signals) == (kind == "signals")]
        groups = [(shortened(name, 24), [name]) for name in own]
        if len(own) > len(colors):
            rest = own[len(colors) - 1 :]
            groups[len(colors) - 1 :] = [(f"{len(rest)} other {kind}", rest)]
        layers += [(*group, color) for group, color in zip(groups, colors, strict=False)][::-1]
    return layers


def _draw(
    result: Yields,
    region: Region,
    stage: Stage,
    layers: list[tuple[str, list[str], str]],
    main: Axes,
    low: Axes,
    log: bool,
) -> None:
    edges = np.arange(region.bins + 1) - 0.5 if region.edges is None else region.edges
    # Negative yields hang below the axis, where they hide nothing.
    above, below = np.zeros(region.bins), np.zeros(region.bins)
    for label, samples, color in layers:
        if set(samples) & set(region.samples):
            values = result.bins(region.name, samples, stage=stage).value
            base = np.where(values < 0, below, above)
            main.stairs(base + values, edges, baseline=base, fill=True, color=color, label=label)
            above, below = above + np.maximum(values, 0), below + np.minimum(values, 0)
    total, error = result.bins(region.name, stage=stage)
    has_error = np.isfinite(error)
    error, scale = np.where(has_error, error, 0), np.where(total > 0, total, np.nan)
    main.stairs(total, edges, baseline=None, color="black", linewidth=0.8)
    main.stairs(total + error, edges, baseline=total - error, label="Uncertainty", **_BAND)
    relative = np.nan_to_num(error / scale)
    low.stairs(1 + relative, edges, baseline=1 - relative, **_BAND)
    low.axhline(1, color="black", linewidth=0.8)
    if not has_error.all():
        for panel in (main, low):
            panel.stairs(np.where(has_error, 0, 1), edges, transform=panel.get_xaxis_transform(), **_UNKNOWN)
    top, spread = np.maximum(above, total + error).max(), relative.max()
    if region.observed is None:
        low.text(0.02, 0.92, "blind, or no data", transform=low.transAxes, va="top", fontsize=10)
    else:
        centres, bars = (edges[1:] + edges[:-1]) / 2, count_errors(region.observed, region.variances)
        shown = np.where(log & (region.observed <= 0), np.nan, region.observed)
        main.errorbar(centres, shown, bars, label="Data", **POINTS)
        low.errorbar(centres, region.observed / scale, bars / scale, **POINTS)
        top = max(top, (region.observed + bars[1]).max())
        spread = max(spread, np.nan_to_num(np.abs(region.observed / scale - 1)).max())

    handles, labels = main.get_legend_handles_labels()
    main.legend(
        handles[::-1],
        labels[::-1],
        loc="upper right",
        ncols=2,
        fontsize=8.5,
        columnspacing=1,
        labelspacing=0.3,
    )
    free = 0.92 - 0.05 * -(-len(labels) // 2)  # the part of the height that the legend leaves
    if log and total.max() > 0:
        bottom = max(total[total > 0].min() / 30, total.max() * 1e-9)
        main.set(yscale="log", ylim=(bottom, bottom * (top / bottom) ** (1 / free)))
    else:
        main.set_ylim(1.1 * below.min(), (top - below.min()) / free + below.min() or 1)
    reach = max(1.35 * spread, 0.02)
    low.set(xlim=(edges[0], edges[-1]), ylim=(max(1 - reach, 0), min(1 + reach, 3.5)))
    low.set_ylabel("Data / model", loc="center", fontsize=11)
    low.set_xlabel("Bin" if region.edges is None else plain(region.observable or ""))
    if region.edges is None:
        low.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        low.xaxis.set_minor_locator(NullLocator())
    main.set_ylabel("Events / bin")
    main.set_title(shortened(region.name, 40), loc="left")
    main.set_title(stage.replace("fit", "-fit"), loc="right", color="0.35")
