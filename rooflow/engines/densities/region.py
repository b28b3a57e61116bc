"""Where in the space of parameters a fit may go."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array


class Region(NamedTuple):
    """The positions of the floating parameters, and the bounds of all."""

    free: NDArray[np.intp]
    lower: Array
    upper: Array

    def ends(self) -> tuple[Array, Array]:
        """Bounds that are equal for the parameters that do not float."""
        lower, upper = np.zeros((2, len(self.lower)))
        lower[self.free], upper[self.free] = self.lower[self.free], self.upper[self.free]
        return lower, upper


def moved(point: Array, index: int | list[int], value: float) -> Array:
    """A copy of a point with one value replaced."""
    copy = point.copy()
    copy[index] = value
    return copy


def restricted(region: Region, held: Iterable[int]) -> Region:
    """The region in which some more parameters do not float."""
    return region._replace(free=np.setdiff1d(region.free, np.fromiter(held, np.intp)))
