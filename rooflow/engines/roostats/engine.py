"""The engine protocol on RooMinimizer and RooStats' calculators."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal

import numpy as np

from rooflow._types import Array, RootObject
from rooflow.engines.densities.curvature import spread_at
from rooflow.engines.densities.descent import sigmas_alone
from rooflow.engines.densities.engine import DensityEngine
from rooflow.engines.densities.factors import Data
from rooflow.engines.densities.guards import outlive, session
from rooflow.engines.protocol import Asymptotics, Bounds, Minimum, Test
from rooflow.engines.roostats import (
    asymptotic_calculator,
    bayesian_calculator,
    frequentist_calculator,
    mcmc_calculator,
    profile_calculator,
)
from rooflow.engines.roostats.scratch_model import ScratchModel, stock_obstacle
from rooflow.errors import ModelError
from rooflow.workspace.datasets.roofit_generator import seeded

_MAX_DELTA_NLL = 25.0  # beyond it, a confidence level rounds to 1
_BAYESIAN_SIGMAS = 8


class RooStatsEngine(DensityEngine):
    """Drives RooMinimizer and RooStats' calculators. Newton steps check and finish what they find."""

    name = "roostats"
    has_calculators = True
    _last_conditional: tuple[Mapping[str, float] | None, Array] = (None, np.zeros(0))

    @cached_property
    def _sigmas(self) -> Array:
        """First guesses, found once so that no fit depends on those before it."""
        stored, region = self.point({}), self._region((), {})
        guesses = np.where(stored == 0, 1.0, 0.1 * np.abs(stored))
        if self.likelihood.factors.observed is not None:
            objective = self._objective(self.observed)
            if objective(stored) < np.inf:
                guesses[region.free] = sigmas_alone(objective, stored, region)
        return guesses

    @cached_property
    def _scratch(self) -> ScratchModel:
        return ScratchModel(self.likelihood)

    def _is_stock(self, data: Data) -> bool:
        """Whether RooFit makes the same likelihood of the workspace."""
        return data is self.likelihood.factors.observed and not (
            self.blind or stock_obstacle(self.likelihood)
        )

    def _fit(
        self, data: Data, fixed: Mapping[str, float] | None, bounds: Bounds | None, start: Array | None
    ) -> Minimum:
        checked = super()._fit(data, fixed, bounds, start)
        if start is not None or not self._is_stock(data):
            return checked
        with session():
            held = {name: (value, value) for name, value in (fixed or {}).items()}
            self._scratch.set(self.point(fixed or {}), self._sigmas, {**(bounds or {}), **held})
            found = super()._fit(data, fixed, bounds, self._scratch.minimum())
        is_confirmed = found.converged and (found.nll < checked.nll + 1e-6 or not checked.converged)
        return found if is_confirmed and not self.nonlinear(fixed or ()) else checked

    def _toy_values(
        self, test: Test, point: Array, size: int, rng: np.random.Generator, *, hybrid: bool
    ) -> Array:
        unbounded = dict.fromkeys([p.name for p in self.parameters if not p.fixed], (-np.inf, np.inf))
        self._scratch.set(point, self._sigmas, unbounded)
        statistics = self._statistics(test, point, rng, hybrid=hybrid)
        return frequentist_calculator.toy_statistics(self._scratch, test, size, statistics)

    def asymptotic(self, test: Test, fitted: Asymptotics, start: Array, *, prefit: bool) -> Asymptotics:
        if self.blind:  # the calculator would take blind channels for empty
            return fitted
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
        if self._is_stock(data) and 0 < sigma < np.inf and delta_nll < _MAX_DELTA_NLL:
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

    def marginal(self, name: str, profile: list[Minimum]) -> Array:
        region, poi = self._region([name], {}), self.position(name)
        with session():
            objective = self._posterior(min(profile, key=lambda fit: fit.nll))
            return np.array(
                [bayesian_calculator.log_marginal(objective, fit, poi, region) for fit in profile]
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
            return mcmc_calculator.sample(self._posterior(best), best, poi, region, size, seed)

    def calculator(
        self, kind: Literal["asymptotic", "frequentist", "profile", "bayesian"], poi: str | None = None
    ) -> RootObject:
        """A new calculator on its own copy of the workspace, for ``poi`` or else the first POI.

        The tests are set up to exclude the stored signal, the profile interval is at 68.27%, and the
        Bayesian one is an upper limit at 95%.
        """
        if self.blind:
            raise ModelError(
                "a RooStats calculator would take blind channels for empty; use the runner's methods"
            )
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
                reaches = np.zeros(len(best.values))
                reaches[region.free] = (
                    np.diag(spread_at(self._objective(self.observed), best.values, region)) ** 0.5
                )
                reaches *= _BAYESIAN_SIGMAS if kind == "bayesian" else 100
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
