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
    """Convert a p-value to a significance. A two-sided p is shared between both tails.

    Examples
    --------
    >>> round(z_from_p(0.05), 3), round(z_from_p(0.05, two_sided=True), 3)
    (1.645, 1.96)
    """
    tail, two_sided = PROBABILITY("p", p), check.flag("two_sided", two_sided)
    z = np.asarray(special.ndtri(tail / 2 if two_sided else tail))  # 1 - p would lose small tails
    return plain(np.subtract(0.0, z, out=z))


def z_from_log_p(log_p: ArrayLike) -> Values:
    """Convert ln p to a one-sided significance. It reaches beyond 38 sigma, where p underflows."""
    return plain(0.0 - special.ndtri_exp(_LOG_PROBABILITY("log_p", log_p)))


def p_from_z(z: ArrayLike, *, two_sided: bool = False) -> Values:
    """The probability above ``z`` standard deviations, or outside +-``z`` if two-sided.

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
    """The probability of a chi-square above ``chi2`` with ``ndf`` degrees of freedom.

    Examples
    --------
    >>> round(chi2_p_value(15, 10), 5)
    0.13206
    """
    return plain(special.chdtrc(*broadcast(POSITIVE("ndf", ndf), UP_TO_INFINITY("chi2", chi2))))
