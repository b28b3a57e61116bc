"""Which channels and bins each parameter of a layout acts on. This needs numpy only."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow.likelihood.layout import UNCONSTRAINED, Index, Layout, Signed, grouped, stretches
from rooflow.likelihood.tape import CONSTANT
from rooflow.spec.validation import check_size

MAX_SHARED = 10_000
MAX_DERIVATIVES = 50_000_000


class Reach(NamedTuple):
    """A parameter is in a formula, belongs to one bin, or else is spread over some channels.

    The last kind has a pair for each channel that it acts on. The pairs are sorted by channel.
    """

    bin_channel: Signed
    in_formulas: Signed
    single: Signed
    pair_channel: Signed
    pair_parameter: Signed


def by_entry(group_start: Index, start: Index, values: Signed) -> Signed:
    """For each entry, the value of its group's parameter."""
    return np.repeat(np.repeat(values, np.diff(group_start)), np.diff(start))


def _uses(layout: Layout, sample_group: Signed) -> list[tuple[Signed, Signed]]:
    """The groups and slots of the factors, bin factors, pooled errors, norm entries and shape entries."""
    places, row_group = np.arange(len(layout.constraint_kind)), sample_group[layout.row_sample]
    bin_group = np.zeros(len(layout.bin_floor), np.int64)
    bin_group[layout.row_bin] = row_group
    uses: list[tuple[Signed, NDArray[Any]]] = [
        (np.repeat(sample_group, np.diff(layout.factor_start)), layout.factor_slot),
        (np.repeat(row_group, np.diff(layout.bin_factor_start)), layout.bin_factor_slot),
        (bin_group, layout.bin_pooled_slot),
        (sample_group[layout.norm_sample], by_entry(layout.norm_group_start, layout.norm_start, places)),
        (row_group[layout.shape_row], by_entry(layout.shape_group_start, layout.shape_start, places)),
    ]
    return [(group, slot.astype(np.int64)) for group, slot in uses]


def pairs_of(layout: Layout, sample_group: Signed, spread: Signed) -> tuple[Signed, Signed]:
    """Each group of samples with each of these parameters that acts on it, sorted by group."""
    size, is_spread = len(layout.constraint_kind), np.zeros(len(layout.slot_bin) + 1, bool)
    is_spread[spread] = True  # the last stands for -1
    keys = [(group * size + slot)[is_spread[slot]] for group, slot in _uses(layout, sample_group)]
    return np.divmod(np.unique(np.concatenate(keys)), size)


def reach_of(layout: Layout) -> Reach:
    size, opens = len(layout.constraint_kind), np.zeros(len(layout.bin_floor), np.int64)
    opens[first_bins := layout.row_bin[layout.sample_start[:-1]]] = 1
    bin_channel = np.cumsum(opens) - 1
    operands = layout.tape_steps[layout.tape_steps[:, 0] != CONSTANT, 1:]
    in_formulas, single = np.unique(operands[operands < size]), np.flatnonzero(layout.slot_bin[:size] >= 0)
    spread = np.setdiff1d(np.arange(size), np.append(in_formulas, single))
    return Reach(bin_channel, in_formulas, single, *pairs_of(layout, bin_channel[first_bins], spread))


def check_dense_parts(layout: Layout, reach: Reach) -> None:
    """Refuse a model whose fit would need matrices that fill the memory."""
    crowded = int(np.bincount(layout.slot_bin[reach.single]).max(initial=0))
    shared = len(layout.constraint_kind) - len(reach.single)
    check_size(max(shared, crowded), MAX_SHARED, "parameters that share a bin or act on several")
    acting = np.bincount(reach.pair_channel, minlength=reach.bin_channel[-1] + 1) + len(reach.in_formulas)
    in_bins = int(acting @ np.bincount(reach.bin_channel))
    derivatives = max(in_bins, (int(acting.max()) + crowded) * len(reach.single))
    check_size(derivatives, MAX_DERIVATIVES, "derivatives, one for each bin and parameter of its channel")


def with_pairs_apart(layout: Layout, sample_group: Signed, groups: Signed, parameters: Signed) -> Layout:
    """The layout in which each of `pairs_of` is a parameter of its own, after those that there were.

    Those keep their constraints, and the spread ones act on nothing else.
    """
    size, pairs = len(layout.constraint_kind), len(groups)
    keys = np.append(groups * size + parameters, -1)

    def moved(slot: Signed) -> Signed:
        return np.where(slot >= size, slot + pairs, slot)

    def renumbered(group: Signed, slot: Signed) -> Signed:
        place = np.searchsorted(keys[:-1], wanted := group * size + slot)
        return np.where((keys[place] == wanted) & (slot >= 0) & (slot < size), size + place, moved(slot))

    factor, bin_factor, pooled, norm, shape = (renumbered(*use) for use in _uses(layout, sample_group))
    norm_order, norms = grouped(norm, np.repeat(layout.norm_width, np.diff(layout.norm_start)), size + pairs)
    order, shapes = grouped(shape, np.repeat(layout.shape_width, np.diff(layout.shape_start)), size + pairs)
    runs = stretches(shapes[2], layout.shape_row[order])
    return layout._replace(
        constraint_kind=np.append(layout.constraint_kind, np.full(pairs, UNCONSTRAINED)),
        constraint_scale=np.append(layout.constraint_scale, np.ones(pairs)),
        constraint_scale_below=np.append(layout.constraint_scale_below, np.ones(pairs)),
        bin_pooled_slot=pooled,
        factor_slot=factor.astype(np.uint32),
        bin_factor_slot=bin_factor.astype(np.uint32),
        norm_group_start=norms[0],
        norm_width=norms[1],
        norm_start=norms[2],
        norm_sample=layout.norm_sample[norm_order],
        norm_terms=layout.norm_terms[norm_order],
        shape_group_start=shapes[0],
        shape_width=shapes[1],
        shape_start=shapes[2],
        shape_stretch_start=runs[0],
        stretch_start=runs[1],
        stretch_is_run=runs[2],
        shape_row=layout.shape_row[order],
        shape_odd=layout.shape_odd[order],
        shape_even=layout.shape_even[order],
        tape_steps=np.column_stack([layout.tape_steps[:, 0], moved(layout.tape_steps[:, 1:])]),
        slot_bin=np.insert(layout.slot_bin, size, np.full(pairs, -1)),
    )


def in_other_channels(reach: Reach, places: Signed) -> list[tuple[Signed, Signed]]:
    """The spread ones of some parameters in sets that share no channel, with the member on each channel."""
    chosen = np.flatnonzero(np.isin(reach.pair_parameter, places))
    chosen = chosen[np.argsort(reach.pair_parameter[chosen], kind="stable")]
    parameters, starts = np.unique(reach.pair_parameter[chosen], return_index=True)
    owners, used = np.full((len(parameters), reach.bin_channel[-1] + 1), -1, np.int32), 0
    for parameter, channels in zip(
        parameters, np.split(reach.pair_channel[chosen], starts[1:]), strict=False
    ):
        free = np.argmax((owners[: used + 1, channels] < 0).all(axis=1))
        owners[free, channels], used = parameter, max(used, int(free) + 1)
    sets = [np.unique(row[row >= 0]).astype(np.int64) for row in owners[:used]]
    return [(members, np.searchsorted(members, row)) for members, row in zip(sets, owners, strict=False)]


def ranks_within(groups: Signed) -> Signed:
    """For each item, how many earlier ones are in its group.

    >>> ranks_within(np.array([4, 2, 4, 4, 2])).tolist()
    [0, 0, 1, 2, 1]
    """
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
