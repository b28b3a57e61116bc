"""The nodes that do not depend on an observable, as numbers and formulas."""

import re
from collections.abc import Collection

from rooflow._root import label
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.spec.expression import Expression, number, parse_formula, summed, variable
from rooflow.workspace.constraint_forms import factors, summands
from rooflow.workspace.norm_formulas import joined, polynomial

_MAX_OPERATIONS = 100_000  # once written out, which shared nodes can make endless


class Unrecognised(ModelError):
    """A workspace holds something that no spec can say exactly."""


def foreign(node: RootObject, role: str) -> Unrecognised:
    """The reason for a node that cannot play its role."""
    return Unrecognised(f"{label(node)!r}, a {node.ClassName()}, is not {role} that the Newton engine knows")


def parsed(node: RootObject) -> tuple[Expression, dict[str, RootObject]]:
    """A RooFormulaVar's formula, and the nodes that its variables stand for."""
    nodes = list(node.dependents())
    names = [argument.GetName() for argument in nodes]
    return parse_formula(node.expression(), names), dict(zip(names, nodes, strict=True))


def arguments(node: RootObject, pattern: str) -> list[RootObject]:
    """``@0``, ``@1``, ... of a node that is the formula ``pattern``; else nothing."""
    if node.ClassName() != "RooFormulaVar":
        return []
    expression, nodes = parsed(node)
    fits = len(nodes) == len(set(re.findall(r"@\d", pattern)))
    return list(nodes.values()) if fits and expression == parse_formula(pattern, list(nodes)) else []


class Scalars:
    """Reads nodes, and remembers which variables became parameters and which became numbers."""

    def __init__(self, measured: Collection[str], pois: Collection[str]) -> None:
        self.parameters: dict[str, RootObject] = {}
        self.folded: set[str] = set()
        self._measured, self._pois = measured, pois
        self._labels: dict[str, str] = {}
        self._formulas: dict[str, Expression] = {}

    def is_fixed(self, node: RootObject) -> bool:
        """Whether a node is a number, or a variable that no fit, test or toy moves."""
        if node.ClassName() == "RooRealVar":
            return (
                node.isConstant() and node.GetName() not in self._measured and label(node) not in self._pois
            )
        return node.ClassName() == "RooConstVar"

    def parameter(self, node: RootObject) -> str:
        """The user's name for a variable, which is from now on a parameter."""
        name = node.GetName()
        if name not in self._labels:
            if node.ClassName() != "RooRealVar" or name in self._measured:
                raise Unrecognised(f"{label(node)!r} is used where only a parameter can be")
            self._labels[name] = label(node)
            first: RootObject = self.parameters.setdefault(label(node), node)
            if first.GetName() != name:
                raise Unrecognised(f"two variables are named {label(node)!r}")
        return self._labels[name]

    def number(self, node: RootObject) -> float:
        """The value of a node that must be constant."""
        kind = node.ClassName()
        if kind in ("RooProduct", "RooAddition", "RooFormulaVar"):
            for server in node.servers():
                self.number(server)
        elif not self.is_fixed(node):
            raise Unrecognised(f"{label(node)!r} can vary, where the Newton engine needs a constant")
        elif kind == "RooRealVar":
            self.folded.add(node.GetName())
        return node.getVal()

    def scaled(self, node: RootObject) -> tuple[RootObject, float]:
        """A node as a variable times a positive constant."""
        parts = list(factors(node))
        candidates = [part for part in parts if not self.is_fixed(part)]
        if not candidates:
            variables = [part for part in parts if part.ClassName() == "RooRealVar"]
            candidates = [part for part in variables if label(part) in self.parameters] or variables[:1]
        scale = 1.0
        if len(candidates) == 1 and candidates[0].ClassName() == "RooRealVar":
            for part in parts:
                scale *= 1.0 if part is candidates[0] else self.number(part)
            if scale > 0:
                return candidates[0], scale
        raise Unrecognised(f"{label(node)!r} is not a parameter times a positive constant")

    def formula(self, node: RootObject) -> Expression:
        """A function of parameters."""
        name = node.GetName()
        if name not in self._formulas:
            self._formulas[name] = self._formula(node)
        if self._formulas[name].size() > _MAX_OPERATIONS:
            raise Unrecognised(f"the function {label(node)!r} has over {_MAX_OPERATIONS} operations")
        return self._formulas[name]

    def _formula(self, node: RootObject) -> Expression:
        match node.ClassName():
            case "RooConstVar":
                return number(node.getVal())
            case "RooRealVar":
                return variable(self.parameter(node))
            case "RooProduct":
                return joined("*", [self.formula(part) for part in factors(node)] or [number(1)])
            case "RooAddition":
                return summed([self.formula(part) for part in summands(node)])
            case "RooPolyVar" if node.lowestOrder() == 0 and len(node.coefList()):
                return polynomial(self.formula(node.x()), [self.formula(c) for c in node.coefList()])
            case "RooFormulaVar":
                expression, nodes = parsed(node)
                return expression.substituted({n: self.formula(nodes[n]) for n in expression.variables()})
        raise foreign(node, "a function")
