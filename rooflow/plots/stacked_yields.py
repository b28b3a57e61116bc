"""Stacked yields with the data and their ratio."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.plots.bin_axis import bin_axis, edges_or_numbers
from rooflow.plots.canvas import figure_of, stacked, styled
from rooflow.plots.labels import quantity_and_unit, shortened
from rooflow.plots.marks import POINTS, count_errors
from rooflow.plots.region_summary import regions
from rooflow.plots.result_checks import require
from rooflow.plots.sample_stack import (
    BAND,
    Bins,
    SignalPlace,
    Stack,
    chosen_regions,
    draw_stack,
    mark_unknown_errors,
    stack_of,
)
from rooflow.results.yields import Region, Stage, Yields

_MOST_SINGLE_BINS = 3  # channels of one bin that get a panel each, which is one row of them
_ROUNDING = 1e-12  # of the fullest bin; what a shape leaves in an empty one
_CLEARED = {"facecolor": "white", "linewidth": 0, "pad": 1}  # of the band's hatching
_LINEAR_RATIO = 8  # beyond it, a linear scale would flatten the ratios near 1


@styled()
def yields(
    result: Yields,
    channels: str | Sequence[str] | None = None,
    *,
    stage: Stage | None = None,
    log: bool | None = None,
    signal: SignalPlace | None = None,
    per: float | Literal["bin"] | None = None,
    ax: Sequence[Axes] | None = None,
) -> Figure:
    """Draw the stacked samples of each channel with the data, above their ratio.

    More than three channels that all have one bin are drawn by `regions`, unless ``per`` or ``ax`` is given.

    Parameters
    ----------
    result
        What `rooflow.yields` returned.
    channels
        Names or globs; by default all.
    stage
        ``"prefit"`` or ``"postfit"``; by default the latter, if there was a fit.
    log
        Whether the scale is logarithmic, which by default it is not.
    signal
        ``"stacked"``, the default, or ``"overlaid"``: as lines at their pre-fit size. The error band and
        the ratio are then those of the background.
    per
        The width to which all bins are scaled, or ``"bin"`` for plain counts. By default, bins of unequal
        width show events per unit of their axis.
    ax
        A main and a lower panel for each channel.

    Returns
    -------
    Figure
        For each channel, it has a panel for the yields and one for the ratio.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting([31, 18, 14], signal=[1, 2, 4], backgrounds={"top": [30, 20, 10]})
    >>> rf.plots.yields(rf.yields(model), signal="overlaid").axes[1].get_ylabel()
    'Data / bkg.'
    """
    require(result, Yields)
    is_log = log is not None and check.flag("log", log)
    if isinstance(per, str):
        check.choice("per", per, ["bin"])
    elif per is not None:
        check.positive_number("per", per)
    shown = chosen_regions(result, channels)
    if ax is None and per is None and len(shown) > _MOST_SINGLE_BINS and all(r.bins == 1 for r in shown):
        return regions(result, channels, stage=stage, log=log, signal=signal)
    stack, panels = stack_of(result, "stacked" if signal is None else signal, stage), stacked(len(shown), ax)
    for region, (main, low) in zip(shown, panels, strict=True):
        scale, events = _scale(region, per)
        bins = _bins(result, region, stack, scale)
        draw_stack(main, stack, [region], bins, log=is_log)
        main.set_ylabel(events)
        main.set_title(shortened(region.name, 40), loc="left")
        _ratio(low, bins)
        low.set_ylabel("Data / bkg." if stack.lines else "Data / model", loc="center", fontsize=11)
        bin_axis(low, region.edges, region.title, region.observable)
    return figure_of(panels[0][0])


def _scale(region: Region, per: float | Literal["bin"] | None) -> tuple[Array, str]:
    """The factor on each bin's events, and the title of the vertical axis."""
    if region.edges is None or per == "bin":
        return np.ones(region.bins), "Events / bin"
    widths, (_, unit) = np.diff(region.edges), quantity_and_unit(region.title, region.observable)
    if per is None and np.allclose(widths, widths[0], rtol=1e-4, atol=0):
        has_width = unit and region.bins > 1
        return np.ones(region.bins), f"Events / {widths[0]:.4g} {unit}" if has_width else "Events / bin"
    if per is None or per == 1:
        return 1 / widths, f"Events / {unit or 'unit'}"
    return per / widths, f"Events / {per:g} {unit}".strip()


def _bins(result: Yields, region: Region, stack: Stack, scale: Array) -> Bins:
    total, error = result.bins(region.name, stack.samples, stage=stack.stage)
    observed = np.full(region.bins, np.nan) if region.observed is None else region.observed
    return Bins(
        edges_or_numbers(region.edges, region.bins),
        total * scale,
        error * scale,
        observed * scale,
        count_errors(np.nan_to_num(observed), region.variances) * scale,
        lambda samples, stage: result.bins(region.name, samples, stage=stage).value * scale,
    )


def _ratio(ax: Axes, bins: Bins) -> None:
    """The data over the prediction, in a range that holds every point, error bar and band."""
    total = np.where(bins.total > _ROUNDING * bins.total.max(), bins.total, np.nan)
    relative = np.nan_to_num(bins.error / total, posinf=0)
    ax.stairs(1 + relative, bins.edges, baseline=1 - relative, **BAND)
    ax.axhline(1, color="black", linewidth=0.8)
    mark_unknown_errors(ax, bins)
    ratio, bars = bins.observed / total, bins.bars / total
    if np.isnan(bins.observed).all():
        ax.text(0.02, 0.92, "blind, or no data", transform=ax.transAxes, va="top", fontsize=10, bbox=_CLEARED)
    else:
        ax.errorbar(bins.centres, ratio, bars, **POINTS)
    if (unpredicted := bins.centres[np.isnan(total) & (bins.observed > 0)]).size:
        at_top = np.full(unpredicted.size, 0.92)
        ax.plot(unpredicted, at_top, "^", color="black", transform=ax.get_xaxis_transform(), gid="infinite")
    ends = np.concatenate([1 - relative, 1 + relative, ratio - bars[0], ratio + bars[1], [0.98, 1.02]])
    low, high = np.nanmin(ends), np.nanmax(ends)
    if high - low > _LINEAR_RATIO:
        ax.set_yscale("symlog", linthresh=1, linscale=0.5)
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
        ax.set_ylim(min(1.5 * low, -0.3), 1.5 * high)
    else:
        ax.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
    ax.set_xlim(bins.edges[0], bins.edges[-1])
