"""The engine protocol on a RooWorkspace."""

from collections.abc import Mapping
from functools import cached_property
from itertools import chain as chained
from typing import Any, Literal

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.engines.protocol import Asymptotics, Bounds, Engine, Minimum, Test, Toys
from rooflow.engines.roostats import sampling
from rooflow.engines.roostats.channels import UnbinnedChannel
from rooflow.engines.roostats.condensing import condensed, polished
from rooflow.engines.roostats.curvature import for_weights, inverse_hessian
from rooflow.engines.roostats.fitter import Region, descend, other_starts, survey
from rooflow.engines.roostats.frames import frame_of
from rooflow.engines.roostats.guards import session
from rooflow.engines.roostats.likelihood import Likelihood, Objective
from rooflow.engines.roostats.mirrors import deepest, pull_parameters
from rooflow.engines.roostats.reading import Data
from rooflow.errors import ModelError
from rooflow.workspace.datasets.generation import _seeded as seeded
from rooflow.workspace.root_model import RootModel

_SAME_LIKELIHOOD = 0.05  # the most by which condensing may change the NLL, if its Hessian is to stand


class RooStatsEngine(Engine):
    """Fits with RooMinimizer and drives RooStats' calculators, on its own copy of a workspace."""

    name = "roostats"

    def __init__(self, model: RootModel) -> None:
        with session():
            self._likelihood = Likelihood(model)
            self._pulls = pull_parameters(self._likelihood)
        self.parameters, self.pois = self._likelihood.parameters, model.pois
        self._objective, self._rough_objective = Objective(self._likelihood), Objective(self._likelihood)
        self._last_condensed: tuple[Data | None, Data | None] = (None, None)
        observed = self._likelihood.structure.observed
        self.weighted = observed is not None and any(e.variances is not None for e in observed.events)

    @property
    def observed(self) -> Data:
        if self._likelihood.structure.observed is None:
            raise ModelError("the model has no data; give it some with with_data")
        return self._likelihood.structure.observed

    def _region(self, fixed: Mapping[str, float], bounds: Bounds) -> Region:
        lower, upper = (np.array([getattr(p, side) for p in self.parameters]) for side in ("lower", "upper"))
        for name, ends in bounds.items():
            lower[self.position(name)], upper[self.position(name)] = ends
        floats = np.array([not parameter.fixed for parameter in self.parameters], bool)
        floats[[self.position(name) for name in fixed]] = False
        lower, upper = np.where(floats, lower, -np.inf), np.where(floats, upper, np.inf)
        return Region(np.flatnonzero(floats & (lower < upper)), lower, upper)

    def _use(self, data: Data) -> Objective:
        """The quickest objective for the data: that of their condensed form, if they have one."""
        if data is not self._last_condensed[0]:
            allowed = [
                isinstance(channel, UnbinnedChannel) and not any(o.isCategory() for o in channel.observables)
                for channel in self._likelihood.structure.channels
            ]
            self._last_condensed = data, condensed(data, allowed)
        small = self._last_condensed[1]
        objective = self._objective if small is None else self._rough_objective
        objective.use(data if small is None else small)
        return objective

    @cached_property
    def _sigmas(self) -> Array:
        """First guesses, found once so that no fit depends on those before it."""
        stored, errors = self.point({}), self._likelihood.errors
        guesses = np.where(errors > 0, errors, np.where(stored == 0, 1.0, 0.1 * np.abs(stored)))
        if self._likelihood.structure.observed is None:
            return guesses
        objective = self._use(self.observed)
        if (nll := objective(stored)) == np.inf:
            return guesses
        found = survey(objective, stored, nll, self._region({}, {}), guesses).sigmas
        return np.where(np.isfinite(found), found, guesses)

    def fit(
        self,
        data: Data,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        start: Array | None = None,
    ) -> Minimum:
        region, stored = self._region(fixed or {}, bounds or {}), self.point(fixed or {})
        first = stored.copy()
        if start is not None:
            first[region.free] = start[region.free]
        first = np.clip(first, region.lower, region.upper)
        with session():
            sigmas, objective = self._sigmas, self._use(data)
            starts = chained([first], other_starts(first, stored, region))
            valid = next((point for point in starts if objective(point) < np.inf), None)
            if valid is None:
                return Minimum(first, np.inf, self._likelihood.impossible(data, first))
            best = deepest(objective, descend(objective, valid, region, sigmas), region, sigmas, self._pulls)
            if objective is self._objective:
                return best
            covariance = inverse_hessian(objective, best.values, region, sigmas)
            self._objective.use(data)
            if self._objective(best.values) == np.inf:
                return Minimum(best.values, np.inf, False)
            return polished(self._objective, best.values, covariance, region) or descend(
                self._objective, best.values, region, sigmas
            )

    def covariance(self, data: Data, point: Array, *, fixed: Mapping[str, float] | None = None) -> Array:
        region, point = self._region(fixed or {}, {}), self.point(fixed or {}, point)
        with session():
            sigmas, objective = self._sigmas, self._use(data)
            self._objective.use(data)
            if not abs(objective(point) - self._objective(point)) < _SAME_LIKELIHOOD:
                objective = self._objective
            covariance = inverse_hessian(objective, point, region, sigmas)
            is_weighted = any(events.variances is not None for events in data.events)
            return for_weights(self._objective, point, covariance) if is_weighted else covariance

    def nll(self, data: Data, points: Array) -> Array:
        with session():
            self._objective.use(data)
            return np.array([self._objective(point) for point in np.atleast_2d(points)])

    def _require_sizes(self) -> None:
        if not all(channel.extended for channel in self._likelihood.structure.channels):
            _ = self.observed  # which sets the number of events

    def expected(self, point: Array) -> Data:
        self._require_sizes()
        with session():
            return sampling.asimov(self._likelihood, point)

    def generate(self, point: Array, seed: int) -> Data:
        self._require_sizes()
        with session(), seeded(seed):
            return next(sampling.toys(self._likelihood, point, np.random.default_rng(seed)))

    def frame(self, data: Data) -> Any:
        return frame_of(self._likelihood.structure, data)

    def toys(self, test: Test, point: Array, size: int, seed: int, *, hybrid: bool = False) -> Toys:
        raise NotImplementedError

    def marginal(self, name: str, profile: list[Minimum]) -> Array:
        raise NotImplementedError

    def chain(self, name: str, bounds: tuple[float, float], best: Minimum, size: int, seed: int) -> Array:
        raise NotImplementedError
