"""The distributions of a test statistic: from toys, from the asymptotic formulas, or both."""

from collections.abc import Callable
from math import exp, log, sqrt
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, headroom, styled
from rooflow.plots.labels import symbol
from rooflow.plots.marks import BLUE, RED, marker_line
from rooflow.plots.result_checks import require
from rooflow.results import CLs, GoodnessOfFit, HypothesisTest, Significance, ToyDistribution
from rooflow.runners.tail_formulas import log_tail, log_tails, straightened

type Tail = Callable[[float], float]  # the probability above a value
type Tested = Significance | CLs | HypothesisTest | GoodnessOfFit


class _Hypothesis(NamedTuple):
    name: str
    toys: ToyDistribution | None
    tail: Tail | None


@styled()
def distributions(
    result: Tested, *, asymptotic: Significance | CLs | None = None, bins: int = 40, ax: Axes | None = None
) -> Axes:
    """Draw the distribution of a test statistic under each hypothesis, with its observed value.

    Toys are histograms, and asymptotic distributions are curves through the same bins.

    Parameters
    ----------
    result
        A significance, a CLs, a test of two hypotheses, or a goodness of fit, whose statistic is the
        deviance.
    asymptotic
        For a significance or a CLs from toys, the `Asymptotic` result of the same test. It adds the curves
        that depend on the model.
    bins
        The number of bins.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> excess = rf.Asymptotic(rf.on_off(on=57, off=447, tau=10, signal=15)).significance()
    >>> rf.plots.distributions(excess).get_xlabel()
    '$q_0$'
    """
    require(result, Significance, CLs, HypothesisTest, GoodnessOfFit)
    if asymptotic is not None:
        _require_same_test(result, asymptotic)
    elif isinstance(result, Significance | CLs) and result.null_toys is None:
        asymptotic = result
    bins = check.whole_number("bins", bins, 2, 10_000)
    xlabel, observed, hypotheses = _describe(result, asymptotic)
    ax, edges = axes(ax), _edges(hypotheses, observed, bins)
    least = 1.0
    for (name, toys, tail), color, fill in zip(hypotheses, (BLUE, RED), (0.3, 0.0), strict=False):
        if toys is not None and toys.size:
            counts = np.histogram(np.clip(toys.values, *edges[[0, -1]]), edges, weights=toys.counts)[0]
            shares: Array = counts / toys.size
            least = min(least, float(shares[shares > 0].min()))
            ax.stairs(
                shares, edges, fill=True, facecolor=(color, fill), edgecolor=color, linewidth=1.3,
                label=f"{name}, toys",
            )  # fmt: skip
        if tail is not None:
            shares = -np.diff([1.0, *map(tail, edges[1:])])  # the first bin holds the spike at zero
            centres = (edges[1:] + edges[:-1]) / 2
            ax.plot(centres, shares, color=color, linestyle="--", label=f"{name}, asymptotic")
            least = min(least, max(float(shares.min()), 1e-8)) if toys is None else least
    ax.set(
        yscale="log", xlabel=xlabel, ylabel="Probability per bin", xlim=edges[[0, -1]], ylim=(least / 2, 1)
    )
    if observed is not None and np.isfinite(observed):
        marker_line(ax, observed, f"Observed {observed:.4g}")
    headroom(ax, 0.2)
    ax.set_yticks([tick for tick in ax.get_yticks() if least / 2 <= tick <= 1])
    ax.legend(loc="upper right", ncols=2)
    return ax


def _require_same_test(result: Tested, asymptotic: Any) -> None:
    if not isinstance(result, Significance | CLs):
        raise ModelError(f"a {type(result).__name__} takes no asymptotic result; leave that out")
    require(asymptotic, type(result))
    value = "signal" if isinstance(result, Significance) else "value"
    drawn, given = (f"{each.poi} = {getattr(each, value):g}" for each in (result, asymptotic))
    if drawn != given:
        raise ModelError(
            f"asymptotic is a test of {given}, but the result one of {drawn}; test the same value"
        )


def _describe(result: Tested, asymptotic: Any) -> tuple[str, float | None, list[_Hypothesis]]:
    """The statistic's name and value, and what is known under each hypothesis (arXiv:1007.1727)."""
    if isinstance(result, GoodnessOfFit):
        fitted = _Hypothesis("Fitted model", result.deviance_toys, lambda q: special.chdtrc(result.ndf, q))
        return "Deviance", result.deviance, [fitted]
    tails: list[Tail | None] = [None, None]
    if isinstance(result, HypothesisTest):
        xlabel, values = "Test statistic", [result.null, result.alt]
    elif isinstance(result, Significance):
        xlabel, values = "$q_0$", [{result.poi: 0.0}, {result.poi: result.signal}]
        tails[0] = lambda q: exp(log_tail(sqrt(q)))
        if asymptotic and asymptotic.expected_z is not None:
            tails[1] = lambda q: exp(log_tail(sqrt(q) - asymptotic.expected_z))
    else:
        xlabel, values = r"$\tilde{q}_\mu$", [{result.poi: result.value}, {result.poi: 0.0}]
        if asymptotic and 0 < asymptotic.median < 1:
            asimov = straightened(log(asymptotic.median)) ** 2
            tails = [lambda q: exp(log_tails(q, asimov)[0]), lambda q: exp(log_tails(q, asimov)[1])]
    names = [", ".join(f"{symbol(name)} = {value:g}" for name, value in each.items()) for each in values]
    return (
        xlabel,
        result.statistic,
        list(map(_Hypothesis, names, (result.null_toys, result.alt_toys), tails, strict=False)),
    )


def _edges(hypotheses: list[_Hypothesis], observed: float | None, bins: int) -> Array:
    """Bins that hold the observed value and all finite toys, or else nearly all of the curves."""
    ends = [] if observed is None else [observed]
    for _, toys, tail in hypotheses:
        if toys is not None:
            finite = toys.values[np.isfinite(toys.values)]
            ends += [*finite[:1], *finite[-1:]]
        if tail is not None:
            reaches = np.geomspace(1, 1e6, 400)
            ends += (
                [0.0] if toys is not None else [0.0, reaches[np.argmax([tail(q) < 1e-3 for q in reaches])]]
            )
    ends = [end for end in ends if np.isfinite(end)] or [0.0]
    low, high = min(ends), max(ends)
    margin = 0.04 * (high - low) or 1.0
    return np.linspace(low if low == 0 else low - margin, high + margin, bins + 1)
