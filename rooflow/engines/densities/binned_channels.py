"""Channels whose data are counts in bins."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow._variables import nearest_edges
from rooflow.engines.densities.channels import Approximation, Channel
from rooflow.engines.densities.condensed_events import CondensedEvents
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.parts import CountPart
from rooflow.engines.densities.quadrature import gauss_legendre, grid, steps_of
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.fit_ranges import fit_intervals
from rooflow.workspace.rows import Events
from rooflow.workspace.structure import ChannelPdf

_FIRST_PANELS = {1: 48, 2: 12}  # along each axis
_MOST_POINTS = {1: 100_000, 2: 1_000_000}
_SAME_MEANS = 1e-6  # the chi-square between the means of two rules
_SAME_NLL = 1e-3
_LOST_EVENTS = 0.05


class _Integrated(Approximation):
    def __init__(self, channel: BinnedChannel, counts: Array, reads: Sequence[int]) -> None:
        self._channel, self._size = channel, float(counts.sum())
        self.part = CountPart(partial(channel.fill_means, self._size), counts, reads)

    def exact(self, loss: float) -> float:
        return loss if self._channel.flat else self.part.loss(self._channel.means(self._size, finer=1))

    def refined(self, loss: float, exact: float) -> bool:
        return self._channel.refined(self._size, is_needed=not abs(loss - exact) < _SAME_NLL)


class BinnedChannel(Channel):
    """Counts in bins with the given edges. Unless the pdf is ``flat`` in each, it is integrated over them."""

    def __init__(self, keep: Keeper, source: ChannelPdf, edges: list[Array], *, flat: bool) -> None:
        super().__init__(keep, source)
        self.edges, self.flat = edges, flat
        centres, volumes = grid([((e[1:] + e[:-1]) / 2, np.diff(e)) for e in edges])
        self._chosen = self.inside(centres)
        self.centres, self.volumes = centres[:, self._chosen], volumes[self._chosen]
        for observable, own in zip(self.observables, edges, strict=True):
            if self.ranged and nearest_edges(fit_intervals(observable).ravel(), own)[1].size:
                raise ModelError(f"the fit range of {label(observable)!r} cuts a bin; move it to bin edges")
        self._level = 0
        self._rules: dict[int, tuple[Array, Array, NDArray[np.intp]]] = {}

    def fitted_edges(self, axis: int) -> Array:
        """The edges from the start to the end of the fit range."""
        first, last = np.searchsorted(self.edges[axis], [self.centres[axis].min(), self.centres[axis].max()])
        return self.edges[axis][first - 1 : last + 1]

    def counted(self, events: Events) -> Events:
        """The events in this channel's bins, all of them listed."""

        def contents(weights: Array) -> Array:
            return np.histogramdd(events.columns.T, self.edges, weights=weights)[0].ravel()[self._chosen]

        variances = None if events.variances is None else contents(events.variances)
        return Events(self.centres, contents(events.weights), variances)

    def _rule(self, level: int) -> tuple[Array, Array, NDArray[np.intp]]:
        """Points that integrate the fitted bins, their volumes, and the bin of each."""
        if level not in self._rules:
            rules, places = [], []
            for observable, edges in zip(self.observables, self.edges, strict=True):
                bins, steps = len(edges) - 1, steps_of(self.pdf, observable)
                parts = -(-_FIRST_PANELS.get(len(self.edges), 1) // bins) * 2**level
                cuts = np.interp(np.arange(bins * parts + 1) / parts, np.arange(bins + 1), edges)
                rules.append(gauss_legendre(cuts if steps is None else np.union1d(cuts, steps)))
                places.append(np.searchsorted(edges[1:-1], rules[-1][0]))
            columns, volumes = grid(rules)
            shape = [len(edges) - 1 for edges in self.edges]
            place = np.ravel_multi_index(tuple(np.meshgrid(*places, indexing="ij")), shape).ravel()
            kept = self._chosen[place]
            self._rules[level] = columns[:, kept], volumes[kept], (np.cumsum(self._chosen) - 1)[place[kept]]
        return self._rules[level]

    def _probabilities(self, finer: int = 0) -> Array:
        if self.flat:
            return self.density.view(self.centres) * self.volumes
        columns, volumes, places = self._rule(self._level + finer)
        return np.bincount(places, self.density.view(columns) * volumes)

    def means(self, size: float | None = None, finer: int = 0) -> Array:
        """The expected count in each bin. Without a yield they add up to ``size``, by default the data's."""
        shares = self._probabilities(finer)
        return shares * (
            self.total() if self.extended else (self.size if size is None else size) / shares.sum()
        )

    def fill_means(self, size: float, out: Array) -> None:
        out[:] = self.means(size)

    def refined(self, size: float, *, is_needed: bool = False) -> bool:
        """Halve the panels if that changes the means, or if a peak has been missed. Say whether they were."""
        if (
            self.flat
            or len(self._rule(self._level)[1]) * 4 ** len(self.edges) > _MOST_POINTS[min(len(self.edges), 2)]
        ):
            return False
        if not is_needed:
            rough, fine = self.means(size), self.means(size, finer=1)
            is_needed = float(np.nansum((rough - fine) ** 2 / np.maximum(fine, 1e-3))) > _SAME_MEANS
            if len(self.edges) == 1 and self._level < 5:
                is_needed |= (
                    abs(float(self._probabilities(1).sum()) - self.accepted()) * max(size, 50.0)
                    > _LOST_EVENTS
                )
        self._level += bool(is_needed)
        return bool(is_needed)

    def approximation(self, events: Events, reads: Sequence[int], level: int) -> Approximation:
        if not self.flat:
            return _Integrated(self, events.weights, reads)
        # As in RooFit, the yield is the pdf's, even if its values at the centres do not add up to that.
        empty = self.centres[:, events.weights == 0]
        return CondensedEvents(self.predict, empty, events, reads, level=level, can_condense=False)

    def _shares(self) -> tuple[Array, Array]:
        while self.refined(self.size):
            pass
        return self.centres, self._probabilities()

    def expected(self) -> Events:
        if self.extended and self.total() == 0:
            return Events(self.centres, np.zeros(len(self.volumes)))
        return super().expected()

    def impossible(self, events: Events) -> bool:
        return super().impossible(events) or (
            self.flat and bool(np.any(events.weights[self.means() <= 0] > 0))
        )

    def sampler(self) -> Callable[[np.random.Generator], Events]:
        columns, means, _ = self.expected()
        if self.extended:
            return lambda rng: Events(columns, rng.poisson(means).astype(float))
        return lambda rng: Events(
            columns, rng.multinomial(round(self.size), means / means.sum()).astype(float)
        )


class TemplateChannel(BinnedChannel):
    """A RooRealSumPdf of histograms, as HistFactory makes. Its sum gives the means with no normalisation."""

    def __init__(self, keep: Keeper, source: ChannelPdf, edges: list[Array]) -> None:
        super().__init__(keep, source, edges, flat=True)

    @cached_property
    def height(self) -> RootObject:
        """The node for the expected events per unit of the observables."""
        pairs = zip(self.pdf.coefList(), self.pdf.funcList(), strict=True)
        return self.keep.node(
            "RooAddition", "sum", [self.keep.node("RooProduct", "term", list(p)) for p in pairs]
        )

    @cached_property
    def _heights(self) -> Vectorised:
        return Vectorised(self.keep, self.height, self.observables)

    def means(self, size: float | None = None, finer: int = 0) -> Array:
        return self._heights.view(self.centres) * self.volumes

    def approximation(self, events: Events, reads: Sequence[int], level: int) -> Approximation:
        return _Integrated(self, events.weights, reads)

    def impossible(self, events: Events) -> bool:
        return bool(np.any(events.weights[self.means() <= 0] > 0))

    def expected(self) -> Events:
        means = np.maximum(self.means(), 0.0)
        if not np.isfinite(means).all():
            raise self._not_a_distribution()
        return Events(self.centres, means)
