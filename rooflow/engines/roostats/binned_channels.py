"""Channels whose data are counts in bins."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow._variables import nearest_edges, set_bin_edges
from rooflow.engines.roostats.channels import Channel, weighted_dataset
from rooflow.engines.roostats.guards import Keeper
from rooflow.engines.roostats.quadrature import grid, limits
from rooflow.engines.roostats.terms import POISSON_DEVIANCE
from rooflow.engines.roostats.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.workspace.attributes import FIT_RANGE
from rooflow.workspace.rows import Events
from rooflow.workspace.structure import ChannelPdf

BIN_INTEGRAL_PRECISION = 1e-9


class BinnedChannel(Channel):
    """Counts in bins with the given edges. Unless the pdf is ``flat`` in each, it is integrated over them."""

    def __init__(self, keep: Keeper, source: ChannelPdf, edges: list[Array], *, flat: bool) -> None:
        super().__init__(keep, source)
        pdf, observables = source.pdf, source.observables
        self.edges, self.flat = edges, flat
        centres, volumes = grid([((e[1:] + e[:-1]) / 2, np.diff(e)) for e in edges])
        self._chosen = self.inside(centres)
        self.centres, self.volumes = centres[:, self._chosen], volumes[self._chosen]
        for observable, own in zip(observables, edges, strict=True):
            if self.ranged and nearest_edges(np.array(limits(observable)), own)[1].size:
                raise ModelError(f"the fit range of {label(observable)!r} cuts a bin; move it to bin edges")
        if not flat:
            if len(observables) > 1:
                raise ModelError(
                    f"pdf {label(pdf)!r} can be integrated over bins of one observable only; fit the events"
                )
            set_bin_edges(observables[0], edges[0])
            self._fitted = keep.node("RooBinSamplingPdf", "bins", observables[0], pdf, BIN_INTEGRAL_PRECISION)

    def fitted_edges(self, axis: int) -> Array:
        """The edges within the fit range."""
        first, last = np.searchsorted(self.edges[axis], [self.centres[axis].min(), self.centres[axis].max()])
        return self.edges[axis][first - 1 : last + 1]

    def _range_options(self) -> dict[str, Any]:
        return {}  # the pdf of integrated bins ignores the option: see `corrections`

    def corrections(self) -> list[RootObject]:
        if not self.ranged:
            return []
        keep, observables = self.keep, self._normalisation
        share = keep(self.pdf.createIntegral(observables, NormSet=observables, Range=FIT_RANGE))
        if self.extended:
            total = keep.node("RooExtendedBinding", "total", self.pdf, observables)
            return [keep.node("RooFormulaVar", "outside", "@0*(@1-1)", [total, share])]
        return [
            keep.node(
                "RooFormulaVar", "inside", "@0*log(@1)", [keep.node("RooConstVar", "size", self.size), share]
            )
        ]

    def counted(self, events: Events) -> Events:
        """The events in this channel's bins, all of them listed."""

        def contents(weights: Array) -> Array:
            return np.histogramdd(events.columns.T, self.edges, weights=weights)[0].ravel()[self._chosen]

        variances = None if events.variances is None else contents(events.variances)
        return Events(self.centres, contents(events.weights), variances)

    def _shares(self) -> tuple[Array, Array]:
        return self.centres, self._density(self.centres) * self.volumes

    def means(self) -> Array:
        """The expected count in each bin."""
        shares = self._shares()[1]
        return shares * (self.total() if self.extended else self.size / shares.sum())

    def impossible(self, events: Events) -> bool:
        return super().impossible(events) or (
            self.flat and bool(np.any(events.weights[self.means() <= 0] > 0))
        )

    def sampler(self) -> Callable[[np.random.Generator], Events]:
        columns, means, _ = self.expected()
        if self.extended:
            return lambda rng: Events(columns, rng.poisson(means).astype(float))
        return lambda rng: Events(
            columns, rng.multinomial(round(self.size), means / means.sum()).astype(float)
        )


class TemplateChannel(BinnedChannel):
    """A RooRealSumPdf of histograms, as HistFactory makes.

    RooFit's binned NLL leaves out a bin that has events and no yield, and loses digits at large counts.
    So each bin is here one event of weight w and probability exp(-deviance / w), with w large enough.
    """

    _LEAST_WEIGHT = 1e5

    def __init__(self, keep: Keeper, source: ChannelPdf, edges: list[Array]) -> None:
        super().__init__(keep, source, edges, flat=True)
        pairs = zip(self.pdf.coefList(), self.pdf.funcList(), strict=True)
        self._sum = keep.node("RooAddition", "sum", [keep.node("RooProduct", "term", list(p)) for p in pairs])
        self._extra = [
            keep.node("RooRealVar", name, -np.inf, np.inf) for name in ("count", "volume", "scale")
        ]
        count, volume, scale = self._extra
        mean = keep.node("RooProduct", "mean", [self._sum, volume])
        chance = keep.node("RooFormulaVar", "chance", f"exp(-({POISSON_DEVIANCE})/@2)", [count, mean, scale])
        self._chance = keep.node("RooWrapperPdf", "bins", chance, True)

    def dataset(self, events: Events) -> RootObject:
        scales = np.maximum(events.weights, self._LEAST_WEIGHT)
        columns = [*events.columns, events.weights, self.volumes, scales]
        return weighted_dataset([*self.observables, *self._extra], columns, scales)

    def create_nll(self, dataset: RootObject) -> RootObject:
        return self._chance.createNLL(dataset, Extended=False)

    def corrections(self) -> list[RootObject]:
        return []

    @cached_property
    def _height(self) -> Vectorised:
        return Vectorised(self.keep, self._sum, self.observables)

    def intensity(self, columns: Array) -> Array:
        return self._height(columns)

    def means(self) -> Array:
        return self._height(self.centres) * self.volumes

    def impossible(self, events: Events) -> bool:
        return bool(np.any(events.weights[self.means() <= 0] > 0))

    def expected(self) -> Events:
        means = np.maximum(self.means(), 0.0)
        if not np.isfinite(means).all():
            raise self._not_a_distribution()
        return Events(self.centres, means)
