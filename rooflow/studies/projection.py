"""A fit as numbers for a figure: the data in bins, the curve, its components and the pulls."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from rooflow import _arguments as check
from rooflow._root import label, root
from rooflow._types import Array, RootObject
from rooflow.engines.residuals import poisson_deviances
from rooflow.engines.roostats import RooStatsEngine
from rooflow.engines.roostats.binned import BinnedChannel
from rooflow.engines.roostats.channels import Channel, Events, term_fractions
from rooflow.engines.roostats.guards import Keeper, as_set, session
from rooflow.engines.roostats.quadrature import limits, weighted_nodes
from rooflow.engines.roostats.vectorised import Vectorised
from rooflow.errors import ModelError, unknown
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.results.projection import Panel, Projection
from rooflow.studies.given_fits import check_fit
from rooflow.studies.goodness import engine_without_blind, open_channels
from rooflow.studies.postfit import fit_of_open_channels, postfit_state

MAX_BINS = 10_000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)

Density: TypeAlias = Callable[[Array], Array]


class NoDistribution(ModelError):
    """The model has nothing to project."""


def projection(
    model: Model, observable: str | None = None, *, bins: Any = None, fit: Fit | None = None
) -> Projection:
    """Compare a parametric model with its data in the fit range, summed over the other observables.

    Parameters
    ----------
    model
        A model with data. Its blind channels are left out.
    observable
        By default each in turn.
    bins
        For single events: a number, edges, or either for each observable by name. The default
        follows the number of events. Binned data keep their bins.
    fit
        A fit of this model or of some of its channels, used as `yields` does. By default one is made.

    Returns
    -------
    Projection
        A panel for each category and observable.
    """
    if observable is not None:
        check.name("observable", observable)
    if fit is not None:
        check.instance("fit", fit, Fit, "what rooflow.fit returned, or leave it out")
    engine, notes = engine_without_blind(model, "roostats")
    assert isinstance(engine, RooStatsEngine)
    likelihood = engine.likelihood
    wanted = [
        (channel, events, axis)
        for channel, events in zip(likelihood.structure.channels, engine.observed.events, strict=True)
        for axis, node in enumerate(channel.observables)
        if not node.isCategory() and node.hasMin() and node.hasMax()
    ]
    if not wanted:
        raise NoDistribution(
            "the model has only single counts or readings, so there is no distribution to show"
        )
    names = dict.fromkeys(label(channel.observables[axis]) for channel, _, axis in wanted)
    for name in (observable, *(bins if isinstance(bins, Mapping) else ())):
        if name is not None and name not in names:
            raise unknown("observable", name, names)
    if observable is not None and isinstance(bins, Mapping) and bins.keys() - {observable}:
        raise ModelError(
            f"bins names other observables than {observable!r}, which alone is shown; remove them"
        )
    notes += check_fit(model, engine.parameters, fit) if fit else ()
    fit = fit or fit_of_open_channels(model, "roostats")
    assert fit
    after = postfit_state(open_channels(model), engine.parameters, fit)
    with session():
        likelihood.variables.set(after.point)
        panels = tuple(
            _panel(likelihood.keep, channel, events, axis, bins)
            for channel, events, axis in wanted
            if observable in (None, label(channel.observables[axis]))
        )
    notes = tuple(dict.fromkeys((*notes, *after.notes)))
    return Projection(panels=panels, fit=fit, method=fit.method, engine=fit.engine, notes=notes)


def _panel(keep: Keeper, channel: Channel, events: Events, axis: int, bins: Any) -> Panel:
    node = channel.observables[axis]
    if channel.conditional:
        raise ModelError(
            f"the model does not describe {label(channel.conditional[0])!r}, so it cannot be summed over "
            "it; multiply the model by a pdf for that observable"
        )
    edges = _edges(channel, events, axis, bins.get(label(node)) if isinstance(bins, Mapping) else bins)

    def binned(column: Array, weights: Array) -> Array:
        return np.histogram(column, edges, weights=weights)[0]

    if isinstance(channel, BinnedChannel) and channel.flat:
        expected = binned(channel.centres[axis], channel.expected().weights)
        x, curve = np.repeat(edges, 2)[1:-1], np.repeat(expected / np.diff(edges), 2)
        components: dict[str, Array] = {}
    else:
        x, widths, curve, components = _curves(keep, channel, axis, edges)
        expected = binned(x, curve * widths)
    observed = binned(events.columns[axis], events.weights)
    variances = None if events.variances is None else binned(events.columns[axis], events.variances)
    pulls = _pulls(observed, expected, variances)
    return Panel(
        channel.state, label(node), str(node.getUnit()), edges, observed, variances, expected, pulls,
        x, curve, components,
    )  # fmt: skip


def _edges(channel: Channel, events: Events, axis: int, bins: Any) -> Array:
    name, (low, high) = label(channel.observables[axis]), limits(channel.observables[axis])
    if isinstance(channel, BinnedChannel):
        if bins is not None:
            raise ModelError(f"the data are in bins of {name!r} already; leave out bins")
        edges, centres = channel.edges[axis], channel.centres[axis]
        return edges[np.searchsorted(edges, centres.min()) - 1 : np.searchsorted(edges, centres.max()) + 1]
    if bins is None:
        bins = _default_bins(high - low, len(events.weights))
    if check.is_number(bins):
        return np.linspace(low, high, check.whole_number("bins", bins, 1, MAX_BINS) + 1)
    try:
        edges = np.array(bins, float)
    except (TypeError, ValueError):
        edges = np.empty(0)
    is_list = edges.ndim == 1 and 2 <= len(edges) <= MAX_BINS + 1
    if not (is_list and np.all(np.diff(edges) > 0) and low <= edges[0] and edges[-1] <= high):
        raise ModelError(
            f"the bins of {name!r} are {str(bins)[:60]}; give a number up to {MAX_BINS}, or rising edges "
            f"within [{low:g}, {high:g}]"
        )
    return edges


def _default_bins(span: float, events: int) -> int:
    """More bins for more events, of a round width if one divides the span."""
    wanted = int(np.clip(1.5 * np.sqrt(events), 10, 100))
    counts = span / (10 ** np.floor(np.log10(span / wanted)) * np.array([1, 2, 2.5, 5, 10]))
    whole = [
        round(count) for count in counts if abs(count - round(count)) < 1e-6 and 0.5 < count / wanted < 2
    ]
    return min(whole, key=lambda count: abs(np.log(count / wanted)), default=wanted)


def _curves(
    keep: Keeper, channel: Channel, axis: int, edges: Array
) -> tuple[Array, Array, Array, dict[str, Array]]:
    """Points that resolve every peak, the width that each stands for, and the events per unit there."""
    observables = channel.observables
    whole = Vectorised(keep, channel.pdf, observables)
    parts = [(name, share, Vectorised(keep, pdf, observables)) for name, share, pdf in _parts(channel)]
    every_axis = list(range(len(observables)))
    columns, volumes = weighted_nodes(
        channel.pdf, observables, [(density, every_axis) for density in (whole, *(p[2] for p in parts))]
    )
    inside = channel.inside(columns)
    columns, volumes = columns[:, inside], volumes[inside]
    events = channel.total() if channel.extended else channel.size / (whole(columns) @ volumes)

    # The other axes keep their rule. This one gets panels that end on the bins' edges.
    own = np.unique(columns[axis])
    across = columns[axis] == own[0]
    low, high = limits(observables[axis])
    rest = volumes[across] / volumes[across].sum() * volumes.sum() / (high - low)
    panels = np.union1d(edges, np.clip(own[::4], edges[0], edges[-1]))
    half = np.diff(panels)[:, None] / 2
    x, widths = (panels[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
    points = np.tile(columns[:, across], len(x))
    points[axis] = np.repeat(x, len(rest))

    def summed(density: Density) -> Array:
        return events * density(points).reshape(len(x), -1) @ rest

    curve = summed(whole)
    components = {name: share * summed(density) for name, share, density in parts}
    # Fractions can be defined in another range than the observables', and then they are not the shares.
    adds_up = np.allclose(sum(components.values()), curve, rtol=1e-4, atol=1e-9 * curve.max())
    return x, widths, curve, components if adds_up else {}


def _parts(channel: Channel) -> list[tuple[str, float, RootObject]]:
    """The name, share and pdf of each term, if the pdf is a sum."""
    pdf = channel.pdf
    if isinstance(pdf, root().RooExtendPdf):
        pdf = next(node for node in pdf.servers() if isinstance(node, root().RooAbsPdf))
    if not isinstance(pdf, root().RooAddPdf):
        return []
    terms = list(pdf.pdfList())
    if not all(term.dependsOn(node) for term in terms for node in channel.observables):
        return []
    shares = term_fractions(pdf, as_set(channel.observables))
    return [(label(term), share, term) for term, share in zip(terms, shares, strict=True)]


def _pulls(observed: Array, expected: Array, variances: Array | None) -> Array:
    """Signed roots of the deviance, which stay near normal at low counts. Weights scale the counts."""
    scale: Any = 1.0
    if variances is not None:
        overall = variances.sum() / (np.abs(observed).sum() or 1.0)
        scale = np.divide(variances, observed, out=np.full(len(observed), overall), where=observed > 0)
    pulls = np.sign(observed - expected) * np.sqrt(poisson_deviances(observed, expected) / scale)
    if variances is not None:  # negative weights can leave a sum that is no count
        np.divide(observed - expected, np.sqrt(variances), out=pulls, where=(observed <= 0) & (variances > 0))
    return pulls
