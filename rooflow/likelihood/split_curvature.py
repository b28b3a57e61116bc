"""The Hessian in two parts: the curvature of the bins' totals, and that of the NLL by those totals.

The first has no terms between samples. The second is S S', where S holds the totals' slopes, each times
the root of its bin's curvature.
"""

import math

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.dual import times
from rooflow.likelihood.jit import entry
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.nll import IMAGINARY_STEP, change_of_gradient, predict_along
from rooflow.likelihood.state import State


@entry
def curvature_of_totals(state: State, direction: Array, weights: Array, slopes: Array) -> Array:
    """The first part times a direction, constraints included, at the point last differentiated.

    ``weights`` is filled with the roots of the bins' curvatures, and ``slopes`` with S along the direction.
    """
    work, product = state.complex, np.empty(len(direction))
    predict_along(state, direction)
    total, expected, kept = work.total, work.expected, state.real.expected_by_total
    for b, count in enumerate(state.counts):
        expected[b] = expected[b].real
        weights[b] = kept[b] * math.sqrt(count) / expected[b].real if count > 0 else 0.0
        slopes[b] = weights[b] * total[b].imag / IMAGINARY_STEP
    change_of_gradient(state, direction, product)
    return product


@entry
def share_out(
    state: State, weights: Array, strips: Signed, starts: Signed, places: Signed, slopes: Array, mixed: Array
) -> None:
    """Add what each sample gave in the last `curvature_of_totals` to its strip, unless that is -1.

    Its channel's strips of S follow each other in ``slopes``, from the sample's start. ``mixed`` has a row
    for each strip, and takes the first part's terms with the slots that have a place there.
    """
    layout, work, by_total = state.layout, state.complex, state.real.nll_by_total
    rows, row_bin, pooled = layout.sample_start, layout.row_bin, layout.bin_pooled_slot
    factors, slot, by_factor = layout.bin_factor_start, layout.bin_factor_slot, work.row_by_bin_factor
    template, by_template, slots, error = work.template, work.row_by_template, work.slots, work.pooled_error
    for s, strip in enumerate(strips):
        if strip < 0:
            continue
        first, last = np.int64(rows[s]), np.int64(rows[s + 1])
        opens_channel = s == 0 or row_bin[first] != row_bin[rows[s - 1]]
        for r in range(first, last):
            b, own = row_bin[r], times(by_template[r], template[r])
            rate = by_total[b] / IMAGINARY_STEP
            for f in range(factors[r], factors[r + 1]):
                if places[slot[f]] >= 0:
                    mixed[strip, places[slot[f]]] += rate * by_factor[f].imag
            if opens_channel and pooled[b] >= 0:
                own += times(slots[pooled[b]], error[b])
                if places[pooled[b]] >= 0:
                    mixed[strip, places[pooled[b]]] += rate * error[b].imag
            slopes[starts[s] + strip * (last - first) + r - first] += weights[b] * own.imag / IMAGINARY_STEP
