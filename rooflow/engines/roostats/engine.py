"""The engine protocol on RooMinimizer and ToyMCSampler, for studies and for the batches of toys."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from rooflow._types import Array
from rooflow.engines.calculators import NoAnswer
from rooflow.engines.densities.engine import DensityEngine
from rooflow.engines.densities.factors import Data
from rooflow.engines.densities.guards import session
from rooflow.engines.protocol import Bounds, Minimum, Test, Toys
from rooflow.engines.roostats.minimizer import minimised
from rooflow.engines.roostats.repairs import has_stock_toys
from rooflow.engines.roostats.stock_model import StockModel, first_steps
from rooflow.engines.roostats.toy_sampler import ToySampler
from rooflow.workspace.datasets.roofit_generator import seeded
from rooflow.workspace.root_model import RootModel

_AS_DEEP = 1e-6  # in the NLL, which is 0.001 of an error


class RooStatsEngine(DensityEngine):
    """A fit to the data is RooMinimizer's if it is as deep as Newton's. All other fits are Newton's."""

    name = "roostats"
    tie = 1e-3

    def __init__(self, model: RootModel, stand_ins: Mapping[str, float] | None = None) -> None:
        super().__init__(model, stand_ins)
        self._model = model.copy()

    @cached_property
    def stock(self) -> StockModel:
        return StockModel(self._model, self)

    @cached_property
    def _steps(self) -> Array:
        """Found once and from the start, so that no fit depends on those before it."""
        return first_steps(self, super()._fit(self.observed, None, None, None).values)

    @cached_property
    def sampler(self) -> ToySampler:
        with session():
            return ToySampler(self.stock, self, self._steps, is_stock=self.has_stock_toys)

    @cached_property
    def has_stock_toys(self) -> bool:  # type: ignore[override]
        return not self.stock.obstacle and has_stock_toys(self)

    def _fit(
        self, data: Data, fixed: Mapping[str, float] | None, bounds: Bounds | None, start: Array | None
    ) -> Minimum:
        checked = super()._fit(data, fixed, bounds, start)
        if data is not self.likelihood.factors.observed or self.stock.obstacle or not checked.nll < np.inf:
            return checked
        held = {name: (value, value) for name, value in (fixed or {}).items()}
        try:
            with self.stock.running():
                self.stock.move(self.point(fixed or {}, start), self._steps, {**(bounds or {}), **held})
                minimised(self.stock)
        except NoAnswer:
            return checked
        _, lower, upper = self._region(fixed or (), bounds or {})
        # Minuit only approaches a bound.
        found = np.where(
            (checked.values <= lower) | (checked.values >= upper), checked.values, self.stock.point()
        )
        nll = float(self.nll(data, found[None])[0])
        return Minimum(found, nll, checked.converged) if abs(nll - checked.nll) < _AS_DEEP else checked

    def toys(self, test: Test, point: Array, size: int, seed: int, *, hybrid: bool = False) -> Toys:
        if hybrid or not self.has_stock_toys:
            return super().toys(test, point, size, seed, hybrid=hybrid)
        with self.stock.running(), seeded(seed):
            return Toys(*np.unique(self.sampler.batch(test, point, size), return_counts=True))
