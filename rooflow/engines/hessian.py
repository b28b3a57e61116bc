"""From the Hessian to the covariance."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from rooflow._types import Array

_FLAT = 1e-12  # relative to the curvature along the parameters themselves
_STRIP = 128  # rows


def _well_conditioned_inverse(matrix: Array, flat: float) -> Array | None:
    """By Cholesky's method, at a tenth of the cost of the eigenvectors that a singular matrix needs."""
    if not matrix.size:
        return None
    factor, failed = lapack.dpotrf(matrix.T)
    if failed or factor.diagonal().min() ** 2 < 1e4 * flat:
        return None
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T  # with zeros above the diagonal
    for first in range(0, len(inverse), _STRIP):  # in place, since it may fill hundreds of megabytes
        last = first + _STRIP
        inverse[:first, first:last] = inverse[first:last, :first].T
        inverse[first:last, first:last] += np.tril(inverse[first:last, first:last], -1).T
    return inverse


def invert_hessian(
    hessian: Array, *, floating: NDArray[np.bool_], at_bound: NDArray[np.bool_], flat: float = _FLAT
) -> Array:
    """The covariance: 0 for parameters that do not float, NaN for those that have no error."""
    covariance, diagonal = np.zeros(hessian.shape), hessian.diagonal()
    known = floating & (diagonal > 0)
    block = (slice(None),) * 2 if known.all() else np.ix_(known, known)
    scale = diagonal[known] ** -0.5
    scaled = (hessian + hessian.T)[block]
    scaled *= scale[:, None] / 2
    scaled *= scale
    if (known == floating).all() and (inverse := _well_conditioned_inverse(scaled, flat)) is not None:
        inverse *= scale[:, None]
        inverse *= scale
        if known.all():
            return inverse
        covariance[block] = inverse
        return covariance
    scales = scale[:, None] * scale
    curvatures, directions = np.linalg.eigh(scaled)
    is_flat = curvatures < flat
    if is_flat.any() and (known & at_bound).any():
        # On a bound, the NLL need not bend upwards at all.
        covariance = invert_hessian(hessian, floating=floating & ~at_bound, at_bound=at_bound, flat=flat)
        undetermined = floating & at_bound
    else:
        covariance[block] = (
            (directions[:, ~is_flat] / curvatures[~is_flat]) @ directions[:, ~is_flat].T * scales
        )
        undetermined = floating & ~known
        undetermined[known] = (np.abs(directions[:, is_flat]) > 100 * flat**0.5).any(axis=1)
    covariance[np.ix_(undetermined, undetermined)] = np.nan
    return covariance


def spread(gradient: Array, hessian: Array, widths: Array) -> Array:
    """A positive definite guess of a posterior's covariance, in parameters whose ranges have these widths."""
    # A slope against a bound, and a finite range, confine a parameter even without curvature.
    precision = np.nan_to_num(hessian) + np.diag(np.nan_to_num(gradient**2 + 12 / widths**2))
    scale = np.sqrt(np.abs(np.diag(precision)))
    scales = np.outer(*[np.where(scale > 0, scale, 1.0)] * 2)
    curvatures, directions = np.linalg.eigh(precision / scales)
    return (directions / np.maximum(np.abs(curvatures), 1e-10)) @ directions.T / scales
