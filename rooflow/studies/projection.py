"""A fit as numbers for a figure: the data in bins, the curve, its components and the pulls."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.predictions import Distribution
from rooflow.engines.residuals import poisson_deviances
from rooflow.engines.selection import engine_on_densities
from rooflow.errors import ModelError, unknown
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.results.projection import Panel, Projection
from rooflow.studies.given_fits import check_fit
from rooflow.studies.goodness import without_blind
from rooflow.studies.postfit import fit_of_open_channels, postfit_state

MAX_BINS = 10_000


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
    seen, left_out = without_blind(model)
    engine, notes = engine_on_densities(seen), (*seen.notes, *left_out)
    if not (wanted := engine.distributions()):
        raise NoDistribution(
            "the model has only single counts or readings, so there is no distribution to show"
        )
    names = dict.fromkeys(each.observable for each in wanted)
    for name in (observable, *(bins if isinstance(bins, Mapping) else ())):
        if name is not None and name not in names:
            raise unknown("observable", name, names)
    if observable is not None and isinstance(bins, Mapping) and bins.keys() - {observable}:
        raise ModelError(
            f"bins names other observables than {observable!r}, which alone is shown; remove them"
        )
    notes += check_fit(model, engine.parameters, fit) if fit else ()
    fit = fit or fit_of_open_channels(model, "auto")
    assert fit
    after = postfit_state(seen, engine, fit)
    panels = tuple(
        _panel(each, after.point, bins) for each in wanted if observable in (None, each.observable)
    )
    notes = tuple(dict.fromkeys((*notes, *after.notes)))
    return Projection(panels=panels, fit=fit, method=fit.method, engine=fit.engine, notes=notes)


def _panel(along: Distribution, point: Array, bins: Any) -> Panel:
    edges = _edges(along, bins.get(along.observable) if isinstance(bins, Mapping) else bins)
    x, curve, components, expected = along.curves(point, edges)
    observed, variances = along.counted(edges)
    pulls = _pulls(observed, expected, variances)
    return Panel(
        along.state, along.observable, along.unit, edges, observed, variances, expected, pulls,
        x, curve, components,
    )  # fmt: skip


def _edges(along: Distribution, bins: Any) -> Array:
    name, (low, high) = along.observable, along.limits
    if along.edges is not None:
        if bins is not None:
            raise ModelError(f"the data are in bins of {name!r} already; leave out bins")
        return along.edges
    if bins is None:
        bins = _default_bins(high - low, along.entries)
    if check.is_number(bins):
        return np.linspace(low, high, check.whole_number("bins", bins, 1, MAX_BINS) + 1)
    try:
        edges = np.array(bins, float)
    except TypeError, ValueError:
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
