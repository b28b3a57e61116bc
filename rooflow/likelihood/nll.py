"""The negative log-likelihood, its gradient and its Hessian.

Every term is measured from its saturated value. The NLL is thus half a deviance: never negative,
and precise even where counts are huge.
"""

import math

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.expected_counts import backpropagate, predict
from rooflow.likelihood.interpolation import differentiate_shifts, interpolate, pull_back, push_forward
from rooflow.likelihood.jit import entry, kernel
from rooflow.likelihood.layout import LOG_NORMAL, NORMAL, POISSON
from rooflow.likelihood.state import State, copy_into, set_data

IMAGINARY_STEP = 1e-60


@kernel
def _poisson_nll(count: float, mean: float) -> float:
    if count == 0:
        return mean if mean >= 0 else np.inf
    if not mean > 0:
        return np.inf
    excess = mean - count
    return excess - count * (math.log1p(excess / count) if 2 * mean > count else math.log(mean / count))


@kernel
def poisson_information(count: float, mean: float) -> float:
    """Fisher's 1 / mean, kept finite for an empty bin, whose NLL has no curvature."""
    return 1 / mean if count > 0 else 1 / max(mean, 1.0)


@kernel
def constraint_nll(kind: int, x: float, observed: float, scale: float, scale_below: float) -> float:
    if kind == NORMAL:
        return 0.5 * ((x - observed) / (scale if x >= observed else scale_below)) ** 2
    if kind == POISSON:
        return _poisson_nll(observed, scale * x)
    if kind == LOG_NORMAL:
        return 0.5 * (math.log(x / observed) / scale) ** 2 if x > 0 else np.inf
    return 0.0


@kernel
def evaluate(state: State, point: Array) -> float:
    """The NLL, infinite where it is undefined. It leaves the state ready for `differentiate`."""
    layout, work = state.layout, state.real
    state.evaluations += 1
    copy_into(work.slots, point)
    interpolate(state, point)
    predict(state, work)
    nll, counts, auxiliary = 0.0, state.counts, state.auxiliary
    for b, expected in enumerate(work.expected):
        nll += _poisson_nll(counts[b], expected) if math.isfinite(work.total[b]) else np.inf
    nll *= state.tempering
    scale, scale_below = layout.constraint_scale, layout.constraint_scale_below
    for p, kind in enumerate(layout.constraint_kind):
        nll += constraint_nll(kind, point[p], auxiliary[p], scale[p], scale_below[p])
    return nll if nll < np.inf else np.inf


@kernel
def differentiate(state: State) -> None:
    """Fill the gradient at the point last evaluated, and what `curvature_along` needs."""
    layout, work, auxiliary = state.layout, state.real, state.auxiliary
    gradient, diagonal, information = state.gradient, state.diagonal, state.constraint_information
    backpropagate(state, work)
    slots, by_slot, scales, scales_below = (
        work.slots,
        work.nll_by_slot,
        layout.constraint_scale,
        layout.constraint_scale_below,
    )
    for p, kind in enumerate(layout.constraint_kind):
        x, observed, scale = slots[p], auxiliary[p], scales[p]
        slope = curvature = fisher = 0.0
        if kind == NORMAL:
            curvature = fisher = 1 / (scale if x >= observed else scales_below[p]) ** 2
            slope = (x - observed) * curvature
        elif kind == POISSON:
            slope, fisher = scale, scale * scale * poisson_information(observed, scale * x)
            if observed > 0:
                slope, curvature = scale - observed / x, observed / (x * x)
        elif kind == LOG_NORMAL:
            fisher, log_ratio = 1 / (scale * x) ** 2, math.log(x / observed)
            slope, curvature = fisher * x * log_ratio, fisher * (1 - log_ratio)
        gradient[p], diagonal[p], information[p] = by_slot[p] + slope, curvature, fisher
    differentiate_shifts(state)
    # A same-side shift has no slope at its centre, so without its curvature a step would go far too far.
    for p, curvature in enumerate(diagonal):
        information[p] = max(information[p], curvature)


@kernel
def predict_along(state: State, direction: Array) -> None:
    """Fill the complex pass, an imaginary step away from the point last differentiated."""
    real, work, log_norm, shift = state.real, state.complex, state.log_norm_rate, state.shift_rate
    push_forward(state, direction, log_norm, shift)
    slots, norms, shifts = work.slots, work.norm, work.shift
    for p, x in enumerate(real.slots[: len(direction)]):
        slots[p] = complex(x, IMAGINARY_STEP * direction[p])
    for s, norm in enumerate(real.norm):
        norms[s] = complex(norm, IMAGINARY_STEP * norm * log_norm[s])
    for r, x in enumerate(real.shift):
        shifts[r] = complex(x, IMAGINARY_STEP * shift[r])
    predict(state, work)


@kernel
def change_of_gradient(state: State, direction: Array, product: Array) -> None:
    """Fill ``product`` with the rate at which the gradient changes, after `predict_along`."""
    work, log_norm, shift = state.complex, state.log_norm_rate, state.shift_rate
    backpropagate(state, work)
    for s, by_log_norm in enumerate(work.nll_by_log_norm):
        log_norm[s] = by_log_norm.imag * (1 / IMAGINARY_STEP)
    for r, by_shift in enumerate(work.nll_by_shift):
        shift[r] = by_shift.imag * (1 / IMAGINARY_STEP)
    by_slot = work.nll_by_slot
    for p, diagonal in enumerate(state.diagonal):
        product[p] = by_slot[p].imag * (1 / IMAGINARY_STEP) + diagonal * direction[p]
    pull_back(state, log_norm, shift, product)


@kernel
def curvature_along(state: State, direction: Array, product: Array) -> None:
    """Fill ``product`` with the exact Hessian times ``direction``, without forming the Hessian."""
    predict_along(state, direction)
    change_of_gradient(state, direction, product)


@entry
def evaluate_points(
    state: State, counts: Array, auxiliary: Array, points: Array, nll: Array, expected: Array, rows: Array
) -> None:
    """Fill the NLL at each point, and as many of the bins' and rows' yields as there is room for."""
    set_data(state, counts, auxiliary)
    work = state.real
    for i in range(len(points)):
        nll[i] = evaluate(state, points[i])
        if i < len(expected):
            copy_into(expected[i], work.expected)
        if i < len(rows):
            for r in range(rows.shape[1]):
                rows[i, r] = work.row_by_template[r] * work.template[r]


@entry
def hessian_products(state: State, counts: Array, auxiliary: Array, point: Array, directions: Array) -> Array:
    """The Hessian times each row of ``directions``."""
    set_data(state, counts, auxiliary)
    evaluate(state, point)
    differentiate(state)
    products = np.zeros(directions.shape)
    for i in range(len(directions)):
        curvature_along(state, directions[i], products[i])
    return products


@entry
def gradient_at(state: State, counts: Array, auxiliary: Array, point: Array) -> Array:
    set_data(state, counts, auxiliary)
    evaluate(state, point)
    differentiate(state)
    return state.gradient.copy()
