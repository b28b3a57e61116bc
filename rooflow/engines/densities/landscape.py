"""The NLL of densities and its descents, for the search in `engines.excursions`."""

from itertools import pairwise
from math import sin

import numpy as np

from rooflow._types import Array
from rooflow.engines.densities.binned_channels import TemplateChannel
from rooflow.engines.densities.descent import descend
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.lopsided_pulls import deepest_in_pulls
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region, moved, restricted
from rooflow.engines.densities.terms import Term
from rooflow.engines.excursions import NO_PIN, Ends, Rows
from rooflow.engines.protocol import Minimum

_PROBES = ((0.31, 0.83, 1.9), (-1.7, -0.43, 0.67))  # times the stored value
_ROUNDING = 1e-10
_STEPS, _OUT_OF_REACH = 2.0 ** np.arange(-12, 8), 50.0
_LIGHT_TAILED = {
    f"Roo{name}"
    for name in (
        "Uniform",
        "Gaussian",
        "MultiVarGaussian",
        "HistConstraint",
        "BifurGauss",
        "Poisson",
        "Gamma",
        "Lognormal",
    )
}


class DensityLandscape:
    """The data that the objective holds, as the one data set."""

    def __init__(self, objective: Objective, region: Region, stored: Array, pulls: dict[int, float]) -> None:
        self._objective, self._region, self._pulls = objective, region, pulls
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
        return descend(self._objective, start, Region(free[(lower < upper)[free]], lower, upper))

    def descend(self, rows: Rows, starts: Array, pins: Rows, fences: Array) -> Ends:
        return self.ends(list(map(self._bottom, starts, pins.tolist(), fences, strict=False)))

    def finish(self, rows: Rows, starts: Array) -> Ends:
        fits = [self._bottom(start) for start in starts] if self._pulls else []
        return self.ends([deepest_in_pulls(self._objective, f, self._region, self._pulls) for f in fits])


def _constrained(likelihood: Likelihood) -> list[int]:
    return likelihood.positions_in(*(term.pdf for term in likelihood.factors.constraints))


def with_heavy_tails(likelihood: Likelihood, stored: Array) -> list[int]:
    """The parameters of constraints that may give way to the data, and so make a second minimum."""
    found = []
    for term in likelihood.factors.constraints:
        if term.kind == "other" and term.pdf.ClassName() not in _LIGHT_TAILED:
            found += [i for i in likelihood.positions_in(term.pdf) if _flattens(likelihood, term, stored, i)]
    return sorted(set(found))


def _flattens(likelihood: Likelihood, term: Term, stored: Array, index: int) -> bool:
    """Whether a constraint's NLL grows less steep somewhere within the bounds, before it is out of reach."""
    parameter = likelihood.parameters[index]
    for side in () if parameter.fixed else (-1, 1):
        values = np.clip(
            stored[index] + side * _STEPS * (abs(stored[index]) or 1.0), parameter.lower, parameter.upper
        )
        values, heights = values[np.append(True, np.diff(values) != 0)], []
        for value in values.tolist():
            likelihood.move(moved(stored, index, value), likelihood.stored_measurements)
            heights.append(term.nll.getVal())
            if not heights[-1] < heights[0] + _OUT_OF_REACH:
                heights.pop()
                break
        slopes = np.diff(heights) / np.abs(np.diff(values[: len(heights)]))
        if (np.diff(slopes) < -0.05 * np.abs(slopes).max(initial=0.0)).any():
            return True
    return False


def has_linear_yields(likelihood: Likelihood, stored: Array) -> bool:
    """A quick test that `bending_the_yields` would find nothing: along a line through all parameters."""
    constrained, values = _constrained(likelihood), stored.tolist()
    direction = np.array(
        [
            0.0 if p.fixed or i in constrained else (values[i] or 1.0) * (1.1 + 0.2 * sin(i))
            for i, p in enumerate(likelihood.parameters)
        ]
    )
    far, near, back = (likelihood.yields(stored + step * direction) for step in (1.3, 0.2, -2.0))
    return bool((np.abs(2 * far + back - 3 * near) <= _ROUNDING * np.abs(far)).all())


def bending_the_yields(likelihood: Likelihood, stored: Array, region: Region) -> list[int]:
    """The unconstrained parameters in which the yields are not linear. A pdf's shape is not looked at."""
    factors = likelihood.factors
    free = restricted(region, _constrained(likelihood)).free.tolist()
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
