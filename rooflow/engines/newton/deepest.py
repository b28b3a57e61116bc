"""The search for deeper minima, which same-side systematics produce.

The bins' NLL is convex in their totals, so it lies above its tangent at a minimum. With the
tangent in its place the NLL is a lower bound that nearly separates by parameter. A parameter along
which that bound only rises cannot lead anywhere deeper. The others get a fresh descent from each
dip, alone and then together. Where the bound is far from a parabola, what it neglects may matter,
and small models also start afresh from scattered points.
"""

import math

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton.descent import CONVERGED, FAILED, descend, minimise
from rooflow.engines.newton.fisher import Fisher, new_fisher
from rooflow.engines.newton.free_factors import measure_bending
from rooflow.likelihood.interpolation import is_polynomial, log_factor, polynomial_factor, smooth_abs
from rooflow.likelihood.jit import entry, kernel, record
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.nll import constraint_nll, differentiate, evaluate
from rooflow.likelihood.state import State, copy_into, set_data

_PROBES = np.array(
    [-5, -3.5, -2.5, -1.8, -1.3, -0.9, -0.55, -0.25, 0, 0.25, 0.55, 0.9, 1.3, 1.8, 2.5, 3.5, 5]
)
_DEEPER = 1e-6
_MARGIN = 0.05  # for what the bound neglects
_FARTHEST = 1.5  # where the bound falls at once; a start far out on an exponential costs many steps
_MAX_COMBINED = 5
_EFFORT = 20_000  # evaluations, after which a fit starts no more; only corners cost that many
_MAX_ROUNDS = 50
_MAX_HALVINGS = 5
_WORTH_A_CORNER = 5.0  # the NLL above the rival, within which a descent that is stuck goes on
_HARMLESS = 3.0  # the NLL above the rival from which a descent is short
_STEEPER_THAN_A_PARABOLA = 4.0
_AT_THE_ROOT = 1e-3
_STRAINED = 0.5  # the departure from a unit Gaussian's curvature


@record
class Solver:
    state: State
    fisher: Fisher
    probed_factors: Array  # per norm entry and probe
    has_shifts: Signed  # per parameter
    roots: Array  # a parameter and a value for each place where a polynomial is zero


@entry
def new_solver(state: State, roots: Array) -> Solver:
    layout = state.layout
    entries, start = len(layout.norm_sample), layout.norm_start
    probed, terms = np.empty((entries, len(_PROBES))), layout.norm_terms
    for g, width in enumerate(layout.norm_width):
        for e in range(start[g], start[g + 1]):
            for k, x in enumerate(_PROBES):
                if is_polynomial(x, width):
                    probed[e, k] = polynomial_factor(terms, e, x)
                else:
                    probed[e, k] = math.exp(log_factor(terms, e, x, smooth_abs(x, width)[0]))
    has_shifts, norms, shapes = (
        np.zeros(len(state.gradient), np.int64),
        layout.norm_group_start,
        layout.shape_group_start,
    )
    for p in range(len(has_shifts)):
        has_shifts[p] = norms[p] < norms[p + 1] or shapes[p] < shapes[p + 1]
    return Solver(state, new_fisher(state), probed, has_shifts, roots)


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
    norm_widths = layout.norm_width
    by_odd, by_even, even_change = (
        np.zeros(len(by_log_norm)),
        np.zeros(len(by_log_norm)),
        np.zeros(len(_PROBES)),
    )
    for p, here in enumerate(x):
        if not solver.has_shifts[p]:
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
        for g in range(norm_groups[p], norm_groups[p + 1]):
            is_logarithm = not is_polynomial(here, norm_widths[g])
            for e in range(norm_start[g], norm_start[g + 1]):
                present = math.exp(factor[e]) if is_logarithm else factor[e]
                if present == 0:
                    continue
                inverse, s = 1 / present, sample[e]
                level, odd_sum, even_sum = by_log_norm[s], by_odd[s], by_even[s]
                for k in range(len(_PROBES)):
                    shifted = level + odd_sum * (_PROBES[k] - here) + even_sum * even_change[k]
                    bounds[p, k] += shifted * (probed[e, k] * inverse - 1)
        for e in range(start[groups[p]], start[groups[p + 1]]):
            by_odd[row_sample[row[e]]] = by_even[row_sample[row[e]]] = 0.0


@kernel
def _is_pulled_to_a_bound(state: State, x: Array, lower: Array, upper: Array) -> bool:
    """A factor that is pulled to zero hides its sample's shifts, which might do its work for less."""
    layout, is_pulled = state.layout, False
    scale, below = layout.constraint_scale, layout.constraint_scale_below
    for p, kind in enumerate(layout.constraint_kind):
        if lower[p] < upper[p] and x[p] <= lower[p]:
            is_pulled |= constraint_nll(kind, x[p], state.auxiliary[p], scale[p], below[p]) > _MARGIN
    return is_pulled


@kernel
def _find_dips(solver: Solver, x: Array, nll: float, lower: Array, upper: Array) -> tuple[Array, bool]:
    """Where a descent might end deeper, at most once on each side of each parameter.

    A row holds the parameter, a value to start from, and the ridge that parts it from ``x``. Also
    whether the model is strained: so far from linear that the bound may not tell of every dip.
    """
    state, layout, found = solver.state, solver.state.layout, 0
    strained = _is_pulled_to_a_bound(state, x, lower, upper)
    bounds, dips = np.empty((len(x), len(_PROBES))), np.empty((2 * len(x), 3))
    _lower_bounds(solver, x, bounds)
    for p, here in enumerate(x):
        if lower[p] == upper[p] or not solver.has_shifts[p]:
            continue
        for side in (-1, 1):
            height, ridge, deepest, start = 0.0, here, np.inf, here
            for i in range(len(_PROBES)):
                k = i if side > 0 else len(_PROBES) - 1 - i
                probe, bound = min(max(_PROBES[k], lower[p]), upper[p]), bounds[p, k]
                if side * (probe - here) < 0.05:
                    continue
                if abs(2 * bound / (probe - here) ** 2 - 1) > _STRAINED and probe * probe / 2 < nll + 1:
                    strained = True
                if bound >= height - 1e-9:
                    if deepest < np.inf:
                        break
                    height, ridge = bound, probe
                elif bound < min(deepest, _MARGIN + 0.03 * probe * probe):
                    # No term is negative, so a constraint alone must not cost more than the whole.
                    scale, below = layout.constraint_scale[p], layout.constraint_scale_below[p]
                    nearer = 0.7 * probe + 0.3 * ridge
                    cost = constraint_nll(layout.constraint_kind[p], nearer, state.auxiliary[p], scale, below)
                    # Past a ridge, the mirror image is about where the bound is back at its level.
                    far_enough = abs(start - ridge) > (abs(here - ridge) if ridge != here else _FARTHEST)
                    if cost < nll and not (deepest < 0 and far_enough):
                        deepest, start = bound, probe
            if deepest < np.inf:
                dips[found, 0], dips[found, 1] = p, start
                dips[found, 2] = ridge if ridge != here else here + 0.25 * (start - here)
                found += 1
    return dips[:found], strained or found > 0


@kernel
def _make_possible(solver: Solver, dips: Array, x: Array, lower: Array, upper: Array) -> None:
    """Where a polynomial turns a sample negative, shrink the other shifts, which may have magnified it."""
    for i in range(len(dips)):
        if abs(dips[i, 1]) >= 1:
            return
    for _ in range(_MAX_HALVINGS):
        if evaluate(solver.state, x) < np.inf:
            return
        for p in range(len(x)):
            if solver.has_shifts[p]:
                x[p] = min(max(x[p] / 2, lower[p]), upper[p])
        for i in range(len(dips)):
            x[int(dips[i, 0])] = dips[i, 1]


@kernel
def _backed_off(state: State, dips: Array, x: Array, rival: float) -> bool:
    """Move a start towards its ridges while that is down an exponential, which Newton's steps leave slowly.

    Return whether the prediction is then within a few times the data. If not, the bound fell only because
    a sample grew without measure, or turned negative.
    """
    height, nearer, reach = evaluate(state, x) - rival, x.copy(), 2 * state.counts.sum() + 50
    for _ in range(_MAX_HALVINGS):
        if height < _HARMLESS:
            break
        for i in range(len(dips)):
            nearer[int(dips[i, 0])] = (x[int(dips[i, 0])] + dips[i, 2]) / 2
        lower = evaluate(state, nearer) - rival
        if not (height > reach or lower < height / _STEEPER_THAN_A_PARABOLA):
            break
        height = lower
        copy_into(x, nearer)
    return bool(height < reach)


@kernel
def _descend_beyond(solver: Solver, dips: Array, x: Array, lower: Array, upper: Array, rival: float) -> float:
    """Move ``x`` into the dips and descend there. Return the NLL if it ends below ``rival``, else that."""
    low, high = lower.copy(), upper.copy()
    for i in range(len(dips)):
        p, start, ridge = int(dips[i, 0]), dips[i, 1], dips[i, 2]
        # Without a fence, the first long step would often lead straight back.
        low[p], high[p] = (ridge, upper[p]) if start > ridge else (lower[p], ridge)
        x[p] = start
    _make_possible(solver, dips, x, lower, upper)
    if not _backed_off(solver.state, dips, x, rival):
        return rival
    nll, status = descend(solver.state, solver.fisher, x, low, high, rival)
    if status == FAILED and nll < rival + _WORTH_A_CORNER and solver.state.evaluations < _EFFORT:
        nll, status = minimise(solver.state, solver.fisher, x, low, high, rival, rival)
    if status == CONVERGED and nll < rival:
        nll, status = minimise(solver.state, solver.fisher, x, lower, upper, rival, rival)
    return nll if status == CONVERGED and nll < rival else rival


@kernel
def _move_if_deeper(solver: Solver, dips: Array, x: Array, lower: Array, upper: Array, nll: float) -> float:
    """Move ``x`` to the minimum beyond these dips if that is deeper than ``nll``. Return its NLL."""
    trial = x.copy()
    reached = _descend_beyond(solver, dips, trial, lower, upper, nll - _DEEPER)
    if not reached < nll - _DEEPER:
        return nll
    copy_into(x, trial)
    return reached


@kernel
def _from_roots(solver: Solver, x: Array, lower: Array, upper: Array, nll: float) -> float:
    """Move ``x`` to a deeper minimum at a root, if there is one, and return the NLL.

    There a sample is gone, however large its other shifts make it, which the bound cannot foresee.
    """
    dip = np.empty((1, 3))
    for i in range(len(solver.roots)):
        p, root = int(solver.roots[i, 0]), solver.roots[i, 1]
        if lower[p] < root < upper[p] and abs(root - x[p]) > _AT_THE_ROOT:
            dip[0, 0], dip[0, 1], dip[0, 2] = p, root, (root + x[p]) / 2
            nll = _move_if_deeper(solver, dip, x, lower, upper, nll)
    return nll


@kernel
def _deepest(
    solver: Solver, x: Array, lower: Array, upper: Array, factors: Signed, least: float, bending: Array
) -> tuple[float, bool]:
    """Return the NLL, NaN for a failure, and whether the model is strained there. Fill ``bending``."""
    state, fisher = solver.state, solver.fisher
    nll, status = minimise(state, fisher, x, lower, upper, np.inf, np.inf)
    if status != CONVERGED or nll == np.inf or len(state.norm_factor) + len(state.shape_slope) == 0:
        return nll if status == CONVERGED else np.nan, False
    measure_bending(state, fisher, x, factors, least, bending)
    strained = False
    for _ in range(_MAX_ROUNDS):
        dips, strained = _find_dips(solver, x, nll, lower, upper)
        count, before = len(dips), nll
        chosen = np.empty((count, 3))
        for attempt in range(count + (1 << count if count <= _MAX_COMBINED else 0)):
            subset, size = attempt - count, 0
            for i in range(count):
                if i == attempt or (subset >= 0 and subset >> i & 1):
                    copy_into(chosen[size], dips[i])
                    size += 1
            # A parameter's two dips are neighbours in the list, and cannot be taken together.
            for i in range(1, size):
                if chosen[i, 0] == chosen[i - 1, 0]:
                    size = 0
            if subset >= 0 and (size < 2 or nll < before):
                continue
            nll = _move_if_deeper(solver, chosen[:size], x, lower, upper, nll)
        if nll == before:
            nll = _from_roots(solver, x, lower, upper, nll)
        if nll == before:
            break
        evaluate(state, x)
        differentiate(state)
    return nll, strained


@kernel
def _scattered(attempt: int, p: int) -> float:
    """An offset within +-2 sigma. Irrational strides cover the combinations evenly, without a seed."""
    return 4 * ((attempt * (p + 2.1) ** 0.5 + 0.37 * p) % 1) - 2


@entry
def fit_batch(
    solver: Solver,
    counts: Array,
    auxiliary: Array,
    lower: Array,
    upper: Array,
    nominal: Array,
    points: Array,
    most_restarts: int,
    factors: Signed,
    least_bending: float,
    bendings: Array,
) -> Array:
    """Move each row of ``points`` to the deepest minimum for its data. Return the NLLs, NaN for failures.

    ``bendings`` is filled by `measure_bending`. If it were returned too, numba would mishandle Ctrl-C.
    """
    nlls, bending = np.empty(len(points)), np.zeros(len(factors))
    for i in range(len(points)):
        set_data(solver.state, counts[i], auxiliary[i])
        nlls[i], trial, restarts, attempt = np.nan, np.empty(len(nominal)), 0, 0
        solver.state.evaluations = 0
        while attempt <= restarts and (solver.state.evaluations < _EFFORT or not nlls[i] < np.inf):
            for p in range(len(trial)):
                start = nominal[p] if attempt else points[i, p]
                if attempt > 1 and solver.has_shifts[p]:
                    start += _scattered(attempt, p)
                trial[p] = min(max(start, lower[p]), upper[p])
            nll, strained = _deepest(solver, trial, lower, upper, factors, least_bending, bending)
            if nll < nlls[i] - _DEEPER or np.isnan(nlls[i]):
                nlls[i] = nll
                copy_into(points[i], trial)
                copy_into(bendings[i], bending)
            if not nlls[i] < np.inf:
                restarts = max(restarts, 3)
            elif strained:
                restarts = max(restarts, most_restarts)
            attempt += 1
    return nlls
