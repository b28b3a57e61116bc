"""A workspace's NLL as a function of points, made once and given one data set after another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rooflow._root import as_set, label, root
from rooflow._types import Array, RootObject
from rooflow.engines.roostats.binned_channels import BinnedChannel, TemplateChannel
from rooflow.engines.roostats.factors import Data, Factors
from rooflow.engines.roostats.guards import Keeper
from rooflow.engines.roostats.terms import CommonTerm
from rooflow.errors import ModelError
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.measurements import complete_measurements
from rooflow.workspace.root_model import RootModel
from rooflow.workspace.rows import Events


class Variables:
    """RooRealVars that are set from arrays. Only those that differ are touched."""

    def __init__(self, nodes: Sequence[RootObject]) -> None:
        self.nodes = list(nodes)
        self._values = np.full(len(self.nodes), np.nan)

    def set(self, values: Array) -> None:
        for index in np.flatnonzero(values != self._values).tolist():
            self.nodes[index].setVal(values[index])
        self._values[:] = values

    def read(self) -> Array:
        """Their values. Call it whenever ROOT has moved them."""
        self._values = np.array([node.getVal() for node in self.nodes])
        return self._values.copy()


class Likelihood:
    """A copy of a model, taken apart. Its parameters have no ranges except while Minuit runs."""

    def __init__(self, source: RootModel) -> None:
        self.keep = Keeper()
        self.model = checked_copy(source)
        self.keep(self.model.workspace)
        structure, pois = self.model.structure, self.model.pois
        complete_measurements(self.model.workspace, structure, pois)
        self.model.take_measured_values()
        self.model.config.SetGlobalObservables(as_set(structure.global_observables.values()))
        observed = {node.GetName() for node in structure.observables}
        for pdf in self.model.workspace.allPdfs():  # a count within a sum must not be truncated either
            if isinstance(pdf, root().RooPoisson) and pdf.getX().GetName() in observed:
                pdf.getX().setRange(0, np.inf)
        variables = self.model.variables()
        self.parameters = tuple(
            replace(p, fixed=p.fixed and p.name not in pois) for p in self.model.parameters
        )
        self.errors = np.array([variable.getError() for variable in variables.values()])
        for parameter, variable in zip(self.parameters, variables.values(), strict=True):
            variable.setRange(-np.inf, np.inf)
            variable.setConstant(parameter.fixed)
        self.variables = Variables(list(variables.values()))
        self.factors = Factors(self.keep, self.model)
        self.measured = Variables(self.factors.measured)
        self.positions = {node.GetName(): index for index, node in enumerate(self.variables.nodes)}
        self._counts = [reading.term for reading in self.factors.readings if reading.term.kind == "poisson"]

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


class Objective:
    """The NLL of the data last given to `use`. ``node`` is that plus ``offset``, for ROOT's tools."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.offset = likelihood.keep.node("RooRealVar", "offset", 0.0)
        self.node: RootObject = None
        self._parts: list[RootObject] = []
        self._given: list[tuple[Events, RootObject]] = []

    def use(self, data: Data) -> None:
        keep, factors = self.likelihood.keep, self.likelihood.factors
        self.data = data
        self.likelihood.measured.set(data.measured)
        for index, (channel, events) in enumerate(zip(factors.channels, data.events, strict=True)):
            if index == len(self._parts):
                dataset = channel.dataset(events)
                self._parts.append(keep(self._create(index, dataset)))
                self._given.append((events, dataset))
            elif events is not self._given[index][0]:
                dataset = channel.dataset(events)
                self._parts[index].setData(dataset, False)
                self._parts[index].setValueDirty()
                self._given[index] = events, dataset  # the NLL reads the data set's own arrays
        if self.node is None:
            corrections = [node for channel in factors.channels for node in channel.corrections()]
            parts = [*self._parts, *corrections, *(term.nll for term in factors.terms), self.offset]
            self.node = keep.node("RooAddition", "nll", parts)

    def _create(self, index: int, dataset: RootObject) -> RootObject:
        channel = self.likelihood.factors.channels[index]
        try:
            nll = channel.create_nll(dataset)
        except Exception as error:  # PyROOT turns a C++ exception into any of several types
            reason = str(error).strip().rpartition("\n")[2].strip()
            raise ModelError(
                f"RooFit cannot make a likelihood of pdf {label(channel.pdf)!r}: {reason}; check the pdf"
            ) from None
        nll.SetName(f"rooflow_channel_{index}")
        return nll

    def __call__(self, point: Array) -> float:
        """The NLL, which is infinite where the pdf is not valid."""
        if not np.isfinite(point).all():
            return np.inf
        self.likelihood.variables.set(point)
        value = self.node.getVal()
        return value if abs(value) < 1e300 else np.inf
