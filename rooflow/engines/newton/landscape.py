"""Compiled evaluations and descents on a batch of data sets, for the search in `engines.excursions`."""

from dataclasses import dataclass

import numpy as np

from rooflow._types import Array
from rooflow.engines.excursions import NO_PIN, Ends, Rows
from rooflow.engines.newton.deepest import Solver, fit_batch
from rooflow.engines.newton.descent import CONVERGED, FAILED, minimise
from rooflow.likelihood.binned_likelihood import Counts
from rooflow.likelihood.jit import entry
from rooflow.likelihood.layout import Signed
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
    fences: Array,
    rivals: Array,
    statuses: Rows,
) -> Array:
    nlls = np.full(len(points), np.inf)
    for i, p in enumerate(pins):
        set_data(solver.state, counts[i], auxiliary[i])
        low, high = bounds[0].copy(), bounds[1].copy()
        if p >= 0:
            low[p], high[p] = fences[i, 0], fences[i, 1]
        if evaluate(solver.state, points[i]) < np.inf:
            nlls[i], statuses[i] = minimise(
                solver.state, solver.fisher, points[i], low, high, rivals[i, 0], rivals[i, 1]
            )
    return nlls


@dataclass
class BatchLandscape:
    """``restarts``, ``factors`` and ``least_bending`` are those of `fit_batch`."""

    solver: Solver
    data: Counts
    lower: Array
    upper: Array
    stored: Array
    restarts: int
    factors: Signed
    least_bending: float
    to_beat: Array | None = None
    """For each data set, the NLL above which a minimum on a corner is not worth its cost."""

    @property
    def events(self) -> Array:
        return self.data.bins.sum(axis=1)

    def fit(self, data: Counts, starts: Array) -> tuple[Ends, Array]:
        """Fits that search among the constrained parameters alone, and how far each bends the ``factors``."""
        points, bending = (
            np.empty((len(data.bins), len(self.stored))),
            np.zeros((len(data.bins), len(self.factors))),
        )
        points[:] = starts
        nll = fit_batch(
            self.solver,
            *data,
            self.lower,
            self.upper,
            self.stored,
            points,
            self.restarts,
            self.factors,
            self.least_bending,
            bending,
        )
        return Ends(np.arange(len(nll)), points, nll, nll == nll), bending

    def _data(self, rows: Rows) -> Counts:
        return Counts(self.data.bins[rows], self.data.auxiliary[rows])

    def along(self, rows: Rows, points: Array, position: int, values: Array) -> Array:
        return _along(self.solver, *self._data(rows), points, position, values)

    def descend(self, rows: Rows, starts: Array, pins: Rows, fences: Array) -> Ends:
        points, statuses, rivals = starts.copy(), np.full(len(rows), FAILED), np.full((len(rows), 2), np.inf)
        if self.to_beat is not None:  # a pinned fit is then no more than the start of another
            rivals[:, 0] = np.where(pins == NO_PIN, np.inf, self.to_beat[rows])
            rivals[:, 1] = np.where(pins == NO_PIN, self.to_beat[rows], -np.inf)
        nll = _descend(
            self.solver, *self._data(rows), (self.lower, self.upper), points, pins, fences, rivals, statuses
        )
        return Ends(rows, points, nll, statuses == CONVERGED)

    def finish(self, rows: Rows, starts: Array) -> Ends:
        return self.fit(self._data(rows), starts)[0]._replace(rows=rows)
