"""Compiled evaluations and descents on a batch of data sets, for the search in `engines.excursions`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rooflow._types import Array
from rooflow.engines.excursions import Ends, Rows
from rooflow.engines.newton.deepest import Solver
from rooflow.engines.newton.descent import CONVERGED, FAILED, minimise
from rooflow.likelihood.binned import Counts
from rooflow.likelihood.jit import entry
from rooflow.likelihood.nll import evaluate
from rooflow.likelihood.state import copy_into, set_data


@entry
def _along(solver: Solver, counts: Array, auxiliary: Array, points: Array, p: int, values: Array) -> Array:
    heights, point = np.empty(values.shape), np.empty(points.shape[1])
    for i in range(len(points)):
        set_data(solver.state, counts[i], auxiliary[i])
        copy_into(point, points[i])
        for k in range(values.shape[1]):
            point[p] = values[i, k]
            heights[i, k] = evaluate(solver.state, point)
    return heights


@entry
def _descend(
    solver: Solver,
    counts: Array,
    auxiliary: Array,
    bounds: tuple[Array, Array],
    points: Array,
    pins: Rows,
    statuses: Rows,
) -> Array:
    nlls = np.full(len(points), np.inf)
    for i, p in enumerate(pins):
        set_data(solver.state, counts[i], auxiliary[i])
        low, high = bounds[0].copy(), bounds[1].copy()
        if p >= 0:
            low[p] = high[p] = points[i, p]
        if evaluate(solver.state, points[i]) < np.inf:
            nlls[i], statuses[i] = minimise(solver.state, solver.fisher, points[i], low, high, np.inf)
    return nlls


@dataclass
class BatchLandscape:
    """``fit`` takes data sets and their starts."""

    solver: Solver
    data: Counts
    lower: Array
    upper: Array
    stored: Array
    events: Array
    fit: Callable[[Counts, Array], Ends]

    def _data(self, rows: Rows) -> Counts:
        return Counts(self.data.bins[rows], self.data.auxiliary[rows])

    def along(self, rows: Rows, points: Array, position: int, values: Array) -> Array:
        return _along(self.solver, *self._data(rows), points, position, values)

    def descend(self, rows: Rows, starts: Array, pins: Rows) -> Ends:
        points, statuses = starts.copy(), np.full(len(rows), FAILED)
        nll = _descend(self.solver, *self._data(rows), (self.lower, self.upper), points, pins, statuses)
        return Ends(rows, points, nll, statuses == CONVERGED)

    def finish(self, rows: Rows, starts: Array) -> Ends:
        return self.fit(self._data(rows), starts)._replace(rows=rows)
