"""Formulas in ROOT's syntax, parsed against an allow-list so that text never runs as C++."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rooflow.errors import ModelError, naming, unknown

MAX_TOKENS = 1000
MAX_NESTING = 60

# The least and the most arguments of each function that a formula may call.
FUNCTIONS: dict[str, tuple[int, int]] = {
    **dict.fromkeys(["exp", "log", "log10", "sqrt", "abs", "erf", "erfc", "floor", "ceil"], (1, 1)),
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"], (1, 1)),
    **dict.fromkeys(["pow", "atan2", "min", "max", "TMath::Poisson", "TMath::Sign"], (2, 2)),
    **dict.fromkeys(["TMath::Gamma", "TMath::LnGamma", "TMath::Freq"], (1, 1)),
    **dict.fromkeys(["TMath::Gaus", "TMath::Landau"], (1, 4)),
    "TMath::BreitWigner": (1, 3),
    "TMath::Voigt": (3, 3),
    "TMath::Pi": (0, 0),
}
_ALIASES = {f"TMath::{name}".lower(): name for name in FUNCTIONS if "::" not in name}
_ALIASES |= {f"std::{name}": name for name in FUNCTIONS} | {"tmath::power": "pow", "fabs": "abs"}
_PRECEDENCE = {"||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4}
_PRECEDENCE |= {"+": 5, "-": 5, "*": 6, "/": 6, "^": 8, "**": 8}
_UNARY_PRECEDENCE = 7
_TOKEN = re.compile(
    r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|@\d{1,4}|x\[\d{1,4}\]|[A-Za-z_]\w*(?:::\w+)?|\*\*|&&|\|\||[<>=!]=|\S",
    re.ASCII,
)


class _Memory:
    """What a node has worked out. Formulas share their parts, so walking them whole again is slow."""

    __slots__ = ("_hash", "_size", "_variables")
    _hash: int
    _size: int
    _variables: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Expression(_Memory):
    """A node of a formula: ``"number"``, ``"variable"``, or an operator or function with operands."""

    operation: str
    operands: tuple[Expression, ...] = ()
    number: float = 0.0
    name: str = ""

    def __hash__(self) -> int:
        if not hasattr(self, "_hash"):
            object.__setattr__(self, "_hash", hash((self.operation, self.operands, self.number, self.name)))
        return self._hash

    def size(self) -> int:
        """The number of nodes, once shared parts are written out."""
        if not hasattr(self, "_size"):
            object.__setattr__(self, "_size", 1 + sum(operand.size() for operand in self.operands))
        return self._size

    def variables(self) -> tuple[str, ...]:
        """The variables in order of first use."""
        if not hasattr(self, "_variables"):
            below = (name for operand in self.operands for name in operand.variables())
            names = (self.name,) if self.operation == "variable" else tuple(dict.fromkeys(below))
            object.__setattr__(self, "_variables", names)
        return self._variables

    def substituted(
        self, replacements: Mapping[str, Expression], done: dict[int, Expression] | None = None
    ) -> Expression:
        """Put expressions in the place of variables. Calls that share ``done`` keep their parts shared."""
        if not self.operands:
            return replacements.get(self.name, self)
        done = {} if done is None else done
        if id(self) not in done:
            operands = tuple(operand.substituted(replacements, done) for operand in self.operands)
            done[id(self)] = Expression(self.operation, operands)
        return done[id(self)]

    def text(self, spell: Callable[[str], str]) -> str:
        """Write the formula for ROOT, with every number a double and variables as ``spell`` gives them."""
        if self.operation == "number":
            return repr(self.number) if self.number >= 0 else f"({self.number!r})"
        if self.operation == "variable":
            return spell(self.name)
        parts = [operand.text(spell) for operand in self.operands]
        if self.operation == "?":
            return f"({parts[0]}?{parts[1]}:{parts[2]})"
        if self.operation == "negate":
            return f"(-{parts[0]})"
        if self.operation == "!":
            return f"(1.0*!{parts[0]})"
        if self.operation in ("+", "-", "*", "/"):
            return f"({self.operation.join(parts)})"
        if self.operation in _PRECEDENCE:
            return f"(1.0*({self.operation.join(parts)}))"  # C++ would divide truth values as integers
        return f"{self.operation}({','.join(parts)})"


def number(value: float) -> Expression:
    """The expression that is a constant."""
    return Expression("number", number=float(value))


def variable(name: str) -> Expression:
    """The expression that is one variable."""
    return Expression("variable", name=name)


def parts_of(expressions: Iterable[Expression]) -> Iterator[Expression]:
    """The formulas and all their parts. One that several share comes once."""
    pending, seen = list(expressions), set[int]()
    while pending:
        if id(part := pending.pop()) not in seen:
            seen.add(id(part))
            pending += part.operands
            yield part


def summed(parts: Sequence[Expression]) -> Expression:
    """The sum, in halves, so that a long one is not deeply nested."""
    if len(parts) < 2:
        return parts[0] if parts else number(0)
    return Expression("+", (summed(parts[: len(parts) // 2]), summed(parts[len(parts) // 2 :])))


def parse_formula(text: str, arguments: Sequence[str], *, functions: Collection[str] = ()) -> Expression:
    """Parse a formula whose variables are ``arguments``, by name or as ``@0``, ``@1``, ...

    ``functions`` are allowed beside `FUNCTIONS`, with any number of arguments.

    >>> parse_formula("1/2*a^2 - @1", ["a", "b"]).text(str)
    '(((1.0/2.0)*pow(a,2.0))-b)'
    """
    with naming(f"formula {text[:200]!r}"):
        parser = _Parser(text, arguments, functions)
        expression = parser.conditional(0)
        parser.expect("")
    if _height(expression) > 3 * MAX_NESTING:
        raise ModelError(f"formula {text[:200]!r}: has over {3 * MAX_NESTING} chained operations; split it")
    return expression


def _height(expression: Expression) -> int:
    level, height = [expression], 0
    while level:
        level, height = [operand for node in level for operand in node.operands], height + 1
    return height


class _Parser:
    def __init__(self, text: str, arguments: Sequence[str], functions: Collection[str]) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._arguments = arguments
        self._functions = functions
        if len(self._tokens) > MAX_TOKENS:
            raise ModelError(f"longer than the limit of {MAX_TOKENS} symbols; split it")

    def _accept(self, token: str) -> bool:
        return self._tokens[-1] == token and self._tokens.pop() == token

    def expect(self, token: str) -> None:
        found = self._tokens[-1]
        if not self._accept(token):
            expected = repr(token) if token else "an operator"
            raise ModelError(f"expected {expected} but found {repr(found) if found else 'the end'}")

    def conditional(self, depth: int) -> Expression:
        condition = self._binary(1, depth)
        if not self._accept("?"):
            return condition
        then = self.conditional(depth + 1)
        self.expect(":")
        return Expression("?", (condition, then, self.conditional(depth + 1)))

    def _binary(self, weakest: int, depth: int) -> Expression:
        left = self._operand(depth)
        while (precedence := _PRECEDENCE.get(self._tokens[-1], 0)) >= weakest:
            operator = self._tokens.pop()
            if operator in ("^", "**"):
                left = Expression("pow", (left, self._binary(precedence, depth + 1)))
            else:
                left = Expression(operator, (left, self._binary(precedence + 1, depth)))
        return left

    def _operand(self, depth: int) -> Expression:
        if depth > MAX_NESTING:
            raise ModelError(f"nested more than {MAX_NESTING} deep; split it")
        token = self._tokens.pop()
        if not token:
            raise ModelError("ends where a value is needed")
        if token in ("-", "+", "!"):
            operand = self._binary(_UNARY_PRECEDENCE, depth + 1)
            return operand if token == "+" else Expression("negate" if token == "-" else "!", (operand,))
        if token == "(":
            inner = self.conditional(depth + 1)
            self.expect(")")
            return inner
        if re.match(r"\.?[0-9]", token):
            if not math.isfinite(float(token)):
                raise ModelError(f"the number {token} is too large")
            return number(float(token))
        if position := re.fullmatch(r"@([0-9]+)|x\[([0-9]+)\]", token):
            index = int(position[1] or position[2])
            if index >= len(self._arguments):
                raise ModelError(f"{token} is used but there are {len(self._arguments)} arguments")
            return variable(self._arguments[index])
        if not re.match(r"[A-Za-z_]", token):
            raise ModelError(f"{token!r} is not allowed here")
        if self._accept("("):
            return self._call(token, depth)
        if token in self._arguments:
            return variable(token)
        if token == "pi":
            return number(math.pi)
        raise unknown("variable", token, self._arguments)

    def _call(self, written: str, depth: int) -> Expression:
        name = written if written in self._functions else _ALIASES.get(written.lower(), written)
        if name not in FUNCTIONS and name not in self._functions:
            raise unknown("function", written, [*FUNCTIONS, *self._functions])
        operands: list[Expression] = []
        while not self._accept(")"):
            if operands:
                self.expect(",")
            operands.append(self.conditional(depth + 1))
        least, most = (0, MAX_TOKENS) if name in self._functions else FUNCTIONS[name]
        if not least <= len(operands) <= most:
            raise ModelError(f"{written} cannot take {len(operands)} arguments")
        return Expression(name, tuple(operands))
