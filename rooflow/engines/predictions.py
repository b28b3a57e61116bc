"""What an engine says that a model predicts, and what it knows before any fit."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from rooflow._types import Array
from rooflow.results.yields import Region

DEFAULT_BINS = 40


class Priors(NamedTuple):
    """The constrained floating parameters, where their constraints peak, and the inverse Hessian there."""

    names: list[str]
    centres: Array
    covariance: Array

    def by_name(self) -> dict[str, tuple[float, float]]:
        """The centre and the width of each."""
        pairs = zip(self.centres.tolist(), np.sqrt(np.diag(self.covariance)).tolist(), strict=True)
        return dict(zip(self.names, pairs, strict=True))


class Predictor(NamedTuple):
    """The channels in bins. ``rows`` gives the `Region.rows` of all regions for each row of points."""

    regions: list[Region]
    rows: Callable[[Array], Array]


class Curves(NamedTuple):
    """Events per unit of an observable at the points ``x``, and the events in each bin."""

    x: Array
    total: Array
    components: dict[str, Array]
    expected: Array


class Distribution(Protocol):
    """One observable of a channel within its fit range, summed over the others."""

    state: str | None
    observable: str
    unit: str
    limits: tuple[float, float]
    edges: Array | None
    """Those of the data, if they are in bins."""
    entries: int

    def counted(self, edges: Array) -> tuple[Array, Array | None]:
        """The data in bins, and their variances if they are weighted."""

    def curves(self, point: Array, edges: Array) -> Curves: ...
