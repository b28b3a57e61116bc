"""Where a curve that is measured with toys crosses zero.

The points lie on a lattice that does not depend on the seed, so that separate runs can be merged.
Three points around the crossing are fitted with a line. Where they do not lie on one, as at the
steps that low counts produce, the cell is halved.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, hypot, inf, sqrt
from typing import NamedTuple

from rooflow.errors import FitError

_MAX_WALK = 100
_SIGNIFICANT = 2.5
_SURE = 3.0
_LARGEST_DROP = 10


class Measured(NamedTuple):
    """A curve's height at x: positive where x is accepted."""

    x: float
    y: float
    error: float


type Measure = Callable[[Sequence[float], int], list[Measured]]
"""Takes values of x and the least number of toys for each."""


class Crossing(NamedTuple):
    x: float
    error: float


def growth(excess: float) -> float:
    """By how much to multiply toys whose error is ``excess`` times too large. That is itself uncertain."""
    return min(max(1.1 * excess**2, 1.3), 8)


@dataclass(frozen=True)
class ToySearch:
    """``position`` maps a lattice coordinate to x, and stays at a bound once it gets there.

    ``scale`` gives the length to which the precision at x refers.
    """

    position: Callable[[float], float]
    measure: Measure
    scale: Callable[[float], float]

    def solve(self, start: int, toys: int, most_toys: int, precision: float | None) -> Crossing | None:
        """The crossing, or None if all is accepted up to the bound. Toys are added up to ``precision``."""
        while True:
            cell = self._walk(start, toys)
            if cell is None:
                return None
            start, crossing = cell, self._within(cell, toys, precision or 2e-3)
            excess = crossing.error / (precision * self.scale(crossing.x)) if precision else 0.0
            if excess <= 1 or toys >= most_toys:
                return crossing
            toys = min(ceil(toys * growth(excess)), most_toys)

    def _at(self, toys: int, *coordinates: float) -> list[Measured]:
        return self.measure([self.position(k) for k in coordinates], toys)

    def _walk(self, k: int, toys: int) -> int | None:
        """The outermost cell whose inner end is accepted and whose outer end is not."""
        for _ in range(_MAX_WALK):
            inner, outer = self._at(toys, k, k + 1)
            if outer.y > 0 and outer.x == self.position(k + 2):
                return None
            # Acceptance can return beyond a shallow dip.
            if outer.y > 0 or (outer.y > -0.3 and self._at(toys, k + 2)[0].y > 0):
                k += 1
            elif inner.y <= 0:
                k -= 1
            else:
                return k
        raise FitError("the toys show no crossing anywhere near the asymptotic one; use more toys")

    def _within(self, cell: int, toys: int, precision: float) -> Crossing:
        a, b, slope, doubt = float(cell), cell + 1.0, 0.0, 0.0
        while True:
            points = inner, middle, outer = self._at(toys, a, (a + b) / 2, b)
            share = (middle.x - inner.x) / (outer.x - inner.x)
            slope = slope or (inner.y - outer.y) / abs(outer.x - inner.x)
            bend = middle.y - (1 - share) * inner.y - share * outer.y
            noise = hypot(middle.error, (1 - share) * inner.error, share * outer.error)
            # Evenly spaced steps can line up by chance, so a line is trusted only across a small drop.
            if abs(bend) < _SIGNIFICANT * noise and inner.y - outer.y < _LARGEST_DROP * noise:
                x, error = _line_crossing(points)
                break
            if middle.y > 0:
                a, inner = (a + b) / 2, middle
            else:
                b, outer = (a + b) / 2, middle
            # Where noise may have given an end its sign, the crossing may be outside this half.
            doubt = max((p.error / slope for p in (inner, outer) if abs(p.y) < _SURE * p.error), default=0.0)
            if abs(outer.x - inner.x) < precision * self.scale(middle.x):
                x, error = (inner.x + outer.x) / 2, abs(outer.x - inner.x) / sqrt(12)
                break
        return Crossing(x, max(error, doubt))


def _line_crossing(points: Sequence[Measured]) -> Crossing:
    """Where the least-squares line crosses zero, given that the first and last point differ in sign."""
    first, last = points[0], points[-1]
    # Weights taken from the counts would favour the points that fluctuated upwards.
    mean_x, mean_y = (sum(values) / len(points) for values in list(zip(*points, strict=True))[:2])
    spread = sum((p.x - mean_x) ** 2 for p in points)
    slope = sum((p.x - mean_x) * p.y for p in points) / spread
    x = mean_x - mean_y / slope if slope else mean_x
    x = min(max(x, min(first.x, last.x)), max(first.x, last.x))
    noise = hypot(*(p.error * (1 / len(points) + (x - mean_x) * (p.x - mean_x) / spread) for p in points))
    return Crossing(x, noise / abs(slope) if slope else inf)
