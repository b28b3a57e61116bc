"""The values of formulas, and of the factors on a whole sample, for which no engine is needed."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rooflow.errors import ModelError
from rooflow.spec.expression import FUNCTIONS, Expression
from rooflow.spec.modifiers import Factor, FormulaFactor, Modifier

LOG_NORMAL_WIDTH = 0.5  # of the `NormShift` that is Combine's lnN

_OPERATIONS: dict[str, Any] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "negate": np.negative},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal},
    **{"!=": np.not_equal, "!": np.logical_not, "&&": np.logical_and, "||": np.logical_or, "?": np.where},
    **{name: getattr(np, name) for name in FUNCTIONS if hasattr(np, name)},
    **{"min": np.minimum, "max": np.maximum, "TMath::Pi": lambda: math.pi},
    **{name: np.vectorize(getattr(math, name), otypes=[float]) for name in ("erf", "erfc")},
}
_LOGICAL = ("&&", "||", "!")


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


def evaluate(expression: Expression, value_of: Callable[[str], Any]) -> Any:
    """The value of a formula, for numbers or for arrays. It is not finite where the formula has none."""
    with np.errstate(all="ignore"):
        found = np.asarray(_evaluate(expression, value_of), float)
    return found if found.ndim else float(found)


def _evaluate(expression: Expression, value_of: Callable[[str], Any]) -> Any:
    operation = expression.operation
    if operation == "number":
        return expression.number
    if operation == "variable":
        return value_of(expression.name)
    if operation not in _OPERATIONS:
        raise ModelError(f"{operation} cannot be evaluated without ROOT; write it with elementary functions")
    values = [_evaluate(operand, value_of) for operand in expression.operands]
    # NumPy would add truth values as a logical or.
    return _OPERATIONS[operation](*(v if operation in _LOGICAL else np.asarray(v, float) for v in values))
