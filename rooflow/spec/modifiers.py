"""The ways in which parameters change a sample's yields.

Interpolation between two variations rests on one even function, a smoothed absolute value::

    h(x) = x^2 (15 - 10 x^2 + 3 x^4) / 8   for |x| < 1,   |x| otherwise
    blend(x; down, up, w) = x (up - down) / 2 + w h(x / w) (up + down) / 2

so that ``blend`` is ``x up`` for x >= w and ``-x down`` for x <= -w. A width w of 1 is
HistFactory's additive code 4 (pyhf's code4p); 0 is piecewise linear.
"""

from dataclasses import dataclass
from typing import TypeAlias

from rooflow._types import Array
from rooflow.spec.expression import Expression


@dataclass(frozen=True, slots=True)
class Factor:
    """Multiplies the sample by a parameter."""

    parameter: str


@dataclass(frozen=True, slots=True)
class BinFactors:
    """Multiplies each bin by its own parameter, or by 1 where that is None."""

    name: str
    parameters: tuple[str | None, ...]


@dataclass(frozen=True, slots=True)
class NormShift:
    """Multiplies the sample by ``down`` at -1 and ``up`` at +1, exponentially beyond.

    Without ``width`` a polynomial joins the two sides (HistFactory's and pyhf's code 4). With it
    the factor is exp(blend(x; ln down, ln up, width)): 0.5 is Combine's lnN, 0 HistFactory's code 1.
    """

    parameter: str
    down: float
    up: float
    width: float | None = None


@dataclass(frozen=True, slots=True, eq=False)
class ShapeShift:
    """Adds blend(x; down, up, width) to the template. The arrays are differences from the nominal.

    In a sample with ``log_morphing`` they are logarithms of ratios to the nominal instead.
    """

    parameter: str
    down: Array
    up: Array
    width: float = 1.0


@dataclass(frozen=True, slots=True)
class FormulaFactor:
    """Multiplies the sample by a function of parameters. One name stands for one function."""

    name: str
    expression: Expression


Modifier: TypeAlias = Factor | BinFactors | NormShift | ShapeShift | FormulaFactor


def parameters_of(modifier: Modifier) -> tuple[str, ...]:
    """The names of the parameters that a modifier reads."""
    if isinstance(modifier, BinFactors):
        return tuple(name for name in modifier.parameters if name is not None)
    if isinstance(modifier, FormulaFactor):
        return modifier.expression.variables()
    return (modifier.parameter,)
