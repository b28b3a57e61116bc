"""Tests by AsymptoticCalculator, and limits by HypoTestInverter on it."""

from ctypes import c_bool, c_int
from dataclasses import replace
from functools import cached_property
from math import inf, isfinite
from typing import Any

from rooflow._root import data_member, root
from rooflow._types import Array, RootObject
from rooflow.converters.result_fields import cls_fields, inverted_limits, significance_fields
from rooflow.engines.calculators import NoAnswer, Recalculator
from rooflow.engines.protocol import Engine
from rooflow.engines.roostats import inverter
from rooflow.engines.roostats.minimizer import minimised
from rooflow.engines.roostats.repairs import asimov_obstacle, bin_for_asimov
from rooflow.engines.roostats.stock_model import StockModel, first_steps
from rooflow.results import Band, CLs, CLsScan, Limit, Significance

_BRACKET = 0.004  # on each side of a limit; a straight line across it is off by 0.004%
_MOST_ROUNDS = 8
_UNSET = -1  # as the calculator starts; a discovery then has no q-tilde


class AsymptoticTests(Recalculator):
    """``best`` is Newton's fit, with the POI from zero upwards, and ``signal`` the value to test at first."""

    name = "AsymptoticCalculator"

    def __init__(
        self, stock: StockModel, newton: Engine, poi: str, best: Array, signal: float, *, prefit: bool
    ) -> None:
        self._stock, self._newton, self._poi, self._prefit = stock, newton, poi, prefit
        self._best, self._steps, self._signal = best, first_steps(newton, best), signal
        self._bound = newton.parameters[newton.position(poi)].upper
        self._truths: dict[float, Array] = {}

    @cached_property
    def live(self) -> RootObject:
        stock = self._stock
        with stock.running():
            if stock.obstacle:
                raise NoAnswer(stock.obstacle)
            bin_for_asimov(stock.model.workspace, self._newton)
            self._null, self._alternative = (stock.config(name, {self._poi: 0.0}) for name in ("null", "alt"))
            self._prepare(self._signal, 0.0, self._signal)
            # It takes the Asimov data at the present values, since its own fit for them is loose.
            made = root().RooStats.AsymptoticCalculator(stock.data, self._alternative, self._null, True)
            made.SetOneSided(True)
            made.SetQTilde(True)
            stock.is_new("alternative", 0.0)
            stock.is_new("discovery", False)
            return stock.own(made)

    def _truth(self, value: float) -> Array:
        """The parameters of the Asimov data."""
        if value not in self._truths:
            newton, held = self._newton, {self._poi: value}
            start = newton.point(held)
            if not self._prefit:
                start = newton.fit(newton.observed, fixed=held, start=self._best).values
            if reason := asimov_obstacle(newton, start):
                raise NoAnswer(reason)
            if not self._prefit:
                self._stock.move(start, self._steps, {self._poi: (value, value)})
                minimised(self._stock)
            self._truths[value] = start if self._prefit else self._stock.point()
        return self._truths[value]

    def _prepare(self, null: float, alternative: float, largest: float) -> None:
        """q-tilde needs the POI's bound at zero in the fits, and Minuit an upper one that is not far."""
        place = self._newton.position(self._poi)
        upper = min(self._bound, 10 * max(largest, self._best[place]) + 100 * self._steps[place])
        start = self._newton.point(
            {self._poi: max(self._best[place], self._steps[place] / 10)}, self._truth(alternative)
        )
        self._stock.move(start, self._steps, {self._poi: (0.0, upper)})
        self._stock.hypothesise(self._null, {self._poi: null})
        self._stock.hypothesise(self._alternative, {self._poi: alternative})

    def _ready(self, null: float, alternative: float, largest: float) -> RootObject:
        calculator, is_discovery = self.live, alternative > 0
        self._prepare(null, alternative, largest)
        if self._stock.is_new("alternative", alternative):
            calculator.SetAlternateModel(self._alternative)  # which has it make new Asimov data
        if self._stock.is_new("discovery", is_discovery):
            self._switch(calculator, is_discovery)
        return calculator

    def _switch(self, calculator: RootObject, is_discovery: bool) -> None:
        """Between q0 and the statistic for exclusion, whose settings a user may have changed at any time."""
        one_sided, discovery = (
            data_member(calculator, name, c_bool) for name in ("fOneSided", "fOneSidedDiscovery")
        )
        tilde = data_member(calculator, "fUseQTilde", c_int)
        if is_discovery:
            self._exclusion = one_sided.value, tilde.value
            one_sided.value, discovery.value, tilde.value = False, True, _UNSET
        else:
            one_sided.value = self._exclusion[0] if discovery.value else one_sided.value
            discovery.value, tilde.value = False, self._exclusion[1] if tilde.value == _UNSET else tilde.value

    def redo(self, result: Any, **given: Any) -> Any:
        with self._stock.running():
            match result:
                case Significance():
                    return self._significance(result)
                case CLs(value=0) | CLsScan(points=(CLs(value=0),)):
                    raise NoAnswer("is not needed where there is no signal")
                case CLs():
                    test = self._stock.own(self._ready(result.value, 0.0, result.value).GetHypoTest())
                    test.SetBackgroundAsAlt(True)  # or its CLs() is upside down
                    return replace(result, **_finite(cls_fields(test)), **self._stock.origin(self.name, test))
                case CLsScan():
                    values = [point.value for point in result.points if point.value]
                    made = inverter.inverter(
                        self._stock, self._ready(values[-1], 0.0, values[-1]), self._poi, 0.95, use_cls=True
                    )
                    return self._scan(result, inverter.scanned(self._stock, made, values))
                case _:
                    return self._limit(result)

    def _significance(self, result: Significance) -> Significance:
        if result.expected_z is None or not isfinite(result.expected_z + (result.statistic or 0.0)):
            raise NoAnswer("cannot test a hypothesis under which the data are impossible")
        test = self._stock.own(self._ready(0.0, result.signal, result.signal).GetHypoTest())
        return replace(result, **_finite(significance_fields(test)), **self._stock.origin(self.name, test))

    def _scan(self, like: CLsScan, scan: RootObject) -> CLsScan:
        tests = {scan.GetXValue(i): scan.GetResult(i) for i in range(scan.ArraySize())}
        origin = self._stock.origin(f"{inverter.NAME} on {self.name}", scan)
        common = {"engine": "roostats", "source": origin["source"]}
        points = [point for point in like.points if not point.value]  # without a signal, CLs is 1
        points += [
            replace(like.points[0], value=x, **_finite(cls_fields(tests[x])), **common) for x in sorted(tests)
        ]
        return replace(like, points=tuple(points), **origin)

    def _limit(self, result: Limit) -> Limit:
        assert result.expected
        assert result.scan
        limits, tested = [result.observed or 0.0, *result.expected], list[float]()
        if inf in limits:
            raise NoAnswer("finds no infinite limits")
        made = inverter.inverter(
            self._stock, self._ready(limits[0], 0.0, max(limits)), self._poi, result.cl, use_cls=True
        )
        end = self._stock.variables[self._poi].getMax()
        for _ in range(_MOST_ROUNDS):
            values = _missing(limits, tested, end)
            if not values:
                break
            tested += values
            scan = inverter.scanned(self._stock, made, values)
            found = inverted_limits(scan, band=True)[1:]
            # Beyond its points it extrapolates, or gives the end of the range.
            limits = [min(max(limit, min(tested) / 2), 2 * max(tested), end) for limit in found]
        else:
            raise NoAnswer("gives a CLs that does not cross the level")
        curve = self._scan(result.scan, scan)
        origin = self._stock.origin(curve.source, scan)
        return replace(result, observed=found[0], expected=Band(*found[1:]), scan=curve, **origin)


def _missing(limits: list[float], tested: list[float], end: float) -> list[float]:
    """The values to add, so that each limit lies between two that are close."""
    added: list[float] = []
    for limit in limits:
        for side in (-1, 1):
            if not any(0 <= side * (value / limit - 1) < 2 * _BRACKET for value in (*tested, *added)):
                added.append(min(limit * (1 + side * _BRACKET), end))
    return sorted(added)


def _finite(fields: dict[str, Any]) -> dict[str, Any]:
    if not isfinite(fields["statistic"]):
        raise NoAnswer("rounds these p-values to 0 or 1")
    return fields
