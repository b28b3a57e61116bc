"""Exact tests on one count: binomial, hypergeometric and Poisson."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.stats._arrays import (
    COUNT,
    LEVEL,
    MEAN,
    PROBABILITY,
    UP_TO_INFINITY,
    Domain,
    Values,
    broadcast,
    plain,
)
from rooflow.stats._solve import first_count

MAX_POPULATION = 1e6
_POPULATION = Domain("a whole number from 0 to 1e6", 0.0, MAX_POPULATION, whole=True)
# A tail that equals alpha, such as 1/20 at 5%, must reject whichever way it was rounded.
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True, eq=False)
class ExactTest:
    """A test on one count, made by `binomial_test`, `hypergeometric_test` or `poisson_test`.

    The critical count, size and power are those of the test that rejects an excess.
    """

    null: Array
    _tail: Callable[[Array, Array, bool], Array] = field(repr=False)  # P(X >= k) if upper, else P(X < k)
    _domain: Domain = field(repr=False)
    _highest: Array = field(repr=False)
    _unbounded: bool = field(default=False, repr=False)

    def p_value(
        self, count: ArrayLike, *, alternative: Literal["greater", "less", "two-sided"] = "greater"
    ) -> Values:
        """The probability of ``count`` or a more extreme one. Two-sided, it is twice the smaller tail."""
        check.choice("alternative", alternative, ("greater", "less", "two-sided"))
        observed, highest = broadcast(COUNT("count", count), self._highest)
        if not self._unbounded and (impossible := observed > highest).any():
            raise ModelError(
                f"count is {observed[impossible][0]:g} but at most {highest[impossible][0]:g} can occur"
            )
        if alternative == "greater":
            return plain(self._tail(observed, self.null, True))
        lower = self._tail(observed + 1, self.null, False)
        if alternative == "less":
            return plain(lower)
        return plain(np.minimum(1.0, 2 * np.minimum(lower, self._tail(observed, self.null, True))))

    def critical_count(self, alpha: ArrayLike = 0.05) -> Values:
        """The least count with p <= ``alpha``. It is one above the largest possible if none rejects."""
        level, highest = broadcast(LEVEL("alpha", alpha), self._highest)
        return plain(first_count(lambda k: self._tail(k, self.null, True) <= level * _ROUNDING, highest + 1))

    def size(self, alpha: ArrayLike = 0.05) -> Values:
        """The true rate of false rejections, which is at most ``alpha`` because counts are whole."""
        return self.power(self.null, alpha)

    def power(self, truth: ArrayLike, alpha: ArrayLike = 0.05) -> Values:
        """The probability to reject if the success rate, odds ratio or Poisson mean is ``truth``."""
        return self.at_least(self.critical_count(alpha), truth)

    def at_least(self, count: ArrayLike, truth: ArrayLike) -> Values:
        """The probability of ``count`` or more if the success rate, odds ratio or mean is ``truth``."""
        least, value, _ = broadcast(COUNT("count", count), self._domain("truth", truth), self._highest)
        return plain(self._tail(least, value, True))


def binomial_test(trials: ArrayLike, rate: ArrayLike = 0.5) -> ExactTest:
    """The test of the number of successes in ``trials``, each with the probability ``rate``.

    Examples
    --------
    >>> test = binomial_test(8)
    >>> test.critical_count(0.05), round(test.power(0.9), 4)
    (7.0, 0.8131)
    """
    n, null = broadcast(COUNT("trials", trials), PROBABILITY("rate", rate))

    def tail(k: Array, p: Array, upper: bool) -> Array:
        inside = (special.betainc if upper else special.betaincc)(k, n - k + 1, p)
        return np.where(k <= 0, upper, np.where(k > n, not upper, inside))

    return ExactTest(null, tail, PROBABILITY, n)


def poisson_test(mean: ArrayLike) -> ExactTest:
    """The test of a count against a known Poisson ``mean``.

    Examples
    --------
    >>> f"{poisson_test(0.5).p_value(5):.4e}"
    '1.7212e-04'
    """
    null = MEAN("mean", mean)

    def tail(k: Array, value: Array, upper: bool) -> Array:
        return np.where(k <= 0, upper, (special.gammainc if upper else special.gammaincc)(k, value))

    return ExactTest(null, tail, MEAN, beyond_all_counts(null), True)


def beyond_all_counts(mean: Array) -> Array:
    """A count whose Poisson tail is below the smallest double."""
    return np.ceil(mean + 40 * np.sqrt(mean) + 500)


def hypergeometric_test(population: ArrayLike, marked: ArrayLike, draws: ArrayLike) -> ExactTest:
    """Fisher's test of how many of ``draws`` items, taken from ``population``, are among the ``marked``.

    Its power is a function of the odds ratio, which is 1 for blind draws and infinite for perfect ones.

    Examples
    --------
    >>> round(1 / hypergeometric_test(8, 4, 4).p_value(4))
    70
    """
    sizes = broadcast(
        _POPULATION("population", population), _POPULATION("marked", marked), _POPULATION("draws", draws)
    )
    if (np.maximum(sizes[1], sizes[2]) > sizes[0]).any():
        raise ModelError("marked and draws cannot exceed population; check the order of the arguments")

    def tail(k: Array, odds: Array, upper: bool) -> Array:
        return np.vectorize(_hypergeometric_tail, otypes=[float])(*sizes, k, odds, upper)

    return ExactTest(np.ones(sizes[0].shape), tail, UP_TO_INFINITY, np.minimum(sizes[1], sizes[2]))


def _hypergeometric_tail(
    population: float, marked: float, draws: float, count: float, odds: float, upper: bool
) -> float:
    others = population - marked - draws
    k = np.arange(max(0.0, -others), min(marked, draws) + 1)
    if odds in (0, np.inf):
        return float((k[-1 if odds else 0] >= count) == upper)
    steps = np.log(odds) + np.log((marked - k[:-1]) * (draws - k[:-1]) / (k[1:] * (others + k[1:])))
    log_weights = np.concatenate([[0.0], np.cumsum(steps)])
    weights = np.exp(log_weights - log_weights.max())
    return float(weights[(k >= count) == upper].sum() / weights.sum())
