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
    """Two densities of a statistic, with the size and the error of the second kind shaded.

    ``null`` and ``alt`` are continuous distributions of ``scipy.stats``. The test rejects on the
    alternative's side of ``cut``.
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
    """The power of an exact test if ``truth`` holds and its critical count, for each of some sizes.

    ``test`` is made from the array ``trials``, as ``binomial_test(trials)`` is. ``ax`` is two axes.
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
    """Power against size with the toys' error, for one test or for several by name."""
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
    """Shade where ``statistic(x, y)``, a function of two arrays, is at or above ``critical``.

    ``ranges`` gives the name and range of both axes, and ``points`` marks places such as the hypotheses.
    Call it again with the same ``ax`` to compare two tests.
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
