"""Densities from events and from coarse histograms, as the contents of fine bins."""

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError

_MOST_BINS = 2000  # the kernels are a square matrix of this size
_LEAST_BINS = 200
_BINS_PER_WIDTH = 8
_TRIAL_WIDTHS = 0.5 ** (np.arange(9) / 2)  # in units of the width that suits one Gaussian peak
_WIDEST = 10  # times the typical kernel, for the farthest events in a tail
_NEGATIVE_SHARE = 0.01  # of the estimate, which fluctuations of negative weights may explain
_FLOOR = 1e-12  # of the highest bin, so that no event is impossible


def rebinned(contents: Array, edges: Array, wanted: Array, axis: int, *, smooth: bool) -> Array:
    """The contents in other bins along an axis. Each old bin keeps its content, and none turns negative.

    >>> rebinned(np.array([2.0, 4.0]), np.array([0, 1, 2]), np.array([0, 0.5, 2]), 0, smooth=False).tolist()
    [1.0, 5.0]
    """
    from scipy.interpolate import PchipInterpolator, make_interp_spline

    below = np.insert(np.cumsum(contents, axis), 0, 0.0, axis)
    curve = (
        PchipInterpolator(edges, below, axis) if smooth else make_interp_spline(edges, below, 1, axis=axis)
    )
    return np.asarray(np.diff(curve(wanted.clip(edges[0], edges[-1])), axis=axis).clip(0))


def kernel_estimate(
    values: Array, weights: Array, low: float, high: float, scale: float = 1.0
) -> tuple[Array, Array]:
    """The edges and contents of an adaptive Gaussian kernel estimate, with its widths times ``scale``.

    Kernels are narrower where events are dense (Abramson, Ann. Stat. 10 (1982) 1217). Near the ends of the
    range the estimate follows the slope (Jones and Foster, Stat. Sin. 6 (1996) 1005); mirrored events would
    flatten it.
    """
    from scipy.ndimage import gaussian_filter1d

    if not (weights.sum() > 0 and np.ptp(values[weights != 0]) > 0):
        raise ModelError("a kernel estimate needs different events with a positive sum of weights; give more")
    shares = weights / weights.sum()
    width = scale * _width(values, shares, low, high)
    count = int(np.clip(_BINS_PER_WIDTH * (high - low) / width, _LEAST_BINS, _MOST_BINS))
    contents, edges = np.histogram(values, count, (low, high), weights=shares)
    width = max(width * count / (high - low), 1.0)  # from here on, lengths are in bins
    sizes = np.histogram(values, count, (low, high), weights=np.abs(shares))[0]
    pilot = gaussian_filter1d(sizes, width).clip(1e-300)
    typical = np.exp(np.average(np.log(pilot), weights=sizes))
    widths = (width * np.sqrt(typical / pilot)).clip(1.0, _WIDEST * width)
    distances = np.subtract.outer(np.arange(count), np.arange(count))
    kernels = np.exp(-0.5 * (distances / widths) ** 2) / (np.sqrt(2 * np.pi) * widths)

    def smoothed(signed: Array, sizes: Array) -> Array:
        return np.asarray(kernels @ signed * _end_factors(kernels.T, distances, sizes))

    estimate = smoothed(contents, sizes)
    if -estimate[estimate < 0].sum() > _NEGATIVE_SHARE * estimate.sum():
        raise ModelError(
            "negative weights make the kernel estimate negative; give it more events, or widen it"
        )
    # Smoothing the estimate once more shows by what factor smoothing errs.
    estimate = estimate.clip(_FLOOR * estimate.max())
    estimate *= estimate / smoothed(estimate, estimate)
    return edges, estimate.clip(_FLOOR * estimate.max())


def _end_factors(kernels: Array, distances: Array, contents: Array) -> Array:
    """What makes up for the part of each row's kernel that lies beyond the range. Far from it, this is 1."""
    moments = kernels * distances
    inside, first, second = kernels.sum(1), moments.sum(1), (moments * distances).sum(1)
    height = kernels @ contents
    lean = np.divide(moments @ contents, height, out=np.zeros_like(height), where=height > 0)
    linear_over_flat = inside * (second - first * lean) / (inside * second - first**2)
    return np.asarray(np.exp(np.minimum(linear_over_flat - 1, 1)) / inside)


def _width(values: Array, shares: Array, low: float, high: float) -> float:
    """Silverman's width, or a smaller one if cross-validation finds finer structure."""
    from scipy.ndimage import gaussian_filter1d

    sizes, squares = np.abs(shares), float(shares @ shares)
    spread = np.sqrt(np.average((values - np.average(values, weights=sizes)) ** 2, weights=sizes))
    step = (high - low) / _MOST_BINS
    contents = np.histogram(values, _MOST_BINS, (low, high), weights=shares)[0]
    trials = np.maximum(1.06 * spread * squares**0.2 * _TRIAL_WIDTHS / step, 1.0)

    def squared_error(width: float) -> float:
        estimate = gaussian_filter1d(contents, width)
        own_kernels = squares / (np.sqrt(2 * np.pi) * width)
        return float(estimate @ estimate - 2 * (contents @ estimate - own_kernels))

    return float(min(trials, key=squared_error) * step)
