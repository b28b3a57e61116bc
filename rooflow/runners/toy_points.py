"""The toys and the observed statistic at each value of the POI that a method asks about."""

from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from math import isnan
from pickle import PicklingError
from typing import Any
from uuid import uuid4

from rooflow._types import Array
from rooflow.engines.calculators import Tested, ToyRequest
from rooflow.engines.protocol import Engine, Test, Toys
from rooflow.engines.stops import Stop
from rooflow.errors import FitError
from rooflow.results import ToyDistribution
from rooflow.runners.base import bound_notes, fit_to_data
from rooflow.runners.checkpoint import BatchKey
from rooflow.runners.toy_scheduler import (
    DIGEST_MARK,
    Draw,
    Thrown,
    ToyScheduler,
    derived_seed,
    toy_counts,
    toy_notes,
)
from rooflow.runners.toy_search import Crossing

type Crossings = list[Crossing | None]
"""The lower and the upper edge, then those of a band."""


class ToyPoints:
    """One question's toys, which only grow: each search profits from those that others asked for."""

    def __init__(self, engine: Engine, scheduler: ToyScheduler, hybrid: bool) -> None:
        self._engine, self._scheduler, self._hybrid = engine, scheduler, hybrid
        self._truths: dict[str, Array] = {}
        self._digests: dict[object, str] = {}
        self._observed: dict[str, float] = {}
        self._toys: dict[str, ToyDistribution] = {}
        self._thrown: dict[str, Thrown] = {}
        self._data_stops: set[Stop] = set()

    def _truth(self, values: Mapping[str, float]) -> Array:
        if (key := _text(values)) not in self._truths:
            self._truths[key] = fit_to_data(self._engine, values).values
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

    def _question(self, test: Test, truth: Mapping[str, float]) -> str:
        question = f"{_describe(test)} under {_text(truth)}{' hybrid' if self._hybrid else ''}"
        if test.function is None:
            return question
        observed = self.observed(test)
        if test.function not in self._digests:
            self._digests[test.function] = _digest(test.function)
        return f"{question}{DIGEST_MARK}{self._digests[test.function]} giving {observed:.9g}"

    def _draw(self, test: Test, truth: Mapping[str, float], size: int) -> Draw:
        engine, point = self._engine, self._truth(truth)
        return Draw(
            self._question(test, truth),
            size,
            engine.batch_size(point, hybrid=self._hybrid),
            partial(_batch, test, point, self._hybrid),
            threads=engine.thread_safe and test.function is None,
        )

    def distributions(
        self, requests: Sequence[tuple[Test, Mapping[str, float], int]]
    ) -> list[ToyDistribution]:
        """For each (test, true values, least number of toys), drawn at the conditional fit to the data."""
        questions = [self._question(test, truth) for test, truth, _ in requests]
        lacking = [
            (test, self._draw(test, truth, size))
            for question, (test, truth, size) in zip(questions, requests, strict=True)
            if question not in self._thrown or self._thrown[question].toys < size
        ]
        found = self._scheduler.throw(self._engine, [draw for _, draw in lacking])
        for (test, draw), thrown in zip(lacking, found, strict=True):
            tie = self._engine.tie if test.function is None else 1e-12 * min(abs(self.observed(test)), 1e300)
            self._toys[draw.question] = thrown.distribution(tie)
            self._thrown[draw.question] = thrown
        return [self._toys[question] for question in questions]

    def tested(self, request: ToyRequest) -> tuple[Tested, dict[str, Any]]:
        """A test's statistics, and the fields that say where they are from if that is not the engine."""
        test, null_toys, alternative_toys = request
        toys = self.distributions([(test, test.null, null_toys), (test, test.alternative, alternative_toys)])
        return Tested(self.observed(test), *toys), {}

    def inverted(self, crossings: Crossings, cl: float) -> tuple[Crossings, dict[str, Any]]:
        """The crossings that stand for those which searches on these toys found; and fields as above."""
        return crossings, {}

    def are_counted(self, values: Mapping[str, float]) -> bool:
        """Whether the number of toys at these true values hardly costs."""
        return self._engine.counts_outcomes(self._truth(values), hybrid=self._hybrid)

    def notes(self) -> tuple[str, ...]:
        """On what held the fits to the data, and on the toys."""
        return *bound_notes(self._data_stops), *toy_notes(self._thrown.values(), self._data_stops)

    def totals(self) -> dict[str, Any]:
        """The fields ``toys`` and ``failed`` of a result."""
        return toy_counts(self._thrown.values())


def _batch(test: Test, point: Array, hybrid: bool, engine: Engine, key: BatchKey) -> Toys:
    return engine.toys(test, point, key.size, derived_seed(key.seed, key.question, key.number), hybrid=hybrid)


def _digest(function: object) -> str:
    """Differs for different functions, so that one's toys never answer for another."""
    import cloudpickle

    try:
        return sha256(cloudpickle.dumps(function)).hexdigest()[:16]
    except PicklingError, TypeError, OSError:
        return uuid4().hex


def _text(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.9g}" for name, value in sorted(values.items()))


def _describe(test: Test) -> str:
    return f"{test.statistic} of {_text(test.null)} against {_text(test.alternative)} in {test.poi_bounds}"
