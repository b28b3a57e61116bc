"""Conversions between p-values and significances, and chi-square tails."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rooflow import _arguments as check
from rooflow.stats._arrays import (
    NUMBER,
    POSITIVE,
    PROBABILITY,
    UP_TO_INFINITY,
    Domain,
    Values,
    broadcast,
    plain,
)

_LOG_PROBABILITY = Domain("the logarithm of a probability, at most 0", -math.inf, 0.0)


def z_from_p(p: ArrayLike, *, two_sided: bool = False) -> Values:
    """Convert a p-value to a significance.

    Parameters
    ----------
    p
        The p-value, from 0 to 1.
    two_sided
        Whether ``p`` is shared between both tails of the Gaussian. By default it is the upper tail alone,
        as is usual in particle physics.

    Returns
    -------
    float or array
        The significance in standard deviations. It is negative for a one-sided p above 0.5.

    Examples
    --------
    >>> round(z_from_p(0.05), 3), round(z_from_p(0.05, two_sided=True), 3)
    (1.645, 1.96)
    """
    tail, two_sided = PROBABILITY("p", p), check.flag("two_sided", two_sided)
    z = np.asarray(special.ndtri(tail / 2 if two_sided else tail))  # 1 - p would lose small tails
    return plain(np.subtract(0.0, z, out=z))


def z_from_log_p(log_p: ArrayLike) -> Values:
    """Convert the logarithm of a p-value to a significance, also beyond 38 sigma, where p underflows.

    Parameters
    ----------
    log_p
        The natural logarithm of the one-sided p-value.

    Returns
    -------
    float or array
        The significance in standard deviations.

    Examples
    --------
    >>> round(z_from_log_p(-1000), 1)
    44.6
    """
    return plain(0.0 - special.ndtri_exp(_LOG_PROBABILITY("log_p", log_p)))


def p_from_z(z: ArrayLike, *, two_sided: bool = False) -> Values:
    """Convert a significance to a p-value.

    Parameters
    ----------
    z
        The significance in standard deviations.
    two_sided
        Whether to count both tails of the Gaussian. By default only the upper one counts.

    Returns
    -------
    float or array
        The probability above ``z``, or outside +-``z`` if two-sided.

    Examples
    --------
    >>> f"{p_from_z(5):.4g}"
    '2.867e-07'
    """
    p = np.asarray(NUMBER("z", z) * math.sqrt(0.5))
    if check.flag("two_sided", two_sided):
        return plain(special.erfc(np.abs(p, out=p), out=p))
    return plain(np.multiply(special.erfc(p, out=p), 0.5, out=p))


def chi2_p_value(chi2: ArrayLike, ndf: ArrayLike) -> Values:
    """Convert a chi-square to a p-value.

    Parameters
    ----------
    chi2
        The observed chi-square, not divided by the degrees of freedom.
    ndf
        The number of degrees of freedom. It must be positive, but need not be whole.

    Returns
    -------
    float or array
        The probability of a chi-square above ``chi2``.

    Examples
    --------
    >>> round(chi2_p_value(15, 10), 5)
    0.13206
    """
    return plain(special.chdtrc(*broadcast(POSITIVE("ndf", ndf), UP_TO_INFINITY("chi2", chi2))))
