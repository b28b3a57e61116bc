"""The toys and the observed statistic at each value of the POI that a method asks about."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from math import isnan
from pickle import PicklingError
from typing import Any
from uuid import uuid4

from rooflow._types import Array
from rooflow.engines.protocol import Engine, Test
from rooflow.engines.stops import Stop, stop_notes
from rooflow.errors import FitError
from rooflow.results import ToyDistribution
from rooflow.runners.base import bound_notes, checked_fit
from rooflow.runners.toys import FUNCTION_MARK, Draw, ToySource

_TIE = 1e-5  # above what the minimisers leave in a likelihood ratio


class ToyPoints:
    """One question's toys, which only grow: each search profits from those that others asked for."""

    def __init__(self, engine: Engine, source: ToySource, hybrid: bool) -> None:
        self._engine, self._source, self._hybrid = engine, source, hybrid
        self._truths: dict[str, Array] = {}
        self._digests: dict[object, str] = {}
        self._observed: dict[str, float] = {}
        self._toys: dict[str, tuple[int, ToyDistribution]] = {}
        self._data_stops: set[Stop] = set()
        self._toy_stops: set[Stop] = set()

    def _truth(self, values: Mapping[str, float]) -> Array:
        if (key := _text(values)) not in self._truths:
            self._truths[key] = checked_fit(self._engine, self._engine.observed, fixed=values).values
            self._data_stops |= self._engine.stops(self._truths[key], held=values)
        return self._truths[key]

    def observed(self, test: Test) -> float:
        if (key := _describe(test)) not in self._observed:
            start = self._truth(test.null)
            self._observed[key] = self._engine.statistic(self._engine.observed, test, start, self._data_stops)
            if isnan(self._observed[key]):
                raise FitError(
                    f"the statistic at {_text(test.null)} has no value on the observed data; "
                    "check the fit there"
                )
        return self._observed[key]

    def _draw(self, test: Test, truth: Mapping[str, float]) -> Draw:
        question = f"{_describe(test)} under {_text(truth)}{' hybrid' if self._hybrid else ''}"
        if test.function is None:
            return Draw(question, test, self._truth(truth), _TIE)
        observed = self.observed(test)
        if test.function not in self._digests:
            self._digests[test.function] = _digest(test.function)
        question += f"{FUNCTION_MARK}{self._digests[test.function]} giving {observed:.9g}"
        return Draw(question, test, self._truth(truth), 1e-12 * min(abs(observed), 1e300))

    def distributions(
        self, requests: Sequence[tuple[Test, Mapping[str, float], int]]
    ) -> list[ToyDistribution]:
        """For each (test, true values, least number of toys), drawn at the conditional fit to the data."""
        draws = [(self._draw(test, truth), size) for test, truth, size in requests]
        lacking = [(draw, size) for draw, size in draws if self._toys.get(draw.question, (0,))[0] < size]
        for (draw, size), (toys, stops) in zip(lacking, self._source.distributions(lacking), strict=True):
            self._toys[draw.question] = size, toys
            self._toy_stops |= stops
        return [self._toys[draw.question][1] for draw, _ in draws]

    def are_counted(self, values: Mapping[str, float]) -> bool:
        """Whether the number of toys at these true values hardly costs."""
        return self._engine.counts_outcomes(self._truth(values), hybrid=self._hybrid)

    def notes(self) -> tuple[str, ...]:
        """On what held the fits to the data and to the toys. Many toys empty some free factor."""
        in_toys = [stop for stop in self._toy_stops - self._data_stops if stop.value]
        return *bound_notes(self._data_stops), *stop_notes(in_toys, " in some toys")

    def totals(self) -> dict[str, Any]:
        """The fields ``toys`` and ``failed`` of a result."""
        failed = sum(toys.failed for _, toys in self._toys.values())
        return {"toys": sum(toys.size for _, toys in self._toys.values()) + failed, "failed": failed}


def _digest(function: object) -> str:
    """Differs for different functions, so that one's toys never answer for another."""
    import cloudpickle

    try:
        return sha256(cloudpickle.dumps(function)).hexdigest()[:16]
    except (PicklingError, TypeError, OSError):
        return uuid4().hex


def _text(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.9g}" for name, value in sorted(values.items()))


def _describe(test: Test) -> str:
    return f"{test.statistic} of {_text(test.null)} against {_text(test.alternative)} in {test.poi_bounds}"
