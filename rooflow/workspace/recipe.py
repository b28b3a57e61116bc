"""Makes the nodes of a workspace."""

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


class Recipe:
    """A workspace in the making. Every method takes the wanted name, and makes it safe and unique.

    The factory compiles each call, keeps over a megabyte for a small model, and clones the tree below
    each node. So the constructors are called, and `finish` imports the tree.
    """

    def __init__(self, workspace: RootObject = None) -> None:
        self.workspace = workspace or root().RooWorkspace("w", "w")
        self.names = Names([*_RESERVED, *(node.GetName() for node in self.workspace.components())])
        self.measurements: list[RootObject] = []
        """The global observables."""
        self._loose: list[RootObject] = []
        self._shared: dict[Any, RootObject] = {}

    def _construct(self, class_name: str, name: str, *arguments: Any) -> RootObject:
        scope = root().RooStats.HistFactory if class_name == "FlexibleInterpVar" else root()
        converted = [node_list(a) if isinstance(a, list) else a for a in arguments]
        return self.keep(getattr(scope, class_name)(name, name, *converted))

    def keep(self, node: RootObject) -> RootObject:
        """Hold a node that was made elsewhere as one of the recipe's own."""
        self._loose.append(node)
        return node

    def variable(self, name: str, value: float, bounds: tuple[float, float]) -> RootObject:
        """A floating variable. Its name must come from `names`."""
        numbers = (float(value), *map(float, bounds)) if np.isfinite(bounds).all() else (float(value),)
        made = self._construct("RooRealVar", name, *numbers)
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
        return self.node("RooConstVar", wanted, float(value))

    def number(self, value: int) -> RootObject:
        """The constant 0 or 1."""
        if value not in self._shared:
            self._shared[value] = self.constant(("zero", "one")[value], value)
        return self._shared[value]

    def node(self, kind: str, wanted: str, *arguments: Any) -> RootObject:
        """An object of a RooFit class. Lists hold nodes."""
        return self._construct(kind, self.names.new(wanted), *arguments)

    def combined(self, operator: str, wanted: str, nodes: list[RootObject]) -> RootObject:
        """The ``prod``, ``sum`` or ``PROD`` of nodes."""
        return self.node(_OPERATORS[operator], wanted, nodes)

    def formula(self, wanted: str, text: str, nodes: list[RootObject]) -> RootObject:
        """A function of ``@0``, ``@1``, ... Put no numbers in it: the interpreter keeps every text."""
        return self.node("RooFormulaVar", wanted, text, nodes)

    def category(self, wanted: str, states: Sequence[str]) -> RootObject:
        """A category whose states, which are safe names, count from 0."""
        made = self.node("RooCategory", wanted)
        for index, state in enumerate(states):
            made.defineType(state, index)
        return made

    def simultaneous(self, wanted: str, category: RootObject, pdfs: Mapping[str, RootObject]) -> RootObject:
        """One pdf for each state of a category."""
        made = self.node("RooSimultaneous", wanted, category)
        for state, pdf in pdfs.items():
            made.addPdf(pdf, state)
        return made

    def histogram(self, wanted: str, observable: RootObject, contents: Array) -> RootObject:
        """A RooHistFunc. Those with the same contents are one object."""
        key = (observable.GetName(), contents.tobytes())
        if key not in self._shared:
            observables = root().RooArgSet(observable)
            table = self.node("RooDataHist", f"{wanted}DHist", observables)
            for index, content in enumerate(contents.tolist()):
                table.set(index, content, 0.0)
            self._shared[key] = self.node("RooHistFunc", wanted, observables, table)
        return self._shared[key]

    def step_pdf(self, wanted: str, factors: list[RootObject]) -> RootObject:
        """The pdf of a product that is constant in the bins of its first factor."""
        density = self.combined("prod", f"{wanted}_density", factors)
        pdf = self.node("RooRealSumPdf", wanted, [density], [self.number(1)], False)
        pdf.specialIntegratorConfig(True).method1D().setLabel("RooBinIntegrator")
        pdf.forceNumInt()
        return pdf

    def hand_over(self) -> None:
        """Give the workspace the new nodes themselves. They must read none but its own and each other."""
        for node in self._loose:
            if isinstance(node, root().RooAbsArg) and not self.workspace.arg(node.GetName()):
                self.workspace.components().addOwned(node)
                root().SetOwnership(node, False)
        self.release()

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
