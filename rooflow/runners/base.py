"""What all runners share: the engine, the POI, and the checks on both."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import Any, ClassVar, Literal

from rooflow import _arguments
from rooflow._types import Array
from rooflow.engines.calculators import AnyResult
from rooflow.engines.protocol import Bounds, Data, Engine, Minimum
from rooflow.engines.selection import EngineName, select_engine, without_validation
from rooflow.engines.stops import Stop, stop_notes
from rooflow.errors import BoundError, FitError, ModelError, RooflowWarning, unknown
from rooflow.model import Model
from rooflow.results import Band, CLsScan, Limit
from rooflow.results.base import Original
from rooflow.spec import Parameter

DEEPER = 1e-5
WORTH_REFITTING = 4.5  # in the NLL: three sigma
_OBSERVED_FIELDS = (
    "observed",
    "observed_error",
    "statistic",
    "clsb",
    "clb",
    "z",
    "z_error",
    "p_value",
    "p_value_error",
)


def checked_fit(
    engine: Engine,
    data: Data,
    *,
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    start: Array | None = None,
) -> Minimum:
    """A fit that converged. Its NLL may be infinite if ``fixed`` makes the data impossible."""
    minimum = engine.fit(data, fixed=fixed, bounds=bounds, start=start)
    if not minimum.converged:
        where = "".join(f" at {name} = {value:g}" for name, value in (fixed or {}).items())
        raise FitError(
            f"the fit{where} did not converge on the {engine.name} engine; look for parameters that the "
            "data cannot determine, and for yields that can turn negative"
        )
    if minimum.nll == inf and not fixed:
        raise ModelError(
            "no values of the parameters make the data possible; add a background where there are events"
        )
    return minimum


def fit_to_data(engine: Engine, fixed: Mapping[str, float]) -> Minimum:
    """`checked_fit` of the data. One that a POI holds far from the free fit also starts there."""
    cold = checked_fit(engine, engine.observed, fixed=fixed)
    if cold.nll == inf or fixed.keys().isdisjoint(engine.pois):
        return cold
    others = {name: value for name, value in fixed.items() if name not in engine.pois}
    free = engine.fit(engine.observed, fixed=others, start=cold.values)
    if free.converged and free.nll + WORTH_REFITTING < cold.nll:
        warm = engine.fit(engine.observed, fixed=fixed, start=free.values)
        if warm.converged and warm.nll < cold.nll - DEEPER:
            return warm
    return cold


def check_level(cl: float) -> float:
    return _arguments.fraction("the confidence level", cl)


def check_quantiles(quantiles: Any) -> tuple[float, ...] | None:
    """Those of a band, whose middle is the median."""
    if quantiles is None:
        return None
    given = _arguments.numbers("quantiles", quantiles, len(Band._fields)).tolist()
    if given[2] != 0.5 or not all(low < high for low, high in pairwise([0, *given, 1])):
        raise _arguments.refused("quantiles", quantiles, "five rising probabilities with 0.5 in the middle")
    return tuple(given)


def scan_values(values: Any) -> Array:
    return _arguments.numbers("what to scan", values)


def beyond_bound(what: str, name: str, bound: float) -> BoundError:
    return BoundError(
        f"{what} lies beyond the bound {bound:g} that the model sets on {name!r}; widen the range with "
        f"model.with_range({name!r}, lower, upper), or --range NAME LOWER UPPER in a command"
    )


def no_effect(name: str) -> ModelError:
    return ModelError(
        f"the data say nothing about {name!r}: it has no effect, or other free parameters can undo it; "
        "check that the signal is not empty and differs from the free backgrounds"
    )


def bound_notes(stops: Iterable[Stop]) -> tuple[str, ...]:
    """Notes on what held the fits behind a result. A bound other than zero is also warned of."""
    ordered = sorted(stops)
    for stop in ordered:
        if stop.value and not stop.tool:
            warnings.warn(stop.note(), RooflowWarning, stacklevel=3)
    return stop_notes(ordered)


def about(method: str, engine: Engine, *notes: str | None) -> dict[str, Any]:
    """The fields that every result has."""
    return {"method": method, "engine": engine.name, "notes": tuple(dict.fromkeys(filter(None, notes)))}


class Runner:
    """A method applied to a model as it is now. Later changes to the model do not reach the runner."""

    method: ClassVar[Literal["asymptotic", "frequentist", "profile", "bayesian"]]
    _takes_weights = False

    def __init__(self, model: Model, *, engine: EngineName = "auto", poi: str | None = None) -> None:
        poi = None if poi is None else _arguments.name("poi", poi)
        if isinstance(model, Model) and poi and any(p.name == poi and p.fixed for p in model.parameters):
            model = model.with_poi(*dict.fromkeys((*model.pois, poi)))  # which makes it float
        self.model = model = without_validation(model)
        self.engine, self.notes = select_engine(model, engine)
        self._poi = poi or next(iter(self.engine.pois), None)
        if self.engine.weighted and not self._takes_weights:
            raise ModelError(
                "the events are weighted, and the likelihood ratio of weighted events has no known "
                "distribution; use rooflow.fit or ProfileLikelihood.interval, which allow for weights"
            )

    @cached_property
    def poi(self) -> Parameter:
        """The parameter of interest, with its name, stored value and range."""
        if self._poi is None:
            raise ModelError(
                "the model has no parameter of interest; name one with poi= (--poi in a command)"
            )
        if self._poi not in self.engine.positions:
            if self._poi not in self.engine.pois:
                raise unknown("parameter", self._poi, self.engine.positions)
            raise ModelError(
                f"the POI {self._poi!r} scales nothing in this model, as in a background-only one; "
                "add a signal, for instance with a patch"
            )
        return self.engine.parameters[self.engine.position(self._poi)]

    def signal_value(self, value: float | None) -> float:
        """Check a value of the POI that is to be tested, or give the default one.

        Parameters
        ----------
        value
            A positive number that does not exceed the POI's upper bound, or None for the nominal signal.

        Returns
        -------
        float
            The value given, or else the nominal signal. That is the POI's stored value if it is positive, and
            otherwise 1, or the upper bound if that is smaller.

        Examples
        --------
        >>> import rooflow as rf
        >>> rf.Asymptotic(rf.on_off(on=57, off=447, tau=10, signal=15)).signal_value(None)
        15.0
        """
        self.engine.require_testable(self.poi.name)
        if value is None:
            value = self.poi.value if self.poi.value > 0 else min(1.0, self.poi.upper)
        if not (_arguments.is_number(value) and 0 < value < inf):
            raise ModelError(f"{self.poi.name!r} is to be tested at {value!r}; give a positive number")
        if value > self.poi.upper:
            raise beyond_bound(f"the value {value:g}", self.poi.name, self.poi.upper)
        return float(value)

    def _about(self, *notes: str | None) -> dict[str, Any]:
        return about(self.method, self.engine, *self.notes, *notes)

    def _blinded(self, result: AnyResult) -> AnyResult:
        """Without what would pass for an observation, where channels are blind."""
        if not self.engine.blind:
            return result
        hidden: dict[str, Any] = {name: None for name in _OBSERVED_FIELDS if hasattr(result, name)}
        if hasattr(result, "is_bound"):
            hidden["is_bound"] = False
        if isinstance(result, Limit) and result.scan:
            hidden["scan"] = self._blinded(result.scan)
        if isinstance(result, CLsScan):
            hidden["points"] = tuple(map(self._blinded, result.points))
        hidden["original"] = Original()
        return replace(result, **hidden)
