"""Runs RooMinimizer to a verified local minimum, whatever the scales of the parameters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._root import root
from rooflow._types import Array
from rooflow.engines.protocol import Minimum
from rooflow.engines.roostats.guards import Keeper
from rooflow.engines.roostats.likelihood import Objective

TOLERANCE = 1e-5
"""A fit has converged when neither Migrad nor a step along any axis gains more NLL than this."""

_MINUIT_TOLERANCE = 1e-5  # Migrad stops at an estimated distance of 1e-3 times this
_PROBE = 2e-3  # the change of the NLL at which a probe aims
_REACH = 300.0  # of the box that Minuit gets, in sigmas
_ROUNDS = 20
_HUGE_COUNT = 1e6
_MAX_CAREFUL = 30  # parameters, beyond which Minuit's own Hessian costs more than it saves


class Region(NamedTuple):
    """The positions of the floating parameters, and the bounds of all."""

    free: NDArray[np.intp]
    lower: Array
    upper: Array


class Survey(NamedTuple):
    """The sigma of each parameter alone, infinite if it has no effect, and the lowest point seen."""

    sigmas: Array
    lowest: Array
    nll: float


def moved(point: Array, index: int, value: float) -> Array:
    """A copy of a point with one value replaced."""
    copy = point.copy()
    copy[index] = value
    return copy


def survey(objective: Objective, point: Array, nll: float, region: Region, guesses: Array) -> Survey:
    """Step along each axis by as much as changes the NLL slightly."""
    sigmas, lowest, least = guesses.copy(), point, nll
    for index in region.free:
        value, ends = point[index], (region.lower[index], region.upper[index])
        first = guesses[index] if np.isfinite(guesses[index]) else max(abs(value), 1.0)
        step, has_shrunk = first * np.sqrt(2 * _PROBE), False
        for _ in range(60):
            sides = (max(value - step, ends[0]), min(value + step, ends[1]))
            changes = {side: objective(moved(point, index, side)) - nll for side in sides if side != value}
            for side, change in changes.items():
                if nll + change < least:
                    lowest, least = moved(point, index, side), nll + change
            size = max((abs(c) for c in changes.values() if c < np.inf), default=np.inf if changes else 0.0)
            if size > 10 * _PROBE:
                step, has_shrunk = step * max(np.sqrt(_PROBE / size), 1e-2), True
            elif size < _PROBE / 10 and not has_shrunk and sides != ends and step < 1e12 * first:
                step *= np.sqrt(_PROBE / max(size, _PROBE * 1e-4))
            else:
                break
        curvature = sum(changes.values()) if len(changes) == 2 and not set(sides) & set(ends) else 0.0
        if size < 1e-11 and not has_shrunk:
            sigmas[index] = np.inf
        elif 1e-3 * size < curvature < np.inf:
            sigmas[index] = step / np.sqrt(curvature)
        else:
            sigmas[index] = step / np.sqrt(2 * np.clip(size, _PROBE / 10, 1.0))
    return Survey(sigmas, lowest, least)


def is_stiff(objective: Objective) -> bool:
    """Whether counts are so large that Migrad underestimates the distance that is left."""
    return bool(objective.likelihood.counts(objective.data).max(initial=0.0) > _HUGE_COUNT)


def descend(objective: Objective, start: Array, region: Region, guesses: Array) -> Minimum:
    """The local minimum below a start at which the NLL is finite."""
    point, nll = start, objective(start)
    sigmas, reach = survey(objective, point, nll, region, guesses).sigmas, _REACH
    needs_confirming = is_stiff(objective)
    for attempt in range(_ROUNDS):
        before = nll
        found, is_valid, is_walled = _migrad(objective, point, nll, region, sigmas, reach, attempt)
        if (value := objective(found)) <= nll:
            point, nll = found, value
        point, nll = _snapped(objective, point, nll, region, sigmas)
        sigmas, lowest, least = survey(objective, point, nll, region, sigmas)
        is_settled = attempt > 0 and before - nll < TOLERANCE
        if least < nll - TOLERANCE:
            point, nll = lowest, least
        elif is_settled or (is_valid and not (is_walled or needs_confirming) and before - nll < 1e3):
            return Minimum(point, nll, True)
        reach = reach * 30 if is_walled else _REACH
    return Minimum(point, nll, False)


def _migrad(
    objective: Objective, point: Array, nll: float, region: Region, sigmas: Array, reach: float, attempt: int
) -> tuple[Array, bool, bool]:
    """Where Migrad ends, whether it is content, and whether the box was in its way.

    Minuit's transformation of a one-sided or a very wide range depends on the parameter's unit. That of
    a box some hundreds of sigmas wide does not.
    """
    active = region.free[np.isfinite(sigmas[region.free])]
    if not len(active):
        return point, True, False
    variables, steps = objective.likelihood.variables, sigmas[active]
    walls = point[active] - reach * steps, point[active] + reach * steps
    lower, upper = np.maximum(region.lower[active], walls[0]), np.minimum(region.upper[active], walls[1])
    steps = np.minimum(steps, (upper - lower) / 4)
    inside = point.copy()  # on a bound, the transformed slope is zero
    inside[active] = np.clip(point[active], lower + steps / 10, upper - steps / 10)
    variables.set(inside if objective(inside) < np.inf else point)
    floating = set(active.tolist())
    for index, node in enumerate(variables.nodes):
        node.setConstant(index not in floating)
    for index, low, high, step in zip(active, lower, upper, steps, strict=True):
        variables.nodes[index].setRange(low, high)
        variables.nodes[index].setError(step)
    objective.offset.setVal(-nll)  # Minuit's steps grow with the size of the function
    try:
        with Keeper() as keep:
            minimizer = keep(root().RooMinimizer(objective.node))
            minimizer.setPrintLevel(-1)
            minimizer.setPrintEvalErrors(-1)
            minimizer.setErrorLevel(0.5)
            minimizer.setEps(_MINUIT_TOLERANCE)
            minimizer.setStrategy(min(attempt + 1, 2) if len(active) <= _MAX_CAREFUL else int(attempt > 1))
            minimizer.setMaxFunctionCalls(2000 + 1000 * len(active))
            status = minimizer.minimize("Minuit2", "Migrad")
    finally:
        root().RooAbsReal.setEvalErrorLoggingMode(root().RooAbsReal.Ignore)
        objective.offset.setVal(0.0)
        found = variables.read()
        for index in active:
            variables.nodes[index].setRange(-np.inf, np.inf)
        for node, parameter in zip(variables.nodes, objective.likelihood.parameters, strict=True):
            node.setConstant(parameter.fixed)
    is_walled = np.any(np.abs(found - point)[active] > 0.9 * reach * sigmas[active])
    return found, status == 0, bool(is_walled)


def _snapped(
    objective: Objective, point: Array, nll: float, region: Region, sigmas: Array
) -> tuple[Array, float]:
    """Minuit only comes near a bound: move onto those that are no worse."""
    for bounds in (region.lower, region.upper):
        distances = np.abs(point - bounds)[region.free] / np.nan_to_num(sigmas[region.free], posinf=1e-300)
        for index in region.free[(distances > 0) & (distances < 0.03)]:
            trial = moved(point, index, bounds[index])
            if (value := objective(trial)) <= nll + 1e-10:
                point, nll = trial, value
    return point, nll


def other_starts(start: Array, stored: Array, region: Region) -> Iterator[Array]:
    """Points to try where the NLL at the start is not finite, the nearest first."""
    free = region.free
    stored = np.clip(stored, region.lower, region.upper)
    home = start.copy()
    home[free] = stored[free]
    yield home
    scales = np.where(home == 0, 1.0, np.abs(home))
    for size in (0.5, 1.0, 3.0, 10.0, 1e2, 1e4, 1e7):
        for index in free:
            for sign in (1, -1):
                value = home[index] + sign * size * scales[index]
                yield moved(home, index, np.clip(value, region.lower[index], region.upper[index]))
    lower = np.where(np.isfinite(region.lower), region.lower, home - 3 * scales)[free]
    upper = np.where(np.isfinite(region.upper), region.upper, home + 3 * scales)[free]
    rng = np.random.default_rng(0)
    for _ in range(200 if len(free) else 0):
        trial = home.copy()
        trial[free] = rng.uniform(lower, upper)
        yield trial
