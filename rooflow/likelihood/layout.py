"""A binned spec as flat arrays, with one row per (sample, bin). This needs numpy only."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.likelihood.tape import Tape, untaped_operations
from rooflow.spec import (
    BinFactors,
    BinFormulas,
    BinnedSpec,
    Expression,
    Factor,
    FormulaFactor,
    NormShift,
    Parameter,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.constraints import CompiledConstraint, Kernel
from rooflow.spec.modifiers import norm_terms

# Unsigned indices spare compiled loops the test for negative ones.
type Index = NDArray[np.uint32]
type Signed = NDArray[np.int64]

UNCONSTRAINED, NORMAL, POISSON, LOG_NORMAL = 0, *map(int, Kernel)
POLYNOMIAL = -1.0  # in place of a width
_SHORTEST_RUN = 12


class NotCompiled(ModelError):
    """A spec has something that only RooFit evaluates."""


class Layout(NamedTuple):
    """``x_start[i]:x_start[i + 1]`` are the entries of x that belong to item i.

    Slots are the parameters followed by the steps of the formulas. Shifts are sorted into groups
    of one parameter and one width, and shifts without effect are left out.
    """

    constraint_kind: Signed
    constraint_scale: Array  # sigma, the Poisson scale or ln kappa
    constraint_scale_below: Array
    bin_floor: Array
    bin_pooled_slot: Signed  # -1 for none
    sample_start: Index
    sample_floor: Array
    sample_is_log: Signed
    sample_total: Array  # what a normalised sample adds up to, else 0
    row_bin: Index
    row_sample: Index
    row_nominal: Array
    row_error: Array
    factor_start: Index  # by sample
    factor_slot: Index
    bin_factor_start: Index  # by row
    bin_factor_slot: Index
    norm_group_start: Index  # by parameter
    norm_width: Array
    norm_start: Index  # by group
    norm_sample: Index
    norm_terms: Array  # per entry: ln up, ln down, and six coefficients of the polynomial
    shape_group_start: Index  # by parameter
    shape_width: Array
    shape_start: Index  # by group
    shape_stretch_start: Index  # by group
    stretch_start: Index  # of the entries, by stretch
    stretch_is_run: Signed  # whether its rows follow each other, so that a loop over them can be vectorised
    shape_row: Index
    shape_odd: Array
    shape_even: Array
    tape_steps: Signed  # per step: operation, left slot, right slot
    tape_constant: Array
    slot_bin: Signed  # the one bin that a per-bin parameter acts on, else -1


class _Block(NamedTuple):
    """One sample's modifiers by name, so that it serves every model that shares the sample."""

    factors: list[str | Expression]
    bin_factor_bins: list[int]
    bin_factors: list[str | Expression]
    norm_names: list[str]
    norms: Array  # per modifier: width, down, up
    shape_names: list[str]
    shapes: Array  # per entry: modifier, bin, width, odd, even


_blocks: WeakKeyDictionary[SampleSpec, _Block] = WeakKeyDictionary()
_layouts: WeakKeyDictionary[BinnedSpec, Layout] = WeakKeyDictionary()


def layout_of(spec: BinnedSpec) -> Layout:
    """The arrays of a valid spec. Raises `NotCompiled`."""
    if spec not in _layouts:
        _layouts[spec] = _build(spec)
    return _layouts[spec]


def _block(sample: SampleSpec) -> _Block:
    if sample not in _blocks:
        kinds: dict[type, list[Any]] = {
            k: [] for k in (Factor, FormulaFactor, BinFactors, BinFormulas, NormShift, ShapeShift)
        }
        for modifier in sample.modifiers:
            kinds[type(modifier)].append(modifier)
        norms = [m for m in kinds[NormShift] if (m.down, m.up) != (1, 1)]
        sets = [m.parameters for m in kinds[BinFactors]] + [m.expressions for m in kinds[BinFormulas]]
        per_bin = sorted((pair for each in sets for pair in enumerate(each) if pair[1]), key=itemgetter(0))
        _blocks[sample] = _Block(
            [m.parameter for m in kinds[Factor]] + [m.expression for m in kinds[FormulaFactor]],
            [i for i, _ in per_bin],
            [factor for _, factor in per_bin],
            [m.parameter for m in norms],
            np.array([(POLYNOMIAL if m.width is None else m.width, m.down, m.up) for m in norms]).reshape(
                -1, 3
            ),
            [m.parameter for m in kinds[ShapeShift]],
            _shape_entries(kinds[ShapeShift]),
        )
    return _blocks[sample]


def _shape_entries(shifts: Sequence[ShapeShift]) -> Array:
    if not shifts:
        return np.empty((0, 5))
    down, up = np.array([m.down for m in shifts]), np.array([m.up for m in shifts])
    modifier, bin_ = acting = np.nonzero((down != 0) | (up != 0))
    width = np.array([m.width for m in shifts])[modifier]
    return np.column_stack([modifier, bin_, width, (up - down)[acting] / 2, (up + down)[acting] / 2])


def _starts(sizes: Sequence[int] | Signed) -> Index:
    starts = np.zeros(len(sizes) + 1, np.uint32)
    starts[1:] = np.cumsum(sizes)
    return starts


def grouped(parameter: Signed, width: Array, parameters: int) -> tuple[Signed, tuple[Index, Array, Index]]:
    """The order that sorts entries into groups; and the groups by parameter, their widths and starts."""
    order = np.lexsort((width, parameter))
    parameter, width = parameter[order], width[order]
    opens = np.ones(len(order), bool)
    opens[1:] = (parameter[1:] != parameter[:-1]) | (width[1:] != width[:-1])
    first = np.flatnonzero(opens)
    by_parameter = _starts(np.bincount(parameter[first], minlength=parameters))
    return order, (by_parameter, width[first], np.append(first, len(order)).astype(np.uint32))


def stretches(group_start: Index, row: NDArray[Any]) -> tuple[Index, Index, Signed]:
    """The entries of each group cut into long runs of rows, and what lies between those."""
    opens = np.ones(len(row) + 1, bool)
    opens[1:-1] = row[1:] != row[:-1] + 1
    opens[group_start] = True
    starts = np.flatnonzero(opens)
    is_run = np.diff(starts) >= _SHORTEST_RUN
    opens[starts[1:-1][~(is_run[1:] | is_run[:-1])]] = False
    opens[group_start] = True
    kept = np.flatnonzero(opens)
    by_group = np.searchsorted(kept, group_start).astype(np.uint32)
    return by_group, kept.astype(np.uint32), is_run[np.searchsorted(starts, kept[:-1])].astype(np.int64)


def _constraint_terms(parameter: Parameter) -> tuple[int, float, float]:
    if (constraint := parameter.constraint) is None:
        return UNCONSTRAINED, 1.0, 1.0
    if not isinstance(constraint, CompiledConstraint):
        raise NotCompiled(f"{parameter.name!r} has a constraint that only RooFit evaluates")
    return int(constraint.kernel), *constraint.scales


def _single_bins(slots: int, slot: Signed, bin_: Signed, shared: Sequence[Signed]) -> Signed:
    first, last = np.full(slots, np.iinfo(np.int64).max), np.full(slots, -1)
    np.minimum.at(first, slot, bin_)
    np.maximum.at(last, slot, bin_)
    last[first != last] = -1
    last[np.concatenate(shared)] = -1
    return last


def _build(spec: BinnedSpec) -> Layout:
    position = {parameter.name: i for i, parameter in enumerate(spec.parameters)}
    samples = [sample for channel in spec.channels for sample in channel.samples]
    blocks = [_block(sample) for sample in samples]
    factors = [factor for block in blocks for factor in block.factors]
    bin_factors = [factor for block in blocks for factor in block.bin_factors]
    if untaped := untaped_operations(f for f in (*factors, *bin_factors) if isinstance(f, Expression)):
        raise NotCompiled(f"a formula uses {', '.join(sorted(untaped))}, which only RooFit evaluates")

    def positions(lists: Sequence[Sequence[str]]) -> Signed:
        return np.array([position[name] for names in lists for name in names], np.int64)

    def by_sample(values: Sequence[int] | NDArray[Any], counts: Sequence[int]) -> Signed:
        return np.repeat(np.array(values[: len(samples)], np.int64), counts)

    sizes = [len(sample.nominal) for sample in samples]
    sample_start = _starts(sizes)
    channel_sizes = [len(channel.observed) for channel in spec.channels]
    first_bin = np.repeat(_starts(channel_sizes)[:-1], [len(channel.samples) for channel in spec.channels])
    row_bin = np.arange(sum(sizes)) - by_sample(sample_start, sizes) + by_sample(first_bin, sizes)

    tape = Tape(position)
    factor_slot, bin_factor_slot = (
        np.array([position[f] if isinstance(f, str) else tape.slot(f) for f in each], np.int64)
        for each in (factors, bin_factors)
    )
    steps = np.array(list(tape.steps)).reshape(-1, 4)
    tape_steps = steps[:, :3].astype(np.int64)

    bin_factor_row = by_sample(sample_start, [len(block.bin_factor_bins) for block in blocks])
    bin_factor_row += np.array([i for block in blocks for i in block.bin_factor_bins], np.int64)
    pooled = [name for c in spec.channels for name in c.pooled_errors or [None] * len(c.observed)]
    pooled_slot = np.array([-1 if name is None else position[name] for name in pooled], np.int64)
    pooled_bins = np.flatnonzero(pooled_slot >= 0)

    norms = np.concatenate([block.norms for block in blocks])
    norm_parameter = positions([block.norm_names for block in blocks])
    norm_order, norm_groups = grouped(norm_parameter, norms[:, 0], len(position))
    norm_sample = by_sample(range(len(samples)), [len(block.norms) for block in blocks])

    shapes = np.concatenate([block.shapes for block in blocks])
    entries = [len(block.shapes) for block in blocks]
    first_modifier = by_sample(_starts([len(block.shape_names) for block in blocks]), entries)
    shape_parameter = positions([b.shape_names for b in blocks])[first_modifier + shapes[:, 0].astype(int)]
    shape_order, shape_groups = grouped(shape_parameter, shapes[:, 2], len(position))
    shape_row = by_sample(sample_start, entries) + shapes[:, 1].astype(int)

    constraints = np.array([_constraint_terms(p) for p in spec.parameters]).reshape(-1, 3).T.copy()
    return Layout(
        constraints[0].astype(np.int64),
        constraints[1],
        constraints[2],
        np.repeat([float(channel.floor) for channel in spec.channels], channel_sizes),
        pooled_slot,
        sample_start,
        np.array([-np.inf if sample.floor is None else sample.floor for sample in samples], float),
        np.array([sample.log_morphing for sample in samples], np.int64),
        np.array([sample.nominal.sum() if sample.normalised else 0.0 for sample in samples]),
        row_bin.astype(np.uint32),
        by_sample(range(len(samples)), sizes).astype(np.uint32),
        np.concatenate([sample.nominal for sample in samples], dtype=float),
        np.concatenate(
            [np.zeros(len(s.nominal)) if s.errors is None else s.errors for s in samples], dtype=float
        ),
        _starts([len(block.factors) for block in blocks]),
        factor_slot.astype(np.uint32),
        _starts(np.bincount(bin_factor_row, minlength=len(row_bin))),
        bin_factor_slot.astype(np.uint32),
        *norm_groups,
        norm_sample[norm_order].astype(np.uint32),
        norm_terms(norms[norm_order, 1], norms[norm_order, 2]),
        *shape_groups,
        *stretches(shape_groups[2], shape_row[shape_order]),
        shape_row[shape_order].astype(np.uint32),
        shapes[shape_order, 3],
        shapes[shape_order, 4],
        tape_steps,
        steps[:, 3].copy(),
        _single_bins(
            len(position) + len(steps),
            np.concatenate([bin_factor_slot, pooled_slot[pooled_bins]]),
            np.concatenate([row_bin[bin_factor_row], pooled_bins]),
            [factor_slot, norm_parameter, shape_parameter, tape_steps[:, 1:][tape_steps[:, 0] > 0].ravel()],
        ),
    )
