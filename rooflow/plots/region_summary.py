"""All regions of a search in one figure."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from rooflow import _arguments as check
from rooflow._matching import matching
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.bin_axis import edges_or_numbers
from rooflow.plots.canvas import figure_of, headroom, legend_share, stacked, styled
from rooflow.plots.labels import labelled, shortened
from rooflow.plots.marks import BLUE, ORANGE, count_errors
from rooflow.plots.named_rows import label_width
from rooflow.plots.result_checks import require
from rooflow.plots.sample_stack import Bins, SignalPlace, chosen_regions, draw_stack, stack_of
from rooflow.results.yields import Region, Stage, Yields

_LOG_FROM = 30  # the ratio of the largest region to the smallest
_INCHES_PER_REGION, _WIDTHS = 0.3, (6.5, 24.0)
_INCHES_PER_LEGEND_COLUMN = 2.2


@styled()
def regions(
    result: Yields,
    channels: str | Sequence[str] | None = None,
    *,
    groups: Mapping[str, str | Sequence[str]] | None = None,
    stage: Stage | None = None,
    log: bool | None = None,
    signal: SignalPlace | None = None,
    ax: Sequence[Axes] | None = None,
) -> Figure:
    """Draw a bin for each region, with its backgrounds and data, above the significance of their difference.

    The significances are those of `Yields.regions`. A blind region has neither data nor a significance.

    Parameters
    ----------
    result
        What `rooflow.yields` returned.
    channels
        Names or globs, in the order to draw; by default all.
    groups
        Names or globs by heading, as in ``{"Control": "CR*", "Signal": "SR*"}``. Other regions come last.
        By default the validation regions are set apart.
    stage
        ``"prefit"`` or ``"postfit"``; by default the latter, if there was a fit.
    log
        Whether the scale is logarithmic; by default it is if the regions differ by a factor of 30.
    signal
        ``"overlaid"``, the default, draws the signals as lines at their pre-fit size. ``"stacked"`` makes
        them part of the prediction, in the significances too.
    ax
        A main and a lower panel.

    Returns
    -------
    Figure
        It has a panel for the yields and one for the significances.

    Examples
    --------
    >>> import rooflow as rf
    >>> table = {"region": ["CR", "SR"], "data": [52, 9], "signal": [1, 4], "top": ["50 +- 5", "6 +- 1"]}
    >>> predicted = rf.yields(rf.from_table(table), fit=False)
    >>> figure = rf.plots.regions(predicted, groups={"Control": "CR*", "Signal": "SR*"})
    >>> [label.get_text() for label in figure.axes[1].get_xticklabels()]
    ['CR', 'SR']
    """
    require(result, Yields)
    headings = _headings(chosen_regions(result, channels), groups)
    shown, names = [result.channel(name) for name in headings], list(headings)
    usual: SignalPlace = "overlaid" if result.backgrounds else "stacked"
    stack = stack_of(result, usual if signal is None else signal, stage)
    summary = result.regions(stack.samples or [*result.backgrounds, *result.signals], stage=stack.stage)
    rows = {row.name: (row.background, row.error, row.observed, row.z) for row in summary.regions}
    total, error, observed, z = np.array([rows[name] for name in names], float).T
    bins = Bins(
        edges_or_numbers(None, len(names)),
        total,
        error,
        observed,
        np.hstack([_bars(region) for region in shown]),
        lambda samples, at: np.array([result.total(samples, name, stage=at).value for name in names]),
    )
    if log is None:
        log = bool(total.max() > _LOG_FROM * total[total > 0].min(initial=np.inf))
    check.flag("log", log)

    width = float(np.clip(2 + _INCHES_PER_REGION * len(names), *_WIDTHS))
    room = (width - 1) / len(names)
    points = min(10, 60 * room)
    longest = label_width(names, points)
    ((main, low),) = stacked(ax=ax, size=(width, 5.6 + (longest if longest > room else 0)))
    inches = main.bbox.width / figure_of(main).dpi
    draw_stack(main, stack, shown, bins, log=log, columns=max(round(inches / _INCHES_PER_LEGEND_COLUMN), 1))
    main.set_ylabel("Events")
    _significances(low, bins, z)
    _separate(main, low, list(headings.values()))
    for panel in (main, low):
        panel.set_xticks(range(len(names)), [shortened(name) for name in names])
        panel.xaxis.set_minor_locator(NullLocator())
        panel.tick_params(axis="x", length=0, labelsize=points, labelrotation=90 if longest > room else 0)
    main.tick_params(labelbottom=False)
    figure_of(main).align_ylabels([main, low])
    return figure_of(main)


def _headings(shown: Sequence[Region], groups: object) -> dict[str, str]:
    """Each region's heading, which may be empty, in the order to draw."""
    if groups is None:
        return {region.name: "Validation" if region.is_validation else "" for region in shown}
    names, found = [region.name for region in shown], dict[str, str]()
    for heading, patterns in check.names_by_name("groups", groups).items():
        for name in matching("channel", patterns, names):
            if found.setdefault(name, heading) != heading:
                raise ModelError(f"{name!r} is in the groups {found[name]!r} and {heading!r}; keep it in one")
    return found | {name: "" for name in names if name not in found}


def _bars(region: Region) -> Array:
    if region.observed is None:
        return np.zeros((2, 1))
    variances = None if region.variances is None else region.variances.sum(keepdims=True)
    return count_errors(region.observed.sum(keepdims=True), variances)


def _significances(ax: Axes, bins: Bins, z: Array) -> None:
    known = np.isfinite(z)
    ax.bar(bins.centres[known], z[known], 0.8, color=[ORANGE if one > 0 else BLUE for one in z[known]])
    for place in np.flatnonzero(~known).tolist():
        why = "blind" if np.isnan(bins.observed[place]) else "n/a"
        ax.text(place, 0, why, rotation=90, ha="center", va="center", size=8, c="0.35", backgroundcolor="w")
    ax.axhline(0, color="black", linewidth=0.8)
    for height in (-2, 2):
        ax.axhline(height, color="grey", linewidth=0.8, linestyle=":")
    reach = max(2.9, 1.15 * np.abs(z[known]).max(initial=0))
    ax.set(xlim=bins.edges[[0, -1]], ylim=(-reach, reach))
    ax.yaxis.set_major_locator(MaxNLocator(4, symmetric=True, integer=True, steps=[1, 2, 5, 10]))
    ax.set_ylabel("Significance", loc="center", fontsize=11)


def _separate(main: Axes, low: Axes, headings: Sequence[str]) -> None:
    """Draw lines between the groups, and write their headings in a strip of their own below the legend."""
    if not any(headings):
        return
    strip = 0.07  # of the height
    top = 1.03 - legend_share(main)
    headroom(main, strip / top)
    start = -0.5
    for heading, members in groupby(headings):
        size = len(list(members))
        if start > 0:
            main.axvline(start, ymax=top, color="black", linewidth=0.9, linestyle="--")
            low.axvline(start, color="black", linewidth=0.9, linestyle="--")
        if heading:
            # A narrow group's heading shrinks to fit between its lines.
            inches = main.bbox.width / figure_of(main).dpi * size / len(headings)
            points = min(10, 10 * inches / label_width([heading], 10))
            place = main.get_xaxis_transform()
            main.text(
                start + size / 2, top, labelled(heading), transform=place, ha="center", va="top", size=points
            )
        start += size
