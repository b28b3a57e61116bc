"""Norm shifts written out as formulas, for what FlexibleInterpVar and a spec do not share."""

from collections.abc import Iterable
from functools import reduce

from rooflow.spec.expression import Expression, number


def joined(operation: str, parts: Iterable[Expression]) -> Expression:
    """``parts`` with a binary operation between them."""
    return reduce(lambda left, right: Expression(operation, (left, right)), parts)


def polynomial(x: Expression, coefficients: list[Expression]) -> Expression:
    """The polynomial with these coefficients of 1, x, x^2, ..."""
    return reduce(lambda rest, c: joined("+", [c, joined("*", [x, rest])]), reversed(coefficients))


def written_out(x: Expression, terms: list[float], *, smooth: bool) -> Expression:
    """The factor at x, for one row of `norm_terms`."""
    log_up, log_down, *coefficients = map(number, terms)
    if not smooth:
        return Expression("exp", (joined("*", [log_up, x]),))
    # The three pieces add up to x, so that the slope is right exactly at a joint too.
    capped = Expression("min", (x, number(1)))
    inner = Expression("max", (capped, number(-1)))
    above, below = joined("-", [x, capped]), joined("-", [inner, capped])
    exponent = joined("+", [joined("*", [log_up, above]), joined("*", [log_down, below])])
    return joined("*", [polynomial(inner, [number(1), *coefficients]), Expression("exp", (exponent,))])
