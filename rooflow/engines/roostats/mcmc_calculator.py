"""Drives MCMCCalculator with proposals shaped like the posterior."""

from functools import cache
from typing import Any

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.curvature import spread_at
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region
from rooflow.engines.protocol import Minimum
from rooflow.engines.roostats.density import density
from rooflow.errors import FitError

_SPAN = 1e6  # sigmas, where RooStats wants finite ranges
_STEP_SCALES = np.array([0.3, 1.0, 1.0, 1.0, 3.0])  # the others are for what the covariance misjudges


class _Walk:
    """Gaussian steps. The calculator starts anywhere in the ranges, so the first goes to the best fit."""

    def __init__(self, start: Array, covariance: Array, lower: Array, upper: Array, seed: int) -> None:
        self._factor = np.linalg.cholesky(covariance) * 2.38 / np.sqrt(len(start))
        self._lower, self._upper, self._rng = lower, upper, np.random.default_rng(seed)
        self._here: Array | None = None
        self._proposed = start

    def propose(self, first_coordinate: float) -> Array:
        if self._here is None:
            self._here = self._proposed
            return self._proposed
        if first_coordinate == self._proposed[0]:
            self._here = self._proposed
        scale = _STEP_SCALES[self._rng.integers(len(_STEP_SCALES))]
        there = self._here + scale * self._factor @ self._rng.standard_normal(len(self._here))
        # To stay is to reject the step.
        self._proposed = there if ((self._lower <= there) & (there <= self._upper)).all() else self._here
        return self._proposed


@cache
def _proposal_class() -> Any:
    class Proposal(root().RooStats.ProposalFunction):  # type: ignore[misc]
        targets: list[RootObject] | None = None

        def Propose(self, proposed: RootObject, present: RootObject) -> None:
            if self.targets is None:
                self.targets = [proposed[name] for name in self.names]
                self.first = present[self.names[0]]
            for target, value in zip(
                self.targets, self.walk.propose(self.first.getVal()).tolist(), strict=True
            ):
                target.setVal(value)

        def IsSymmetric(self, one: RootObject, other: RootObject) -> bool:
            return True

        def GetProposalDensity(self, one: RootObject, other: RootObject) -> float:
            return 1.0

    return Proposal


def sample(objective: Objective, best: Minimum, poi: int, region: Region, size: int, seed: int) -> Array:
    """The POI along a chain. A random walk needs steps in proportion to the number of parameters."""
    free = region.free
    start = np.clip(best.values, region.lower, region.upper)
    covariance = spread_at(objective, start, region)
    span = _SPAN * np.sqrt(np.diag(covariance))
    lower, upper = (
        np.maximum(region.lower[free], start[free] - span),
        np.minimum(region.upper[free], start[free] + span),
    )
    warm_up, steps = 100 * len(free), size * len(free)
    with Keeper() as keep:
        values = [
            keep.node("RooRealVar", "value", *numbers)
            for numbers in zip(start[free], lower, upper, strict=True)
        ]
        wanted = values[free.tolist().index(poi)]
        pdf, data, finish = density(keep, objective, start, free.tolist(), values)
        proposal = _proposal_class()()
        proposal.names = [value.GetName() for value in values]
        proposal.walk = _Walk(start[free], covariance, lower, upper, seed)
        calculator = keep(root().RooStats.MCMCCalculator())
        calculator.SetData(data)
        calculator.SetPdf(pdf)
        calculator.SetParameters(as_set([wanted]))
        calculator.SetChainParameters(as_set([wanted]))
        calculator.SetProposalFunction(proposal)
        calculator.SetNumIters(warm_up + steps + 1)
        calculator.SetConfidenceLevel(0.95)
        calculator.SetLeftSideTailFraction(0.0)
        try:
            interval = keep(calculator.GetInterval())
        finally:
            finish()
        if not interval:
            raise FitError(
                "MCMCCalculator gave no chain; check that the likelihood is finite at the best fit"
            )
        links = interval.GetChain().GetAsConstDataSet()
        arrays = {str(name): column for name, column in links.to_numpy().items()}
        repeats = np.rint(arrays[links.weightVar().GetName()]).astype(int)
        return np.repeat(arrays[wanted.GetName()], repeats)[-steps:]
