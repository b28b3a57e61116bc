"""The factors of a likelihood that describe events or bins: their NLL, Asimov data and toys."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import Array, RootObject
from rooflow.converters.data import set_bin_edges
from rooflow.engines.roostats.guards import Keeper, as_set
from rooflow.engines.roostats.quadrature import grid, limits, weighted_nodes
from rooflow.engines.roostats.terms import POISSON_DEVIANCE
from rooflow.engines.roostats.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.datasets import FIT_RANGE

BIN_INTEGRAL_PRECISION = 1e-9
MAX_TOY_EVENTS = 100_000_000


class Events(NamedTuple):
    """Events or bins. ``columns`` has a row for each observable; only weighted data have ``variances``."""

    columns: Array
    weights: Array
    variances: Array | None = None


class Channel(ABC):
    """A pdf of observables. ``state`` is its category; ``size`` is the observed number of events."""

    def __init__(
        self, keep: Keeper, state: str | None, pdf: RootObject, observables: Sequence[RootObject]
    ) -> None:
        self.state, self.pdf, self.observables = state, pdf, list(observables)
        self.extended = bool(pdf.canBeExtended())
        self.ranged = any(not o.isCategory() and o.hasRange(FIT_RANGE) for o in observables)
        self.conditional: list[RootObject] = []
        self.size = 0.0
        self._keep = keep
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
        return _dataset(self.observables, events.columns, events.weights)

    def create_nll(self, dataset: RootObject) -> RootObject:
        """The NLL without any constraint."""
        options = {"Range": FIT_RANGE} if self.ranged else {}
        if self.conditional:
            options["ConditionalObservables"] = as_set(self.conditional)
        return self._fitted.createNLL(dataset, Extended=self.extended, Constrain=as_set([]), **options)

    @cached_property
    def _density(self) -> Vectorised:
        if self.conditional:
            raise ModelError(
                f"the model does not describe its conditional observable {label(self.conditional[0])!r}, so "
                "it gives no Asimov data, toys or errors for weights; multiply it by a pdf for that"
            )
        return Vectorised(self._keep, self._fitted, self.observables)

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
        return self.extended and events.weights.sum() > 0 and self.total() <= 0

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


def _dataset(observables: Sequence[RootObject], columns: Sequence[Array] | Array, weights: Array) -> RootObject:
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
                        found.append((Vectorised(self._keep, part, [self.observables[i] for i in axes]), axes))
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
        dataset = owned(self.pdf.generate(self._normalisation, NumEvents=count, AutoBinned=False))
        if not dataset or not dataset.numEntries():
            raise self._not_a_distribution()
        arrays = {str(name): values for name, values in dataset.to_numpy().items()}
        return np.array([arrays[observable.GetName()] for observable in self.observables], float)


class BinnedChannel(Channel):
    """Counts in bins with the given edges. Unless the pdf is ``flat`` in each, it is integrated over them."""

    def __init__(
        self,
        keep: Keeper,
        state: str | None,
        pdf: RootObject,
        observables: Sequence[RootObject],
        edges: list[Array],
        *,
        flat: bool,
    ) -> None:
        super().__init__(keep, state, pdf, observables)
        self.edges, self.flat = edges, flat
        centres, volumes = grid([((e[1:] + e[:-1]) / 2, np.diff(e)) for e in edges])
        self._chosen = self.inside(centres)
        self.centres, self._volumes = centres[:, self._chosen], volumes[self._chosen]
        for observable, own in zip(observables, edges, strict=True):
            ends = limits(observable) if self.ranged else ()
            if any(np.abs(own - end).min() > 1e-6 * np.diff(own).min() for end in ends):
                raise ModelError(f"the fit range of {label(observable)!r} cuts a bin; move it to bin edges")
        if not flat:
            if len(observables) > 1:
                raise ModelError(
                    f"pdf {label(pdf)!r} can be integrated over bins of one observable only; fit the events"
                )
            # The integrator reads the bins when it runs, and other channels may bin the variable otherwise.
            set_bin_edges(observables[0], edges[0])
            self._fitted = keep.node("RooBinSamplingPdf", "bins", observables[0], pdf, BIN_INTEGRAL_PRECISION)

    def counted(self, events: Events) -> Events:
        """The events in this channel's bins, all of them listed."""

        def contents(weights: Array) -> Array:
            return np.histogramdd(events.columns.T, self.edges, weights=weights)[0].ravel()[self._chosen]

        variances = None if events.variances is None else contents(events.variances)
        return Events(self.centres, contents(events.weights), variances)

    def _shares(self) -> tuple[Array, Array]:
        return self.centres, self._density(self.centres) * self._volumes

    def means(self) -> Array:
        """The expected count in each bin."""
        shares = self._shares()[1]
        return shares * (self.total() if self.extended else self.size / shares.sum())

    def impossible(self, events: Events) -> bool:
        return super().impossible(events) or (self.flat and bool(np.any(events.weights[self.means() <= 0] > 0)))

    def sampler(self) -> Callable[[np.random.Generator], Events]:
        columns, means, _ = self.expected()
        if self.extended:
            return lambda rng: Events(columns, rng.poisson(means).astype(float))
        return lambda rng: Events(columns, rng.multinomial(round(self.size), means / means.sum()).astype(float))


class TemplateChannel(BinnedChannel):
    """A RooRealSumPdf of histograms, as HistFactory makes.

    RooFit's binned NLL leaves out a bin that has events and no yield, and loses digits at large counts.
    So each bin is here one event of weight w and probability exp(-deviance / w), with w large enough.
    """

    _LEAST_WEIGHT = 1e5

    def __init__(
        self, keep: Keeper, state: str | None, pdf: RootObject, observables: Sequence[RootObject], edges: list[Array]
    ) -> None:
        super().__init__(keep, state, pdf, observables, edges, flat=True)
        pairs = zip(pdf.coefList(), pdf.funcList(), strict=True)
        self._sum = keep.node("RooAddition", "sum", [keep.node("RooProduct", "term", list(p)) for p in pairs])
        self._extra = [keep.node("RooRealVar", name, -np.inf, np.inf) for name in ("count", "volume", "scale")]
        count, volume, scale = self._extra
        mean = keep.node("RooProduct", "mean", [self._sum, volume])
        chance = keep.node("RooFormulaVar", "chance", f"exp(-({POISSON_DEVIANCE})/@2)", [count, mean, scale])
        self._chance = keep.node("RooWrapperPdf", "bins", chance, True)

    def dataset(self, events: Events) -> RootObject:
        scales = np.maximum(events.weights, self._LEAST_WEIGHT)
        columns = [*events.columns, events.weights, self._volumes, scales]
        return _dataset([*self.observables, *self._extra], columns, scales)

    def create_nll(self, dataset: RootObject) -> RootObject:
        return self._chance.createNLL(dataset, Extended=False)

    @cached_property
    def _height(self) -> Vectorised:
        return Vectorised(self._keep, self._sum, self.observables)

    def intensity(self, columns: Array) -> Array:
        return self._height(columns)

    def means(self) -> Array:
        return self._height(self.centres) * self._volumes

    def impossible(self, events: Events) -> bool:
        return bool(np.any(events.weights[self.means() <= 0] > 0))

    def expected(self) -> Events:
        means = np.maximum(self.means(), 0.0)
        if not np.isfinite(means).all():
            raise self._not_a_distribution()
        return Events(self.centres, means)
