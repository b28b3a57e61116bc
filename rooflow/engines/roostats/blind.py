"""The engine for a workspace whose blind channels hold their expectation."""

from collections.abc import Mapping
from typing import Any

from rooflow._types import Array, RootObject
from rooflow.engines.protocol import Asymptotics, Engine, Test
from rooflow.engines.roostats.engine import RooStatsEngine
from rooflow.engines.roostats.factors import Data
from rooflow.errors import ModelError
from rooflow.workspace.root_model import RootModel


class BlindEngine(RooStatsEngine):
    """In the place of the missing events it has Asimov data at ``values``."""

    def __init__(self, model: RootModel, values: Mapping[str, float]) -> None:
        super().__init__(model, blind=True)
        self._values = values
        factors, seen = self.likelihood.factors, self.observed
        if sum(
            [*(c.source.is_blind for c in factors.channels), *(r.source.is_blind for r in factors.readings)]
        ) != len(model.blind_channels):
            raise ModelError(
                "the blind channels cannot be told apart from the others here; mask them instead"
            )
        expected, measured = self.expected(self.point(values)), seen.measured.copy()
        for index, reading in enumerate(factors.readings):
            if reading.source.is_blind:
                measured[index] = expected.measured[index]
        events = (
            (expected if channel.source.is_blind else seen).events[index]
            for index, channel in enumerate(factors.channels)
        )
        factors.observed = Data(tuple(events), measured)

    def __reduce__(self) -> tuple[Any, ...]:
        return BlindEngine, (self._source, self._values)

    # RooStats' calculators would read the workspace's data, in which the blind channels are empty.

    def asymptotic(self, test: Test, fitted: Asymptotics, start: Array, *, prefit: bool) -> Asymptotics:
        return fitted

    def crossings(self, *arguments: Any, **options: Any) -> tuple[float | None, float | None]:
        return Engine.crossings(self, *arguments, **options)

    def calculator(self, *arguments: Any, **options: Any) -> RootObject:
        raise ModelError(
            "a RooStats calculator would take blind channels for empty; use the runner's methods"
        )
