"""Searches and sums that treat all elements of an array at once."""

from collections.abc import Callable
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rooflow._types import Array

type Condition = Callable[[Array], NDArray[np.bool_]]

# Below this a tail probability is about to underflow, and its logarithm must come from a series.
SMALLEST_TAIL = 1e-280


def first_value(holds: Condition, low: ArrayLike, high: ArrayLike) -> Array:
    """Where a condition that is false at ``low`` and true at ``high`` turns true, by bisection."""
    below, above = np.asarray(low, dtype=float), np.asarray(high, dtype=float)
    for _ in range(64):
        middle = (below + above) / 2
        true = holds(middle)
        below, above = np.where(true, below, middle), np.where(true, middle, above)
    return above


def first_count(holds: Condition, highest: ArrayLike) -> Array:
    """The first whole number from 0 at which a condition holds for good, or ``highest`` if none is lower."""
    above = np.asarray(highest, dtype=float)
    below = np.full_like(above, -1.0)
    while (above - below > 1).any():
        middle = np.ceil((below + above) / 2)
        true = holds(middle) | (middle == above)
        below, above = np.where(true, below, middle), np.where(true, middle, above)
    return above


def log_series(ratio: Callable[[Array], Array]) -> Array:
    """ln(1 + r(0) + r(0) r(1) + ...) for ratios below 1. ``ratio`` maps a column of k to a table."""
    total = term = np.ones(1)
    for start in count(0, 64):
        terms = term * np.cumprod(ratio(np.arange(start, start + 64.0)[:, None]), axis=0)
        total, term = total + terms.sum(axis=0), terms[-1]
        if not (np.abs(term) > 1e-18 * total).any():
            break
    return np.log(total)
