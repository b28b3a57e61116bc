"""Fits many events fast: first a few weighted points that stand for them, then Newton steps on all."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Minimum
from rooflow.engines.roostats.factors import Data
from rooflow.engines.roostats.fitter import Region, moved
from rooflow.engines.roostats.likelihood import Objective
from rooflow.workspace.rows import Events

MANY_EVENTS = 50_000
_CELLS = {1: 1024, 2: 128, 3: 25}
_CONVERGED = 1e-7  # of the NLL that another step would gain


def condensed(data: Data, channels_allow: list[bool]) -> Data | None:
    """The data with each large set of events condensed, or None if there is none."""
    large = [
        allowed
        and len(events.weights) >= MANY_EVENTS
        and len(events.columns) in _CELLS
        and events.weights.min() > 0
        for events, allowed in zip(data.events, channels_allow, strict=True)
    ]
    if not any(large):
        return None
    events = tuple(
        _condensed(each) if is_large else each for each, is_large in zip(data.events, large, strict=True)
    )
    return Data(events, data.measured)


def _condensed(events: Events) -> Events:
    """In each cell of a grid, its mean; in one dimension, two points that also keep the variance."""
    columns, weights, _ = events
    count = _CELLS[len(columns)]
    lower, upper = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    scaled = (columns - lower) * (count * (1 - 1e-12) / np.maximum(upper - lower, 1e-300))
    cells = np.ravel_multi_index(tuple(scaled.astype(np.intp)), (count,) * len(columns))
    totals = np.bincount(cells, weights)
    filled = totals > 0

    def means(values: Array) -> Array:
        return np.bincount(cells, weights * values)[filled] / totals[filled]

    centres = np.array([means(axis) for axis in scaled])
    totals_kept = totals[filled]
    if len(columns) == 1:
        spread = np.sqrt(np.maximum(means(scaled[0] ** 2) - centres**2, 0.0))
        centres, totals_kept = np.hstack([centres - spread, centres + spread]), np.tile(totals_kept / 2, 2)
    return Events(
        np.clip(lower + centres * (upper - lower) / (count * (1 - 1e-12)), lower, upper), totals_kept
    )


def polished(objective: Objective, start: Array, covariance: Array, region: Region) -> Minimum | None:
    """Newton steps with the condensed data's Hessian, or None if they do not behave as that predicts."""
    free = region.free
    block = covariance[np.ix_(free, free)]
    if not np.isfinite(block).all():
        return None
    hessian = np.linalg.inv(block)
    sizes = 3e-3 / np.sqrt(np.diag(hessian))
    point, nll = start, objective(start)
    for _ in range(6):
        sides = np.where(point[free] + sizes <= region.upper[free], sizes, -sizes)
        rises = [
            objective(moved(point, i, point[i] + side)) - nll for i, side in zip(free, sides, strict=True)
        ]
        gradient = rises / sides - np.diag(hessian) * sides / 2
        if not np.isfinite(gradient).all():
            return None
        held = np.where(gradient > 0, region.lower[free], region.upper[free]) == point[free]
        step = np.zeros(len(point))
        step[free[~held]] = -np.linalg.solve(hessian[np.ix_(~held, ~held)], gradient[~held])
        promised = -gradient @ step[free] / 2
        if promised < _CONVERGED:
            return Minimum(point, nll, True)
        trial = np.clip(point + step, region.lower, region.upper)
        gain = nll - (value := objective(trial))
        if gain > 0:
            point, nll = trial, value
        if promised < 1e-3 and abs(gain - promised) < 1e-5:
            return Minimum(point, nll, True)
        if not gain > 0:
            return None
    return None
