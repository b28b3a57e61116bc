"""What a runner sees of a RooStats calculator. It gets Newton's answer first, and then the calculator's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from rooflow._types import Array, RootObject
from rooflow.engines.protocol import Engine, Test
from rooflow.errors import RooflowError
from rooflow.results import ToyDistribution
from rooflow.results.base import Result

AnyResult = TypeVar("AnyResult", bound=Result)


class NoAnswer(RooflowError):
    """A calculator cannot answer. The message goes on from its name, as in "gave no result"."""


class Calculator(ABC):
    """One RooStats calculator, on its own copy of the workspace."""

    name: str
    """That of its class in RooStats."""

    @property
    @abstractmethod
    def live(self) -> RootObject:
        """The calculator itself. It runs every question, and keeps the settings that a user gives it."""


class Recalculator(Calculator):
    """A calculator that answers from scratch what Newton has answered."""

    @abstractmethod
    def redo(self, result: AnyResult, **given: Any) -> AnyResult:
        """The result with the calculator's numbers. Newton's only set its ranges and where it looks."""


class Tested(NamedTuple):
    """A statistic on the data, and on toys under the two hypotheses."""

    observed: float
    null: ToyDistribution
    alternative: ToyDistribution


class ToyRequest(NamedTuple):
    """A test, and its numbers of toys under the two hypotheses."""

    test: Test
    null_toys: int
    alternative_toys: int


type Thrower = Callable[[Test, Mapping[str, float], int], tuple[Array, ToyDistribution]]
"""Takes a test, true values and a number of toys. Gives the fit at those values, and the toys."""


class ToyCalculator(Calculator):
    """A calculator whose toys go through the runner, which shares them out and keeps them."""

    engine: Engine
    """Makes the batches."""

    @abstractmethod
    def own_toys(self) -> tuple[int, int] | None:
        """The numbers of toys under the two hypotheses, if a user has given the calculator any."""

    @abstractmethod
    def test(self, request: ToyRequest, throw: Thrower) -> tuple[Tested, dict[str, Any]]:
        """What the calculator's result holds; and the fields ``source`` and ``original``."""

    @abstractmethod
    def invert(
        self, requests: Sequence[ToyRequest], throw: Thrower, cl: float, *, band: bool
    ) -> tuple[list[float], dict[str, Any]]:
        """HypoTestInverter's lower and upper limit, then the band; of CLs if the alternative has toys."""
