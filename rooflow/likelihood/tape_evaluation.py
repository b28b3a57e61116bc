"""Running a tape of formulas forwards, and the chain rule back through it."""

from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.likelihood.dual import reciprocal, times
from rooflow.likelihood.jit import kernel
from rooflow.likelihood.layout import Signed
from rooflow.likelihood.state import Pass, SharedLayout
from rooflow.likelihood.tape import ABS, ADD, CONSTANT, DIVIDE, EXP, LOG, MIN, MULTIPLY, POWER, SQRT, SUBTRACT

_NEXT_TO_ZERO = 1e-40


@kernel
def _absolute(x: Any, softness: float) -> tuple[Any, Any]:
    """|x| and its slope. Softened, it is a hyperbola."""
    if softness == 0:
        sign = 0 * x + (1 if x.real >= 0 else -1)
        return sign * x, sign
    radius = np.sqrt(x * x + softness * softness)
    return radius, x * reciprocal(radius)


@kernel
def run_tape(layout: SharedLayout, work: Pass, softness: float) -> None:
    """Fill the slots that follow the parameters, and each step's two partial derivatives."""
    slots, steps, first = work.slots, layout.tape_steps, len(layout.constraint_kind)
    zero, step_by_left, step_by_right = 0 * work.norm[0], work.step_by_left, work.step_by_right
    for k in range(len(steps)):
        operation, a, b = steps[k, 0], slots[steps[k, 1]], slots[steps[k, 2]]
        value = by_a = by_b = zero
        if operation == CONSTANT:
            value += layout.tape_constant[k]
        elif operation in (ADD, SUBTRACT):
            by_a += 1
            by_b += 1 if operation == ADD else -1
            value = a + times(by_b, b)
        elif operation == MULTIPLY:
            value, by_a, by_b = times(a, b), b, a
        elif operation == EXP:
            value = by_a = np.exp(a)
        elif operation == ABS:
            value, by_a = _absolute(a, softness)
        elif operation in (DIVIDE, POWER, LOG, SQRT):
            if operation == DIVIDE:
                inverse = reciprocal(b)
                value, by_a, by_b = a * inverse, inverse, -a * inverse * inverse
            elif operation == LOG:
                value, by_a = np.log(a), reciprocal(a)
            else:
                exponent = b if operation == POWER else 0.5 + value
                # A root's infinite slope at zero must be finite here, or it would poison all others.
                base = a if a.real != 0 else a + _NEXT_TO_ZERO
                power = np.exp(exponent * np.log(base))
                by_a = exponent * power * reciprocal(base)
                if a.real != 0 or exponent.real <= 0:
                    value = power
                if operation == POWER:
                    by_b = value * np.log(base)
        elif softness > 0:
            distance, slope = _absolute(a - b, softness)
            side = -0.5 if operation == MIN else 0.5
            value, by_a, by_b = 0.5 * (a + b) + side * distance, 0.5 + side * slope, 0.5 - side * slope
        elif (a.real <= b.real) == (operation == MIN):
            value = a
            by_a += 1
        else:
            value = b
            by_b += 1
        slots[first + k], step_by_left[k], step_by_right[k] = value, by_a, by_b


@kernel
def slot_dependencies(layout: SharedLayout) -> tuple[Signed, Signed]:
    """Where each slot's part of a list begins, and that list: the parameters on which the slots depend."""
    steps, first = layout.tape_steps, len(layout.constraint_kind)
    start, found = np.zeros(first + len(steps) + 1, np.int64), np.zeros(first + len(steps), np.int64)
    last_seen, size = np.zeros(first, np.int64), first
    for p in range(first):
        start[p + 1], found[p] = p + 1, p
    for k in range(len(steps)):
        if size + first > len(found):
            longer = np.zeros(2 * (size + first), np.int64)
            for d in range(size):
                longer[d] = found[d]
            found = longer
        for side in range(1, 1 if steps[k, 0] == CONSTANT else 3):
            for d in range(start[steps[k, side]], start[steps[k, side] + 1]):
                if last_seen[found[d]] <= k:
                    last_seen[found[d]], found[size] = k + 1, found[d]
                    size += 1
        start[first + k + 1] = size
    return start, found[:size]


@kernel
def fill_slopes(layout: SharedLayout, work: Pass, start: Signed, parameter: Signed, slopes: Array) -> None:
    """Fill the derivative of each slot by each of its `slot_dependencies`."""
    steps, first = layout.tape_steps, len(layout.constraint_kind)
    sums, by_left, by_right = np.zeros(first if len(steps) else 0), work.step_by_left, work.step_by_right
    slopes[:first].fill(1.0)
    for k in range(len(steps)):
        for slot, partial in ((steps[k, 1], by_left[k]), (steps[k, 2], by_right[k])):
            if partial != 0:
                for d in range(start[slot], start[slot + 1]):
                    sums[parameter[d]] += partial * slopes[d]
        for d in range(start[first + k], start[first + k + 1]):
            slopes[d], sums[parameter[d]] = sums[parameter[d]], 0.0


@kernel
def unwind_tape(layout: SharedLayout, work: Pass) -> None:
    """Hand the NLL's derivatives from the formulas' slots down to the parameters'."""
    by_slot, steps, first = work.nll_by_slot, layout.tape_steps, len(layout.constraint_kind)
    by_left, by_right = work.step_by_left, work.step_by_right
    for k in range(len(steps) - 1, -1, -1):
        by_slot[steps[k, 1]] += times(by_slot[first + k], by_left[k])
        by_slot[steps[k, 2]] += times(by_slot[first + k], by_right[k])
