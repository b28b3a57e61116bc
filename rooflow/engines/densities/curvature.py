"""Hessians, and the covariances that follow from them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.densities.derivatives import Derivatives
from rooflow.engines.densities.descent import Scales, linearised, settle
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region
from rooflow.engines.hessian import invert_hessian, spread

_FLAT = 1e-9  # relative; differences leave this much curvature in a direction that has none
_MOST_RESCALED = 0.1
_TRIAL = 0.05  # in errors
_VISIBLE = 0.02  # a relative change of a variance
_AGREEING = 1.3  # the ratio of two variances within which the NLL is taken to be smooth
_LEAST_RISE, _MOST_RISE = 1 / 3, 3 / 4  # of the NLL at one error


class Curvature(NamedTuple):
    """By the floating parameters: the gradient, the Hessian, and the Hessian of linearised predictions."""

    gradient: Array
    hessian: Array
    linear: Array


def curvature(objective: Objective, point: Array, region: Region) -> Curvature:
    size = len(region.free)
    if objective(point) == np.inf or not size:
        return Curvature(np.zeros(size), np.zeros((size, size)), np.zeros((size, size)))
    derivatives, x = Derivatives(objective, region), point[region.free]
    scales = Scales(derivatives, x)
    there, diagonal = objective.curvatures
    if not (objective.is_toy and there == point.tobytes() + region.free.tobytes()):
        matrix = linearised(derivatives, x, scales.steps, exact=False)[1]
        if derivatives.has_opaque:
            matrix += derivatives.bending(x, 1e-4 * scales.size, only_opaque=True)
        diagonal = matrix.diagonal()
    scales.learn(x, diagonal)
    bending = derivatives.bending(x, scales.wide_steps)
    gradient, linear = derivatives.sums(exact=True)
    if derivatives.has_opaque:
        return Curvature(
            gradient, linear + bending, linear + derivatives.bending(x, scales.wide_steps, only_opaque=True)
        )
    return Curvature(gradient, linear + bending, linear)


def fisher_variances(objective: Objective, point: Array, region: Region) -> Array:
    """Of the floating parameters, from slopes alone. They are NaN unless all are well determined."""
    objective(point)
    derivatives, x = Derivatives(objective, region), point[region.free]
    matrix = linearised(derivatives, x, Scales(derivatives, x).steps, exact=False)[1]
    if derivatives.has_opaque or not np.isfinite(matrix).all():
        return np.full(len(x), np.nan)
    everything = np.ones(len(x), bool)
    variances = invert_hessian(matrix, floating=everything, at_bound=~everything, flat=1e3 * _FLAT).diagonal()
    return variances + 0 * variances.sum()


def spread_at(objective: Objective, point: Array, region: Region) -> Array:
    """A guess of the posterior's covariance around a point, by the floating parameters."""
    gradient, _, linear = curvature(objective, point, region)
    return spread(gradient, linear, (region.upper - region.lower)[region.free])


def covariance_at(objective: Objective, point: Array, region: Region) -> tuple[Array, list[int]]:
    """As `Engine.covariance`; and the parameters whose errors the NLL does not bear out, as at a kink."""
    free = region.free
    _, hessian, linear = curvature(objective, point, region)
    at_bound = (point[free] <= region.lower[free]) | (point[free] >= region.upper[free])
    inverted = partial(_inverted, at_bound=at_bound)
    exact, doubtful = inverted(hessian), list[int]()
    share = exact @ (hessian - linear)  # its eigenvalues bound the ratios of the two covariances
    if not (share * share.T).sum() < (1 - 1 / _AGREEING) ** 2:
        exact, doubtful = _checked(objective, point, region, exact, inverted(linear), at_bound)
    is_spared = objective.is_toy and not any(c.is_pieced for c in objective.likelihood.factors.channels)
    if (
        objective.is_rough
        and len(free)
        and not is_spared
        and (check := _on_finer_points(objective, point, region, exact, hessian - linear))
    ):
        finer, bends = check
        if not (np.abs(bends - 1) < _MOST_RESCALED).all():
            return covariance_at(finer, point, region)
        exact = exact / np.sqrt(bends * bends[:, None])
    covariance = np.zeros((len(point), len(point)))
    covariance[free[:, None], free] = exact
    return covariance, doubtful


def _inverted(matrix: Array, at_bound: NDArray[np.bool_]) -> Array:
    finite = matrix if abs(matrix.sum()) < np.inf else np.nan_to_num(matrix, posinf=0.0, neginf=0.0)
    return invert_hessian(finite, floating=np.ones(len(matrix), bool), at_bound=at_bound, flat=_FLAT)


def _on_finer_points(
    objective: Objective, point: Array, region: Region, covariance: Array, bending: Array
) -> tuple[Objective, Array] | None:
    """Where a pdf is pieced together, its second derivatives jump, and condensed events sample them badly.

    So if they show in an error, that is tried on finer points. If it fails, this gives a finer NLL, and its
    curvature along each parameter's error, which should be 1.
    """
    variances = covariance.diagonal()
    steps = np.zeros((len(variances), len(point)))
    steps[:, region.free] = _TRIAL * covariance / np.sqrt(variances)[:, None]
    has_room = ((point - np.abs(steps) >= region.lower) & (point + np.abs(steps) <= region.upper)).all(axis=1)
    shifts = np.where(has_room, np.abs((covariance.dot(bending) * covariance).sum(axis=1)) / variances, 0.0)

    def bend(nll: Callable[[Array], float], least: float, slot: int) -> float:
        return (nll(point + steps[slot]) + nll(point - steps[slot]) - 2 * least) / _TRIAL**2

    if not shifts.max() > _VISIBLE:
        return None
    if abs(bend(objective.checked, objective.checked(point), int(shifts.argmax())) - 1) < _VISIBLE / 5:
        return None
    finest = objective.finest()
    least = finest(point)
    bends = np.array([bend(finest, least, slot) if is_free else 1.0 for slot, is_free in enumerate(has_room)])
    return finest, bends


def _checked(
    objective: Objective,
    point: Array,
    region: Region,
    exact: Array,
    smooth: Array,
    at_bound: NDArray[np.bool_],
) -> tuple[Array, list[int]]:
    """Where the predictions' own curvature matters, hold the errors against the rise of the NLL."""
    free, least = region.free, objective(point)
    # With fewer events than parameters, only that curvature determines them. In a flat valley it is noise.
    is_known = np.isfinite(smooth.diagonal()) & ~at_bound
    if np.isnan(exact.diagonal()[is_known]).any():
        return smooth, free[is_known & np.isnan(exact.diagonal())].tolist()
    doubtful = []
    for slot in np.flatnonzero(np.isfinite(exact.diagonal()) & ~at_bound).tolist():
        if abs(np.log(exact[slot, slot] / smooth[slot, slot])) < np.log(_AGREEING):
            continue
        step = np.zeros(len(point))
        step[free] = np.nan_to_num(exact[slot]) / np.sqrt(exact[slot, slot])
        sides = [
            there for there in (point - step, point + step) if (there == np.clip(there, *region[1:])).all()
        ]
        rises = [rise for there in sides if (rise := objective(there) - least) < np.inf]
        if np.isnan(smooth[slot, slot]) and _is_flat(objective, point, step, least):
            exact[slot], exact[:, slot] = np.nan, np.nan
        elif rises and not _LEAST_RISE < np.mean(rises) < _MOST_RISE:
            doubtful.append(int(free[slot]))
    return exact, doubtful


def _is_flat(objective: Objective, point: Array, step: Array, least: float) -> bool:
    """Whether an error is the inverse of rounding: at a twentieth of it, the NLL is no parabola."""
    rise = np.mean([objective(point + side * step / 20) for side in (-1, 1)]) - least
    return not 0.5 < rise * 800 < 2


def for_weights(objective: Objective, point: Array, region: Region, covariance: Array) -> Array:
    """The covariance when events have weights: C S C, with S the variance of the NLL's gradient."""
    data, known = objective.data, np.flatnonzero(covariance.diagonal() > 0)
    squared = [e if e.variances is None else e._replace(weights=e.variances) for e in data.events]
    spreading = Objective(objective.likelihood, data._replace(events=tuple(squared)))
    settle(spreading, point, region)
    block, corrected = covariance[np.ix_(known, known)], covariance.copy()
    corrected[np.ix_(known, known)] = (
        block @ curvature(spreading, point, region._replace(free=known)).linear @ block
    )
    return corrected
