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
def polynomial_factor(terms: Array, e: int, x: float) -> float:
    """The factor of a norm entry where it is a polynomial."""
    a, b, c, d, f, g = terms[e, 2], terms[e, 3], terms[e, 4], terms[e, 5], terms[e, 6], terms[e, 7]
    return 1 + x * (a + x * (b + x * (c + x * (d + x * (f + x * g)))))


@kernel
def log_factor(terms: Array, e: int, x: float, rounded: float) -> float:
    """Its logarithm elsewhere. Given the derivatives of x and of the ``rounded`` |x|, it gives its own."""
    return terms[e, 0] * ((rounded + x) / 2) + terms[e, 1] * ((rounded - x) / 2)


@kernel
def _softened(width: float, softness: float) -> float:
    return 0.0 if width == POLYNOMIAL else max(width, softness)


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
    layout, norm, shift, factor = state.layout, state.real.norm, state.real.shift, state.norm_factor
    groups, start, widths = layout.norm_group_start, layout.norm_start, layout.norm_width
    exponent, sample, terms = state.norm_exponent, layout.norm_sample, layout.norm_terms
    norm.fill(1.0)
    exponent.fill(0.0)
    for p, x in enumerate(point):
        for g in range(groups[p], groups[p + 1]):
            if is_polynomial(x, widths[g]):
                for e in range(start[g], start[g + 1]):
                    factor[e] = polynomial_factor(terms, e, x)
                    norm[sample[e]] *= factor[e]
            else:
                rounded = smooth_abs(x, _softened(widths[g], state.softness))[0]
                for e in range(start[g], start[g + 1]):
                    factor[e] = log_factor(terms, e, x, rounded)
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
def _differentiate_norms(state: State) -> None:
    """Fill the slopes of the entries' logarithms, and add what their curvatures give to the diagonal."""
    layout, by_log_norm, diagonal = state.layout, state.real.nll_by_log_norm, state.diagonal
    groups, start, widths = layout.norm_group_start, layout.norm_start, layout.norm_width
    factor, slope, sample, terms = state.norm_factor, state.norm_slope, layout.norm_sample, layout.norm_terms
    for p, x in enumerate(state.real.slots[: len(diagonal)]):
        total, x2, x3, x4, x5 = 0.0, x**2, x**3, x**4, x**5
        for group in range(groups[p], groups[p + 1]):
            if is_polynomial(x, widths[group]):
                for e in range(start[group], start[group + 1]):
                    b, c, d, f, g = terms[e, 3], terms[e, 4], terms[e, 5], terms[e, 6], terms[e, 7]
                    first = (terms[e, 2] + 2 * x * b + 3 * x2 * c) + (4 * x3 * d + 5 * x4 * f + 6 * x5 * g)
                    second = (2 * b + 6 * x * c) + (12 * x2 * d + 20 * x3 * f + 30 * x4 * g)
                    inverse = 1 / factor[e] if factor[e] != 0 else 0.0
                    slope[e] = rise = first * inverse
                    total += by_log_norm[sample[e]] * (second * inverse - rise * rise)
            else:
                _, first, second = smooth_abs(x, _softened(widths[group], state.softness))
                for e in range(start[group], start[group + 1]):
                    slope[e] = log_factor(terms, e, 1.0, first)
                    total += by_log_norm[sample[e]] * log_factor(terms, e, 0.0, second)
        diagonal[p] += total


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
def pull_back(state: State, by_log_norm: Array, by_shift: Array, slopes: Array) -> None:
    """Add the slopes of a function that is linear in ln norm and the shifts."""
    layout = state.layout
    norm_groups, norm_start, sample = layout.norm_group_start, layout.norm_start, layout.norm_sample
    groups, by_odd, by_even, norm_slope = (
        layout.shape_group_start,
        state.by_odd,
        state.by_even,
        state.norm_slope,
    )
    even_slope = state.shape_slope
    _weigh_shifts(layout, by_shift, by_odd, by_even)
    for p in range(len(slopes)):
        slope = 0.0
        for e in range(norm_start[norm_groups[p]], norm_start[norm_groups[p + 1]]):
            slope += by_log_norm[sample[e]] * norm_slope[e]
        for g in range(groups[p], groups[p + 1]):
            slope += by_odd[g] + by_even[g] * even_slope[g]
        slopes[p] += slope


@kernel
def differentiate_shifts(state: State) -> None:
    """Add what the norms and shapes give to the gradient and to the diagonal."""
    _differentiate_norms(state)
    pull_back(state, state.real.nll_by_log_norm, state.real.nll_by_shift, state.gradient)
    groups, diagonal = state.layout.shape_group_start, state.diagonal
    by_even, even_curvature = state.by_even, state.shape_curvature
    for p in range(len(diagonal)):
        for g in range(groups[p], groups[p + 1]):
            diagonal[p] += by_even[g] * even_curvature[g]
