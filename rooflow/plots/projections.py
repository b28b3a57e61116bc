"""A parametric fit over its data, and the asymmetry between two of its slices."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import figure_of, stacked, styled
from rooflow.plots.fit_panels import count_axis, pull_panel
from rooflow.plots.labels import plain, with_unit
from rooflow.plots.marks import BLUE, COLORS, GREY, ORANGE, POINTS, RED, count_errors
from rooflow.plots.result_checks import require
from rooflow.plots.style import current_style
from rooflow.plots.wording import colours_by_name, texts
from rooflow.results import Asymmetry, Projection
from rooflow.results.panel import Panel

MAX_PANELS = 30
_DATA, _FIT, _BLIND = "Data", "Fit", "Blind"
_LEGEND_WIDTH, _LEGEND_LINE = 0.36, 0.062  # shares of a panel, as a rule
_PALETTE = (RED, GREY, ORANGE, *COLORS[4:])  # a sum tends to start with its signal
_MANY_EMPTY_BINS = 20  # beyond which their error bars would be a fence on a linear scale too
_SHADE = "0.9"
_MANY_POINTS = 70  # from which they are drawn smaller


class _Look(NamedTuple):
    """What the user has said about names."""

    labels: dict[str, str]
    units: dict[str, str]
    colours: dict[str, Any]

    def label(self, name: str) -> str:
        return self.labels.get(name, plain(name))

    def category(self, name: str) -> str:
        return self.labels.get(name, ", ".join(map(self.label, name.split(", "))))

    def unit(self, panel: Panel) -> str:
        return self.units.get(panel.observable, plain(panel.unit))

    def axis_title(self, panel: Panel) -> str:
        return with_unit(self.labels.get(panel.observable, plain(panel.title)), self.unit(panel))


def _look(
    panels: Sequence[Panel],
    states: Sequence[str],
    labels: Any,
    units: Any,
    colours: Any,
    components: Sequence[str] = (),
) -> _Look:
    observables = dict.fromkeys(panel.observable for panel in panels)
    parts = [part for state in states for part in (state, *state.split(", "))]
    names = dict.fromkeys([*observables, *parts, *components, _DATA, _FIT, _BLIND])
    style, coloured = current_style(), [*components, _FIT]
    return _Look(
        style.labels | texts("labels", labels, names),
        style.units | texts("units", units, observables),
        {name: style.colours[name] for name in coloured if name in style.colours}
        | colours_by_name(colours, coloured),
    )


@styled()
def fit(
    result: Projection,
    *,
    log: bool = False,
    band: bool = True,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    colours: Mapping[str, Any] | None = None,
    ax: Sequence[Axes] | None = None,
) -> Figure:
    """A parametric fit with its error band, components, data and pulls, for each panel of a `projection`.

    Bins of unequal width are scaled to the narrowest. Outside the fit range the curve is dashed.

    Parameters
    ----------
    result
        What `rooflow.projection` returned.
    log
        A logarithmic scale, on which empty bins have no point.
    band
        Whether to show one standard error around the curve.
    labels
        Text for the names of observables, components and states, and for "Data", "Fit" and "Blind".
        TeX stands between dollar signs. Components with the same label are added up.
    units
        By observable, in the place of the workspace's. They may hold TeX too.
    colours
        By component, and for "Fit".
    ax
        Two axes for each panel.

    Returns
    -------
    Figure
        For each panel of the projection, it has the fit with the pulls beneath.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.parametric("Gaussian::peak(x[0,10], mean[5,0,10], 1)", data=[3.9, 4.8, 5.3, 6.1])
    >>> figure = rf.plots.fit(rf.projection(model), units={"x": "GeV"})  # doctest: +SKIP
    >>> figure.axes[1].get_xlabel()  # doctest: +SKIP
    'x [GeV]'
    """
    require(result, Projection)
    log, band, panels = check.flag("log", log), check.flag("band", band), result.panels
    if len(panels) > MAX_PANELS:
        raise ModelError(
            f"{len(panels)} panels are more than the {MAX_PANELS} that fit a figure; draw some at a "
            "time, with dataclasses.replace(result, panels=result.panels[:6])"
        )
    components = list(dict.fromkeys(name for panel in panels for name in panel.components))
    look = _look(panels, [p.category for p in panels if p.category], labels, units, colours, components)
    # A label has one colour in all panels.
    shown = list(dict.fromkeys(map(look.label, components)))
    palette = {text: _PALETTE[place % len(_PALETTE)] for place, text in enumerate(shown)}
    palette |= {look.label(name): colour for name, colour in look.colours.items()}
    pairs = stacked(len(panels), ax)
    for panel, (main, low) in zip(panels, pairs, strict=True):
        _spectrum(main, low, panel, look, palette, log=log, band=band)
    return figure_of(pairs[0][0])


def _spectrum(
    main: Axes, low: Axes, panel: Panel, look: _Look, palette: dict[str, Any], *, log: bool, band: bool
) -> None:
    widths = np.where(panel.fitted_widths > 0, panel.fitted_widths, np.nan)
    width = min(np.diff(panel.edges)[panel.fitted_widths > 0], default=np.diff(panel.edges).min())
    is_sparse = np.count_nonzero(panel.observed == 0) > _MANY_EMPTY_BINS
    counts = np.where(
        (log & (panel.observed <= 0)) | (is_sparse & (panel.observed == 0)), np.nan, panel.observed
    )
    heights, errors = (
        counts * width / widths,
        count_errors(np.round(counts), panel.variances) * width / widths,
    )
    entries = [
        (_points(main, panel, heights, errors), look.label(_DATA)),
        _curve(main, panel, width * panel.curve, width * panel.curve_errors if band else None, look),
    ]
    merged: dict[str, Array] = {}
    for name, curve in panel.components.items():
        merged[look.label(name)] = merged.get(look.label(name), 0) + width * curve
    for text, curve in merged.items():
        # Small components lie over large ones, and all of them below the total.
        level = 1.5 - 0.4 * np.nansum(np.abs(curve)) / (
            sum(np.nansum(np.abs(c)) for c in merged.values()) or 1
        )
        fill = main.fill_between(panel.x, curve, color=palette[text], alpha=0.2, linewidth=0, zorder=level)
        (line,) = main.plot(panel.x, curve, color=palette[text], linewidth=1, zorder=level, label=text)
        entries.append(((fill, line), text))
    events = "Events" if panel.variances is None else "Weighted events"
    main.set_ylabel(f"{events} / {width:.3g} {look.unit(panel)}".strip())
    # A sum of weights that all but cancel would pull a log scale far down.
    count_axis(main, np.maximum(heights, errors[0]), width * panel.curve, log=log)
    if not log and all(np.nanmin(own, initial=0) == 0 for own in (heights, panel.curve, *merged.values())):
        main.set_ylim(bottom=0)  # whatever the band and the error bars reach
    tops = np.fmax(
        width * panel.curve, np.interp(panel.x, _centres(panel), np.nan_to_num(heights + errors[1]))
    )
    _finish(
        main, low, panel, panel.pulls, look, entries, tops, panel.category and look.category(panel.category)
    )


@styled()
def asymmetry(
    result: Asymmetry,
    *,
    band: bool = True,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    colours: Mapping[str, Any] | None = None,
    ax: Sequence[Axes] | None = None,
) -> Figure:
    """Draw the asymmetry (N1 - N2) / (N1 + N2) of two states, with the fitted curve and the pulls.

    Parameters
    ----------
    result
        What `Projection.asymmetry` returned.
    band
        Whether to show one standard error around the curve.
    labels
        Text for the names of the observable and the states, and for "Data", "Fit" and "Blind".
        TeX stands between dollar signs.
    units
        The unit of the observable, under its name, in the place of the workspace's.
    colours
        The colour of the curve, under the name "Fit".
    ax
        Two matplotlib axes, for the asymmetry and for the pulls. By default a new figure is made.

    Returns
    -------
    Figure
        The figure that holds the panels.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.parametric(
    ...     "ExtendPdf::up(Gaussian(x[-3,3], shift[0.3,-1,1], 1), n_plus[100,0,500])",
    ...     "ExtendPdf::down(Gaussian(x, 0, 1), n_minus[100,0,500])",
    ...     "SIMUL::model(charge[plus,minus], plus=up, minus=down)",
    ...     observables=["x", "charge"],
    ... )  # doctest: +SKIP
    >>> model = model.with_data(model.generate(200, seed=1))  # doctest: +SKIP
    >>> sliced = rf.projection(model, slices="charge")  # doctest: +SKIP
    >>> figure = rf.plots.asymmetry(sliced.asymmetry("plus", "minus"))  # doctest: +SKIP
    """
    require(result, Asymmetry)
    panel, band = result.panel, check.flag("band", band)
    look = _look([panel], result.states, labels, units, colours)
    ((main, low),) = stacked(ax=ax)
    errors = np.abs([result.observed - result.lower, result.upper - result.observed])
    entries = [
        (_points(main, panel, result.observed, errors), look.label(_DATA)),
        _curve(main, panel, result.curve, result.curve_errors if band else None, look),
    ]
    main.axhline(0, color="grey", linewidth=0.8, zorder=1)
    first, second = map(look.category, result.states)
    main.set_ylabel("Asymmetry")
    # The few events of a tail, if they are weighted, can have any asymmetry and any error.
    main.set_ylim(*np.clip(main.get_ylim(), -1.25, 1.25))
    tops = np.full(len(panel.x), min(main.dataLim.y1, 1.25))
    title = f"({first} \N{MINUS SIGN} {second}) / sum"
    _finish(
        main, low, panel, result.pulls, look, entries, tops, title, columns=len(entries) + bool(panel.window)
    )
    main.set_yticks(
        [tick for tick in main.get_yticks() if main.get_ylim()[0] <= tick <= min(main.get_ylim()[1], 1.001)]
    )
    return figure_of(main)


def _centres(panel: Panel) -> Array:
    """Of the part of each bin that is fitted, or of the bin if there is none."""
    moments = sum(
        np.diff((np.clip(panel.edges, *ends) - panel.edges[0]) ** 2) / 2 for ends in panel.intervals
    )
    middles = (panel.edges[1:] + panel.edges[:-1]) / 2 - panel.edges[0]
    return panel.edges[0] + np.divide(
        moments, panel.fitted_widths, out=middles, where=panel.fitted_widths > 0
    )


def _points(ax: Axes, panel: Panel, heights: Array, errors: Array) -> Any:
    shown = np.isfinite(heights)
    style: dict[str, Any] = POINTS | (
        {"markersize": 2.5, "elinewidth": 0.7} if len(heights) > _MANY_POINTS else {}
    )
    return ax.errorbar(_centres(panel)[shown], heights[shown], errors[:, shown], label=_DATA, **style)


def _curve(ax: Axes, panel: Panel, heights: Array, errors: Array | None, look: _Look) -> tuple[Any, str]:
    """Draw the fit, dashed where it is extrapolated, and give its entry for the legend."""
    x, colour, text = panel.x, look.colours.get(_FIT, BLUE), look.label(_FIT)
    is_fitted = np.any([(low <= x) & (x <= high) for low, high in panel.intervals], axis=0)
    (line,) = ax.plot(x, np.where(is_fitted, heights, np.nan), color=colour, zorder=3, label=text)
    if not is_fitted.all():
        joined = np.convolve(~is_fitted, np.ones(3), "same") > 0
        ax.plot(x, np.where(joined, heights, np.nan), color=colour, zorder=3, linestyle="--", gid="gap")
    if errors is None or not np.any(np.isfinite(errors) & (errors > 0)):
        return line, text
    fill = ax.fill_between(
        x, heights - errors, heights + errors, color=colour, alpha=0.3, linewidth=0, zorder=2, gid="band"
    )
    return (fill, line), look.labels.get(_FIT, f"{_FIT} ± 1\N{GREEK SMALL LETTER SIGMA}")


def _finish(
    main: Axes,
    low: Axes,
    panel: Panel,
    pulls: Array,
    look: _Look,
    entries: list[tuple[Any, str]],
    tops: Array,
    title: str | None,
    columns: int = 1,
) -> None:
    """Add the pulls, the blind window, and a legend that is clear of the ``tops`` at the panel's points."""
    pull_panel(main, low, panel.edges, pulls, look.colours.get(_FIT, BLUE))
    low.set_xlabel(look.axis_title(panel))
    if panel.window and panel.window[0] < panel.edges[-1] and panel.edges[0] < panel.window[1]:
        for each in (main, low):
            each.axvspan(*panel.window, color=_SHADE, linewidth=0, zorder=0, gid="blind")
        entries = [*entries, (Patch(facecolor=_SHADE, edgecolor="0.6", linewidth=0.5), look.label(_BLIND))]
    scale = main.yaxis.get_transform()
    bottom, top = scale.transform(np.array(main.get_ylim()))
    place = (panel.x - panel.edges[0]) / (panel.edges[-1] - panel.edges[0])
    left, right = (
        np.nanmax(tops[side], initial=main.get_ylim()[0])
        for side in (place < _LEGEND_WIDTH, place > 1 - _LEGEND_WIDTH)
    )
    is_left = left - main.get_ylim()[0] < 0.7 * (right - main.get_ylim()[0])
    share = min(0.06 + _LEGEND_LINE * (-(-len(entries) // columns) + bool(title)), 0.6)
    beneath = scale.transform(np.array([left if is_left else right]))[0]
    top = max(bottom + 1.03 * (top - bottom), bottom + (beneath - bottom) / (1 - share))
    main.set_ylim(top=scale.inverted().transform(np.array([top]))[0])
    corner: Any = "upper left" if is_left else "upper right"
    main.legend(
        *zip(*entries, strict=True),
        loc=corner,
        title=title,
        ncols=columns,
        alignment="left",
        borderaxespad=0.8,
    )
