"""Whether two likelihoods differ only by a constant: where to look, and what counts as a difference."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.spec.parameters import Parameter

# On each side of zero: within the narrowest usual joint of a shift, within the widest, and extrapolated.
_STEPS = np.array([-2.3, -0.8, -0.3, 0.3, 0.8, 2.3])


class Image(NamedTuple):
    """A parameter in a copy, such as a file: the model's one is ``offset`` plus ``scale`` times this one."""

    name: str
    scale: float = 1.0
    offset: float = 0.0


def probes(parameters: Sequence[Parameter], reaches: Mapping[str, float] | None = None) -> Array:
    """The stored point, three near it, and six in which each parameter takes every step, inside its bounds.

    The unit of a step is the parameter's entry in ``reaches``, or its constraint's width, or its size.
    """
    steps = np.random.default_rng(0).permuted(np.tile(_STEPS[:, None], len(parameters)), axis=0)
    steps = np.vstack([0 * steps[0], steps[:2] / 30, steps[2] / 5, steps])
    points = np.empty_like(steps)
    for column, step, p in zip(points.T, steps.T, parameters, strict=True):
        if reaches and p.name in reaches:
            column[:] = reaches[p.name] * step
        elif prior := p.prior:
            column[:] = prior.at(step)
        else:
            column[:] = p.value + step * min(0.2 * abs(p.value) or 1.0, (p.upper - p.lower) / 8)
        room = max(p.lower - p.value, p.upper - p.value, key=abs)
        inward = p.value + math.copysign(1, room) * np.minimum(abs(column - p.value), abs(room) / 2)
        column[:] = np.where((p.lower < column) & (column < p.upper), column, inward)
        column[0] = p.value
    return points


def departure(one: Array, other: Array, size: float = 0.0) -> float:
    """How far NLLs at the same points are from differing by a constant; 0 if that is only rounding.

    It is infinite if one alone is infinite somewhere. ``size`` is that of numbers that cancelled in them.
    """
    valid = np.isfinite(one)
    if (valid != np.isfinite(other)).any() or not valid.any():
        return math.inf
    one, other = one[valid], other[valid]
    lowest = np.argmin(one)
    rises = one - one[lowest]
    change = abs(other - other[lowest] - rises)
    rounding = 1e-6 + 1e-7 * rises + 1e-13 * (abs(one) + abs(other) + size)
    return float(change.max()) if (change > rounding).any() else 0.0
