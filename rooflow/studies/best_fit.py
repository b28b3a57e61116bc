"""The fit to the data that the diagnostics take apart."""

from typing import Any, Self

import numpy as np

from rooflow.engines.protocol import Minimum
from rooflow.engines.selection import EngineName, select_engine
from rooflow.engines.stops import Stop, at_bound
from rooflow.errors import FitError, ModelError
from rooflow.model import Model
from rooflow.runners.base import Runner, beyond_bound, bound_notes, no_effect
from rooflow.runners.fitting import fit_on

_CLEAR_OF_ZERO = 3  # in errors


class BestFit:
    """A fit with its engine, and with a covariance over all parameters that is 0 for fixed ones."""

    def __init__(self, model: Model, engine: EngineName) -> None:
        self.engine, notes = select_engine(model, engine)
        self.fit = fit_on(model, self.engine, notes)
        self.point = self.engine.point(self.fit.values)
        self.minimum = Minimum(self.point, self.fit.nll, True)
        self.floating = [self.engine.position(name) for name in self.fit.errors]
        self.covariance = np.zeros((len(self.point), len(self.point)))
        self.covariance[np.ix_(self.floating, self.floating)] = self.fit.covariance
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
            except (FitError, ModelError):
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

    def refit_notes(self, stops: set[Stop]) -> tuple[str, ...]:
        """Notes on what held further fits, but not this one."""
        return bound_notes(stops - self.engine.stops(self.point))

    def about(self, method: str, *notes: str | None) -> dict[str, Any]:
        """The fields that every result has."""
        said = dict.fromkeys(note for note in (*self.notes, *notes) if note)
        return {"method": method, "engine": self.engine.name, "notes": tuple(said)}
