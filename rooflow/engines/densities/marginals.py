"""A channel's pdf and its terms along one observable, summed over the others."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rooflow._root import label, root
from rooflow._types import Array, RootObject
from rooflow._variables import range_variables
from rooflow.engines.densities.binned_channels import BinnedChannel
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.guards import session
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.quadrature import gauss_legendre, limits, steps_of, weighted_nodes
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.engines.predictions import Curves
from rooflow.errors import ModelError
from rooflow.workspace.composites import Sum, without_yield
from rooflow.workspace.fit_ranges import fit_intervals, in_fit_range
from rooflow.workspace.rows import Events

_EVEN_PANELS = 500
_DRIFT = 1e-6  # of a density's integral, from which a grid no longer resolves it


class _Grid(NamedTuple):
    """``whole`` resolves each peak while its ``integrals`` hold. ``rest`` weighs the other axes."""

    edges: Array
    whole: tuple[Array, Array]
    integrals: Array
    x: Array
    widths: Array
    points: Array
    rest: Array


def distinct_labels(nodes: list[RootObject]) -> tuple[str, ...]:
    names = [label(node) for node in nodes]
    return tuple(name if names.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(names))


def real_axes(channel: Channel) -> list[int]:
    """The described observables that have a range to be divided into bins."""
    return [
        i
        for i, o in enumerate(channel.observables)
        if not o.isCategory() and o.hasMin() and o.hasMax() and any(o is each for each in channel.described)
    ]


class Marginal:
    """The `Distribution` of a channel along an axis. ``terms`` are those of its sum, if it is one."""

    def __init__(self, likelihood: Likelihood, channel: Channel, events: Events | None, axis: int) -> None:
        self._likelihood, self._channel, self._events, self._axis = likelihood, channel, events, axis
        node = channel.observables[axis]
        self.state, self.observable, self.unit = channel.source.state, label(node), str(node.getUnit())
        self.limits, self.entries = limits(node), 0 if events is None else len(events.weights)
        self.edges = channel.fitted_edges(axis) if isinstance(channel, BinnedChannel) else None
        shape = without_yield(channel.pdf)
        self._sum = Sum(shape, channel.normalisation) if isinstance(shape, root().RooAddPdf) else None
        terms = list(self._sum.terms) if self._sum else []
        self.terms = terms if all(term.dependsOn(o) for term in terms for o in channel.described) else []
        self._grids: dict[int, _Grid] = {}

    def counted(self, edges: Array) -> tuple[Array, Array | None]:
        assert self._events
        column, (_, weights, variances) = self._events.columns[self._axis], self._events
        counts = np.histogram(column, edges, weights=weights)[0]
        return counts, None if variances is None else np.histogram(column, edges, weights=variances)[0]

    @cached_property
    def _densities(self) -> list[Vectorised]:
        channel = self._channel
        if any(map(range_variables, channel.described)):
            raise ModelError(
                f"the range of pdf {label(channel.pdf)!r} differs from event to event, so it has no one curve"
            )
        return [Vectorised(channel.keep, pdf, channel.described) for pdf in (*self.terms, channel.pdf)]

    def _integrals(self, columns: Array, volumes: Array) -> Array:
        return np.array([density(columns) @ volumes for density in self._densities])

    def _new_grid(self, edges: Array) -> _Grid:
        channel, node = self._channel, self._channel.observables[self._axis]
        described, intervals = channel.described, fit_intervals(node)
        axis = next(i for i, each in enumerate(described) if each is node)
        whole = weighted_nodes(
            channel.pdf, described, [(d, list(range(len(described)))) for d in self._densities]
        )
        columns, volumes = (each[..., channel.inside(whole[0], described)] for each in whole)
        # The other axes keep their rule. This one gets panels that end on the bins' edges.
        own, steps = np.unique(columns[axis]), steps_of(channel.pdf, node)
        across = columns[axis] == own[0]
        rest = volumes[across] / volumes[across].sum() * volumes.sum() / np.diff(intervals).sum()
        cuts = np.clip(
            [*own[::4], *intervals.ravel(), *(() if steps is None else steps)], edges[0], edges[-1]
        )
        shared = self._grids.get(0)  # all conditions have the same points, so that their curves add up
        x, widths = (
            (shared.x, shared.widths)
            if shared and shared.edges is edges and channel.conditional
            else gauss_legendre(np.union1d(edges, self._cuts(cuts, edges)))
        )
        points = np.tile(columns[:, across], len(x))
        points[axis] = np.repeat(x, len(rest))
        return _Grid(edges, whole, self._integrals(*whole), x, widths, points, rest)

    def _cuts(self, cuts: Array, edges: Array) -> Array:
        """Under other conditions a peak is elsewhere, or narrower."""
        return (
            np.union1d(cuts, np.linspace(edges[0], edges[-1], _EVEN_PANELS + 1))
            if self._channel.conditional
            else cuts
        )

    def table(self, edges: Array) -> tuple[Array, Array, Array]:
        """Points on the axis; and for each term and the whole, the events per unit there and in each bin."""
        channel, parts, accepted = self._channel, [], 0.0
        for number, (_, share) in enumerate(channel.each_condition()):
            grid = self._grids.get(number)
            if (
                not grid
                or grid.edges is not edges
                or np.abs(self._integrals(*grid.whole) - grid.integrals).max() > _DRIFT
            ):
                grid = self._grids[number] = self._new_grid(edges)
            columns, volumes = grid.whole
            chance = (
                np.nansum(self._densities[-1](columns) * volumes * channel.inside(columns, channel.described))
                if channel.ranged
                else 1.0
            )
            rows = [density(grid.points).reshape(len(grid.x), -1) @ grid.rest for density in self._densities]
            parts.append(np.array(rows) * share / chance)
            accepted += share * chance
        assert grid
        curves = np.where(
            in_fit_range([channel.observables[self._axis]], grid.x[None]), np.sum(parts, axis=0), 0.0
        )
        if self._sum and self.terms:
            curves[:-1] *= np.array(self._sum.shares())[:, None]
        # Without a yield, the pdf describes the observed number of events, or else one event.
        curves *= channel.total() * accepted if channel.extended else channel.size or 1
        return (
            grid.x,
            curves,
            np.add.reduceat(curves * grid.widths, np.searchsorted(grid.x, edges[:-1]), axis=1),
        )

    def curves(self, point: Array, edges: Array) -> Curves:
        channel = self._channel
        with session():
            self._likelihood.variables.set(point)
            if isinstance(channel, BinnedChannel) and channel.flat:
                bins = np.histogram(channel.centres[self._axis], edges, weights=channel.expected().weights)[0]
                return Curves(np.repeat(edges, 2)[1:-1], np.repeat(bins / np.diff(edges), 2), {}, bins)
            x, curves, table = self.table(edges)
        components = dict(zip(distinct_labels(self.terms), curves, strict=False)) if adds_up(curves) else {}
        return Curves(x, curves[-1], components, table[-1])


def adds_up(table: Array) -> bool:
    """Fractions can be defined in another range than the observables', and then they are not the shares."""
    return np.allclose(table[:-1].sum(axis=0), table[-1], rtol=1e-4, atol=1e-9 * table[-1].max())
