"""A few weighted points that stand for many events, so that a fit's cost does not grow with their number."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from rooflow._types import Array

CHUNK = 1 << 18
"""Events that are handled at once, which bounds the memory."""

_TRACE = 1e-9
_REFINEMENT = 3  # cells for each cell of the level before
_LEAST_GAIN = 3  # events for each point, below which condensing does not pay


def cells_for(extents: Sequence[float], events: int, level: int) -> list[int]:
    """Cells along axes that span so many widths of the pdf, or none if the events are fitted as they are."""
    if len(extents) == 1:
        cells = [int(26 * events**0.25) * _REFINEMENT**level]
    else:
        total = min(events / 40, 45 * events**0.25) * _REFINEMENT**level
        cells = [max(int(extent * (total / prod(extents)) ** (1 / len(extents))), 2) for extent in extents]
    return cells if prod(cells) > 50 and 2 * len(cells) * prod(cells) * _LEAST_GAIN < events else []


def condensed(columns: Array, weights: Array, cells: Sequence[int]) -> tuple[Array, Array]:
    """Points and weights with the moments of the events in each cell of a grid."""
    if weights.min() < 0:
        sides = [
            (columns[:, own], weights[own], sign) for sign in (1, -1) if (own := sign * weights > 0).any()
        ]
        parts = [(*condensed(own, sign * sizes, cells), sign) for own, sizes, sign in sides]
        return np.hstack([part[0] for part in parts]), np.concatenate([sign * w for _, w, sign in parts])
    lower, upper = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    size = np.maximum(upper - lower, 1e-300) * (1 + 1e-12) / np.array(cells)[:, None]
    dimensions = len(columns)
    axes = range(dimensions)
    # In one dimension the powers up to the third, and in more those up to the second.
    powers = [
        p for order in range(4 if dimensions == 1 else 3) for p in combinations_with_replacement(axes, order)
    ]
    sums = np.zeros((len(powers), prod(cells)))
    for first in range(0, len(weights), CHUNK):
        within = (columns[:, first : first + CHUNK] - lower) / size
        index = within.astype(np.intp)
        within -= index
        cell = index[0] if dimensions == 1 else np.ravel_multi_index(tuple(index), cells)
        products: dict[tuple[int, ...], Array] = {(): weights[first : first + CHUNK]}
        for total, power in zip(sums, powers, strict=True):
            if power:
                products[power] = products[power[:-1]] * within[power[-1]]
            total += np.bincount(cell, products[power], len(total))
    filled = np.flatnonzero(sums[0])
    totals, moments = sums[0, filled], sums[1:, filled] / sums[0, filled]
    offsets, shares = _two_points(*moments) if dimensions == 1 else _sigma_points(moments, dimensions)
    corners = np.array(np.unravel_index(filled, cells))
    points = lower + size * (corners[:, None] + offsets).reshape(dimensions, -1)
    # The outermost events keep the end point of a pdf beyond them.
    ends = columns[:, [*columns.argmin(axis=1), *columns.argmax(axis=1)]]
    points = np.concatenate([np.minimum(np.maximum(points, lower), upper), ends], axis=1)
    return points, np.concatenate([(shares * totals).ravel(), [_TRACE] * ends.shape[1]])


def _two_points(mean: Array, square: Array, cube: Array) -> tuple[Array, Array]:
    """Gauss's rule for the events of each cell, which is exact for cubics."""
    variance = np.maximum(square - mean**2, 1e-9)
    skew = np.where(variance > 1e-9, (cube - mean * (3 * square - 2 * mean**2)) / (2 * variance), 0.0)
    reach = np.sqrt(skew**2 + variance)
    lean = skew / reach
    return np.array([[mean + skew - reach, mean + skew + reach]]), np.array([1 + lean, 1 - lean]) / 2


def _sigma_points(moments: Array, dimensions: int) -> tuple[Array, Array]:
    """Pairs around the mean of each cell's events, which keep their covariance."""
    mean, rows = moments[:dimensions].T, np.triu_indices(dimensions)
    second = np.zeros((len(mean), dimensions, dimensions))
    second[:, *rows] = second[:, *rows[::-1]] = moments[dimensions:].T
    steps = np.linalg.cholesky(
        dimensions * (second - mean[:, :, None] * mean[:, None] + 1e-9 * np.eye(dimensions))
    )
    offsets = mean[:, :, None] + np.concatenate([steps, -steps], axis=2)
    return offsets.transpose(1, 2, 0), np.full((2 * dimensions, 1), 1 / (2 * dimensions))
