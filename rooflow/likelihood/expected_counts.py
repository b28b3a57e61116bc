"""From norms and shifts to the expected count of each bin, and the chain rule back.

The same code runs on complex numbers. A tiny imaginary step in its inputs then carries the exact
change of the gradient, so no second derivative is written out here.
"""

from typing import Any

import numpy as np

from rooflow.likelihood.dual import reciprocal, times
from rooflow.likelihood.jit import kernel
from rooflow.likelihood.state import Pass, SharedLayout, State
from rooflow.likelihood.tape_evaluation import run_tape, unwind_tape

_NEXT = np.uint32(1)  # keeps an index unsigned


@kernel
def _floored(x: Any, floor: float, softness: float) -> tuple[Any, Any]:
    """max(x, floor) and its slope. Softened, it is a hyperbola that stays above the floor."""
    if softness == 0:
        zero = times(0.0, x)
        return (x, zero + 1) if x.real >= floor else (zero + floor, zero)
    excess = x - floor
    radius = np.sqrt(excess * excess + 4 * softness * softness)
    height = (
        (radius + excess) / 2 if excess.real >= 0 else 2 * softness * softness * reciprocal(radius - excess)
    )
    return floor + height, height * reciprocal(radius)


@kernel
def _templates(layout: SharedLayout, work: Pass, softness: float) -> None:
    start, nominal, floors, is_log = (
        layout.sample_start,
        layout.row_nominal,
        layout.sample_floor,
        layout.sample_is_log,
    )
    shift, template, slope = work.shift, work.template, work.template_by_shift
    for r in range(len(shift)):
        template[r], slope[r] = nominal[r] + shift[r], 1.0
    for s, floor in enumerate(floors):
        if is_log[s]:
            for r in range(start[s], start[s + 1]):
                template[r] = slope[r] = times(nominal[r], np.exp(shift[r]))
        if floor > -np.inf:
            for r in range(start[s], start[s + 1]):
                template[r], kept = _floored(template[r], floor, softness * max(abs(nominal[r]), 1e-3))
                slope[r] = times(slope[r], kept)


@kernel
def _scales(layout: SharedLayout, work: Pass) -> None:
    start, slot, slots = layout.factor_start, layout.factor_slot, work.slots
    scale, by_factor = work.scale, work.scale_by_factor
    for s, norm in enumerate(work.norm):
        # Each derivative is the product of the other factors: dividing would fail where one is zero.
        product = norm
        for f in range(start[s], start[s + 1]):
            for earlier in range(start[s], f):
                by_factor[earlier] = times(by_factor[earlier], slots[slot[f]])
            by_factor[f] = product
            product = times(product, slots[slot[f]])
        scale[s] = product


@kernel
def _renormalisation(layout: SharedLayout, work: Pass, s: int) -> Any:
    total = 0 * work.template[0]
    for r in range(layout.sample_start[s], layout.sample_start[s + 1]):
        total += work.template[r]
    return layout.sample_total[s] * reciprocal(total)


@kernel
def _add_rows(layout: SharedLayout, work: Pass) -> None:
    rows, start, slot, row_bin = (
        layout.sample_start,
        layout.bin_factor_start,
        layout.bin_factor_slot,
        layout.row_bin,
    )
    slots, template, total, normalised = work.slots, work.template, work.total, layout.sample_total
    by_scale, by_template, by_bin_factor = work.row_by_scale, work.row_by_template, work.row_by_bin_factor
    total.fill(0.0)
    for s, scale in enumerate(work.scale):
        renormalisation = _renormalisation(layout, work, s) if normalised[s] != 0 else 1.0
        for r in range(rows[s], rows[s + 1]):
            product, unfactored = renormalisation, times(scale, template[r])
            f = start[r]
            while f < start[r + 1]:  # seldom more than once, and a range would take longer to set up
                earlier = start[r]
                while earlier < f:
                    by_bin_factor[earlier] = times(by_bin_factor[earlier], slots[slot[f]])
                    earlier += _NEXT
                by_bin_factor[f] = times(product, unfactored)
                product = times(product, slots[slot[f]])
                f += _NEXT
            by_scale[r], by_template[r] = times(product, template[r]), times(product, scale)
            total[row_bin[r]] += times(product, unfactored)


@kernel
def _add_pooled_errors(layout: SharedLayout, work: Pass) -> None:
    pooled, error, scale = layout.bin_pooled_slot, work.pooled_error, work.scale
    row_bin, row_sample, row_error, slots = layout.row_bin, layout.row_sample, layout.row_error, work.slots
    by_scale = work.row_by_scale
    error.fill(0.0)
    for r, b in enumerate(row_bin):
        scaled = times(scale[row_sample[r]], row_error[r])
        error[b] += times(scaled, scaled)
    for b, slot in enumerate(pooled):
        error[b] = np.sqrt(error[b]) if error[b].real > 0 else 0.0
        if slot >= 0:
            work.total[b] += slots[slot] * error[b]
    for r, b in enumerate(row_bin):
        if pooled[b] >= 0 and error[b].real > 0:
            share = times(times(scale[row_sample[r]], row_error[r] ** 2), reciprocal(error[b]))
            by_scale[r] += times(slots[pooled[b]], share)


@kernel
def predict(state: State, work: Pass) -> None:
    """Fill the expected counts, and the partial derivatives on the way to them."""
    layout, softness = state.layout, state.softness
    run_tape(layout, work, softness)
    _scales(layout, work)
    _templates(layout, work, softness)
    _add_rows(layout, work)
    for slot in layout.bin_pooled_slot:
        if slot >= 0:
            _add_pooled_errors(layout, work)
            break
    total, expected, slope = work.total, work.expected, work.expected_by_total
    for b, floor in enumerate(layout.bin_floor):
        expected[b], slope[b] = _floored(total[b], floor, softness / state.tempering)


@kernel
def backpropagate(state: State, work: Pass) -> None:
    """Fill the derivatives of the bins' NLL by slots, ln norms and shifts."""
    layout, by_total, by_slot, by_shift = state.layout, work.nll_by_total, work.nll_by_slot, work.nll_by_shift
    expected, slope, pooled = work.expected, work.expected_by_total, layout.bin_pooled_slot
    tempering = state.tempering
    by_slot.fill(0.0)
    for b, count in enumerate(state.counts):
        by_total[b] = times(slope[b], tempering)
        if count > 0:
            by_total[b] = times(by_total[b], times(expected[b] - count, reciprocal(expected[b])))
        if pooled[b] >= 0:
            by_slot[pooled[b]] += times(by_total[b], work.pooled_error[b])

    rows, row_bin, normalised = layout.sample_start, layout.row_bin, layout.sample_total
    factors, factor_slot, scale_by_factor = layout.factor_start, layout.factor_slot, work.scale_by_factor
    bin_factors, bin_factor_slot, row_by_bin_factor = (
        layout.bin_factor_start,
        layout.bin_factor_slot,
        work.row_by_bin_factor,
    )
    row_by_scale, row_by_template, template_by_shift = (
        work.row_by_scale,
        work.row_by_template,
        work.template_by_shift,
    )
    by_log_norm = work.nll_by_log_norm
    for s, scale in enumerate(work.scale):
        by_scale = through_sum = times(0.0, scale)
        if normalised[s] != 0:
            for r in range(rows[s], rows[s + 1]):
                through_sum += times(times(by_total[row_bin[r]], row_by_template[r]), work.template[r])
            through_sum *= _renormalisation(layout, work, s) * (1 / normalised[s])
        for r in range(rows[s], rows[s + 1]):
            by_row = by_total[row_bin[r]]
            by_scale += times(by_row, row_by_scale[r])
            by_shift[r] = times(times(by_row, row_by_template[r]) - through_sum, template_by_shift[r])
            f = bin_factors[r]
            while f < bin_factors[r + 1]:
                by_slot[bin_factor_slot[f]] += times(by_row, row_by_bin_factor[f])
                f += _NEXT
        by_log_norm[s] = times(by_scale, scale)
        for f in range(factors[s], factors[s + 1]):
            by_slot[factor_slot[f]] += times(by_scale, scale_by_factor[f])
    unwind_tape(layout, work)
