"""Hessians by finite differences, and the covariances that follow from them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.roostats.fitter import Region, survey
from rooflow.engines.roostats.likelihood import Objective

_STEP = 0.03  # in sigmas
_ILL_CONDITIONED = 1e-2
_SINGULAR = 1e-9


def second_differences(function: Callable[[Array], float], point: Array, steps: Array) -> Array:
    """The Hessian in units of the rows of ``steps``."""
    centre = function(point)

    def bend(step: Array) -> float:
        return function(point + step) + function(point - step) - 2 * centre

    with np.errstate(invalid="ignore"):
        hessian = np.diag([bend(step) for step in steps])
        for i, j in zip(*np.tril_indices(len(steps), -1), strict=True):
            hessian[i, j] = hessian[j, i] = (bend(steps[i] + steps[j]) - hessian[i, i] - hessian[j, j]) / 2
    return hessian


def inverse_hessian(objective: Objective, point: Array, region: Region, guesses: Array) -> Array:
    """Over all parameters: 0 for those that do not float, NaN for those that are not determined."""
    covariance = np.zeros((len(point), len(point)))
    nll = objective(point)
    sigmas = survey(objective, point, nll, region, guesses).sigmas if nll < np.inf else guesses * np.inf
    active = region.free[np.isfinite(sigmas[region.free])]
    undetermined = np.setdiff1d(region.free, active)
    if len(active):
        steps = np.eye(len(point))[active] * _STEP * sigmas[active, None]
        hessian = second_differences(objective, point, steps)
        if not np.isfinite(hessian).all():  # the pdf ends at a bound
            margin = 3 * np.abs(steps).sum(axis=0)
            point = np.clip(point, region.lower + margin, region.upper - margin)
            hessian = second_differences(objective, point, steps)
        if not np.isfinite(hessian).all():
            undetermined = region.free
        else:
            covariance, loose = _inverted(objective, point, steps, hessian, sigmas)
            undetermined = np.union1d(undetermined, loose)
    covariance[np.ix_(undetermined, region.free)] = covariance[np.ix_(region.free, undetermined)] = np.nan
    return covariance


def _inverted(
    objective: Objective, point: Array, steps: Array, hessian: Array, sigmas: Array
) -> tuple[Array, NDArray[np.intp]]:
    """The covariance, and the parameters that move along a direction without curvature."""
    values, vectors = np.linalg.eigh(hessian / _STEP**2)
    directions = vectors.T @ steps / _STEP
    if values[0] < _ILL_CONDITIONED:
        # Along the axes, the curvature of a long valley is a small difference of large numbers.
        stretch = 1 / np.sqrt(np.clip(np.abs(values), 1e-6, None))
        stretched = directions * stretch[:, None]
        wide, narrow = (
            second_differences(objective, point, stretched * h) / h**2 for h in (_STEP, _STEP / 2)
        )
        if np.isfinite(wide).all() and np.isfinite(narrow).all():
            values, vectors = np.linalg.eigh((4 * narrow - wide) / 3)
            directions = vectors.T @ stretched
            values[values < 1e-4] = 0.0
    curved = values > _SINGULAR
    flat = np.abs(directions[~curved]) / sigmas
    loose = np.flatnonzero(np.any(flat > 1e-3 * flat.max(axis=1, keepdims=True, initial=0.0), axis=0))
    return (directions[curved].T / values[curved]) @ directions[curved], loose


def for_weights(objective: Objective, point: Array, covariance: Array) -> Array:
    """The covariance when events have weights: C S C, with S the variance of the NLL's gradient."""
    likelihood = objective.likelihood
    known = np.flatnonzero(np.diag(covariance) > 0)
    block = covariance[np.ix_(known, known)]
    sizes = 1e-3 / np.sqrt(np.diag(np.linalg.inv(block)))
    steps = np.eye(len(point))[known] * sizes[:, None]
    spread = np.zeros_like(block)
    for channel, events in zip(likelihood.factors.channels, objective.data.events, strict=True):
        variances = events.weights if events.variances is None else events.variances
        columns = events.columns[:, variances > 0]
        scores = np.zeros((len(known), columns.shape[1]))
        for sign in (1, -1):
            for row, step in zip(scores, steps, strict=True):
                likelihood.variables.set(point + sign * step)
                row += sign * np.log(channel.intensity(columns)) / 2
        spread += (scores * variances[variances > 0]) @ scores.T

    def terms(values: Array) -> float:
        likelihood.variables.set(values)
        return sum(term.nll.getVal() for term in likelihood.factors.terms)

    spread += second_differences(terms, point, steps * 10) / 100
    corrected = covariance.copy()
    corrected[np.ix_(known, known)] = block @ (spread / np.outer(sizes, sizes)) @ block
    return corrected


def positive_covariance(objective: Objective, point: Array, region: Region, guesses: Array) -> Array:
    """A covariance that gives the likelihood's extent, also on a bound where it falls without bending."""
    free = np.ix_(region.free, region.free)
    covariance = inverse_hessian(objective, point, region, guesses)
    if np.isfinite(covariance).all() and np.all(np.diag(covariance)[region.free] > 0):
        return covariance
    sigmas = survey(objective, point, objective(point), region, guesses).sigmas
    covariance[free] = np.diag(np.where(np.isfinite(sigmas), sigmas, guesses) ** 2)[free]
    return covariance
