"""A channel's pdf and its terms along one observable, summed over the others."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow._variables import range_variables
from rooflow.engines.densities.acceptance import mean_chance
from rooflow.engines.densities.binned_channels import BinnedChannel
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.components import Component, terms_of
from rooflow.engines.densities.quadrature import Rule, gauss_legendre, limits, steps_of, weighted_nodes
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.fit_ranges import fit_intervals, in_fit_range
from rooflow.workspace.rows import Events

_EVEN_PANELS = 500
_LEAST_PANELS = 64  # for a smooth curve over a small part of the range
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


def real_axes(channel: Channel) -> list[int]:
    """The described observables that have a range to be divided into bins."""
    return [
        i
        for i, o in enumerate(channel.observables)
        if not o.isCategory() and o.hasMin() and o.hasMax() and any(o is each for each in channel.described)
    ]


class Marginal:
    """A channel along an axis, with some ``components``: by default the terms of its sum, if it is one.

    ``states`` keeps one index of some categories, by their places among the observables.
    """

    def __init__(
        self,
        channel: Channel,
        events: Events | None,
        axis: int,
        components: Sequence[Component] | None = None,
        states: Mapping[int, int] | None = None,
    ) -> None:
        self._channel, self._events, self._axis = channel, events, axis
        node = channel.observables[axis]
        self.observable, self.limits = label(node), limits(node)
        self.edges = channel.fitted_edges(axis) if isinstance(channel, BinnedChannel) else None
        self._components = terms_of(Component(channel.pdf), channel) if components is None else components
        self.terms = [each.pdf for each in self._components]
        self._states = {
            channel.observables[place].GetName(): index for place, index in (states or {}).items()
        }
        self._grids: dict[int, _Grid] = {}
        self._shared: tuple[Array, Rule] | None = None
        """Edges, and the points that each grid must have for them."""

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

    def _in_states(self, observables: Sequence[RootObject], columns: Array) -> NDArray[np.bool_]:
        chosen = np.ones(columns.shape[1], bool)
        for node, column in zip(observables, columns, strict=True):
            chosen &= column == self._states.get(node.GetName(), column)
        return chosen

    def _new_grid(self, edges: Array) -> _Grid:
        channel, node = self._channel, self._channel.observables[self._axis]
        described, intervals = channel.described, fit_intervals(node)
        axis = next(i for i, each in enumerate(described) if each is node)
        whole = weighted_nodes(
            channel.pdf, described, [(d, list(range(len(described)))) for d in self._densities]
        )
        columns, volumes = (each[..., channel.inside(whole[0], described)] for each in whole)
        # The other axes keep their rule. This one gets panels that end on the bins' edges.
        across = columns[axis] == columns[axis, 0]
        rest = volumes[across] / volumes[across].sum() * volumes.sum() / np.diff(intervals).sum()
        chosen = self._in_states(described, columns[:, across])
        if self._shared and self._shared[0] is edges:
            x, widths = self._shared[1]
        else:
            x, widths = self._rule(edges, np.unique(whole[0][axis])[::4])
            if channel.conditional:  # all conditions have the same points, so that their curves add up
                self._shared = edges, (x, widths)
        points = np.tile(columns[:, across][:, chosen], len(x))
        points[axis] = np.repeat(x, chosen.sum())
        return _Grid(edges, whole, self._integrals(*whole), x, widths, points, rest[chosen])

    def _rule(self, edges: Array, resolving: Array) -> tuple[Array, Array]:
        channel, node = self._channel, self._channel.observables[self._axis]
        steps = steps_of(channel.pdf, node)
        cuts = [*resolving, *fit_intervals(node).ravel(), *(() if steps is None else steps)]
        if channel.conditional:  # under other conditions a peak is elsewhere, or narrower
            cuts += list(np.linspace(edges[0], edges[-1], _EVEN_PANELS + 1))
        elif len(real_axes(channel)) == 1:
            cuts += list(np.linspace(edges[0], edges[-1], _LEAST_PANELS + 1))
        return gauss_legendre(np.union1d(edges, np.clip(cuts, edges[0], edges[-1])))

    def _grid(self, number: int, edges: Array) -> _Grid:
        grid = self._grids.get(number)
        if (
            not grid
            or grid.edges is not edges
            or np.abs(self._integrals(*grid.whole) - grid.integrals).max() > _DRIFT
        ):
            grid = self._grids[number] = self._new_grid(edges)
        return grid

    def heights(self, edges: Array, *, again: bool = False) -> tuple[Array, Array, Array]:
        """Points on the axis, in gaps of the fit range too; their widths; and the events per unit there.

        Those have a row for each term and the whole, or ``again`` for the whole alone at the last points.
        """
        channel, parts, chances = self._channel, [], []
        densities = self._densities[-1:] if again else self._densities
        if again and not self._grids:  # the last points were those of a channel without events
            self._shared = edges, self._rule(edges, edges)
        if channel.extended and channel.total() == 0:  # a sum without events has no shape
            if again and self._grids:
                x, widths = self._grids[0].x, self._grids[0].widths
            else:
                x, widths = self._rule(edges, edges)
            return x, widths, np.zeros((len(densities), len(x)))
        for number, (values, share) in enumerate(channel.each_condition()):
            is_in_slice = self._in_states(channel.conditional, values[:, None])[0]
            grid = self._grids[number] if again and number in self._grids else self._grid(number, edges)
            columns, volumes = grid.whole
            chance = (
                np.nansum(densities[-1](columns) * volumes * channel.inside(columns, channel.described))
                if channel.ranged
                else 1.0
            )
            rows = np.zeros((len(densities), len(grid.x)))
            if is_in_slice:
                rows[:] = [density(grid.points).reshape(len(grid.x), -1) @ grid.rest for density in densities]
                for row, component in zip(rows[:-1], self._components, strict=False):
                    row *= component.share()
            parts.append(rows * share / chance)
            chances.append((chance, share))
        # Without a yield, the pdf describes the observed number of events, or else one event.
        size = (
            channel.total() * mean_chance(*np.transpose(chances)) if channel.extended else channel.size or 1
        )
        return grid.x, grid.widths, np.sum(parts, axis=0) * size

    def table(self, edges: Array) -> tuple[Array, Array, Array]:
        """Points on the axis; and for each term and the whole, the fitted events per unit and in each bin."""
        x, widths, curves = self.heights(edges)
        curves = np.where(in_fit_range([self._channel.observables[self._axis]], x[None]), curves, 0.0)
        return x, curves, in_bins(x, curves * widths, edges)


def in_bins(x: Array, events: Array, edges: Array) -> Array:
    """Sum each row of events at rising points, of which every bin has some."""
    return np.add.reduceat(events, np.searchsorted(x, edges[:-1]), axis=1)


def adds_up(table: Array) -> bool:
    """Fractions can be defined in another range than the observables', and then they are not the shares."""
    return np.allclose(table[:-1].sum(axis=0), table[-1], rtol=1e-4, atol=1e-9 * table[-1].max())
