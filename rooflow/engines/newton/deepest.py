"""The search for deeper minima, which same-side systematics produce.

The bins' NLL is convex in their totals, so it lies above its tangent at a minimum. With the
tangent in its place the NLL is a lower bound that nearly separates by parameter. A parameter along
which that bound only rises cannot lead anywhere deeper. The others get a fresh descent from each
dip, alone and then together.
"""

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton.descent import CONVERGED, minimise
from rooflow.engines.newton.fisher import Fisher, new_fisher
from rooflow.likelihood.interpolation import norm_factors, smooth_abs
from rooflow.likelihood.jit import entry, kernel, record
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.nll import constraint_nll
from rooflow.likelihood.state import State, copy_into, set_data

_PROBES = np.array(
    [-5, -3.5, -2.5, -1.8, -1.3, -0.9, -0.55, -0.25, 0, 0.25, 0.55, 0.9, 1.3, 1.8, 2.5, 3.5, 5]
)
_DEEPER = 1e-6
_MARGIN = 0.05  # for what the bound neglects
_MAX_COMBINED = 5
_MAX_ROUNDS = 50


@record
class Solver:
    state: State
    fisher: Fisher
    probed_factors: Array  # per norm entry and probe


@entry
def new_solver(state: State) -> Solver:
    layout = state.layout
    entries, start = len(layout.norm_sample), layout.norm_start
    probed, factor, unused = np.empty((entries, len(_PROBES))), np.empty(entries), np.empty(entries)
    for k, x in enumerate(_PROBES):
        for g, width in enumerate(layout.norm_width):
            norm_factors(layout.norm_terms, start[g], start[g + 1], x, width, factor, unused, unused)
        for e in range(entries):
            probed[e, k] = factor[e]
    return Solver(state, new_fisher(state), probed)


@kernel
def _lower_bounds(solver: Solver, x: Array, bounds: Array) -> None:
    """Fill, per parameter with shifts and per probe, the least change of the NLL on moving there."""
    state, probed = solver.state, solver.probed_factors
    layout, by_shift, by_log_norm = state.layout, state.real.nll_by_shift, state.real.nll_by_log_norm
    norm_groups, norm_start, sample, factor = (
        layout.norm_group_start,
        layout.norm_start,
        layout.norm_sample,
        state.norm_factor,
    )
    groups, start, row, row_sample = (
        layout.shape_group_start,
        layout.shape_start,
        layout.shape_row,
        layout.row_sample,
    )
    odd, even, widths, by_slot = (
        layout.shape_odd,
        layout.shape_even,
        layout.shape_width,
        state.real.nll_by_slot,
    )
    kinds, scale, scale_below, auxiliary = (
        layout.constraint_kind,
        layout.constraint_scale,
        layout.constraint_scale_below,
        state.auxiliary,
    )
    by_odd, by_even, even_change = (
        np.zeros(len(by_log_norm)),
        np.zeros(len(by_log_norm)),
        np.zeros(len(_PROBES)),
    )
    for p, here in enumerate(x):
        if groups[p] == groups[p + 1] and norm_groups[p] == norm_groups[p + 1]:
            bounds[p, 0] = np.nan
            continue
        present = constraint_nll(kinds[p], here, auxiliary[p], scale[p], scale_below[p])
        for k, probe in enumerate(_PROBES):
            there = constraint_nll(kinds[p], probe, auxiliary[p], scale[p], scale_below[p])
            bounds[p, k] = there - present + by_slot[p] * (probe - here)
        for g in range(groups[p], groups[p + 1]):
            odd_sum = even_sum = 0.0
            for e in range(start[g], start[g + 1]):
                odd_term, even_term = by_shift[row[e]] * odd[e], by_shift[row[e]] * even[e]
                by_odd[row_sample[row[e]]] += odd_term
                by_even[row_sample[row[e]]] += even_term
                odd_sum, even_sum = odd_sum + odd_term, even_sum + even_term
            rounded = smooth_abs(here, widths[g])[0]
            for k, probe in enumerate(_PROBES):
                even_change[k] = smooth_abs(probe, widths[g])[0] - rounded
                bounds[p, k] += odd_sum * (probe - here) + even_sum * even_change[k]
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            if factor[e] != 0:
                inverse, s = 1 / factor[e], sample[e]
                level, odd_sum, even_sum = by_log_norm[s], by_odd[s], by_even[s]
                for k in range(len(_PROBES)):
                    shifted = level + odd_sum * (_PROBES[k] - here) + even_sum * even_change[k]
                    bounds[p, k] += shifted * (probed[e, k] * inverse - 1)
        for e in range(start[groups[p]], start[groups[p + 1]]):
            by_odd[row_sample[row[e]]] = by_even[row_sample[row[e]]] = 0.0


@kernel
def _find_dips(
    solver: Solver, x: Array, nll: float, lower: Array, upper: Array, parameters: Signed, values: Array
) -> int:
    """List the parameters and values from which a descent might end deeper, at most one on each side."""
    state, layout, found = solver.state, solver.state.layout, 0
    bounds = np.empty((len(x), len(_PROBES)))
    _lower_bounds(solver, x, bounds)
    for p, here in enumerate(x):
        if lower[p] == upper[p] or np.isnan(bounds[p, 0]):
            continue
        for side in (-1, 1):
            ridge, deepest, where = 0.0, np.inf, 0.0
            for i in range(len(_PROBES)):
                k = i if side > 0 else len(_PROBES) - 1 - i
                probe, bound = _PROBES[k], bounds[p, k]
                if side * (probe - here) < 0.05:
                    continue
                if bound < ridge - 1e-9 and bound < min(deepest, _MARGIN + 0.03 * probe * probe):
                    scale, below = layout.constraint_scale[p], layout.constraint_scale_below[p]
                    start = min(max(probe, lower[p]), upper[p])
                    # No term is negative, so a constraint alone must not cost more than the whole.
                    cost = constraint_nll(
                        layout.constraint_kind[p], 0.7 * start + 0.3 * here, state.auxiliary[p], scale, below
                    )
                    if cost < nll and start != here:
                        deepest, where = bound, start
                ridge = max(ridge, bound)
            if deepest < np.inf:
                parameters[found], values[found] = p, where
                found += 1
    return found


@kernel
def _deepest(solver: Solver, x: Array, lower: Array, upper: Array) -> tuple[float, bool]:
    state, fisher = solver.state, solver.fisher
    nll, status = minimise(state, fisher, x, lower, upper, np.inf)
    if status != CONVERGED or nll == np.inf or len(state.norm_factor) + len(state.shape_slope) == 0:
        return nll, status == CONVERGED
    parameters, values, trial = np.empty(2 * len(x), np.int64), np.empty(2 * len(x)), np.empty(len(x))
    for _ in range(_MAX_ROUNDS):
        dips, before = _find_dips(solver, x, nll, lower, upper, parameters, values), nll
        combinations = 1 << dips if dips <= _MAX_COMBINED else 0
        for attempt in range(dips + combinations):
            chosen = attempt - dips
            if chosen >= 0 and (nll < before or chosen & (chosen - 1) == 0):
                continue
            copy_into(trial, x)
            for i in range(dips):
                if i == attempt or (chosen >= 0 and chosen >> i & 1):
                    trial[parameters[i]] = values[i]
            reached, status = minimise(state, fisher, trial, lower, upper, nll - _DEEPER)
            if status == CONVERGED and reached < nll - _DEEPER:
                nll = reached
                copy_into(x, trial)
        if nll == before:
            break
        nll = minimise(state, fisher, x, lower, upper, np.inf)[0]
    return nll, True


@entry
def fit_batch(
    solver: Solver, counts: Array, auxiliary: Array, lower: Array, upper: Array, nominal: Array, points: Array
) -> Array:
    """Move each row of ``points`` to the deepest minimum for its data. Return the NLLs, NaN for failures."""
    nlls = np.empty(len(points))
    for i in range(len(points)):
        set_data(solver.state, counts[i], auxiliary[i])
        x = points[i]
        for attempt in range(2):
            for p in range(len(x)):
                x[p] = min(max(nominal[p] if attempt else x[p], lower[p]), upper[p])
            nll, converged = _deepest(solver, x, lower, upper)
            nlls[i] = nll if converged else np.nan
            if nlls[i] < np.inf:
                break
    return nlls
