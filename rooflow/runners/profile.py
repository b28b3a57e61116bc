"""The profile likelihood of one parameter on one data set."""

from math import inf, isfinite, sqrt

from rooflow._types import Array
from rooflow.engines.protocol import Data, Engine, Minimum
from rooflow.runners.base import checked_fit
from rooflow.runners.search import RisingCurve

_DEEPER = 1e-5
_OTHER_MINIMUM = 1e-3
_NEARBY = 0.1


class Profile:
    """Conditional fits, each made once and started from the nearest known, and the free fit."""

    def __init__(
        self,
        engine: Engine,
        data: Data,
        name: str,
        bounds: tuple[float, float],
        *,
        best: Minimum | None = None,
    ) -> None:
        self.engine, self.data, self.name, self.bounds = engine, data, name, bounds
        self.position = engine.position(name)
        self._best = best
        self._fits: dict[float, Minimum] = {}
        self.revisions = 0
        """How often an earlier fit was replaced by a deeper one, which outdates earlier statistics."""

    @property
    def best(self) -> Minimum:
        if self._best is None:
            known = [fit for fit in self._fits.values() if fit.nll < inf]
            self._best = self._free_fit(min(known, key=lambda fit: fit.nll).values if known else None)
        return self._best

    @property
    def estimate(self) -> float:
        return float(self.best.values[self.position])

    def _free_fit(self, start: Array | None) -> Minimum:
        return checked_fit(self.engine, self.data, bounds={self.name: self.bounds}, start=start)

    def at(self, value: float) -> Minimum:
        """The fit with the parameter held at a value."""
        if value not in self._fits:
            known = [fit for fit in (self._best, *self._fits.values()) if fit and fit.nll < inf]
            nearest = min(known, key=lambda fit: abs(fit.values[self.position] - value), default=None)
            self._keep(value, self._conditional_fit(value, nearest.values if nearest else None))
            if self._undercuts_a_neighbour(value):
                self._sweep_from(value)
        return self._fits[value]

    def _conditional_fit(self, value: float, start: Array | None) -> Minimum:
        return checked_fit(self.engine, self.data, fixed={self.name: value}, start=start)

    def _keep(self, value: float, fit: Minimum) -> None:
        self._fits[value] = fit
        if self._best and fit.nll < self._best.nll - _DEEPER and self.bounds[0] <= value <= self.bounds[1]:
            self._best = self._free_fit(fit.values)
            self.revisions += 1

    def _undercuts_a_neighbour(self, value: float) -> bool:
        """Whether the fit at a value shows, without refitting, that a nearby one missed a deeper minimum."""
        for other, theirs in self._fits.items():
            if 0 < abs(other - value) <= _NEARBY * abs(value):
                moved = self.engine.point({self.name: other}, self._fits[value].values)
                if self.engine.nll(self.data, moved[None])[0] < theirs.nll * (1 - 1e-8) - _OTHER_MINIMUM:
                    return True
        return False

    def _sweep_from(self, value: float) -> None:
        """Follow the minimum at a value through the earlier fits on both sides, keeping the deeper."""
        self.revisions += 1
        for side in (-1, 1):
            last = self._fits[value]
            for distance, other in sorted((side * (v - value), v) for v in self._fits):
                if distance > 0:
                    last = self._conditional_fit(other, last.values)
                    if last.nll < self._fits[other].nll:
                        self._keep(other, last)

    def statistic(self, value: float) -> float:
        """-2 ln lambda."""
        return max(2 * (self.at(value).nll - self.best.nll), 0.0)

    def modest(self, value: float) -> float:
        """A positive value, lowered if need be until it is not absurdly far from a best fit at zero."""
        for _ in range(30):
            point = self.engine.point({self.name: value}, self.best.values)
            if self.engine.nll(self.data, point[None])[0] < self.best.nll + 1e4:
                break
            value /= 10
        return value

    def sigma(self) -> float:
        """A scale for searches: the parabolic error, or failing that the parameter's own size."""
        variance = self.engine.covariance(self.data, self.best.values)[self.position, self.position]
        if 0 < variance < inf:
            return sqrt(variance)
        return abs(self.estimate) or abs(self.engine.parameters[self.position].value) or 1.0

    def crossing(self, level: float, side: int, guess: float) -> float | None:
        """Where -2 ln lambda reaches a level below (-1) or above (+1) the estimate; None if not in bounds.

        ``guess`` is a distance from the estimate.
        """
        centre, revisions, bound = self.estimate, self.revisions, self.bounds[side > 0]
        reach = abs(bound - centre)
        if reach <= 1e-9 * guess:
            return None

        def value(distance: float) -> float:
            return bound if distance >= reach else centre + side * distance

        distance = RisingCurve(lambda d: sqrt(self.statistic(value(d))), reach).solve(sqrt(level), guess)
        if self.revisions > revisions:
            return self.crossing(level, side, guess)
        return None if distance is None else value(distance)

    def crossings(self, level: float) -> tuple[float | None, float | None]:
        """Both crossings, refined from the engine's own estimates."""
        sigma, revisions = self.sigma(), self.revisions
        estimates = self.engine.crossings(self.data, self.name, level / 2, self.best, sigma)
        guesses = [
            abs(edge - self.estimate) if edge is not None and isfinite(edge) else 0.0 for edge in estimates
        ]
        lower = self.crossing(level, -1, guesses[0] or sigma)
        upper = self.crossing(level, +1, guesses[1] or sigma)
        return self.crossings(level) if self.revisions > revisions else (lower, upper)
