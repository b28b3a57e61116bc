"""ToyMCSampler and ProfileLikelihoodTestStat, with rooflow's parts where the stock ones are wrong."""

import weakref
from collections.abc import Callable, Mapping
from functools import cache
from math import inf, isfinite, nan
from typing import Any

import numpy as np

from rooflow._root import as_set, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import set_anywhere
from rooflow.converters.result_fields import toy_values
from rooflow.engines.densities.engine import DensityEngine
from rooflow.engines.densities.guards import Guard
from rooflow.engines.protocol import Test
from rooflow.engines.roostats.repairs import BINNED_TAG, tag_binned
from rooflow.engines.roostats.stock_model import StockModel
from rooflow.workspace.datasets.roofit_generator import require_reachable
from rooflow.workspace.rows import Rows

USUAL_TOYS = 1000  # of a calculator that its user runs
_TOLERANCE = 1e-3  # the stock one leaves 2e-3 in the statistic
_FAILED = -1.0  # the stock statistic, where a fit failed
_REACH = 1000  # of the POI, in errors


@cache
def _classes() -> tuple[Any, Any]:
    class Statistic(root().RooStats.ProfileLikelihoodTestStat):  # type: ignore[misc]
        """-2 ln lambda, which is twice the stock statistic, unless rooflow has given it an ``evaluate``."""

        evaluate: Callable[[RootObject, RootObject], float] | None = None

        def Evaluate(self, data: RootObject, pois: RootObject) -> Any:
            return (
                self.evaluate(data, pois)
                if self.evaluate
                else 2 * self.EvaluateProfileLikelihood(0, data, pois)
            )

    class Sampler(root().RooStats.ToyMCSampler):  # type: ignore[misc]
        """The stock sampler, unless rooflow has given it a ``supply`` of its own batches."""

        supply: Callable[[], RootObject] | None = None

        def GetSamplingDistributions(self, point: RootObject) -> RootObject:
            return self.supply() if self.supply else self.GetSamplingDistributionsSingleWorker(point)

    return Statistic, Sampler


class ToySampler:
    """Unless they are ``is_stock``, Newton evaluates the statistic. It also redoes the fits that fail."""

    def __init__(self, stock: StockModel, newton: DensityEngine, steps: Array, *, is_stock: bool) -> None:
        self._stock, self._newton, self._steps, self.is_stock = stock, weakref.proxy(newton), steps, is_stock
        statistic_class, sampler_class = _classes()
        self.statistic = stock.keep(statistic_class(stock.pdf))
        self.statistic.SetTolerance(_TOLERANCE)
        self.statistic.SetGlobalObservables(stock.roles["GlobalObservables"])
        self.sampler = stock.keep(sampler_class(self.statistic, USUAL_TOYS))
        if is_stock:
            tag_binned(stock.model.workspace, newton)
            self.sampler.SetGenerateBinnedTag(BINNED_TAG)
        if stock.data and not stock.pdf.canBeExtended():
            self.sampler.SetNEventsPerToy(round(stock.data.sumEntries()))
        self.guard = Guard()
        stock.callbacks.append(self.guard)

    def aim(self, test: Test, point: Array) -> None:
        """Move to a point, and set the statistic for a test."""
        stock, bounds = self._stock, {}
        if test.statistic not in ("ratio", "custom"):
            place, (lower, upper) = self._newton.position(test.poi), test.poi_bounds
            reach = 10 * abs(test.null[test.poi]) + _REACH * self._steps[place]
            bounds = {test.poi: (max(lower, point[place] - reach), min(upper, point[place] + reach))}
            if stock.is_new("statistic", test.statistic):
                self.statistic.SetOneSided(test.statistic == "exclusion")
                if test.statistic == "discovery":
                    self.statistic.SetOneSidedDiscovery(True)
        stock.move(point, self._steps, bounds)
        for name in test.null.keys() & stock.variables.keys():  # which may lie on a bound
            set_anywhere(stock.variables[name], point[self._newton.position(name)])
        self.statistic.evaluate = self.guard.guarded(
            lambda data, pois: self._evaluate(test, point, data, pois), nan
        )

    def release(self) -> None:
        """Leave the parts to whoever holds the calculator."""
        self.statistic.evaluate = self.sampler.supply = None

    def _evaluate(self, test: Test, point: Array, data: RootObject, pois: RootObject) -> float:
        if self.is_stock and test.statistic == "ratio":
            null, alternative = (
                self._least(data, hypothesis) for hypothesis in (test.null, test.alternative)
            )
            if isfinite(null - alternative):
                return null - alternative
        elif self.is_stock and test.function is None:
            half = self._stock_statistic(0, data, pois)
            if -0.01 < half < inf:
                return max(2 * half, 0.0)
        return self._newton.statistic(self._as_read(data), test, point)

    def _stock_statistic(self, kind: int, data: RootObject, pois: RootObject) -> float:
        try:
            return float(self.statistic.EvaluateProfileLikelihood(kind, data, pois))
        except root().std.runtime_error as error:
            if "same-structured" not in str(error):
                raise
        # It was reusing the NLL of other data, and toys can have other columns than the observed ones.
        self.statistic.SetAlwaysReuseNLL(False)
        try:
            return float(self.statistic.EvaluateProfileLikelihood(kind, data, pois))
        finally:
            self.statistic.SetAlwaysReuseNLL(True)

    def _least(self, data: RootObject, hypothesis: Mapping[str, float]) -> float:
        before = owned((live := as_set(self._stock.variables.values())).snapshot())
        nll = self._stock_statistic(2, data, self._held(hypothesis))
        live.assign(before)
        return nan if nll == _FAILED else float(nll)

    def _as_read(self, data: RootObject) -> Any:
        """The data or a toy, with the present global observables, as Newton takes them."""
        if root().addressof(data) == root().addressof(self._stock.data):
            return self._newton.observed
        likelihood = self._newton.likelihood
        as_set(likelihood.factors.measured).assignValueOnly(self._stock.roles["GlobalObservables"])
        likelihood.measured.read()
        return likelihood.factors.read(Rows(data, likelihood.factors.category))

    def batch(self, test: Test, point: Array, size: int) -> Array:
        """The statistic of stock toys, NaN where it has no value."""
        stock, sampler = self._stock, self.sampler
        self.aim(test, point)
        observables, null = stock.model.config.GetObservables(), self._held(test.null)
        require_reachable(stock.pdf, observables)
        sampler.SetPdf(stock.pdf)
        sampler.SetObservables(observables)
        sampler.SetGlobalObservables(stock.roles["GlobalObservables"])
        sampler.SetParametersForTestStat(null)
        usual = sampler.GetNToys()
        sampler.SetNToys(size)
        try:
            found = toy_values(owned(sampler.GetSamplingDistributionsSingleWorker(as_set([]))))
        finally:
            sampler.SetNToys(usual)
            self.statistic.evaluate = None
        return np.append(found, np.full(size - len(found), nan))

    def _held(self, hypothesis: Mapping[str, float]) -> RootObject:
        """Copies of some variables, at these values."""
        held = owned(as_set(self._stock.variables[name] for name in hypothesis).snapshot())
        for variable, value in zip(held, hypothesis.values(), strict=True):
            set_anywhere(variable, value)
        return held
