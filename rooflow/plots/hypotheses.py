"""Figures of what a test does: its errors, its power and where it rejects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rooflow import _arguments as check
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, figure_of, headroom, stacked, styled
from rooflow.plots.labels import plain
from rooflow.plots.marks import BLUE, ORANGE, RED, line_style, marker_line
from rooflow.plots.result_checks import named, require
from rooflow.results import HypothesisTest
from rooflow.stats import ExactTest


@styled()
def densities(null: Any, alt: Any, cut: float, *, ax: Axes | None = None) -> Axes:
    """Draw the densities of a statistic under two hypotheses, with both errors of a test shaded.

    The errors are the size, or the probability to reject a true null hypothesis, and the error of the
    second kind, or the probability to keep a false one.

    Parameters
    ----------
    null, alt
        The distributions under the null hypothesis and under the alternative, as continuous distributions
        of ``scipy.stats``.
    cut
        The critical value. The test rejects above it, or below it if the alternative has the lower median.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> from scipy.stats import norm
    >>> rf.plots.densities(norm(0, 1), norm(3, 1), cut=1.645).get_xlabel()
    'Test statistic'
    """
    if not all(hasattr(one, name) for one in (null, alt) for name in ("pdf", "ppf", "cdf", "sf")):
        raise ModelError("null and alt must be continuous distributions, such as scipy.stats.norm(0, 1)")
    cut = check.real_number("the cut", cut)
    ax, ends = axes(ax), [cut, *null.ppf([1e-4, 1 - 1e-4]), *alt.ppf([1e-4, 1 - 1e-4])]
    x = np.union1d(np.linspace(min(ends), max(ends), 600), cut)
    if alt.ppf(0.5) >= null.ppf(0.5):
        size, miss, rejected, accepted = null.sf(cut), alt.cdf(cut), x >= cut, x <= cut
    else:
        size, miss, rejected, accepted = null.cdf(cut), alt.sf(cut), x <= cut, x >= cut
    ax.plot(x, null.pdf(x), color=BLUE, label="Null hypothesis")
    ax.plot(x, alt.pdf(x), color=RED, linestyle="--", label="Alternative")
    marker_line(ax, cut, f"Cut at {cut:.4g}")
    for density, where, color, label in (
        (null, rejected, BLUE, rf"Size $\alpha$ = {size:.3g}"),
        (alt, accepted, RED, rf"Second-kind error $\beta$ = {miss:.3g}"),
    ):
        ax.fill_between(x, density.pdf(x), where=where, color=color, alpha=0.35, linewidth=0, label=label)
    ax.set(xlabel="Test statistic", ylabel="Probability density", xlim=(x[0], x[-1]), ylim=(0, None))
    headroom(ax, 0.22)
    ax.legend(loc="upper left", ncols=2)
    return ax


@styled()
def critical_counts(
    trials: Any,
    test: ExactTest,
    truth: float,
    *,
    sizes: Sequence[float] = (0.1, 0.05, 0.01),
    ax: Sequence[Axes] | None = None,
) -> Figure:
    """Draw the critical count and the power of an exact test against the number of trials.

    Parameters
    ----------
    trials
        The numbers of trials, for the horizontal axis.
    test
        The tests for all those numbers, as ``stats.binomial_test(trials)`` makes them.
    truth
        The true success rate, odds ratio or Poisson mean, for which the power is drawn.
    sizes
        The significance levels, each of which gets a curve.
    ax
        Two matplotlib axes, for the critical count and for the power. By default a new figure is made.

    Returns
    -------
    Figure
        The figure that holds the panels.

    Examples
    --------
    >>> import numpy as np
    >>> import rooflow as rf
    >>> trials = np.arange(5, 21)
    >>> rf.plots.critical_counts(trials, rf.stats.binomial_test(trials), 0.9).axes[1].get_ylabel()
    'Power against 0.9'
    """
    require(test, ExactTest)
    truth = check.real_number("truth", truth, finite=False)
    trials = check.numbers("trials", trials, np.size(test.critical_count()))
    ((upper, lower),) = stacked(ax=ax, heights=(1, 1))
    for index, size in enumerate(check.numbers("sizes", sizes)):
        # A count that no outcome reaches is no critical count.
        critical = np.where(np.asarray(test.size(size)) > 0, test.critical_count(size), np.nan)
        style = {**line_style(index), "marker": "os^v"[index % 4], "markersize": 3.5, "linewidth": 1.1}
        upper.plot(trials, critical, label=rf"Size $\alpha$ ≤ {size:.3g}", **style)
        lower.plot(trials, test.power(truth, size), **style)
    upper.set(ylabel="Critical count", ylim=(0, None))
    lower.set(xlabel="Number of trials", ylabel=f"Power against {truth:g}", ylim=(0, 1.08))
    for axis in (upper.yaxis, lower.xaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    upper.legend(loc="upper left")
    return figure_of(upper)


@styled()
def power(tests: HypothesisTest | Mapping[str, HypothesisTest], *, ax: Axes | None = None) -> Axes:
    """Draw the power of a test against its size, with a band for the statistical error of the toys.

    Parameters
    ----------
    tests
        What `Frequentist.test` returned, or a mapping of names to several such results.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=9, signal=5, backgrounds=4)
    >>> test = rf.Frequentist(model, toys=100, workers=1).test({"mu": 0}, {"mu": 1})
    >>> rf.plots.power(test).get_xscale()
    'log'
    """
    ax, least = axes(ax), 1.0
    for index, (name, test) in enumerate(named(tests, HypothesisTest).items()):
        curve, style = test.power_curve(), line_style(index)
        sizes, least = curve["size"], min(least, curve["size"].min())
        ax.plot(sizes, curve["power"], label=name or "Test", **style)
        band = curve["power"] - curve["power_error"], curve["power"] + curve["power_error"]
        ax.fill_between(sizes, *band, color=style["color"], alpha=0.25, linewidth=0)
    chance = np.geomspace(least, 1, 100)
    ax.plot(chance, chance, color="grey", linestyle=":", linewidth=1.2, label="Rejecting at random")
    ax.set(xscale="log", xlim=(least, 1), ylim=(0, 1), xlabel=r"Size $\alpha$", ylabel=r"Power $1 - \beta$")
    ax.legend(loc="upper left")
    return ax


@styled()
def rejection_region(
    statistic: Callable[[Any, Any], Any],
    critical: float,
    ranges: Mapping[str, tuple[float, float]],
    *,
    observed: tuple[float, float] | None = None,
    points: Mapping[str, tuple[float, float]] | None = None,
    label: str = "Rejected",
    ax: Axes | None = None,
) -> Axes:
    """Shade the region of a plane in which a test of two measured numbers rejects.

    Call it again with the same ``ax`` to compare two tests.

    Parameters
    ----------
    statistic
        The test statistic, as a function of two arrays ``x`` and ``y``.
    critical
        The test rejects where the statistic is at or above this value.
    ranges
        A mapping from the name of each axis to its ``(low, high)``, with the horizontal one first.
    observed
        The measured ``(x, y)``, to mark with a star.
    points
        A mapping of names to further ``(x, y)`` to mark, such as those that the hypotheses predict.
    label
        The name of the region in the legend.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> ranges = {"first": (-3, 3), "second": (-3, 3)}
    >>> rf.plots.rejection_region(lambda x, y: x + y, 2.33, ranges, observed=(1, 2)).get_xlabel()
    'first'
    """
    if not isinstance(ranges, Mapping) or len(ranges) != 2:
        raise ModelError("ranges must name two axes, as in {'x': (0, 1), 'y': (0, 1)}")
    if not callable(statistic):
        raise check.refused("statistic", statistic, "a function of two arrays")
    if not isinstance(points, Mapping | None):
        raise check.refused("points", points, "a mapping of names to (x, y)")
    places = {name: check.numbers(f"the point {name!r}", xy, 2) for name, xy in (points or {}).items()}
    critical, label = check.real_number("critical", critical), check.text("label", label)
    ax = axes(ax)
    ends = [check.numbers(f"the range of {name!r}", given, 2) for name, given in ranges.items()]
    x, y = np.meshgrid(*(np.linspace(low, high, 300) for low, high in ends))
    excess = np.broadcast_to(statistic(x, y), x.shape) - critical
    style = line_style(len(ax.patches))
    if np.nanmax(excess) > 0:
        ax.contourf(x, y, excess, levels=[0, np.inf], colors=[style["color"]], alpha=0.25)
    if np.nanmin(excess) < 0 < np.nanmax(excess):
        ax.contour(x, y, excess, levels=[0], colors=[style["color"]], linestyles=[style["linestyle"]])
    ax.fill([], [], facecolor=(style["color"], 0.25), edgecolor=style["color"], label=plain(label))
    for index, (name, point) in enumerate(places.items()):
        face = ("white", ORANGE, RED)[index % 3]
        ax.plot(*point, "sD^"[index % 3], color="black", markerfacecolor=face, label=plain(name))
    if observed is not None:
        ax.plot(*check.numbers("observed", observed, 2), "*", color="black", markersize=11, label="Observed")
    across, up = map(plain, ranges)
    ax.set(xlabel=across, ylabel=up, xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    ax.legend(loc="upper right", frameon=True, framealpha=0.9, edgecolor="none")
    return ax
