"""The Fisher matrix D + J' W J, factorised at the cost of its smaller side.

D holds the constraints, W the bins' weights and J the bins' derivatives. Parameters are either
folded into an effective covariance of the bins, C = 1 / W + J D^-1 J', or solved for through the
Schur complement D + J' C^-1 J. Per-bin parameters are always folded, since they leave C diagonal.
Constrained parameters of several bins are folded too where they outnumber the bins.
"""

import math

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.jit import kernel, record, reduction
from rooflow.likelihood.layout import UNCONSTRAINED, Signed
from rooflow.likelihood.state import State


@record
class Fisher:
    shared: Signed  # parameters that act on several bins, constrained ones first
    folded: int  # how many of those are folded
    single: Signed  # parameters that act on one bin
    offset: Signed  # per slot: its derivative in bin b is derivatives[offset + b]
    derivatives: Array
    jacobian: Array  # a view of the derivatives, with a row per shared parameter
    weight: Array
    variance: Array  # per parameter: 1 / D, or 0 if it is held
    bin_scale: Array  # 1 / sqrt of C, where that is diagonal
    bin_factor: Array  # else the Cholesky factor of C
    whitened: Array  # the rows of the solved parameters, with C divided out
    schur_factor: Array


@reduction
def dot(a: Array, b: Array) -> float:
    """The scalar product over the length of ``a``."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_multiple(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def new_fisher(state: State) -> Fisher:
    slot_bin, kinds = state.layout.slot_bin, state.layout.constraint_kind
    bins, parameters = len(state.counts), len(kinds)
    order, ends, count = np.zeros(parameters, np.int64), np.zeros(3, np.int64), 0
    for rank in range(3):
        for p in range(parameters):
            if rank == (2 if slot_bin[p] >= 0 else 1 if kinds[p] == UNCONSTRAINED else 0):
                order[count] = p
                count += 1
        ends[rank] = count
    shared, single = order[: ends[1]], order[ends[1] :]
    folded = ends[0] if ends[0] > bins else 0

    offset, used = np.zeros(len(slot_bin), np.int64), 0
    for p in shared:
        offset[p], used = used, used + bins
    for slot in range(parameters, len(slot_bin)):
        offset[slot], used = used, used + bins
    for p in single:
        offset[p], used = used - slot_bin[p], used + 1
    derivatives = np.zeros(used)
    jacobian = derivatives[: len(shared) * bins].reshape(len(shared), bins)
    whitened, empty = np.zeros((len(shared) - folded, bins)), np.zeros((0, 0))
    weight, variance, bin_scale = np.zeros(bins), np.zeros(parameters), np.zeros(bins)
    return Fisher(
        shared,
        folded,
        single,
        offset,
        derivatives,
        jacobian,
        weight,
        variance,
        bin_scale,
        empty,
        whitened,
        empty,
    )


@kernel
def fill_jacobian(state: State, fisher: Fisher) -> None:
    """The derivatives of the bins' totals. A sample's renormalisation is left to the exact Hessian."""
    layout, work, out, offset = state.layout, state.real, fisher.derivatives, fisher.offset
    rows, row_bin, by_scale = layout.sample_start, layout.row_bin, work.row_by_scale
    out.fill(0.0)
    factors, factor_slot, scale_by_factor = layout.factor_start, layout.factor_slot, work.scale_by_factor
    for s in range(len(rows) - 1):
        for f in range(factors[s], factors[s + 1]):
            for r in range(rows[s], rows[s + 1]):
                out[np.uint64(offset[factor_slot[f]] + row_bin[r])] += scale_by_factor[f] * by_scale[r]
    factors, factor_slot, by_bin_factor = (
        layout.bin_factor_start,
        layout.bin_factor_slot,
        work.row_by_bin_factor,
    )
    for r, b in enumerate(row_bin):
        for f in range(factors[r], factors[r + 1]):
            out[np.uint64(offset[factor_slot[f]] + b)] += by_bin_factor[f]
    for b, slot in enumerate(layout.bin_pooled_slot):
        if slot >= 0:
            out[offset[slot] + b] += work.pooled_error[b]

    norm_groups, norm_start, sample = layout.norm_group_start, layout.norm_start, layout.norm_sample
    groups, start, row = layout.shape_group_start, layout.shape_start, layout.shape_row
    odd, even, scale, norm_slope = layout.shape_odd, layout.shape_even, work.scale, state.norm_slope
    by_template, template_by_shift, even_slope = (
        work.row_by_template,
        work.template_by_shift,
        state.shape_slope,
    )
    for p in fisher.shared:
        first = np.uint64(offset[p])
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            s = sample[e]
            rate = norm_slope[e] * scale[s]
            for r in range(rows[s], rows[s + 1]):
                out[first + row_bin[r]] += rate * by_scale[r]
        for g in range(groups[p], groups[p + 1]):
            for e in range(start[g], start[g + 1]):
                r = row[e]
                out[first + row_bin[r]] += (
                    (odd[e] + even[e] * even_slope[g]) * by_template[r] * template_by_shift[r]
                )

    steps, bins = layout.tape_steps, len(state.counts)
    for k in range(len(steps) - 1, -1, -1):
        own = out[offset[len(fisher.variance) + k] :]
        for slot, partial in ((steps[k, 1], work.step_by_left[k]), (steps[k, 2], work.step_by_right[k])):
            if partial != 0:
                add_multiple(out[offset[slot] : offset[slot] + bins], partial, own)


@kernel
def _gram_factor(rows: Array, other: Array, diagonal: Array) -> Array:
    """The Cholesky factor of rows other + diagonal, or an empty matrix if that is not finite."""
    matrix = np.dot(rows, other)
    margin = 1 + 4e-15 * (rows.shape[0] + rows.shape[1])  # above rounding, so degenerate models factorise
    for i in range(len(matrix)):
        matrix[i, i] = (matrix[i, i] + diagonal[i]) * margin
        if not matrix[i, i] < 1e300:
            return np.zeros((0, 0))
        if matrix[i, i] < 1e-200:
            matrix[i, i] = 1e200  # nothing depends on it, so it takes no step
    return np.ascontiguousarray(np.linalg.cholesky(matrix))


@kernel
def _forward_substitute(factor: Array, x: Array) -> None:
    for i in range(len(x)):
        x[i] = (x[i] - dot(x[:i], factor[i])) / factor[i, i]


@kernel
def _back_substitute(factor: Array, x: Array) -> None:
    for i in range(len(x) - 1, -1, -1):
        x[i] /= factor[i, i]
        add_multiple(x[:i], -x[i], factor[i])


@kernel
def _whiten(fisher: Fisher, x: Array, transposed: bool) -> None:
    if not fisher.folded:
        for b, scale in enumerate(fisher.bin_scale):
            x[b] *= scale
    elif transposed:
        _back_substitute(fisher.bin_factor, x)
    else:
        _forward_substitute(fisher.bin_factor, x)


@kernel
def factorise(state: State, fisher: Fisher, held: Signed) -> bool:
    """Factorise over the parameters that are not held, given `fill_jacobian` and the weights."""
    information, slot_bin = state.constraint_information, state.layout.slot_bin
    weight, variance, covariance = fisher.weight, fisher.variance, fisher.bin_scale
    derivatives, offset, shared, jacobian = fisher.derivatives, fisher.offset, fisher.shared, fisher.jacobian
    bins, folded = len(weight), fisher.folded
    for b in range(bins):
        covariance[b] = 1 / weight[b]
    for p in fisher.single:
        b = slot_bin[p]
        square = derivatives[offset[p] + b] ** 2
        # A free per-bin parameter gets a constraint too weak to matter, so that it can be folded.
        curvature = information[p] + 1e-9 * square * weight[b]
        variance[p] = 0.0 if held[p] or curvature < 1e-200 else 1 / curvature
        covariance[b] += square * variance[p]
    if folded:
        scaled = np.empty((folded, bins))
        for i in range(folded):
            p = shared[i]
            variance[p] = 0.0 if held[p] else 1 / information[p]
            root = math.sqrt(variance[p])
            for b in range(bins):
                scaled[i, b] = root * jacobian[i, b]
        fisher.bin_factor = _gram_factor(scaled.T, scaled, covariance)
        if not len(fisher.bin_factor):
            return False
    else:
        for b in range(bins):
            covariance[b] = 1 / math.sqrt(covariance[b])

    whitened = fisher.whitened
    diagonal = np.zeros(len(whitened))
    for i in range(len(whitened)):
        p = shared[folded + i]
        variance[p], diagonal[i] = (0.0, 0.0) if held[p] else (1.0, information[p])
        for b in range(bins):
            whitened[i, b] = 0.0 if held[p] else jacobian[folded + i, b]
        _whiten(fisher, whitened[i], False)
    if len(whitened):
        fisher.schur_factor = _gram_factor(whitened, whitened.T, diagonal)
    return len(fisher.schur_factor) == len(whitened)


@kernel
def solve(state: State, fisher: Fisher, right: Array, x: Array) -> None:
    """Fill ``x`` with the inverse Fisher matrix times ``right``, and zero for held parameters."""
    slot_bin, variance, derivatives, offset = (
        state.layout.slot_bin,
        fisher.variance,
        fisher.derivatives,
        fisher.offset,
    )
    shared, folded, jacobian, whitened = fisher.shared, fisher.folded, fisher.jacobian, fisher.whitened
    in_bins, solved = np.zeros(len(fisher.weight)), np.empty(len(whitened))
    for p in fisher.single:
        in_bins[slot_bin[p]] += derivatives[offset[p] + slot_bin[p]] * variance[p] * right[p]
    for i in range(folded):
        add_multiple(in_bins, variance[shared[i]] * right[shared[i]], jacobian[i])
    _whiten(fisher, in_bins, False)
    for i in range(len(solved)):
        p = shared[folded + i]
        solved[i] = right[p] - dot(in_bins, whitened[i]) if variance[p] else 0.0
    _forward_substitute(fisher.schur_factor, solved)
    _back_substitute(fisher.schur_factor, solved)
    for i in range(len(solved)):
        x[shared[folded + i]] = solved[i]
        add_multiple(in_bins, solved[i], whitened[i])
    _whiten(fisher, in_bins, True)
    for i in range(folded):
        x[shared[i]] = variance[shared[i]] * (right[shared[i]] - dot(in_bins, jacobian[i]))
    for p in fisher.single:
        x[p] = variance[p] * (right[p] - derivatives[offset[p] + slot_bin[p]] * in_bins[slot_bin[p]])


@kernel
def add_bin_changes(state: State, fisher: Fisher, factor: float, step: Array, in_bins: Array) -> None:
    """Add factor J step."""
    slot_bin = state.layout.slot_bin
    for i, p in enumerate(fisher.shared):
        add_multiple(in_bins, factor * step[p], fisher.jacobian[i])
    for p in fisher.single:
        in_bins[slot_bin[p]] += factor * step[p] * fisher.derivatives[fisher.offset[p] + slot_bin[p]]


@kernel
def onto_parameters(state: State, fisher: Fisher, in_bins: Array, out: Array) -> None:
    """Fill ``out`` with J' in_bins."""
    slot_bin = state.layout.slot_bin
    for i, p in enumerate(fisher.shared):
        out[p] = dot(in_bins, fisher.jacobian[i])
    for p in fisher.single:
        out[p] = in_bins[slot_bin[p]] * fisher.derivatives[fisher.offset[p] + slot_bin[p]]
