"""The outer edge of what a Neyman construction accepts, where low counts make the p-value a staircase.

An edge then lies at a jump or on a nearly flat tread, and acceptance can return beyond a gap. No line
through a few points finds it. So it is bracketed between the outermost value that is surely accepted
and the one beyond which all are surely rejected, and the bracket is narrowed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from rooflow.errors import FitError
from rooflow.results import ToyDistribution
from rooflow.runners.toy_search import Crossing, Measure, Measured

_SURE = 3.5  # errors
# Heights are in Gaussian sigmas, on a lattice on which Wilks' theorem puts the edge at 3.
_TALLEST_STEP = 0.45
_STEEPEST_RISE = 0.15  # of a tread, outwards
_FINEST = 2.0**-10
_MAX_WALK = 100
_WIDTHS_PER_ERROR = 2.5  # an edge often lies at an end of its bracket, so this is less than sqrt(12)


def has_steps(toys: ToyDistribution, tail: float) -> bool:
    """Whether a statistic's values come in lumps around the one that has this tail probability."""
    low, high = toys.quantile(max(1 - 2 * tail, 0.1)), toys.quantile(1 - tail / 2)
    chosen = (toys.values >= low) & (toys.values <= high) & (toys.values > toys.resolution)
    gaps, counts = np.diff(np.sqrt(np.minimum(toys.values[chosen], 1e6))), toys.counts[chosen]
    if not gaps.sum() > 1e-3:
        return True
    # Of a smooth distribution, such wide gaps make up 4%.
    return bool(gaps[gaps > 5 * gaps.sum() / counts.sum()].sum() > 0.25 * gaps.sum())


@dataclass
class StepSearch:
    """``position`` maps a lattice coordinate from 0 upwards to x; ``end`` is the coordinate of the bound."""

    position: Callable[[float], float]
    end: float
    measure: Measure
    _points: dict[float, Measured] = field(default_factory=dict)

    def solve(self, toys: int, most_toys: int, tolerance: float) -> Crossing | None:
        """The edge, or None if it is the bound. Toys are added until its error is within ``tolerance``."""
        self._reach_out(toys)
        while True:
            inside = self._bracket()
            ends = self.position(inside[0]), self.position(inside[-1])
            error = abs(ends[1] - ends[0]) / _WIDTHS_PER_ERROR
            if error <= tolerance:
                break
            if halves := self._worth_halving(inside):
                self._add(halves, toys)
            elif toys < most_toys:
                toys = min(4 * toys, most_toys)
                # Among many looks, a few are far off, so the ends are measured again too.
                doubtful = [k for k in inside[1:-1] if not self._is_sure(k)]
                self._add([k for k in (inside[0], *doubtful, inside[-1]) if k], toys)
            else:
                break
        if inside[-1] == self.end and self._points[self.end].y > 0:
            return None
        return Crossing(sum(ends) / 2, error)

    def _add(self, coordinates: Iterable[float], toys: int) -> None:
        wanted = sorted({min(k, self.end) for k in coordinates})
        self._points |= zip(wanted, self.measure([self.position(k) for k in wanted], toys), strict=True)

    def _reach_out(self, toys: int) -> None:
        """Measure up to where no step can lead back to acceptance."""
        self._add([2.0, 3.0, 4.0], toys)
        for _ in range(_MAX_WALK):
            last = max(self._points)
            if last == self.end or self._points[last].y < -_TALLEST_STEP:
                return
            self._add([last + max(1.0, last // 4)], toys)
        raise FitError("the toys show no edge anywhere near the asymptotic one; use more toys")

    def _is_sure(self, k: float) -> bool:
        return abs(self._points[k].y) > _SURE * self._points[k].error

    def _may_accept(self, inner: float, outer: float) -> bool:
        """Whether any value between two neighbouring points could be accepted."""
        first, last = self._points[inner], self._points[outer]
        highest = first.y + _SURE * first.error + _STEEPEST_RISE * (outer - inner) * (outer - inner > _FINEST)
        return highest > 0 or last.y + _SURE * last.error > 0

    def _bracket(self) -> list[float]:
        """The points from the last that is surely accepted to the first beyond which none can be."""
        accepted = max(
            (k for k, point in self._points.items() if point.y > 0 and self._is_sure(k)), default=0.0
        )
        beyond = sorted(k for k in self._points if k > accepted)
        doubtful = [outer for inner, outer in pairwise(beyond) if self._may_accept(inner, outer)]
        last = max(doubtful, default=min(beyond, default=accepted))
        return [accepted, *(k for k in beyond if k <= last)]

    def _worth_halving(self, inside: list[float]) -> list[float]:
        """The middles of the stretches in which it is the distance, not the noise, that leaves the doubt."""
        cells, width = list(pairwise(inside)), inside[-1] - inside[0]
        long = [(a, b) for a, b in (cells[0], cells[-1]) if b - a > width / 6]
        long += [
            (a, b) for a, b in cells[1:] if self._is_sure(a) and self._may_accept(a, b) and self._is_sure(b)
        ]
        return [(a + b) / 2 for a, b in long if b - a > _FINEST]
