"""A plane that corrects the NLL of condensed events, so that a fit ends where that of all events would."""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.densities.parts import NEGLIGIBLE
from rooflow.engines.densities.region import Region, moved

_MOST_BENDING = 2e-3  # of the difference at one error, beside the half by which the NLL rises


class Tilt(NamedTuple):
    """The true NLL less the condensed one around ``origin``, where that is ``nll``."""

    origin: Array
    free: NDArray[np.intp]
    nll: float
    offset: float
    slopes: Array

    def __call__(self, point: Array) -> float:
        return self.offset + float(self.slopes.dot(point - self.origin))

    def _covers(self, region: Region) -> bool:
        return set(self.free.tolist()).issuperset(region.free.tolist())

    def holds(self, point: Array, region: Region, gap: float, nll: float) -> bool:
        """Whether the true difference at a point shows its slopes to be right within 0.01 of an error."""
        return self._covers(region) and abs(gap - self(point)) < NEGLIGIBLE + 0.004 * sqrt(
            2 * abs(nll - self.nll)
        )

    def is_from(self, point: Array, sigmas: Array, region: Region) -> bool:
        return self._covers(region) and bool((np.abs(point - self.origin)[region.free] < sigmas / 4).all())


def tilt_at(
    gaps: Callable[[list[Array]], Array], point: Array, nll: float, region: Region, sigmas: Array
) -> Tilt | None:
    """From the ``gaps`` between the two NLLs an error to each side, or None if they lie in no plane."""
    below, above = (point - region.lower)[region.free], (region.upper - point)[region.free]
    near = np.minimum(sigmas, np.maximum(below, above) / 2) * np.where(above > below, 1, -1)
    far = np.where(np.minimum(below, above) >= np.abs(near), -near, 2 * near)
    steps = np.array([near, far])
    found = gaps(
        [
            point,
            *(
                moved(point, i, point[i] + step)
                for side in steps
                for i, step in zip(region.free, side, strict=True)
            ),
        ]
    )
    first, second = (found[1:].reshape(steps.shape) - found[0]) / steps
    bend, slopes = (first - second) / (near - far), np.zeros(len(point))
    slopes[region.free] = first - near * bend
    is_plane = (np.abs(bend) * sigmas**2 < _MOST_BENDING).all() and np.isfinite(found[0])
    return Tilt(point.copy(), region.free, nll + found[0], found[0], slopes) if is_plane else None
