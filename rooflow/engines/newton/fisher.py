"""The Fisher matrix D + J' W J, factorised at the cost of its smaller side.

D holds the constraints, W the bins' weights and J the bins' derivatives. Parameters are either
folded into an effective covariance of the bins, C = 1 / W + J D^-1 J', or solved for through the
Schur complement D + J' C^-1 J. Per-bin parameters are always folded, since they leave C diagonal.
Constrained parameters of several bins are folded too where they outnumber the bins.
"""

import math

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton.jacobian import Jacobian, block_matrix, new_jacobian
from rooflow.engines.newton.vectors import add_multiple, back_substitute, dot, forward_substitute
from rooflow.likelihood.jit import kernel, record
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.state import State

_COSTLY = 400  # rows of a matrix whose factors cost as much as many products with the Hessian


@record
class Fisher:
    jacobian: Jacobian
    folded: int  # how many of the shared parameters are folded; if any are, there is one block
    weight: Array
    variance: Array  # per parameter: 1 / D, or 0 if it is held
    bin_scale: Array  # 1 / sqrt of C, where that is diagonal
    bin_factor: Array  # else the Cholesky factor of C
    whitened: Array  # laid out as the Jacobian: the strips of the solved parameters, with C divided out
    schur_factor: Array
    is_costly: bool
    is_reusable: bool  # whether the factors may serve as a preconditioner at another point
    held: Signed  # in those factors


@kernel
def new_fisher(state: State) -> Fisher:
    jacobian, bins, parameters = new_jacobian(state), len(state.counts), len(state.gradient)
    folded = jacobian.constrained if jacobian.constrained > bins else 0
    largest = max(len(jacobian.shared) - folded, bins if folded else 0)
    return Fisher(
        jacobian,
        folded,
        np.zeros(bins),
        np.zeros(parameters),
        np.zeros(bins),
        np.zeros((0, 0)),
        np.zeros(jacobian.single_start),
        np.zeros((0, 0)),
        largest >= _COSTLY,
        largest < 0,
        np.zeros(parameters, np.int64),
    )


@kernel
def _cholesky(matrix: Array, diagonal: Array, terms: int) -> Array:
    """The factor of a sum of so many products plus a diagonal, or an empty matrix if that is not finite."""
    margin = 1 + 4e-15 * (len(matrix) + terms)  # above rounding, so degenerate models factorise
    for i in range(len(matrix)):
        matrix[i, i] = (matrix[i, i] + diagonal[i]) * margin
        if not matrix[i, i] < 1e300:
            return np.zeros((0, 0))
        if matrix[i, i] < 1e-200:
            matrix[i, i] = 1e200  # nothing depends on it, so it takes no step
    return np.linalg.cholesky(matrix)


@kernel
def _whiten(fisher: Fisher, x: Array, first: int, transposed: bool) -> None:
    """For the bins from ``first`` on."""
    if not fisher.folded:
        scale = fisher.bin_scale[first:]
        for b in range(len(x)):
            x[b] *= scale[b]
    elif transposed:
        back_substitute(fisher.bin_factor, x)
    else:
        forward_substitute(fisher.bin_factor, x)


@kernel
def _fold(state: State, fisher: Fisher, held: Signed) -> bool:
    """Make C."""
    jacobian, information, slot_bin = fisher.jacobian, state.constraint_information, state.layout.slot_bin
    weight, variance, covariance = fisher.weight, fisher.variance, fisher.bin_scale
    bins, folded, values = len(weight), fisher.folded, jacobian.values
    for b in range(bins):
        covariance[b] = 1 / weight[b]
    for i, p in enumerate(jacobian.single, jacobian.single_start):
        b, square = slot_bin[p], values[i] ** 2
        # A free per-bin parameter gets a constraint too weak to matter, so that it can be folded.
        curvature = information[p] + 1e-9 * square * weight[b]
        variance[p] = 0.0 if held[p] or curvature < 1e-200 else 1 / curvature
        covariance[b] += square * variance[p]
    if not folded:
        for b in range(bins):
            covariance[b] = 1 / math.sqrt(covariance[b])
        return True
    scaled, matrix = np.empty((folded, bins)), block_matrix(jacobian, values, 0)
    for i in range(folded):
        p = jacobian.shared[i]
        variance[p] = 0.0 if held[p] else 1 / information[p]
        root = math.sqrt(variance[p])
        for b in range(bins):
            scaled[i, b] = root * matrix[i, b]
    fisher.bin_factor = _cholesky(np.dot(scaled.T, scaled), covariance, folded)
    return len(fisher.bin_factor) > 0


@kernel
def factorise(state: State, fisher: Fisher, held: Signed) -> bool:
    """Factorise over the parameters that are not held, given `fill_jacobian` and the weights."""
    fisher.is_reusable = False
    if not _fold(state, fisher, held):
        return False
    jacobian, folded, information = fisher.jacobian, fisher.folded, state.constraint_information
    shared, variance, blocks = jacobian.shared, fisher.variance, len(jacobian.offset)
    diagonal = np.zeros(len(shared) - folded)
    for i, p in enumerate(shared[folded:]):
        variance[p], diagonal[i] = (0.0, 0.0) if held[p] else (1.0, information[p])
    schur = np.zeros((len(diagonal), len(diagonal)) if blocks > 1 else (0, 0))
    for k in range(blocks):
        matrix = block_matrix(jacobian, jacobian.values, k)[folded:]
        whitened = block_matrix(jacobian, fisher.whitened, k)[folded:]
        places = jacobian.strip_place[jacobian.block_strip[k] + folded :]
        for i in range(len(matrix)):
            is_held = held[shared[places[i]]]
            for b in range(matrix.shape[1]):
                whitened[i, b] = 0.0 if is_held else matrix[i, b]
            _whiten(fisher, whitened[i], jacobian.block_bin[k], False)
        if not len(matrix):
            continue
        products = np.dot(whitened, whitened.T)
        if blocks == 1:
            schur = products
        for i in range(len(matrix) if blocks > 1 else 0):
            for j in range(len(matrix)):
                schur[places[i], places[j]] += products[i, j]
    if len(diagonal):
        fisher.schur_factor = _cholesky(schur, diagonal, len(fisher.weight))
    for p, is_held in enumerate(held):
        fisher.held[p] = is_held
    is_done = len(fisher.schur_factor) == len(diagonal)
    fisher.is_reusable = is_done and fisher.is_costly
    return is_done


@kernel
def solve(state: State, fisher: Fisher, right: Array, x: Array) -> None:
    """Fill ``x`` with the inverse Fisher matrix times ``right``, and zero for held parameters."""
    jacobian, folded, variance, slot_bin = (
        fisher.jacobian,
        fisher.folded,
        fisher.variance,
        state.layout.slot_bin,
    )
    shared, values, places, ends = jacobian.shared, jacobian.values, jacobian.strip_place, jacobian.block_bin
    whole = block_matrix(jacobian, values, 0)
    in_bins, solved = np.zeros(len(fisher.weight)), np.empty(len(shared) - folded)
    for i, p in enumerate(jacobian.single, jacobian.single_start):
        in_bins[slot_bin[p]] += values[i] * variance[p] * right[p]
    for i in range(folded):
        add_multiple(in_bins, variance[shared[i]] * right[shared[i]], whole[i])
    _whiten(fisher, in_bins, 0, False)
    for i, p in enumerate(shared[folded:]):
        solved[i] = right[p] if variance[p] else 0.0
    for k in range(len(ends) - 1):
        whitened, own = block_matrix(jacobian, fisher.whitened, k), in_bins[ends[k] : ends[k + 1]]
        for i in range(folded, len(whitened)):
            solved[places[jacobian.block_strip[k] + i] - folded] -= dot(own, whitened[i])
    forward_substitute(fisher.schur_factor, solved)
    back_substitute(fisher.schur_factor, solved)
    for i, p in enumerate(shared[folded:]):
        x[p] = solved[i]
    for k in range(len(ends) - 1):
        whitened, own = block_matrix(jacobian, fisher.whitened, k), in_bins[ends[k] : ends[k + 1]]
        for i in range(folded, len(whitened)):
            add_multiple(own, solved[places[jacobian.block_strip[k] + i] - folded], whitened[i])
    _whiten(fisher, in_bins, 0, True)
    for i in range(folded):
        x[shared[i]] = variance[shared[i]] * (right[shared[i]] - dot(in_bins, whole[i]))
    for i, p in enumerate(jacobian.single, jacobian.single_start):
        x[p] = variance[p] * (right[p] - values[i] * in_bins[slot_bin[p]])
