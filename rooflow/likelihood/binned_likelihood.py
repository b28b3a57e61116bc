"""A spec's likelihood, for Python callers."""

import threading
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.likelihood.layout import POISSON, layout_of
from rooflow.likelihood.nll import evaluate_points, gradient_at, hessian_products
from rooflow.likelihood.reach import Reach, reach_of
from rooflow.likelihood.sparse_hessian import Colouring, SparseHessian
from rooflow.likelihood.state import State, new_state
from rooflow.spec import BinnedSpec
from rooflow.spec.constraints import CompiledConstraint, stacked


class Counts(NamedTuple):
    """The counts of all bins, and each parameter's global observable. A batch has a row per data set."""

    bins: Array
    auxiliary: Array


class BinnedLikelihood:
    """Points hold the spec's parameters in order. Bins run through the channels in order."""

    def __init__(self, spec: BinnedSpec) -> None:
        self.layout, self._parameters = layout_of(spec), spec.parameters
        self.nominal = np.array([parameter.value for parameter in spec.parameters], float)
        self.observed = Counts(
            np.concatenate([channel.observed for channel in spec.channels], dtype=float),
            np.array([getattr(p.constraint, "observed", 0.0) for p in spec.parameters], float),
        )
        self._per_thread = threading.local()

    @cached_property
    def constraints(self) -> list[tuple[NDArray[np.intp], CompiledConstraint]]:
        """The constraints, `stacked` by kind."""
        return stacked(parameter.constraint for parameter in self._parameters)

    @property
    def state(self) -> State:
        if not hasattr(self._per_thread, "state"):
            self._per_thread.state = new_state(self.layout)
        return self._per_thread.state

    def _evaluate(self, data: Counts, points: Array, *, bins: bool, rows: bool) -> tuple[Array, Array, Array]:
        batch = np.array(points, float, order="C", ndmin=2)
        nll = np.empty(len(batch))
        expected = np.empty((len(batch) * bins, len(self.layout.bin_floor)))
        yields = np.empty((len(batch) * rows, len(self.layout.row_bin)))
        evaluate_points(self.state, *data, batch, nll, expected, yields)
        return nll, expected, yields

    def nll(self, points: Array, data: Counts | None = None) -> Array:
        """Half the deviance at each row of ``points``, on the observed data unless others are given."""
        return self._evaluate(data or self.observed, points, bins=False, rows=False)[0]

    def expected(self, points: Array) -> Counts:
        """Asimov data at a point, or at each row of points."""
        scale = np.where(self.layout.constraint_kind == POISSON, self.layout.constraint_scale, 1.0)
        return Counts(self.expected_counts(points), points * scale)

    def expected_counts(self, points: Array) -> Array:
        bins = self._evaluate(self.observed, points, bins=True, rows=False)[1]
        return bins if points.ndim == 2 else bins[0]

    def sample_yields(self, points: Array) -> Array:
        """For each row of points, the yields by channel, then sample, then bin.

        Pooled errors and the channel's floor belong to no sample, and are not included.
        """
        return self._evaluate(self.observed, points, bins=False, rows=True)[2]

    def counts_and_yields(self, points: Array) -> tuple[Array, Array]:
        """`expected_counts` and `sample_yields`, from one evaluation of each point."""
        return self._evaluate(self.observed, points, bins=True, rows=True)[1:]

    @cached_property
    def reach(self) -> Reach:
        return reach_of(self.layout)

    @cached_property
    def _colouring(self) -> Colouring:
        return Colouring(self.layout, self.reach)

    def sparse_hessian(self, point: Array, data: Counts) -> SparseHessian:
        """As `hessian`, for a large model."""
        return SparseHessian(self._colouring, data.bins, data.auxiliary, np.array(point, float))

    def gradient(self, point: Array, data: Counts | None = None) -> Array:
        """That of the NLL."""
        return gradient_at(self.state, *(data or self.observed), np.array(point, float))

    def hessian(self, point: Array, data: Counts | None = None) -> Array:
        """That of the NLL, as a dense matrix."""
        return hessian_products(
            self.state, *(data or self.observed), np.array(point, float), np.eye(len(point))
        )
