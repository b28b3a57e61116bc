"""Users' numbers and histograms as arrays."""

from typing import Any, NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError


class Binned(NamedTuple):
    values: Array
    errors: Array | None = None
    edges: Array | None = None


def as_array(what: str, values: Any) -> Array:
    """A copy of one number or a list of them, as a flat array."""
    try:
        array = np.array(values, float, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        raise ModelError(f"{what} is {str(values)[:60]}; give a number or a list of numbers") from None
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise ModelError(f"{what} is {str(values)[:60]}; give one finite number for each bin")
    return array


def as_number(what: str, value: Any) -> float:
    array = as_array(what, value)
    if array.size != 1:
        raise ModelError(f"{what} has {array.size} entries; give one number")
    return float(array[0])


def as_binned(what: str, source: Any) -> Binned:
    """Numbers, or a UHI histogram (TH1, hist, uproot). Further axes are unrolled, the last fastest."""
    if not (hasattr(source, "axes") and callable(getattr(source, "values", None))):
        return Binned(as_array(what, source))
    if getattr(source, "kind", "COUNT") != "COUNT":
        raise ModelError(f"{what} is a profile, not a histogram of counts; give the yields")
    variances, edges = source.variances(), None
    if len(source.axes) == 1 and not source.axes[0].traits.discrete:
        bins = np.array(list(source.axes[0]), float)
        edges = np.append(bins[:, 0], bins[-1, 1])
    errors = None if variances is None else np.sqrt(as_array(f"the variance of {what}", np.ravel(variances)))
    return Binned(as_array(what, np.ravel(source.values())), errors, edges)
