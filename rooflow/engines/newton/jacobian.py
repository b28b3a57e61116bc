"""The derivatives of the bins' totals by the parameters, stored only where they can be other than zero.

The bins are cut into blocks of whole channels. A block is a dense matrix with a strip for each
parameter that acts on it, and a small or dense model is one block. A parameter of one bin has one number.
"""

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton.vectors import add_multiple, dot
from rooflow.likelihood.jit import kernel, record
from rooflow.likelihood.layout import UNCONSTRAINED, Signed
from rooflow.likelihood.state import SharedLayout, State
from rooflow.likelihood.tape_evaluation import fill_slopes, slot_dependencies

_LEAST_BINS = 16  # of a block, below which adding up its products costs more than they do
_MOST_BLOCKS = 256
_DENSE = 0.5  # the share of the whole matrix from which blocks save nothing


@record
class Jacobian:
    shared: Signed  # parameters that act on several bins, constrained ones first
    constrained: int  # how many those are
    single: Signed  # parameters that act on one bin
    block_bin: Signed  # the first bin of each block, and then the number of bins
    block_strip: Signed  # likewise for strips
    block_start: Signed  # and for values
    strip_place: Signed  # per strip: the place of its parameter in ``shared``
    sample_block: Signed
    offset: Signed  # per block and parameter: its derivative in bin b is values[offset + b]
    single_start: int  # where the values of ``single`` begin, in their order
    values: Array
    slope_start: Signed  # by slot: the parameters on which it depends, and its derivatives by them
    slope_parameter: Signed
    slopes: Array


@kernel
def _ranked(layout: SharedLayout) -> tuple[Signed, Signed]:
    """The parameters in the order constrained, free, per-bin; and where each kind ends."""
    slot_bin, kinds = layout.slot_bin, layout.constraint_kind
    order, ends, count = np.zeros(len(kinds), np.int64), np.zeros(3, np.int64), 0
    for rank in range(3):
        for p, kind in enumerate(kinds):
            if rank == (2 if slot_bin[p] >= 0 else 1 if kind == UNCONSTRAINED else 0):
                order[count] = p
                count += 1
        ends[rank] = count
    return order, ends


@kernel
def _cut(layout: SharedLayout, least: int) -> tuple[Signed, Signed]:
    """The first bins of blocks that have at least so many, and the block of each sample."""
    samples, bins = len(layout.sample_floor), len(layout.bin_floor)
    block_bin, sample_block, last = np.zeros(samples + 1, np.int64), np.zeros(samples, np.int64), 0
    for s in range(samples):
        first = np.int64(layout.row_bin[layout.sample_start[s]])
        if first >= block_bin[last] + least:
            last += 1
            block_bin[last] = first
        sample_block[s] = last
    block_bin[last + 1] = bins
    return block_bin[: last + 2], sample_block


@kernel
def _mark(layout: SharedLayout, sample_block: Signed, start: Signed, parameter: Signed, acts: Signed) -> None:
    """Put a 1 where a parameter acts on a block."""
    rows, factors, bin_factors = layout.sample_start, layout.factor_start, layout.bin_factor_start
    factor_slot, bin_factor_slot = layout.factor_slot, layout.bin_factor_slot
    pooled, row_bin = layout.bin_pooled_slot, layout.row_bin
    for s, block in enumerate(sample_block):
        for f in range(factors[s], factors[s + 1]):
            for d in range(start[factor_slot[f]], start[factor_slot[f] + 1]):
                acts[block, parameter[d]] = 1
        for f in range(bin_factors[rows[s]], bin_factors[rows[s + 1]]):
            for d in range(start[bin_factor_slot[f]], start[bin_factor_slot[f] + 1]):
                acts[block, parameter[d]] = 1
        for r in range(rows[s], rows[s + 1]):
            if pooled[row_bin[r]] >= 0:
                acts[block, pooled[row_bin[r]]] = 1
    norms, shapes = layout.norm_group_start, layout.shape_group_start
    norm_sample, row, row_sample = layout.norm_sample, layout.shape_row, layout.row_sample
    for p in range(acts.shape[1]):
        for e in range(layout.norm_start[norms[p]], layout.norm_start[norms[p + 1]]):
            acts[sample_block[norm_sample[e]], p] = 1
        for e in range(layout.shape_start[shapes[p]], layout.shape_start[shapes[p + 1]]):
            acts[sample_block[row_sample[row[e]]], p] = 1


@kernel
def new_jacobian(state: State) -> Jacobian:
    layout, bins = state.layout, len(state.counts)
    order, ends = _ranked(layout)
    shared, single = order[: ends[1]], order[ends[1] :]
    slope_start, slope_parameter = slot_dependencies(layout)
    block_bin, sample_block = _cut(layout, max(_LEAST_BINS, bins // _MOST_BLOCKS))
    offset, size = np.zeros((len(block_bin) - 1, len(order)), np.int64), 0
    _mark(layout, sample_block, slope_start, slope_parameter, offset)
    for k in range(len(offset)):
        for p in shared:
            size += offset[k, p] * (block_bin[k + 1] - block_bin[k])
    if len(offset) == 1 or ends[0] > bins or size >= _DENSE * len(shared) * bins:
        block_bin, sample_block = _cut(layout, bins)
        offset = np.zeros((1, len(order)), np.int64)
        offset.fill(1)

    blocks, used, strips = len(offset), 0, 0
    block_strip, block_start = np.zeros(blocks + 1, np.int64), np.zeros(blocks + 1, np.int64)
    strip_place = np.zeros(blocks * len(shared), np.int64)
    for k in range(blocks):
        for i, p in enumerate(shared):
            if offset[k, p]:
                offset[k, p], strip_place[strips] = used - block_bin[k], i
                used, strips = used + block_bin[k + 1] - block_bin[k], strips + 1
        block_strip[k + 1], block_start[k + 1] = strips, used
    for k in range(blocks):
        for i, p in enumerate(single):
            offset[k, p] = used + i - layout.slot_bin[p]
    return Jacobian(
        shared,
        ends[0],
        single,
        block_bin,
        block_strip,
        block_start,
        strip_place[:strips].copy(),
        sample_block,
        offset,
        used,
        np.zeros(used + len(single)),
        slope_start,
        slope_parameter,
        np.zeros(len(slope_parameter)),
    )


@kernel
def _add_factors(state: State, jacobian: Jacobian) -> None:
    layout, work, out, offset = state.layout, state.real, jacobian.values, jacobian.offset
    rows, row_bin, by_scale = layout.sample_start, layout.row_bin, work.row_by_scale
    start, parameter, slopes = jacobian.slope_start, jacobian.slope_parameter, jacobian.slopes
    factors, factor_slot, scale_by_factor = layout.factor_start, layout.factor_slot, work.scale_by_factor
    bin_factors, bin_slot, by_bin_factor = (
        layout.bin_factor_start,
        layout.bin_factor_slot,
        work.row_by_bin_factor,
    )
    fill_slopes(layout, work, start, parameter, slopes)
    for s, k in enumerate(jacobian.sample_block):
        for f in range(factors[s], factors[s + 1]):
            for d in range(start[factor_slot[f]], start[factor_slot[f] + 1]):
                first, rate = offset[k, parameter[d]], scale_by_factor[f] * slopes[d]
                for r in range(rows[s], rows[s + 1]):
                    out[np.uint64(first + row_bin[r])] += rate * by_scale[r]
        for r in range(rows[s], rows[s + 1]):
            for f in range(bin_factors[r], bin_factors[r + 1]):
                for d in range(start[bin_slot[f]], start[bin_slot[f] + 1]):
                    out[np.uint64(offset[k, parameter[d]] + row_bin[r])] += by_bin_factor[f] * slopes[d]
    block_bin, pooled, error = jacobian.block_bin, layout.bin_pooled_slot, work.pooled_error
    for k in range(len(offset)):
        for b in range(block_bin[k], block_bin[k + 1]):
            if pooled[b] >= 0:
                out[offset[k, pooled[b]] + b] += error[b]


@kernel
def fill_jacobian(state: State, jacobian: Jacobian) -> None:
    """At the point last differentiated. A sample's renormalisation is left to the exact Hessian."""
    layout, work, out, offset = state.layout, state.real, jacobian.values, jacobian.offset
    out.fill(0.0)
    _add_factors(state, jacobian)
    rows, row_bin, row_sample, block = (
        layout.sample_start,
        layout.row_bin,
        layout.row_sample,
        jacobian.sample_block,
    )
    norm_groups, norm_start, sample = layout.norm_group_start, layout.norm_start, layout.norm_sample
    groups, start, row = layout.shape_group_start, layout.shape_start, layout.shape_row
    odd, even, scale, norm_slope = layout.shape_odd, layout.shape_even, work.scale, state.norm_slope
    by_scale, by_template, template_by_shift = work.row_by_scale, work.row_by_template, work.template_by_shift
    even_slope, is_whole = state.shape_slope, len(offset) == 1
    for p in jacobian.shared:
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            s = sample[e]
            first, rate = offset[block[s], p], norm_slope[e] * scale[s]
            for r in range(rows[s], rows[s + 1]):
                out[np.uint64(first + row_bin[r])] += rate * by_scale[r]
        whole = offset[0, p]
        for g in range(groups[p], groups[p + 1]):
            for e in range(start[g], start[g + 1]):
                r = row[e]
                first = whole if is_whole else offset[block[row_sample[r]], p]
                out[np.uint64(first + row_bin[r])] += (
                    (odd[e] + even[e] * even_slope[g]) * by_template[r] * template_by_shift[r]
                )


@kernel
def block_matrix(jacobian: Jacobian, values: Array, k: int) -> Array:
    """One block of ``values``, which are laid out as the Jacobian's, with a row for each strip."""
    strips = jacobian.block_strip[k + 1] - jacobian.block_strip[k]
    bins = jacobian.block_bin[k + 1] - jacobian.block_bin[k]
    return values[jacobian.block_start[k] : jacobian.block_start[k + 1]].reshape(strips, bins)


@kernel
def add_bin_changes(state: State, jacobian: Jacobian, factor: float, step: Array, in_bins: Array) -> None:
    """Add factor J step."""
    shared, places, values, slot_bin = (
        jacobian.shared,
        jacobian.strip_place,
        jacobian.values,
        state.layout.slot_bin,
    )
    for k in range(len(jacobian.offset)):
        matrix, first = block_matrix(jacobian, values, k), jacobian.block_strip[k]
        own = in_bins[jacobian.block_bin[k] : jacobian.block_bin[k + 1]]
        for i in range(len(matrix)):
            add_multiple(own, factor * step[shared[places[first + i]]], matrix[i])
    for i, p in enumerate(jacobian.single, jacobian.single_start):
        in_bins[slot_bin[p]] += factor * step[p] * values[i]


@kernel
def onto_parameters(state: State, jacobian: Jacobian, in_bins: Array, out: Array) -> None:
    """Fill ``out`` with J' in_bins."""
    shared, places, values, slot_bin = (
        jacobian.shared,
        jacobian.strip_place,
        jacobian.values,
        state.layout.slot_bin,
    )
    out.fill(0.0)
    for k in range(len(jacobian.offset)):
        matrix, first = block_matrix(jacobian, values, k), jacobian.block_strip[k]
        own = in_bins[jacobian.block_bin[k] : jacobian.block_bin[k + 1]]
        for i in range(len(matrix)):
            out[shared[places[first + i]]] += dot(own, matrix[i])
    for i, p in enumerate(jacobian.single, jacobian.single_start):
        out[p] = in_bins[slot_bin[p]] * values[i]
