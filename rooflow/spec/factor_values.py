"""The values of the factors on a whole sample, for which no engine is needed."""

import math
import operator
from collections.abc import Callable, Iterable

from rooflow.errors import ModelError
from rooflow.spec.expression import FUNCTIONS, Expression
from rooflow.spec.modifiers import Factor, FormulaFactor, Modifier

LOG_NORMAL_WIDTH = 0.5  # of the `NormShift` that is Combine's lnN

_OPERATIONS: dict[str, Callable[..., float]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq},
    **{"!=": operator.ne, "!": operator.not_, "negate": operator.neg, "abs": abs, "min": min, "max": max},
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
    **{name: getattr(math, name) for name in FUNCTIONS if hasattr(math, name)},
}


def common_factor(modifiers: Iterable[Modifier], value_of: Callable[[str], float]) -> float:
    """The product of the parameters and formulas that scale all bins alike. Shifts are left out."""
    product = 1.0
    for modifier in modifiers:
        if isinstance(modifier, Factor):
            product *= value_of(modifier.parameter)
        elif isinstance(modifier, FormulaFactor):
            product *= evaluate(modifier.expression, value_of)
            if not math.isfinite(product):
                raise ModelError(f"{modifier.name!r} has no finite value at the start; change its arguments")
    return product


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
    except ArithmeticError, ValueError:
        return math.nan
