"""The ways in which parameters change a sample's yields.

Interpolation between two variations rests on one even function, a smoothed absolute value::

    h(x) = x^2 (15 - 10 x^2 + 3 x^4) / 8   for |x| < 1,   |x| otherwise
    blend(x; down, up, w) = x (up - down) / 2 + w h(x / w) (up + down) / 2

so that ``blend`` is ``x up`` for x >= w and ``-x down`` for x <= -w. A width w of 1 is
HistFactory's additive code 4 (pyhf's code4p); 0 is piecewise linear.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.spec.expression import Expression

_POWERS = np.linspace(-1, 1, 401)[:, None] ** np.arange(1, 7)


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


@dataclass(frozen=True, slots=True)
class BinFormulas:
    """Multiplies each bin by its own function of parameters."""

    name: str
    expressions: tuple[Expression, ...]


type Modifier = Factor | BinFactors | NormShift | ShapeShift | FormulaFactor | BinFormulas

BIN_BY_BIN = (ShapeShift, BinFactors, BinFormulas)
"""The modifiers that do not scale all bins alike."""


def formulas_of(modifier: Modifier) -> tuple[Expression, ...]:
    """The formulas that a modifier holds."""
    if isinstance(modifier, BinFormulas):
        return modifier.expressions
    return (modifier.expression,) if isinstance(modifier, FormulaFactor) else ()


def substituted(
    modifier: FormulaFactor | BinFormulas,
    replacements: Mapping[str, Expression],
    done: dict[int, Expression] | None = None,
) -> FormulaFactor | BinFormulas:
    """The modifier with expressions in the place of parameters, as `Expression.substituted`."""
    done = {} if done is None else done
    made = tuple(formula.substituted(replacements, done) for formula in formulas_of(modifier))
    if isinstance(modifier, BinFormulas):
        return BinFormulas(modifier.name, made)
    return FormulaFactor(modifier.name, *made)


def parameters_of(modifier: Modifier) -> tuple[str, ...]:
    """The names of the parameters that a modifier reads."""
    if isinstance(modifier, BinFactors):
        return tuple(name for name in modifier.parameters if name is not None)
    if isinstance(modifier, FormulaFactor | BinFormulas):
        return tuple(dict.fromkeys(name for each in formulas_of(modifier) for name in each.variables()))
    return (modifier.parameter,)


@cache
def _polynomial_from_ends() -> Array:
    """Maps value - 1, slope and curvature at +1 and at -1 to the coefficients of x, ..., x^6."""
    k = np.arange(1.0, 7.0)
    ends = [row for x in (1.0, -1.0) for row in (x**k, k * x ** (k - 1), k * (k - 1) * x ** (k - 2))]
    return np.round(np.linalg.inv(ends) * 16) / 16


def norm_terms(down: Array, up: Array) -> Array:
    """For each `NormShift`: ln up, ln down, and the six coefficients of the polynomial that joins them."""
    # A factor of zero has zero derivatives, as in ROOT. The floor keeps 0 x ln 0 finite.
    log_up, log_down = np.log(np.maximum(up, 1e-300)), np.log(np.maximum(down, 1e-300))
    ends = np.array([up - 1, up * log_up, up * log_up**2, down - 1, -down * log_down, down * log_down**2])
    return np.ascontiguousarray(np.vstack([log_up, log_down, _polynomial_from_ends() @ ends]).T)


def dips_below_zero(terms: Array) -> NDArray[np.bool_]:
    """Which rows of `norm_terms` have a polynomial that turns negative. ROOT cuts it off; pyhf does not."""
    return (_POWERS @ terms[:, 2:].T).min(axis=0) < -1 - 1e-12
