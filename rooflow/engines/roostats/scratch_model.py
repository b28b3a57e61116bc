"""A copy of a model on which RooStats' calculators run. They change whatever they touch."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from rooflow._root import as_set, owned, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.binned_channels import BinnedChannel
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.protocol import Bounds


def stock_obstacle(likelihood: Likelihood) -> str | None:
    """Why a calculator that builds its own NLL from the workspace would get another likelihood."""
    if likelihood.discrete:
        return "profiles no choice of functions"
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
            if not node.isCategory()
        }
        self._measured = root().RooArgSet(self.model.config.GetObservables())
        self._measured.add(self.model.config.GetGlobalObservables())
        self._as_stored = self.keep(self._measured.snapshot())

    def set(self, point: Array, sigmas: Array, bounds: Bounds) -> None:
        """Undo what calculators did, and move to a point. ``bounds`` override the meant ones."""
        self._measured.assign(self._as_stored)
        for variable, parameter, value, sigma in zip(
            self.variables.values(), self._parameters, point, sigmas, strict=False
        ):
            lower, upper = bounds.get(parameter.name, (parameter.lower, parameter.upper))
            variable.setRange(lower, upper)
            variable.setVal(np.clip(value, lower, upper))
            variable.setError(min(sigma, (upper - lower) / 4))
            variable.setConstant((parameter.fixed and parameter.name not in bounds) or bool(lower == upper))

    def minimum(self) -> Array:
        """Where RooMinimizer ends on RooFit's own NLL. The indices of fixed choices keep their values."""
        if not all(variable.isConstant() for variable in self.variables.values()):
            # PyROOT turns a C++ exception into any of several types.
            with Keeper() as keep, suppress(Exception):
                config = keep(self.config("fit", {}))
                minimizer = keep(root().RooMinimizer(keep(config.createNLL(self.model.data).release())))
                minimizer.setPrintLevel(-1)
                minimizer.setPrintEvalErrors(-1)
                minimizer.setEps(1e-3)
                minimizer.minimize("Minuit2", "Migrad")
            root().RooAbsReal.setEvalErrorLoggingMode(root().RooAbsReal.Ignore)
        return np.array(
            [
                self.variables[p.name].getVal() if p.name in self.variables else p.value
                for p in self._parameters
            ]
        )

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
