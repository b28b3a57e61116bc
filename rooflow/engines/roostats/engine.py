"""The engine protocol on a RooWorkspace."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain as chained
from typing import Any, Literal

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.engines.excursions import Effort, explore, true_minima
from rooflow.engines.predictions import DEFAULT_BINS, Distribution, Predictor, Priors
from rooflow.engines.protocol import Asymptotics, Bounds, Engine, Minimum, Test, Toys
from rooflow.engines.residuals import Block
from rooflow.engines.roostats import (
    asymptotic_calculator,
    bayesian_calculator,
    frequentist_calculator,
    mcmc_calculator,
    profile_calculator,
    regions,
    sampling,
)
from rooflow.engines.roostats.blocks import blocks
from rooflow.engines.roostats.channels import UnbinnedChannel
from rooflow.engines.roostats.condensing import condensed, polished
from rooflow.engines.roostats.constraint_peaks import with_other_constraints
from rooflow.engines.roostats.curvature import for_weights, inverse_hessian, positive_covariance
from rooflow.engines.roostats.factors import Data
from rooflow.engines.roostats.fitter import Region, descend, other_starts, survey
from rooflow.engines.roostats.frames import frame_of
from rooflow.engines.roostats.guards import outlive, session
from rooflow.engines.roostats.landscape import MinuitLandscape, bending_the_yields
from rooflow.engines.roostats.likelihood import Likelihood, Objective
from rooflow.engines.roostats.marginals import Marginal, real_axes
from rooflow.engines.roostats.mirrors import deepest, pull_parameters
from rooflow.engines.roostats.scratch_model import ScratchModel, stock_obstacle
from rooflow.engines.roostats.valleys import bottom
from rooflow.errors import ModelError
from rooflow.workspace.datasets.generation import seeded
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.root_model import RootModel

_SAME_LIKELIHOOD = 0.05  # the most by which condensing may change the NLL, if its Hessian is to stand
_MAX_DELTA_NLL = 25.0  # beyond it, a confidence level rounds to 1
_BAYESIAN_SIGMAS = 8
_EXCURSIONS = Effort(2, 2)  # each start costs runs of Migrad


class RooStatsEngine(Engine):
    """Fits with RooMinimizer and drives RooStats' calculators, on its own copy of a workspace."""

    name = "roostats"
    has_calculators = True

    def __init__(self, model: RootModel, blind: bool = False) -> None:
        self.blind = blind
        with session():
            self.likelihood = Likelihood(model)
            # The likelihood's own copy is taken apart, so an intact one is kept for other processes.
            self._source = checked_copy(model)
            self._measured = self.likelihood.measured.read()
            self._pulls = pull_parameters(self.likelihood)
        self.parameters, self.pois = self.likelihood.parameters, model.pois
        self._objective, self._rough_objective = Objective(self.likelihood), Objective(self.likelihood)
        self._last_condensed: tuple[Data | None, Data | None] = (None, None)
        self._last_conditional: tuple[Mapping[str, float] | None, Array] = (None, np.zeros(0))
        self._remembering = frequentist_calculator.Remembering()
        self._nonlinear: dict[frozenset[str], list[int]] = {}
        observed = self.likelihood.factors.observed
        self.weighted = observed is not None and any(e.variances is not None for e in observed.events)

    def __reduce__(self) -> tuple[Any, ...]:
        return RooStatsEngine, (self._source, self.blind)

    @property
    def observed(self) -> Data:
        if self.likelihood.factors.observed is None:
            raise ModelError("the model has no data; give it some with with_data")
        return self.likelihood.factors.observed

    def _region(self, fixed: Mapping[str, float], bounds: Bounds) -> Region:
        lower, upper = (np.array([getattr(p, side) for p in self.parameters]) for side in ("lower", "upper"))
        for name, ends in bounds.items():
            lower[self.position(name)], upper[self.position(name)] = ends
        floats = np.array([not parameter.fixed for parameter in self.parameters], bool)
        floats[[self.position(name) for name in bounds]] = True
        floats[[self.position(name) for name in fixed]] = False
        lower, upper = np.where(floats, lower, -np.inf), np.where(floats, upper, np.inf)
        return Region(np.flatnonzero(floats & (lower < upper)), lower, upper)

    def _use(self, data: Data) -> Objective:
        """The quickest objective for the data: that of their condensed form, if they have one."""
        if data is not self._last_condensed[0]:
            allowed = [
                isinstance(channel, UnbinnedChannel) and not any(o.isCategory() for o in channel.observables)
                for channel in self.likelihood.factors.channels
            ]
            self._last_condensed = data, condensed(data, allowed)
        small = self._last_condensed[1]
        objective = self._objective if small is None else self._rough_objective
        objective.use(data if small is None else small)
        return objective

    @cached_property
    def _sigmas(self) -> Array:
        """First guesses, found once so that no fit depends on those before it."""
        stored, errors = self.point({}), self.likelihood.errors
        guesses = np.where(errors > 0, errors, np.where(stored == 0, 1.0, 0.1 * np.abs(stored)))
        if self.likelihood.factors.observed is None:
            return guesses
        objective = self._use(self.observed)
        if (nll := objective(stored)) == np.inf:
            return guesses
        found = survey(objective, stored, nll, self._region({}, {}), guesses).sigmas
        return np.where(np.isfinite(found), found, guesses)

    def _searched(self, fixed: Iterable[str]) -> list[int]:
        if (held := frozenset(fixed)) not in self._nonlinear:
            region = self._region(dict.fromkeys(held, 0.0), {})
            with session():
                found = bending_the_yields(self.likelihood, self.point({}), region)
            self._nonlinear[held] = sorted(found, key=lambda p: self.parameters[p].name not in self.pois)
        return self._nonlinear[held]

    def nonlinear(self, fixed: Iterable[str] = ()) -> list[str]:
        return [self.parameters[position].name for position in self._searched(fixed)]

    def _landscape(self, objective: Objective, region: Region) -> MinuitLandscape:
        return MinuitLandscape(objective, region, self.point({}), self._sigmas, self._pulls)

    def minima(
        self,
        data: Data,
        best: Minimum,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
    ) -> list[Minimum]:
        if not (positions := self._searched(fixed or ())):
            return [best]
        with session():
            landscape = self._landscape(self._objective_on(data), self._region(fixed or {}, bounds or {}))
            met = explore(landscape, landscape.ends([best]), positions, _EXCURSIONS)[1]
            return true_minima(landscape, met, positions)

    def _fit(
        self, data: Data, fixed: Mapping[str, float] | None, bounds: Bounds | None, start: Array | None
    ) -> Minimum:
        region, stored = self._region(fixed or {}, bounds or {}), self.point(fixed or {})
        first = stored.copy()
        if start is not None:
            first[region.free] = start[region.free]
        first = np.clip(first, region.lower, region.upper)
        positions = self._searched(fixed or ())
        with session():
            sigmas, objective = self._sigmas, self._use(data)
            starts = chained([first], other_starts(first, stored, region))
            valid = next((point for point in starts if objective(point) < np.inf), None)
            if valid is None:
                return Minimum(first, np.inf, self.likelihood.impossible(data, first))
            best = deepest(objective, bottom(objective, valid, region, sigmas), region, sigmas, self._pulls)
            if positions:
                landscape = self._landscape(objective, region)
                best = explore(landscape, landscape.ends([best]), positions, _EXCURSIONS)[0].as_minima()[0]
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
        if not all(channel.extended for channel in self.likelihood.factors.channels):
            _ = self.observed  # which sets the number of events

    def expected(self, point: Array) -> Data:
        self._require_sizes()
        with session():
            return sampling.asimov(self.likelihood, point)

    def generate(self, point: Array, seed: int) -> Data:
        self._require_sizes()
        with session(), seeded(seed):
            return next(sampling.toys(self.likelihood, point, np.random.default_rng(seed)))

    def frame(self, data: Data) -> Any:
        return frame_of(self.likelihood.factors, data)

    def expected_counts(self, point: Array) -> Array | None:
        with session():
            means = self.likelihood.means(point)
        return np.maximum(means, 0.0) if len(means) else None

    def predictor(self, bins: int = DEFAULT_BINS) -> Predictor:
        return regions.predictor(self.likelihood, self.point({}), bins)

    def distributions(self) -> list[Distribution]:
        pairs = zip(self.likelihood.factors.channels, self.observed.events, strict=True)
        return [Marginal(self.likelihood, c, events, axis) for c, events in pairs for axis in real_axes(c)]

    def terms(self, data: Data, point: Array, floating: frozenset[str]) -> list[Block]:
        return blocks(self.likelihood, data, point, floating)

    @cached_property
    def priors(self) -> Priors:
        with session():
            return with_other_constraints(self.likelihood, self._measured, super().priors)

    @cached_property
    def _scratch(self) -> ScratchModel:
        return ScratchModel(self.likelihood)

    def toys(self, test: Test, point: Array, size: int, seed: int, *, hybrid: bool = False) -> Toys:
        observed, rng = self.observed, np.random.default_rng(seed)
        statistic: Callable[[Data], float] = partial(self.statistic, test=test, start=point)
        if test.function is None:
            statistic = self._remembering.wrapped((test, point.tobytes()), statistic)

        def values_at(truth: Array) -> Iterator[float]:
            if hybrid:
                held = {self.position(name) for name in (*test.null, *test.alternative)}
                return map(statistic, sampling.hybrid_toys(self.likelihood, observed, truth, held, rng))
            return map(statistic, sampling.toys(self.likelihood, truth, rng))

        with session(), seeded(seed):
            unbounded = dict.fromkeys([p.name for p in self.parameters if not p.fixed], (-np.inf, np.inf))
            self._scratch.set(point, self._sigmas, unbounded)
            found = frequentist_calculator.toy_statistics(
                self._scratch, test, size, statistic(observed), values_at
            )
        return found if test.function else found._replace(stops=frozenset(self._remembering.stops))

    def asymptotic(self, test: Test, fitted: Asymptotics, start: Array, *, prefit: bool) -> Asymptotics:
        # The calculator's own fit for the Asimov data is loose, so it is given ours as nominal values.
        truth = self.point(test.alternative) if prefit else self._conditional(test.alternative, start)
        with session():
            if reason := asymptotic_calculator.obstacle(self.likelihood, fitted, truth):
                return asymptotic_calculator.from_fits(fitted, reason)
            self._set_scratch(
                self._scratch, self.point({test.poi: start[self.position(test.poi)]}, truth), test
            )
            return asymptotic_calculator.calculated(self._scratch, test, fitted)

    def _conditional(self, fixed: Mapping[str, float], start: Array) -> Array:
        if self._last_conditional[0] != fixed:
            self._last_conditional = dict(fixed), self.fit(self.observed, fixed=fixed, start=start).values
        return self._last_conditional[1]

    def _set_scratch(self, scratch: ScratchModel, start: Array, test: Test) -> None:
        """Give the POI a range of the test's own size, and start inside it."""
        position = self.position(test.poi)
        sigma, (lower, upper) = self._sigmas[position], test.poi_bounds
        largest = max(start[position], *test.null.values(), *test.alternative.values())
        upper = min(upper, 10 * largest + 100 * sigma)
        inside = max(start[position], lower + min(sigma, upper - lower) / 10)
        scratch.set(self.point({test.poi: inside}, start), self._sigmas, {test.poi: (lower, upper)})

    def crossings(
        self, data: Data, name: str, delta_nll: float, best: Minimum, sigma: float
    ) -> tuple[float | None, float | None]:
        found = None
        is_stock = data is self.likelihood.factors.observed and not stock_obstacle(self.likelihood)
        if is_stock and 0 < sigma < np.inf and delta_nll < _MAX_DELTA_NLL:
            with session():
                reach = 20 * sigma * max(np.sqrt(2 * delta_nll), 1)
                reaches = self.point({name: reach}, 200 * self._sigmas)  # it fails on infinite ranges
                self._scratch.set(best.values, self._sigmas, self._box(best.values, reaches))
                found = profile_calculator.edges(self._scratch, name, delta_nll)
        return found or super().crossings(data, name, delta_nll, best, sigma)

    def _box(self, point: Array, reaches: Array) -> Bounds:
        """Finite ranges for the floating parameters, whose ends a scan reaches without rounding."""
        free, lower, upper = self._region({}, {})
        unit = 2.0 ** np.floor(np.log2(np.where(reaches > 0, reaches, 1.0) / 8))
        lower = np.maximum(lower, np.floor((point - reaches) / unit) * unit)
        upper = np.minimum(upper, np.ceil((point + reaches) / unit) * unit)
        return {self.parameters[index].name: (lower[index], upper[index]) for index in free}

    def _objective_on(self, data: Data) -> Objective:
        _ = self._sigmas  # whose first use changes the objective's data
        self._objective.use(data)
        return self._objective

    def marginal(self, name: str, profile: list[Minimum]) -> Array:
        region, poi = self._region({name: 0.0}, {}), self.position(name)
        with session():
            objective = self._objective_on(self.observed)
            return np.array(
                [
                    bayesian_calculator.log_marginal(objective, fit, poi, region, self._sigmas)
                    for fit in profile
                ]
            )

    def chain(
        self, name: str, bounds: tuple[float, float], modes: list[Minimum], size: int, seed: int
    ) -> Array:
        best, *others = modes
        if others:
            raise ModelError(
                "the likelihood has several minima, and MCMCCalculator's chains would stay in one; use the "
                "Newton engine, or keep the parameters to one of them with with_range"
            )
        region, poi = self._region({}, {name: bounds}), self.position(name)
        with session(), seeded(seed):
            return mcmc_calculator.sample(
                self._objective_on(self.observed), best, poi, region, self._sigmas, size, seed
            )

    def calculator(
        self, kind: Literal["asymptotic", "frequentist", "profile", "bayesian"], poi: str | None = None
    ) -> RootObject:
        """A new calculator on its own copy of the workspace, for ``poi`` or else the first POI.

        The tests are set up to exclude the stored signal, the profile interval is at 68.27%, and the
        Bayesian one is an upper limit at 95%.
        """
        if poi is None and not self.pois:
            raise ModelError("the model has no parameter of interest; name one with poi=")
        name = poi or self.pois[0]
        parameter, best = self.parameters[self.position(name)], self.fit(self.observed)
        signal = parameter.value or min(1.0, parameter.upper)
        test = Test("exclusion", {name: signal}, {name: 0.0}, (0.0, parameter.upper))
        with session():
            scratch = ScratchModel(self.likelihood)
            if kind in ("asymptotic", "frequentist"):
                self._set_scratch(scratch, best.values, test)
            else:
                region = self._region({}, {})
                covariance = positive_covariance(
                    self._objective_on(self.observed), best.values, region, self._sigmas
                )
                reaches = (_BAYESIAN_SIGMAS if kind == "bayesian" else 100) * np.sqrt(np.diag(covariance))
                scratch.set(best.values, self._sigmas, self._box(best.values, reaches))
            match kind:
                case "asymptotic":
                    point = self.point(test.alternative, best.values)
                    if reason := asymptotic_calculator.obstacle(
                        self.likelihood, Asymptotics(0.0, 0.0), point
                    ):
                        raise ModelError(f"AsymptoticCalculator {reason}; use the runner's own methods")
                    made = asymptotic_calculator.configured(scratch, scratch.keep, test, nominal=False)
                case "frequentist":
                    made = frequentist_calculator.configured(scratch, test)
                case "profile":
                    made = profile_calculator.configured(
                        scratch, scratch.keep, name, max(0.0, parameter.lower), 0.5
                    )
                case _:
                    made = bayesian_calculator.configured(scratch, name)
        return outlive(made, scratch)
