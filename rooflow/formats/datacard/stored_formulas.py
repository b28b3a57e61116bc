"""The functions of a card's workspaces as formulas, with which a card stays binned."""

from collections import Counter
from collections.abc import Callable, Sequence

from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.likelihood.tape import untaped_operations
from rooflow.recognition.scalars import Scalars
from rooflow.spec import BinFormulas, Expression, FormulaFactor, Modifier
from rooflow.spec.expression import number, summed, variable


class StoredFormulas:
    """``adopt`` makes a stored variable a parameter of the card, and gives its name there."""

    def __init__(self, adopt: Callable[[RootObject], str]) -> None:
        self._adopt = adopt
        self._readers: dict[int, tuple[Scalars, dict[int, Expression]]] = {}

    def read(self, workspace: RootObject, nodes: Sequence[RootObject]) -> list[Expression] | None:
        """None unless the compiled likelihood has all that they need."""
        scalars, done = self._readers.setdefault(id(workspace), (Scalars((), ()), {}))
        try:
            formulas = [scalars.formula(node) for node in nodes]
        except ModelError, RecursionError:
            return None
        if untaped_operations(formulas):
            return None
        used = dict.fromkeys(name for formula in formulas for name in formula.variables())
        names = {name: variable(self._adopt(scalars.parameters[name])) for name in used}
        return [formula.substituted(names, done) for formula in formulas]


def histogram_factors(name: str, contents: Sequence[Expression], norm: Expression | None) -> list[Modifier]:
    """What makes a flat template a pdf with these contents, times ``norm``. That is usually their sum."""
    bins = BinFormulas(name, tuple(_not_negative(content) for content in contents))
    if norm and _terms(norm) == sum(map(_terms, contents), Counter()):
        return [bins]
    return [bins, FormulaFactor(f"{name}_scale", Expression("/", (norm or number(1), summed(contents))))]


def _terms(expression: Expression) -> Counter[Expression]:
    if expression.operation != "+":
        return Counter([expression])
    return _terms(expression.operands[0]) + _terms(expression.operands[1])


def _not_negative(content: Expression) -> Expression:
    return Expression("max", (content, number(0)))
