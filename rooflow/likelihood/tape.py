"""Formulas as a straight list of operations, each of which fills one slot after the parameters."""

from collections.abc import Iterable, Mapping

from rooflow.spec.expression import Expression, parts_of

CONSTANT, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, EXP, LOG, SQRT, ABS, MIN, MAX = range(12)
_OPERATIONS = {"+": ADD, "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "pow": POWER, "exp": EXP}
_OPERATIONS |= {"log": LOG, "sqrt": SQRT, "abs": ABS, "min": MIN, "max": MAX}
_LARGEST_UNROLLED_POWER = 16


def untaped_operations(expressions: Iterable[Expression]) -> set[str]:
    """The operations of formulas that a tape cannot hold."""
    return {part.operation for part in parts_of(expressions)} - {"number", "variable", "negate", *_OPERATIONS}


class Tape:
    """Steps of (operation, left slot, right slot, constant). Equal subexpressions share a slot."""

    def __init__(self, positions: Mapping[str, int]) -> None:
        self._positions = positions
        self.steps: dict[tuple[int, int, int, float], int] = {}
        self._slots: dict[int, int] = {}

    def slot(self, expression: Expression) -> int:
        """Record a formula, which must outlive the tape, and return the slot of its value."""
        if id(expression) not in self._slots:
            self._slots[id(expression)] = self._recorded(expression)
        return self._slots[id(expression)]

    def _recorded(self, expression: Expression) -> int:
        if expression.operation == "variable":
            return self._positions[expression.name]
        if expression.operation == "number":
            return self._constant(expression.number)
        left, last = self.slot(expression.operands[0]), expression.operands[-1]
        if expression.operation == "negate":
            return self._step(SUBTRACT, self._constant(0.0), left)
        if expression.operation == "pow" and (exponent := _whole_number(last)) is not None:
            return self._whole_power(left, exponent)
        right = self.slot(last) if len(expression.operands) > 1 else left
        return self._step(_OPERATIONS[expression.operation], left, right)

    def _whole_power(self, base: int, exponent: int) -> int:
        # Products keep their derivatives at a base of zero or below, where exp(n log x) has none.
        product = one = self._constant(1.0)
        for _ in range(abs(exponent)):
            product = self._step(MULTIPLY, product, base)
        return product if exponent >= 0 else self._step(DIVIDE, one, product)

    def _constant(self, value: float) -> int:
        return self._step(CONSTANT, 0, 0, value)

    def _step(self, operation: int, left: int, right: int, constant: float = 0.0) -> int:
        return self.steps.setdefault(
            (operation, left, right, constant), len(self._positions) + len(self.steps)
        )


def _whole_number(expression: Expression) -> int | None:
    if expression.operation == "negate":
        value = _whole_number(expression.operands[0])
        return None if value is None else -value
    is_whole = expression.operation == "number" and expression.number.is_integer()
    return int(expression.number) if is_whole and abs(expression.number) <= _LARGEST_UNROLLED_POWER else None
