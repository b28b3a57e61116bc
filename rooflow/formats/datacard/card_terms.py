"""The parameters of a card, and the factors with which they scale each column."""

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from rooflow._root import label, owned
from rooflow._types import RootObject
from rooflow._variables import set_anywhere
from rooflow.errors import ModelError, first_few
from rooflow.formats.datacard import default_ranges
from rooflow.formats.datacard.card import LINEAR_TYPES, LOG_TYPES, Card, Entry, Imported, Line, Row
from rooflow.formats.datacard.formulas import expanded_formulas
from rooflow.formats.datacard.scaling import Scaling
from rooflow.formats.datacard.shapes import ShapeFiles
from rooflow.formats.datacard.stored import Stored, check_same_constant, checked_splines
from rooflow.formats.datacard.stored_formulas import StoredFormulas
from rooflow.spec import Expression, Factor, FormulaFactor, Modifier, Normal, NormShift, Parameter, Poisson
from rooflow.spec.expression import number, variable
from rooflow.spec.factor_values import LOG_NORMAL_WIDTH
from rooflow.workspace.root_model import meant_bounds

MASS = "MH"

type Cell = tuple[Row, Entry]


class Terms:
    """Every parameter that the card could use, by name, and what acts on each column."""

    def __init__(self, card: Card, files: ShapeFiles, mass: float | None, scaling: Scaling) -> None:
        self.card, self.scaling = card, scaling
        self.signals = {column.process for column in card.columns if column.signal}
        self.functions: dict[str, Stored] = {}  # imported, and not as formulas
        self.constants: dict[str, Stored] = {}  # imported functions that are taken as numbers
        self._first_rows: dict[str, Row] = {}
        self.cells: list[list[Cell]] = [[] for _ in card.columns]
        self.parameters = dict(scaling.pois)
        self.adopted: set[str] = set()  # the parameters that only a workspace defines
        self.stored_formulas = StoredFormulas(self._adopt)
        for row in card.rows:
            self._add_row(row)
        for definition in card.params.values():
            assert isinstance(definition.meaning, Parameter)
            self._add(definition.line, definition.meaning)
        if mass is not None:
            self.parameters.setdefault(MASS, Parameter(MASS, mass, fixed=True))
        imported: dict[str, Expression] = {}
        # Imports come last, since the variables in them give way to the card's.
        for name, each in sorted(
            card.definitions.items(), key=lambda pair: isinstance(pair[1].meaning, Imported)
        ):
            with card.at(each.line):
                if not isinstance(each.meaning, Imported):
                    self._define(name, each.meaning)
                elif each.line and (formula := self._import(files.imported(name, each.meaning, each.line))):
                    imported[name] = formula
        for name in card.frozen & self.parameters.keys():
            self.parameters[name] = replace(self.parameters[name], fixed=True)
        if mass is not None and not self.parameters[MASS].fixed:
            card.notes.append(
                f"as in Combine, {MASS!r} floats although mass={mass:g} is given, since it has a param line "
                f"or is a POI; fixed({MASS}={mass:g}) holds it"
            )
        self._formulas = expanded_formulas(card, self.parameters.keys() | self.functions.keys(), imported)
        for name in card.frozen & (self._formulas.keys() | self.functions.keys()):
            with card.at(card.definitions[name].line):
                raise ModelError(f"{name!r} is a function, and cannot be frozen; freeze its arguments")

    def _add_row(self, row: Row) -> None:
        for index, cell in row.entries.items():
            self.cells[index].append((row, cell))
        if row.entries:
            with self.card.at(row.line):
                _check_same_gamma(self._first_rows.setdefault(row.name, row), row)
                self._add(row.line, _parameter_of(row))

    def _add(self, line: Line | None, parameter: Parameter) -> None:
        first = self.parameters.setdefault(parameter.name, parameter)
        lower, upper = max(first.lower, parameter.lower), min(first.upper, parameter.upper)
        if (first.constraint, first.value) != (parameter.constraint, parameter.value) or (
            parameter.name in self.scaling.pois
        ):
            with self.card.at(line):
                raise ModelError(f"{parameter.name!r} already names a parameter of another kind; rename one")
        fixed = first.fixed or parameter.fixed
        default = parameter.default_range and first.default_range
        self.parameters[parameter.name] = replace(
            first, lower=lower, upper=upper, fixed=fixed, default_range=default
        )

    def _define(self, name: str, meaning: Parameter | Expression) -> None:
        first = self.parameters.get(name)
        if isinstance(meaning, Expression):
            self._refuse_parameter(name)
        elif first is None:
            self.parameters[name] = meaning
        elif meaning.fixed != first.fixed or meaning.lower > first.lower or meaning.upper < first.upper:
            self.card.notes.append(
                f"as in Combine, {name!r} keeps its first meaning, and the range of its rateParam or extArg "
                "line has no effect; a param line can state one"
            )

    def _refuse_parameter(self, name: str) -> None:
        if name in self.parameters:
            raise ModelError(f"{name!r} names both a function and a parameter; rename one")

    def _import(self, stored: Stored) -> Expression | None:
        if stored.node.InheritsFrom("RooRealVar"):
            self._adopt(stored.node)
            return None
        self._refuse_parameter(stored.name)
        if formulas := self.stored_formulas.read(stored.workspace, [stored.node]):
            return formulas[0]
        if (value := self._constant_value(stored.node)) is None:
            self.functions[stored.name] = stored
        else:
            self.parameters[stored.name] = Parameter(stored.name, value, fixed=True)
            self.constants[stored.name] = stored
        return None

    def keep_functions(self) -> None:
        """Take no function as a number. In a workspace each can follow an edit of the mass."""
        for name in self.constants:
            del self.parameters[name]
        self.functions |= self.constants
        self.constants = {}

    def note_constants(self, present: Container[str]) -> None:
        """Say which functions became numbers, although their variables stay in the model."""
        for name, stored in self.constants.items():
            read = [label(leaf) for leaf in owned(stored.node.getVariables()) if label(leaf) in present]
            if read and name in present:
                self.card.notes.append(
                    f"{name!r} is taken as a number, and does not follow an edit of {first_few(read)}; "
                    "load the card again for another value"
                )

    def _constant_value(self, function: RootObject) -> float | None:
        """The value of a function, such as a spline in the mass, if no fit can change it."""
        leaves = list(owned(function.getVariables()))
        for leaf in leaves:
            own = self.parameters.get(leaf.GetName())
            if not (own.fixed if own else leaf.isConstant()):
                return None
        for leaf in leaves:
            if own := self.parameters.get(leaf.GetName()):
                set_anywhere(leaf, own.value)
        checked_splines(function, {})
        return float(function.getVal())

    def _adopt(self, variable: RootObject) -> str:
        name = self.card.renamed_params.get(label(variable), label(variable))
        is_fixed = variable.isConstant() or name in self.card.frozen
        stored = Parameter(name, variable.getVal(), *meant_bounds(variable), is_fixed)
        if (first := self.parameters.setdefault(name, stored)) is stored:
            self.adopted.add(name)
        elif name in self.adopted and first.fixed and stored.fixed:
            check_same_constant(name, first.value, stored.value)
        return name

    def pois(self, present: Container[str]) -> tuple[str, ...]:
        """Those that act on something."""
        if self.scaling.is_mapped and (idle := [name for name in self.scaling.pois if name not in present]):
            titles = [column.title for column in self.card.columns]
            raise ModelError(
                f"poi_map declares {first_few(idle)}, but scales nothing by that. A key must match the start "
                f"of CHANNEL/PROCESS, such as {first_few(titles)}, and the last that matches decides; "
                "correct the keys or their order"
            )
        if not (found := tuple(name for name in self.scaling.pois if name in present)):
            raise ModelError("poi_map gives no process a POI; declare one, as in 'r_ggH[1,0,10]'")
        return found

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
        names = [self.scaling.factors[index]] if index in self.scaling.factors else []
        names += self.card.rate_params.get(index, [])
        names += [row.name for row, _ in self.cells[index] if row.kind in ("gmN", "gmM")]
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


def _check_same_gamma(first: Row, row: Row) -> None:
    if first.kind == row.kind in ("gmN", "gmM") and _parameter_of(first) != _parameter_of(row):
        what = "count" if row.kind == "gmN" else "width"
        raise ModelError(
            f"the {row.kind} {row.name!r} has another {what} in {first.line.path}, line {first.line}; "
            "make them agree, or rename one"
        )


def _parameter_of(row: Row) -> Parameter:
    if row.kind == "gmN":
        count = row.arguments[0]
        usual = default_ranges.of_control_count(count)
        return Parameter(row.name, count + 1, lower=0.0, constraint=Poisson(count, 1.0), default_range=usual)
    if row.kind == "gmM":
        width, *others = {cell.value for cell in row.entries.values()}
        if others or width > 1:
            raise ModelError(
                f"the entries of {row.name!r} must be one relative error, of at most 1; or use lnN"
            )
        # A gamma density of mean 1 is, in the factor, the likelihood of a count.
        measured, usual = Poisson(width**-2 - 1, width**-2), default_ranges.of_gamma_factor(width)
        return Parameter(row.name, 1.0, lower=0.0, constraint=measured, default_range=usual)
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
