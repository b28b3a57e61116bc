"""The least amount of data with which an exact test reaches a given power."""

from collections.abc import Callable
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.stats._arrays import (
    LEVEL,
    NOT_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    UP_TO_INFINITY,
    Values,
    broadcast,
    plain,
)
from rooflow.stats._solve import first_count
from rooflow.stats.exact_tests import MAX_POPULATION, ExactTest, binomial_test, hypergeometric_test

_MAX_COUNT = 1e9


def binomial_trials_needed(
    true_rate: ArrayLike, rate: ArrayLike = 0.5, *, alpha: ArrayLike = 0.05, power: ArrayLike = 0.8
) -> Values:
    """The fewest trials with which `binomial_test` reaches a given power.

    Counts are whole, so a few more trials can have slightly less power.

    Parameters
    ----------
    true_rate
        The true probability that a trial succeeds. It must exceed ``rate``.
    rate
        That probability under the null hypothesis.
    alpha
        The significance level of the one-sided test.
    power
        The wanted probability to reject the null hypothesis if ``true_rate`` holds.

    Returns
    -------
    float or array
        The number of trials.

    Examples
    --------
    >>> binomial_trials_needed(0.9)
    8.0
    """
    truth, null, *levels = broadcast(
        PROBABILITY("true_rate", true_rate), PROBABILITY("rate", rate), *_levels(alpha, power)
    )
    if (truth <= null).any():
        raise ModelError("true_rate must exceed rate; for a deficit, count the failures instead")

    def needed(p0: float, *goal: float) -> float:
        return _fewest(lambda n: binomial_test(n, p0), _MAX_COUNT, 512, *goal)

    return plain(np.vectorize(needed, otypes=[float])(null, truth, *levels))


def hypergeometric_population_needed(
    odds: ArrayLike = np.inf, *, alpha: ArrayLike = 0.05, power: ArrayLike = 0.8
) -> Values:
    """The fewest items with which `hypergeometric_test` reaches a given power.

    Half of the items are marked, and half are drawn.

    Parameters
    ----------
    odds
        The true odds ratio, which must exceed 1. The default, infinity, is a draw without mistakes.
    alpha
        The significance level of the one-sided test.
    power
        The wanted probability to reject blind drawing if ``odds`` holds.

    Returns
    -------
    float or array
        The number of items, which is even.

    Examples
    --------
    >>> hypergeometric_population_needed(alpha=2.87e-7)
    26.0
    """
    truth, *levels = broadcast(UP_TO_INFINITY("odds", odds), *_levels(alpha, power))
    if (truth <= 1).any():
        raise ModelError("odds must exceed 1; for a deficit, give its inverse")

    def needed(*goal: float) -> float:
        return 2 * _fewest(lambda n: hypergeometric_test(2 * n, n, n), MAX_POPULATION / 10, 4, *goal)

    return plain(np.vectorize(needed, otypes=[float])(truth, *levels))


def poisson_exposure_needed(
    s: ArrayLike, b: ArrayLike, *, alpha: ArrayLike = 0.05, power: ArrayLike = 0.8
) -> Values:
    """The least exposure, such as a luminosity, with which `poisson_test` finds a signal.

    Parameters
    ----------
    s, b
        The expected signal and the known background, in events per unit of exposure.
    alpha
        The significance level of the one-sided test. For a discovery it is ``p_from_z(5)``.
    power
        The wanted probability to reject the background alone if the signal is there.

    Returns
    -------
    float or array
        The exposure, which is a factor on both ``s`` and ``b``.

    Examples
    --------
    >>> round(poisson_exposure_needed(1, 0, power=0.95), 4)
    2.9957
    """
    signal, background, size, wanted = broadcast(
        POSITIVE("s", s), NOT_NEGATIVE("b", b), *_levels(alpha, power)
    )

    def exposure(critical: Array) -> Array:
        return special.gammaincinv(critical, wanted) / (signal + background)

    def keeps_size(critical: Array) -> NDArray[np.bool_]:
        return special.gammainc(critical, exposure(critical) * background) <= size

    critical = 1 + first_count(lambda k: keeps_size(k + 1), np.full(signal.shape, 1e15))
    if not keeps_size(critical).all():
        raise ModelError("s is so small against b that over 1e15 events are needed")
    return plain(exposure(critical))


def _levels(alpha: ArrayLike, power: ArrayLike) -> tuple[Array, Array]:
    return LEVEL("alpha", alpha), LEVEL("power", power)


def _fewest(
    test_of: Callable[[Array], ExactTest], limit: float, stride: int, truth: float, alpha: float, power: float
) -> float:
    def randomised_suffices(n: Array) -> NDArray[np.bool_]:
        test = test_of(n)
        counts = test.critical_count(alpha) - np.array([0.0, 1.0])
        reached = np.interp(alpha, test.at_least(counts, test.null), test.at_least(counts, truth))
        return np.bool_(reached >= power - 1e-9)  # type: ignore[return-value]

    # The power is a sawtooth in n. That of the randomised test rises steadily and bounds it from above.
    enough = 1.0
    while not randomised_suffices(np.asarray(enough)):
        if enough >= limit:
            raise ModelError(
                f"the effect is so small that over {limit:g} trials are needed; use the normal limit"
            )
        enough = min(4 * enough, limit)
    for start in count(int(first_count(randomised_suffices, enough)), stride):
        sizes = np.arange(start, start + stride, dtype=float)
        if (reached := test_of(sizes).power(truth, alpha) >= power).any():
            break
    return float(sizes[reached][0])
