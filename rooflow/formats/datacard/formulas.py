"""Writes each formula of a card in terms of parameters alone."""

import math
import operator
from collections.abc import Callable, Collection
from graphlib import CycleError, TopologicalSorter

from rooflow.errors import ModelError, unknown
from rooflow.formats.datacard.card import Card
from rooflow.spec import Expression
from rooflow.spec.expression import FUNCTIONS

MAX_NODES = 5000
MAX_HEIGHT = 180

_OPERATIONS: dict[str, Callable[..., float]] = {
    **{
        "+": operator.add,
        "-": operator.sub,
        "*": operator.mul,
        "/": operator.truediv,
        "negate": operator.neg,
    },
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq},
    **{"!=": operator.ne, "!": operator.not_, "abs": abs, "min": min, "max": max},
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
    **{name: getattr(math, name) for name in FUNCTIONS if hasattr(math, name)},
}


def expanded_formulas(card: Card, parameters: Collection[str]) -> dict[str, Expression]:
    """The card's formulas, with the formulas that they use put in."""
    written = {name: d.meaning for name, d in card.definitions.items() if isinstance(d.meaning, Expression)}
    try:
        order = list(TopologicalSorter({name: f.variables() for name, f in written.items()}).static_order())
    except CycleError as error:
        with card.at(card.definitions[error.args[1][0]].line):
            raise ModelError(
                f"the formulas {', '.join(error.args[1][1:])} use each other; break the circle"
            ) from None
    expanded: dict[str, Expression] = {}
    sizes: dict[str, tuple[int, int]] = {}
    for name in filter(written.__contains__, order):
        with card.at(card.definitions[name].line):
            for used in written[name].variables():
                if used not in parameters and used not in written:
                    raise unknown(f"argument of {name!r}:", used, [*parameters, *written])
            # Measured before it is made, since each level of formulas can double the size.
            nodes, height = sizes[name] = _size(written[name], sizes)
            if nodes > MAX_NODES or height > MAX_HEIGHT:
                raise ModelError(
                    f"written out, {name!r} is beyond the limit of {MAX_NODES} terms or {MAX_HEIGHT} levels; "
                    "simplify it"
                )
            expanded[name] = written[name].substituted(expanded)
    return expanded


def _size(expression: Expression, sizes: dict[str, tuple[int, int]]) -> tuple[int, int]:
    if not expression.operands:
        return sizes.get(expression.name, (1, 1))
    nodes, heights = zip(*(_size(operand, sizes) for operand in expression.operands), strict=True)
    return 1 + sum(nodes), 1 + max(heights)


def evaluate(expression: Expression, value_of: Callable[[str], float]) -> float:
    """The value of a formula. It is NaN where the formula has none."""
    operation, operands = expression.operation, expression.operands
    if operation == "number":
        return expression.number
    if operation == "variable":
        return value_of(expression.name)
    if operation == "?":
        return evaluate(operands[1 if evaluate(operands[0], value_of) else 2], value_of)
    if operation not in _OPERATIONS:
        raise ModelError(f"{operation} cannot be evaluated without ROOT; write it with elementary functions")
    values = [evaluate(operand, value_of) for operand in operands]
    try:
        return float(_OPERATIONS[operation](*values))
    except (ArithmeticError, ValueError):
        return math.nan
