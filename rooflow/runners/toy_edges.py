"""The outer edge of the values that a Neyman construction accepts, from toys at few of them.

At low counts the p-value is a sawtooth in the parameter, so acceptance can end at a jump, and can
return. No line through a few points finds that edge. The curve is therefore taken as a parabola plus
a random walk of unknown size, and many such curves are drawn that agree with the toys. The median of
their outermost crossings is the edge, their scatter is its error, and further toys go where they lie.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, sqrt

import numpy as np

from rooflow._types import Array
from rooflow.errors import FitError
from rooflow.runners.toy_search import Crossing, Measure, Measured

_FIRST_POINTS = (2.0, 3.0, 4.0)  # on a lattice on which Wilks' theorem puts the edge at 3
_MAX_WALK = 100
# Heights are in Gaussian sigmas, in which the teeth are at most this tall, and the walk has these sizes.
_TOOTH = 0.45
_ROUGHNESS = {0.0: 0.5, 0.03: 0.1, 0.06: 0.1, 0.12: 0.1, 0.25: 0.2}  # over one step, with its prior
_CURVES = 1000
_FINEST = 2.0**-12
_MOST_ROUNDS, _MOST_ROUNDS_OF_FIXED_TOYS = 60, 10


@dataclass
class EdgeSearch:
    """``position`` maps a lattice coordinate from 0 upwards to x; ``end`` is the coordinate of the bound.

    ``measure`` gives heights in sigmas.
    """

    position: Callable[[float], float]
    end: float
    measure: Measure
    _points: dict[float, Measured] = field(default_factory=dict)

    def solve(self, toys: int, most_toys: int, tolerance: float | None) -> Crossing | None:
        """The edge, or None if it is the bound. Toys are added until its error is within ``tolerance``."""
        if self.end <= _FINEST or not self._bracket(toys):
            return None
        step = abs(self.position(min(self.end, 1.0)) - self.position(0.0)) / min(self.end, 1.0)
        for _ in range(_MOST_ROUNDS if tolerance else _MOST_ROUNDS_OF_FIXED_TOYS):
            grid, edges = self._possible_edges()
            edge = float(np.median(edges))
            error = sqrt(np.mean((edges - edge) ** 2))
            excess = error * step / tolerance if tolerance else error / self._noise(edge)
            if excess <= 1:
                break
            if tolerance and error < 3 * self._noise(edge):
                toys = min(ceil(toys * min(max(excess**2 / 2, 1.2), 4)), most_toys)
            elif tolerance:
                toys = min(ceil(1.3 * toys), most_toys)
            # The farthest stragglers are what keeps the error large.
            doubtful = np.quantile(edges, [0.5, 0.12, 0.88, 0.01 if edges.mean() < edge else 0.99])
            self._add(grid[np.abs(grid - doubtful[:, None]).argmin(axis=1)].tolist(), toys)
        return None if edge >= self.end else Crossing(self.position(edge), error * step)

    def _add(self, coordinates: Sequence[float], toys: int) -> None:
        wanted = sorted({min(k, self.end) for k in coordinates})
        self._points |= zip(wanted, self.measure([self.position(k) for k in wanted], toys), strict=True)

    def _bracket(self, toys: int) -> bool:
        """Measure from a point that is surely accepted to one past the last tooth. False if all is accepted."""
        self._add([k * min(1.0, self.end / _FIRST_POINTS[-1]) for k in _FIRST_POINTS], toys)
        for _ in range(_MAX_WALK):
            first, last = min(self._points), max(self._points)
            inner, outer = self._points[first], self._points[last]
            if inner.y < 3 * inner.error and first > _FINEST:
                self._add([first - 1 if first > 1 else first / 2], toys)
            elif outer.y > -_TOOTH and last < self.end:
                self._add([last + max(1.0, (last // 16) * 4)], toys)
            else:
                return not (last == self.end and outer.y > 3 * outer.error)
        if self.end < inf:
            raise FitError("the toys show no edge anywhere near the asymptotic one; use more toys")
        return False

    def _noise(self, edge: float) -> float:
        """The error, in lattice steps, that two points with the present toys give on a smooth curve."""
        first, last = min(self._points), max(self._points)
        slope = max(self._points[first].y - self._points[last].y, 1e-3) / (last - first)
        return self._points[min(self._points, key=lambda k: abs(k - edge))].error / slope / sqrt(2)

    def _possible_edges(self) -> tuple[Array, Array]:
        """A grid through the measured points, and the outermost crossings of curves that fit those."""
        known = np.array(sorted(self._points))
        _, heights, errors = np.array([self._points[k] for k in known.tolist()]).T
        between = known[:-1, None] + np.diff(known)[:, None] * [0.25, 0.5, 0.75]
        grid = np.union1d(known, between[np.diff(known) > _FINEST])
        places, u = np.searchsorted(grid, known), (grid - grid.mean()) / max(np.ptp(grid) / 4, 0.25)
        trend = np.column_stack([10 * np.ones(len(u)), 3 * u, 0.1 * u * u])
        walk = np.minimum.outer(grid, grid)[:, places] - grid[0]
        covariances = [trend @ trend[places].T + size**2 * walk for size in _ROUGHNESS]
        among_known = [covariance[places] + np.diag(errors**2) for covariance in covariances]
        log_evidence = np.array(
            [-(heights @ np.linalg.solve(c, heights) + np.linalg.slogdet(c)[1]) / 2 for c in among_known]
        )
        weights = np.exp(log_evidence - log_evidence.max()) * list(_ROUGHNESS.values())
        counts = np.round(_CURVES * weights / weights.sum()).astype(int)

        rng, curves = np.random.default_rng(0), []
        for size, covariance, among, count in zip(_ROUGHNESS, covariances, among_known, counts, strict=True):
            # Curves from the prior, each corrected by its own misfit, are curves from the posterior.
            steps = size * np.sqrt(np.diff(grid, prepend=grid[0])) * rng.standard_normal((count, len(grid)))
            prior = rng.standard_normal((count, 3)) @ trend.T + np.cumsum(steps, axis=1)
            misfit = heights - prior[:, places] - errors * rng.standard_normal((count, len(known)))
            curves.append(prior + np.linalg.solve(among, misfit.T).T @ covariance.T)
        return grid, _outermost_crossings(grid, np.vstack(curves))


def _outermost_crossings(grid: Array, curves: Array) -> Array:
    accepted, rows = curves > 0, np.arange(len(curves))
    last = np.where(accepted.any(axis=1), len(grid) - 1 - accepted[:, ::-1].argmax(axis=1), 0)
    following = np.minimum(last + 1, len(grid) - 1)
    inside, outside = np.maximum(curves[rows, last], 0.0), np.minimum(curves[rows, following], -1e-300)
    return grid[last] + (grid[following] - grid[last]) * inside / (inside - outside)
