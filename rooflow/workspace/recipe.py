"""Makes the nodes of a workspace, and writes down the factory string of each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rooflow._root import node_list, root
from rooflow._types import Array, RootObject
from rooflow.spec.expression import FUNCTIONS
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import BACKGROUND_CONFIG, OBSERVED_DATA, SIGNAL_CONFIG

WEIGHT = "weightVar"

# RooFit would take a function in a formula for the variable of that name.
_RESERVED = (SIGNAL_CONFIG, BACKGROUND_CONFIG, OBSERVED_DATA, WEIGHT, "TMath", *FUNCTIONS)
_OPERATORS = {"prod": "RooProduct", "sum": "RooAddition", "PROD": "RooProdPdf"}


def _spelled(argument: Any) -> str:
    if isinstance(argument, list | tuple):
        return "{" + ",".join(map(_spelled, argument)) + "}"
    if isinstance(argument, int):
        return str(int(argument))
    return repr(float(argument)) if isinstance(argument, float) else str(argument.GetName())


class Recipe:
    """A workspace in the making. Every method takes the wanted name, and makes it safe and unique.

    The factory compiles each call, keeps over a megabyte for a small model, and clones the tree below
    each node. So the constructors that the strings stand for are called, and `finish` imports the tree.
    """

    def __init__(self) -> None:
        self.workspace = root().RooWorkspace("w", "w")
        self.names = Names(_RESERVED)
        self.strings: list[str] = []
        self.measurements: list[RootObject] = []
        """The global observables."""
        self._loose: list[RootObject] = []
        self._shared: dict[Any, RootObject] = {}

    def _make(self, text: str, class_name: str, name: str, *arguments: Any) -> RootObject:
        self.strings.append(text)
        return self._construct(class_name, name, *arguments)

    def _construct(self, class_name: str, name: str, *arguments: Any) -> RootObject:
        scope = root().RooStats.HistFactory if class_name == "FlexibleInterpVar" else root()
        converted = [node_list(a) if isinstance(a, list) else a for a in arguments]
        self._loose.append(getattr(scope, class_name)(name, name, *converted))
        return self._loose[-1]

    def variable(self, name: str, value: float, bounds: tuple[float, float]) -> RootObject:
        """A floating variable. Its name must come from `names`."""
        numbers = (float(value), *map(float, bounds)) if np.isfinite(bounds).all() else (float(value),)
        made = self._make(f"{name}[{_spelled(numbers)[1:-1]}]", "RooRealVar", name, *numbers)
        made.setRange(*bounds)
        made.setConstant(False)
        return made

    def measurement(self, of: str, value: float, lowest: float) -> RootObject:
        """A global observable, whose range must not truncate its constraint."""
        self.measurements.append(self.variable(self.names.new(f"nom_{of}"), value, (lowest, np.inf)))
        self.measurements[-1].setConstant(True)
        return self.measurements[-1]

    def constant(self, wanted: str, value: float) -> RootObject:
        """A named number. RooFit names inline ones by six digits, and merges those that then agree."""
        name = self.names.new(wanted)
        return self._make(f"ConstVar::{name}({float(value)!r})", "RooConstVar", name, float(value))

    def number(self, value: int) -> RootObject:
        """The constant 0 or 1."""
        if value not in self._shared:
            self._shared[value] = self.constant(("zero", "one")[value], value)
        return self._shared[value]

    def node(self, kind: str, wanted: str, *arguments: Any) -> RootObject:
        """An object of a RooFit class. Lists hold nodes."""
        name = self.names.new(wanted)
        text = f"{kind.removeprefix('Roo')}::{name}({_spelled(arguments)[1:-1]})"
        return self._make(text, kind, name, *arguments)

    def combined(self, operator: str, wanted: str, nodes: list[RootObject]) -> RootObject:
        """The ``prod``, ``sum`` or ``PROD`` of nodes."""
        name = self.names.new(wanted)
        return self._make(f"{operator}::{name}({_spelled(nodes)[1:-1]})", _OPERATORS[operator], name, nodes)

    def formula(self, wanted: str, text: str, nodes: list[RootObject]) -> RootObject:
        """A function of ``@0``, ``@1``, ... Put no numbers in it: the interpreter keeps every text."""
        name = self.names.new(wanted)
        return self._make(
            f"expr::{name}('{text}',{_spelled(nodes)[1:-1]})", "RooFormulaVar", name, text, nodes
        )

    def category(self, wanted: str, states: Sequence[str]) -> RootObject:
        """A category whose states, which are safe names, count from 0."""
        name = self.names.new(wanted)
        listed = ",".join(f"{state}={index}" for index, state in enumerate(states))
        made = self._make(f"{name}[{listed}]", "RooCategory", name)
        for index, state in enumerate(states):
            made.defineType(state, index)
        return made

    def simultaneous(self, wanted: str, category: RootObject, pdfs: Mapping[str, RootObject]) -> RootObject:
        """One pdf for each state of a category."""
        name = self.names.new(wanted)
        listed = ",".join(f"{state}={pdf.GetName()}" for state, pdf in pdfs.items())
        made = self._make(f"SIMUL::{name}({category.GetName()},{listed})", "RooSimultaneous", name, category)
        for state, pdf in pdfs.items():
            made.addPdf(pdf, state)
        return made

    def imported(self, class_name: str, wanted: str, *arguments: Any) -> RootObject:
        """An object that the factory language cannot describe."""
        return self._construct(class_name, self.names.new(wanted), *arguments)

    def histogram(self, wanted: str, observable: RootObject, contents: Array) -> RootObject:
        """A RooHistFunc. Those with the same contents are one object."""
        key = (observable.GetName(), contents.tobytes())
        if key not in self._shared:
            observables = root().RooArgSet(observable)
            table = self._construct("RooDataHist", self.names.new(f"{wanted}DHist"), observables)
            for index, content in enumerate(contents.tolist()):
                table.set(index, content, 0.0)
            self._shared[key] = self.imported("RooHistFunc", wanted, observables, table)
        return self._shared[key]

    def finish(self, node: RootObject) -> RootObject:
        """The workspace's own version of a node, which is imported with all below it if need be."""
        if not self.workspace.arg(node.GetName()):
            self.workspace.Import(node, root().RooFit.RecycleConflictNodes(), root().RooFit.Silence())
        return self.workspace.arg(node.GetName())

    def release(self) -> None:
        """Delete the nodes outside the workspace, each before those that it reads."""
        self._shared.clear()
        while self._loose:
            self._loose.pop()
