"""Where a bound holds a fit, and where the tool that a file was made for would have held it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.spec import Parameter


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
        ends = [(-inf, inf) if p.fixed else (p.lower, p.upper) for p in parameters]
        defaults = [(d.lower, d.upper) if (d := p.default_range) else (-inf, inf) for p in parameters]
        lower, upper = np.array(ends + defaults, float).reshape(2, -1, 2).transpose(2, 0, 1)
        self._lower, self._upper = lower.max(axis=0), upper.min(axis=0)

    def met(self, points: Array, held: Collection[str] = ()) -> set[Stop]:
        """The stops of some fits, in which the parameters ``held`` did not float."""
        points = points.reshape(-1, len(self._lower))
        if not len(points):
            return set()
        least, most = points.min(axis=0), points.max(axis=0)
        near = (least - 1e-6 * np.abs(least) - 1e-9 <= self._lower) | (
            most + 1e-6 * np.abs(most) >= self._upper
        )
        stops = set()
        for position in np.flatnonzero(near).tolist():
            parameter, default = self._parameters[position], self._parameters[position].default_range
            if parameter.fixed or parameter.name in held:
                continue
            for value in (float(least[position]), float(most[position])):
                if (bound := at_bound(parameter, value)) is not None:
                    # A constrained factor that empties its bin has met no one's choice.
                    if bound or parameter.constraint is None:
                        stops.add(Stop(parameter.name, bound))
                elif default and not default.lower <= value <= default.upper:
                    end = default.lower if value < default.lower else default.upper
                    stops.add(Stop(parameter.name, end, default.tool))
        return stops
