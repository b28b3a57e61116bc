"""The RooFit functions of a spec's formulas."""

from collections import Counter
from collections.abc import Iterable, Mapping

from rooflow._types import RootObject
from rooflow.spec.expression import Expression, parts_of, variable
from rooflow.workspace.recipe import Recipe

_WORTH_SHARING = 24  # nodes


class FormulaNodes:
    """Numbers become nodes, so that formulas of one form have one text, which ROOT compiles once.

    A large part that several of ``formulas`` have becomes one node too.
    """

    def __init__(
        self, recipe: Recipe, variables: Mapping[str, RootObject], formulas: Iterable[Expression]
    ) -> None:
        self._recipe, self._variables = recipe, variables
        roots = list(dict.fromkeys(formulas))
        self._uses = Counter(roots)
        self._uses.update(operand for part in set(parts_of(roots)) for operand in part.operands)
        self._made: dict[Expression, RootObject] = {}

    def node(self, wanted: str, expression: Expression) -> RootObject:
        """The one node that has this value."""
        if expression.operation == "variable":
            return self._variables[expression.name]
        if expression not in self._made:
            self._made[expression] = self.new(wanted, expression)
        return self._made[expression]

    def new(self, wanted: str, expression: Expression) -> RootObject:
        """A RooFormulaVar of its own."""
        nodes: list[RootObject] = []
        places: dict[Expression, Expression] = {}

        def placed(node: RootObject) -> Expression:
            nodes.append(node)
            return variable(f"@{len(nodes) - 1}")

        def numbered(part: Expression) -> Expression:
            if part.operation == "number":
                return placed(self._recipe.constant(f"{wanted}_number", part.number))
            is_shared = part is not expression and self._uses[part] > 1 and part.size() >= _WORTH_SHARING
            if not is_shared and part.operation != "variable":
                return Expression(part.operation, tuple(map(numbered, part.operands)))
            if part not in places:
                places[part] = placed(self.node(f"{wanted}_part", part))
            return places[part]

        text = numbered(expression).text(str)
        return self._recipe.formula(wanted, text, nodes or [self._recipe.number(1)])
