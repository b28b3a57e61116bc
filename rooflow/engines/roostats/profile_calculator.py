"""Intervals and scans by ProfileLikelihoodCalculator."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.converters.result_fields import confidence_level
from rooflow.converters.result_frames import interval_rows
from rooflow.engines.calculators import NoAnswer, Recalculator
from rooflow.engines.protocol import Engine
from rooflow.engines.roostats.stock_model import StockModel, first_steps
from rooflow.results import Interval, Limit, ProfileScan

_ONE_SIGMA = 0.682689492137086
_REACH = 200  # in errors; it fails on infinite ranges


class ProfileIntervals(Recalculator):
    """``best`` is Newton's fit."""

    name = "ProfileLikelihoodCalculator"

    def __init__(self, stock: StockModel, newton: Engine, poi: str, best: Array) -> None:
        self._stock, self._newton, self._poi = stock, newton, poi
        self._best, self._steps = best, first_steps(newton, best)

    @cached_property
    def live(self) -> RootObject:
        stock, parameter = self._stock, self._newton.parameters[self._newton.position(self._poi)]
        with stock.running():
            stock.plug_in(self._newton, self._best)
            self._move({})
            config = stock.config("profile", {self._poi: min(max(0.0, parameter.lower), parameter.upper)})
            made = root().RooStats.ProfileLikelihoodCalculator(stock.data, config)
            made.SetConfidenceLevel(_ONE_SIGMA)
            stock.is_new("cl", _ONE_SIGMA)
            stock.is_new("parameters", [self._poi])
            return stock.own(made)

    def _move(self, wanted: dict[str, Any]) -> None:
        """To the best fit, with ranges that hold some values with room to spare."""
        reaches = _REACH * self._steps
        for name, values in wanted.items():
            place = self._newton.position(name)
            reaches[place] = max(
                reaches[place] / 10, 10 * np.abs(np.subtract(values, self._best[place])).max()
            )
        self._stock.move(self._best, self._steps, self._stock.box(self._best, reaches))

    def _interval(self, wanted: dict[str, Any], cl: float) -> RootObject:
        stock, calculator = self._stock, self.live
        self._move(wanted)
        if stock.is_new("cl", cl):
            calculator.SetConfidenceLevel(cl)
        if stock.is_new("parameters", list(wanted)):
            calculator.SetParameters(as_set(stock.variables[name] for name in wanted))
        return stock.own(calculator.GetInterval())

    def redo(self, result: Any, **given: Any) -> Any:
        with self._stock.running():
            match result:
                case Interval():
                    return self._two_sided(result)
                case Limit():
                    interval = self._interval({self._poi: result.observed}, 2 * result.cl - 1)
                    row, origin = interval_rows(interval)[self._poi], self._stock.origin(self.name, interval)
                    return replace(
                        result,
                        observed=row["upper"],
                        cl=confidence_level((1 + row["cl"]) / 2, result.cl),
                        **origin,
                    )
                case _:
                    return self._scan(result)

    def _two_sided(self, result: Interval) -> Interval:
        if len(result.pieces) > 1:
            raise NoAnswer("knows no intervals with gaps")
        interval = self._interval({self._poi: result.pieces[0]}, result.cl)
        row = interval_rows(interval)[self._poi]
        lower, upper = (
            0.0
            if row[f"{side}_at_bound"] and abs(row[side]) < 1e-6 * (row["upper"] - row["lower"])
            else row[side]
            for side in ("lower", "upper")
        )
        best = interval.GetBestFitParameters().first().getVal()
        return replace(
            result,
            cl=confidence_level(row["cl"], result.cl),
            lower=lower,
            upper=upper,
            best=0.0 if result.best == 0 and abs(best) < 1e-3 * (upper - lower) else best,
            pieces=((lower, upper),),
            **self._stock.origin(self.name, interval),
        )

    def _scan(self, result: ProfileScan) -> ProfileScan:
        stock, statistic = self._stock, result.statistic.copy()
        if any(self._newton.parameters[self._newton.position(name)].fixed for name in result.axes):
            raise NoAnswer("scans only parameters that float")
        interval = self._interval(result.axes, _ONE_SIGMA)
        profile = interval.GetLikelihoodRatio()
        profile.getVal()
        profile.minimizer().setEps(1e-3)
        for index in zip(*np.isfinite(statistic).nonzero(), strict=True):
            for (name, axis), place in zip(result.axes.items(), index, strict=True):
                stock.variables[name].setVal(axis[place])
            statistic[index] = max(2 * profile.getVal(), 0.0)
        return replace(result, statistic=statistic, **stock.origin(self.name, interval))
