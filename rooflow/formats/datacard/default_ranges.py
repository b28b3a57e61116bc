"""The ranges that Combine gives to parameters for which the card states none."""

import math
from functools import cache

from rooflow.spec import DefaultRange, Normal

_TOOL = "Combine"
_SIGMAS = 7.0
_PARAM_SIGMAS = 4.0
_SMALLEST_POISSON_TERM = 1e-12

STRENGTH = DefaultRange(_TOOL, 0.0, 20.0)
SHAPE = DefaultRange(_TOOL, -4.0, 4.0)
UNIT_GAUSSIAN = DefaultRange(_TOOL, -_SIGMAS, _SIGMAS)


def of_param(constraint: Normal) -> DefaultRange:
    mean, above, below = constraint.observed, constraint.sigma, constraint.sigma_below or constraint.sigma
    return DefaultRange(_TOOL, mean - _PARAM_SIGMAS * below, mean + _PARAM_SIGMAS * above)


def of_gamma_factor(width: float) -> DefaultRange:
    """For gmM."""
    return DefaultRange(_TOOL, max(0.01, 1 - 5 * width), 1 + 5 * width)


def of_control_count(count: float) -> DefaultRange:
    """For gmN. Combine steps outwards by 20% until the count has become all but impossible."""

    def end(step: float) -> float:
        mean = count + 1
        while count * math.log(mean) - mean - math.lgamma(count + 1) > math.log(_SMALLEST_POISSON_TERM):
            mean *= step
        return mean

    return DefaultRange(_TOOL, end(0.8) if count else 0.0, end(1.2))


@cache
def of_simulated_events(count: float) -> DefaultRange:
    """For a Poisson factor of autoMCStats: the central interval of seven sigma, over the count."""
    from scipy.special import gammainccinv, gammaincinv, ndtr

    tail = ndtr(-_SIGMAS)
    lower, upper = gammaincinv(count, tail), gammainccinv(count + 1, tail)
    return DefaultRange(_TOOL, float(lower / count), float(upper / count))
