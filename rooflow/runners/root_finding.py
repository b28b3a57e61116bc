"""Where a curve reaches a level or its top, with as few of its costly points as possible."""

from bisect import bisect_left, insort
from collections.abc import Callable
from math import exp, inf, log, prod, sqrt

from rooflow.errors import FitError

_CLOSE = 1e-3  # a root this near a known point is interpolated far more precisely still
_MAX_POINTS = 80
_FARTHEST = 1e12  # times the first guess
_HALVINGS = 6
_TOWERING = 1e3  # above any level that is asked about


def summit(function: Callable[[float], float], lower: float, upper: float) -> float:
    """Where a curve with one hump is highest. It asks for the same points each time, so they can be kept."""
    for _ in range(_HALVINGS):
        points = [lower + (upper - lower) * share for share in (0.0, 0.25, 0.5, 0.75)] + [upper]
        top = max(range(1, 4), key=lambda i: function(points[i]))
        if function(points[top]) > _TOWERING:
            break
        lower, upper = points[top - 1], points[top + 1]
    return points[top]


def root_between(function: Callable[[float], float], lower: float, upper: float) -> float:
    """Where a curve changes sign. It may be infinite on one side."""
    from scipy.optimize import brentq

    return float(
        brentq(lambda x: min(function(x), _TOWERING), lower, upper, xtol=1e-300, rtol=1e-6, maxiter=500)
    )


class RisingCurve:
    """A function of x > 0 that starts from zero. Searches for several levels share its points.

    Likelihood ratios are near power laws, so it is interpolated in logarithms. That also finds
    scales far from the first guess in a few steps.
    """

    def __init__(
        self, function: Callable[[float], float], end: float = inf, *, is_smooth: bool = True
    ) -> None:
        self._function, self._end = function, end
        # Beside a root or a kink, a point that is near says little about the curve.
        self._slack = 10 * _CLOSE if is_smooth else _CLOSE / 2
        self.points: list[tuple[float, float]] = []

    def add(self, x: float) -> None:
        if all(x != known for known, _ in self.points):
            insort(self.points, (x, self._function(x)))

    def solve(self, level: float, guess: float) -> float | None:
        """The x at which the curve reaches a level, or None if it stays below up to its end."""
        if not self.points:
            self.add(min(guess, self._end))
        for step in range(_MAX_POINTS):
            above = next((i for i, (_, y) in enumerate(self.points) if y >= level), len(self.points))
            low = self.points[above - 1][0] if above else 0.0
            high = self.points[above][0] if above < len(self.points) else inf
            if low >= min(self._end, _FARTHEST * guess):
                return None
            if high < guess / _FARTHEST:
                return 0.0
            x = self._interpolate(level, above)
            trusted = low <= x <= high and x > 0
            if trusted and self._is_settled(x, level) and x <= self._end:
                return x
            if high - low < 1e-6 * low:
                return (low + high) / 2
            if high == inf:
                x = min(x if trusted and x > low else 10 * low, 1e3 * low, self._end)
            elif low == 0:
                x = max(x if trusted and x < high else high / 10, high / 1e3)
            elif not low < x < high or (step > 4 and step % 2):
                x = sqrt(low * high)
            try:
                self.add(x)
            except FitError:
                # Far out on a plateau, fits run out of precision before the curve could rise again.
                if high == inf and self._has_levelled_off():
                    return None
                raise
        raise FitError("the search for a crossing did not converge; scan the likelihood to see why")

    def _has_levelled_off(self) -> bool:
        far, height = self.points[-1]
        return any(x < far / 100 and 0 < height < 1.01 * y for x, y in self.points)

    def _is_settled(self, x: float, level: float) -> bool:
        i = bisect_left(self.points, (x, 0.0))
        return len(self.points) > 1 and any(
            abs(known - x) <= _CLOSE * x and abs(y - level) <= self._slack * level
            for known, y in self.points[max(i - 1, 0) : i + 1]
        )

    def _interpolate(self, level: float, above: int) -> float:
        """Inverse interpolation through the three points nearest the level; 0 if there are none."""
        usable = {
            log(y / level): log(x) for x, y in self.points[max(above - 3, 0) : above + 3] if 0 < y < inf
        }
        nearest = sorted(usable, key=abs)[:3]
        if len(nearest) == 1:
            return exp(min(usable[nearest[0]] - nearest[0], 700))
        if len(nearest) == 3 and not 0 < above < len(self.points) and abs(nearest[0]) > 0.5:
            nearest.pop()  # a parabola extrapolates badly
        log_x = sum(usable[a] * prod(b / (b - a) for b in nearest if b != a) for a in nearest)
        return exp(min(log_x, 700)) if nearest else 0.0
