"""The `Distribution` of a channel along an observable, in all or some states of its categories."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from rooflow._root import label
from rooflow._types import Array
from rooflow._variables import is_interval, states
from rooflow.engines.densities.binned_channels import BinnedChannel, TemplateChannel
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.components import Component, distinct_labels, nested, outermost
from rooflow.engines.densities.guards import session
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.marginals import Marginal, adds_up, in_bins, real_axes
from rooflow.engines.densities.quadrature import grid
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.engines.predictions import Axis, Curves, Distribution
from rooflow.workspace.fit_ranges import blind_window, fit_intervals, in_fit_range
from rooflow.workspace.rows import Events

_POINTS = 400  # of a smooth curve that is drawn as steps too


def slices_of(likelihood: Likelihood, channel: Channel, events: Events) -> list[Distribution]:
    """One for each real observable. A conditional one counts only if the pdf describes categories alone."""
    if all(node.isCategory() for node in channel.described):
        axes = [place for place, node in enumerate(channel.observables) if is_interval(node)]
        return [_GivenSlice(likelihood, channel, events, place) for place in axes]
    kind = _FlatSlice if isinstance(channel, BinnedChannel) and channel.flat else _SmoothSlice
    return [kind(likelihood, channel, events, place) for place in real_axes(channel)]


class _Slice(ABC):
    """``indices`` are the states that are kept, by the places of their categories among the observables."""

    def __init__(
        self,
        likelihood: Likelihood,
        channel: Channel,
        events: Events,
        place: int,
        indices: Mapping[int, int] | None = None,
    ) -> None:
        self._likelihood, self._channel, self._events, self._place = likelihood, channel, events, place
        self._indices, node = indices or {}, channel.observables[place]
        title = label(node) if node.GetTitle() in ("", node.GetName()) else str(node.GetTitle())
        self.axis = Axis(label(node), title, str(node.getUnit()), fit_intervals(node), blind_window(node))
        state = channel.source.state
        self.channel = {} if state is None else {label(likelihood.factors.category): state}
        self.categories = {label(o): list(states(o)) for o in channel.observables if o.isCategory()}
        self.edges: Array | None = None
        if isinstance(channel, BinnedChannel):
            edges, (low, high) = channel.edges[place], self.axis.ends[[0, -1]]
            centres = (edges[1:] + edges[:-1]) / 2
            self.edges = edges[np.searchsorted(centres, low) : np.searchsorted(centres, high) + 1]
        chosen = np.ones(len(events.weights), bool)
        for row, index in self._indices.items():
            chosen &= events.columns[row] == index
        self.values, self.weights = events.columns[place, chosen], events.weights[chosen]
        self.variances = None if events.variances is None else events.variances[chosen]

    def sliced(self, wanted: Mapping[str, str], /) -> Self:
        indices = {
            place: states(node)[wanted[label(node)]]
            for place, node in enumerate(self._channel.observables)
            if label(node) in wanted
        }
        return type(self)(self._likelihood, self._channel, self._events, self._place, indices)

    def component_names(self, point: Array) -> list[str]:
        with session():
            self._likelihood.variables.set(point)
            return [label(each.pdf) for each in nested(self._channel)]

    def curves(self, point: Array, edges: Array, components: Sequence[str] | None = None) -> Curves:
        with session():
            self._likelihood.variables.set(point)
            if components is None:
                parts = outermost(self._channel)
                names: Sequence[str] = distinct_labels([each.pdf for each in parts])
            else:
                parts = nested(self._channel) if components else []
                names = [label(each.pdf) for each in parts]
            x, heights, counts, again = self._evaluated(edges, parts)
            chances = self._chances(x)
        total, expected = heights[-1], counts[-1]
        leaves = [place for place, each in enumerate(parts) if each.leaf]
        is_whole = len(heights) > 1 and adds_up(heights[[*leaves, -1]][:, np.isfinite(total)])
        shown = [name for name in components or names if name in names and is_whole]
        rows = {name: [place for place, own in enumerate(names) if own == name] for name in shown}
        reads = self._likelihood.positions_in(self._channel.pdf)

        def varied(other: Array) -> tuple[Array, Array]:
            if np.array_equal(other[reads], point[reads]):
                return found.for_ratios, expected
            with session():
                self._likelihood.variables.set(other)
                return again()

        found = Curves(
            x, total, expected,
            {name: heights[own].sum(axis=0) for name, own in rows.items()},
            {name: counts[own].sum(axis=0) for name, own in rows.items()},
            varied, chances,
        )  # fmt: skip
        return found

    def _chances(self, x: Array) -> Array | None:
        return None

    @abstractmethod
    def _evaluated(self, edges: Array, parts: list[Component]) -> _Evaluated:
        """Points; the parts' and the whole's events per unit and in bins; and what `Curves.varied` calls."""


type _Evaluated = tuple[Array, Array, Array, Callable[[], tuple[Array, Array]]]


class _SmoothSlice(_Slice):
    def _evaluated(self, edges: Array, parts: list[Component]) -> _Evaluated:
        marginal = Marginal(self._channel, None, self._place, parts, self._indices)
        x, widths, heights = marginal.heights(edges)
        is_in_gap = (self.axis.fitted_widths(edges) == 0)[np.searchsorted(edges[1:-1], x)]
        counted = is_in_gap | in_fit_range([self._channel.observables[self._place]], x[None])

        def binned(rows: Array) -> Array:
            return in_bins(x, np.where(counted, rows * widths, 0.0), edges)

        def again() -> tuple[Array, Array]:
            rows = marginal.heights(edges, again=True)[2]
            return rows[0], binned(rows)[0]

        return x, heights, binned(heights), again


class _FlatSlice(_Slice):
    """Of a pdf that is constant within the bins of its data."""

    def _evaluated(self, edges: Array, parts: list[Component]) -> _Evaluated:
        channel, place = self._channel, self._place
        assert isinstance(channel, BinnedChannel)
        centres, volumes = grid([((own[1:] + own[:-1]) / 2, np.diff(own)) for own in channel.edges])
        others = [node for row, node in enumerate(channel.observables) if row != place]
        counted, fitted = in_fit_range(others, np.delete(centres, place, axis=0)), channel.inside(centres)
        counted &= (edges[0] < centres[place]) & (centres[place] < edges[-1])
        bins = np.searchsorted(edges[1:-1], centres[place, counted])
        is_template = isinstance(channel, TemplateChannel)
        whole = channel.height if isinstance(channel, TemplateChannel) else channel.pdf
        *terms, total = (
            Vectorised(channel.keep, node, channel.observables) for node in (*(p.pdf for p in parts), whole)
        )

        def binned(terms: list[Vectorised]) -> Array:
            rows = [term(centres) * part.share() for term, part in zip(terms, parts, strict=False)]
            events = np.array([*rows, np.maximum(total(centres), 0.0)]) * volumes
            if not is_template:
                events *= channel.total() if channel.extended else channel.size / events[-1, fitted].sum()
            return np.array([np.bincount(bins, row[counted], len(edges) - 1) for row in events])

        def steps(counts: Array) -> Array:
            return np.repeat(counts / np.diff(edges), 2, axis=-1)

        def again() -> tuple[Array, Array]:
            counts = binned([])[0]
            return steps(counts), counts

        counts = binned(terms)
        return np.repeat(edges, 2)[1:-1], steps(counts), counts, again


class _GivenSlice(_Slice):
    """Along a conditional observable, as for an efficiency: each event adds its chance to be in the slice."""

    def _at(self, columns: Array) -> Callable[[], Array]:
        """What gives the probability of the slice under the conditions of each column."""
        channel = self._channel
        places = [
            i for i, node in enumerate(channel.observables) if any(node is o for o in channel.described)
        ]
        choices = [
            [self._indices[i]] if i in self._indices else states(channel.observables[i]).values()
            for i in places
        ]
        combinations = np.array(list(product(*choices))).T
        points = np.tile(columns, combinations.shape[1])
        points[places] = np.repeat(combinations, columns.shape[1], axis=1)
        kept = np.ones(columns.shape[1], bool)
        for row, index in self._indices.items():
            kept &= row in places or columns[row] == index
        return lambda: channel.density(points).reshape(combinations.shape[1], -1).sum(axis=0) * kept

    @cached_property
    def _has_one_condition(self) -> bool:
        return len(self._channel.conditional) == 1

    def _along(self, x: Array) -> Callable[[], Array]:
        return self._at(np.tile(x, (len(self._channel.observables), 1)))

    def _chances(self, x: Array) -> Array | None:
        return self._along(x)() if self._has_one_condition else None

    def _evaluated(self, edges: Array, parts: list[Component]) -> _Evaluated:
        columns, weights, _ = self._events
        each = max(2, _POINTS // len(edges))
        x = np.linspace(edges[:-1], edges[1:], each).T.ravel()
        at_events, at_points = self._at(columns), self._along(x)

        def stepped() -> tuple[Array, Array]:
            counts = np.histogram(columns[self._place], edges, weights=weights * at_events())[0]
            return np.repeat(counts / np.diff(edges), each), counts

        def again() -> tuple[Array, Array]:
            steps, counts = stepped()
            return at_points() if self._has_one_condition else steps, counts

        steps, counts = stepped()
        return x, steps[None], counts[None], again
