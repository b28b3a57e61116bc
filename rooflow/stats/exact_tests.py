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
    """An exact test on one count, made by `binomial_test`, `hypergeometric_test` or `poisson_test`.

    The critical count, size and power are those of the test that rejects an excess. The methods take
    numbers or arrays, and return a float if the test and all their arguments are single numbers.

    Attributes
    ----------
    null
        The success rate, odds ratio or Poisson mean under the null hypothesis.

    Examples
    --------
    >>> test = poisson_test(3)
    >>> round(test.p_value(7), 4), test.critical_count(0.05)
    (0.0335, 7.0)
    >>> round(test.size(0.05), 4), round(test.power(10, 0.05), 4)
    (0.0335, 0.8699)
    """

    null: Array
    _tail: Callable[[Array, Array, bool], Array] = field(repr=False)  # P(X >= k) if upper, else P(X < k)
    _domain: Domain = field(repr=False)
    _highest: Array = field(repr=False)
    _unbounded: bool = field(default=False, repr=False)

    def p_value(
        self, count: ArrayLike, *, alternative: Literal["greater", "less", "two-sided"] = "greater"
    ) -> Values:
        """The probability of ``count`` or a more extreme one under the null hypothesis.

        Parameters
        ----------
        count
            The observed count.
        alternative
            Which counts are extreme: ``"greater"`` tests for an excess and ``"less"`` for a deficit.
            ``"two-sided"`` gives twice the smaller of those two p-values, but at most 1.

        Returns
        -------
        float or array
            The p-value, which includes the probability of ``count`` itself.
        """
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
        """The least count that rejects the null hypothesis.

        Parameters
        ----------
        alpha
            The significance level. A count rejects if its p-value is at most this.

        Returns
        -------
        float or array
            The count. If none rejects, it is one above the largest possible.
        """
        level, highest = broadcast(LEVEL("alpha", alpha), self._highest)
        return plain(first_count(lambda k: self._tail(k, self.null, True) <= level * _ROUNDING, highest + 1))

    def size(self, alpha: ArrayLike = 0.05) -> Values:
        """The probability to reject the null hypothesis although it is true.

        Parameters
        ----------
        alpha
            The significance level of the test.

        Returns
        -------
        float or array
            The probability. It is at most ``alpha``, and usually less because counts are whole.
        """
        return self.power(self.null, alpha)

    def power(self, truth: ArrayLike, alpha: ArrayLike = 0.05) -> Values:
        """The probability to reject the null hypothesis if ``truth`` holds.

        Parameters
        ----------
        truth
            The true success rate, odds ratio or Poisson mean.
        alpha
            The significance level of the test.

        Returns
        -------
        float or array
            The probability of the critical count or more.
        """
        return self.at_least(self.critical_count(alpha), truth)

    def at_least(self, count: ArrayLike, truth: ArrayLike) -> Values:
        """The probability to reach a count if ``truth`` holds.

        Parameters
        ----------
        count
            The count to reach.
        truth
            The true success rate, odds ratio or Poisson mean.

        Returns
        -------
        float or array
            The probability of ``count`` or more.
        """
        least, value, _ = broadcast(COUNT("count", count), self._domain("truth", truth), self._highest)
        return plain(self._tail(least, value, True))


def binomial_test(trials: ArrayLike, rate: ArrayLike = 0.5) -> ExactTest:
    """Make the exact test of the number of successes in independent trials.

    Parameters
    ----------
    trials
        The number of trials.
    rate
        The probability that one trial succeeds under the null hypothesis.

    Returns
    -------
    ExactTest
        It gives p-values and critical counts, and the power against a true rate.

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
    """Make the exact test of a count against a known Poisson mean.

    Parameters
    ----------
    mean
        The expected count under the null hypothesis, such as a background without uncertainty.

    Returns
    -------
    ExactTest
        It gives p-values and critical counts, and the power against a true mean.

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
    """Make Fisher's exact test of how many marked items are among those drawn from a population.

    Under the null hypothesis the draws are blind to the marks.

    Parameters
    ----------
    population
        The number of all items, at most a million.
    marked
        How many of them are marked.
    draws
        How many are drawn, without replacement.

    Returns
    -------
    ExactTest
        It gives p-values and critical counts. Its power is a function of the odds ratio, which is 1 for
        blind draws and infinite for perfect ones.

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
