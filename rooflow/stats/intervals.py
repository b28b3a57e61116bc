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
    """The two edges of an interval, as the functions of `rooflow.stats` return them.

    Attributes
    ----------
    lower, upper
        The edges. They are floats, or arrays of one shape if the function was given arrays.

    Examples
    --------
    >>> neyman_interval([0, 4]).upper.round(2).tolist()
    [1.84, 7.16]
    """

    lower: Values
    upper: Values


def gaussian_interval(estimate: ArrayLike, error: ArrayLike, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The central interval around an estimate with a Gaussian error.

    Parameters
    ----------
    estimate
        The measured value.
    error
        Its standard deviation.
    cl
        The confidence level. The default is one sigma, 68.27%.

    Returns
    -------
    Interval
        The ``lower`` and ``upper`` edge, equally far from the estimate.

    Examples
    --------
    >>> interval = gaussian_interval(10, 2, cl=0.95)
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (6.08, 13.92)
    """
    z = -special.ndtri((1 - LEVEL("cl", cl)) / 2)
    centre, sigma, z = broadcast(FINITE("estimate", estimate), NOT_NEGATIVE("error", error), z)
    return Interval(plain(centre - z * sigma), plain(centre + z * sigma))


def neyman_interval(n: ArrayLike, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The central confidence interval (Garwood's) for the mean of a Poisson count.

    Parameters
    ----------
    n
        The observed count.
    cl
        The confidence level. The default is one sigma, 68.27%.

    Returns
    -------
    Interval
        The ``lower`` and ``upper`` edge for the mean. The lower one is 0 if no event was observed.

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
    """The counts whose `neyman_interval` holds a true Poisson mean.

    Parameters
    ----------
    mean
        The true mean. An array gives the whole belt.
    cl
        The confidence level. The default is one sigma, 68.27%.

    Returns
    -------
    Interval
        The least and the greatest such count, as ``lower`` and ``upper``.

    Examples
    --------
    >>> neyman_belt(10)
    Interval(lower=7.0, upper=13.0)
    """
    mu, tail = broadcast(MEAN("mean", mean), (1 - LEVEL("cl", cl)) / 2)
    lower = first_count(lambda k: special.pdtr(k, mu) >= tail, beyond_all_counts(mu))
    upper = first_count(lambda k: special.pdtrc(k, mu) < tail, beyond_all_counts(mu))
    return Interval(plain(lower), plain(upper))


def poisson_posterior(s: ArrayLike, n: ArrayLike, b: ArrayLike = 0.0) -> Values:
    """The posterior density of a Poisson signal over a known background, for a flat prior on s >= 0.

    Parameters
    ----------
    s
        The signal at which to evaluate the density, in events.
    n
        The observed count.
    b
        The expected background, in events.

    Returns
    -------
    float or array
        The density, which is normalised to 1 and is 0 for a negative signal.

    Examples
    --------
    >>> poisson_posterior([0, 1], n=0).round(3).tolist()
    [1.0, 0.368]
    """
    signal, count, background = broadcast(FINITE("s", s), COUNT("n", n), MEAN("b", b))
    log_density = _log_poisson(count, np.maximum(signal, 0) + background) - _log_at_most(count, background)
    return plain(np.where(signal >= 0, np.exp(log_density), 0.0))


def bayesian_interval(n: ArrayLike, b: ArrayLike = 0.0, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The central credible interval for a Poisson signal over a known background, for a flat prior.

    Parameters
    ----------
    n
        The observed count.
    b
        The expected background, in events.
    cl
        The probability that `poisson_posterior` has within the interval. The default is 68.27%.

    Returns
    -------
    Interval
        The ``lower`` and ``upper`` edge for the signal, in events, with equal probability beyond each.

    Examples
    --------
    >>> interval = bayesian_interval(4)
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (2.84, 7.16)
    """
    count, background, level = _checked(n, b, cl)
    lower, upper = (_signal_with_tail(count, background, (1 + side * level) / 2) for side in (1, -1))
    return Interval(plain(lower), plain(upper))


def shortest_interval(n: ArrayLike, b: ArrayLike = 0.0, *, cl: ArrayLike = ONE_SIGMA) -> Interval:
    """The shortest credible interval for a Poisson signal over a known background, for a flat prior.

    Parameters
    ----------
    n
        The observed count.
    b
        The expected background, in events.
    cl
        The probability that `poisson_posterior` has within the interval. The default is 68.27%.

    Returns
    -------
    Interval
        The ``lower`` and ``upper`` edge for the signal, in events. The density is the same at both, unless
        the lower one is 0.

    Examples
    --------
    >>> interval = shortest_interval(4)
    >>> round(interval.lower, 2), round(interval.upper, 2)
    (2.29, 6.4)
    """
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

    Parameters
    ----------
    n
        The observed count.
    b
        The expected background, in events.
    cl
        The confidence level.

    Returns
    -------
    float or array
        The upper limit on the signal, in events.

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
