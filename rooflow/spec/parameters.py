"""Parameters and the auxiliary measurements that constrain them."""

from dataclasses import dataclass, field
from math import inf
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Normal:
    """Normal(observed | value, sigma). With ``sigma_below``, that width holds where value < observed."""

    observed: float = 0.0
    sigma: float = 1.0
    sigma_below: float | None = None


@dataclass(frozen=True, slots=True)
class Poisson:
    """Poisson(observed | scale * value), where the count is not rounded."""

    observed: float
    scale: float


@dataclass(frozen=True, slots=True)
class LogNormal:
    """Normal(ln observed | ln value, ln kappa)."""

    observed: float
    kappa: float


Constraint: TypeAlias = Normal | Poisson | LogNormal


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
