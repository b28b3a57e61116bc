"""The search in a model where large shifts magnify a sample, and the polynomial of one has roots.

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
from rooflow.engines.newton.search_plan import Ranges, Root, Search, polynomial_roots
from rooflow.errors import FitError
from rooflow.likelihood.binned_likelihood import BinnedLikelihood, Counts
from rooflow.spec import BinnedSpec, NormShift, Parameter
from rooflow.spec.free_yield import with_free_yield

_MAGNIFIED = 12.0  # the logarithm of the factor that a sample's shifts give together, each at one sigma
_MOST_SAMPLES = 2  # each multiplies the time of a fit
_RIVAL = 0.3  # the NLL within which a toy's minimum clear of the roots calls for the ordinary search
_ROUNDING_COST = 1e-2  # in the NLL
_TIE = 1e-5  # goes to the root, since a descent there may have ended on rounding noise
# Distances from a root: below which rounding decides the yield, that change nothing else, and of starts.
_UNRESOLVED, _ON_THE_ROOT, _CLEAR, _FARTHEST = 1e-14, 1e-6, 3e-3, 0.1


def new_search(
    spec: BinnedSpec,
    likelihood: BinnedLikelihood,
    parameters: tuple[Parameter, ...],
    taken: tuple[list[Root], ...] = (),
) -> Search:
    """The kind of search that a model needs. Other searches have ``taken`` the roots of some samples."""
    layout = likelihood.layout
    roots = [root for root in polynomial_roots(layout) if not any(root in each for each in taken)]
    if roots and len(taken) < _MOST_SAMPLES:
        rises = np.bincount(layout.norm_sample, layout.norm_terms[:, :2].max(axis=1))
        for sample in np.argsort(-rises)[: np.count_nonzero(rises > _MAGNIFIED)].tolist():
            if own := [r for r in polynomial_roots(layout, layout.norm_sample == sample) if r in roots]:
                return MagnifiedSearch(spec, likelihood, parameters, sample, (*taken, own))
    return Search(spec, likelihood, parameters, roots)


def _descents(landscape: BatchLandscape, rows: Rows, starts: Array, pins: Rows | int = NO_PIN) -> Ends:
    """Each with one parameter held at its start, if any."""
    pinned = np.zeros(len(rows), np.int64) + pins
    values = starts[np.arange(len(rows)), pinned]
    return landscape.descend(rows, starts, pinned, np.column_stack([values, values]))


def _depths(ends: Ends) -> Array:
    return np.where(ends.converged, ends.nll, np.inf)


def _put(ends: Ends, rows: Rows, others: Ends) -> None:
    ends.points[rows], ends.nll[rows], ends.converged[rows] = others[1:]


def _part(data: Counts, rows: Rows) -> Counts:
    return Counts(data.bins[rows], data.auxiliary[rows])


class MagnifiedSearch(Search):
    """The roots of ``sample`` are the last of ``taken``. A freed model has its yield as a last parameter."""

    def __init__(
        self,
        spec: BinnedSpec,
        likelihood: BinnedLikelihood,
        parameters: tuple[Parameter, ...],
        sample: int,
        taken: tuple[list[Root], ...],
    ) -> None:
        super().__init__(spec, likelihood, parameters, [])
        self._sample, self._taken = sample, taken
        self._sample_spec = [each for channel in spec.channels for each in channel.samples][sample]
        self._shifts = [m for m in self._sample_spec.modifiers if isinstance(m, NormShift)]
        self._ordinary = new_search(spec, likelihood, parameters, taken)

    @cached_property
    def _freed(self) -> dict[int, Search]:
        """For each parameter with roots."""
        searches, polynomials = {}, {m.parameter: m for m in self._shifts if m.width is None}
        for p in dict(self._taken[-1]):
            spec = with_free_yield(self.spec, polynomials[self.parameters[p].name])
            parameters = (*self.parameters, spec.parameters[-1])
            searches[p] = new_search(spec, BinnedLikelihood(spec), parameters, self._taken)
        return searches

    def _yields(self, search: Search, points: Array) -> Array:
        first, last = search.likelihood.layout.sample_start[self._sample : self._sample + 2]
        return search.likelihood.sample_yields(points)[:, first:last].sum(axis=1)

    def _freed_start(self, points: Array, p: int, root: float) -> Array:
        """On the root, with no more than the sample's nominal yield."""
        freed = np.column_stack([points, np.ones(len(points))])
        freed[:, p], nominal = root, abs(self._sample_spec.nominal.sum()) or 1.0
        freed[:, -1] = nominal / np.maximum(np.abs(self._yields(self._freed[p], freed)), nominal)
        return freed

    def _distances(self, freed: Array, p: int) -> Array:
        """How far from its root a parameter gives the sample the yield that it has at each freed point."""
        points = freed[:, :-1].copy()
        on_the_root = self._yields(self, points)
        points[:, p] += _ON_THE_ROOT
        slopes = (self._yields(self, points) - on_the_root) / _ON_THE_ROOT
        with np.errstate(all="ignore"):
            return np.nan_to_num((self._yields(self._freed[p], freed) - on_the_root) / slopes, nan=np.inf)

    def _on_roots(
        self, landscape: BatchLandscape, roots: list[Root], held: tuple[str, ...], start: Array, *, toys: bool
    ) -> tuple[Ends, Rows, Array]:
        """For each data set, the freed fit on its best root, that root's parameter, and its distance."""
        rows, points, tried = np.arange(len(start)), start, list[Ends]()
        held = (*held, self._freed[roots[0][0]].parameters[-1].name)  # no search is needed along the yield
        data = Counts(landscape.data.bins, np.pad(landscape.data.auxiliary, ((0, 0), (0, 1))))
        lower, upper = np.append(landscape.lower, -np.inf), np.append(landscape.upper, np.inf)
        for p, root in roots:
            freed = self._freed[p].landscape(data, (lower, upper), self._freed[p].plan(held), toys=toys)
            freed.to_beat = np.array([_depths(ends) for ends in tried]).min(axis=0) if tried else None
            tried.append(_descents(freed, rows, self._freed_start(points, p, root), p))
            points = tried[-1].points[:, :-1]

        best, distances = Ends(rows, start.copy(), np.zeros(len(rows)), rows < 0), np.zeros(len(rows))
        choices = np.argmin([_depths(ends) for ends in tried], axis=0)
        for choice in np.unique(choices).tolist():
            (p, root), own, low, high = roots[choice], rows[choices == choice], lower.copy(), upper.copy()
            low[p] = high[p] = root
            ends = self._freed[p].deepest(
                _part(data, own), (low, high), held, tried[choice].points[own], toys=toys
            )
            distances[own] = self._distances(ends.points, p)
            _put(best, own, ends._replace(points=ends.points[:, :-1]))
            best.points[own, p] += np.clip(distances[own], -_FARTHEST, _FARTHEST)
        return best, np.array([p for p, _ in roots])[choices], distances

    def _clear_of(self, roots: list[Root], landscape: BatchLandscape, best: Ends, start: Array) -> Ends:
        """The deeper of two descents that stop short of the roots: on the start's side, and the data's."""
        places, shifting = [p for p, _ in roots], {m.parameter for m in self._shifts}
        is_shift = [parameter.name in shifting for parameter in self.parameters]
        points, to_beat = np.where(is_shift, landscape.stored, best.points), _depths(best) + _RIVAL
        ends = Ends(best.rows, points.copy(), np.full(len(points), np.inf), best.rows < 0)
        for row, point in enumerate(points):
            sides = [start[row], landscape.data.auxiliary[row]]
            for wanted in {tuple(side[p] > root for p, root in roots): side for side in sides[::-1]}.values():
                lower, upper, point[places] = landscape.lower.copy(), landscape.upper.copy(), wanted[places]
                for p, root in roots:
                    fence, limit = (lower, root + _CLEAR) if point[p] > root else (upper, root - _CLEAR)
                    fence[p] = np.clip(limit, lower[p], upper[p])
                fenced = replace(landscape, lower=lower, upper=upper, to_beat=to_beat)
                end = _descents(fenced, best.rows[[row]], np.clip(point, lower, upper)[None])
                if end.nll[0] < ends.nll[row]:
                    _put(ends, end.rows, end)
        return ends

    def _in_doubles(self, landscape: BatchLandscape, exact: Ends, pins: Rows, distances: Array) -> Ends:
        """The minima with each distance as it was rounded, for which the other shifts make up."""
        ends = _descents(landscape, exact.rows, exact.points, pins)
        is_lost = (np.abs(distances) < _UNRESOLVED) | ~(_depths(ends) < exact.nll + _ROUNDING_COST)
        for p in pins[is_lost]:
            raise FitError(
                f"shifts magnify the sample {self._sample_spec.name!r} so much that the best fit lies "
                f"nearer to a zero of the shift {self.parameters[p].name!r} than a double resolves; "
                "prune that sample's shifts"
            )
        return ends

    def deepest(
        self, data: Counts, ranges: Ranges, held: Iterable[str], start: Array | None, *, toys: bool
    ) -> Ends:
        lower, upper = ranges
        if not (roots := [(p, root) for p, root in self._taken[-1] if lower[p] < root < upper[p]]):
            return self._ordinary.deepest(data, ranges, held, start, toys=toys)
        landscape = self.landscape(data, ranges, self.plan(held := tuple(held)), toys=toys)
        starts, is_on_a_root = np.empty((len(data.bins), len(lower))), False
        starts[:] = np.clip(landscape.stored if start is None else start, lower, upper)
        for p, root in roots:  # from there, the ordinary search would crawl
            is_near = np.abs(starts[:, p] - root) < _CLEAR
            starts[is_near, p], is_on_a_root = landscape.stored[p], is_on_a_root or bool(is_near.any())
        best, pins, distances = self._on_roots(landscape, roots, held, starts, toys=toys)
        is_on = (np.abs(distances) <= _ON_THE_ROOT) & best.converged
        off = best.rows[~is_on]
        _put(best, off, _descents(landscape, off, np.clip(best.points[off], lower, upper)))

        rows = best.rows
        if toys or is_on_a_root:
            clear = self._clear_of(roots, landscape, best, starts)
            starts, rows = clear.points, rows[~(toys & (clear.nll > _depths(best) + _RIVAL))]
        ends = self._ordinary.deepest(_part(data, rows), ranges, held, starts[rows], toys=toys)
        is_deeper = ~(_depths(best)[rows] < _depths(ends) + _TIE * is_on[rows])
        _put(best, rows[is_deeper], ends.take(is_deeper))
        is_on[rows[is_deeper]] = False
        if not toys:  # only a toy's point is never used for yields, errors or Asimov data
            rounded = self._in_doubles(landscape, best.take(is_on), pins[is_on], distances[is_on])
            _put(best, best.rows[is_on], rounded)
        return best
