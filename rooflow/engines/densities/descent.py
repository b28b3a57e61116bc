"""Projected Newton steps to the nearest minimum, and what goes on where they cannot finish.

A step needs one evaluation for each parameter. The exact Hessian is taken only if Fisher's is too slow.
"""

from collections.abc import Iterator
from functools import partial
from math import inf

import numpy as np
from scipy.linalg import lapack

from rooflow._types import Array
from rooflow.engines.densities.derivatives import Derivatives
from rooflow.engines.densities.minuit import by_minuit
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region, moved
from rooflow.engines.protocol import Minimum

TOLERANCE = 1e-5
"""A minimum is deeper than another if it gains more NLL than this."""

_NEAR = 2.0  # the promised gain below which the NLL counts as a parabola
_SECANT = 0.1  # and below which the last step shows its curvature
_MOST_STEPS = 150
_MOST_BLOCKED = 4
_BARRIERS = (1e-1, 1e-3, 1e-5, 1e-7)


class Scales:
    """The sizes of the floating parameters, and the steps for differences that follow from them."""

    def __init__(self, derivatives: Derivatives, x: Array) -> None:
        quarter = (derivatives.upper - derivatives.lower) / 4
        self.size = np.minimum(np.maximum(np.abs(x), np.where(quarter < inf, quarter, 1.0)), 4 * quarter)
        self.stiffness = np.where(quarter < inf, quarter, 1e3 * self.size) ** -2.0
        """One over the square of a step that is large for the parameter."""
        self.steps = 1e-7 * np.where(x == 0, np.minimum(self.size, 1.0), np.minimum(np.abs(x), self.size))
        events = derivatives.events
        # In units of each parameter's own error: enough to show above the rounding of so many events.
        self._usual, self._least = np.maximum(1e-4, 1e-7 * np.sqrt(events)), np.minimum(1e-11 * events, 1e-4)
        self._wide = np.maximum(3e-3, 1e-4 * np.sqrt(events))
        self._sigmas = self.size

    def learn(self, x: Array, curvatures: Array) -> None:
        self._sigmas = sigmas = np.where(curvatures > 0, curvatures**-0.5, self.size)
        steps = np.maximum(np.minimum(self._usual * sigmas, 1e-5 * self.size), self._least * sigmas)
        self.steps = np.maximum(np.minimum(steps, 1e-2 * self.size), 1e-13 * np.abs(x))

    @property
    def wide_steps(self) -> Array:
        """For second differences."""
        return self._wide * self._sigmas


def linearised(
    derivatives: Derivatives, x: Array, steps: Array, *, exact: bool, central: bool = False
) -> tuple[Array, Array]:
    """The gradient and the matrix. A difference that leaves the pdf's domain is taken the other way."""
    derivatives.linearise(x, steps, central=central)
    gradient, matrix = derivatives.sums(exact=exact)
    for _ in range(3):
        if abs(gradient.sum()) < inf:
            break
        steps = np.where(np.isfinite(gradient) | (x <= derivatives.lower), steps, -steps / 10)
        derivatives.linearise(x, steps)
        gradient, matrix = derivatives.sums(exact=exact)
    return gradient, matrix


def _solve(matrix: Array, right: Array) -> Array:
    """With a margin for what is degenerate. Where the NLL bends down, the step is as if it bent up."""
    diagonal = np.abs(matrix.diagonal())
    _, solution, failed = lapack.dposv(matrix + np.diag(1e-13 * diagonal + 1e-290), right)
    if not failed:
        return solution
    scale = np.sqrt(diagonal + 1e-290)
    curvatures, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    return axes @ (axes.T @ (right / scale) / np.maximum(np.abs(curvatures), 1e-10)) / scale


def _bounded_step(matrix: Array, gradient: Array, below: Array, above: Array) -> Array:
    """The minimum of a parabola within a box around zero, by an active set."""
    step = _solve(matrix, -gradient)
    if ((below <= step) & (step <= above)).all():
        return step
    held = ((below >= 0) & (gradient > 0)) | ((above <= 0) & (gradient < 0))
    step = np.zeros(len(gradient))
    for _ in range(2 * len(gradient) + 2):
        move, free = np.zeros(len(step)), ~held
        if free.any():
            move[free] = _solve(matrix[free][:, free], -(gradient + matrix @ step)[free])
        shares = np.where(move == 0, inf, (np.where(move > 0, above, below) - step) / move)
        if (share := shares.min()) < 1:
            stopped = shares <= share
            step = np.where(stopped, np.where(move > 0, above, below), step + share * move)
            held |= stopped
            continue
        step += move
        slopes = gradient + matrix @ step
        inward = held & np.where(step <= below, slopes < 0, slopes > 0) & (below < above)
        if not inward.any():
            break
        held[np.argmax(inward * slopes**2 / np.abs(matrix.diagonal() + 1e-290))] = False
    return step


def _secant(matrix: Array, known: Array, step: Array, change: Array) -> Array:
    """What the matrix lacks, as the ``change`` of the gradient along a step shows: an update of rank one."""
    expected = matrix.dot(step)
    miss = change - expected - known.dot(step)
    along, whole = miss.dot(step), expected.dot(step)
    # Where the miss is nearly at right angles to the step, it says little.
    if not (0.1 * miss.dot(miss / matrix.diagonal()) < abs(along) < 0.8 * whole):
        return known
    return known + miss[:, None] * (miss / along)


def newton(
    objective: Objective, start: Array, region: Region, *, rough: bool = False, caution: float = 1.0
) -> Minimum:
    """From a start at which the NLL is finite. ``rough`` takes wide differences, for kinks and noise."""
    free, point, nll = region.free, start.copy(), objective(start)
    if not len(free):
        return Minimum(point, nll, True)
    derivatives, x = Derivatives(objective, region), start[free]
    lower, upper, scales = derivatives.lower, derivatives.upper, Scales(derivatives, x)
    bending: Array | None = None
    before: tuple[Array, Array] | None = None
    secant = np.zeros((len(x), len(x)))
    last, damping, slow, blocked = inf, 0.0, 0, 0
    for number in range(_MOST_STEPS):
        is_near = last < _NEAR
        steps = 10 * scales.wide_steps if rough and number else scales.steps
        gradient, matrix = linearised(
            derivatives, x, steps, exact=bending is not None and is_near, central=rough
        )
        if not abs(gradient.sum() + matrix.sum()) < inf:
            break
        if is_near and not rough and slow > 2 + len(free) // 3:
            bending, slow = derivatives.bending(x, scales.wide_steps), 0
            gradient, matrix = derivatives.sums(exact=True)
            before, secant = None, 0 * secant
        elif derivatives.has_opaque and (bending is None or (not is_near and len(free) < 10)):
            bending = derivatives.bending(x, 1e3 * scales.steps, only_opaque=True)
        if bending is not None and abs(bending.sum()) < inf:
            matrix += bending
        diagonal = matrix.diagonal()
        if not (is_near and number > 1):
            scales.learn(x, diagonal)
        if before is not None and last < _SECANT and not rough:
            secant = _secant(matrix, secant, x - before[0], gradient - before[1])
            matrix += secant
        before = x, gradient
        if not diagonal.min() > 0:  # a slope without curvature leads as far as the parameter's size
            matrix[np.diag_indices(len(x))] += np.where(
                diagonal == 0, np.abs(gradient) / scales.size + (gradient == 0), 0.0
            )
        step = _bounded_step(matrix, gradient, lower - x, upper - x)
        gain = -gradient.dot(step) / 2
        is_last, is_closing = gain < objective.tolerance, gain < min(100 * objective.tolerance, 0.02 * last)
        slow, last = slow + (gain > 0.02 * last), gain
        # Far from the minimum, what the data hardly measure must wait for the rest, or it would run away.
        if not is_last and (weight := max(damping, caution * (gain - _NEAR))) > 0:
            step = _bounded_step(matrix + np.diag(weight * scales.stiffness), gradient, lower - x, upper - x)
        there, height, share, met_wall = _line_search(
            objective, point, step, gradient.dot(step), nll, region, once=is_last
        )
        # A slow direction that hides in a small step shows as a gain beyond the promise.
        is_last |= is_closing and abs(nll - height - gain) < 0.03 * gain
        if height < inf:
            point, nll, x = there, height, there[free]
        if is_last or (height == inf and gain < TOLERANCE):
            objective.curvatures = point.tobytes() + free.tobytes(), diagonal
            return Minimum(point, nll, True)
        blocked = blocked + 1 if met_wall and objective.walls else 0
        if height == inf or blocked > _MOST_BLOCKED:
            break
        reach = scales.stiffness.dot(step * step)
        damping = damping / 10 if share > 0.3 else max(4 * damping, -gradient.dot(step) / (share * reach))
        objective.walls = objective.walls or not objective.is_negative()
    return Minimum(point, nll, False)


def _line_search(
    objective: Objective,
    point: Array,
    step: Array,
    slope: float,
    nll: float,
    region: Region,
    *,
    once: bool,
) -> tuple[Array, float, float, bool]:
    """A lower point along a step, its NLL or else infinity, its share of the step, and if a wall was met."""

    def at(share: float) -> tuple[Array, float]:
        there = point.copy()
        there[region.free] += share * step
        # Rounding must not leave a parameter a hair's breadth off its bound.
        np.minimum(np.maximum(there, region.lower, out=there), region.upper, out=there)
        return there, objective(there)

    share, met_wall, rounding = 1.0, False, 1e-14 * abs(nll)
    for _ in range(1 if once else 30):
        there, height = at(share * (1 + 1e-12))
        if height <= nll + 0.05 * share * slope + rounding:
            break
        met_wall |= height == inf
        rise = height - nll - share * slope
        share *= min(max(-share * slope / (2 * rise), 0.1), 0.5) if rise < inf else 0.3
        if -share * slope < rounding:
            return point, inf, share, met_wall
    else:
        return point, inf, share, met_wall
    # A yield that starts far too low would only double with each step.
    while share >= 1 and height < nll + 0.65 * slope and slope < -2 * _NEAR and share < 1e6:
        further, lower = at(2 * share)
        if not lower < height:
            objective(there)
            break
        there, height, share = further, lower, 2 * share
    return there, height, share, met_wall


def descend(objective: Objective, start: Array, region: Region, caution: float = 1.0) -> Minimum:
    """The local minimum below a start at which the NLL is finite. No pdf that is positive turns negative."""
    objective.walls = False
    objective(start)
    objective.walls = is_positive = not objective.is_negative()
    best = newton(objective, start, region, caution=caution)
    if best.converged:
        return best
    # The minimum may be where a pdf touches zero, or on a kink.
    held = _along_walls(objective, start if is_positive else best.values, region)
    if held and held.converged and held.nll < best.nll + TOLERANCE:
        return held
    rough = newton(objective, best.values, region, rough=True)
    found = by_minuit(objective, rough.values, region, sigmas_alone(objective, rough.values, region))
    again = newton(objective, found.values, region)
    return again._replace(converged=again.converged or (found.converged and again.nll > found.nll - 1e-3))


def _along_walls(objective: Objective, start: Array, region: Region) -> Minimum | None:
    """Follow a barrier that fades, as interior-point methods do."""
    walls, found = objective.walls, Minimum(start, inf, False)
    try:
        for weight in _BARRIERS:
            objective.set_barrier(weight)
            if objective(found.values) == inf:
                return None
            found = newton(objective, found.values, region)
    finally:
        objective.set_barrier(0.0)
        objective.walls = walls or objective.walls
    return found._replace(nll=objective(found.values))


def sigmas_alone(objective: Objective, point: Array, region: Region) -> Array:
    """The error of each floating parameter alone, but no more than its size."""
    objective(point)
    derivatives, x = Derivatives(objective, region), point[region.free]
    scales = Scales(derivatives, x)
    curvatures = linearised(derivatives, x, scales.steps, exact=False)[1].diagonal()
    return np.fmin(np.where(curvatures < inf, curvatures**-0.5, 1e-3 * scales.size), scales.size)


def refined(objective: Objective, point: Array, region: Region) -> bool:
    """`Objective.refined`."""
    return objective.refined(point, region, partial(sigmas_alone, objective, point, region))


def settle(objective: Objective, point: Array, region: Region) -> None:
    """Refine for as long as that matters at a point."""
    while refined(objective, point, region):
        pass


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
