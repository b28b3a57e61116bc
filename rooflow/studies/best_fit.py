"""The fit to the data that the diagnostics take apart."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from rooflow.engines.protocol import Minimum
from rooflow.engines.selection import EngineName, select_engine
from rooflow.engines.stops import Stop, at_bound, watching
from rooflow.errors import FitError, ModelError
from rooflow.model import Model
from rooflow.runners.base import Runner, about, beyond_bound, bound_notes, no_effect
from rooflow.runners.fitting import fit_on
from rooflow.runners.workers import Workers

_CLEAR_OF_ZERO = 3  # in errors


class BestFit:
    """A fit with its engine, and with a covariance over all parameters that is 0 for fixed ones."""

    def __init__(self, model: Model, engine: EngineName) -> None:
        self.engine, notes = select_engine(model, engine)
        self.fit = fit_on(model, self.engine, notes)
        self.point = self.engine.point(self.fit.values)
        self.minimum = Minimum(self.point, self.fit.nll, True)
        self.floating = [self.engine.position(name) for name in self.fit.errors]
        self.covariance = self.fit.covariance_parts.rearranged(
            range(len(self.floating)), self.floating, len(self.point)
        )
        self.notes = self.fit.notes

    @classmethod
    def around_poi(cls, model: Model, engine: EngineName, poi: str | None) -> tuple[Self, str]:
        """The fit and the POI's name, for studies of how the POI moves. A bound at zero would stop it."""
        parameter = Runner(model, engine=engine, poi=poi).poi
        name, best = parameter.name, cls(model, engine)
        if name not in best.fit.errors:
            raise ModelError(f"{name!r} is fixed, so nothing moves it; choose a floating parameter")
        if parameter.lower == 0 and not best.fit.values[name] > _CLEAR_OF_ZERO * best.fit.errors[name]:
            try:
                best = cls(model.with_range(name, None, parameter.upper), engine)
            except FitError, ModelError:
                raise ModelError(
                    f"{name!r} is fitted at {best.fit.values[name]:.3g} and the likelihood has no minimum "
                    "below zero, as when no events are seen, so its error cannot be taken apart; "
                    "study expected data with a signal instead"
                ) from None
            best.notes += (f"{name} is near zero, and may be negative here",)
        parameter = best.engine.parameters[best.engine.position(name)]
        if (bound := at_bound(parameter, best.fit.values[name])) is not None:
            raise beyond_bound("the best fit", name, bound)
        if not best.fit.errors[name] > 0:
            raise no_effect(name)
        return best, name

    def refits(
        self, pool: Workers, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], what: str
    ) -> tuple[list[Any], set[Stop]]:
        """`Workers.map`, and the stops of all fits that the jobs made."""
        found = pool.map(_watched, (function, shared), jobs, what, threads=self.engine.thread_safe)
        return [result for result, _ in found], {stop for _, stops in found for stop in stops}

    def refit_notes(self, stops: set[Stop]) -> tuple[str, ...]:
        """Notes on what held further fits, but not this one. Many a refit empties a free factor."""
        return bound_notes(stop for stop in stops - self.engine.stops(self.point) if stop.value)

    def about(self, method: str, *notes: str | None) -> dict[str, Any]:
        return about(method, self.engine, *self.notes, *notes)


def _watched(work: tuple[Callable[[Any, Any], Any], Any], job: Any) -> tuple[Any, set[Stop]]:
    with watching() as stops:
        return work[0](work[1], job), stops
