"""The engine protocol on compiled fits."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton import sampling
from rooflow.engines.newton.deepest import fit_batch, new_solver
from rooflow.engines.newton.hessian import invert_hessian
from rooflow.engines.protocol import Bounds, Engine, Minimum, Test, Toys
from rooflow.likelihood.binned import BinnedLikelihood, Counts
from rooflow.spec import BinnedSpec, LogNormal, Poisson
from rooflow.spec.tables import bin_table

# Compiled code cannot be interrupted, so one call handles about this many entries of the layout.
_ENTRIES_PER_CALL = 500_000
_TRACE = 1e-6


class NewtonEngine(Engine):
    """Fits a binned spec without ROOT."""

    name = "newton"
    thread_safe = True

    def __init__(self, spec: BinnedSpec) -> None:
        self.spec = spec
        self.likelihood = BinnedLikelihood(spec)
        self._per_thread = threading.local()
        self.pois = spec.pois
        self.parameters = tuple(
            replace(p, fixed=False) if p.fixed and p.name in spec.pois else p for p in spec.parameters
        )
        self.observed: Counts = self.likelihood.observed
        self._lower = np.array([p.value if p.fixed else p.lower for p in self.parameters], float)
        self._upper = np.array([p.value if p.fixed else p.upper for p in self.parameters], float)
        layout = self.likelihood.layout
        entries = 100 + 10 * len(layout.row_bin) + len(layout.norm_sample) + len(layout.shape_row)
        shifting = np.count_nonzero(np.diff(layout.norm_group_start) + np.diff(layout.shape_group_start))
        # Scattered starts cannot cover many dimensions, where each parameter is also less strained.
        self._restarts = min(2500 // max(int(shifting), 1) ** 2, 30_000 // entries, 30)
        self._fits_per_call = max(_ENTRIES_PER_CALL // entries, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return NewtonEngine, (self.spec,)

    def _ranges(self, fixed: Mapping[str, float] | None, bounds: Bounds | None) -> tuple[Array, Array]:
        lower, upper = self._lower.copy(), self._upper.copy()
        for name, ends in (bounds or {}).items():
            lower[self.position(name)], upper[self.position(name)] = ends
        for name, value in (fixed or {}).items():
            lower[self.position(name)] = upper[self.position(name)] = value
        return lower, upper

    def _fit_rows(
        self,
        data: Counts,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        start: Array | None = None,
        restarts: int,
    ) -> Any:
        """A `Minimum` whose fields have a row for each data set."""
        if not hasattr(self._per_thread, "solver"):
            self._per_thread.solver = new_solver(self.likelihood.state)
        nominal = self.likelihood.nominal
        points = np.empty((len(data.bins), len(nominal)))
        points[:] = nominal if start is None else start
        nll: Any = fit_batch(
            self._per_thread.solver, *data, *self._ranges(fixed, bounds), nominal, points, restarts
        )
        return Minimum(points, nll, nll == nll)

    def fit(
        self,
        data: Counts,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        start: Array | None = None,
    ) -> Minimum:
        rows = self._fit_rows(
            Counts(data.bins[None], data.auxiliary[None]),
            fixed=fixed,
            bounds=bounds,
            start=start,
            restarts=self._restarts,
        )
        if not rows.converged.item() and any(self._excludes(data, *held) for held in (fixed or {}).items()):
            return Minimum(rows.values[0], np.inf, True)
        return Minimum(rows.values[0], rows.nll.item(), rows.converged.item())

    def _excludes(self, data: Counts, name: str, value: float) -> bool:
        """Whether a parameter's own constraint rules a value out."""
        position = self.position(name)
        needs_positive = isinstance(self.parameters[position].constraint, Poisson | LogNormal)
        return needs_positive and (value < 0 or (value == 0 and data.auxiliary[position] > 0))

    def covariance(self, data: Counts, point: Array, *, fixed: Mapping[str, float] | None = None) -> Array:
        lower, upper = self._ranges(fixed, None)
        hessian = self.likelihood.derivatives(point, data)[1]
        return invert_hessian(hessian, floating=lower < upper, at_bound=(point <= lower) | (point >= upper))

    def nll(self, data: Counts, points: Array) -> Array:
        return self.likelihood.nll(points, data)

    def expected(self, point: Array) -> Counts:
        data = self.likelihood.expected(point)
        # A fit that empties a bin leaves a trace in it, which as a count would forbid emptying it.
        data.bins[data.bins < _TRACE] = 0.0
        return data

    def expected_counts(self, point: Array) -> Array:
        return self.likelihood.expected_counts(point)

    def generate(self, point: Array, seed: int) -> Counts:
        toy = sampling.draw(self.likelihood, point, 1, np.random.default_rng(seed))
        return Counts(toy.bins[0], toy.auxiliary[0])

    def frame(self, data: Counts) -> Any:
        return bin_table(self.spec, data.bins)

    def _is_enumerable(self, point: Array, hybrid: bool) -> bool:
        return not hybrid and sampling.has_few_outcomes(self.likelihood, point, self._lower < self._upper)

    def batch_size(self, point: Array, *, hybrid: bool) -> int:
        return 10**9 if self._is_enumerable(point, hybrid) else max(self._fits_per_call, 10)

    def toys(self, test: Test, point: Array, size: int, seed: int, *, hybrid: bool = False) -> Toys:
        rng, repeats = np.random.default_rng(seed), np.ones(0, np.int64)
        if self._is_enumerable(point, hybrid):
            data, repeats = sampling.draw_distinct(
                self.likelihood, point, self._lower < self._upper, size, rng
            )
        elif hybrid:
            data = sampling.draw_hybrid(self.likelihood, point, (self._lower, self._upper), size, rng)
        else:
            data = sampling.draw(self.likelihood, point, size, rng)
        if test.function is not None:
            values = np.array([self.statistic(Counts(*toy), test) for toy in zip(*data, strict=True)])
        else:
            step = self._fits_per_call
            parts = (Counts(*(a[i : i + step] for a in data)) for i in range(0, len(data.bins), step))
            values = np.concatenate(
                [
                    self._likelihood_ratio(
                        partial(self._fit_rows, p, restarts=self._restarts // 6), test, point
                    )
                    for p in parts
                ]
            )
        return Toys(values, repeats if repeats.size else np.ones(size, np.int64))

    def marginal(self, name: str, profile: list[Minimum]) -> Array:
        from rooflow.engines.newton.quadrature import integrate_nuisances

        return integrate_nuisances(self.likelihood, profile, *self._ranges({name: 0.0}, None))

    def chain(self, name: str, bounds: tuple[float, float], best: Minimum, size: int, seed: int) -> Array:
        from rooflow.engines.newton.hamiltonian import sample_posterior

        ranges = self._ranges(None, {name: bounds})
        return sample_posterior(self.likelihood, best.values, ranges, self.position(name), size, seed)
