"""Where a bound holds a fit, and where the tool that a file was made for would have held it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import isfinite
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.spec import Parameter

_NEAR = 2e-6  # more than `at_bound` allows


class Stop(NamedTuple):
    """A bound that a fit ended on or, with a ``tool``, the end of its default range that a fit passed."""

    name: str
    value: float
    tool: str = ""

    def note(self, where: str = "") -> str:
        """``where`` names the fits, if they are not those to the data."""
        if self.tool:
            return (
                f"{self.name!r} is fitted beyond {self.value:g}{where}, where {self.tool} would stop it by "
                "default and so give another result"
            )
        return (
            f"{self.name!r} is fitted at its bound {self.value:g}{where}, so the result depends on that bound"
        )


WATCHED: ContextVar[set[Stop] | None] = ContextVar("stops", default=None)


@contextmanager
def watching() -> Iterator[set[Stop]]:
    """Collect the stops of all fits that this thread makes within a block."""
    stops: set[Stop] = set()
    token = WATCHED.set(stops)
    try:
        yield stops
    finally:
        WATCHED.reset(token)


def stop_notes(stops: Iterable[Stop], where: str = "") -> tuple[str, ...]:
    return tuple(stop.note(where) for stop in sorted(stops))


def _margin(parameter: Parameter, bound: float) -> float:
    """Minuit only approaches its bounds."""
    return 1e-7 * (abs(bound) or 1e-3 * abs(parameter.value))


def at_bound(parameter: Parameter, value: float) -> float | None:
    """The bound on which a value lies, if any."""
    for bound in (parameter.lower, parameter.upper):
        if isfinite(bound) and abs(value - bound) <= _margin(parameter, bound):
            return bound
    return None


class Fences:
    """For each parameter, the values between which there is nothing to say about a fit."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._parameters = parameters
        ends = [p.default_range or p for p in parameters]
        lower = np.array(
            [p.lower if p.lower > end.lower else end.lower for p, end in zip(parameters, ends, strict=True)],
            float,
        )
        upper = np.array(
            [p.upper if p.upper < end.upper else end.upper for p, end in zip(parameters, ends, strict=True)],
            float,
        )
        self._lower = lower * (1 + np.copysign(_NEAR, lower)) + 1e-9
        self._upper = upper * (1 - np.copysign(_NEAR, upper))

    def met(self, points: Array, held: Collection[str] = ()) -> set[Stop]:
        """The stops of some fits, in which the parameters ``held`` did not float."""
        points = np.atleast_2d(points)
        near = ((points <= self._lower) | (points >= self._upper)).nonzero()[1]
        stops = set()
        for position in set(near.tolist()):
            parameter, default = self._parameters[position], self._parameters[position].default_range
            if parameter.fixed or parameter.name in held:
                continue
            for value in (float(points[:, position].min()), float(points[:, position].max())):
                if (bound := at_bound(parameter, value)) is not None:
                    # A constrained factor that empties its bin has met no one's choice.
                    if bound or parameter.constraint is None:
                        stops.add(Stop(parameter.name, bound))
                elif default and not default.lower <= value <= default.upper:
                    end = default.lower if value < default.lower else default.upper
                    stops.add(Stop(parameter.name, end, default.tool))
        return stops
