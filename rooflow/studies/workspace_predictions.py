"""The yields of a workspace that has no binned spec: the terms of each channel's sum, in bins."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import Array, RootObject
from rooflow.converters.data import states
from rooflow.engines.roostats.binned import BinnedChannel, TemplateChannel
from rooflow.engines.roostats.channels import Channel, Events, term_fractions
from rooflow.engines.roostats.guards import as_set, session
from rooflow.engines.roostats.likelihood import Likelihood
from rooflow.engines.roostats.quadrature import MAX_POINTS, grid, limits, steps_of
from rooflow.engines.roostats.reading import Reading
from rooflow.engines.roostats.vectorised import Vectorised
from rooflow.errors import ModelError
from rooflow.results.yields import Region
from rooflow.workspace.root_model import BLIND, CHANNEL_POSITION, ROLE, RootModel

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


class _Part(NamedTuple):
    region: Region
    rows: Callable[[], Array]


class WorkspacePredictor:
    """Pdfs of several observables are projected on the first. Templates list all their bins."""

    def __init__(self, model: RootModel, bins: int) -> None:
        with session():
            self._likelihood = Likelihood(model)
            self._keep, structure = self._likelihood.keep, self._likelihood.structure
            data = structure.observed
            self._parts = [
                self._count(reading, data and data.measured[index])
                for index, reading in enumerate(structure.readings)
                if reading.term.kind == "poisson"
            ]
            for index, channel in enumerate(structure.channels):
                events = data.events[index] if data and not channel.pdf.getAttribute(BLIND) else None
                if isinstance(channel, TemplateChannel):
                    self._parts.append(self._template(channel, events))
                else:
                    self._parts.append(self._shape(channel, events, bins))
        self.parameters = self._likelihood.parameters
        self.regions = [part.region for part in self._parts]

    def __call__(self, points: Array) -> Array:
        rows = np.empty((len(points), sum(region.rows for region in self.regions)))
        with session():
            for row, point in zip(rows, points, strict=True):
                self._likelihood.variables.set(point)
                row[:] = np.concatenate([[], *(part.rows().ravel() for part in self._parts)])
        return rows

    def _count(self, reading: Reading, count: float | None) -> _Part:
        pdf, mean = reading.term.pdf, reading.term.form.centre
        terms = [node for node in owned(mean.getComponents()) if node.getStringAttribute(ROLE) == "sample"]
        if not terms:
            terms = list(mean.list()) if isinstance(mean, root().RooAddition) else [mean]
        observed = None if count is None or pdf.getAttribute(BLIND) else np.array([count], float)
        region = Region(label(pdf), _distinct(terms), 1, observed)
        return _Part(region, lambda: np.array([node.getVal() for node in (*terms, mean)]))

    def _template(self, channel: TemplateChannel, events: Events | None) -> _Part:
        pairs = zip(channel.pdf.funcList(), channel.pdf.coefList(), strict=True)
        terms = [pair for pair in pairs if pair[0].getStringAttribute(ROLE) in (None, "", "sample")]
        heights = [
            Vectorised(self._keep, self._keep.node("RooProduct", "sample", list(pair)), channel.observables)
            for pair in terms
        ]
        centres, volumes = grid([((e[1:] + e[:-1]) / 2, np.diff(e)) for e in channel.edges])
        sizes = volumes[channel.inside(centres)]
        region = Region(
            _name(channel),
            _distinct([function for function, _ in terms]),
            len(sizes),
            None if events is None else events.weights,
            _fitted_edges(channel) if len(channel.edges) == 1 else None,
            variances=None if events is None else events.variances,
        )
        return _Part(
            region, lambda: np.array([*(h(channel.centres) * sizes for h in heights), channel.means()])
        )

    def _shape(self, channel: Channel, events: Events | None, bins: int) -> _Part:
        pdf, observables = channel.pdf, channel.observables
        real = [i for i, observable in enumerate(observables) if not observable.isCategory()]
        if (
            channel.conditional
            or not real
            or not all(observables[i].hasMin() and observables[i].hasMax() for i in real)
        ):
            raise ModelError(
                f"pdf {label(pdf)!r} cannot be put into bins; that needs real observables with ranges, "
                "and none that is conditional"
            )
        axis = real[0]
        edges = (
            _fitted_edges(channel)
            if isinstance(channel, BinnedChannel)
            else np.linspace(*limits(observables[axis]), bins + 1)
        )
        terms = list(pdf.pdfList()) if isinstance(pdf, root().RooAddPdf) else [pdf]
        densities = [Vectorised(self._keep, node, observables) for node in (*terms, pdf)]
        shares = _integrator(channel, axis, edges, densities)
        normalisation = self._keep(as_set(observables))

        def rows() -> Array:
            table = shares()
            if len(terms) > 1:
                table[:-1] *= term_fractions(pdf, normalisation)[:, None]
            # Without a yield the pdf describes the observed number of events, or else one event.
            return table * (channel.total() if channel.extended else (channel.size or 1) / table[-1].sum())

        def counted(weights: Array | None) -> Array | None:
            return (
                None
                if events is None or weights is None
                else np.histogram(events.columns[axis], edges, weights=weights)[0]
            )

        region = Region(
            name=_name(channel),
            samples=_distinct(terms),
            bins=len(edges) - 1,
            observed=counted(None if events is None else events.weights),
            variances=counted(None if events is None else events.variances),
            edges=edges,
            observable=label(observables[axis]),
            is_unbinned=not isinstance(channel, BinnedChannel),
        )
        table = rows()
        if np.allclose(table[:-1].sum(axis=0), table[-1], rtol=1e-4, atol=1e-9 * table[-1].max()):
            return _Part(region, rows)
        # The coefficients refer to another range or other observables, so only the sum is known.
        return _Part(replace(region, samples=(label(pdf),)), lambda: rows()[[-1, -1]])


def _name(channel: Channel) -> str:
    return (
        label(channel.pdf)
        if channel.state is None or channel.pdf.getStringAttribute(CHANNEL_POSITION)
        else channel.state
    )


def _distinct(nodes: list[RootObject]) -> tuple[str, ...]:
    names = [label(node) for node in nodes]
    return tuple(name if names.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(names))


def _fitted_edges(channel: BinnedChannel) -> Array:
    edges = channel.edges[0]
    first, last = np.searchsorted(edges, [channel.centres[0].min(), channel.centres[0].max()])
    return edges[first - 1 : last + 1]


def _integrator(
    channel: Channel, axis: int, edges: Array, densities: list[Vectorised]
) -> Callable[[], Array]:
    """What integrates each density over the bins of one axis, on a grid refined until that settles."""

    def rule(index: int, panels: int) -> tuple[Array, Array]:
        observable = channel.observables[index]
        if observable.isCategory():
            return np.array(list(states(observable).values()), float), np.ones(len(states(observable)))
        (low, high), steps = limits(observable), steps_of(channel.pdf, observable)
        cuts = np.concatenate(
            [
                np.linspace(low, high, panels + 1),
                edges if index == axis else [],
                [] if steps is None else steps,
            ]
        )
        cuts = np.unique(np.clip(cuts, low, high))
        half = np.diff(cuts)[:, None] / 2
        return (cuts[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()

    def integrals(columns: Array, weights: Array) -> Callable[[], Array]:
        places = np.searchsorted(edges[1:-1], columns[axis])
        return lambda: np.array(
            [np.bincount(places, d(columns) * weights, len(edges) - 1) for d in densities]
        )

    panels, last = {1: 1024, 2: 16}.get(len(channel.observables), 4), None
    while True:
        rules = [rule(index, panels) for index in range(len(channel.observables))]
        if np.prod([float(len(nodes)) for nodes, _ in rules]) > MAX_POINTS:
            raise ModelError(
                f"pdf {label(channel.pdf)!r} cannot be integrated over bins; narrow its observables' ranges"
            )
        shares = integrals(*grid(rules))
        table = shares()
        if last is not None and np.abs(table - last).max() < 1e-5:
            return shares
        panels, last = 2 * panels, table
