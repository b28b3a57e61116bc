"""The parameters of a card, and the factors with which they scale each column."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rooflow._root import owned
from rooflow.errors import ModelError
from rooflow.formats.datacard import default_ranges
from rooflow.formats.datacard.card import LINEAR_TYPES, LOG_TYPES, Card, Entry, Imported, Row
from rooflow.formats.datacard.formulas import expanded_formulas
from rooflow.formats.datacard.shapes import ShapeFiles
from rooflow.formats.datacard.stored import Stored, set_mass
from rooflow.spec import Expression, Factor, FormulaFactor, Modifier, Normal, NormShift, Parameter, Poisson
from rooflow.spec.edits import bounded
from rooflow.spec.expression import number, variable
from rooflow.spec.factor_values import LOG_NORMAL_WIDTH
from rooflow.workspace.root_model import meant_bounds

MASS = "MH"

type Cell = tuple[Row, Entry]


class Terms:
    """Every parameter that the card could use, by name, and what acts on each column."""

    def __init__(self, card: Card, files: ShapeFiles, mass: float | None, poi_per_signal: bool) -> None:
        self.card = card
        self.functions: dict[str, Stored] = {}  # imported, with free parameters of their own
        self.cells: list[list[Cell]] = [[] for _ in card.columns]
        signals = dict.fromkeys(column.process for column in card.columns if column.signal)
        self.poi_of = {process: f"r_{process}" if poi_per_signal else "r" for process in signals}
        usual = None if poi_per_signal else default_ranges.STRENGTH  # Combine has no default for several
        self.parameters = {n: Parameter(n, 1.0, lower=0.0, default_range=usual) for n in self.poi_of.values()}
        for row in card.rows:
            self._add_row(row)
        for definition in card.params.values():
            assert isinstance(definition.meaning, Parameter)
            self._add(definition.line, definition.meaning)
        for name, definition in card.definitions.items():
            with card.at(definition.line):
                self._define(name, definition.meaning, files, mass)
        formulas = [d.meaning for d in card.definitions.values() if isinstance(d.meaning, Expression)]
        if mass is not None and any(MASS in formula.variables() for formula in formulas):
            self.parameters.setdefault(MASS, Parameter(MASS, mass, fixed=True))
        for name in card.frozen & self.parameters.keys():
            self.parameters[name] = replace(self.parameters[name], fixed=True)
        self._formulas = expanded_formulas(card, self.parameters.keys() | self.functions.keys())
        for name in card.frozen & (self._formulas.keys() | self.functions.keys()):
            with card.at(card.definitions[name].line):
                raise ModelError(f"{name!r} is a function, and cannot be frozen; freeze its arguments")

    def _add_row(self, row: Row) -> None:
        for index, cell in row.entries.items():
            self.cells[index].append((row, cell))
        if row.entries:
            self._add(row.line, _parameter_of(row))

    def _add(self, line: int, parameter: Parameter) -> None:
        first = self.parameters.setdefault(parameter.name, parameter)
        lower, upper = max(first.lower, parameter.lower), min(first.upper, parameter.upper)
        if (first.constraint, first.value) != (parameter.constraint, parameter.value) or (
            parameter.name in self.poi_of.values()
        ):
            with self.card.at(line):
                raise ModelError(f"{parameter.name!r} already names a parameter of another kind; rename one")
        fixed = first.fixed or parameter.fixed
        default = parameter.default_range and first.default_range
        self.parameters[parameter.name] = replace(
            first, lower=lower, upper=upper, fixed=fixed, default_range=default
        )

    def _define(
        self, name: str, meaning: Parameter | Expression | Imported, files: ShapeFiles, mass: float | None
    ) -> None:
        first = self.parameters.get(name)
        if isinstance(meaning, Imported):
            meaning = self._import(files.imported(name, meaning), mass) or meaning
        if not isinstance(meaning, Parameter):
            if first is not None:
                raise ModelError(f"{name!r} names both a function and a parameter; rename one")
        elif first is None:
            self.parameters[name] = meaning
        elif first.constraint is not None and (first.lower, first.upper) == (-math.inf, math.inf):
            # The constraint gives the value, but a range stated here still holds.
            if not meaning.lower <= first.value <= meaning.upper:
                raise ModelError(f"the constraint of {name!r} is centred outside this range; widen the range")
            if math.isfinite(meaning.lower) or math.isfinite(meaning.upper):
                self.parameters[name] = bounded(first, meaning.lower, meaning.upper)

    def _import(self, stored: Stored, mass: float | None) -> Parameter | None:
        leaves = list(owned(stored.node.getVariables()))
        for leaf in leaves:
            if leaf.GetName() == MASS and mass is not None:
                set_mass(leaf, mass)
        if stored.node.InheritsFrom("RooRealVar"):
            return Parameter(
                stored.name, stored.node.getVal(), *meant_bounds(stored.node), stored.node.isConstant()
            )
        card_names = {*self.parameters, *self.card.definitions}
        if all(leaf.isConstant() and leaf.GetName() not in card_names for leaf in leaves):
            return Parameter(stored.name, stored.node.getVal(), fixed=True)
        self.functions[stored.name] = stored
        return None

    def gamma(self, index: int, rate: float) -> tuple[float, float] | None:
        """The control count N and the factor alpha of a column's gmN, whose product must be its rate."""
        cells = [(row, cell) for row, cell in self.cells[index] if row.kind == "gmN"]
        if not cells:
            return None
        row, cell = cells[-1]
        count, alpha, column = row.arguments[0], cell.value, self.card.columns[index]
        with self.card.at(row.line):
            if len(cells) > 1:
                raise ModelError(f"{column} has more than one gmN; keep one")
            if abs(alpha * count - rate) > max(0.05 * max(rate, 1), alpha):
                raise ModelError(
                    f"{count:g} x {alpha:g} is not the rate {rate:g} of {column}; make them agree"
                )
        return count, alpha

    def factors(self, index: int, shifts: Iterable[tuple[Row, float, float]] = ()) -> list[Modifier]:
        """All that scales a column. ``shifts`` are the (down, up) factors that its shape rows bring."""
        column = self.card.columns[index]
        names = [self.poi_of[column.process]] if column.signal else []
        names += self.card.rate_params.get(index, [])
        names += [row.name for row, _ in self.cells[index] if row.kind == "gmN"]
        if len(set(names)) < len(names):
            raise ModelError(f"{column} is scaled twice by one of {', '.join(names)}; rename the rateParam")
        modifiers: list[Modifier] = [
            FormulaFactor(name, self._formulas[name]) if name in self._formulas else Factor(name)
            for name in names
        ]
        for place, (row, cell) in enumerate(self.cells[index]):
            if row.kind in LINEAR_TYPES:
                change = Expression("*", (number(cell.value), variable(row.name)))
                title = f"{row.name} on {column.process} in {column.channel} ({place})"
                modifiers.append(FormulaFactor(title, Expression("+", (number(1), change))))
        stated = [(row, *cell.kappas) for row, cell in self.cells[index] if row.kind in LOG_TYPES]
        return modifiers + _log_normals([*stated, *shifts])

    def initial_value(self, name: str) -> float:
        """The value at which a parameter or an imported function starts."""
        return self.functions[name].node.getVal() if name in self.functions else self.parameters[name].value

    def groups(self, present: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """The card's groups, without the members that have no effect."""
        names = set(present)
        kept = {group: [m for m in members if m in names] for group, members in self.card.groups.items()}
        return {group: tuple(dict.fromkeys(members)) for group, members in kept.items() if members}


def _parameter_of(row: Row) -> Parameter:
    if row.kind == "gmN":
        count = row.arguments[0]
        usual = default_ranges.of_control_count(count)
        return Parameter(row.name, count + 1, lower=0.0, constraint=Poisson(count, 1.0), default_range=usual)
    if row.kind in ("lnU", "shapeU"):
        return Parameter(row.name, 0.0, -1.0, 1.0)
    if row.kind == "unif":
        return Parameter(row.name, sum(row.arguments) / 2, row.arguments[0], row.arguments[1])
    usual = default_ranges.SHAPE if row.kind == "shape" else default_ranges.UNIT_GAUSSIAN
    if row.kind == "trG":  # cut off where a yield would turn negative
        zeros = [-1 / cell.value for cell in row.entries.values()]
        lower = max((zero for zero in zeros if zero < 0), default=-math.inf)
        upper = min((zero for zero in zeros if zero > 0), default=math.inf)
        return Parameter(row.name, 0.0, lower, upper, constraint=Normal(), default_range=usual)
    return Parameter(row.name, 0.0, constraint=Normal(), default_range=usual)


def _log_normals(shifts: Sequence[tuple[Row, float, float]]) -> list[Modifier]:
    """One shift for each parameter. The interpolation is linear in ln(kappa), so kappas multiply."""
    kappas: dict[str, tuple[float, float]] = {}
    for row, down, up in shifts:
        earlier = kappas.get(row.name, (1.0, 1.0))
        kappas[row.name] = (earlier[0] * down, earlier[1] * up)
    return [NormShift(name, *pair, LOG_NORMAL_WIDTH) for name, pair in kappas.items() if pair != (1, 1)]
