"""Finishes fits to huge counts, whose valleys are too narrow for Migrad's estimate of the Hessian."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Minimum
from rooflow.engines.roostats.curvature import inverse_hessian
from rooflow.engines.roostats.fitter import TOLERANCE, Region, descend, is_stiff
from rooflow.engines.roostats.likelihood import Objective

_STEP = 3e-3  # in sigmas
_ROUNDS = 15


def bottom(objective: Objective, start: Array, region: Region, sigmas: Array) -> Minimum:
    """The local minimum below a start. Newton steps go along a valley, and Migrad back to its floor."""
    best = descend(objective, start, region, sigmas)
    if not is_stiff(objective):
        return best
    for _ in range(_ROUNDS):
        step, promised = _newton_step(objective, best.values, region, sigmas)
        if promised < TOLERANCE:
            return best
        for share in (1.0, 0.3, 0.1):
            point = np.clip(best.values + share * step, region.lower, region.upper)
            if objective(point) < np.inf:
                trial = descend(objective, point, region, sigmas)
                if trial.nll < best.nll - TOLERANCE / 10:
                    best = trial
                    break
        else:
            return best  # the promise was an effect of rounding, of a kink or of a bound
    return best._replace(converged=False)


def _newton_step(objective: Objective, point: Array, region: Region, sigmas: Array) -> tuple[Array, float]:
    """The step of the determined parameters that are off their bounds, and the gain that it promises."""
    inside = region.free[((region.lower < point) & (point < region.upper))[region.free]]
    covariance = inverse_hessian(objective, point, region._replace(free=inside), sigmas)
    known = np.flatnonzero(np.diag(covariance) > 0)
    widths = np.sqrt(np.diag(covariance)[known])
    values, vectors = np.linalg.eigh(covariance[np.ix_(known, known)] / np.outer(widths, widths))
    directions = np.zeros((len(known), len(point)))
    directions[:, known] = (vectors * np.sqrt(np.abs(values))).T * widths
    slopes = np.array([objective(point + _STEP * d) - objective(point - _STEP * d) for d in directions]) / (
        2 * _STEP
    )
    slopes[~np.isfinite(slopes)] = 0.0
    return -slopes @ directions, float(slopes @ slopes) / 2
