"""From a start to the deepest minimum: which descents are tried."""

from itertools import chain
from math import inf

import numpy as np

from rooflow._types import Array
from rooflow.engines.densities.descent import TOLERANCE, descend, other_starts, refined
from rooflow.engines.densities.envelope import Envelope
from rooflow.engines.densities.guards import session
from rooflow.engines.densities.landscape import (
    DensityLandscape,
    bending_the_yields,
    has_linear_yields,
    with_heavy_tails,
)
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.lopsided_pulls import deepest_in_pulls, pull_parameters
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region, moved, restricted
from rooflow.engines.densities.weak_peaks import best_joined, best_placed, peaks_of
from rooflow.engines.excursions import Effort, explore, true_minima
from rooflow.engines.protocol import Minimum

_EXCURSIONS = Effort(2, 2)


def _is_better(trial: Minimum, best: Minimum) -> bool:
    margin = TOLERANCE if trial.converged <= best.converged else -1e-3
    return trial.nll < best.nll - margin


class Search:
    """``held`` are the positions of the parameters that a fit fixes beyond those that the model does."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, self._pulls = likelihood, pull_parameters(likelihood)
        rows = [
            (p.value, -inf, inf) if p.fixed else (p.value, p.lower, p.upper) for p in likelihood.parameters
        ]
        self.stored, lower, upper = np.array(rows, float).reshape(-1, 3).T.copy()
        self.ranges = np.array([not p.fixed for p in likelihood.parameters], bool), lower, upper
        """Which parameters float, and their bounds."""
        self._is_linear, self._yielding = (
            has_linear_yields(likelihood, self.stored),
            with_heavy_tails(likelihood, self.stored),
        )
        self._peaks = peaks_of(likelihood)
        self._is_pieced = any(channel.is_pieced for channel in likelihood.factors.channels)
        self._nonlinear: dict[frozenset[int], list[int]] = {}

    def nonlinear(self, held: frozenset[int]) -> list[int]:
        """The parameters along which further minima are looked for, the POIs first."""
        if self._is_linear and not self._yielding:
            return []
        if held not in self._nonlinear:
            floats, lower, upper = self.ranges
            region = restricted(Region(np.flatnonzero(floats & (lower < upper)), lower, upper), held)
            with session():
                found = [] if self._is_linear else bending_the_yields(self._likelihood, self.stored, region)
            found += [index for index in self._yielding if index in region.free]
            parameters, pois = self._likelihood.parameters, self._likelihood.pois
            self._nonlinear[held] = sorted(found, key=lambda index: parameters[index].name not in pois)
        return self._nonlinear[held]

    def deepest(
        self, objective: Objective, start: Array, region: Region, held: frozenset[int], *, is_cold: bool
    ) -> Minimum:
        """Over the continuous parameters, and over the functions to choose from."""
        start = np.minimum(np.maximum(start, region.lower), region.upper)
        sizes = {index: size for index, size in self._likelihood.discrete.items() if index not in held}
        if not sizes:
            return self._continuous(objective, start, region, held, is_cold=is_cold)

        def plainly(point: Array, own: Region, is_far: bool) -> Minimum:
            return self._continuous(objective, point, own, held, is_cold=is_far, in_pulls=False)

        envelope = Envelope(objective, region, sizes, plainly)
        placing = {index for peak in self._peaks for index in peak.shape} - self._likelihood.in_functions
        moves_peaks = not placing.isdisjoint(region.free.tolist())
        envelope.search(start, is_cold=is_cold, is_simple=not (moves_peaks or self._searched(region, held)))
        # Pulls act alike whatever the functions, so the others are searched only if the best has gained.
        for choice, fit in sorted(envelope.fits.items(), key=lambda item: item[1].nll):
            own = envelope.region_of(fit.values)
            objective.walls = False
            if fit.nll == inf or (deeper := self._in_pulls(objective, fit, own)).nll > fit.nll - TOLERANCE:
                break
            envelope.fits[choice] = deeper
        best = envelope.best
        idle = list(self._likelihood.idle(best.values))
        best.values[idle] = start[idle]
        return best

    def _in_pulls(self, objective: Objective, fit: Minimum, region: Region) -> Minimum:
        rough = fit._replace(nll=objective(fit.values))
        deeper = deepest_in_pulls(objective, rough, region, self._pulls)
        return fit if deeper is rough else _exact(objective, deeper, region)

    def _continuous(
        self,
        objective: Objective,
        start: Array,
        region: Region,
        held: frozenset[int],
        *,
        is_cold: bool,
        in_pulls: bool = True,
    ) -> Minimum:
        # The first differences take a value's size for its scale, which a pull that has ended at 1e-12 lacks.
        start = moved(
            start, [i for i in region.free.tolist() if 0 < abs(start[i]) < 1e-4 * self._pulls.get(i, 0)], 0.0
        )
        start = np.clip(start, region.lower, region.upper)
        for point in chain([start], other_starts(start, self.stored, region)):
            objective.walls = False
            if objective(point) < inf:
                break
        else:
            return Minimum(start, inf, self._likelihood.impossible(objective.data, start))
        best = descend(objective, point, region)
        if is_cold or point is not start or not best.converged:
            best = self._second_thoughts(objective, point, best, region)
        while True:
            fineness, best = objective.fineness, self._elsewhere(objective, best, region, held, in_pulls)
            if (
                objective.fineness == fineness or not self._peaks
            ):  # else the places were tried on too few points
                return best
            best = best._replace(nll=objective(best.values))

    def _elsewhere(
        self, objective: Objective, best: Minimum, region: Region, held: frozenset[int], in_pulls: bool
    ) -> Minimum:
        for peak in self._peaks:
            best = best_placed(objective, best, region, self.stored, peak)
            if self._is_pieced and not objective.is_toy:
                best = best_joined(objective, best, region, peak)
        best = deepest_in_pulls(objective, best, region, self._pulls if in_pulls else {})
        if positions := self._searched(region, held):
            landscape = DensityLandscape(objective, region, self.stored, self._pulls)
            best = explore(landscape, landscape.ends([best]), positions, _EXCURSIONS)[0].as_minima()[0]
        return _exact(objective, best, region)

    def _second_thoughts(self, objective: Objective, start: Array, best: Minimum, region: Region) -> Minimum:
        """A descent from afar that ends on a bound may have lost a peak, so take other ways too."""
        for caution in (30.0, 0.0):
            x = best.values[region.free]
            if best.converged and ((region.lower[region.free] < x) & (x < region.upper[region.free])).all():
                break
            if _is_better(trial := descend(objective, start, region, caution), best):
                best = trial
        return best

    def _searched(self, region: Region, held: frozenset[int]) -> list[int]:
        return [position for position in self.nonlinear(held) if position in region.free]

    def minima(
        self, objective: Objective, best: Minimum, region: Region, held: frozenset[int]
    ) -> list[Minimum]:
        """As `Engine.minima`."""
        if not (positions := self._searched(region, held)):
            return [best]
        landscape = DensityLandscape(objective, region, self.stored, self._pulls)
        met = explore(
            landscape, landscape.ends([best._replace(nll=objective(best.values))]), positions, _EXCURSIONS
        )[1]
        found = [_exact(objective, fit, region) for fit in true_minima(landscape, met, positions)]
        return sorted(found, key=lambda fit: fit.nll)


def _widened(objective: Objective, point: Array, region: Region) -> Region:
    """With the POIs floating, so that a correction made for a conditional fit serves the next fits too."""
    likelihood = objective.likelihood
    if not objective.is_rough:
        return region
    held = [
        (i, p)
        for i, p in enumerate(likelihood.parameters)
        if p.name in likelihood.pois and i not in region.free
    ]
    free, lower, upper = region.free, region.lower.copy(), region.upper.copy()
    for i, poi in held:
        free, lower[i], upper[i] = np.union1d(free, [i]), min(poi.lower, point[i]), max(poi.upper, point[i])
    return Region(free, lower, upper)


def _exact(objective: Objective, best: Minimum, region: Region) -> Minimum:
    """The minimum once nothing is too rough there, with the NLL of all events."""
    objective.walls = False
    while refined(objective, best.values, _widened(objective, best.values, region)):
        if objective(best.values) == inf:
            starts = other_starts(best.values, best.values, region)
            if (valid := next((point for point in starts if objective(point) < inf), None)) is None:
                return Minimum(best.values, inf, False)
            best = best._replace(values=valid)
        best = descend(objective, best.values, region)
        objective.walls = False
    nll = objective.exact(best.values)
    return Minimum(best.values, nll, best.converged and nll < inf)
