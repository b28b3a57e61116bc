"""The engine protocol on compiled fits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.engines.hessian import invert_hessian
from rooflow.engines.newton import sampling
from rooflow.engines.newton.magnified import new_search
from rooflow.engines.newton.sample_yields import SampleYields
from rooflow.engines.predictions import DEFAULT_BINS, Predictor
from rooflow.engines.protocol import Bounds, Engine, Minimum, Test, Toys
from rooflow.engines.residuals import Block, measured_block
from rooflow.engines.stops import Stop
from rooflow.likelihood.binned_likelihood import BinnedLikelihood, Counts
from rooflow.likelihood.reach import check_dense_parts
from rooflow.results.covariance import Covariance, Dense
from rooflow.spec import BinnedSpec, Parameter
from rooflow.spec.bin_counts import frame_of_bins
from rooflow.spec.constraints import Poisson, stacked
from rooflow.spec.linearity import undefined_below_zero

# Compiled code cannot be interrupted, so one call handles about this many entries of the layout.
_ENTRIES_PER_CALL = 500_000
_TRACE = 1e-6
_MOST_DENSE = 5000
_MANY_PARAMETERS = 500  # from which their sparsity is worth the work of finding it


def _as_fitted(spec: BinnedSpec, *, has_formulas: bool) -> tuple[Parameter, ...]:
    """No POI is fixed, and a parameter under a root stops at zero."""
    parameters = [replace(p, fixed=False) if p.fixed and p.name in spec.pois else p for p in spec.parameters]
    if has_formulas:
        positive = undefined_below_zero(spec)
        parameters = [
            replace(p, lower=0.0) if p.name in positive and p.lower < 0 <= p.value else p for p in parameters
        ]
    return tuple(parameters)


def _as_batch(data: Counts) -> Counts:
    return Counts(data.bins[None], data.auxiliary[None])


class NewtonEngine(Engine):
    """Fits a binned spec without ROOT."""

    name = "newton"
    thread_safe = is_quick = True

    def __init__(self, spec: BinnedSpec, blind: bool = False) -> None:
        self.spec, self.blind = spec, blind
        self.likelihood = BinnedLikelihood(spec)
        if len(spec.parameters) >= _MANY_PARAMETERS:
            check_dense_parts(self.likelihood.layout, self.likelihood.reach)
        self.pois = spec.pois
        self.parameters = _as_fitted(spec, has_formulas=len(self.likelihood.layout.tape_steps) > 0)
        self.observed: Counts = self.likelihood.observed
        self._lower = np.array([p.value if p.fixed else p.lower for p in self.parameters], float)
        self._upper = np.array([p.value if p.fixed else p.upper for p in self.parameters], float)
        self._search = new_search(spec, self.likelihood, self.parameters)
        self._fits_per_call = max(_ENTRIES_PER_CALL // self._search.entries, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return NewtonEngine, (self.spec, self.blind)

    def _ranges(self, fixed: Mapping[str, float] | None, bounds: Bounds | None) -> tuple[Array, Array]:
        lower, upper = self._lower.copy(), self._upper.copy()
        for name, ends in (bounds or {}).items():
            lower[self.position(name)], upper[self.position(name)] = ends
        for name, value in (fixed or {}).items():
            lower[self.position(name)] = upper[self.position(name)] = value
        return lower, upper

    def nonlinear(self, fixed: Iterable[str] = ()) -> list[str]:
        return [self.parameters[position].name for position in self._search.plan(fixed).nonlinear]

    def _fit_toys(
        self,
        data: Counts,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
        start: Array | None = None,
    ) -> Any:
        """A `Minimum` whose fields have a row for each data set."""
        best: Any = self._search.deepest(data, self._ranges(fixed, bounds), fixed or (), start, toys=True)
        return Minimum(best.points, best.nll, best.converged)

    def _fit(
        self, data: Counts, fixed: Mapping[str, float] | None, bounds: Bounds | None, start: Array | None
    ) -> Minimum:
        best = self._search.deepest(
            _as_batch(data), self._ranges(fixed, bounds), fixed or (), start, toys=False
        )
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
        return self._search.minima(_as_batch(data), self._ranges(fixed, bounds), fixed or (), best)

    def _excludes(self, data: Counts, name: str, value: float) -> bool:
        """Whether a parameter's own constraint rules a value out."""
        position = self.position(name)
        needs_positive = (
            constraint := self.parameters[position].constraint
        ) is not None and constraint.lowest == 0
        return needs_positive and (value < 0 or (value == 0 and data.auxiliary[position] > 0))

    def covariance(
        self, data: Counts, point: Array, *, fixed: Mapping[str, float] | None = None
    ) -> Covariance:
        lower, upper = self._ranges(fixed, None)
        floating, at_bound = lower < upper, (point <= lower) | (point >= upper)
        if len(point) >= _MANY_PARAMETERS:
            from rooflow.engines.newton.sparse_covariance import sparse_covariance

            found = sparse_covariance(
                self.likelihood.sparse_hessian(point, data), floating=floating, at_bound=at_bound
            )
            # It takes a bin's parameters for undetermined as soon as one that acts on the bin is.
            if len(point) > _MOST_DENSE or not np.isnan(found.variances[~at_bound]).any():
                return found
        return Dense(
            invert_hessian(self.likelihood.hessian(point, data), floating=floating, at_bound=at_bound)
        )

    def nll(self, data: Counts, points: Array) -> Array:
        return self.likelihood.nll(points, data)

    def expected(self, point: Array) -> Counts:
        data = self.likelihood.expected(point)
        # A fit that empties a bin leaves a trace in it, which as a count would forbid emptying it.
        data.bins[data.bins < _TRACE] = 0.0
        return data

    def expected_counts(self, point: Array) -> Array:
        return self.likelihood.expected_counts(point)

    def predictor(self, bins: int = DEFAULT_BINS) -> Predictor:
        yields = SampleYields(self.spec, self.likelihood)
        return Predictor(
            yields.regions, yields, yields.apart if len(self.parameters) >= _MANY_PARAMETERS else None
        )

    def terms(self, data: Counts, point: Array, floating: frozenset[str]) -> list[Block]:
        seen, expected = (self.spec.by_channel(each.bins) for each in (data, self.expected(point)))
        blocks = [Block((name,) * len(seen[name]), "poisson", seen[name], expected[name]) for name in seen]
        kinds = stacked(p.constraint if p.name in floating else None for p in self.parameters)
        for places, constraint in sorted(kinds, key=lambda kind: not isinstance(kind[1], Poisson)):
            names = tuple(self.parameters[place].name for place in places)
            blocks.append(measured_block(names, constraint, data.auxiliary[places], point[places]))
        return blocks

    def generate(self, point: Array, seed: int) -> Counts:
        toy = sampling.draw(self.likelihood, point, 1, np.random.default_rng(seed))
        return Counts(toy.bins[0], toy.auxiliary[0])

    def frame(self, data: Counts) -> Any:
        return frame_of_bins(self.spec.by_channel(data.bins))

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
        from rooflow.engines.newton.local_spread import local_covariance
        from rooflow.engines.nuisance_integrals import integrate_nuisances

        lower, upper = self._ranges({name: 0.0}, None)
        spread = partial(local_covariance, self.likelihood, lower=lower, upper=upper)
        return integrate_nuisances(self.likelihood.nll, spread, profile, lower, upper)

    def chain(
        self, name: str, bounds: tuple[float, float], modes: list[Minimum], size: int, seed: int
    ) -> Array:
        from rooflow.engines.newton.hamiltonian import sample_posterior

        ranges = self._ranges(None, {name: bounds})
        points = [mode.values for mode in modes]
        return sample_posterior(self.likelihood, points, ranges, self.position(name), size, seed)
