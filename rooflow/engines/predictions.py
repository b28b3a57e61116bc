"""What an engine says that a model predicts, and what it knows before any fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rooflow._types import Array
from rooflow.results.covariance import Covariance, Places
from rooflow.results.yields import Region

DEFAULT_BINS = 40


class Priors(NamedTuple):
    """The constrained floating parameters, where their constraints peak, and the inverse Hessian there."""

    names: list[str]
    centres: Array
    covariance: Covariance

    def by_name(self) -> dict[str, tuple[float, float]]:
        """The centre and the width of each."""
        pairs = zip(self.centres.tolist(), np.sqrt(self.covariance.variances).tolist(), strict=True)
        return dict(zip(self.names, pairs, strict=True))


class Predictor(NamedTuple):
    """The channels in bins. ``rows`` gives the `Region.rows` of all regions for each row of points."""

    regions: list[Region]
    rows: Callable[[Array], Array]
    apart: Callable[[Places], Iterator[tuple[Places, Places]]] | None = None
    """Sorts some parameters into sets whose members change different rows, so that they can move together.

    With each set comes, for every row, which of its members can change that.
    """


class Curves(NamedTuple):
    """Events per unit of an observable at the points ``x``, and the events in each bin.

    The curves go on through a gap of the fit range. A bin counts its fitted part, or if it has none, all.
    """

    x: Array
    total: Array
    expected: Array
    components: dict[str, Array]
    expected_components: dict[str, Array]
    varied: Callable[[Array], tuple[Array, Array]]
    """Gives `for_ratios` and ``expected`` at a point nearby."""
    chances: Array | None = None
    """Along a conditional observable, the probability of the slice at ``x``. Its ``total`` has steps."""

    @property
    def for_ratios(self) -> Array:
        """The smoothest curve that is in proportion to those of other slices."""
        return self.total if self.chances is None else self.chances


class Axis(NamedTuple):
    """An observable. ``intervals`` are the rows of its fit range, and ``window`` is blind."""

    name: str
    title: str
    unit: str
    intervals: Array
    window: tuple[float, float] | None

    @property
    def ends(self) -> Array:
        """Those of the intervals and of the window, rising."""
        return np.union1d(self.intervals, self.window or ())

    def fitted_widths(self, edges: Array) -> Array:
        """How much of each bin is in the fit range."""
        widths = sum(np.diff(np.clip(edges, low, high)) for low, high in self.intervals)
        return np.where(widths > 1e-6 * np.diff(edges), widths, 0.0)


class Distribution(Protocol):
    """One observable of a channel, summed over the others within their fit ranges."""

    axis: Axis
    channel: dict[str, str]
    """The category of a simultaneous pdf with the channel's state, or nothing."""
    categories: dict[str, list[str]]
    """The states of the categories that are ordinary observables."""
    edges: Array | None
    """Those of the data, if they are in bins."""
    values: Array
    weights: Array
    variances: Array | None
    """Of the ``weights`` of the data at the ``values``, if they are no counts."""

    def sliced(self, states: Mapping[str, str], /) -> Distribution:
        """The part in one state of each of some `categories`."""

    def component_names(self, point: Array) -> list[str]:
        """The terms of the pdf's sums, at any depth."""

    def curves(self, point: Array, edges: Array, components: Sequence[str] | None = None) -> Curves:
        """With those of the ``components`` that it has; by default the terms of the outermost sum."""
