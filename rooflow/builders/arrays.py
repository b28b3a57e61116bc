"""Users' numbers and histograms as arrays."""

from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.spec.histograms import Binned, as_floats, read_histogram, series_labels


def as_array(what: str, values: Any) -> Array:
    """A copy of one number or a list of them, as a flat array."""
    array = as_floats(values)
    if array is None:
        raise ModelError(f"{what} is {values!r:.60}; give a number or a list of numbers")
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise ModelError(f"{what} is {str(values)[:60]}; give one finite number for each bin")
    return array


def as_number(what: str, value: Any) -> float:
    array = as_array(what, value)
    if array.size != 1:
        raise ModelError(f"{what} has {array.size} entries; give one number")
    return float(array[0])


def as_binned(what: str, source: Any) -> Binned:
    """Numbers, or a histogram."""
    return read_histogram(what, source) or Binned(as_array(what, source), index_labels=series_labels(source))
