"""From the Hessian to the covariance."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from rooflow._types import Array
from rooflow.likelihood.binned_likelihood import BinnedLikelihood

_FLAT = 1e-12  # relative to the curvature along the parameters themselves
_STEEP = 1e12
_STEPS_OFF = np.geomspace(1e-14, 1e8, 120)


def _well_conditioned_inverse(matrix: Array) -> Array | None:
    """By Cholesky's method, at a tenth of the cost of the eigenvectors that a singular matrix needs."""
    if not matrix.size:
        return None
    factor, failed = lapack.dpotrf(matrix)
    if failed or np.diag(factor).min() ** 2 < 1e4 * _FLAT:
        return None
    upper = lapack.dpotri(factor)[0]
    return upper + np.triu(upper, 1).T


def invert_hessian(hessian: Array, *, floating: NDArray[np.bool_], at_bound: NDArray[np.bool_]) -> Array:
    """The covariance: 0 for parameters that do not float, NaN for those that have no error."""
    covariance = np.zeros_like(hessian)
    known = floating & (np.diag(hessian) > 0)
    block = np.ix_(known, known)
    scale = 1 / np.sqrt(np.diag(hessian)[known])
    scales = np.outer(scale, scale)
    scaled = (hessian + hessian.T)[block] * scales / 2
    if known.sum() == floating.sum() and (inverse := _well_conditioned_inverse(scaled)) is not None:
        covariance[block] = inverse * scales
        return covariance
    curvatures, directions = np.linalg.eigh(scaled)
    flat = curvatures < _FLAT
    if flat.any() and (known & at_bound).any():
        # On a bound, the NLL need not bend upwards at all.
        covariance = invert_hessian(hessian, floating=floating & ~at_bound, at_bound=at_bound)
        undetermined = floating & at_bound
    else:
        covariance[block] = (directions[:, ~flat] / curvatures[~flat]) @ directions[:, ~flat].T * scales
        undetermined = floating & ~known
        undetermined[known] = (np.abs(directions[:, flat]) > 1e-4).any(axis=1)
    covariance[np.ix_(undetermined, undetermined)] = np.nan
    return covariance


def off_cusps(likelihood: BinnedLikelihood, point: Array, lower: Array, upper: Array) -> Array:
    """The point, moved a little way off each lower bound at which the NLL is infinitely steep."""
    point = point.copy()
    if not len(likelihood.layout.tape_steps):
        return point
    for p in np.flatnonzero((likelihood.derivatives(point)[0] > _STEEP) & (point == lower) & (lower < upper)):
        trials = np.tile(point, (len(_STEPS_OFF) + 1, 1))
        trials[1:, p] = np.minimum(point[p] + _STEPS_OFF, upper[p])
        nll = likelihood.nll(trials)
        point[p] = trials[np.argmax(nll > nll[0] + 0.3), p]
    return point


def local_covariance(likelihood: BinnedLikelihood, point: Array, lower: Array, upper: Array) -> Array:
    """A positive definite guess of the posterior's spread in the parameters with lower < upper."""
    gradient, hessian = likelihood.derivatives(off_cusps(likelihood, point, lower, upper))
    floating = lower < upper
    # A slope against a bound, and a finite range, confine a parameter even without curvature.
    confinement = gradient[floating] ** 2 + 12 / (upper - lower)[floating] ** 2
    precision = np.nan_to_num(hessian[np.ix_(floating, floating)]) + np.diag(np.nan_to_num(confinement))
    scale = np.sqrt(np.abs(np.diag(precision)))
    scales = np.outer(*[np.where(scale > 0, scale, 1.0)] * 2)
    curvatures, directions = np.linalg.eigh(precision / scales)
    return (directions / np.maximum(np.abs(curvatures), 1e-10)) @ directions.T / scales
