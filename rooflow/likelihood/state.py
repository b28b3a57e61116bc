"""The arrays that evaluating a likelihood reads and fills. One state serves one thread."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.likelihood.jit import entry, kernel, record
from rooflow.likelihood.layout import Layout

if TYPE_CHECKING:
    SharedLayout = Layout
else:
    SharedLayout = record(type("SharedLayout", (), {"__annotations__": dict(Layout.__annotations__)}))


@record
class Pass:
    """From interpolated shifts to bin yields and back: real for values, complex for curvature."""

    slots: NDArray[Any]
    step_by_left: NDArray[Any]
    step_by_right: NDArray[Any]
    norm: NDArray[Any]  # per sample: the product of its norm shifts
    shift: NDArray[Any]  # per row: the sum of its shape shifts
    scale: NDArray[Any]  # per sample: norm times factors
    scale_by_factor: NDArray[Any]
    template: NDArray[Any]
    template_by_shift: NDArray[Any]
    row_by_scale: NDArray[Any]
    row_by_template: NDArray[Any]
    row_by_bin_factor: NDArray[Any]
    pooled_error: NDArray[Any]
    total: NDArray[Any]  # per bin, before the floor
    expected: NDArray[Any]
    expected_by_total: NDArray[Any]
    nll_by_total: NDArray[Any]
    nll_by_log_norm: NDArray[Any]
    nll_by_shift: NDArray[Any]
    nll_by_slot: NDArray[Any]


@record
class State:
    layout: SharedLayout
    counts: Array
    auxiliary: Array  # per parameter: its global observable
    softness: float  # rounds the corners of floors, formulas and piecewise interpolation; 0 is exact
    tempering: float  # the weight of the bins against the constraints; 1 is exact
    evaluations: int
    real: Pass
    complex: Pass
    norm_factor: Array  # per norm entry; of an exponential its logarithm, so that a sample needs only one
    norm_slope: Array  # of the factor's logarithm
    norm_exponent: Array  # per sample
    log_norm_rate: Array  # per sample, and the next per row: room for changes along a direction
    shift_rate: Array
    by_odd: Array  # per shape group: room for the weights of its two parts
    by_even: Array
    shape_slope: Array  # per shape group: the two derivatives of its even part
    shape_curvature: Array
    gradient: Array
    diagonal: Array  # curvature of constraints and interpolations, which has no cross terms
    constraint_information: Array


@kernel
def _new_pass(layout: SharedLayout, dtype: Any) -> Pass:
    steps, samples = len(layout.tape_constant), len(layout.sample_floor)
    slots, rows, bins = len(layout.slot_bin), len(layout.row_bin), len(layout.bin_floor)
    return Pass(
        np.zeros(slots, dtype),
        np.zeros(steps, dtype),
        np.zeros(steps, dtype),
        np.zeros(samples, dtype),
        np.zeros(rows, dtype),
        np.zeros(samples, dtype),
        np.zeros(len(layout.factor_slot), dtype),
        np.zeros(rows, dtype),
        np.zeros(rows, dtype),
        np.zeros(rows, dtype),
        np.zeros(rows, dtype),
        np.zeros(len(layout.bin_factor_slot), dtype),
        np.zeros(bins, dtype),
        np.zeros(bins, dtype),
        np.zeros(bins, dtype),
        np.zeros(bins, dtype),
        np.zeros(bins, dtype),
        np.zeros(samples, dtype),
        np.zeros(rows, dtype),
        np.zeros(slots, dtype),
    )


@entry
def new_state(arrays: Layout) -> State:
    layout = SharedLayout(*arrays)
    parameters, norms, groups = len(arrays.constraint_kind), len(arrays.norm_sample), len(arrays.shape_width)
    return State(
        layout,
        np.zeros(len(arrays.bin_floor)),
        np.zeros(parameters),
        0.0,
        1.0,
        0,
        _new_pass(layout, np.float64),
        _new_pass(layout, np.complex128),
        np.zeros(norms),
        np.zeros(norms),
        np.zeros(len(arrays.sample_floor)),
        np.zeros(len(arrays.sample_floor)),
        np.zeros(len(arrays.row_bin)),
        np.zeros(groups),
        np.zeros(groups),
        np.zeros(groups),
        np.zeros(groups),
        np.zeros(parameters),
        np.zeros(parameters),
        np.zeros(parameters),
    )


@kernel
def copy_into(target: Array, source: Array) -> None:
    """Fill the start of ``target``. Slice assignment takes seconds longer to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def set_data(state: State, counts: Array, auxiliary: Array) -> None:
    copy_into(state.counts, counts)
    copy_into(state.auxiliary, auxiliary)
