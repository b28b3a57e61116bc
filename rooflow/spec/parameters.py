"""Parameters, with their bounds and constraints."""

from dataclasses import dataclass, field
from math import inf

from rooflow.spec.constraints import Constraint, SingleConstraint


@dataclass(frozen=True, slots=True)
class DefaultRange:
    """Where the tool that a file was made for would stop a parameter that the file gives no range."""

    tool: str
    lower: float
    upper: float


@dataclass(frozen=True, slots=True)
class Parameter:
    """A parameter under the user's name.

    Every finite bound is meant: it is the user's, or the physical zero. Where a format has only a
    default range, the bound is infinite, and ``default_range`` serves to note a fit that goes beyond
    it. A fixed parameter keeps its constraint, as a constant.
    """

    name: str
    value: float
    lower: float = -inf
    upper: float = inf
    fixed: bool = False
    constraint: Constraint | None = None
    default_range: DefaultRange | None = field(default=None, compare=False, repr=False)

    @property
    def prior(self) -> SingleConstraint | None:
        """What its constraint says about this parameter alone."""
        return self.constraint.alone(self.name) if self.constraint else None

    @property
    def centre(self) -> float:
        """The value that its constraint measured, or else its stored one."""
        return prior.centre if (prior := self.prior) and not self.fixed else self.value
