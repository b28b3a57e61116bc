"""Checking arguments on the way in, and giving floats for scalars on the way out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rooflow._types import Array
from rooflow.errors import ModelError

type Values = Any  # a float where all arguments are scalars, otherwise an array

_TINY = math.ulp(0.0)
_HUGE = float(np.finfo(float).max)


@dataclass(frozen=True, slots=True)
class Domain:
    """The closed range of values that an argument may take."""

    description: str
    lowest: float
    highest: float
    whole: bool = False

    def __call__(self, name: str, values: ArrayLike) -> Array:
        """The argument as an array, if all of it lies in the domain."""
        array = as_array(name, values)
        self.check(name, array)
        return array

    def check(self, name: str, array: Array) -> None:
        # Two reductions make no temporary, and a NaN fails both comparisons.
        inside = array.size == 0 or (array.min() >= self.lowest and array.max() <= self.highest)
        if inside and not (self.whole and (array != np.floor(array)).any()):
            return
        good = (array >= self.lowest) & (array <= self.highest)
        if self.whole:
            good &= array == np.floor(array)
        raise ModelError(f"{name} must be {self.description}, not {array[~good].flat[0]:g}")


NUMBER = Domain("a number", -math.inf, math.inf)
FINITE = Domain("a finite number", -_HUGE, _HUGE)
POSITIVE = Domain("finite and above 0", _TINY, _HUGE)
NOT_NEGATIVE = Domain("finite and at least 0", 0.0, _HUGE)
UP_TO_INFINITY = Domain("at least 0", 0.0, math.inf)
PROBABILITY = Domain("a probability from 0 to 1", 0.0, 1.0)
LEVEL = Domain("a fraction strictly between 0 and 1, such as 0.95 or 0.05", _TINY, math.nextafter(1, 0))
COUNT = Domain("a whole number from 0 to 1e12", 0.0, 1e12, whole=True)
MEAN = Domain("a number from 0 to 1e12", 0.0, 1e12)


def as_array(name: str, values: ArrayLike) -> Array:
    """Real numbers as doubles."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "iufO" or np.ma.is_masked(values):  # type: ignore[no-untyped-call,unused-ignore]
            raise TypeError
        return array.astype(float, copy=False)
    except TypeError, ValueError, OverflowError:
        raise ModelError(f"{name} must be a real number or an array of them, not {values!r:.60}") from None


def broadcast(*arrays: Array) -> tuple[Array, ...]:
    """Read-only views of one shape."""
    try:
        return tuple(np.broadcast_arrays(*arrays))
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ModelError(f"the arguments have shapes {shapes}; give them one length, or scalars") from None


def plain(array: ArrayLike) -> Values:
    """A float for a scalar, an array otherwise."""
    values = np.asarray(array, dtype=float)
    return float(values) if values.ndim == 0 else values
