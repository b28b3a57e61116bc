"""Significances, CLs and limits from the asymptotic formulas."""

from functools import cached_property
from math import exp, inf, log, sqrt
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Asymptotics, Minimum, Test
from rooflow.engines.selection import EngineName
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results import Band, CLs, CLsScan, Limit, Significance
from rooflow.results.base import SIGMAS
from rooflow.runners import formulas
from rooflow.runners.base import Runner, at_bound, beyond_bound, bound_notes, check_level, no_effect
from rooflow.runners.profile import Profile
from rooflow.runners.search import RisingCurve

_FEW_EVENTS = 3
_NO_SENSITIVITY = 1e-9


class Asymptotic(Runner):
    """Tests with the formulas of arXiv:1007.1727: q0 for discovery, q-tilde and CLs for exclusion.

    Expected values use Asimov data at the nuisance parameters that fit the data, or with ``prefit``
    at their stored values. On the RooStats engine it drives AsymptoticCalculator.

    Examples
    --------
    >>> from rooflow import counting
    >>> runner = Asymptotic(counting(observed=5, signal=7, backgrounds=(5, 2)))
    >>> round(runner.cls(1.0).observed, 4), round(runner.upper_limit().expected.plus_1, 3)
    (0.0384, 1.392)
    """

    method = "asymptotic"

    def __init__(
        self, model: Model, *, engine: EngineName = "auto", poi: str | None = None, prefit: bool = False
    ) -> None:
        super().__init__(model, engine=engine, poi=poi)
        self._prefit = prefit

    @cached_property
    def observed_profile(self) -> Profile:
        """The profile of the POI from zero upwards, whatever its stored lower bound."""
        if self.poi.upper <= 0:
            raise beyond_bound("any signal", self.poi.name, self.poi.upper)
        return Profile(self.engine, self.engine.observed, self.poi.name, (0.0, self.poi.upper))

    def _asimov_profile(self, truth: float) -> Profile:
        point = (
            self.engine.point({self.poi.name: truth})
            if self._prefit
            else self.observed_profile.at(truth).values
        )
        data = self.engine.expected(point)
        best = Minimum(point, float(self.engine.nll(data, point[None])[0]), True)
        if not best.nll < inf:
            raise ModelError(
                f"the model is not defined at {self.poi.name} = {truth:g}; is that parameter a signal size?"
            )
        return Profile(self.engine, data, self.poi.name, (0.0, self.poi.upper), best=best)

    @cached_property
    def _background(self) -> Profile:
        return self._asimov_profile(0.0)

    def _statistics(self, value: float) -> Asymptotics:
        asimov = self._background.statistic(value)
        observed = self.observed_profile
        return Asymptotics(observed.statistic(value) if observed.estimate < value else 0.0, asimov)

    def _calculated(self, test: Test, fitted: Asymptotics) -> Asymptotics:
        return self.engine.asymptotic(test, fitted, self.observed_profile.best.values, prefit=self._prefit)

    def _exclusion(self, value: float) -> Asymptotics:
        name = self.poi.name
        test = Test("exclusion", {name: value}, {name: 0.0}, self.observed_profile.bounds)
        return self._calculated(test, self._statistics(value))

    def _require_sensitivity(self, asimov: float, value: float) -> None:
        if asimov < _NO_SENSITIVITY and self._background.crossing(1e-4, +1, value) is None:
            raise no_effect(self.poi.name)

    def _cautions(self, background: Array, value: float) -> tuple[str | None, ...]:
        """Notes on bounds, and on low counts in the bins that decide the test of a signal of this size."""
        notes = bound_notes(self.engine, self.observed_profile.best.values, skip=self.poi.name)
        points = (self.engine.point({self.poi.name: signal}, background) for signal in (0.0, value))
        without, with_signal = (self.engine.expected_counts(point) for point in points)
        if without is None or with_signal is None:
            return notes
        weight = (np.sqrt(np.abs(with_signal)) - np.sqrt(np.abs(without))) ** 2
        if (
            weight[without < _FEW_EVENTS].sum() <= weight.sum() / 2
            or without @ weight >= _FEW_EVENTS * weight.max()
        ):
            return notes
        return (
            *notes,
            f"the deciding bins expect under {_FEW_EVENTS} background events: toys are needed to trust this",
        )

    def significance(self, signal: float | None = None) -> Significance:
        """Test POI = 0. The expected Z is for the POI at ``signal``, by default its nominal value."""
        name, signal, profile = self.poi.name, self._signal(signal), self.observed_profile
        background = profile.at(0.0)
        if at_bound(self.poi, profile.estimate) == self.poi.upper:
            raise beyond_bound("the best fit", name, self.poi.upper)
        fitted = Asymptotics(profile.statistic(0.0), self._asimov_profile(signal).statistic(0.0))
        self._require_sensitivity(fitted.asimov, signal)
        observed, asimov, note = self._calculated(
            Test("discovery", {name: 0.0}, {name: signal}, profile.bounds), fitted
        )
        return Significance(
            poi=name,
            z=sqrt(observed),
            p_value=exp(formulas.log_tail(sqrt(observed))),
            expected_z=sqrt(asimov),
            signal=signal,
            statistic=observed,
            **self._about(note, *self._cautions(background.values, signal)),
        )

    def _cls(self, value: float, statistics: Asymptotics, *notes: str | None) -> CLs:
        signal, background = formulas.log_tails(statistics.observed, statistics.asimov)
        return CLs(
            poi=self.poi.name,
            value=value,
            observed=exp(formulas.log_cls(statistics.observed, statistics.asimov)),
            expected=formulas.expected_cls(statistics.asimov),
            clsb=exp(signal),
            clb=exp(background),
            statistic=statistics.observed,
            **self._about(statistics.note, *notes),
        )

    def cls(self, value: float | None = None) -> CLs:
        """Test the POI at a value, by default its nominal one."""
        value = self._signal(value)
        statistics = self._exclusion(value)
        self._require_sensitivity(statistics.asimov, value)
        return self._cls(value, statistics, *self._cautions(self._background.best.values, value))

    def scan(self, values: Any = None) -> CLsScan:
        """CLs at each of some values of the POI; by default at 30 that span the limit and its band."""
        if values is None:
            reach = 1.2 * max(limit for limit in self.limits(0.95) if limit < inf)
            values = np.linspace(0, min(reach, self.poi.upper), 31)[1:]
        return self._scan([self._signal(value) for value in np.unique(self._values(values)).tolist()])

    def _scan(self, values: list[float]) -> CLsScan:
        points = tuple(self._cls(value, self._statistics(value)) for value in values)
        return CLsScan(poi=self.poi.name, points=points, **self._about())

    def limits(self, cl: float) -> tuple[float, ...]:
        """The observed limit and the five expected ones, infinite where there is none within bounds."""
        return self._search(cl)[0]

    def _search(self, cl: float) -> tuple[tuple[float, ...], list[float]]:
        """`limits`, and the values at which both statistics are now known."""
        alpha, guess, end = 1 - check_level(cl), self._signal(None), self.poi.upper
        levels = formulas.band_levels(alpha)
        asimov = RisingCurve(lambda value: sqrt(self._background.statistic(value)), end)
        band = {i: asimov.solve(levels[i], guess) for i in (2, 1, 3, 0, 4)}
        self._require_sensitivity(asimov.points[-1][1] ** 2, guess)

        revisions = self.observed_profile.revisions
        observed = RisingCurve(
            lambda v: formulas.straightened(formulas.log_cls(*self._statistics(v)[:2])), end
        )
        for edge in filter(None, band.values()):
            observed.add(min((x for x, _ in asimov.points), key=lambda x: abs(x - edge)))
        limit = observed.solve(formulas.straightened(log(alpha)), guess)
        if self.observed_profile.revisions > revisions:
            return self._search(cl)
        limits = tuple(inf if edge is None else edge for edge in (limit, *(band[i] for i in range(5))))
        return limits, [value for value, _ in observed.points]

    def upper_limit(self, cl: float = 0.95) -> Limit:
        """The value of the POI at which CLs falls to 1 - ``cl``, observed and expected."""
        (observed, *band), tested = self._search(cl)
        name, bound = self.poi.name, self.poi.upper
        labels = ["the observed limit", *(f"the expected limit at {sigma:+d} sigma" for sigma in SIGMAS)]
        unbounded = [label for label, limit in zip(labels, (observed, *band), strict=True) if limit == inf]
        if unbounded and bound < inf:
            raise beyond_bound(unbounded[0], name, bound)
        if observed == inf:
            raise ModelError(
                f"no value of {name!r} is excluded, since nuisance parameters can hide any signal; constrain them"
            )
        calculated = self._exclusion(min(tested, key=lambda value: abs(value - observed)))
        notes = [f"{label} is infinite: nuisance parameters can hide any signal" for label in unbounded]
        return Limit(
            poi=name,
            cl=cl,
            observed=observed,
            expected=Band(*band),
            scan=self._scan(tested),
            **self._about(calculated.note, *notes, *self._cautions(self._background.best.values, observed)),
        )
