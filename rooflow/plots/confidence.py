"""Figures of intervals: confidence belts, posteriors and profile likelihoods."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rooflow import _arguments as check
from rooflow import stats
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, headroom, styled
from rooflow.plots.labels import axis_label, percent
from rooflow.plots.marks import BLUE, ORANGE, RED, line_style
from rooflow.plots.result_checks import named, require
from rooflow.plots.smoothing import smoothed
from rooflow.results import Interval, Limit, Posterior, ProfileScan
from rooflow.stats.intervals import ONE_SIGMA

_LAMBDA = r"$-2\,\ln\lambda$"
_CORNERS: dict[Any, tuple[int, int]] = {
    "upper right": (-1, -1),
    "upper left": (0, -1),
    "lower right": (-1, 0),
    "lower left": (0, 0),
}


@styled()
def belt(
    values: Any, accepted: stats.Interval, *, observed: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a confidence belt: the counts that are accepted at each true value.

    Parameters
    ----------
    values
        The true values, for the vertical axis.
    accepted
        What `stats.neyman_belt` or `stats.feldman_cousins_belt` returned for these values.
    observed
        A count to mark, together with the interval of the true values that accept it.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import numpy as np
    >>> import rooflow as rf
    >>> means = np.linspace(0, 15, 61)
    >>> rf.plots.belt(means, rf.stats.neyman_belt(means), observed=4).get_ylabel()
    'True value'
    """
    require(accepted, stats.Interval)
    values = check.numbers("values", values, np.size(accepted.lower))
    observed = None if observed is None else check.real_number("observed", observed)
    lower, upper = np.asarray(accepted.lower), np.asarray(accepted.upper)
    ax = axes(ax)
    ax.fill_betweenx(
        values, lower - 0.5, upper + 0.5, step="mid", facecolor=(BLUE, 0.3), edgecolor=BLUE,
        label="Accepted counts",
    )  # fmt: skip
    if observed is not None:
        ax.axvline(observed, color="black", linewidth=1, linestyle=":", label=f"Observed {observed:g}")
        inside = values[(lower <= observed) & (observed <= upper)]
        if inside.size:
            ends = [inside.min(), inside.max()]
            ax.plot([observed] * 2, ends, color=RED, linewidth=3, solid_capstyle="butt", label="Interval")
            ax.hlines(ends, -0.5, observed, color=RED, linewidth=1, linestyle="--")
    ax.set(xlabel="Count", ylabel="True value", xlim=(-0.5, upper.max() + 0.5))
    ax.set_ylim(values.min(), values.max())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend(loc="lower right")
    return ax


@styled()
def posterior(result: Posterior | tuple[Any, Any], shade: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a posterior density, with an interval or the values below a limit shaded.

    Parameters
    ----------
    result
        What `Bayesian.posterior` returned, or a tuple of the arrays ``(values, density)``.
    shade
        An interval or a limit, or a mapping of names to several. By default the central 68.3% of a
        `Posterior` are shaded, and nothing of plain arrays.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import numpy as np
    >>> import rooflow as rf
    >>> signal = np.linspace(0, 15, 61)
    >>> density = rf.stats.poisson_posterior(signal, n=4)
    >>> rf.plots.posterior((signal, density), rf.stats.shortest_interval(4)).get_ylabel()
    'Probability density'
    """
    shades = {} if shade is None else named(shade, object)
    if isinstance(result, Posterior):
        for one in shades.values():
            if isinstance(one, Interval | Limit) and one.poi != result.poi:
                raise ModelError(f"shade is a result for {one.poi!r}, not for {result.poi!r}; leave it out")
        # A limit has a prior that vanishes below zero.
        x, density = _density(result, 0.0 if isinstance(shade, Limit) else -np.inf)
        name, label = axis_label(result.poi), f"Posterior, {result.prior} prior"
        if shade is None:
            shades = {"68.3% central": stats.Interval(*result.central(ONE_SIGMA))}
    else:
        require(result, Posterior, tuple)
        if len(result) != 2:
            raise check.refused("result", result, "a Posterior, or the two arrays (values, density)")
        x = check.numbers("the values", result[0])
        density, name, label = check.numbers("the density", result[1], len(x)), "True value", "Posterior"
    ax = axes(ax)
    ax.plot(x, density, color="black", label=label)
    for index, (given, one) in enumerate(shades.items()):
        pieces, text = _span(one, given, x[0])
        color = (BLUE, RED, ORANGE)[index % 3]
        for place, (low, high) in enumerate(pieces):
            within = np.union1d(x[(x > low) & (x < high)], np.clip([low, high], x[0], x[-1]))
            ax.fill_between(
                within, np.interp(within, x, density), facecolor=(color, 0 if index else 0.35),
                edgecolor=color, hatch=(None, "//", "\\\\")[index % 3], linewidth=1,
                label=None if place else text,
            )  # fmt: skip
    ax.set(xlabel=name, ylabel="Probability density", xlim=(x[0], x[-1]), ylim=(0, None))
    headroom(ax, 0.06 * (len(shades) + 1))
    ax.legend(loc="upper right")
    return ax


def _density(result: Posterior, start: float) -> tuple[Array, Array]:
    """The density where there is any. A sampled one needs wide cells to be more than noise."""
    start = max(start, result.edges[0])
    kept = 1 - np.interp(start, result.edges, result.cumulative)
    low, high = result.quantile(1 - kept * np.array([1 - 1e-4, 1e-4]))
    low = start if low - start < 0.2 * (high - low) else low
    edges = np.linspace(low, high, 26 if result.samples else 201)
    density = np.diff(np.interp(edges, result.edges, result.cumulative)) / np.diff(edges) / kept
    ends = np.maximum(1.5 * density[[0, -1]] - 0.5 * density[[1, -2]], 0)
    return np.array([low, *(edges[1:] + edges[:-1]) / 2, high]), np.array([ends[0], *density, ends[1]])


def _span(shade: Any, name: str | None, start: float) -> tuple[Sequence[tuple[float, float]], str]:
    """The pieces of an interval or a limit, and its text in the legend."""
    require(shade, Interval, Limit, stats.Interval)
    if isinstance(shade, Limit):
        if shade.observed is None:
            raise ModelError("a blind limit has no observed value to shade; leave it out")
        return [(start, shade.observed)], f"{name or percent(shade.cl) + ' limit'}: {shade.observed:.4g}"
    name = name or (f"{percent(shade.cl)} interval" if isinstance(shade, Interval) else "Interval")
    pieces = shade.pieces if isinstance(shade, Interval) else [(float(shade.lower), float(shade.upper))]
    return pieces, f"{name}: " + " and ".join(f"[{low:#.4g}, {high:#.4g}]" for low, high in pieces)


@styled()
def scan(
    result: ProfileScan | Mapping[str, ProfileScan],
    shade: Interval | Limit | None = None,
    *,
    levels: Sequence[float] = (ONE_SIGMA, 0.95),
    ax: Axes | None = None,
) -> Axes:
    """Draw the profile likelihood, as -2 ln lambda against one parameter or as contours in two.

    Parameters
    ----------
    result
        What `ProfileLikelihood.scan` returned, or a mapping of names to scans over the same parameters.
    shade
        An interval or a limit to shade, if the scan is over its parameter alone.
    levels
        The confidence levels of the horizontal lines or of the contours, by Wilks' theorem. The defaults
        are 68.27% and 95%.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> profile = rf.ProfileLikelihood(rf.on_off(on=57, off=447, tau=10))
    >>> rf.plots.scan(profile.scan(points=9), shade=profile.interval()).get_xlabel()
    's'
    """
    scans = named(result, ProfileScan)
    names = {tuple(one.axes) for one in scans.values()}
    if len(names) > 1:
        raise ModelError(f"the scans are over {' and over '.join(map(str, names))}; draw them separately")
    cls = np.unique([check.fraction("a level", level) for level in check.numbers("levels", levels).tolist()])
    ax, over = axes(ax), names.pop()
    if shade is not None:
        require(shade, Interval, Limit)
        if over != (shade.poi,):
            raise ModelError(
                f"shade is a result for {shade.poi!r}, but the scan is over {over}; leave it out"
            )
    if len(over) == 1:
        _curves(ax, scans, cls, shade)
    else:
        _contours(ax, scans, cls)
    ax.set(xlabel=axis_label(over[0]), ylabel=axis_label(over[1]) if len(over) == 2 else _LAMBDA)
    return ax


def _curves(ax: Axes, scans: dict[str | None, ProfileScan], cls: Array, shade: Any) -> None:
    for index, (name, one) in enumerate(scans.items()):
        (x,) = one.axes.values()
        order = np.argsort(x)
        ax.plot(x[order], one.statistic[order], label=name, **line_style(index))
    ax.margins(x=0)
    ax.set_xlim(ax.get_xlim())
    heights = np.asarray(stats.z_from_p(1 - cls, two_sided=True)) ** 2
    ax.set_ylim(0, max(ax.get_ylim()[1], 1.3 * heights[-1]))
    for cl, height in zip(cls, heights, strict=True):
        ax.axhline(height, color="grey", linewidth=0.8, linestyle=":")
        ax.annotate(
            percent(cl), (1, height), (-8, 2), xycoords=("axes fraction", "data"),
            textcoords="offset points", ha="right", color="dimgrey", fontsize=9,
        )  # fmt: skip
    if shade is not None:
        pieces, text = _span(shade, None, ax.get_xlim()[0])
        for place, (low, high) in enumerate(np.clip(pieces, *ax.get_xlim())):
            label = None if place else f"{text} ({shade.method})"
            ax.axvspan(low, high, ymax=0.78, color=BLUE, alpha=0.18, linewidth=0, label=label)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="upper center")


def _contours(ax: Axes, scans: dict[str | None, ProfileScan], cls: Array) -> None:
    heights = -2 * np.log1p(-cls)
    covered = dict.fromkeys(_CORNERS, 0.0)
    for index, (name, one) in enumerate(scans.items()):
        (x, across), (y, up) = (np.unique(axis, return_index=True) for axis in one.axes.values())
        if min(len(x), len(y)) < 2:
            raise ModelError("contours need two values or more along both axes; scan more points")
        table = one.statistic[np.ix_(across, up)]
        failed = [axis[own] for axis, own in zip((x, y), np.nonzero(np.isnan(table)), strict=True)]
        x, y, fine = smoothed(x, y, table)
        for corner, (x_end, y_end) in _CORNERS.items():
            near = np.ix_(_around(x, x_end), _around(y, y_end))
            covered[corner] += float(np.mean(~(fine[near] > heights[-1])))
        color, prefix = line_style(index)["color"], f"{name}, " if name else ""
        for level, (cl, height) in enumerate(zip(cls, heights, strict=True)):
            dashes = line_style(level)["linestyle"]
            ax.contourf(x, y, np.maximum(fine.T, 0), levels=[-1, height], colors=[color], alpha=0.18)
            ax.contour(x, y, fine.T, levels=[height], colors=[color], linestyles=[dashes])
            ax.plot([], [], color=color, linestyle=dashes, label=f"{prefix}{percent(cl)} CL")
        if failed[0].size:
            ax.plot(
                *failed,
                "x",
                color="grey",
                markersize=4,
                label=f"{prefix}failed fit" if name else "Failed fit",
            )
        best = "Best fit" if name is None else None
        ax.plot(*one.best.values(), "P", color=color if name else "black", markersize=8, label=best)
    ax.legend(loc=min(covered, key=covered.__getitem__))  # matplotlib's choice does not see contours


def _around(axis: Array, end: int) -> Any:
    """Which points are in the third of an axis at one end."""
    return np.abs(axis - axis[end]) < (axis[-1] - axis[0]) / 3
