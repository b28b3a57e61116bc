"""The bins in which single events are shown."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.predictions import Axis, Curves, Distribution
from rooflow.errors import ModelError

MAX_BINS = 10_000
_MOST_DEFAULT_BINS = 200  # beyond which the points of a figure run together
_BINS_IN_PEAK = 2.4  # at least, across its full width at half maximum
_LEAST_PEAK = 3.0  # events, below which narrow bins would show nothing
_LOST_EVENTS = 0.2  # that the model may expect beyond an end that follows the data
_SLACK = 1.6  # the factor by which a width may miss the wanted one; there is a round one within it
_ROUND = np.array([1, 2, 2.5, 5])


def given_edges(axis: Axis, bins: Any) -> Array:
    """The edges that the user means by a number or a list."""
    low, high = axis.ends[[0, -1]]
    if check.is_number(bins):
        return np.linspace(low, high, check.whole_number("bins", bins, 1, MAX_BINS) + 1)
    try:
        edges = np.array(bins, float)
    except TypeError, ValueError:
        edges = np.empty(0)
    is_list = edges.ndim == 1 and 2 <= len(edges) <= MAX_BINS + 1
    if not (is_list and np.all(np.diff(edges) > 0) and low <= edges[0] and edges[-1] <= high):
        raise ModelError(
            f"the bins of {axis.name!r} are {str(bins)[:60]}; give a number up to {MAX_BINS}, or rising "
            f"edges within [{low:g}, {high:g}]"
        )
    return edges


def default_edges(parts: Sequence[Distribution], point: Array, panels: int = 1) -> Array:
    """Bins for the events of some ``panels``. They end where the fit range and the blind window do."""
    ends = parts[0].axis.ends
    curves = [part.curves(point, ends) for part in parts]
    low, high = _filled_range(parts, curves, ends)
    events = sum(map(_effective_events, parts)) / panels
    width = (high - low) / int(np.clip(1.5 * np.sqrt(events) + 1e-6, 10, 100))
    peaks = (_peak_width(own.x, y) for own in curves for y in (own.total, *own.components.values()))
    most = np.clip(events, 40, _MOST_DEFAULT_BINS)  # a peak is no reason for more bins than events
    widest = max(min(peaks) / _BINS_IN_PEAK, 2 * (high - low) / most)
    fixed = ends[(low <= ends) & (ends <= high)]
    width = _round_width(np.diff(fixed), min(width, widest / _SLACK), widest)
    if not fixed.size:
        fixed = np.array([width * np.floor(low / width)])
    before = fixed[0] - width * np.arange(np.ceil((fixed[0] - low) / width), 0, -1)
    after = fixed[-1] + width * np.arange(1, np.ceil((high - fixed[-1]) / width) + 1)
    # Where the width does not divide an interval, its last bin takes what is left.
    between = [a + width * np.arange(max(int((b - a) / width + 1e-6), 1)) for a, b in pairwise(fixed)]
    return np.unique(np.clip(np.concatenate([before, *between, fixed[-1:], after]), ends[0], ends[-1]))


def _effective_events(part: Distribution) -> float:
    """The unweighted events that would be as precise."""
    total = float(part.weights.sum())
    return total if part.variances is None else total**2 / (float(part.variances.sum()) or 1.0)


def _running_sum(x: Array, heights: Array) -> Array:
    heights = np.nan_to_num(np.abs(heights))
    return np.cumsum([0, *(np.diff(x) * (heights[1:] + heights[:-1]) / 2)])


def _filled_range(
    parts: Sequence[Distribution], curves: Sequence[Curves], ends: Array
) -> tuple[float, float]:
    """The whole range, unless the data, the model and the gaps keep to less than half of it."""
    spots = [*ends[1:-1]]
    for part, own in zip(parts, curves, strict=True):
        spots += [part.values.min(), part.values.max()] if part.values.size else []
        if own.chances is None:
            sums = _running_sum(own.x, own.total)
            lost = min(_LOST_EVENTS / len(parts), 1e-3 * sums[-1])
            spots += list(np.interp([lost, sums[-1] - lost], sums, own.x))
    start, end = float(ends[0]), float(ends[-1])
    if not spots or not 0 < max(spots) - min(spots) < (end - start) / 2:
        return start, end
    # An end such as a lifetime's zero stays, if little of the figure is empty for it.
    low, high = float(min(spots)), float(max(spots))
    margin = (high - low) / 4
    return start if low - start < margin else low, end if end - high < margin else high


def _peak_width(x: Array, heights: Array) -> float:
    """The full width at half maximum, or infinity for a curve that has no peak worth resolving."""
    top = int(np.argmax(np.nan_to_num(heights)))
    below = np.flatnonzero(heights < heights[top] / 2)
    left, right = below[below < top], below[below > top]
    if not (left.size and right.size):
        return np.inf
    sides = [left[-1], left[-1] + 1], [right[0], right[0] - 1]
    start, end = (np.interp(heights[top] / 2, heights[side], x[side]) for side in sides)
    width = float(end - start)
    return width if width * heights[top] > _LEAST_PEAK else np.inf


def _round_width(lengths: Array, wanted: float, widest: float) -> float:
    """A width near the wanted one: round and a divisor of the ``lengths``, or failing that one of the two."""
    decade = 10.0 ** np.floor(np.log10(wanted))
    rounded = np.outer([decade / 10, decade, decade * 10], _ROUND).ravel()
    one_digit = np.outer([decade / 10, decade, decade * 10], np.arange(1, 10)).ravel()
    shortest = lengths.min() if lengths.size else wanted
    divisors = shortest / np.arange(1, 2 * _MOST_DEFAULT_BINS)
    for widths in (rounded, one_digit, divisors):
        counts = lengths[:, None] / widths
        divides = (np.abs(counts - np.round(counts)) < 1e-6).all(axis=0)
        distances = np.where(divides & (widths <= widest), np.abs(np.log(widths / wanted)), np.inf)
        if distances.min() < np.log(_SLACK):
            return float(widths[distances.argmin()])
    return float(rounded[np.abs(np.log(rounded / wanted)).argmin()])
