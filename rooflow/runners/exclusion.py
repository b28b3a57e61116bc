"""q-tilde on the data and on Asimov data, and the asymptotic limits that follow from them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from rooflow.engines.protocol import Data, Engine, Minimum
from rooflow.engines.stops import Stop, at_bound
from rooflow.errors import ModelError
from rooflow.results.base import edge_names
from rooflow.runners import tail_formulas
from rooflow.runners.base import beyond_bound, check_level, no_effect
from rooflow.runners.profile import Piece, Profile
from rooflow.runners.root_finding import RisingCurve, root_between, summit
from rooflow.spec import Parameter

_NO_SENSITIVITY = 1e-9
_POINTS_IN_A_PIECE = 17
_BEYOND = 5e-4


class Asymptotics(NamedTuple):
    """A statistic on the data and on Asimov data under the alternative: all that the formulas need."""

    observed: float
    asimov: float


class Exclusion:
    """Profiles of the POI from zero upwards, whatever its stored lower bound. ``data`` may be a toy."""

    def __init__(
        self,
        engine: Engine,
        poi: Parameter,
        *,
        prefit: bool = False,
        data: Data = None,
        best: Minimum | None = None,
    ) -> None:
        engine.require_testable(poi.name)
        if poi.upper <= 0:
            raise beyond_bound("any signal", poi.name, poi.upper)
        self._engine, self._poi, self._prefit = engine, poi, prefit
        self.observed = Profile(
            engine, engine.observed if data is None else data, poi.name, (0.0, poi.upper), best=best
        )
        self.gaps: list[tuple[float, float]] = []
        """The stretches below the last observed limit that are excluded too."""

    def asimov(self, truth: float) -> Profile:
        """The profile on Asimov data for a true value of the POI."""
        engine, name = self._engine, self._poi.name
        point = engine.point({name: truth}) if self._prefit else self.observed.from_best(truth).values
        data = engine.expected(point)
        best = Minimum(point, float(engine.nll(data, point[None])[0]), True)
        if not best.nll < inf:
            raise ModelError(
                f"the model is not defined at {name} = {truth:g}; is that parameter a signal size?"
            )
        return Profile(engine, data, name, self.observed.bounds, best=best)

    @cached_property
    def background(self) -> Profile:
        return self.asimov(0.0)

    def statistics(self, value: float) -> Asymptotics:
        asimov = self.background.statistic(value)
        return Asymptotics(self.observed.statistic(value) if self.observed.estimate < value else 0.0, asimov)

    def log_clb(self, value: float) -> float:
        return tail_formulas.log_tails(*self.statistics(value))[1]

    def stops(self, observed: Sequence[float], expected: Sequence[float] = ()) -> set[Stop]:
        """What holds the fits behind the observed and the expected CLs at some values."""
        tested = [value for value in observed if value > self.observed.estimate]
        return self.observed.stops(tested, *self.background.points([*observed, *expected]))

    def require_sensitivity(self, value: float) -> None:
        """Refuse a POI that no data could measure. ``value`` is where to look first."""
        if (
            self.background.statistic(value) < _NO_SENSITIVITY
            and self.background.crossing(1e-4, +1, value) is None
        ):
            raise no_effect(self._poi.name)

    def require_free_estimate(self) -> None:
        """Refuse a best fit on the upper bound, which would understate a significance."""
        if at_bound(self._poi, self.observed.estimate) == self._poi.upper:
            raise beyond_bound("the best fit", self._poi.name, self._poi.upper)

    def other_side(self) -> str | None:
        """A note if negative values, which these tests leave out, are a signal too and fit better."""
        name, engine = self._poi.name, self._engine
        if self._poi.lower >= 0 or name not in engine.nonlinear():
            return None
        best = engine.fit(engine.observed, start=self.observed.best.values)
        gain = 2 * (self.observed.best.nll - best.nll)
        if not (best.converged and gain > 1):
            return None
        return (
            f"only {name} >= 0 is tested, but {name} = {best.values[self.observed.position]:.4g} fits "
            f"better, by {gain:.3g} in -2 ln lambda; an interval covers both signs"
        )

    def limits(
        self, cl: float, guess: float, quantiles: Sequence[float] | None = None
    ) -> tuple[list[float], list[float]]:
        """The observed and the five expected limits, infinite where out of bounds; and the values tested.

        Each is the largest value that is not excluded.
        """
        alpha = 1 - check_level(cl)
        levels = tail_formulas.band_levels(alpha, tail_formulas.band_sigmas(quantiles))
        guess = self.background.lowered_into_reach(guess)
        self.require_sensitivity(guess)
        search = self._only_crossings if self.observed.is_simple else self._last_crossings
        while True:
            null, revisions = self._null(), self.observed.revisions + self.background.revisions
            edges, tested = search(alpha, levels, guess)
            if self.observed.revisions + self.background.revisions == revisions:
                return [inf if edge is None else edge for edge in edges], tested
            if self._null() is not null:
                del self.background  # whose data came from the fit that has been replaced

    def _null(self) -> Minimum | None:
        return None if self._prefit else self.observed.at(0.0)

    def _height(self, value: float) -> float:
        return tail_formulas.straightened(tail_formulas.log_cls(*self.statistics(value)))

    def _only_crossings(
        self, alpha: float, levels: Sequence[float], guess: float
    ) -> tuple[list[float | None], list[float]]:
        """Where CLs falls all the way, the six searches share their few points."""
        end = self._poi.upper
        asimov = RisingCurve(lambda value: sqrt(self.background.statistic(value)), end)
        band = {edge: asimov.solve(levels[edge], guess) for edge in (2, 1, 3, 0, 4)}
        observed = RisingCurve(self._height, end)
        for side, edge in band.items():
            if edge:
                nearest = min((abs(x - edge), x) for x, _ in asimov.points)[1]
                # The points must enclose the band, or RooStats reads nonsense from their scan.
                observed.add({0: edge * (1 - _BEYOND), 4: min(edge * (1 + _BEYOND), end)}.get(side, nearest))
        if band[2] and observed.points[-1][0] < self.observed.estimate + band[2] / 2:
            # Up to an excess the curve is flat, and would send the search absurdly far.
            observed.add(min(self.observed.estimate + band[2], end))
        limit = observed.solve(tail_formulas.straightened(log(alpha)), guess)
        return [limit, *(band[i] for i in range(5))], [value for value, _ in observed.points]

    def _last_crossings(
        self, alpha: float, levels: Sequence[float], guess: float
    ) -> tuple[list[float | None], list[float]]:
        """CLs never exceeds exp(-q / 2), so only the pieces of the profile below that level are searched."""
        band = [self.background.pieces(level**2)[-1].upper for level in levels]
        level = tail_formulas.straightened(log(alpha))
        pieces, estimate = self.observed.pieces(0.1 - 2 * log(alpha)), self.observed.estimate
        values = [estimate, *(v for piece in pieces for v in self._samples(piece, guess) if v > estimate)]
        crossings = [
            root_between(lambda value: self._height(value) - level, low, high)
            for low, high in pairwise(values)
            if (self._height(low) < level) != (self._height(high) < level)
        ]
        self.gaps = list(zip(crossings[::2], crossings[1::2], strict=False))
        limit = crossings[-1] if len(crossings) % 2 else None
        return [limit, *band], sorted({*values, *filter(None, [*crossings, *band])} - {0.0})

    def _samples(self, piece: Piece, guess: float) -> list[float]:
        """Rising values that show every stretch of a piece in which CLs is large."""
        low = max(piece.lower or 0.0, self.observed.estimate)
        high = self._poi.upper if piece.upper is None else piece.upper
        if high <= low:
            return []
        if high == inf:
            return (low + max(low, guess) * np.geomspace(1e-2, 1e5, 2 * _POINTS_IN_A_PIECE)).tolist()
        dips = [value for p in (self.observed, self.background) for value in p.dips(25) if low < value < high]
        values = sorted({*np.linspace(low, high, _POINTS_IN_A_PIECE).tolist(), *dips})
        heights = [self._height(value) for value in values]
        # A stretch that is barely accepted can lie between two of the values, and so can a narrow gap.
        for i in range(1, len(heights) - 1):
            for sign in (1, -1):
                if sign * heights[i] > max(sign * heights[i - 1], sign * heights[i + 1]):
                    values.append(summit(lambda v, s=sign: s * self._height(v), values[i - 1], values[i + 1]))  # type: ignore[misc]
        return sorted(set(values))

    def gap_note(self, below: float) -> str | None:
        """A note on the gaps below a limit."""
        listed = " and ".join(f"from {low:.4g} to {high:.4g}" for low, high in self.gaps if high < below)
        return f"{self._poi.name} {listed} is excluded too, though it is below the limit" if listed else None

    def check_limits(self, limits: Sequence[float], quantiles: Sequence[float] | None) -> list[str]:
        """Refuse limits that a bound cuts off. Return notes on band edges that are truly infinite."""
        name, bound = self._poi.name, self._poi.upper
        labels = ["the observed limit", *(f"the expected limit at {edge}" for edge in edge_names(quantiles))]
        unbounded = [label for label, limit in zip(labels, limits, strict=False) if limit == inf]
        if unbounded and bound < inf:
            raise beyond_bound(unbounded[0], name, bound)
        if limits[0] == inf:
            raise ModelError(
                f"no value of {name!r} is excluded, since nuisance parameters can hide any signal; "
                "constrain them"
            )
        return [f"{label} is infinite: nuisance parameters can hide any signal" for label in unbounded]
