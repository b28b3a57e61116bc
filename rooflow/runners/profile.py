"""The profile likelihood of one parameter on one data set."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from math import inf, isfinite, prod, sqrt
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Data, Engine, Minimum
from rooflow.engines.stops import Stop
from rooflow.errors import FitError
from rooflow.runners.base import DEEPER, WORTH_REFITTING, checked_fit
from rooflow.runners.root_finding import RisingCurve, summit

_OTHER_MINIMUM = 1e-3
_NEARBY = 0.1
_COSTLY_STEPS = 500  # parameters; below, finding a better start costs more than it saves
_ERROR_SLACK = 1.5  # the factor by which -2 ln lambda may miss 1 at an error that stands
_LEAST_RIDGE = 0.01  # in -2 ln lambda, for two minima to count as two


class Piece(NamedTuple):
    """A stretch in which -2 ln lambda is below a level. An end is None where it stays so up to the bound."""

    lower: float | None
    upper: float | None

    def holds(self, value: float) -> bool:
        return (self.lower is None or self.lower <= value) and (self.upper is None or value <= self.upper)


def joined(pieces: Iterable[Piece]) -> list[Piece]:
    """The pieces in rising order, with those that overlap made one."""
    merged: list[Piece] = []
    for piece in sorted(pieces, key=lambda piece: -inf if piece.lower is None else piece.lower):
        if merged and (piece.lower is None or merged[-1].holds(piece.lower)):
            ends = merged[-1].upper, piece.upper
            merged[-1] = Piece(merged[-1].lower, max(ends, key=lambda end: inf if end is None else end))
        else:
            merged.append(piece)
    return merged


class Basin(NamedTuple):
    """A minimum of the profile, the ridges or bounds around it, and its error."""

    centre: float
    lower: float
    upper: float
    width: float


class Profile:
    """Conditional fits, each made once and started from the nearest known, and the free fit.

    Other parameters can be ``held`` in all of them. The ``bounds`` are by default the parameter's own.
    """

    def __init__(
        self,
        engine: Engine,
        data: Data,
        name: str,
        bounds: tuple[float, float] | None = None,
        *,
        best: Minimum | None = None,
        held: Mapping[str, float] | None = None,
    ) -> None:
        self.engine, self.data, self.name, self.position = engine, data, name, engine.position(name)
        parameter = engine.parameters[self.position]
        self.bounds = bounds or (parameter.lower, parameter.upper)
        self._best, self._held = best, dict(held or {})
        self._fits: dict[float, Minimum] = {}
        self.revisions = 0
        """How often an earlier fit was replaced by a deeper one, which outdates earlier statistics."""

    @property
    def best(self) -> Minimum:
        if self._best is None:
            known = [fit for fit in self._fits.values() if fit.nll < inf]
            self._best = self._free_fit(min(known, key=lambda fit: fit.nll).values if known else None)
            # These fits had no good start, and a shallow one would pass for a significant result.
            for value, fit in list(self._fits.items()):
                if self._best.nll + WORTH_REFITTING < fit.nll < inf:
                    self._refit(value, self._best.values)
        return self._best

    @property
    def estimate(self) -> float:
        return float(self.best.values[self.position])

    @cached_property
    def is_simple(self) -> bool:
        """Whether the form of the yields gives no reason to expect several minima."""
        return not self.engine.nonlinear(self._held)

    def _free_fit(self, start: Array | None) -> Minimum:
        return checked_fit(
            self.engine, self.data, fixed=self._held, bounds={self.name: self.bounds}, start=start
        )

    def at(self, value: float) -> Minimum:
        """The fit with the parameter held at a value."""
        if value not in self._fits:
            self._keep(value, self._conditional_fit(value, self._start(value)))
            self._reconcile(value)
        return self._fits[value]

    def _start(self, value: float) -> Array | None:
        """The nearest fit. Where steps are costly, a point on the curve through several, if that is lower."""
        fits = (fit for fit in (self._best, *self._fits.values()) if fit and fit.nll < inf)
        known = {float(fit.values[self.position]): fit.values for fit in fits}
        nearest = sorted(known, key=lambda x: abs(x - value))[:3]
        if len(nearest) < 2 or len(self.engine.parameters) < _COSTLY_STEPS or not self.is_simple:
            return known[nearest[0]] if nearest else None
        weights = np.array([prod((value - b) / (a - b) for b in nearest if b != a) for a in nearest])
        points = np.array([known[x] for x in nearest])
        starts = np.array([points[0], np.clip(points[0] + weights @ (points - points[0]), *self._ranges)])
        starts[:, self.position] = value
        return starts[np.nan_to_num(self.engine.nll(self.data, starts), nan=inf).argmin()]

    @cached_property
    def _ranges(self) -> Array:
        return np.array([(p.lower, p.upper) for p in self.engine.parameters]).T

    def _conditional_fit(self, value: float, start: Array | None) -> Minimum:
        return checked_fit(self.engine, self.data, fixed=self._held | {self.name: value}, start=start)

    def _keep(self, value: float, fit: Minimum) -> None:
        self._fits[value] = fit
        if self._best and fit.nll < self._best.nll - DEEPER and self.bounds[0] <= value <= self.bounds[1]:
            self._best = self._free_fit(fit.values)
            self.revisions += 1

    def _reconcile(self, value: float) -> None:
        """Where the profile looks broken, refit a new point and its neighbours from each other."""
        if len(self._fits) < 2:
            return
        values = sorted(self._fits)
        here = bisect_left(values, value)
        for neighbour in values[max(here - 1, 0) : here] + values[here + 1 : here + 2]:
            if self._falls_outwards(value, neighbour):
                self._follow([neighbour, value])
        for line in (values[here:], values[here::-1]):
            if len(line) > 1 and (self._falls_outwards(line[1], value) or self._undercuts(value, line[1])):
                self._follow(line)

    def _falls_outwards(self, inner: float, outer: float) -> bool:
        if self._best is None or (inner - self.estimate) * (outer - inner) <= 0:
            return False
        return self._fits[outer].nll < self._fits[inner].nll - _OTHER_MINIMUM

    def _undercuts(self, value: float, other: float) -> bool:
        """Whether the fit at a value shows, without refitting, that a nearby one missed a deeper minimum."""
        if abs(other - value) > _NEARBY * abs(value):
            return False
        moved = self.engine.point({self.name: other}, self._fits[value].values)
        nll = self.engine.nll(self.data, moved[None])[0]
        return bool(nll + 1e-8 * abs(nll) + _OTHER_MINIMUM < self._fits[other].nll)

    def _follow(self, line: list[float]) -> None:
        """Carry the minimum at the first value to the next ones, for as long as it is the deeper."""
        for last, value in pairwise(line):
            if not self._refit(value, self._fits[last].values):
                return

    def _refit(self, value: float, start: Array) -> bool:
        """Whether another start leads deeper at a value."""
        fit = self.engine.fit(self.data, fixed=self._held | {self.name: value}, start=start)
        if is_deeper := fit.converged and fit.nll < self._fits[value].nll - DEEPER:
            self._keep(value, fit)
            self.revisions += 1
        return is_deeper

    def from_best(self, value: float) -> Minimum:
        """The fit `at` a value, made after the free fit, which gives it a good start."""
        _ = self.best
        return self.at(value)

    def statistic(self, value: float) -> float:
        """-2 ln lambda."""
        _ = self.at(value), self.best  # each may better the other
        return max(2 * (self.at(value).nll - self.best.nll), 0.0)

    def stops(self, values: Iterable[float], *others: Array) -> set[Stop]:
        """What holds the other parameters in the free fit, in the fits at these values, and at ``others``."""
        stops = self.engine.stops(np.array([*self.points(values), *others]), held=[self.name, *self._held])
        if self._has_passed_default:
            stops |= {stop for stop in self.engine.stops(self.best.values) if stop.tool}
        return stops

    def points(self, values: Iterable[float]) -> list[Array]:
        """The free fit and those at some values. A search ends next to its answer, so that fit will do."""
        fits = [self.best]
        for value in filter(isfinite, values):
            if value not in self._fits:
                nearest = min(self._fits, key=lambda known: abs(known - value), default=inf)
                value = nearest if abs(nearest - value) <= 0.01 * abs(value - self.estimate) else value
            fits.append(self.at(value))
        return [fit.values for fit in fits if fit.nll < inf]

    @property
    def _has_passed_default(self) -> bool:
        default = self.engine.parameters[self.position].default_range
        return default is not None and not default.lower <= self.estimate <= default.upper

    def lowered_into_reach(self, value: float) -> float:
        """A positive value, lowered if need be until it is not absurdly far from a best fit at zero."""
        for _ in range(30):
            point = self.engine.point({self.name: value}, self.best.values)
            if self.engine.nll(self.data, point[None])[0] < self.best.nll + 1e4:
                break
            value /= 10
        return value

    def _is_near(self, distance: float) -> bool:
        """Whether the model is still sane there. Where a cube or a kink has no curvature, it is not."""
        values = np.clip(self.estimate + distance * np.array([-1.0, 1.0]), *self.bounds)
        points = [self.engine.point({self.name: v}, self.best.values) for v in values if v != self.estimate]
        rises = self.engine.nll(self.data, np.array(points)) - self.best.nll
        return bool(rises.max() > 1e-3 and rises.min() < 1e4 and distance < 1e6 * self._size)

    @property
    def _size(self) -> float:
        return max(abs(self.engine.parameters[self.position].value) or 1.0, abs(self.estimate))

    def sigma(self) -> float:
        """A scale for searches: the parabolic error, or failing that the parameter's own size."""
        variance = self.engine.rough_variance(self.data, self.best.values, self.name)
        if 0 < variance < inf and (self.is_simple or self._is_near(sqrt(variance))):
            return sqrt(variance)
        return (self.is_simple and abs(self.estimate)) or self._size

    @cached_property
    def minima(self) -> list[Minimum]:
        """The likelihood's minima within the bounds, the deepest first."""
        if self.is_simple:
            return [self.best]
        found = self.engine.minima(self.data, self.best, fixed=self._held, bounds={self.name: self.bounds})
        if found and found[0].nll < self.best.nll - DEEPER:
            self._best = found[0]
            self.revisions += 1
        return found or [self.best]

    def dips(self, level: float) -> list[float]:
        """The rising values at which the profile has a minimum below a level. The estimate is one."""
        corners = self._corners(level)
        near = [fit for fit in self.minima if 2 * (fit.nll - self.best.nll) < level]
        values = sorted({*corners, self.estimate, *(float(fit.values[self.position]) for fit in near)})
        kept = values[:1]
        for value in values[1:]:
            last, ridge = kept[-1], self.ridge(kept[-1], value)
            if self.statistic(ridge) > max(map(self.statistic, (last, value))) + _LEAST_RIDGE:
                kept.append(value)
            elif last != self.estimate and (
                value == self.estimate or self.statistic(value) < self.statistic(last)
            ):
                kept[-1] = value
        return kept

    def _corners(self, level: float) -> list[float]:
        """Zero and the bounds, where they are below a level. Descents can miss a minimum in a corner."""
        corners = []
        for value in () if self.is_simple else {0.0, *filter(isfinite, self.bounds)}:
            with suppress(FitError):
                if self.bounds[0] <= value <= self.bounds[1] and self.statistic(value) < level:
                    corners.append(value)
        return corners

    def ridge(self, lower: float, upper: float) -> float:
        """Where the profile is highest between two minima."""
        return summit(self.statistic, lower, upper)

    def basins(self, level: float) -> list[Basin]:
        """One for each of `dips`."""
        if self.is_simple:
            return [Basin(self.estimate, *self.bounds, self.sigma())]
        dips, sigma = self.dips(level), self.sigma()
        ends = [self.bounds[0], *(self.ridge(*pair) for pair in pairwise(dips)), self.bounds[1]]
        basins = []
        for centre, sides in zip(dips, pairwise(ends), strict=True):
            edges = [self._edge(centre, self.statistic(centre) + 1, end, sigma) for end in sides]
            distances = [abs(edge - centre) for edge in edges if edge is not None]
            basins.append(Basin(centre, *sides, max(distances, default=0.0) or sigma))
        return basins

    def _edge(self, centre: float, level: float, end: float, guess: float) -> float | None:
        """Where the profile, rising from a minimum towards ``end``, reaches a level."""
        reach, side = abs(end - centre), 1 if end > centre else -1
        if reach <= 1e-9 * guess:
            return None
        floor = 0.0 if centre == self.estimate else min(self.statistic(centre), level * (1 - 1e-6))

        def value(distance: float) -> float:
            return end if distance >= reach else centre + side * distance

        def height(distance: float) -> float:
            return sqrt(max(self.statistic(value(distance)) - floor, 0.0))

        distance = RisingCurve(height, reach, is_smooth=self.is_simple).solve(sqrt(level - floor), guess)
        return None if distance is None else value(distance)

    def crossing(self, level: float, side: int, guess: float) -> float | None:
        """Where -2 ln lambda first reaches a level below (-1) or above (+1) the estimate.

        It is None if that is not within the bounds. ``guess`` is a distance from the estimate.
        """
        if len(self.dips(level)) > 1:
            return self.crossings(level)[side > 0]
        revisions = self.revisions
        edge = self._edge(self.estimate, level, self.bounds[side > 0], guess)
        return self.crossing(level, side, guess) if self.revisions > revisions else edge

    def errors(self, guess: float) -> list[float | None]:
        """The shifts down and up at which -2 ln lambda reaches 1, as `crossing` finds them."""
        edges = [
            self.crossing(1.0, side, guess if guess > 0 else abs(self.estimate) or 1.0) for side in (-1, 1)
        ]
        return [None if edge is None else edge - self.estimate for edge in edges]

    def crossings(self, level: float) -> Piece:
        """The piece that holds the estimate."""
        return next(piece for piece in self.pieces(level) if piece.holds(self.estimate))

    def pieces(self, level: float) -> list[Piece]:
        """All stretches in which -2 ln lambda is below a level, in rising order."""
        dips = self.dips(level)
        sigma, revisions = self.sigma(), self.revisions
        guess = sigma * sqrt(level)
        edges = [self._edge(dips[0], level, self.bounds[0], guess)]
        for left, right in pairwise(dips):
            ridge = self.ridge(left, right)
            if self.statistic(ridge) > level:
                ends = [self._edge(centre, level, ridge, abs(ridge - centre) / 2) for centre in (left, right)]
                edges += [ridge if end is None else end for end in ends]
        edges.append(self._edge(dips[-1], level, self.bounds[1], guess))
        if self.revisions > revisions:
            return self.pieces(level)
        return [Piece(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]

    def corrected_error(self, error: float) -> float | None:
        """The distance at which -2 ln lambda reaches 1, if it is far from 1 at this error; else None."""
        inside = [
            v for v in (self.estimate - error, self.estimate + error) if self.bounds[0] <= v <= self.bounds[1]
        ]
        if inside and self._is_near(error):
            with suppress(FitError):
                if 1 / _ERROR_SLACK < np.mean([self.statistic(v) for v in inside]) < _ERROR_SLACK:
                    return None
        distances = [abs(edge - self.estimate) for edge in self.crossings(1.0) if edge is not None]
        return float(np.mean(distances)) if distances else None

    def others(self, level: float) -> str | None:
        """A note on the further minima below a level."""
        found = [value for value in self.dips(level) if value != self.estimate]
        listed = " and ".join(f"{value:.4g} (-2 ln lambda = {self.statistic(value):.2f})" for value in found)
        return f"the likelihood also has a minimum at {self.name} = {listed}" if found else None
