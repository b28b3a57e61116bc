"""RooFit's NLL and Migrad's descents, for the search in `engines.excursions`."""

from itertools import pairwise

import numpy as np

from rooflow._types import Array
from rooflow._variables import variables_of
from rooflow.engines.excursions import NO_PIN, Ends, Rows
from rooflow.engines.protocol import Minimum
from rooflow.engines.roostats.binned_channels import TemplateChannel
from rooflow.engines.roostats.fitter import Region, moved
from rooflow.engines.roostats.likelihood import Likelihood, Objective
from rooflow.engines.roostats.mirrors import deepest
from rooflow.engines.roostats.valleys import bottom

_PROBES = ((0.31, 0.83, 1.9), (-1.7, -0.43, 0.67))  # times the stored value
_ROUNDING = 1e-10


class MinuitLandscape:
    """The data that the objective holds, as the one data set."""

    def __init__(
        self, objective: Objective, region: Region, stored: Array, sigmas: Array, pulls: dict[int, float]
    ) -> None:
        self._objective, self._region, self._sigmas, self._pulls = objective, region, sigmas, pulls
        self.lower, self.upper, self.stored = stored.copy(), stored.copy(), stored
        self.lower[region.free], self.upper[region.free] = (
            region.lower[region.free],
            region.upper[region.free],
        )
        data = objective.data
        self.events = np.array([sum(e.weights.sum() for e in data.events) + np.abs(data.measured).sum()])

    def ends(self, fits: list[Minimum]) -> Ends:
        return Ends.of(fits, len(self.stored))

    def along(self, rows: Rows, points: Array, position: int, values: Array) -> Array:
        pairs = zip(points, values, strict=True)
        heights = [self._objective(moved(point, position, value)) for point, own in pairs for value in own]
        return np.reshape(heights, values.shape)

    def _bottom(self, start: Array, pin: int = NO_PIN, fence: Array | None = None) -> Minimum:
        if self._objective(start) == np.inf:
            return Minimum(start, np.inf, False)
        free, lower, upper = self._region.free, self._region.lower.copy(), self._region.upper.copy()
        if fence is not None and pin != NO_PIN:
            lower[pin], upper[pin] = fence
        return bottom(self._objective, start, Region(free[(lower < upper)[free]], lower, upper), self._sigmas)

    def descend(self, rows: Rows, starts: Array, pins: Rows, fences: Array) -> Ends:
        return self.ends(list(map(self._bottom, starts, pins.tolist(), fences)))

    def finish(self, rows: Rows, starts: Array) -> Ends:
        fits = [self._bottom(start) for start in starts] if self._pulls else []
        return self.ends([deepest(self._objective, f, self._region, self._sigmas, self._pulls) for f in fits])


def bending_the_yields(likelihood: Likelihood, stored: Array, region: Region) -> list[int]:
    """The unconstrained parameters in which the yields are not linear. A pdf's shape is not looked at."""
    factors = likelihood.factors
    constrained = {leaf.GetName() for term in factors.constraints for leaf in variables_of(term.pdf)}
    free = [i for i in region.free.tolist() if likelihood.variables.nodes[i].GetName() not in constrained]
    scales = np.where(stored == 0, 1.0, np.abs(stored))
    # Away from zero, where a factor would hide the others.
    base = np.clip(np.where(stored == 0, 0.37, stored), region.lower, region.upper)
    base = np.where(np.isin(np.arange(len(stored)), free), base, stored)
    shifted = base.copy()
    shifted[free] = np.clip(base * (1.1 + 0.2 * np.sin(np.arange(len(base)))), region.lower, region.upper)[
        free
    ]
    has_shapes = not all(isinstance(channel, TemplateChannel) for channel in factors.channels)

    def slope(point: Array, index: int, low: float, high: float) -> Array:
        ends = np.array([likelihood.yields(moved(point, index, value)) for value in (low, high)])
        # Where a floor holds a yield, its slope says nothing.
        return np.where((ends > 1e-8).all(axis=0), (ends[1] - ends[0]) / (high - low), np.nan)

    def bends(index: int) -> bool:
        slopes, step = [], np.inf
        for probes in _PROBES:
            values = np.unique(
                np.clip(np.multiply(probes, scales[index]), region.lower[index], region.upper[index])
            )
            if len(values) < 3 and np.isfinite(width := region.upper[index] - region.lower[index]):
                values = region.lower[index] + width * np.array([0.1, 0.4, 0.8])
            for low, high in pairwise(values):
                slopes += [
                    slope(point, index, low, high) for point in ([base] if has_shapes else [base, shifted])
                ]
                step = min(step, high - low)
        spread = np.fmax.reduce(slopes) - np.fmin.reduce(slopes) if slopes else np.zeros(1)
        return bool((spread * step > _ROUNDING * (1 + np.abs(likelihood.yields(base)))).any())

    return [index for index in free if bends(index)]
