"""The exact Hessian of a large binned model, from few products with it.

With a copy of each parameter for each sample, one product gives a column of every sample's block.
What ties the samples together is a product of slopes, as `split_curvature` explains.
"""

from collections.abc import Iterator

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.layout import Layout, Signed
from rooflow.likelihood.nll import gradient_at
from rooflow.likelihood.reach import Reach, pairs_of, ranks_within, with_pairs_apart
from rooflow.likelihood.split_curvature import curvature_of_totals, share_out
from rooflow.likelihood.state import new_state

_SINGLES_AT_ONCE = 300


class Colouring:
    """The layout whose samples are apart, and where its copies of parameters belong.

    Pooled errors tie a channel's samples together, so those share their copies. A channel has a strip of
    slopes for each parameter of the formulas, and then one for each of its pairs.
    """

    def __init__(self, layout: Layout, reach: Reach) -> None:
        self.reach, self.size = reach, len(layout.constraint_kind)
        channel = reach.bin_channel[layout.row_bin[layout.sample_start[:-1]]]
        is_pooled = np.isin(channel, reach.bin_channel[layout.bin_pooled_slot >= 0])
        self.sample_group = np.where(is_pooled, np.searchsorted(channel, channel), np.arange(len(channel)))
        self.group, self.copied = pairs_of(layout, self.sample_group, reach.pair_parameter)
        self.layout = with_pairs_apart(layout, self.sample_group, self.group, self.copied)
        self.rank = ranks_within(self.group)

        self.bin_start, self.pair_start = (
            np.searchsorted(each, np.arange(channel[-1] + 2))
            for each in (reach.bin_channel, reach.pair_channel)
        )
        self.strips = len(reach.in_formulas) + np.diff(self.pair_start)
        self.slope_start = np.append(0, np.cumsum(self.strips * np.diff(self.bin_start)))
        self.sample_start = self.slope_start[channel]
        keys = reach.pair_channel * self.size + reach.pair_parameter
        pair = np.searchsorted(keys, channel[self.group] * self.size + self.copied)
        self.strip = len(reach.in_formulas) + pair - self.pair_start[channel[self.group]]

        self.shared = np.setdiff1d(np.arange(self.size), reach.single)
        self.single_bin = layout.slot_bin[reach.single]
        self.single_rank = ranks_within(self.single_bin)
        self.single_place = np.full(len(self.layout.slot_bin), -1)
        self.single_place[reach.single] = np.arange(len(reach.single))

    def acting_on(self, channel: int) -> Signed:
        """The parameters of a channel's strips."""
        first, last = self.pair_start[channel : channel + 2]
        return np.append(self.reach.in_formulas, self.reach.pair_parameter[first:last])


class SparseHessian:
    """At one point. Its parts go by the places of the parameters."""

    def __init__(self, colouring: Colouring, counts: Array, auxiliary: Array, point: Array) -> None:
        self._colouring, self._reach, self._shared = colouring, colouring.reach, colouring.shared
        self._state, copied = new_state(colouring.layout), colouring.copied
        gradient_at(
            self._state, counts, np.append(auxiliary, np.zeros(len(copied))), np.append(point, point[copied])
        )
        self._position = np.searchsorted(self._shared, np.arange(colouring.size))
        self._core = np.zeros((len(self._shared),) * 2)
        self._mixed = np.zeros((colouring.strips.max(), len(self._reach.single)))
        self._weights, self._along = np.empty((2, len(counts)))
        self._slopes = np.zeros(colouring.slope_start[-1])
        self._add_formulas()
        self._add_copies()
        self._of_singles, self._single_slopes = self._along_singles()
        self._add_slopes()

    def _product(self, moved: Signed, strips: Signed | None = None) -> Array:
        colouring = self._colouring
        direction = np.zeros(colouring.size + len(colouring.copied))
        direction[moved] = 1.0
        product = curvature_of_totals(self._state, direction, self._weights, self._along)
        if strips is not None:
            places = strips, colouring.sample_start, colouring.single_place
            share_out(self._state, self._weights, *places, self._slopes, self._mixed)
        return product

    def _add_formulas(self) -> None:
        size, copied, in_formulas = self._colouring.size, self._colouring.copied, self._reach.in_formulas
        for strip, row in enumerate(self._position[in_formulas]):
            product = self._product(in_formulas[[strip]], np.full(len(self._colouring.sample_group), strip))
            column = product[:size] + np.bincount(copied, product[size:], size)
            self._core[row] = self._core[:, row] = column[self._shared]

    def _add_copies(self) -> None:
        colouring, size, core = self._colouring, self._colouring.size, self._core
        position = self._position[colouring.copied]
        for rank in range(colouring.rank.max(initial=-1) + 1):
            moved = np.flatnonzero(colouring.rank == rank)
            partners = np.full(len(colouring.sample_group), -1)
            partners[colouring.group[moved]] = moved
            strips = np.where(partners < 0, -1, colouring.strip[partners])
            product = self._product(size + moved, strips[colouring.sample_group])[size:]
            has = (partner := partners[colouring.group]) >= 0
            np.add.at(core.reshape(-1), position[partner[has]] * len(core) + position[has], product[has])
        # What is left of the parameters themselves is their constraints.
        spread = np.setdiff1d(self._shared, self._reach.in_formulas)
        core[self._position[spread], self._position[spread]] += self._product(spread)[spread]

    def _along_singles(self) -> tuple[Array, Array]:
        """For each rank within a bin, the curvature of the totals; and each per-bin parameter's slope."""
        single, ranks, bins = self._reach.single, self._colouring.single_rank, self._colouring.single_bin
        products, slopes = np.empty((ranks.max(initial=-1) + 1, len(single))), np.empty(len(single))
        for rank, product in enumerate(products):
            product[:] = self._product(single[ranks == rank])[single]
            slopes[ranks == rank] = self._along[bins[ranks == rank]]
        return products, slopes

    def _strips_of(self, channel: int) -> Array:
        starts, bins = self._colouring.slope_start, self._colouring.bin_start
        return self._slopes[starts[channel] : starts[channel + 1]].reshape(
            -1, bins[channel + 1] - bins[channel]
        )

    def _add_slopes(self) -> None:
        for channel in range(len(self._colouring.strips)):
            rows, strips = self._position[self._colouring.acting_on(channel)], self._strips_of(channel)
            self._core[rows[:, None], rows] += strips @ strips.T

    def _within_bins(self, rows: Signed, columns: Signed) -> Array:
        """Among per-bin parameters, by their places among those."""
        colouring, slopes = self._colouring, self._single_slopes
        values = self._of_singles[colouring.single_rank[columns], rows] + slopes[rows] * slopes[columns]
        return np.where(colouring.single_bin[rows] == colouring.single_bin[columns], values, 0.0)

    def bin_blocks(self) -> Iterator[tuple[Signed, Array]]:
        """For the bins with each number of parameters of their own: a row of those, and a block, for each."""
        bins = self._colouring.single_bin
        order, sizes = np.argsort(bins, kind="stable"), np.bincount(bins)[np.sort(bins)]
        for size in np.unique(sizes).tolist():
            members = order[sizes == size].reshape(-1, size)
            yield self._reach.single[members], self._within_bins(members[:, :, None], members[:, None, :])

    def couplings(self) -> Iterator[tuple[Signed, Signed, Array]]:
        """For a few bins at a time: their own parameters, all that act on them, and their Hessian."""
        reach, bins = self._reach, self._colouring.single_bin
        order = np.argsort(bins, kind="stable")
        pieces = (
            reach.bin_channel[bins[order]] + np.searchsorted(bins[order], bins[order]) // _SINGLES_AT_ONCE
        )
        for own in np.split(order, np.flatnonzero(np.diff(pieces)) + 1) if len(order) else ():
            channel = reach.bin_channel[bins[own[0]]]
            shared, single = self._colouring.acting_on(channel), reach.single[own]
            slopes = self._strips_of(channel)[:, bins[own] - self._colouring.bin_start[channel]]
            coupling = (self._mixed[: len(shared), own] + slopes * self._single_slopes[own]).T
            yield (
                single,
                np.append(shared, single),
                np.hstack([coupling, self._within_bins(own[:, None], own)]),
            )

    def among(self, places: Signed) -> Array:
        """The dense Hessian of some parameters, in rising order, of which few belong to single bins."""
        is_shared = np.isin(places, self._shared)
        rows = np.searchsorted(self._shared, places[is_shared])
        core = self._core if len(rows) == len(self._core) else self._core[np.ix_(rows, rows)]
        if is_shared.all():
            return core
        matrix, position = np.zeros((len(places),) * 2), np.full(self._colouring.size, -1)
        matrix[np.ix_(is_shared, is_shared)], position[places] = core, np.arange(len(places))
        for single, others, coupling in self.couplings():
            own, acting = position[single] >= 0, position[others] >= 0
            part, single, others = (
                coupling[np.ix_(own, acting)],
                position[single[own]],
                position[others[acting]],
            )
            matrix[np.ix_(single, others)], matrix[np.ix_(others, single)] = part, part.T
        return matrix
