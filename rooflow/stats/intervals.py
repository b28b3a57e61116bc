"""Intervals for a Gaussian estimate and for a Poisson mean."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rooflow._types import Array
from rooflow.stats._arrays import COUNT, FINITE, LEVEL, MEAN, NOT_NEGATIVE, Values, broadcast, plain
from rooflow.stats._solve import SMALLEST_TAIL, first_count, first_value, log_series
from rooflow.stats.exact_tests import beyond_all_counts

ONE_SIGMA = math.erf(math.sqrt(0.5))


@dataclass(frozen=True, slots=True)
class Interval:
    """Two edges: floats, or arrays of one shape."""

    lower: Values
    upper: Values


def gaussian_interval(estimate: ArrayLike, error: ArrayLike, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The central interval around an estimate with a Gaussian error."""
    z = -special.ndtri((1 - LEVEL("cl", cl)) / 2)
    centre, sigma, z = broadcast(FINITE("estimate", estimate), NOT_NEGATIVE("error", error), z)
    return Interval(plain(centre - z * sigma), plain(centre + z * sigma))


def neyman_interval(n: ArrayLike, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The central confidence interval (Garwood's) for the mean of a Poisson count ``n``.

    Examples
    --------
    >>> interval = neyman_interval(4)
    >>> round(interval.lower, 5), round(interval.upper, 5)
    (2.08566, 7.16275)
    """
    return Interval(*map(plain, garwood_edges(*broadcast(COUNT("n", n), LEVEL("cl", cl)))))


def garwood_edges(count: Array, cl: Array | float = ONE_SIGMA) -> tuple[Array, Array]:
    """The edges of `neyman_interval`, also for counts that are not whole."""
    tail = (1 - cl) / 2
    return np.where(count > 0, special.gammaincinv(count, tail), 0.0), special.gammainccinv(count + 1, tail)


def neyman_belt(mean: ArrayLike, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The least and the greatest count whose `neyman_interval` holds ``mean``."""
    mu, tail = broadcast(MEAN("mean", mean), (1 - LEVEL("cl", cl)) / 2)
    lower = first_count(lambda k: special.pdtr(k, mu) >= tail, beyond_all_counts(mu))
    upper = first_count(lambda k: special.pdtrc(k, mu) < tail, beyond_all_counts(mu))
    return Interval(plain(lower), plain(upper))


def poisson_posterior(s: ArrayLike, n: ArrayLike, b: ArrayLike = 0.0) -> Values:
    """The density of a signal ``s``, for a flat prior on s >= 0 and ``n`` events over a known background."""
    signal, count, background = broadcast(FINITE("s", s), COUNT("n", n), MEAN("b", b))
    log_density = _log_poisson(count, np.maximum(signal, 0) + background) - _log_at_most(count, background)
    return plain(np.where(signal >= 0, np.exp(log_density), 0.0))


def bayesian_interval(n: ArrayLike, b: ArrayLike = 0.0, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The central interval of `poisson_posterior`."""
    count, background, level = _checked(n, b, cl)
    lower, upper = (_signal_with_tail(count, background, (1 + side * level) / 2) for side in (1, -1))
    return Interval(plain(lower), plain(upper))


def shortest_interval(n: ArrayLike, b: ArrayLike = 0.0, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The shortest interval of `poisson_posterior`. Its edges have equal density, unless one is 0."""
    count, background, level = _checked(n, b, cl)
    log_total = _log_at_most(count, background)

    def edges(width: Array) -> tuple[Array, Array]:
        # Means x and x + w have equal density where x = w / (exp(w / n) - 1).
        with np.errstate(divide="ignore", over="ignore"):
            lower = np.maximum(width / np.expm1(width / count) - background, 0.0)
        return lower, lower + width

    def content(width: Array) -> Array:
        above = [np.exp(_log_at_most(count, background + edge) - log_total) for edge in edges(width)]
        return above[0] - above[1]

    lower, upper = edges(first_value(lambda width: content(width) >= level, 0.0, beyond_all_counts(count)))
    return Interval(plain(lower), plain(upper))


def poisson_upper_limit(n: ArrayLike, b: ArrayLike = 0.0, *, cl: ArrayLike = 0.95) -> Values:
    """The exact CLs limit on a signal over a known background. It equals the flat-prior Bayesian limit.

    Examples
    --------
    >>> poisson_upper_limit([0, 3], 3).round(4).tolist()
    [2.9957, 5.3954]
    """
    count, background, level = _checked(n, b, cl)
    return plain(_signal_with_tail(count, background, 1 - level))


def _checked(n: ArrayLike, b: ArrayLike, cl: ArrayLike) -> tuple[Array, ...]:
    return broadcast(COUNT("n", n), MEAN("b", b), LEVEL("cl", cl))


def _signal_with_tail(n: Array, b: Array, tail: Array) -> Array:
    """The signal above which the posterior has the probability ``tail``."""
    log_target = _log_at_most(n, b) + np.log(tail)
    signal = np.asarray(special.gammainccinv(n + 1, np.exp(log_target)) - b)
    if (far := log_target < math.log(SMALLEST_TAIL)).any():
        signal[far] = first_value(
            lambda s: _log_at_most(n[far], b[far] + s) <= log_target[far], 0.0, beyond_all_counts(n[far])
        )
    return np.maximum(signal, 0.0)


def _log_poisson(n: Array, mean: Array) -> Array:
    return special.xlogy(n, mean) - mean - special.gammaln(n + 1)


def _log_at_most(n: Array, mean: Array) -> Array:
    """ln P(X <= n), also where the mean is so far above n that the probability underflows."""
    tail = special.gammaincc(n + 1, mean)
    logarithm = np.asarray(np.log(np.maximum(tail, SMALLEST_TAIL)))
    if (far := tail < SMALLEST_TAIL).any():
        count, large = n[far], mean[far]
        logarithm[far] = _log_poisson(count, large) + log_series(lambda k: (count - k) / large)
    return logarithm
