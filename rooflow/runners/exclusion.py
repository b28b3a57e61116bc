"""q-tilde on the data and on Asimov data, and the asymptotic limits that follow from them."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, log, sqrt

from rooflow.engines.protocol import Asymptotics, Engine, Minimum
from rooflow.errors import ModelError
from rooflow.results.base import SIGMAS
from rooflow.runners import formulas
from rooflow.runners.base import at_bound, beyond_bound, check_level, no_effect
from rooflow.runners.profile import Profile
from rooflow.runners.search import RisingCurve
from rooflow.spec import Parameter

_NO_SENSITIVITY = 1e-9
_LABELS = ("the observed limit", *(f"the expected limit at {sigma:+d} sigma" for sigma in SIGMAS))


class Exclusion:
    """Profiles of the POI from zero upwards, whatever its stored lower bound."""

    def __init__(self, engine: Engine, poi: Parameter, *, prefit: bool = False) -> None:
        if poi.upper <= 0:
            raise beyond_bound("any signal", poi.name, poi.upper)
        self._engine, self._poi, self._prefit = engine, poi, prefit
        self.observed = Profile(engine, engine.observed, poi.name, (0.0, poi.upper))

    def asimov(self, truth: float) -> Profile:
        """The profile on Asimov data for a true value of the POI."""
        engine, name = self._engine, self._poi.name
        point = engine.point({name: truth}) if self._prefit else self.observed.at(truth).values
        data = engine.expected(point)
        best = Minimum(point, float(engine.nll(data, point[None])[0]), True)
        if not best.nll < inf:
            raise ModelError(
                f"the model is not defined at {name} = {truth:g}; is that parameter a signal size?"
            )
        return Profile(engine, data, name, self.observed.bounds, best=best)

    @cached_property
    def background(self) -> Profile:
        return self.asimov(0.0)

    def statistics(self, value: float) -> Asymptotics:
        asimov = self.background.statistic(value)
        return Asymptotics(self.observed.statistic(value) if self.observed.estimate < value else 0.0, asimov)

    def require_sensitivity(self, value: float) -> None:
        """Refuse a POI that no data could measure. ``value`` is where to look first."""
        if (
            self.background.statistic(value) < _NO_SENSITIVITY
            and self.background.crossing(1e-4, +1, value) is None
        ):
            raise no_effect(self._poi.name)

    def require_free_estimate(self) -> None:
        """Refuse a best fit on the upper bound, which would understate a significance."""
        if at_bound(self._poi, self.observed.estimate) == self._poi.upper:
            raise beyond_bound("the best fit", self._poi.name, self._poi.upper)

    def limits(self, cl: float, guess: float) -> tuple[list[float], list[float]]:
        """The observed and the five expected limits, infinite where out of bounds; and the values tested."""
        alpha, end = 1 - check_level(cl), self._poi.upper
        guess = self.background.modest(guess)
        self.require_sensitivity(guess)
        revisions = self.observed.revisions + self.background.revisions
        levels = formulas.band_levels(alpha)
        asimov = RisingCurve(lambda value: sqrt(self.background.statistic(value)), end)
        band = {edge: asimov.solve(levels[edge], guess) for edge in (2, 1, 3, 0, 4)}

        observed = RisingCurve(
            lambda v: formulas.straightened(formulas.log_cls(*self.statistics(v)[:2])), end
        )
        for edge in filter(None, band.values()):
            observed.add(min((abs(x - edge), x) for x, _ in asimov.points)[1])
        limit = observed.solve(formulas.straightened(log(alpha)), guess)
        if self.observed.revisions + self.background.revisions > revisions:
            return self.limits(cl, guess)
        limits = [inf if edge is None else edge for edge in (limit, *(band[i] for i in range(5)))]
        return limits, [value for value, _ in observed.points]

    def check_limits(self, limits: Sequence[float]) -> list[str]:
        """Refuse limits that a bound cuts off. Return notes on band edges that are truly infinite."""
        name, bound = self._poi.name, self._poi.upper
        unbounded = [label for label, limit in zip(_LABELS, limits, strict=False) if limit == inf]
        if unbounded and bound < inf:
            raise beyond_bound(unbounded[0], name, bound)
        if limits[0] == inf:
            raise ModelError(
                f"no value of {name!r} is excluded, since nuisance parameters can hide any signal; "
                "constrain them"
            )
        return [f"{label} is infinite: nuisance parameters can hide any signal" for label in unbounded]
