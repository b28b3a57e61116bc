"""Fills a workspace from checked definitions, by factory strings that RooFit reads as they are meant."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rooflow._root import as_set, root
from rooflow._types import RootObject
from rooflow.spec.expression import Expression
from rooflow.workspace.constructed import CONSTRUCTORS, Table, add_table
from rooflow.workspace.definitions import Argument, Call, Category, Joined, Variable, Word, members
from rooflow.workspace.factory import run_factory
from rooflow.workspace.factory_classes import SHAPE
from rooflow.workspace.factory_language import Program
from rooflow.workspace.integrators import normalise_accurately
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import BACKGROUND_CONFIG, OBSERVED_DATA, SIGNAL_CONFIG, set_label

_CONVOLUTION_POINTS = 8192
_MORPHING_POINTS = 1000  # by default a morphed pdf is a table of only 100


def fill_workspace(
    workspace: RootObject,
    program: Program,
    macro_functions: Mapping[str, str],
    tables: Mapping[str, Table] | None = None,
) -> dict[str, RootObject]:
    """Make all that a program defines, with a table for each shape. Return the nodes by the user's names."""
    writer = _Writer(workspace, program, macro_functions)
    writer.write(tables or {})
    nodes = {name: workspace.arg(safe) for name, safe in writer.safe.items()}
    for name, definition in program.definitions.items():
        node = nodes[name]
        set_label(node, name)
        if isinstance(definition, Variable) and definition.bounds:
            if math.isinf(definition.bounds[0]):
                node.removeMin()
            if math.isinf(definition.bounds[1]):
                node.removeMax()
        elif isinstance(definition, Call):
            _make_accurate(node, definition.kind, [nodes.get(str(each)) for each in definition.arguments])
    return nodes


def _make_accurate(node: RootObject, kind: str, arguments: Sequence[RootObject]) -> None:
    """Change those of RooFit's settings that give a wrong or a rough density."""
    match kind:
        case "FCONV":
            observable = arguments[0]
            _sample_finely(node, observable)
            node.setShift(_grid_offset(observable), (observable.getMin() + observable.getMax()) / 2)
        case "EXPR" | "Voigtian" | "EffProd":
            normalise_accurately(node)
        case "Hypatia2":  # the search for a closed form crashes if lambda is no variable
            node.forceNumInt()
            normalise_accurately(node)
        case "Legendre":  # the closed form is the integral from -1 to 1, whatever the range
            node.forceNumInt((arguments[0].getMin(), arguments[0].getMax()) != (-1, 1))
        case "IntegralMorph" if not arguments[2].hasBinning("cache"):
            arguments[2].setBins(_MORPHING_POINTS, "cache")


def _sample_finely(convolution: RootObject, observable: RootObject) -> None:
    observable.setBins(_CONVOLUTION_POINTS, "cache")
    convolution.setBufferFraction(1.0)  # the transform is cyclic: tails must not come in at the other end


def _grid_offset(observable: RootObject) -> float:
    """How far RooFit displaces a convolution, by taking a point of its grid for zero. Two Gaussians tell."""
    roofit, low, high = root(), observable.getMin(), observable.getMax()
    centre, width = (low + high) / 2, (high - low) / 20
    x = roofit.RooRealVar("x", "", low, high)
    numbers = [roofit.RooConstVar(f"number_{i}", "", value) for i, value in enumerate((centre, 0.0, width))]
    parts = [roofit.RooGaussian(f"part_{i}", "", x, numbers[i], numbers[2]) for i in (0, 1)]
    both, normalisation, heights = roofit.RooFFTConvPdf("both", "", x, *parts), as_set([x]), []
    _sample_finely(both, x)
    both.setExpensiveObjectCache(cache := roofit.RooExpensiveObjectCache())  # the global one goes by names
    for side in (-1, 1):
        x.setVal(centre + side * width)
        heights.append(both.getVal(normalisation))
    del both, cache  # before the parts
    return width * math.log(heights[0] / heights[1])


def _operations(formula: Expression) -> Iterator[str]:
    yield from formula.operation.split("::")
    for operand in formula.operands:
        yield from _operations(operand)


class _Writer:
    def __init__(self, workspace: RootObject, program: Program, macro_functions: Mapping[str, str]) -> None:
        self._workspace = workspace
        self._program = program
        self._macro_functions = macro_functions
        calls = [each for each in program.definitions.values() if isinstance(each, Call)]
        # RooFit puts a variable in the place of a function of the same name.
        called = {name for call in calls if call.formula for name in _operations(call.formula)}
        reserved = called - {"number", "variable", "negate"}
        self._names = Names([SIGNAL_CONFIG, BACKGROUND_CONFIG, OBSERVED_DATA, *reserved])
        self.safe = self._names.new_for_all(program.definitions)

    def write(self, tables: Mapping[str, Table]) -> None:
        for name, definition in self._program.definitions.items():
            safe = self.safe[name]
            if isinstance(definition, Variable):
                run_factory(self._workspace, f"{safe}[{','.join(map(repr, _numbers(definition)))}]")
            elif isinstance(definition, Category):
                states = ",".join(f"{state}={index}" for state, index in definition.states)
                run_factory(self._workspace, f"{safe}[{states}]")
            elif definition.kind == SHAPE:
                axes = [self._node(axis, safe) for axis in members(definition.arguments[0])]
                add_table(self._workspace, safe, self._names.new(f"{safe}_table"), axes, tables[name])
            elif construct := CONSTRUCTORS.get(definition.kind):
                construct(self._workspace, safe, definition.arguments, partial(self._node, owner=safe))
            else:
                run_factory(self._workspace, self._call(safe, definition))

    def _node(self, argument: Argument, owner: str) -> RootObject:
        if isinstance(argument, float):
            return self._workspace.arg(self._helper("ConstVar", f"{owner}_constant", repr(argument)))
        return self._workspace.arg(self.safe[str(argument)])

    def _call(self, name: str, call: Call) -> str:
        kind, arguments = call.kind, call.arguments
        if kind == "Poisson":  # by default RooFit rounds the count down
            arguments = (*arguments[:2], 1.0)
        elif kind == "Uniform" and isinstance(arguments[0], str):
            arguments = (Joined(",", arguments),)
        elif kind == "SUM" and isinstance(arguments[0], str):
            kind, arguments = "AddPdf", (Joined(",", arguments),)
        written = [self._argument(argument, name, kind) for argument in arguments]
        if call.formula:
            variables = call.formula.variables()
            formula = self._qualified(call.formula).text(lambda variable: f"@{variables.index(variable)}")
            written.insert(0, f"'{formula}'")
        return f"{kind}::{name}({','.join(written)})"

    def _qualified(self, formula: Expression) -> Expression:
        if not formula.operands and formula.operation in ("number", "variable"):
            return formula
        operation = self._macro_functions.get(formula.operation, formula.operation)
        return replace(formula, operation=operation, operands=tuple(map(self._qualified, formula.operands)))

    def _argument(self, argument: Argument, owner: str, kind: str = "") -> str:
        if isinstance(argument, str):
            return self.safe[argument]
        if isinstance(argument, Word):
            return f"'{argument.text}'" if kind == "Efficiency" else argument.text
        if isinstance(argument, float):
            if float(f"{argument:g}") == argument:
                return f"{argument:g}"
            # RooFit names a constant by its first six digits, and takes two of one name for the same.
            return self._helper("ConstVar", f"{owner}_constant", repr(argument))
        if argument.sign == "=":
            return f"{argument.parts[0]}={self._argument(argument.parts[1], owner)}"
        parts = [self._argument(part, owner) for part in argument.parts]
        if argument.sign == ",":
            return f"{{{','.join(parts)}}}"
        if argument.sign == "|" and parts[1].startswith("{"):  # RooFit crashes on braces here
            parts[1] = f"set::{self._names.new(f'{owner}_given')}({parts[1][1:-1]})"
        if kind == "sum":  # the factory's own sum of products takes a*a for a
            return self._helper("prod", f"{owner}_term", ",".join(parts))
        if len(parts) > 2:  # the factory knows products of two only
            parts = [self._helper("prod", f"{owner}_factor", ",".join(parts[:-1])), parts[-1]]
        return argument.sign.join(parts)

    def _helper(self, kind: str, wanted: str, arguments: str) -> str:
        name = self._names.new(wanted)
        run_factory(self._workspace, f"{kind}::{name}({arguments})")
        return name


def _numbers(variable: Variable) -> tuple[float, ...]:
    """Value and bounds for the factory, which takes no infinity."""
    if variable.bounds is None:
        assert variable.value is not None
        return (variable.value,)
    low, high = variable.bounds
    value = variable.value
    if value is None:
        value = low / 2 + high / 2 if math.isfinite(high - low) else min(max(0.0, low + 1), high - 1)
    return value, min(max(low, -1e30), value), max(min(high, 1e30), value)
