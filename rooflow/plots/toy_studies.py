"""Figures of the studies with toys."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rooflow import _arguments as check
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, figure_of, headroom, side_by_side, styled
from rooflow.plots.labels import axis_label, percent, shortened, symbol
from rooflow.plots.marks import BLUE, GREEN, ORANGE, POINTS, RED
from rooflow.plots.named_rows import name_rows, row_axes
from rooflow.plots.result_checks import require
from rooflow.results import AsymptoticsCheck, Comparison, Coverage, GlobalSignificance, ToyStudy

_LIMIT_POINTS: dict[str, Any] = POINTS | {"fmt": "<", "markersize": 7}
_PULLS = 4.5  # the outer bins take the pulls beyond
_NAMED = 30  # the most hypotheses whose names fit on an axis


@styled()
def toy_study(result: ToyStudy, parameter: str | None = None, *, ax: Sequence[Axes] | None = None) -> Figure:
    """Draw the distributions of a parameter's fitted value, error and pull over the toys.

    Parameters
    ----------
    result
        What `rooflow.toy_study` returned.
    parameter
        The name of a floating parameter; by default the POI, or else the first.
    ax
        Three matplotlib axes, for the values, the errors and the pulls. By default a new figure is made.

    Returns
    -------
    Figure
        The figure that holds the panels.

    Examples
    --------
    >>> import rooflow as rf
    >>> study = rf.toy_study(rf.on_off(on=500, off=4000, tau=10, signal=100), toys=50, workers=1)
    >>> [ax.get_xlabel() for ax in rf.plots.toy_study(study).axes]
    ['Fitted s', 'Error of s', 'Pull of s']
    """
    require(result, ToyStudy)
    names = [each.name for each in result.parameters]
    place = names.index(check.choice("parameter", parameter or result.poi or names[0], names))
    summary, values, errors = result.parameters[place], result.values[:, place], result.errors[:, place]
    if summary.toys < 2:
        raise ModelError(f"{summary.name!r} has a pull in {summary.toys} toys, too few to draw")
    fitted, uncertain, pulled = side_by_side(3, (12, 3.8), ax)
    bins = int(np.clip(np.sqrt(summary.toys), 8, 40))
    for panel, numbers, mark, meaning in (
        (fitted, values, summary.truth, "Truth"),
        (uncertain, errors, summary.spread, "Spread of the fits"),
    ):
        panel.hist(numbers[np.isfinite(numbers)], bins, histtype="stepfilled", color=BLUE, alpha=0.6)
        panel.axvline(mark, ymax=0.8, color="black", linestyle="--", linewidth=1.2, label=meaning)
    pulls = ((values - summary.truth) / errors)[np.isfinite(errors)]
    edges, smooth = np.linspace(-_PULLS, _PULLS, bins + 1), np.linspace(-_PULLS, _PULLS, 200)
    seen = np.histogram(pulls.clip(-_PULLS, _PULLS), edges)[0]
    pulled.errorbar((edges[1:] + edges[:-1]) / 2, seen, np.sqrt(seen), **POINTS)
    normal = len(pulls) * (edges[1] - edges[0]) * np.exp(-(smooth**2) / 2) / np.sqrt(2 * np.pi)
    pulled.plot(smooth, normal, color=BLUE, label="Standard normal")
    moments = (
        f"Mean ${summary.pull_mean:.3f} \\pm {summary.pull_mean_error:.3f}$\n"
        f"Width ${summary.pull_width:.3f} \\pm {summary.pull_width_error:.3f}$"
    )
    counts = f"{result.toys:,} toys, {result.failed:,} failed"
    name = symbol(summary.name)
    for panel, label, title in (
        (fitted, f"Fitted {name}", counts),
        (uncertain, f"Error of {name}", None),
        (pulled, f"Pull of {name}", moments),
    ):
        panel.set(xlabel=label, ylabel="Toys", ylim=(0, None))
        panel.locator_params(axis="x", nbins=5)
        headroom(panel, 0.25)
        panel.legend(loc="upper left", title=title, title_fontsize=10, alignment="left")
    return figure_of(fitted)


@styled()
def coverage(result: Coverage, *, ax: Sequence[Axes] | None = None) -> Figure:
    """Draw the coverage, the bias and the median significance against the injected signal.

    Parameters
    ----------
    result
        What `rooflow.coverage` returned.
    ax
        Three matplotlib axes, for the panels in that order. By default a new figure is made.

    Returns
    -------
    Figure
        The figure that holds the panels.

    Examples
    --------
    >>> import rooflow as rf
    >>> study = rf.coverage(rf.on_off(on=57, off=447, tau=10), [10, 20], toys=50, workers=1)
    >>> rf.plots.coverage(study).axes[0].get_xlabel()
    'Injected s'
    """
    require(result, Coverage)
    frame = result.to_pandas().sort_index()
    covering, bias, significance = panels = side_by_side(3, (12, 3.8), ax)

    def draw(panel: Axes, column: str, **style: Any) -> None:
        panel.errorbar(frame.index, frame[column], frame[f"{column}_error"], **POINTS | style)

    for kind, level, color in (("limit", result.limit_cl, ORANGE), ("interval", result.cl, BLUE)):
        draw(covering, f"{kind}_coverage", color=color, label=f"{percent(level)} {kind}")
        covering.axhline(level, color=color, linestyle="--", linewidth=1)
    headroom(covering, 0.2)
    covering.set_yticks([tick for tick in covering.get_yticks() if covering.get_ylim()[0] <= tick <= 1.0001])
    covering.legend(loc="upper center", ncols=2, columnspacing=0.6, handletextpad=0)
    draw(bias, "bias")
    bias.axhline(0, color="black", linestyle="--", linewidth=1)
    draw(significance, "median_z")
    for panel, label in zip(
        panels, ("Coverage", "Mean of fit \N{MINUS SIGN} truth", "Median Z"), strict=True
    ):
        panel.set(xlabel=f"Injected {symbol(result.poi)}", ylabel=label)
    return figure_of(covering)


@styled()
def global_significance(result: GlobalSignificance, *, ax: Sequence[Axes] | None = None) -> Figure:
    """Draw the local significance of each hypothesis, and the global p-value against the largest of them.

    Parameters
    ----------
    result
        What `rooflow.global_significance` returned.
    ax
        Two matplotlib axes, for the panels in that order. By default a new figure is made.

    Returns
    -------
    Figure
        The figure that holds the panels.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting([36, 21], signal=[3, 3], backgrounds=[30, 20])
    >>> study = rf.global_significance(model, {"light": [5, 1], "heavy": [1, 5]}, toys=100, workers=1)
    >>> [ax.get_ylabel() for ax in rf.plots.global_significance(study).axes]
    ['Local Z', 'Global p-value']
    """
    require(result, GlobalSignificance)
    local, tail = side_by_side(2, (11, 4.5), ax)
    z = [test.z for test in result.hypotheses]
    if result.values:
        local.plot(result.values, z, color="black", marker="o", markersize=3, linewidth=1.2)
        local.set_xlabel(axis_label(str(result.parameter)))
    else:
        local.bar(range(len(z)), z, color=BLUE)
        local.minorticks_off()
        if len(z) <= _NAMED:
            local.set_xticks(
                range(len(z)), [shortened(t.name, 24) for t in result.hypotheses], rotation=90, fontsize=8
            )
        else:
            local.set_xlabel("Hypothesis number")
    local.set(ylabel="Local Z", ylim=(0, 1.1 * max(*z, 1)))

    toys = result.null_toys
    levels = np.linspace(0, 1.1 * max(np.sqrt(toys.values[-1]), result.local_z, 1), 400)
    shares = toys.beyond(levels**2) / toys.size
    tail.step(levels, np.where(shares > 0, shares, np.nan), where="post", color=BLUE, label="Background toys")
    tail.axvline(result.local_z, ymax=0.75, color=RED, label=f"Data: local Z = {result.local_z:.2f}")
    tail.set(
        yscale="log",
        xlim=(0, levels[-1]),
        ylim=(0.5 / toys.size, 1),
        xlabel="Largest local Z",
        ylabel="Global p-value",
    )
    headroom(tail, 0.2)
    tail.legend(loc="upper right")
    global_z = f"> {result.z:.2f}" if result.is_bound else f"= {result.z:.2f} ± {result.z_error:.2f}"
    tail.set_title(f"Global Z {global_z}", loc="right")
    return figure_of(local)


@styled()
def asymptotics(result: AsymptoticsCheck, *, ax: Axes | None = None) -> Axes:
    """Draw by how many per cent each asymptotic number differs from that of the toys.

    A band shows the tolerance, and the title gives the verdict.

    Parameters
    ----------
    result
        What `rooflow.check_asymptotics` returned.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.counting(observed=0, signal=1, backgrounds=0.1)
    >>> rf.plots.asymptotics(rf.check_asymptotics(model, toys=1000, workers=1)).get_title("right")
    'The formulas do not hold'
    """
    require(result, AsymptoticsCheck)
    ax = row_axes(ax, [check.quantity for check in result.checks], margin=1.5)
    shifts, errors = 100 * np.array([(check.difference, check.difference_error) for check in result.checks]).T
    tolerance = 100 * result.tolerance
    ax.axvspan(-tolerance, tolerance, color=GREEN, alpha=0.35, linewidth=0)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.errorbar(shifts, range(len(shifts)), xerr=errors, **POINTS)
    reach = 1.25 * max(tolerance, (np.abs(shifts) + errors).max())
    ax.set(xlim=(-reach, reach), xlabel="Asymptotic / toys \N{MINUS SIGN} 1 [%]")
    ax.set_title(
        "Undecided" if result.verdict == "undecided" else f"The formulas {result.verdict}", loc="right"
    )
    return ax


@styled()
def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw a row for each method, with its one-sigma interval and its observed and expected upper limit.

    Parameters
    ----------
    result
        What `rooflow.compare_methods` returned.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> answers = rf.compare_methods(rf.on_off(on=57, off=447, tau=10), methods=["asymptotic", "profile"])
    >>> [label.get_text() for label in rf.plots.comparison(answers).get_yticklabels()]
    ['asymptotic', 'profile']
    """
    require(result, Comparison)
    is_crossed = len({answer.engine for answer in result.answers}) > 1
    names = [
        f"{answer.method}, {answer.engine}" if is_crossed else answer.method for answer in result.answers
    ]
    ax = name_rows(axes(ax, (7, max(3.4, 0.55 * len(names)))), names)
    frame = result.to_pandas()
    rows, limit = np.arange(len(frame)), f"{percent(result.cl)} limit"
    ax.hlines(rows, frame["lower"], frame["upper"], color=BLUE, linewidth=9, label="68% interval")
    ax.errorbar(frame["limit"], rows, xerr=frame["limit_error"].fillna(0), label=limit, **_LIMIT_POINTS)
    ax.plot(
        frame["expected_limit"], rows, "<", color=RED, markersize=7, fillstyle="none", label="Expected limit"
    )
    ends = np.nan_to_num(frame[["lower", "upper", "limit", "expected_limit"]].to_numpy(float), posinf=0)
    ax.set(xlim=(1.08 * min(ends.min(), 0), 1.08 * ends.max() or 1), xlabel=symbol(result.poi))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3)
    return ax
