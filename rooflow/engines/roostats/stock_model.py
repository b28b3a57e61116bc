"""The copy of a model on which RooStats works. Its calculators change whatever they touch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from rooflow._root import as_set, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import set_anywhere
from rooflow.engines.calculators import NoAnswer
from rooflow.engines.densities.binned_channels import BinnedChannel
from rooflow.engines.densities.engine import DensityEngine
from rooflow.engines.densities.guards import Guard, Keeper, outlive, session
from rooflow.engines.densities.preparation import prepared_copy
from rooflow.engines.protocol import Bounds, Engine
from rooflow.engines.roostats.density import density
from rooflow.engines.roostats.repairs import integrate_bins, obstacle
from rooflow.errors import RooflowError
from rooflow.results.base import Original
from rooflow.workspace.root_model import RootModel


class StockModel:
    """A pdf and data whose likelihood, as RooFit builds it, is the model's.

    They are the workspace's own unless there is an ``obstacle``. Then rooflow's likelihood plugs in.
    """

    def __init__(self, source: RootModel, newton: Engine) -> None:
        self.keep, self.parameters = Keeper(), newton.parameters
        self.obstacle = obstacle(source, newton)
        self._settings: dict[str, object] = {}
        self.callbacks: list[Guard] = []
        """What a calculator calls back in Python."""
        with session():
            self.model = prepared_copy(source)[0]
            self.keep(self.model.workspace)
            self.variables, self.pdf = self.model.variables(), self.model.pdf
            self.data: RootObject = self.model.data
            self.nll: RootObject = None
            self.is_plugged_in = False
            self.roles = {
                "GlobalObservables": self.model.config.GetGlobalObservables() or as_set([]),
                "ConditionalObservables": self.model.config.GetConditionalObservables() or as_set([]),
            }
            if isinstance(newton, DensityEngine) and not self.obstacle:
                for channel in newton.likelihood.factors.channels:
                    if isinstance(channel, BinnedChannel) and not channel.flat:
                        self.pdf = integrate_bins(self.model.workspace, self.pdf, channel)
            self._measured = root().RooArgSet(self.model.config.GetObservables())
            self._measured.add(self.model.config.GetGlobalObservables())
            self._as_stored = self.keep(self._measured.snapshot())

    def plug_in(self, newton: Engine, best: Array) -> None:
        """Put rooflow's likelihood in the place of the pdf and the data, if there is an obstacle."""
        if self.obstacle and not self.is_plugged_in:
            assert isinstance(newton, DensityEngine)
            if newton.likelihood.discrete:
                raise NoAnswer(self.obstacle)
            variables = {newton.position(name): node for name, node in self.variables.items()}
            self.pdf, self.data, callback = density(self.keep, newton.settled(best), best, variables)
            self.callbacks.append(callback)
            self.is_plugged_in = True

    def move(self, point: Array, sigmas: Array, bounds: Bounds) -> None:
        """Undo what calculators did, and go to a point. ``bounds`` override the meant ones."""
        self._measured.assign(self._as_stored)
        for parameter, value, sigma in zip(self.parameters, point.tolist(), sigmas.tolist(), strict=True):
            if (variable := self.variables.get(parameter.name)) is not None:
                lower, upper = bounds.get(parameter.name, (parameter.lower, parameter.upper))
                is_fixed = bool(lower == upper) or (parameter.fixed and parameter.name not in bounds)
                # On a bound, the slope of Minuit's transformation is zero.
                margin = 0.0 if is_fixed else 1e-5 * min(sigma, upper - lower)
                variable.setRange(lower, upper)
                variable.setVal(min(max(value, lower + margin), upper - margin))
                variable.setError(min(sigma, (upper - lower) / 4))
                variable.setConstant(is_fixed)

    def point(self) -> Array:
        """Where the variables are."""
        known = self.variables
        return np.array([known[p.name].getVal() if p.name in known else p.value for p in self.parameters])

    def box(self, point: Array, reaches: Array) -> dict[str, tuple[float, float]]:
        """Finite ranges around a point, whose ends a scan reaches without rounding."""
        unit = 2.0 ** np.floor(np.log2(np.where(reaches > 0, reaches, 1.0) / 8))
        ends = zip(
            np.floor((point - reaches) / unit) * unit, np.ceil((point + reaches) / unit) * unit, strict=True
        )
        return {
            p.name: (max(p.lower, low), min(p.upper, high))
            for p, (low, high) in zip(self.parameters, ends, strict=True)
            if not p.fixed
        }

    def config(self, name: str, hypothesis: Mapping[str, float]) -> RootObject:
        """A ModelConfig for a hypothesis. No two in use may share a name."""
        source = self.model.config
        config = self.keep(root().RooStats.ModelConfig(f"rooflow_{name}", self.model.workspace))
        config.SetPdf(self.pdf)
        if self.is_plugged_in:
            config.SetObservables(self.data.get())
        else:
            config.SetObservables(source.GetObservables())
            config.SetGlobalObservables(source.GetGlobalObservables())
            if source.GetConditionalObservables():
                config.SetConditionalObservables(source.GetConditionalObservables())
        self.hypothesise(config, hypothesis)
        return config

    def hypothesise(self, config: RootObject, hypothesis: Mapping[str, float]) -> None:
        """Make some values the POIs and the snapshot. Toys would not profile anything else in there."""
        pois = as_set(self.variables[name] for name in hypothesis)
        config.SetParametersOfInterest(pois)
        others = [v for name, v in self.variables.items() if name not in hypothesis and not v.isConstant()]
        config.SetNuisanceParameters(as_set(others))
        before = owned(pois.snapshot())
        for name, value in hypothesis.items():
            set_anywhere(self.variables[name], value)
        config.SetSnapshot(pois)
        pois.assign(before)

    def is_new(self, setting: str, value: object) -> bool:
        """Whether rooflow wants another value than last time. If not, a user's own stays in place."""
        is_new, self._settings[setting] = self._settings.get(setting) != value, value
        return is_new

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run a calculator in silence. If it throws, it has no answer."""
        messages = root().RooMsgService.instance()
        try:
            with session():
                level = messages.globalKillBelow()
                try:
                    yield
                finally:
                    messages.setGlobalKillBelow(level)  # which a calculator that throws leaves changed
        except RooflowError:
            raise
        except Exception as error:  # PyROOT turns a C++ exception into any of several types
            raise NoAnswer(f"failed with {str(error).strip().splitlines()[-1].strip()[:200]!r}") from error
        finally:
            for callback in self.callbacks:
                callback.reraise()

    def own(self, made: RootObject) -> RootObject:
        """Hand Python something that points into this model, which then lives as long as that does."""
        if not made:
            raise NoAnswer("gave no result")
        return outlive(owned(made), self)

    def origin(self, source: str, original: RootObject) -> dict[str, Any]:
        """The fields that say where a result is from."""
        suffix = " on rooflow's likelihood" if self.is_plugged_in else ""
        return {"source": source + suffix, "original": Original(original)}


def first_steps(newton: Engine, point: Array) -> Array:
    """Errors for Minuit to start with: the Hessian's, or a tenth of the value where that has none."""
    with np.errstate(invalid="ignore"):
        errors = np.sqrt(newton.covariance(newton.observed, point).variances)
    return np.where((errors > 0) & (errors < np.inf), errors, np.where(point == 0, 1.0, 0.1 * np.abs(point)))
