"""A copy of a model on which RooStats' calculators run. They change whatever they touch."""

from collections.abc import Mapping

import numpy as np

from rooflow._root import as_set, owned, root
from rooflow._types import Array, RootObject
from rooflow.engines.protocol import Bounds
from rooflow.engines.roostats.binned_channels import BinnedChannel
from rooflow.engines.roostats.guards import Keeper
from rooflow.engines.roostats.likelihood import Likelihood


def stock_obstacle(likelihood: Likelihood) -> str | None:
    """Why a calculator that builds its own NLL from the workspace would get another likelihood."""
    for channel in likelihood.factors.channels:
        if channel.ranged:
            return "knows no fit range"
        if isinstance(channel, BinnedChannel) and not channel.flat:
            return "does not integrate over bins"
    return None


class ScratchModel:
    """The copy, with what is made on it in ``keep``."""

    def __init__(self, likelihood: Likelihood) -> None:
        if likelihood.factors.observed is not None:
            likelihood.measured.set(likelihood.factors.observed.measured)
        self.keep = Keeper()
        self.model = likelihood.model.copy()
        workspace = self.keep(self.model.workspace)
        self._parameters = likelihood.parameters
        self.variables = {
            parameter.name: workspace.var(node.GetName())
            for parameter, node in zip(likelihood.parameters, likelihood.variables.nodes, strict=True)
        }
        self._measured = root().RooArgSet(self.model.config.GetObservables())
        self._measured.add(self.model.config.GetGlobalObservables())
        self._as_stored = self.keep(self._measured.snapshot())

    def set(self, point: Array, sigmas: Array, bounds: Bounds) -> None:
        """Undo what calculators did, and move to a point. ``bounds`` override the meant ones."""
        self._measured.assign(self._as_stored)
        for parameter, value, sigma in zip(self._parameters, point, sigmas, strict=True):
            variable = self.variables[parameter.name]
            lower, upper = bounds.get(parameter.name, (parameter.lower, parameter.upper))
            variable.setRange(lower, upper)
            variable.setVal(np.clip(value, lower, upper))
            variable.setError(min(sigma, (upper - lower) / 4))
            variable.setConstant(parameter.fixed and parameter.name not in bounds)

    def config(self, name: str, hypothesis: Mapping[str, float]) -> RootObject:
        """A ModelConfig whose POIs and snapshot are the hypothesis. No two in use may share a name."""
        source, pois = self.model.config, as_set([self.variables[each] for each in hypothesis])
        config = root().RooStats.ModelConfig(f"rooflow_{name}", self.model.workspace)
        config.SetPdf(self.model.pdf)
        config.SetObservables(source.GetObservables())
        config.SetGlobalObservables(source.GetGlobalObservables())
        if source.GetConditionalObservables():
            config.SetConditionalObservables(source.GetConditionalObservables())
        if source.GetExternalConstraints():
            config.SetExternalConstraints(source.GetExternalConstraints())
        config.SetParametersOfInterest(pois)
        others = [v for each, v in self.variables.items() if each not in hypothesis and not v.isConstant()]
        config.SetNuisanceParameters(as_set(others))
        before = owned(pois.snapshot())
        for each, value in hypothesis.items():
            variable = self.variables[each]
            variable.setRange(min(variable.getMin(), value), max(variable.getMax(), value))
            variable.setVal(value)
        config.SetSnapshot(pois)
        pois.assign(before)
        return config
