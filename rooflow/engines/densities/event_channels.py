"""Channels whose data are single events."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from rooflow._root import owned, root
from rooflow._types import Array
from rooflow._variables import set_observable
from rooflow.engines.densities.acceptance import mean_chance
from rooflow.engines.densities.channels import Approximation, Channel
from rooflow.engines.densities.condensed_events import CondensedEvents
from rooflow.engines.densities.condensing import condensed
from rooflow.engines.densities.quadrature import Density, by_rejection, grid, inverse_cdf, weighted_nodes
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.datasets.conditional_events import conditions_in, drawn_given, resampled
from rooflow.workspace.datasets.generation import MAX_EVENTS
from rooflow.workspace.datasets.roofit_generator import drawn_events
from rooflow.workspace.fit_ranges import fit_intervals
from rooflow.workspace.rows import Events

_GUARDS = {1: 81, 2: 13, 3: 5}  # along each axis
_CONDITIONS = 200
_TRACE = 1e-18


def _typical(columns: Array, shares: Array, reals: list[bool]) -> tuple[Array, Array]:
    """A few weighted columns that stand for many, which differ only in the rows of ``reals``."""
    distinct, rows = np.unique(columns, axis=1, return_inverse=True)
    shares = np.bincount(rows.ravel(), shares)
    if len(shares) <= _CONDITIONS:
        return distinct, shares
    if sum(reals) == 1:
        values, shares = condensed(distinct[reals], shares, [_CONDITIONS // 8])
        return np.where(np.array(reals)[:, None], values, distinct[:, :1]), shares
    evenly = np.searchsorted(
        np.cumsum(np.abs(shares)) / np.abs(shares).sum(), (np.arange(_CONDITIONS) + 0.5) / _CONDITIONS
    )
    return distinct[:, evenly], np.full(_CONDITIONS, shares.sum() / _CONDITIONS)


class UnbinnedChannel(Channel):
    """Single events. In toys and Asimov data, the conditional observables are distributed as in the data."""

    @cached_property
    def is_continuous(self) -> bool:
        """Whether the pdf can be asked about values between those of the events."""
        return not any(node.isCategory() for node in self.observables) and self._is_boxed

    @cached_property
    def _is_boxed(self) -> bool:
        reals = [node for node in self.described if not node.isCategory()]
        return all(o.hasMin() and o.hasMax() and not o.getBinning().isParameterized() for o in reals)

    @cached_property
    def guards(self) -> Array:
        """Points all over the fit range, at which a fit must keep the pdf from turning negative."""
        count = _GUARDS.get(len(self.observables), 0) * (self.is_continuous and not self.conditional)
        if not count:
            return np.zeros((len(self.observables), 0))
        shares = np.arange(count) * ((1 - 2e-9) / (count - 1)) + 1e-9  # a formula may have no value at an end
        axes = [
            (ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * shares).ravel()
            for ends in map(fit_intervals, self.observables)
        ]
        return axes[0][None] if len(axes) == 1 else grid([(axis, axis) for axis in axes])[0]

    def impossible(self, events: Events) -> bool:
        if super().impossible(events) or not events.weights.any():
            return super().impossible(events)
        heights = self.density(np.hstack([events.columns[:, events.weights != 0], self.guards]))
        # Beyond an end point a pdf is zero. A tail that merely underflows passes through tiny values.
        is_cut_off = heights.min() == 0 and not ((heights > 0) & (heights < 1e-100 * heights.max())).any()
        return bool(is_cut_off and (heights[: np.count_nonzero(events.weights)] == 0).any())

    def approximation(self, events: Events, reads: Sequence[int], level: int) -> Approximation:
        return CondensedEvents(
            self.predict,
            self.guards,
            events,
            reads,
            level=max(level, self.is_pieced),
            widths=self.peak_widths,
            can_condense=self.is_continuous and not (self.ranged and self.conditional),
        )

    @cached_property
    def _densities(self) -> list[Density]:
        """The pdf and the terms of its sums, with their axes: data without a signal must resolve its peak."""
        sums = [node for node in owned(self.pdf.getComponents()) if isinstance(node, root().RooAddPdf)]
        found: list[Density] = []
        for pdf in (self.pdf, *(term for node in sums for term in node.pdfList())):
            if axes := [i for i, observable in enumerate(self.described) if pdf.dependsOn(observable)]:
                found.append((Vectorised(self.keep, pdf, [self.described[i] for i in axes]), axes))
        return found

    def _given(self) -> tuple[Array, Array]:
        """The conditional observables of the data, and the share of each event."""
        columns, shares = conditions_in(self.observed, self.conditional)
        return columns[
            [any(node is given for given in self.conditional) for node in self.observables]
        ], shares

    @cached_property
    def _conditions(self) -> tuple[Array, Array]:
        """A few weighted values of the conditional observables that stand for those of the data."""
        columns, shares = self._given()
        # Each state of a category is condensed alone, so that it keeps its share.
        states = np.unique(
            columns[[node.isCategory() for node in self.conditional]], axis=1, return_inverse=True
        )[1].ravel()
        reals = [not node.isCategory() for node in self.conditional]
        parts = [
            _typical(columns[:, states == own], shares[states == own], reals) for own in np.unique(states)
        ]
        return np.hstack([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def each_condition(self) -> Iterator[tuple[Array, float]]:
        columns, shares = self._conditions if self.conditional else (np.zeros((0, 1)), np.ones(1))
        for values, share in zip(columns.T, shares.tolist(), strict=True):
            for node, value in zip(self.conditional, values.tolist(), strict=True):
                set_observable(node, value)
            yield values, share

    def _in_order(self, described: Array, given: Array) -> Array:
        rows = {
            node.GetName(): row
            for node, row in zip((*self.described, *self.conditional), (*described, *given), strict=True)
        }
        return np.array(np.broadcast_arrays(*(rows[node.GetName()] for node in self.observables)))

    def expected(self) -> Events:
        columns, weights, _ = super().expected()
        kept = weights > _TRACE * weights.sum()  # further out, the least shift would make the pdf underflow
        return Events(columns[:, kept], weights[kept])

    def _shares(self) -> tuple[Array, Array]:
        parts, chances = [], []
        # A fit may move a peak, and must find it resolved there too.
        widths = () if self.conditional else self.peak_widths
        for values, share in self.each_condition():
            columns, volumes = weighted_nodes(self.pdf, self.described, self._densities, widths)
            chosen = self.inside(columns, self.described)
            own = (self._densities[0][0](columns) * volumes)[chosen]
            chances.append((np.nansum(own), share))
            parts.append((self._in_order(columns[:, chosen], values), own * share / np.nansum(own)))
        accepted = mean_chance(*np.transpose(chances))
        return np.hstack([part[0] for part in parts]), accepted * np.concatenate([part[1] for part in parts])

    def sampler(self) -> Callable[[np.random.Generator], Events]:
        accepted = mean_chance(
            *np.transpose([(self.accepted(), share) for _, share in self.each_condition()])
        )
        mean = self.total() * accepted if self.extended else self.size
        if not (0 <= mean <= MAX_EVENTS * accepted):
            raise self._not_a_distribution()
        draw: Callable[[int, np.random.Generator], Array] = partial(
            self._in_range, lambda count, _: self._generated(count), accepted
        )
        if self.conditional:
            draw = self._given_conditions
        elif mean and self.is_continuous and len(self.observables) <= 2:
            with suppress(ModelError):  # RooFit can still draw from a pdf that it normalises badly
                arguments = self._densities, self._as_distribution
                if len(self.observables) == 1:
                    draw = inverse_cdf(self.pdf, self.observables[0], *arguments)
                else:
                    draw = partial(
                        self._in_range, by_rejection(self.pdf, self.observables, *arguments), accepted
                    )

        def toy(rng: np.random.Generator) -> Events:
            count = rng.poisson(mean) if self.extended else round(mean)
            return Events(draw(count, rng) if count else np.zeros((len(self.observables), 0)), np.ones(count))

        return toy

    def _in_range(
        self,
        draw: Callable[[int, np.random.Generator], Array],
        accepted: float,
        count: int,
        rng: np.random.Generator,
    ) -> Array:
        columns = np.zeros((len(self.observables), 0))
        while (missing := count - columns.shape[1]) > 0:
            drawn = draw(int(np.ceil(missing / accepted)), rng)
            if self.ranged:  # the events may come in the order of their values
                drawn = rng.permutation(drawn[:, self.inside(drawn)], axis=1)
            columns = np.hstack([columns, drawn])
        return columns[:, :count]

    def _given_conditions(self, count: int, rng: np.random.Generator) -> Array:
        given = resampled(*self._given(), count, rng)
        columns, pending = np.empty((len(self.observables), count)), np.arange(count)
        while pending.size:
            drawn = self._in_order(
                drawn_given(self.pdf, self.described, self.conditional, given[:, pending], rng),
                given[:, pending],
            )
            columns[:, pending] = drawn
            pending = pending[~self.inside(drawn)]
        return columns

    def _generated(self, count: int) -> Array:
        if not (dataset := drawn_events(self.pdf, self.normalisation, count)):
            raise self._not_a_distribution()
        arrays = {str(name): values for name, values in dataset.to_numpy().items()}
        return np.array([arrays[observable.GetName()] for observable in self.observables], float)
