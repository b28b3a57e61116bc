"""Descent to the nearest minimum within bounds.

Far from it the steps are Fisher scoring. Near it they solve with the exact Hessian, by conjugate
gradients that the Fisher matrix preconditions. A large model keeps its factors for as long as
they do that well, from one fit to the next too.
"""

import math

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton.fisher import Fisher, factorise, solve
from rooflow.engines.newton.jacobian import add_bin_changes, fill_jacobian, onto_parameters
from rooflow.engines.newton.vectors import add_multiple, dot
from rooflow.likelihood.jit import kernel
from rooflow.likelihood.layout import LOG_NORMAL, POISSON, Signed
from rooflow.likelihood.nll import curvature_along, differentiate, evaluate, poisson_information
from rooflow.likelihood.state import State, copy_into

FAILED, CONVERGED, ABANDONED = range(3)

# A decrement is minus the gradient times the step: twice the fall in NLL that the step promises.
_NEAR = 0.5
_LAST_STEP = 2e-6  # Newton's convergence leaves an error near the square of this
_NEGLIGIBLE = 1e-16
_ABSURD = 1e5  # an NLL so large that its last digits decide nothing
_FLATTEST = 1e-2  # the least curvature, relative to Fisher's, that a step relies on
_MAX_STEPS = 300
_MAX_FISHER_STEPS = 12
_MAX_CRAWLS = 3
_MAX_STALE_ITERATIONS = 6  # of conjugate gradients, after which new factors are worth their cost
_GOLDEN = (3 - 5**0.5) / 2


@kernel
def _set_weights(state: State, fisher: Fisher, near: bool) -> None:
    work, weight, tempering = state.real, fisher.weight, state.tempering
    expected, slopes, rounding = work.expected, work.expected_by_total, state.softness / tempering
    for b, count in enumerate(state.counts):
        information, slope = poisson_information(count, expected[b]), slopes[b]
        if near:
            information = count * information * information if count > 0 else 0.0
            information += 1e-2 / max(expected[b], 1.0)
        information *= slope * slope
        if rounding > 0 and count < expected[b]:
            # The curvature of the rounded floor itself.
            information += (1 - count / expected[b]) * 2 * abs(slope * (1 - slope)) ** 1.5 / rounding
        weight[b] = max(tempering * information, 1e-100)


@kernel
def _refine(state: State, fisher: Fisher, held: Signed, step: Array, decrement: float) -> bool:
    """Turn the Fisher step into the Newton step. False if the Hessian bends down along the way."""
    size = len(step)
    search, residual, product, solved = step.copy(), np.zeros(size), np.empty(size), np.empty(size)
    add_multiple(residual, -1.0, state.gradient)
    remaining = decrement
    goal = decrement * min(1e-2, max(decrement, 1e-4))
    for iteration in range(20 + 2 * size):
        curvature_along(state, search, product)
        for p in range(size):
            if held[p]:
                product[p] = residual[p] = 0.0
        curvature = dot(search, product)
        if not curvature > _FLATTEST * remaining:
            if not iteration:
                step.fill(0.0)
            add_multiple(step, 1 / _FLATTEST if curvature > 0 else 1.0, search)
            return False
        if not iteration:
            step.fill(0.0)
        add_multiple(step, remaining / curvature, search)
        add_multiple(residual, -remaining / curvature, product)
        solve(state, fisher, residual, solved)
        previous, remaining = remaining, dot(residual, solved)
        if remaining <= goal:
            break
        fisher.is_reusable &= iteration < _MAX_STALE_ITERATIONS
        for p in range(size):
            search[p] = solved[p] + remaining / previous * search[p]
    return True


@kernel
def _find_step(
    state: State, fisher: Fisher, x: Array, lower: Array, upper: Array, near: bool, step: Array
) -> tuple[float, bool]:
    """Fill the step over the active set. Return its decrement, and whether it is a full Newton step."""
    gradient, held, downhill = state.gradient, np.empty(len(x), np.int64), np.empty(len(x))
    for p in range(len(x)):
        held[p] = (x[p] <= lower[p] and gradient[p] >= 0) or (x[p] >= upper[p] and gradient[p] <= 0)
        held[p] |= lower[p] == upper[p]
    is_filled, held_before = False, fisher.held
    while True:
        is_stale = fisher.is_reusable and not is_filled and state.softness == 0
        for p in range(len(x)):
            downhill[p] = 0.0 if held[p] else -gradient[p]
            is_stale &= held[p] == held_before[p]
        if not (is_stale or is_filled):
            fill_jacobian(state, fisher.jacobian)
            _set_weights(state, fisher, near)
            is_filled = True
        if not (is_stale or factorise(state, fisher, held)):
            return np.nan, False
        solve(state, fisher, downhill, step)
        decrement, exact = dot(downhill, step), False
        if decrement > _NEGLIGIBLE and (near or is_stale or decrement < _NEAR):
            exact = _refine(state, fisher, held, step, decrement)
            decrement = dot(downhill, step)
        if is_stale and not (exact or 0 <= decrement <= _NEGLIGIBLE):
            fisher.is_reusable = False
            continue
        feasible = True
        for p in range(len(x)):
            if (x[p] <= lower[p] and step[p] < 0) or (x[p] >= upper[p] and step[p] > 0):
                held[p], feasible = True, False
        if feasible:
            return decrement, exact


@kernel
def _project(x: Array, step: Array, length: float, lower: Array, upper: Array, trial: Array) -> None:
    for p in range(len(x)):
        trial[p] = min(max(x[p] + length * step[p], lower[p]), upper[p])


@kernel
def _straighten(
    state: State, fisher: Fisher, wanted: Array, lower: Array, upper: Array, trial: Array
) -> float:
    """Bend a step back to the totals that it aimed at. Large counts make valleys narrow and curved."""
    missing, pull, correction = np.empty(len(wanted)), np.empty(len(trial)), np.empty(len(trial))
    for b in range(len(wanted)):
        missing[b] = (wanted[b] - state.real.total[b]) * fisher.weight[b]
    onto_parameters(state, fisher.jacobian, missing, pull)
    solve(state, fisher, pull, correction)
    _project(trial, correction, 1.0, lower, upper, trial)
    return evaluate(state, trial)


@kernel
def _lowest_along(state: State, x: Array, step: Array, lower: Array, upper: Array, longest: float) -> float:
    """The best length of a step, by golden section. Only at a corner does its curvature show."""
    trial, low, high = np.empty(len(x)), 0.0, longest
    best = _GOLDEN * high
    _project(x, step, best, lower, upper, trial)
    lowest = evaluate(state, trial)
    for _ in range(45):
        length = low + high - best if lowest < np.inf else _GOLDEN * best
        _project(x, step, length, lower, upper, trial)
        reached = evaluate(state, trial)
        if reached < lowest or lowest == np.inf:
            best, length, lowest = length, best, reached
        low, high = (low, length) if length > best else (length, high)
        if not low < best < high:
            break
    return best


@kernel
def _line_search(
    state: State,
    fisher: Fisher,
    x: Array,
    bounds: tuple[Array, Array],
    step: Array,
    nll: float,
    decrement: float,
) -> tuple[float, float]:
    """Move ``x`` downhill. Return its NLL and the share of the step taken, 1 if a bound ended it."""
    lower, upper, to_bound, auxiliary = bounds[0].copy(), bounds[1], 1.0, state.auxiliary
    for p, kind in enumerate(state.layout.constraint_kind):
        if kind in (POISSON, LOG_NORMAL) and auxiliary[p] > 0:
            lower[p] = max(lower[p], 0.1 * x[p])  # the NLL is infinite at zero
        if step[p] != 0:
            # Just past the bound, so that the projection lands on it exactly.
            reach = ((upper[p] if step[p] > 0 else lower[p]) - x[p]) / step[p]
            to_bound = min(to_bound, (1 + 1e-12) * reach)
    trial, totals, length = np.empty(len(x)), state.real.total.copy(), 1.0
    rounding = 1e-14 * nll
    for b, by_total in enumerate(state.real.nll_by_total):
        rounding += 1e-15 * abs(totals[b] * by_total)
    while length > 1e-14 or length == to_bound:
        enough = nll + rounding - 0.05 * min(length * decrement, nll)
        _project(x, step, length, lower, upper, trial)
        reached = evaluate(state, trial)
        if enough + min(1.0, decrement) < reached < np.inf and length <= to_bound:
            wanted = totals.copy()
            add_bin_changes(state, fisher.jacobian, length, step, wanted)
            for _ in range(6):
                previous, reached = reached, _straighten(state, fisher, wanted, lower, upper, trial)
                if reached <= enough or not reached - nll < 0.5 * (previous - nll):
                    break
        if reached <= enough:
            if state.softness > 0 and length < to_bound and nll - reached > 0.8 * length * decrement:
                best = _lowest_along(state, x, step, lower, upper, min(5 * length, 1.0))
                _project(x, step, best, lower, upper, step)
                if evaluate(state, step) < reached:
                    trial = step
                reached = evaluate(state, trial)
            copy_into(x, trial)
            return reached, 1.0 if length == to_bound else length
        shorter = length * (0.5 if length > 0.1 else 0.2)
        length = to_bound if length > to_bound and (shorter < to_bound or length < 0.3) else shorter
        if length <= 0:
            break
    return evaluate(state, x), 0.0


@kernel
def descend(
    state: State, fisher: Fisher, x: Array, lower: Array, upper: Array, rival: float
) -> tuple[float, int]:
    """Move ``x`` to a minimum. Abandon the descent once it plainly will not get below ``rival``.

    After convergence the state holds the derivatives at ``x``.
    """
    nll, step, crawls, near = evaluate(state, x), np.empty(len(x)), 0, state.softness > 0
    if nll == np.inf:
        return nll, FAILED
    for count in range(_MAX_STEPS):
        differentiate(state)
        decrement, exact = _find_step(state, fisher, x, lower, upper, near, step)
        if not math.isfinite(decrement):
            break
        if decrement <= (1e-9 * nll if nll > _ABSURD else _NEGLIGIBLE * (1 + nll)):
            return nll, CONVERGED if decrement > -1e-9 else FAILED
        is_predictable = exact and decrement < _NEAR
        if nll - 2 * decrement > (rival if is_predictable else rival + 2 if count else np.inf):
            return nll, ABANDONED
        before = nll
        nll, share = _line_search(state, fisher, x, (lower, upper), step, nll, decrement)
        as_promised = abs(before - nll - decrement / 2) <= 0.1 * decrement + 1e-11 * (1 + nll)
        if (exact and as_promised and decrement < _LAST_STEP * min(1.0, 1e-4 + nll)) or decrement < 1e-12:
            differentiate(state)
            return nll, CONVERGED
        crawls += share < 1e-3 and state.softness == 0
        if share == 0 or crawls > _MAX_CRAWLS:
            differentiate(state)
            return nll, CONVERGED if decrement < 1e-7 * (1 + 1e-2 * nll) else FAILED
        near = state.softness > 0 or decrement < 4 * _NEAR or (count >= _MAX_FISHER_STEPS and count % 3 > 0)
    return nll, FAILED


@kernel
def _anneal(
    state: State, fisher: Fisher, x: Array, lower: Array, upper: Array, rival: float, tempered: bool
) -> tuple[float, int]:
    """Descend through problems whose corners are rounded less and less.

    Tempered, the counts at first weigh little too. That is surer to converge, but may change basins.
    """
    state.softness, softened, status = 0.1 if tempered else 0.01, np.inf, FAILED
    state.tempering = 1 / max(1.0, 0.1 * state.counts.max()) if tempered else 1.0
    while state.softness > 5e-9:
        previous = softened
        softened, status = descend(state, fisher, x, lower, upper, np.inf)
        if status == FAILED and not tempered:
            break
        # Each stage of sharpening changes the NLL by a fraction of what the last did.
        is_hopeless = softened - abs(previous - softened) > rival - 2e-5
        if state.softness < 0.05 and status == CONVERGED and is_hopeless:
            status = ABANDONED
            break
        if state.tempering < 1:
            state.tempering = min(10 * state.tempering, 1.0)
        else:
            state.softness /= 10
    state.softness, state.tempering = 0.0, 1.0
    nll = evaluate(state, x)
    differentiate(state)
    return nll, status


@kernel
def minimise(
    state: State, fisher: Fisher, x: Array, lower: Array, upper: Array, rival: float, corner_rival: float
) -> tuple[float, int]:
    """`descend`, also where the minimum lies on a corner of a floor or the start predicts no events.

    A corner costs as much as tens of descents, so it has its own rival; with minus infinity none is tried.
    """
    nll, status = descend(state, fisher, x, lower, upper, rival)
    for attempt in range(2):
        if status == FAILED and (nll == np.inf or corner_rival > -np.inf):
            nll, status = _anneal(state, fisher, x, lower, upper, corner_rival, attempt > 0)
    return nll, status
