"""Norm and shape shifts as functions of their parameters, and the chain rule through them."""

import math

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.jit import kernel, reduction
from rooflow.likelihood.layout import POLYNOMIAL
from rooflow.likelihood.state import SharedLayout, State


@kernel
def smooth_abs(x: float, width: float) -> tuple[float, float, float]:
    """|x|, rounded within ``width``, and its two derivatives."""
    if abs(x) >= width:
        return abs(x), (x > 0) - 1.0 * (x < 0), 0.0
    u = x / width
    square = u * u
    return (
        x * u * (15 + square * (3 * square - 10)) / 8,
        u * (30 + square * (18 * square - 40)) / 8,
        (30 + square * (90 * square - 120)) / (8 * width),
    )


@kernel
def is_polynomial(x: float, width: float) -> bool:
    """Whether norm shifts are polynomials here. Elsewhere they are exponentials."""
    return width == POLYNOMIAL and abs(x) < 1


@kernel
def norm_factors(
    terms: Array, first: int, last: int, x: float, width: float, factor: Array, slope: Array, curvature: Array
) -> None:
    """Fill one group's factors at ``x``, and the two derivatives of their logarithms.

    Of exponentials it gives the logarithms, so that a sample needs one exponential for them all.
    """
    if is_polynomial(x, width):
        for e in range(first, last):
            a, b, c, d, f, g = terms[e, 2], terms[e, 3], terms[e, 4], terms[e, 5], terms[e, 6], terms[e, 7]
            value = 1 + x * (a + x * (b + x * (c + x * (d + x * (f + x * g)))))
            inverse = 1 / value if value != 0 else 0.0
            rise = inverse * (a + x * (2 * b + x * (3 * c + x * (4 * d + x * (5 * f + x * 6 * g)))))
            factor[e], slope[e] = value, rise
            curvature[e] = (
                inverse * (2 * b + x * (6 * c + x * (12 * d + x * (20 * f + x * 30 * g)))) - rise * rise
            )
        return
    even, even_slope, even_curvature = smooth_abs(x, max(width, 0.0))
    for e in range(first, last):
        odd_part, even_part = (terms[e, 0] - terms[e, 1]) / 2, (terms[e, 0] + terms[e, 1]) / 2
        factor[e] = odd_part * x + even_part * even
        slope[e] = odd_part + even_part * even_slope
        curvature[e] = even_part * even_curvature


@kernel
def _add_shifts(layout: SharedLayout, by_odd: Array, by_even: Array, shift: Array) -> None:
    """Add each group's odd and even parts with these weights."""
    stretches, start, is_run = layout.shape_stretch_start, layout.stretch_start, layout.stretch_is_run
    row, odd, even = layout.shape_row, layout.shape_odd, layout.shape_even
    for g in range(len(by_odd)):
        a, b = by_odd[g], by_even[g]
        if a == 0 and b == 0:
            continue
        for k in range(stretches[g], stretches[g + 1]):
            first, size = np.uint64(start[k]), np.uint64(start[k + 1] - start[k])
            if is_run[k]:
                r = np.uint64(row[first])
                for i in range(size):
                    shift[r + i] += odd[first + i] * a + even[first + i] * b
            else:
                for e in range(first, first + size):
                    shift[row[e]] += odd[e] * a + even[e] * b


@reduction
def _weigh_shifts(layout: SharedLayout, by_shift: Array, by_odd: Array, by_even: Array) -> None:
    """The transpose of `_add_shifts`."""
    stretches, start, is_run = layout.shape_stretch_start, layout.stretch_start, layout.stretch_is_run
    row, odd, even = layout.shape_row, layout.shape_odd, layout.shape_even
    for g in range(len(by_odd)):
        a = b = 0.0
        for k in range(stretches[g], stretches[g + 1]):
            first, size = np.uint64(start[k]), np.uint64(start[k + 1] - start[k])
            if is_run[k]:
                r = np.uint64(row[first])
                for i in range(size):
                    a += by_shift[r + i] * odd[first + i]
                    b += by_shift[r + i] * even[first + i]
            else:
                for e in range(first, first + size):
                    a += by_shift[row[e]] * odd[e]
                    b += by_shift[row[e]] * even[e]
        by_odd[g], by_even[g] = a, b


@kernel
def interpolate(state: State, point: Array) -> None:
    """Fill each sample's norm and each row's shift."""
    layout, norm, shift = state.layout, state.real.norm, state.real.shift
    factor, slope, curvature = state.norm_factor, state.norm_slope, state.norm_curvature
    groups, start, widths, terms = (
        layout.norm_group_start,
        layout.norm_start,
        layout.norm_width,
        layout.norm_terms,
    )
    exponent, sample = state.norm_exponent, layout.norm_sample
    norm.fill(1.0)
    exponent.fill(0.0)
    for p, x in enumerate(point):
        for g in range(groups[p], groups[p + 1]):
            width = POLYNOMIAL if widths[g] == POLYNOMIAL else max(widths[g], state.softness)
            norm_factors(terms, start[g], start[g + 1], x, width, factor, slope, curvature)
            if is_polynomial(x, width):
                for e in range(start[g], start[g + 1]):
                    norm[sample[e]] *= factor[e]
            else:
                for e in range(start[g], start[g + 1]):
                    exponent[sample[e]] += factor[e]
    for s, own in enumerate(exponent):
        if own != 0:
            norm[s] *= math.exp(own)

    groups, widths, by_odd, by_even = (
        layout.shape_group_start,
        layout.shape_width,
        state.by_odd,
        state.by_even,
    )
    slope, curvature = state.shape_slope, state.shape_curvature
    for p, x in enumerate(point):
        for g in range(groups[p], groups[p + 1]):
            by_odd[g] = x
            by_even[g], slope[g], curvature[g] = smooth_abs(x, max(widths[g], state.softness))
    shift.fill(0.0)
    _add_shifts(layout, by_odd, by_even, shift)


@kernel
def push_forward(state: State, direction: Array, log_norm: Array, shift: Array) -> None:
    """The rates of change of ln norm and of the shifts along a direction."""
    layout = state.layout
    log_norm.fill(0.0)
    shift.fill(0.0)
    norm_groups, norm_start, sample, slope = (
        layout.norm_group_start,
        layout.norm_start,
        layout.norm_sample,
        state.norm_slope,
    )
    groups, even_slope, by_odd, by_even = (
        layout.shape_group_start,
        state.shape_slope,
        state.by_odd,
        state.by_even,
    )
    for p, step in enumerate(direction):
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            log_norm[sample[e]] += slope[e] * step
        for g in range(groups[p], groups[p + 1]):
            by_odd[g], by_even[g] = step, even_slope[g] * step
    _add_shifts(layout, by_odd, by_even, shift)


@kernel
def pull_back(state: State, by_log_norm: Array, by_shift: Array, slopes: Array, curvatures: Array) -> None:
    """Add, per parameter, the two derivatives of a function that is linear in ln norm and the shifts."""
    layout = state.layout
    norm_groups, norm_start, sample = layout.norm_group_start, layout.norm_start, layout.norm_sample
    norm_slope, norm_curvature = state.norm_slope, state.norm_curvature
    groups, by_odd, by_even = layout.shape_group_start, state.by_odd, state.by_even
    even_slope, even_curvature = state.shape_slope, state.shape_curvature
    _weigh_shifts(layout, by_shift, by_odd, by_even)
    for p in range(len(slopes)):
        slope = curvature = 0.0
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            slope += by_log_norm[sample[e]] * norm_slope[e]
            curvature += by_log_norm[sample[e]] * norm_curvature[e]
        for g in range(groups[p], groups[p + 1]):
            slope += by_odd[g] + by_even[g] * even_slope[g]
            curvature += by_even[g] * even_curvature[g]
        slopes[p] += slope
        curvatures[p] += curvature
