"""Credible intervals by BayesianCalculator, over ranges that follow the likelihood.

Its answer depends on the stored ranges, even on parts of them that hold no probability.
"""

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rooflow._root import as_set, data_member, root
from rooflow._types import Array, RootObject
from rooflow.converters.result_fields import confidence_level, posterior_fields
from rooflow.converters.result_frames import interval_rows
from rooflow.engines.calculators import NoAnswer, Recalculator
from rooflow.engines.densities.minuit import Callback
from rooflow.engines.protocol import Engine
from rooflow.engines.roostats.stock_model import StockModel, first_steps
from rooflow.results import Limit, Posterior

_CALLS = {2: 3000, 3: 12_000, 4: 60_000}  # of the adaptive integrator, by the number of nuisances
_TAIL = 13.0  # the rise of the profile NLL at which a range ends
_FAINT = 1e-5  # the probability that the POI's range leaves out at each end
_SCAN_POINTS = {0: 4096, 1: 256}  # and else the least
_LEAST_POINTS = 128
_FOR_SHORTEST = 4  # times the points, since that interval ends on them


class Credible(NamedTuple):
    """A calculator's interval; its row, as converted; its posterior; and the errors of the edges."""

    interval: RootObject
    row: dict[str, Any]
    posterior: Posterior
    errors: list[Any]


class BayesianIntervals(Recalculator):
    """``posterior`` is Newton's, and ``prior`` a density of the POI, or None for a flat one."""

    name = "BayesianCalculator"

    def __init__(
        self,
        stock: StockModel,
        newton: Engine,
        posterior: Posterior,
        best: Array,
        prior: Callable[[Array], Array] | None,
    ) -> None:
        self._stock, self._newton, self._poi, self._first, self._density = (
            stock,
            newton,
            posterior.poi,
            posterior,
            prior,
        )
        self._best, self._steps = best, first_steps(newton, best)
        poi = newton.parameters[newton.position(self._poi)]
        self._floor, self._ceiling = max(poi.lower, 0.0), poi.upper
        self._nuisances = [p for p in newton.parameters if not p.fixed and p.name != self._poi]

    @cached_property
    def live(self) -> RootObject:
        stock = self._stock
        with stock.running():
            if len(stock.roles["ConditionalObservables"]):
                stock.obstacle = stock.obstacle or "fails on conditional observables"
            stock.plug_in(self._newton, self._best)
            self._move(self._first)
            made = self._made(stock.config("posterior", {self._poi: stock.variables[self._poi].getVal()}))
            self._ask(made, 0.95, 0.0)
            return stock.own(made)

    def _made(self, config: RootObject) -> RootObject:
        made = root().RooStats.BayesianCalculator(self._stock.data, config)
        made.SetPriorPdf(self._prior())
        made.SetNumIters(_CALLS.get(len(self._nuisances), 0))
        return made

    def _prior(self) -> RootObject:
        keep, poi, density = self._stock.keep, self._stock.variables[self._poi], self._density
        if density is None:
            return keep.node("RooUniform", "prior", as_set([poi]))
        callback = Callback(lambda value: density(value)[0], 1)
        self._stock.callbacks.append(callback)
        return keep.node("RooFunctorPdfBinding", "prior", callback.function, [poi])

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {
            p.name: (self._end(p.name, -1, p.lower), self._end(p.name, +1, p.upper)) for p in self._nuisances
        }

    def _end(self, name: str, side: int, bound: float) -> float:
        """Where the profile of a nuisance parameter has died away."""
        newton, place = self._newton, self._newton.position(name)
        least, start = newton.nll(newton.observed, self._best[None])[0], self._best
        for errors in 2 * 1.15 ** np.arange(100):
            value = float(self._best[place] + side * errors * self._steps[place])
            if side * value >= side * bound:
                return bound
            start, nll, _ = newton.fit(newton.observed, fixed={name: value}, start=start)
            if nll > least + _TAIL:
                return value
        raise NoAnswer(f"needs a finite range of {name!r}")

    def _poi_range(self, posterior: Posterior) -> tuple[float, float]:
        lower, upper = posterior.quantile([_FAINT, 1 - _FAINT]).tolist()
        is_near_floor = lower - self._floor < 0.02 * (upper - lower) and self._density is None
        lower = self._floor if is_near_floor else lower
        # With these few digits, the scan reaches the ends without rounding past them.
        unit = 2.0 ** (np.floor(np.log2(upper - lower)) - 24)
        return np.ceil(lower / unit) * unit, np.floor(upper / unit) * unit

    def _move(self, posterior: Posterior) -> None:
        self._stock.move(self._best, self._steps, self._ranges | {self._poi: self._poi_range(posterior)})

    def _ask(self, calculator: RootObject, cl: float, left_tail: float | None) -> None:
        """For the interval with this share of the rest on its left, or for the shortest one."""
        if self._stock.is_new("cl", cl):
            calculator.SetConfidenceLevel(cl)
        if self._stock.is_new("tail", [left_tail]):
            calculator.SetLeftSideTailFraction(-1.0 if left_tail is None else left_tail)
        self._refine(calculator, left_tail is None)

    def _refine(self, calculator: RootObject, is_shortest: bool) -> None:
        # Without a scan, it gives quantiles of the POI's range.
        if self._stock.is_new("scan", is_shortest):
            points = _SCAN_POINTS.get(len(self._nuisances), _LEAST_POINTS)
            calculator.SetScanOfPosterior(points * (_FOR_SHORTEST if is_shortest else 1))

    def _credible(self, given: Mapping[str, Any], is_shortest: bool) -> Credible:
        calculator = self.live
        # It would keep its scan of the last question's range, or crash on making a finer one.
        calculator.SetData(self._stock.data)
        data_member(calculator, "fApproxPosterior", ctypes.c_void_p).value = None
        interval, curve = self._stock.own(calculator.GetInterval()), calculator.GetPosteriorHistogram()
        if not curve:
            raise NoAnswer("gave no posterior")
        table = replace(given["posterior"], **posterior_fields(curve))
        step = curve.GetBinWidth(1) if is_shortest else None
        return Credible(interval, interval_rows(interval)[self._poi], table, [step, step])

    def redo(self, result: Any, **given: Any) -> Any:
        """``given`` has Newton's ``posterior``, the POI's ``floor``, and whether to be ``shortest``."""
        if given["posterior"].ridges:
            raise NoAnswer("is not made for a posterior with several peaks")
        left_tail = 0.0 if isinstance(result, Limit) else None if given["shortest"] else 0.5
        with self._stock.running():
            calculator, self._floor = self.live, given["floor"]
            self._move(given["posterior"])
            self._ask(calculator, getattr(result, "cl", 0.68), left_tail)
            interval, row, posterior, errors = self._credible(given, left_tail is None)
        origin = self._stock.origin(self.name, interval)
        if isinstance(result, Posterior):
            return replace(posterior, **origin)
        origin |= {"cl": confidence_level(row["cl"], result.cl), "notes": given["notes"](posterior)}
        if isinstance(result, Limit):
            return replace(result, observed=row["upper"], observed_error=errors[0], **origin)
        edges = {"lower": row["lower"], "upper": row["upper"], "pieces": ((row["lower"], row["upper"]),)}
        return replace(
            result, **edges, best=posterior.mode, lower_error=errors[0], upper_error=errors[1], **origin
        )
