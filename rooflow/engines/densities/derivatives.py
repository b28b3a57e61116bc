"""The gradient and the Hessian of an NLL, from differences of its predictions."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.parts import Part
from rooflow.engines.densities.region import Region

_MOST_BENDING = 0.02  # of a second difference beside the first, for a step to be small
_SHRINKINGS = 6


class _Local(NamedTuple):
    """A part's floating parameters: their slots among all that float, and the slopes of its predictions."""

    part: Part
    predicted: Array
    slots: NDArray[np.intp]
    jacobian: Array


class Derivatives:
    """The derivatives of an objective by the floating parameters of a region."""

    def __init__(self, objective: Objective, region: Region) -> None:
        self._objective, self._free = objective, region.free.tolist()
        self.lower, self.upper = region.lower[region.free], region.upper[region.free]
        slot_of, nodes = {p: slot for slot, p in enumerate(self._free)}, objective.likelihood.variables.nodes
        self._setters = [nodes[p].setVal for p in self._free]
        self._locals: list[_Local] = []
        self._rows: list[list[tuple[Part, Array]]] = [[] for _ in self._free]
        self.events = np.ones(len(self._free))
        """How many events each parameter acts on."""
        for part, predicted in zip(objective.parts, objective.predicted, strict=True):
            if slots := [slot_of[p] for p in part.reads if p in slot_of]:
                slots.sort()
                local = _Local(part, predicted, np.array(slots), np.zeros((len(slots), part.size)))
                self._locals.append(local)
                self.events[local.slots] += part.events
                for slot, row in zip(slots, local.jacobian, strict=True):
                    self._rows[slot].append((part, row))
        self.has_opaque = any(local.part.is_opaque for local in self._locals)

    def _shift(self, values: list[float], shifted: list[float]) -> None:
        for set_value, value, there, rows in zip(self._setters, values, shifted, self._rows, strict=True):
            set_value(there)
            for part, row in rows:
                part.predict(row)
            set_value(value)

    def linearise(self, x: Array, steps: Array, *, central: bool = False) -> None:
        """Find the predictions' slopes at the point last evaluated, where the floating values are ``x``."""
        there = np.where(x + steps > self.upper, x - steps, x + steps)
        self._shift(x.tolist(), there.tolist())
        back = np.clip(2 * x - there, self.lower, self.upper) if central else x
        starts = [local.predicted for local in self._locals]
        if central:
            starts, ends = (
                [local.jacobian.copy() for local in self._locals],
                [local.jacobian for local in self._locals],
            )
            self._shift(x.tolist(), back.tolist())
            for start, end in zip(starts, ends, strict=True):
                start[:], end[:] = end.copy(), start.copy()
        widths = (there - back)[:, None]
        for (_, _, slots, jacobian), start in zip(self._locals, starts, strict=True):
            jacobian -= start
            jacobian /= widths[slots]

    def sums(self, *, exact: bool) -> tuple[Array, Array]:
        """The gradient, and the Hessian of the linearised predictions: its expectation, unless ``exact``."""
        size = len(self._free)
        gradient, matrix = np.zeros(size), np.zeros((size, size))
        if self._objective.tilt:
            gradient += self._objective.tilt.slopes[self._free]
        for part, predicted, slots, jacobian in self._locals:
            first, second = part.slopes(predicted, exact=exact)
            used = jacobian[:, : len(first)]
            if len(slots) == size:
                gradient += used.dot(first)
                matrix += (used * second).dot(used.T)
            else:
                gradient[slots] += used.dot(first)
                matrix[slots[:, None], slots] += (used * second).dot(used.T)
        return gradient, matrix

    def bending(self, x: Array, steps: Array, *, only_opaque: bool = False) -> Array:
        """What the predictions' own curvature adds to the Hessian. It also refines their slopes."""
        matrix = np.zeros((len(x), len(x)))
        for local in self._locals:
            if local.part.is_opaque or not only_opaque:
                matrix[local.slots[:, None], local.slots] += self._bending_of(local, x.tolist(), steps)
        return matrix

    def _bending_of(self, local: _Local, x: list[float], steps: Array) -> Array:
        part, predicted, slots, jacobian = local
        first, second = part.slopes(predicted, exact=True)
        size, scratch = len(first), np.empty(part.size)
        here, weights = predicted[:size], np.abs(second)

        def change(*moves: tuple[int, float]) -> Array:
            for slot, step in moves:
                self._setters[slot](x[slot] + step)
            part.predict(scratch)
            for slot, _ in moves:
                self._setters[slot](x[slot])
            return scratch[:size] - here

        matrix, taken, rises = np.zeros((len(slots), len(slots))), [], []
        for k, slot in enumerate(slots.tolist()):
            step, room = float(steps[slot]), (x[slot] - self.lower[slot], self.upper[slot] - x[slot])
            for _ in range(_SHRINKINGS):
                a = min(max(step, 1e-12 * abs(x[slot]), 1e-100), max(room) / 2) * (
                    1 if room[1] >= min(room[0], step) else -1
                )
                b = -a if min(room) >= abs(a) else 2 * a
                a, b = (x[slot] + a) - x[slot], (x[slot] + b) - x[slot]
                near, far = change((slot, a)), change((slot, b))
                bend = (near / a - far / b) / (a - b)
                slope = near / a - a * bend
                if a * a * weights.dot(bend * bend) <= _MOST_BENDING**2 * weights.dot(
                    slope * slope
                ) + 1e-18 / (a * a):
                    break
                step = abs(a) / 10
            jacobian[k, :size], matrix[k, k] = slope, 2 * first.dot(bend)
            taken.append((slot, a))
            rises.append(first.dot(near))
        for i, j in combinations(range(len(slots)), 2):
            rise = first.dot(change(taken[i], taken[j])) - rises[i] - rises[j]
            matrix[i, j] = matrix[j, i] = rise / (taken[i][1] * taken[j][1])
        return matrix
