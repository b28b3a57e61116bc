"""The exact Hessian of a large binned model, from few products with it.

With a copy of each parameter for each channel, one product gives a column of every channel's block.
"""

from collections.abc import Iterator

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.layout import Layout, Signed
from rooflow.likelihood.nll import hessian_products
from rooflow.likelihood.reach import Reach, ranks_within, with_channels_apart
from rooflow.likelihood.state import new_state

_NUMBERS_AT_ONCE = 4_000_000
_BINS_AT_ONCE = 300


class Colouring:
    """Directions in the layout whose channels are apart. No two parameters of one direction meet in a bin.

    The first are each one parameter of the formulas, the next one pair of each channel, and the last one
    parameter of each bin. One more has the parameters that the pairs are copies of.
    """

    def __init__(self, layout: Layout, reach: Reach) -> None:
        self.reach, self.size = reach, len(layout.constraint_kind)
        self.layout, self.single_bin = with_channels_apart(layout, reach), layout.slot_bin[reach.single]
        pairs, formulas = ranks_within(reach.pair_channel), len(reach.in_formulas)
        self.first_single = formulas + int(pairs.max(initial=-1)) + 1
        self.single_rank = ranks_within(self.single_bin)
        self.last = self.first_single + int(self.single_rank.max(initial=-1)) + 1
        self.colours = np.append(np.full(self.size, self.last), formulas + pairs)
        self.colours[reach.in_formulas] = np.arange(formulas)
        self.colours[reach.single] = self.first_single + self.single_rank


class SparseHessian:
    """At one point. Its parts go by the places of the parameters."""

    def __init__(self, colouring: Colouring, counts: Array, auxiliary: Array, point: Array) -> None:
        self._colouring, self._reach = colouring, (reach := colouring.reach)
        copied, size = reach.pair_parameter, colouring.size
        point, auxiliary = np.append(point, point[copied]), np.append(auxiliary, np.zeros(len(copied)))
        self._shared = np.setdiff1d(np.arange(size), reach.single)
        position, formulas = np.searchsorted(self._shared, np.arange(size)), len(reach.in_formulas)
        self._pair_start = np.searchsorted(reach.pair_channel, np.arange(reach.bin_channel[-1] + 2))
        first, last = self._pair_start[reach.pair_channel], self._pair_start[reach.pair_channel + 1]
        self._core = core = np.zeros((len(self._shared),) * 2)
        self._of_singles = np.empty((colouring.last, len(reach.single)))

        state, step = new_state(colouring.layout), max(_NUMBERS_AT_ONCE // len(point), 1)
        for start in range(0, colouring.last + 1, step):
            colours = np.arange(start, min(start + step, colouring.last + 1))
            directions = (colouring.colours == colours[:, None]).astype(float)
            products = hessian_products(state, counts, auxiliary, point, directions)
            for colour, product in zip(colours.tolist(), products, strict=True):
                if colour == colouring.last:  # the constraints
                    spread = np.flatnonzero(colouring.colours[:size] == colour)
                    core[position[spread], position[spread]] += product[spread]
                    continue
                self._of_singles[colour] = product[reach.single]
                if colour < formulas:
                    column = (product[:size] + np.bincount(copied, product[size:], size))[self._shared]
                    core[position[reach.in_formulas[colour]]] = core[
                        :, position[reach.in_formulas[colour]]
                    ] = column
                elif colour < colouring.first_single:
                    has = (partner := first + colour - formulas) < last
                    cells = position[copied[partner[has]]] * len(core) + position[copied[has]]
                    np.add.at(core.reshape(-1), cells, product[size:][has])

    def _within_bins(self, rows: Signed, columns: Signed) -> Array:
        """Among per-bin parameters, by their places among those."""
        colouring = self._colouring
        values = self._of_singles[colouring.first_single + colouring.single_rank[columns], rows]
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
        pieces = (reach.bin_channel[bins] + bins // _BINS_AT_ONCE)[order]
        for own in np.split(order, np.flatnonzero(np.diff(pieces)) + 1) if len(order) else ():
            channel = reach.bin_channel[bins[own[0]]]
            pairs = reach.pair_parameter[self._pair_start[channel] : self._pair_start[channel + 1]]
            shared, single = np.append(reach.in_formulas, pairs), reach.single[own]
            coupling = self._of_singles[: len(shared), own].T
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
