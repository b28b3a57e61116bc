"""The yields of a workspace: the terms of each channel's sum, in bins."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rooflow._root import label, owned
from rooflow._types import Array
from rooflow.engines.densities.binned_channels import TemplateChannel
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.components import distinct_labels
from rooflow.engines.densities.factors import Reading
from rooflow.engines.densities.guards import session
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.marginals import Marginal, adds_up, real_axes
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.engines.predictions import Predictor
from rooflow.errors import ModelError
from rooflow.results.yields import Region
from rooflow.workspace.attributes import ROLE
from rooflow.workspace.constraint_forms import summands
from rooflow.workspace.rows import Events


class _Part(NamedTuple):
    region: Region
    rows: Callable[[], Array]


def predictor(likelihood: Likelihood, stored: Array, bins: int) -> Predictor:
    """Pdfs of several observables are projected on the first. Templates list all their bins."""
    factors, data = likelihood.factors, likelihood.factors.observed
    with session():
        likelihood.variables.set(stored)
        parts = [
            _count(reading, data.measured[index] if data else None)
            for index, reading in enumerate(factors.readings)
            if reading.term.kind == "poisson"
        ]
        for index, channel in enumerate(factors.channels):
            events = data.events[index] if data and not channel.source.is_blind else None
            parts.append(
                _template(channel, events)
                if isinstance(channel, TemplateChannel)
                else _shape(channel, events, bins)
            )

    def rows(points: Array) -> Array:
        table = np.empty((len(points), sum(part.region.rows for part in parts)))
        with session():
            for row, point in zip(table, points, strict=True):
                likelihood.variables.set(point)
                row[:] = np.concatenate([[], *(part.rows().ravel() for part in parts)])
        return table

    return Predictor([part.region for part in parts], rows)


def _count(reading: Reading, count: float | None) -> _Part:
    mean = reading.term.mean
    terms = [node for node in owned(mean.getComponents()) if node.getStringAttribute(ROLE) == "sample"]
    terms = terms or summands(mean)
    observed = None if count is None or reading.source.is_blind else np.array([count], float)
    region = Region(label(reading.term.pdf), distinct_labels(terms), 1, observed)
    return _Part(region, lambda: np.array([node.getVal() for node in (*terms, mean)]))


def _template(channel: TemplateChannel, events: Events | None) -> _Part:
    keep, pairs = channel.keep, zip(channel.pdf.funcList(), channel.pdf.coefList(), strict=True)
    terms = [list(pair) for pair in pairs if pair[0].getStringAttribute(ROLE) in (None, "", "sample")]
    heights = [
        Vectorised(keep, keep.node("RooProduct", "sample", pair), channel.observables) for pair in terms
    ]
    region = Region(
        channel.source.name,
        distinct_labels([function for function, _ in terms]),
        len(channel.volumes),
        None if events is None else events.weights,
        channel.fitted_edges(0) if len(channel.edges) == 1 else None,
        variances=None if events is None else events.variances,
    )
    return _Part(
        region, lambda: np.array([*(h(channel.centres) * channel.volumes for h in heights), channel.means()])
    )


def _shape(channel: Channel, events: Events | None, bins: int) -> _Part:
    axes = real_axes(channel)
    if not axes or len(axes) < sum(not node.isCategory() for node in channel.described):
        raise ModelError(
            f"pdf {label(channel.pdf)!r} cannot be put into bins; that needs real observables with ranges"
        )
    marginal = Marginal(channel, events, axes[0])
    edges = np.linspace(*marginal.limits, bins + 1) if marginal.edges is None else marginal.edges
    has_terms = marginal.terms and adds_up(marginal.table(edges)[2])
    observed, variances = (None, None) if events is None else marginal.counted(edges)
    region = Region(
        name=channel.source.name,
        samples=distinct_labels(marginal.terms if has_terms else [channel.pdf]),
        bins=len(edges) - 1,
        observed=observed,
        variances=variances,
        edges=edges,
        observable=marginal.observable,
        is_unbinned=marginal.edges is None,
    )
    return _Part(region, lambda: marginal.table(edges)[2][slice(None) if has_terms else [-1, -1]])
