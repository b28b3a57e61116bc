"""Norm and shape shifts as functions of their parameters, and the chain rule through them."""

import math

from rooflow._types import Array
from rooflow.likelihood.jit import kernel
from rooflow.likelihood.layout import POLYNOMIAL
from rooflow.likelihood.state import State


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
def norm_factors(
    terms: Array, first: int, last: int, x: float, width: float, factor: Array, slope: Array, curvature: Array
) -> None:
    """Fill one group's factors at ``x``, and the two derivatives of their logarithms."""
    if width == POLYNOMIAL and abs(x) < 1:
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
        factor[e] = math.exp(odd_part * x + even_part * even)
        slope[e] = odd_part + even_part * even_slope
        curvature[e] = even_part * even_curvature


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
    for p in range(len(point)):
        for g in range(groups[p], groups[p + 1]):
            width = POLYNOMIAL if widths[g] == POLYNOMIAL else max(widths[g], state.softness)
            norm_factors(terms, start[g], start[g + 1], point[p], width, factor, slope, curvature)
    norm.fill(1.0)
    for e, sample in enumerate(layout.norm_sample):
        norm[sample] *= factor[e]

    shift.fill(0.0)
    groups, start, widths = layout.shape_group_start, layout.shape_start, layout.shape_width
    row, odd, even = layout.shape_row, layout.shape_odd, layout.shape_even
    slope, curvature = state.shape_slope, state.shape_curvature
    for p, x in enumerate(point):
        for g in range(groups[p], groups[p + 1]):
            rounded, slope[g], curvature[g] = smooth_abs(x, max(widths[g], state.softness))
            for e in range(start[g], start[g + 1]):
                shift[row[e]] += odd[e] * x + even[e] * rounded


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
    groups, start, even_slope = layout.shape_group_start, layout.shape_start, state.shape_slope
    row, odd, even = layout.shape_row, layout.shape_odd, layout.shape_even
    for p, step in enumerate(direction):
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            log_norm[sample[e]] += slope[e] * step
        for g in range(groups[p], groups[p + 1]):
            even_step = even_slope[g] * step
            for e in range(start[g], start[g + 1]):
                shift[row[e]] += odd[e] * step + even[e] * even_step


@kernel
def pull_back(state: State, by_log_norm: Array, by_shift: Array, slopes: Array, curvatures: Array) -> None:
    """Add, per parameter, the two derivatives of a function that is linear in ln norm and the shifts."""
    layout = state.layout
    norm_groups, norm_start, sample = layout.norm_group_start, layout.norm_start, layout.norm_sample
    norm_slope, norm_curvature = state.norm_slope, state.norm_curvature
    groups, start = layout.shape_group_start, layout.shape_start
    row, odd, even = layout.shape_row, layout.shape_odd, layout.shape_even
    even_slope, even_curvature = state.shape_slope, state.shape_curvature
    for p in range(len(slopes)):
        slope = curvature = 0.0
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            slope += by_log_norm[sample[e]] * norm_slope[e]
            curvature += by_log_norm[sample[e]] * norm_curvature[e]
        for g in range(groups[p], groups[p + 1]):
            by_odd = by_even = 0.0
            for e in range(start[g], start[g + 1]):
                by_odd += by_shift[row[e]] * odd[e]
                by_even += by_shift[row[e]] * even[e]
            slope += by_odd + by_even * even_slope[g]
            curvature += by_even * even_curvature[g]
        slopes[p] += slope
        curvatures[p] += curvature
