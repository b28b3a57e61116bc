"""The factors of a likelihood that describe events or bins: their NLL, Asimov data and toys."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rooflow._root import as_set, label, owned, root
from rooflow._types import Array, RootObject
from rooflow.engines.roostats.guards import Keeper
from rooflow.engines.roostats.quadrature import limits, weighted_nodes
from rooflow.engines.roostats.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.attributes import FIT_RANGE
from rooflow.workspace.datasets.generation import drawn_events
from rooflow.workspace.rows import Events
from rooflow.workspace.structure import ChannelPdf

MAX_TOY_EVENTS = 100_000_000


class Channel(ABC):
    """A pdf of observables. ``size`` is the observed number of events."""

    def __init__(self, keep: Keeper, source: ChannelPdf) -> None:
        pdf, observables = source.pdf, source.observables
        self.source, self.pdf, self.observables = source, pdf, observables
        self.extended = bool(pdf.canBeExtended())
        self.ranged = any(not o.isCategory() and o.hasRange(FIT_RANGE) for o in observables)
        self.conditional: list[RootObject] = []
        self.size = 0.0
        self.keep = keep
        self._normalisation = keep(as_set(observables))
        self._fitted = pdf

    def inside(self, columns: Array) -> Any:
        """Which rows are in the fit range."""
        chosen = np.ones(columns.shape[1], bool)
        for observable, column in zip(self.observables, columns, strict=True):
            if self.ranged and not observable.isCategory():
                lower, upper = limits(observable)
                chosen &= (lower <= column) & (column <= upper)
        return chosen

    def dataset(self, events: Events) -> RootObject:
        """The events as `create_nll` and the NLL's ``setData`` take them."""
        return weighted_dataset(self.observables, events.columns, events.weights)

    def create_nll(self, dataset: RootObject) -> RootObject:
        """The NLL without any constraint."""
        options = self._range_options()
        if self.conditional:
            options["ConditionalObservables"] = as_set(self.conditional)
        return self._fitted.createNLL(dataset, Extended=self.extended, Constrain=as_set([]), **options)

    def _range_options(self) -> dict[str, Any]:
        return {"Range": FIT_RANGE} if self.ranged else {}

    def corrections(self) -> list[RootObject]:
        """What must be added to the NLL of `create_nll`."""
        return []

    @cached_property
    def _density(self) -> Vectorised:
        if self.conditional:
            raise ModelError(
                f"the model does not describe its conditional observable {label(self.conditional[0])!r}, so "
                "it gives no Asimov data, toys or errors for weights; multiply it by a pdf for that"
            )
        return Vectorised(self.keep, self._fitted, self.observables)

    def total(self) -> float:
        """The expected number of events over the whole range of the observables, if there is a yield."""
        return self.pdf.expectedEvents(self._normalisation)

    def intensity(self, columns: Array) -> Array:
        """The expected events per unit of the observables, up to a constant."""
        if self.extended:
            return self.total() * self._density(columns)
        return self._density(columns) / (self._shares()[1].sum() if self.ranged else 1.0)

    def impossible(self, events: Events) -> bool:
        """Whether there are events where none are expected at all."""
        return self.extended and bool(events.weights.sum() > 0) and self.total() <= 0

    @abstractmethod
    def _shares(self) -> tuple[Array, Array]:
        """Points in the fit range, and the probability that each stands for."""

    def expected(self) -> Events:
        """Asimov data."""
        if self.extended and self.total() == 0:
            return Events(np.zeros((len(self.observables), 0)), np.zeros(0))
        columns, shares = self._shares()
        weights = shares * (self.total() if self.extended else self.size / shares.sum())
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise self._not_a_distribution()
        return Events(columns, weights)

    def _not_a_distribution(self) -> ModelError:
        return ModelError(
            f"pdf {label(self.pdf)!r} is negative or not finite at the parameter values for which data are "
            "wanted; bound the parameters so that it stays positive"
        )

    @abstractmethod
    def sampler(self) -> Callable[[np.random.Generator], Events]:
        """What draws toys. The parameters must have their present values whenever it is called."""


def weighted_dataset(
    observables: Sequence[RootObject], columns: Sequence[Array] | Array, weights: Array
) -> RootObject:
    """A RooDataSet of columns and weights."""
    arrays = {
        node.GetName(): column.astype(np.int32) if node.isCategory() else column
        for node, column in zip(observables, columns, strict=True)
    }
    arrays["rooflow_weight"] = weights
    return root().RooDataSet.from_numpy(arrays, observables, weight_name="rooflow_weight")


class UnbinnedChannel(Channel):
    """Single events."""

    @cached_property
    def _components(self) -> list[tuple[Vectorised, list[int]]]:
        """Every pdf within, with its observables: data without a signal must still resolve its peak."""
        found = []
        for node in owned(self.pdf.getComponents()):
            if isinstance(node, root().RooAddPdf):
                for part in node.pdfList():
                    axes = [i for i, observable in enumerate(self.observables) if part.dependsOn(observable)]
                    if axes:
                        found.append((Vectorised(self.keep, part, [self.observables[i] for i in axes]), axes))
        return found

    def _shares(self) -> tuple[Array, Array]:
        densities = [(self._density, list(range(len(self.observables)))), *self._components]
        columns, volumes = weighted_nodes(self.pdf, self.observables, densities)
        chosen = self.inside(columns)
        return columns[:, chosen], (self._density(columns) * volumes)[chosen]

    def sampler(self) -> Callable[[np.random.Generator], Events]:
        accepted = self._shares()[1].sum() if self.ranged or self.conditional else 1.0
        mean = self.total() * accepted if self.extended else self.size
        if not (0 <= mean <= MAX_TOY_EVENTS * accepted):
            raise self._not_a_distribution()

        def draw(rng: np.random.Generator) -> Events:
            count = rng.poisson(mean) if self.extended else round(mean)
            columns = np.zeros((len(self.observables), 0))
            while (missing := count - columns.shape[1]) > 0:
                drawn = self._generated(int(np.ceil(missing / accepted)))
                columns = np.hstack([columns, drawn[:, self.inside(drawn)]])
            return Events(columns[:, :count], np.ones(count))

        return draw

    def _generated(self, count: int) -> Array:
        if not (dataset := drawn_events(self.pdf, self._normalisation, count)):
            raise self._not_a_distribution()
        arrays = {str(name): values for name, values in dataset.to_numpy().items()}
        return np.array([arrays[observable.GetName()] for observable in self.observables], float)
