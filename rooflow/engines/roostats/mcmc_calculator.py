"""Credible intervals by MCMCCalculator, with proposals that are shaped like the posterior."""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.converters.result_fields import chain_values
from rooflow.converters.result_frames import interval_rows
from rooflow.engines.calculators import NoAnswer
from rooflow.engines.roostats.bayesian_calculator import BayesianIntervals, Credible
from rooflow.results import Posterior
from rooflow.workspace.datasets.roofit_generator import seeded

_STEP_SCALES = np.array([0.3, 1.0, 1.0, 1.0, 3.0])  # the others are for what the covariance misjudges
_FIRST_STEPS = 4000  # for each parameter, in proportion to which a random walk needs them
_BURN_IN = 30  # accepted steps, for each parameter
_BINS = 50  # of the histogram that the shortest interval is read from


def _step(factor: Array, ends: Array, rng: np.random.Generator, here: Array) -> Array:
    """A Gaussian step within bounds. The stock proposals are uniform, or integrate a pdf for each step."""
    scale = _STEP_SCALES[int(rng.random() * len(_STEP_SCALES))]
    there = here + scale * factor.dot(rng.standard_normal(len(here)))
    return there if ((ends[0] <= there) & (there <= ends[1])).all() else here  # to stay is to reject it


@cache
def _proposal_class() -> Any:
    class Proposal(root().RooStats.ProposalFunction):  # type: ignore[misc]
        present: RootObject = None

        def Propose(self, proposed: RootObject, present: RootObject) -> None:
            if present is not self.present:  # a new chain
                self.present, self.first = present, present[self.names[0]]
                self.setters = [proposed[name].setVal for name in self.names]
                self.here = self.there = np.array([present[name].getVal() for name in self.names])
            if self.first.getVal() == self.there[0]:
                self.here = self.there
            self.there = self.step(self.here)
            for set_value, value in zip(self.setters, self.there.tolist(), strict=True):
                set_value(value)

        def IsSymmetric(self, one: RootObject, other: RootObject) -> bool:
            return True

        def GetProposalDensity(self, one: RootObject, other: RootObject) -> float:
            return 1.0

    return Proposal


class ChainIntervals(BayesianIntervals):
    """For more nuisance parameters than can be integrated."""

    name = "MCMCCalculator"

    def _made(self, config: RootObject) -> RootObject:
        stock, names = self._stock, [self._poi, *(p.name for p in self._nuisances)]
        self._proposal = stock.keep(_proposal_class()())
        self._proposal.names = [stock.variables[name].GetName() for name in names]
        self._restart(0)
        made = root().RooStats.MCMCCalculator(stock.data, config)
        made.SetProposalFunction(self._proposal)
        made.SetChainParameters(as_set([stock.variables[self._poi]]))
        made.SetNumBurnInSteps(_BURN_IN * len(names))
        made.SetNumBins(_BINS)
        made.SetNumIters(_FIRST_STEPS * len(names))
        stock.is_new("steps", _FIRST_STEPS)
        if self._density:
            made.SetPriorPdf(self._prior())
        return made

    def _restart(self, seed: int) -> None:
        places = [self._newton.position(name) for name in (self._poi, *(p.name for p in self._nuisances))]
        poi, steps = self._stock.variables[self._poi], self._steps[places]
        covariance = self._newton.covariance(self._newton.observed, self._best).block(places)
        if not (
            np.isfinite(covariance).all()
            and np.linalg.eigvalsh(covariance / np.outer(steps, steps))[0] > 1e-9
        ):
            covariance = np.diag(steps**2)
        ends = np.array([(poi.getMin(), poi.getMax()), *((p.lower, p.upper) for p in self._nuisances)])
        factor = np.linalg.cholesky(covariance) * 2.38 / np.sqrt(len(places))
        self._proposal.step = partial(_step, factor, ends.T, np.random.default_rng(seed))
        self._proposal.present = None

    @cached_property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        # A chain starts anywhere in a finite range, even where the NLL is not a number.
        return {p.name: (-np.inf, np.inf) for p in self._nuisances}

    def _poi_range(self, posterior: Posterior) -> tuple[float, float]:
        """Well beyond the farthest of Newton's samples."""
        lower, upper = posterior.edges[[0, -1]].tolist()
        return max(lower - (upper - lower) / 2, self._floor), min(upper + (upper - lower) / 2, self._ceiling)

    def _refine(self, calculator: RootObject, is_shortest: bool) -> None:
        if self._stock.is_new("shortest", is_shortest) and is_shortest:
            calculator.SetIntervalType(root().RooStats.MCMCInterval.kShortest)

    def _credible(self, given: Mapping[str, Any], is_shortest: bool) -> Credible:
        stock, calculator, intervals = self._stock, self.live, []

        def chain(length: float) -> Array:
            if stock.is_new("steps", steps := int(length * _FIRST_STEPS)):
                calculator.SetNumIters(steps * (1 + len(self._nuisances)))
            self._move(given["posterior"])
            self._restart(given["seed"])
            with seeded(given["seed"]):
                intervals.append(stock.own(calculator.GetInterval()))
            if len(values := chain_values(intervals[-1])) < 1000:
                raise NoAnswer("made a chain that hardly moves")
            return values

        posterior, errors = given["sample"](chain)
        if is_shortest:
            poi = stock.variables[self._poi]
            errors = [float(np.hypot(error, (poi.getMax() - poi.getMin()) / _BINS)) for error in errors]
        return Credible(intervals[-1], interval_rows(intervals[-1])[self._poi], posterior, errors)
