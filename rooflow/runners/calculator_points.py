"""Toys on the RooStats engine, where a calculator has the last word on them."""

from collections.abc import Mapping, Sequence
from math import hypot
from typing import Any

from rooflow._types import Array
from rooflow.engines.calculators import NoAnswer, Tested, ToyCalculator, ToyRequest
from rooflow.engines.protocol import Test
from rooflow.results import ToyDistribution
from rooflow.runners.toy_points import Crossings, ToyPoints
from rooflow.runners.toy_scheduler import DIGEST_MARK, ToyScheduler
from rooflow.runners.toy_search import Crossing

_STOCK = ", by RooStats"  # so that Newton's toys are others, also in a checkpoint
_MOST_APART = 5  # errors between two readings of one crossing


class CalculatorPoints(ToyPoints):
    """Searches choose the points and their numbers of toys. The numbers are read from the calculator."""

    def __init__(self, calculator: ToyCalculator, scheduler: ToyScheduler, hybrid: bool) -> None:
        super().__init__(calculator.engine, scheduler, hybrid)
        self._calculator, self._tests = calculator, dict[str, Test]()
        self._are_stock = calculator.engine.has_stock_toys and not hybrid

    def _question(self, test: Test, truth: Mapping[str, float]) -> str:
        plain = super()._question(test, truth)
        self._are_stock &= plain not in self._scheduler.stored
        is_stock = self._engine.has_stock_toys and not self._hybrid and plain not in self._scheduler.stored
        question, mark, digest = plain.partition(DIGEST_MARK)
        return question + _STOCK * is_stock + mark + digest

    def distributions(
        self, requests: Sequence[tuple[Test, Mapping[str, float], int]]
    ) -> list[ToyDistribution]:
        self._tests |= {
            self._question(test, truth): test for test, truth, _ in requests if truth == test.null
        }
        return super().distributions(requests)

    def _throw(self, test: Test, truth: Mapping[str, float], size: int) -> tuple[Array, ToyDistribution]:
        return self._truth(truth), self.distributions([(test, truth, size)])[0]

    def _origin(self, fields: dict[str, Any]) -> dict[str, Any]:
        return fields if self._are_stock else fields | {"source": f"{fields['source']} on rooflow's toys"}

    def tested(self, request: ToyRequest) -> tuple[Tested, dict[str, Any]]:
        request = ToyRequest(request.test, *self._calculator.own_toys() or request[1:])
        super().tested(request)  # thrown here, the toys show their progress and can be interrupted
        found, origin = self._calculator.test(request, self._throw)
        return found, self._origin(origin)

    def _size(self, test: Test, truth: Mapping[str, float]) -> int:
        return self._thrown[self._question(test, truth)].toys if truth else 0

    def inverted(self, crossings: Crossings, cl: float) -> tuple[Crossings, dict[str, Any]]:
        tests = list(self._tests.values())
        requests = [ToyRequest(t, self._size(t, t.null), self._size(t, t.alternative)) for t in tests]
        limits, origin = self._calculator.invert(requests, self._throw, cl, band=len(crossings) > 2)
        return [a and _read_as(a, x) for a, x in zip(crossings, limits, strict=True)], self._origin(origin)


def _read_as(searched: Crossing, x: float) -> Crossing:
    """The inverter interpolates between two points, where the search fits three. That adds to the error."""
    if not abs(x - searched.x) < _MOST_APART * searched.error + 0.01 * abs(searched.x):
        raise NoAnswer(
            f"has toys that cross the level at {searched.x:.6g}, for which HypoTestInverter gives {x:.6g}"
        )
    return Crossing(x, hypot(searched.error, x - searched.x))
