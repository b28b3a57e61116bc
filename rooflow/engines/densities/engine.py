"""The engine protocol on densities that RooFit evaluates."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from rooflow._root import label
from rooflow._types import Array
from rooflow.engines.densities import regions, sampling
from rooflow.engines.densities.blocks import blocks
from rooflow.engines.densities.constraint_peaks import with_other_constraints
from rooflow.engines.densities.curvature import covariance_at, fisher_variances, for_weights, spread_at
from rooflow.engines.densities.descent import settle
from rooflow.engines.densities.factors import Data
from rooflow.engines.densities.frames import frame_of, tables_of
from rooflow.engines.densities.guards import session
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.mixtures import mixture
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region
from rooflow.engines.densities.search import Search
from rooflow.engines.densities.slices import slices_of
from rooflow.engines.predictions import DEFAULT_BINS, Distribution, Predictor, Priors
from rooflow.engines.protocol import Bounds, Engine, Minimum, Mixture, Test, Toys
from rooflow.engines.residuals import Block
from rooflow.errors import ModelError
from rooflow.results.covariance import Covariance, Dense
from rooflow.workspace.datasets.roofit_generator import seeded
from rooflow.workspace.edits.choices import choices
from rooflow.workspace.fit_ranges import blind_window, fit_intervals
from rooflow.workspace.hiding import is_hidden, mark_of
from rooflow.workspace.root_model import RootModel

_FOR_TOYS = 3e-7, 3e-4
_FOR_ESTIMATES = 1e-4  # in the NLL, which leaves a value within a few hundredths of its error
_KEPT_OBJECTIVES = 3  # beside that of the observed data


class DensityEngine(Engine):
    """Newton steps on its own copy of any workspace.

    With ``stand_ins``, the blind channels hold their expectation at those values.
    """

    name = "newton"
    evaluates_densities = True

    def __init__(self, model: RootModel, stand_ins: Mapping[str, float] | None = None) -> None:
        self._stand_ins, self.blind = stand_ins, stand_ins is not None
        with session():
            self.likelihood = Likelihood(model)
            self.parameters, self.pois = self.likelihood.parameters, self.likelihood.pois
            self._search = Search(self.likelihood)
            marked = zip(self.parameters, self.likelihood.variables.nodes, strict=True)
            self.offsets = {p.name: mark_of(node) for p, node in marked if not p.fixed and is_hidden(node)}
            self.windows = tuple(
                map(label, filter(blind_window, self.likelihood.model.structure.observables))
            )
            if stand_ins is not None:
                self.likelihood.factors.observed = sampling.with_stand_ins(
                    self.likelihood, self.observed, self.point(stand_ins)
                )
        observed = self.likelihood.factors.observed
        self.weighted = observed is not None and any(e.variances is not None for e in observed.events)
        self._objectives: list[Objective] = []
        self._sampler: tuple[bytes, sampling.Sampler] | None = None
        self._remembering = sampling.Remembering()
        self._doubts: list[int] = []
        self._toy: Data | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        with session():
            return type(self), (self.likelihood.intact(), self._stand_ins)

    @property
    def observed(self) -> Data:
        if self.likelihood.factors.observed is None:
            raise ModelError("the model has no data; give it some with with_data")
        return self.likelihood.factors.observed

    def _region(self, fixed: Iterable[str], bounds: Bounds) -> Region:
        floats, lower, upper = (each.copy() for each in self._search.ranges)
        for name, ends in bounds.items():
            position = self.position(name)
            floats[position], lower[position], upper[position] = True, *ends
        for position in map(self.position, fixed):
            floats[position], lower[position], upper[position] = False, -np.inf, np.inf
        return Region((floats & (lower < upper)).nonzero()[0], lower, upper)

    def _objective(self, data: Data) -> Objective:
        for objective in self._objectives:
            if objective.data is data:
                objective.walls = False
                return objective
        others = [each for each in self._objectives if each.data is not self.likelihood.factors.observed]
        if len(others) >= _KEPT_OBJECTIVES:
            self._objectives.remove(others[0])
        self._objectives.append(Objective(self.likelihood, data))
        if data is self._toy:
            self._objectives[-1].is_toy = True
            self._objectives[-1].tolerance, self._objectives[-1].negligible = _FOR_TOYS
        return self._objectives[-1]

    def _positions(self, names: Iterable[str] | None) -> frozenset[int]:
        return frozenset(map(self.position, names or ()))

    def nonlinear(self, fixed: Iterable[str] = ()) -> list[str]:
        return [self.parameters[position].name for position in self._search.nonlinear(self._positions(fixed))]

    def _fit(
        self, data: Data, fixed: Mapping[str, float] | None, bounds: Bounds | None, start: Array | None
    ) -> Minimum:
        if self.weighted and (indices := [name for name in self.profiled() if name not in (fixed or ())]):
            raise ModelError(
                f"the events are weighted, so their likelihood cannot choose among functions; keep one with "
                f"model.fixed({indices[0]}=...)"
            )
        region, first = self._region(fixed or (), bounds or {}), self.point(fixed or {}, self._search.stored)
        if start is not None:
            first[region.free] = start[region.free]
        with session():
            objective = self._objective(data)
            return self._search.deepest(
                objective, first, region, self._positions(fixed), is_cold=start is None
            )

    def minima(
        self,
        data: Data,
        best: Minimum,
        *,
        fixed: Mapping[str, float] | None = None,
        bounds: Bounds | None = None,
    ) -> list[Minimum]:
        with session():
            region = self._region(fixed or (), bounds or {})
            return self._search.minima(self._objective(data), best, region, self._positions(fixed))

    def covariance(self, data: Data, point: Array, *, fixed: Mapping[str, float] | None = None) -> Covariance:
        region, point = self._region(fixed or (), {}), self.point(fixed or {}, point)
        with session():
            objective = self._objective(data)
            settle(objective, point, region)
            covariance, self._doubts = covariance_at(objective, point, region)
            if any(events.variances is not None for events in data.events):
                covariance = for_weights(objective, point, region, covariance)
        return Dense(covariance)

    def rough_variance(self, data: Data, point: Array, name: str) -> float:
        region, position = self._region((), {}), self.position(name)
        with session():
            variances = fisher_variances(self._objective(data), point, region)
        found = variances[region.free == position]
        return float(found[0]) if found.size and found[0] > 0 else super().rough_variance(data, point, name)

    def doubtful_errors(self, fixed: Iterable[str] = ()) -> list[str]:
        return list(dict.fromkeys([*(self.parameters[i].name for i in self._doubts), *self.nonlinear(fixed)]))

    def unused(self, point: Array) -> set[str]:
        return (
            {self.parameters[i].name for i in self.likelihood.idle(point)}
            if self.likelihood.choices
            else set()
        )

    def form(self) -> object:
        factors = self.likelihood.factors
        channels = [
            (type(c), c.extended, [fit_intervals(x).tolist() for x in c.described if not x.isCategory()])
            for c in factors.channels
        ]
        return (
            channels,
            [len(events.weights) for events in self.observed.events],
            self.observed.measured.tolist(),
        )

    def functions(self) -> dict[str, list[str]]:
        found = choices(self.likelihood.model) if self.likelihood.choices else {}
        return {name: functions for name, (_, functions) in found.items()}

    def profiled(self) -> list[str]:
        return [self.parameters[position].name for position in self.likelihood.discrete]

    def remarks(self, best: Minimum) -> tuple[str, ...]:
        with session():
            objective = self._objective(self.observed)
            objective(best.values)
            notes = [
                f"pdf {label(channel.pdf)!r} {what} in its range, and the result depends on that"
                for channel, what in objective.lowest_densities()
            ]
            for pdf in self.likelihood.choices:
                index, function = label(pdf.indexCategory().arg()), label(pdf.getCurrentPdf())
                notes.append(f"of the functions in {label(pdf)!r} (index {index!r}), {function!r} is fitted")
        return tuple(notes)

    def nll(self, data: Data, points: Array) -> Array:
        with session():
            return np.array(list(map(self._objective(data).exact, np.atleast_2d(points))))

    def settled_nll(self, points: Array) -> Array:
        with session():
            levels = [2] * len(self.observed.events)
            return np.array(
                list(map(Objective(self.likelihood, self.observed, levels=levels).checked, points))
            )

    def _require_sizes(self) -> None:
        if not all(channel.extended for channel in self.likelihood.factors.channels):
            _ = self.observed  # which sets the number of events

    def expected(self, point: Array) -> Data:
        self._require_sizes()
        with session():
            return sampling.asimov(self.likelihood, point)

    def _drawn(self, point: Array, rng: np.random.Generator) -> Iterator[Data]:
        if self._sampler is None or self._sampler[0] != point.tobytes():
            self._sampler = point.tobytes(), sampling.sampler(self.likelihood, point.copy())
        return iter(partial(self._sampler[1], rng), None)

    def generate(self, point: Array, seed: int) -> Data:
        self._require_sizes()
        with session(), seeded(seed):
            self._toy = next(self._drawn(point, np.random.default_rng(seed)))
        return self._toy

    def estimates(self, toy: Data, start: Array) -> tuple[Minimum, Array]:
        with session():
            self._objective(toy).tolerance = _FOR_ESTIMATES
            return super().estimates(toy, start)

    def _statistics(
        self, test: Test, point: Array, rng: np.random.Generator, *, hybrid: bool
    ) -> Iterator[float]:
        """Of endless toys."""
        observed, held = self.observed, self._positions((*test.null, *test.alternative))
        toys = (
            sampling.hybrid_toys(self.likelihood, observed, point, held, rng)
            if hybrid
            else self._drawn(point, rng)
        )
        statistic: Callable[[Data], float] = partial(self.statistic, test=test, start=point)
        if test.function is None:
            statistic = self._remembering.wrapped((test, point.tobytes()), statistic)
        for self._toy in toys:
            yield statistic(self._toy)

    def toys(self, test: Test, point: Array, size: int, seed: int, *, hybrid: bool = False) -> Toys:
        with session(), seeded(seed):
            values = np.fromiter(
                self._statistics(test, point, np.random.default_rng(seed), hybrid=hybrid), float, size
            )
        stops = frozenset(() if test.function else self._remembering.stops)
        distinct, counts = np.unique(values, return_counts=True)
        return Toys(distinct, counts, stops)

    def resampled(self, point: Array, seed: int) -> Data:
        with session(), seeded(seed):
            return sampling.bootstrapped(self.likelihood, self.observed, point, np.random.default_rng(seed))

    def terms_at_events(self, point: Array) -> tuple[int, list[Mixture]]:
        rows, factors = self.likelihood.model.rows, self.likelihood.factors
        if not (rows and factors.channels) or factors.readings:
            return super().terms_at_events(point)
        with session():
            self.likelihood.move(point, self.observed.measured)
            return len(rows.weights), [mixture(channel, rows) for channel in factors.channels]

    def as_tables(self, data: Data) -> tuple[dict[str | None, Any], dict[str, float]]:
        """As `tables_of`."""
        return tables_of(self.likelihood.factors, data)

    def frame(self, data: Data) -> Any:
        return frame_of(self.likelihood.factors, data)

    def expected_counts(self, point: Array) -> Array | None:
        with session():
            means = self.likelihood.means(point)
        return np.maximum(means, 0.0) if len(means) else None

    def predictor(self, bins: int = DEFAULT_BINS) -> Predictor:
        return regions.predictor(self.likelihood, self.point({}), bins)

    def distributions(self) -> list[Distribution]:
        pairs = zip(self.likelihood.factors.channels, self.observed.events, strict=True)
        return [each for channel, events in pairs for each in slices_of(self.likelihood, channel, events)]

    def terms(self, data: Data, point: Array, floating: frozenset[str]) -> list[Block]:
        return blocks(self.likelihood, data, point, floating)

    @cached_property
    def priors(self) -> Priors:
        with session():
            return with_other_constraints(self.likelihood, super().priors)

    def settled(self, best: Array) -> Objective:
        """The observed NLL as a fit there sees it."""
        if self.likelihood.discrete:
            raise ModelError(
                "a posterior needs a prior for each function of a RooMultiPdf; use the profile likelihood, "
                "or make its index constant"
            )
        objective = self._objective(self.observed)
        settle(objective, best, self._region((), {}))
        objective.walls = not objective.is_negative()
        return objective

    def marginal(self, name: str, profile: list[Minimum]) -> Array:
        from rooflow.engines.nuisance_integrals import integrate_nuisances

        region = self._region([name], {})
        with session():
            objective = self.settled(min(profile, key=lambda fit: fit.nll).values)
            spread = partial(spread_at, objective, region=region)
            return integrate_nuisances(objective.heights, spread, profile, *region.ends())

    def chain(
        self, name: str, bounds: tuple[float, float], modes: list[Minimum], size: int, seed: int
    ) -> Array:
        from rooflow.engines.densities.metropolis import sample_posterior

        region = self._region((), {name: bounds})
        points = [np.clip(mode.values, region.lower, region.upper) for mode in modes]
        with session():
            objective = self.settled(modes[0].values)
            covariances = [spread_at(objective, point, region) for point in points]
            return sample_posterior(
                objective, points, covariances, region.ends(), self.position(name), size, seed
            )
