"""A copy of a workspace's model, taken apart into parameters, channels and terms."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import inf, nan

import numpy as np

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow._variables import set_observable, variables_of
from rooflow.engines.densities.binned_channels import BinnedChannel, TemplateChannel
from rooflow.engines.densities.factors import Data, Factors
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.preparation import prepared_copy
from rooflow.engines.densities.term_parts import TermParts
from rooflow.engines.densities.terms import CommonTerm
from rooflow.spec import Parameter
from rooflow.workspace.root_model import RootModel


class Variables:
    """RooRealVars and categories that are set from arrays. Only those that differ are touched."""

    def __init__(self, nodes: Sequence[RootObject]) -> None:
        self.nodes = list(nodes)
        self._setters = [partial(set_observable, n) if n.isCategory() else n.setVal for n in self.nodes]
        self._values = [nan] * len(self.nodes)

    def set(self, values: Array) -> None:
        old, self._values = self._values, values.tolist()
        for set_value, value, before in zip(self._setters, self._values, old, strict=True):
            if value != before:
                set_value(value)

    def read(self) -> Array:
        """Their values. Call it whenever ROOT has moved them."""
        self._values = [node.getCurrentIndex() if node.isCategory() else node.getVal() for node in self.nodes]
        return np.array(self._values, float)


class Likelihood:
    """A copy of a model, taken apart. Its parameters have no ranges."""

    def __init__(self, source: RootModel) -> None:
        self.keep = Keeper()
        self.model, self.choices = prepared_copy(source)
        """``choices`` are the RooMultiPdfs."""
        self.keep(self.model.workspace)
        self.pois = pois = self.model.pois
        variables = self.model.variables()
        self.parameters = tuple(
            replace(p, fixed=p.fixed and p.name not in pois) for p in self.model.parameters
        )
        for parameter, variable in zip(self.parameters, variables.values(), strict=True):
            variable.setRange(-np.inf, np.inf)
            variable.setConstant(parameter.fixed)
        chosen_by = (self.model.workspace.cat(pdf.indexCategory().arg().GetName()) for pdf in self.choices)
        indices = {label(index): index for index in chosen_by}
        self.discrete = {
            len(variables) + i: node.size()
            for i, node in enumerate(indices.values())
            if not node.isConstant()
        }
        """The position of each index that is profiled, and its number of functions."""
        self._profiled = [pdf for pdf in self.choices if not pdf.indexCategory().arg().isConstant()]
        self.parameters += tuple(
            Parameter(name, n.getCurrentIndex(), fixed=True) for name, n in indices.items()
        )
        self.variables = Variables([*variables.values(), *indices.values()])
        self.factors = Factors(self.keep, self.model, source.rows)
        self.measured = Variables(self.factors.measured)
        self.stored_measurements = self.measured.read()
        self.positions = {node.GetName(): index for index, node in enumerate(self.variables.nodes)}
        self.reads = [self.positions_in(channel.pdf) for channel in self.factors.channels]
        """The parameters of each channel."""
        self._counts = [reading.term for reading in self.factors.readings if reading.term.kind == "poisson"]

    def intact(self) -> RootModel:
        """A copy of the model with its stored values and bounds."""
        self.move(np.array([p.value for p in self.parameters], float), self.stored_measurements)
        copy = self.model.copy()
        for parameter, node in zip(self.parameters, self.variables.nodes, strict=True):
            if not node.isCategory():
                copy.workspace.var(node.GetName()).setRange(parameter.lower, parameter.upper)
        return copy

    def positions_in(self, *nodes: RootObject) -> list[int]:
        """Those of the parameters that some nodes read."""
        names = (leaf.GetName() for node in nodes for leaf in variables_of(node))
        return sorted({self.positions[name] for name in names if name in self.positions})

    def move(self, point: Array, measured: Array) -> bool:
        """Set the parameters and the measured values, unless the point is not finite."""
        if not abs(sum(point.tolist())) < inf:
            return False
        self.variables.set(point)
        if measured.size:
            self.measured.set(measured)
        return True

    def penalty(self) -> float:
        """For the parameters of the functions that are chosen, where there is a choice."""
        return sum(pdf.getCorrection() for pdf in self._profiled) if self._profiled else 0.0

    def idle(self, point: Array) -> set[int]:
        """The parameters that only the functions which are not chosen have."""
        self.variables.set(point)
        chosen = (self._functions[slot][pdf.getCurrentIndex()] for slot, pdf in enumerate(self.choices))
        return self.in_functions.difference(*chosen)

    @cached_property
    def in_functions(self) -> set[int]:
        """The parameters of all the functions to choose from."""
        return {position for own in self._functions for each in own for position in each}

    @cached_property
    def _functions(self) -> list[list[list[int]]]:
        """The parameters of each function of each RooMultiPdf."""
        return [[self.positions_in(pdf.getPdf(i)) for i in range(pdf.getNumPdfs())] for pdf in self.choices]

    @cached_property
    def term_parts(self) -> TermParts:
        """Gives the terms' parts of the NLL for measured values."""
        return self.parts_of(first=0)

    def parts_of(self, first: int) -> TermParts:
        """As `term_parts`, without the terms before the one numbered ``first``."""
        return TermParts(self.factors.terms[first:], self.positions_in, first)

    def impossible(self, data: Data, point: Array) -> bool:
        """Whether the data have events where the point predicts none."""
        self.variables.set(point)
        self.measured.set(data.measured)
        pairs = zip(self.factors.channels, data.events, strict=True)
        return any(channel.impossible(events) for channel, events in pairs) or any(
            isinstance(term, CommonTerm) and term.nll.getVal() == np.inf for term in self.factors.terms
        )

    def means(self, point: Array) -> Array:
        """The expectations of the bins and of the single counts."""
        self.variables.set(point)
        binned = [c.means() for c in self.factors.channels if isinstance(c, BinnedChannel)]
        return np.concatenate([*binned, [term.mean.getVal() for term in self._counts]])

    def yields(self, point: Array) -> Array:
        """The expectations of templates' bins, of single counts, and of the other channels as a whole."""
        self.variables.set(point)
        channels = [c for c in self.factors.channels if c.extended]
        parts = [c.means() if isinstance(c, TemplateChannel) else [c.total()] for c in channels]
        return np.concatenate([*parts, [term.mean.getVal() for term in self._counts]])

    def counts(self, data: Data) -> Array:
        """What was seen where `means` are expected."""
        pairs = zip(self.factors.channels, data.events, strict=True)
        binned = [events.weights for channel, events in pairs if isinstance(channel, BinnedChannel)]
        readings = zip(self.factors.readings, data.measured, strict=False)
        return np.concatenate([*binned, [value for r, value in readings if r.term.kind == "poisson"]])
