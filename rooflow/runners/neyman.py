"""Neyman's construction with toys: the values of a parameter that its own toys do not reject."""

from collections.abc import Sequence
from functools import partial
from math import exp, log, pi, sqrt
from typing import Any, NamedTuple

from rooflow.engines.protocol import Test
from rooflow.results import ToyDistribution
from rooflow.runners.profile import Piece, Profile, joined
from rooflow.runners.profile_likelihood import edge_or_zero
from rooflow.runners.tail_formulas import quantile
from rooflow.runners.toy_points import ToyPoints
from rooflow.runners.toy_search import Crossing, Measured, ToySearch
from rooflow.runners.toy_steps import StepSearch, has_steps
from rooflow.runners.toy_tails import smoothed_tail

WORTH_TOYS = 12.0
"""A minimum that is higher by more than this, in -2 ln lambda, is taken as rejected."""

_LEAST_IN_TAIL = 20
_FINE = 2e-3  # of the half width: what a bracket is narrowed to where that needs no costly toys
_FEW_OUTCOMES = 100
_MOST_GROWTH = 256  # of single toys on a tread, which may lie arbitrarily near the level


class Edges(NamedTuple):
    """The edges around the best fit, None at a bound, and all the pieces."""

    lower: Crossing | None
    upper: Crossing | None
    pieces: list[Piece]


class Neyman:
    """Ordered by the likelihood ratio or, if ``is_central``, with equal tails."""

    def __init__(self, profile: Profile, points: ToyPoints, cl: float, *, is_central: bool) -> None:
        self._profile, self._points, self._is_central = profile, points, is_central
        self._alpha = (1 - cl) / (2 if is_central else 1)
        self.sigmas = -quantile((1 - cl) / 2)
        wilks = [
            abs(edge - profile.estimate) for edge in profile.crossings(self.sigmas**2) if edge is not None
        ]
        self.reach = max(wilks, default=0.0) or edge_or_zero(None, profile.name, 1, profile.bounds[1])
        """The half width by Wilks' theorem."""

    def edges(self, toys: int, most_toys: int, precision: float | None) -> Edges:
        """Without a ``precision``, no toys are added."""
        profile, toys = self._profile, max(toys, int(_LEAST_IN_TAIL / self._alpha))
        edge = partial(self._edge, toys=toys, most_toys=most_toys, precision=precision)
        lower, upper = (edge(profile.estimate, self.reach, side) for side in (-1, 1))
        pieces = [Piece(lower and lower.x, upper and upper.x)]
        for centre, _, _, width in profile.basins(self.sigmas**2 + WORTH_TOYS):
            side = 1 if centre > profile.estimate else -1
            if centre == profile.estimate or any(piece.holds(centre) for piece in pieces):
                continue
            if self._in_logarithms(side, [centre], 4 * toys)[0].y > 0:
                ends = [edge(centre, self.sigmas * width, towards) for towards in (-1, 1)]
                pieces.append(Piece(*(end and end.x for end in ends)))
        return Edges(lower, upper, joined(pieces))

    def _edge(
        self, centre: float, reach: float, side: int, *, toys: int, most_toys: int, precision: float | None
    ) -> Crossing | None:
        low, high = self._profile.bounds
        end = 3 * abs((high if side > 0 else low) - centre) / reach
        if end < 1e-9:
            return None

        def position(k: float) -> float:
            return (
                (high if side > 0 else low)
                if k >= end
                else min(max(centre + side * k * reach / 3, low), high)
            )

        sample = self._toys(side, [position(3)], toys)[0][0]
        if not has_steps(sample, self._alpha):
            search = ToySearch(position, partial(self._in_logarithms, side), lambda _: reach)
            return search.solve(3, toys, most_toys, precision)
        is_counted = self._points.are_counted({self._profile.name: position(3)})
        if precision is None:
            precision, most_toys = _FINE, toys
        elif not is_counted:
            most_toys = min(most_toys, int(toys * _MOST_GROWTH * max(0.02 / precision, 1) ** 2))
        elif len(sample.values) < _FEW_OUTCOMES:
            precision = min(precision, _FINE)
        steps = StepSearch(position, end, partial(self._in_sigmas, side))
        return steps.solve(toys, most_toys, precision * reach)

    def _toys(self, side: int, values: Sequence[float], toys: int) -> list[tuple[ToyDistribution, float]]:
        """At each value, the statistic of the toys and that of the data."""
        kind: Any = "two-sided" if not self._is_central else "exclusion" if side > 0 else "discovery"
        tests = [Test(kind, {self._profile.name: x}, poi_bounds=self._profile.bounds) for x in values]
        found = self._points.distributions([(test, test.null, toys) for test in tests])
        return list(zip(found, map(self._points.observed, tests), strict=True))

    def _in_logarithms(self, side: int, values: Sequence[float], toys: int) -> list[Measured]:
        tails = [smoothed_tail(*pair) for pair in self._toys(side, values, toys)]
        return [Measured(x, log(p / self._alpha), error) for x, (p, error) in zip(values, tails, strict=True)]

    def _in_sigmas(self, side: int, values: Sequence[float], toys: int) -> list[Measured]:
        heights = []
        for x, pair in zip(values, self._toys(side, values, toys), strict=True):
            p_value, relative = smoothed_tail(*pair)
            tail = min(p_value if self._is_central else p_value / 2, 0.75)
            density = exp(-(quantile(tail) ** 2) / 2) / sqrt(2 * pi)
            heights.append(Measured(x, self.sigmas + quantile(tail), tail * relative / density))
        return heights
