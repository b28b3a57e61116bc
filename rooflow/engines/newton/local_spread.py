"""The extent of a compiled likelihood around a minimum."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.hessian import spread
from rooflow.likelihood.binned_likelihood import BinnedLikelihood

_STEEP = 1e12
_STEPS_OFF = np.geomspace(1e-14, 1e8, 120)


def off_cusps(likelihood: BinnedLikelihood, point: Array, lower: Array, upper: Array) -> Array:
    """The point, moved a little way off each lower bound at which the NLL is infinitely steep."""
    point = point.copy()
    if not len(likelihood.layout.tape_steps):
        return point
    for p in np.flatnonzero((likelihood.gradient(point) > _STEEP) & (point == lower) & (lower < upper)):
        trials = np.tile(point, (len(_STEPS_OFF) + 1, 1))
        trials[1:, p] = np.minimum(point[p] + _STEPS_OFF, upper[p])
        nll = likelihood.nll(trials)
        point[p] = trials[np.argmax(nll > nll[0] + 0.3), p]
    return point


def local_covariance(likelihood: BinnedLikelihood, point: Array, lower: Array, upper: Array) -> Array:
    """The `spread` of the parameters with lower < upper."""
    point = off_cusps(likelihood, point, lower, upper)
    gradient, hessian = likelihood.gradient(point), likelihood.hessian(point)
    floating = lower < upper
    return spread(gradient[floating], hessian[np.ix_(floating, floating)], (upper - lower)[floating])
