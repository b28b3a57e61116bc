"""The engine protocol on compiled fits."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.engines.excursions import Effort, Ends, explore
from rooflow.engines.newton import sampling
from rooflow.engines.newton.deepest import Solver, fit_batch, new_solver
from rooflow.engines.newton.hessian import invert_hessian
from rooflow.engines.newton.landscape import BatchLandscape
from rooflow.engines.protocol import Bounds, Engine, Minimum, Test, Toys
from rooflow.engines.stops import Stop
from rooflow.likelihood.binned import BinnedLikelihood, Counts
from rooflow.likelihood.layout import UNCONSTRAINED, Signed
from rooflow.spec import BinnedSpec, LogNormal, Parameter, Poisson
from rooflow.spec.linearity import nonlinear_parameters, undefined_below_zero
from rooflow.spec.tables import bin_table

# Compiled code cannot be interrupted, so one call handles about this many entries of the layout.
_ENTRIES_PER_CALL = 500_000
_TRACE = 1e-6
_ALONG_FORMULAS, _ALONG_FORMULAS_OF_A_TOY = Effort(8, 8), Effort(4, 4)
_ALONG_FACTORS, _ALONG_FACTORS_IF_LARGE = Effort(4, 4, expects_dips=False), Effort(1, 0, expects_dips=False)
_LARGE = 3000  # entries of the layout, from which a descent takes milliseconds
# The share of a factor's curvature from which shifts may give it a second minimum.
_BENT, _BENT_IN_A_TOY = 0.05, 0.3
_HOPELESS = 100.0  # an NLL this far above the number of bins excludes a point, whichever minimum it is


class _Search(NamedTuple):
    """The parameters that every fit searches along, and the free factors that a fit may add to them."""

    nonlinear: list[int]
    factors: Signed


def _as_fitted(spec: BinnedSpec, *, has_formulas: bool) -> tuple[Parameter, ...]:
    """No POI is fixed, and a parameter under a root stops at zero."""
    parameters = (replace(p, fixed=False) if p.fixed and p.name in spec.pois else p for p in spec.parameters)
    positive = undefined_below_zero(spec) if has_formulas else ()
    return tuple(
        replace(p, lower=0.0) if p.name in positive and p.lower < 0 <= p.value else p for p in parameters
    )


class NewtonEngine(Engine):
    """Fits a binned spec without ROOT."""

    name = "newton"
    thread_safe = True

    def __init__(self, spec: BinnedSpec) -> None:
        self.spec = spec
        self.likelihood = BinnedLikelihood(spec)
        self._per_thread = threading.local()
        self.pois = spec.pois
        self.parameters = _as_fitted(spec, has_formulas=len(self.likelihood.layout.tape_steps) > 0)
        self.observed: Counts = self.likelihood.observed
        self._lower = np.array([p.value if p.fixed else p.lower for p in self.parameters], float)
        self._upper = np.array([p.value if p.fixed else p.upper for p in self.parameters], float)
        layout = self.likelihood.layout
        entries = 100 + 10 * len(layout.row_bin) + len(layout.norm_sample) + len(layout.shape_row)
        shifting = np.count_nonzero(np.diff(layout.norm_group_start) + np.diff(layout.shape_group_start))
        # Scattered starts cannot cover many dimensions, where each parameter is also less strained.
        self._restarts = min(2500 // max(int(shifting), 1) ** 2, 30_000 // entries, 30)
        self._fits_per_call = max(_ENTRIES_PER_CALL // entries, 1)
        self._is_large = entries > _LARGE
        self._searches: dict[tuple[str, ...], _Search] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return NewtonEngine, (self.spec,)

    def _ranges(self, fixed: Mapping[str, float] | None, bounds: Bounds | None) -> tuple[Array, Array]:
        lower, upper = self._lower.copy(), self._upper.copy()
        for name, ends in (bounds or {}).items():
            lower[self.position(name)], upper[self.position(name)] = ends
        for name, value in (fixed or {}).items():
            lower[self.position(name)] = upper[self.position(name)] = value
        return lower, upper

    @property
    def _solver(self) -> Solver:
        if not hasattr(self._per_thread, "solver"):
            self._per_thread.solver = new_solver(self.likelihood.state)
        return self._per_thread.solver

    @cached_property
    def _free_factors(self) -> tuple[list[int], bool]:
        """The floating, unconstrained factors on whole samples; and whether some sample has two."""
        layout = self.likelihood.layout
        is_free = ((layout.constraint_kind == UNCONSTRAINED) & (self._lower < self._upper)).tolist()
        for name in self.pois:
            if name in self.positions:
                is_free[self.positions[name]] = True
        is_free += [False] * len(layout.tape_steps)
        slots, starts = layout.factor_slot.tolist(), layout.factor_start.tolist()
        by_sample = [[p for p in slots[a:b] if is_free[p]] for a, b in pairwise(starts) if a < b]
        return sorted({p for own in by_sample for p in own}), any(len(own) > 1 for own in by_sample)

    def _search(self, fixed: Iterable[str]) -> _Search:
        if (held := tuple(fixed)) not in self._searches:
            factors, has_products = self._free_factors
            nonlinear = []
            if has_products or len(self.likelihood.layout.tape_steps):
                floating = {p.name for p in self.parameters if not p.fixed}.difference(held)
                nonlinear = [self.position(name) for name in nonlinear_parameters(self.spec, floating)]
            factors = [p for p in factors if self.parameters[p].name not in (*held, *self.pois[:1])]
            # One factor alone has none to trade places with.
            self._searches[held] = _Search(nonlinear, np.array(factors if len(factors) > 1 else [], np.int64))
        return self._searches[held]

    def nonlinear(self, fixed: Iterable[str] = ()) -> list[str]:
        return [self.parameters[position].name for position in self._search(fixed).nonlinear]

    def _minima(
        self,
        data: Counts,
        fixed: Mapping[str, float] | None,
        bounds: Bounds | None,
        start: Array | None,
        *,
        toys: bool,
    ) -> tuple[Ends, Ends]:
        """The deepest minimum for each data set, and all the minima that were met."""
        (lower, upper), nominal, solver = self._ranges(fixed, bounds), self.likelihood.nominal, self._solver
        search, restarts = self._search(fixed or ()), self._restarts // 6 if toys else self._restarts

        def fit(some: Counts, starts: Array) -> tuple[Ends, Array]:
            points = np.empty((len(some.bins), len(nominal)))
            points[:] = starts
            bending = np.zeros((len(points), len(search.factors)))
            nll = fit_batch(solver, *some, lower, upper, nominal, points, restarts, search.factors, bending)
            return Ends(np.arange(len(nll)), points, nll, nll == nll), bending

        best, bending = fit(data, nominal if start is None else start)
        hopeless = data.bins.shape[1] + _HOPELESS
        threshold, effort = (_BENT_IN_A_TOY, _ALONG_FORMULAS_OF_A_TOY) if toys else (_BENT, _ALONG_FORMULAS)
        is_bent = bending.size > 0 and bending.max() > threshold and not (best.nll > hopeless).all()
        if not (search.nonlinear or is_bent):
            return best, best
        positions = list(dict.fromkeys([*search.nonlinear, *(search.factors.tolist() if is_bent else ())]))
        rows = best.rows
        if not search.nonlinear:
            rows = np.flatnonzero((bending > threshold).any(axis=1))
            effort = _ALONG_FACTORS_IF_LARGE if toys or self._is_large else _ALONG_FACTORS
        landscape = BatchLandscape(
            solver, data, lower, upper, nominal, data.bins.sum(axis=1), lambda *given: fit(*given)[0]
        )
        deeper, met = explore(landscape, best.take(rows), positions, effort)
        best.points[rows], best.nll[rows], best.converged[rows] = deeper[1:]
        return best, met

    def _fit_toys(
        self,
        data: Counts,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        start: Array | None = None,
    ) -> Any:
        """A `Minimum` whose fields have a row for each data set."""
        best: Any = self._minima(data, fixed, bounds, start, toys=True)[0]
        return Minimum(best.points, best.nll, best.converged)

    def _fit(
        self, data: Counts, fixed: Mapping[str, float] | None, bounds: Bounds | None, start: Array | None
    ) -> Minimum:
        best = self._minima(Counts(data.bins[None], data.auxiliary[None]), fixed, bounds, start, toys=False)[
            0
        ]
        if not best.converged.item() and any(self._excludes(data, *held) for held in (fixed or {}).items()):
            return Minimum(best.points[0], np.inf, True)
        return Minimum(best.points[0], best.nll.item(), best.converged.item())

    def minima(
        self,
        data: Counts,
        best: Minimum,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
    ) -> list[Minimum]:
        one = Counts(data.bins[None], data.auxiliary[None])
        return self._minima(one, fixed, bounds, best.values, toys=False)[1].as_minima()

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

    def counts_outcomes(self, point: Array, *, hybrid: bool) -> bool:
        return not hybrid and sampling.has_few_outcomes(self.likelihood, point, self._lower < self._upper)

    def batch_size(self, point: Array, *, hybrid: bool) -> int:
        return 10**9 if self.counts_outcomes(point, hybrid=hybrid) else max(self._fits_per_call, 10)

    def toys(self, test: Test, point: Array, size: int, seed: int, *, hybrid: bool = False) -> Toys:
        rng, repeats, stops = np.random.default_rng(seed), np.ones(0, np.int64), set[Stop]()
        if self.counts_outcomes(point, hybrid=hybrid):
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
                [self._likelihood_ratio(partial(self._fit_toys, part), test, point, stops) for part in parts]
            )
        return Toys(values, repeats if repeats.size else np.ones(size, np.int64), frozenset(stops))

    def marginal(self, name: str, profile: list[Minimum]) -> Array:
        from rooflow.engines.newton.quadrature import integrate_nuisances

        return integrate_nuisances(self.likelihood, profile, *self._ranges({name: 0.0}, None))

    def chain(
        self, name: str, bounds: tuple[float, float], modes: list[Minimum], size: int, seed: int
    ) -> Array:
        from rooflow.engines.newton.hamiltonian import sample_posterior

        ranges = self._ranges(None, {name: bounds})
        points = [mode.values for mode in modes]
        return sample_posterior(self.likelihood, points, ranges, self.position(name), size, seed)
