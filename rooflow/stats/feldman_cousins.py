"""Feldman and Cousins' unified intervals for a Poisson signal over a known background.

Counts are ranked by P(k | mean) / P(k | max(k, b)). The counts that outrank n form a run from next to n
up or down to some K, and that run grows by one at each mean where a further count ties with n. So the
edges follow exactly from those means, without a grid that could miss a thin sliver of the belt.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from rooflow._types import Array
from rooflow.stats._arrays import LEVEL, Domain, broadcast, plain
from rooflow.stats._solve import first_value
from rooflow.stats.intervals import ONE_SIGMA, Interval

_COUNT = Domain("a whole number from 0 to 1e7", 0.0, 1e7, whole=True)
_MEAN = Domain("a number from 0 to 1e7", 0.0, 1e7)
_TEETH = 16  # of the sawtooth that the upper edge makes as b grows; each is lower than the last


def feldman_cousins_interval(n: ArrayLike, b: ArrayLike = 0.0, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """Feldman and Cousins' unified interval for a Poisson signal over a known background.

    As in the tables of Phys. Rev. D 57 (1998) 3873, the upper edge is raised where needed so that it
    never grows with the background.

    Parameters
    ----------
    n
        The observed count.
    b
        The expected background, in events.
    cl
        The confidence level. The default is one sigma, 68.27%.

    Returns
    -------
    Interval
        The ``lower`` and ``upper`` edge for the signal, in events. Neither is negative.

    Examples
    --------
    >>> interval = feldman_cousins_interval(6, 3, cl=0.9)
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (0.15, 8.47)
    """
    arguments = broadcast(_COUNT("n", n), _MEAN("b", b), LEVEL("cl", cl))
    lower, upper = (np.vectorize(edge, otypes=[float])(*arguments) for edge in (_lower_edge, _upper_edge))
    return Interval(plain(lower), plain(upper))


def feldman_cousins_belt(s: ArrayLike, b: ArrayLike = 0.0, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The counts that Feldman and Cousins' ordering accepts for a true signal.

    Parameters
    ----------
    s
        The true signal, in events. An array gives the whole belt.
    b
        The expected background, in events.
    cl
        The confidence level. The default is one sigma, 68.27%.

    Returns
    -------
    Interval
        The least and the greatest accepted count, as ``lower`` and ``upper``.

    Examples
    --------
    >>> feldman_cousins_belt(0.5, 3, cl=0.9)
    Interval(lower=0.0, upper=6.0)
    """
    arguments = broadcast(_MEAN("s", s), _MEAN("b", b), LEVEL("cl", cl))
    lower, upper = np.vectorize(_accepted_counts, otypes=[float, float])(*arguments)
    return Interval(plain(lower), plain(upper))


def _accepted_counts(s: float, b: float, cl: float) -> tuple[float, float]:
    mean = s + b
    k = np.arange(max(0, int(mean - _reach(mean))), mean + _reach(mean))
    log_weight = special.xlogy(k, mean) - mean
    # Without signal all counts up to b tie. The higher go first, as they do for any small signal.
    order = np.lexsort((-k, _log_best(k, b) - log_weight))
    covered = np.cumsum(np.exp(log_weight - special.gammaln(k + 1))[order])
    accepted = k[order[: np.searchsorted(covered, cl) + 1]]
    return accepted.min(), accepted.max()


def _reach(mean: float) -> int:
    return int(20 * np.sqrt(mean) + 150)


def _log_best(k: ArrayLike, b: ArrayLike) -> Array:
    best = np.maximum(k, b)
    return special.xlogy(k, best) - best


def _tie(k: Array, n: float, b: ArrayLike) -> Array:
    """The mean at which the counts k and n have equal rank."""
    return np.exp((_log_best(k, b) - _log_best(n, b)) / (k - n))


def _outranking(k: Array, n: float, mean: Array) -> Array:
    """The probability of the counts from next to n as far as k."""
    low, high = np.where(k < n, k, n + 1), np.where(k < n, n - 1, k)
    return special.pdtr(high, mean) - np.where(low > 0, special.pdtr(low - 1, mean), 0.0)


def _outermost(n: float, cl: float, k: Array, ends: Array) -> tuple[float, float]:
    """The last mean that accepts n, and its K. The run to ``k[i]`` holds from ``ends[i]`` to the next."""
    # The probability of a run has one maximum in the mean, so it is least at an end of its stretch.
    inner, outer = (_outranking(k, n, mean) < cl for mean in (ends[:-1], ends[1:]))
    if not (inner | outer).any():
        return ends[0], k[0]
    last = np.flatnonzero(inner | outer)[-1]
    if outer[last]:
        return ends[last + 1], k[last]
    return float(first_value(lambda mean: _outranking(k[last], n, mean) >= cl, *ends[last : last + 2])), k[
        last
    ]


def _lower_edge(n: float, b: float, cl: float) -> float:
    if n <= b:
        return 0.0
    k = np.arange(n - 1, max(-1, n - _reach(n)), -1)
    ends = _tie(k, n, b)
    return max(0.0, _outermost(n, cl, k, np.append(ends, ends[-1] if k[-1] else b))[0] - b)


def _upper_edge(n: float, b: float, cl: float) -> float:
    k: Array = max(n + 1, np.floor(b)) + np.arange(_reach(max(n, b)), dtype=float)
    mean, last = _outermost(n, cl, k[:-1], _tie(k, n, b))
    return max(0.0, mean - b, _highest_later_tooth(n, b, cl, last + np.arange(_TEETH, dtype=float)))


def _highest_later_tooth(n: float, b: float, cl: float, k: Array) -> float:
    """The greatest upper edge at a larger background. It jumps where a run's stretch first accepts n."""
    peak = np.exp((special.gammaln(k + 1) - special.gammaln(n + 1)) / (k - n))
    mean = first_value(lambda mean: _outranking(k, n, mean) < cl, peak, 2 * k + 100)

    def accepts(background: Array) -> NDArray[np.bool_]:
        return _tie(k + 1, n, background) >= mean

    background = first_value(accepts, b, np.maximum(mean, b))
    jumps = (_outranking(k, n, peak) >= cl) & ~accepts(np.asarray(b))
    return float(np.max(mean - background, where=jumps, initial=0.0))
