"""The search in a model where many large shifts magnify a sample, and the polynomial of one has roots.

Where the data pull the shifts, as toys do, the deepest minimum mostly has that parameter so near to a root
that it cancels the others. Descents crawl there, and a double may not resolve the distance. But the
distance only sets the sample's yield: with the parameter on the root and the yield free, the fit is easy.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from rooflow._types import Array
from rooflow.engines.excursions import NO_PIN, Ends, Rows
from rooflow.engines.newton.landscape import BatchLandscape
from rooflow.engines.newton.search_plan import Ranges, Search, polynomial_roots
from rooflow.likelihood.binned_likelihood import BinnedLikelihood, Counts
from rooflow.spec import BinnedSpec, Factor, FormulaFactor, NormShift, Parameter

_MAGNIFIED = 40.0  # the logarithm of the factor that a sample's shifts give together, each at one sigma
_ON_THE_ROOT = 1e-6  # a distance that changes nothing but the sample
_FARTHEST_START = 0.1
_CLEAR_OF_THE_ROOT = 3e-3
_RIVAL = 0.3  # the NLL within which a toy's minimum clear of the roots calls for the ordinary search
_RESOLVED = 1e-2  # what the rounding may cost in the NLL
_YIELD = Parameter(" yield", 1.0)


def new_search(spec: BinnedSpec, likelihood: BinnedLikelihood, parameters: tuple[Parameter, ...]) -> Search:
    """The kind of search that a model needs."""
    layout = likelihood.layout
    rises = np.bincount(layout.norm_sample, np.maximum(layout.norm_terms[:, 0], layout.norm_terms[:, 1]))
    for sample in sorted(np.flatnonzero(rises > _MAGNIFIED).tolist(), key=lambda s: -rises[s]):
        own, others = (
            polynomial_roots(layout, (layout.norm_sample == sample) == is_own) for is_own in (1, 0)
        )
        # One distance cannot set the yields of two samples.
        if own and not any(np.allclose(root, other) for root in own for other in others):
            return MagnifiedSearch(spec, likelihood, parameters, sample, own, others)
    return Search(spec, likelihood, parameters)


def _descents(landscape: BatchLandscape, rows: Rows, starts: Array) -> Ends:
    return landscape.descend(rows, starts, np.full(len(rows), NO_PIN), np.zeros((len(rows), 2)))


def _depths(ends: Ends) -> Array:
    return np.where(ends.converged, ends.nll, np.inf)


def _put(ends: Ends, rows: Rows, others: Ends) -> None:
    ends.points[rows], ends.nll[rows], ends.converged[rows] = others[1:]


def _in_doubles(landscape: BatchLandscape, exact: Ends, pins: Rows) -> Ends:
    """The minima with each distance as it was rounded, for which the other shifts make up."""
    rounded = exact.points[np.arange(len(pins)), pins]
    ends = landscape.descend(exact.rows, exact.points, pins, np.column_stack([rounded, rounded]))
    return ends._replace(converged=ends.converged & (ends.nll < exact.nll + _RESOLVED))


class MagnifiedSearch(Search):
    """``own`` are the roots of the magnified sample, and ``others`` those that are left to descents."""

    def __init__(
        self,
        spec: BinnedSpec,
        likelihood: BinnedLikelihood,
        parameters: tuple[Parameter, ...],
        sample: int,
        own: list[tuple[int, float]],
        others: list[tuple[int, float]],
    ) -> None:
        super().__init__(spec, likelihood, parameters, others)
        self._sample, self._own = sample, own

    @cached_property
    def _freed(self) -> Search:
        """The search in the model that has one more parameter, in place of all that scales the sample."""
        sample = [each for channel in self.spec.channels for each in channel.samples][self._sample]
        kept = [m for m in sample.modifiers if not isinstance(m, Factor | FormulaFactor | NormShift)]
        freed, place = replace(sample, modifiers=(*kept, Factor(_YIELD.name))), self._sample
        channels = []
        for channel in self.spec.channels:
            samples = tuple(freed if i == place else each for i, each in enumerate(channel.samples))
            channels.append(replace(channel, samples=samples))
            place -= len(samples)
        spec = replace(self.spec, channels=tuple(channels), parameters=(*self.spec.parameters, _YIELD))
        return Search(spec, BinnedLikelihood(spec), (*self.parameters, _YIELD))

    def _yields(self, search: Search, points: Array) -> Array:
        first, last = search.likelihood.layout.sample_start[self._sample : self._sample + 2]
        return search.likelihood.sample_yields(points)[:, first:last].sum(axis=1)

    def _distances(self, freed: Array, p: int) -> Array:
        """How far from its root a parameter gives the sample the yield that it has at each freed point."""
        points = freed[:, :-1].copy()
        on_the_root = self._yields(self, points)
        points[:, p] += _ON_THE_ROOT
        slopes = (self._yields(self, points) - on_the_root) / _ON_THE_ROOT
        with np.errstate(all="ignore"):
            return np.nan_to_num((self._yields(self._freed, freed) - on_the_root) / slopes, nan=np.inf)

    def _on_roots(
        self, landscape: BatchLandscape, roots: list[tuple[int, float]], held: tuple[str, ...], start: Array
    ) -> tuple[Ends, Rows, Array]:
        """For each data set, the fit with a free yield on its best root, that parameter, and its distance."""
        rows, held = np.arange(len(start)), (*held, _YIELD.name)  # no search is needed along the yield
        data = Counts(landscape.data.bins, np.pad(landscape.data.auxiliary, ((0, 0), (0, 1))))
        lower, upper = np.append(landscape.lower, -np.inf), np.append(landscape.upper, np.inf)
        freed = self._freed.landscape(data, (lower, upper), self._freed.plan(held), toys=True)
        points, tried = np.pad(start, ((0, 0), (0, 1)), constant_values=_YIELD.value), []
        for p, root in roots:
            points = points.copy()
            points[:, p] = root
            tried.append(freed.descend(rows, points, np.full(len(rows), p), np.full((len(rows), 2), root)))
            freed.to_beat = np.array([_depths(ends) for ends in tried]).min(axis=0)
            points = tried[-1].points

        best, distances = Ends(rows, start.copy(), np.zeros(len(rows)), rows < 0), np.zeros(len(rows))
        choices = np.argmin([_depths(ends) for ends in tried], axis=0)
        for choice in np.unique(choices).tolist():
            (p, root), own, low, high = roots[choice], rows[choices == choice], lower.copy(), upper.copy()
            low[p] = high[p] = root
            ends = self._freed.deepest(
                Counts(*(each[own] for each in data)), (low, high), held, tried[choice].points[own], toys=True
            )
            distances[own] = self._distances(ends.points, p)
            _put(best, own, ends._replace(points=ends.points[:, :-1]))
            best.points[own, p] += np.clip(distances[own], -_FARTHEST_START, _FARTHEST_START)
        return best, np.array([p for p, _ in roots])[choices], distances

    def _clear_of(self, roots: list[tuple[int, float]], landscape: BatchLandscape, to_beat: Array) -> Ends:
        """A descent from the stored values that stops short of the roots."""
        lower, upper = landscape.lower.copy(), landscape.upper.copy()
        start = np.clip(landscape.stored, lower, upper)
        for p, root in roots:
            if root > start[p]:
                upper[p] = np.clip(root - _CLEAR_OF_THE_ROOT, start[p], upper[p])
            else:
                lower[p] = np.clip(root + _CLEAR_OF_THE_ROOT, lower[p], start[p])
        fenced = replace(landscape, lower=lower, upper=upper, to_beat=to_beat)
        return _descents(fenced, np.arange(len(to_beat)), np.tile(start, (len(to_beat), 1)))

    def deepest(
        self, data: Counts, ranges: Ranges, held: Iterable[str], start: Array | None, *, toys: bool
    ) -> Ends:
        lower, upper = ranges
        if not (roots := [(p, root) for p, root in self._own if lower[p] < root < upper[p]]):
            return super().deepest(data, ranges, held, start, toys=toys)
        landscape = self.landscape(data, ranges, self.plan(held := tuple(held)), toys=toys)
        starts = np.empty((len(data.bins), len(lower)))
        starts[:] = np.clip(landscape.stored if start is None else start, lower, upper)
        best, pins, distances = self._on_roots(landscape, roots, held, starts)
        is_on = np.abs(distances) <= _ON_THE_ROOT
        off = best.rows[~is_on]
        _put(best, off, _descents(landscape, off, np.clip(best.points[off], lower, upper)))

        rows = best.rows
        if toys or is_on.any():  # a start on a root would make the ordinary search crawl
            clear = self._clear_of(roots, landscape, _depths(best) + _RIVAL)
            starts, rows = clear.points, rows[~(toys & (clear.nll > _depths(best) + _RIVAL))]
        ends = super().deepest(Counts(*(each[rows] for each in data)), ranges, held, starts[rows], toys=toys)
        is_deeper = ~(_depths(best)[rows] < _depths(ends))
        _put(best, rows[is_deeper], ends.take(is_deeper))
        is_on[rows[is_deeper]] = False
        if not toys:  # only a toy's point is never used for yields, errors or Asimov data
            _put(best, best.rows[is_on], _in_doubles(landscape, best.take(is_on), pins[is_on]))
        return best
