"""A fit as numbers for a figure: the data in bins, the curve with its error, components and pulls."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.predictions import Curves, Distribution
from rooflow.engines.protocol import Engine
from rooflow.engines.residuals import poisson_deviances
from rooflow.engines.selection import engine_on_densities
from rooflow.errors import ModelError, first_few, unknown
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.results.panel import Panel
from rooflow.results.projection import Projection
from rooflow.studies.binning import default_edges, given_edges
from rooflow.studies.given_fits import check_fit
from rooflow.studies.goodness import without_blind
from rooflow.studies.postfit import Postfit, fit_of_open_channels, postfit_state
from rooflow.studies.propagation import propagated

type Group = dict[str | None, list[Distribution]]
"""Panels that share their bins: by the name of each, the distributions that it adds up."""


class NoDistribution(ModelError):
    """The model has nothing to project."""


def projection(
    model: Model,
    observable: str | None = None,
    *,
    bins: Any = None,
    fit: Fit | None = None,
    slices: bool | str | Iterable[str] = True,
    components: str | Iterable[str] | None = None,
) -> Projection:
    """Compare a parametric model with its data along each observable, summed over the others.

    Parameters
    ----------
    model
        A model with data. Its blind channels are left out. In a blind window, and in any gap of the fit
        range, the curve goes on and there are no data.
    observable
        The name of the observable to project on; by default each in turn.
    bins
        For single events: a number, edges, or either for each observable by name. The default has a round
        width that follows the number of events and resolves a peak. Binned data keep their bins.
    fit
        A fit of this model or of some of its channels, used as `yields` does. By default one is made.
    slices
        The name of a category, or several, gives a panel for each state, summed over all other categories.
        True gives one for each channel of a simultaneous pdf, and False the sum of everything.
    components
        Names of terms of sums at any depth, or of the function that a RooMultiPdf has chosen.
        By default the terms of the outermost sum.

    Returns
    -------
    Projection
        A panel for each slice and observable. Errors are propagated linearly from the fit's covariance.

    Examples
    --------
    >>> import numpy as np, rooflow as rf
    >>> model = rf.parametric("Gaussian::peak(x[-4,4], mean[0,-1,1], 1)", data=np.linspace(-1.5, 1.5, 40))
    >>> panel = projection(model, bins=2).panels[0]
    >>> panel.observed.tolist(), panel.expected.round(1).tolist()
    ([20.0, 20.0], [20.0, 20.0])
    """
    if observable is not None:
        check.name("observable", observable)
    if fit is not None:
        check.instance("fit", fit, Fit, "what rooflow.fit returned, or leave it out")
    by = None if slices is True else () if slices is False else check.names("slices", slices)
    named = None if components is None else check.names("components", components)
    seen, left_out = without_blind(model)
    engine, notes = engine_on_densities(seen), (*seen.notes, *left_out)
    wanted = _along(engine.distributions(), observable, bins)
    if by is None:
        groups: list[Group] = [{next(iter(each.channel.values()), None): [each]} for each in wanted]
    else:
        groups = _sliced(wanted, tuple(dict.fromkeys(by)))
    notes += check_fit(model, engine, fit) if fit else ()
    fit = fit or fit_of_open_channels(model, "auto")
    assert fit
    after = postfit_state(seen, engine, fit)
    known = [name for each in wanted for name in each.component_names(after.point)] if named else []
    for name in named or ():
        check.choice("component", name, dict.fromkeys(known))
    panels = tuple(panel for group in groups for panel in _panels(engine, after, group, bins, named))
    notes = tuple(dict.fromkeys((*notes, *after.notes, *_remarks(panels, named or ()))))
    return Projection(panels=panels, fit=fit, method=fit.method, engine=fit.engine, notes=notes)


def _along(found: list[Distribution], observable: str | None, bins: Any) -> list[Distribution]:
    if not found:
        raise NoDistribution(
            "the model has only single counts or readings, so there is no distribution to show"
        )
    names = dict.fromkeys(each.axis.name for each in found)
    for name in (observable, *(bins if isinstance(bins, Mapping) else ())):
        if name is not None and name not in names:
            raise unknown("observable", name, names)
    if observable is not None and isinstance(bins, Mapping) and bins.keys() - {observable}:
        raise ModelError(
            f"bins names other observables than {observable!r}, which alone is shown; remove them"
        )
    return [each for each in found if observable in (None, each.axis.name)]


def _sliced(wanted: list[Distribution], by: Sequence[str]) -> list[Group]:
    """For each observable, a panel for each combination of states."""
    known = dict.fromkeys(name for each in wanted for name in (*each.channel, *each.categories))
    for name in by:
        check.choice("category", name, known)
    groups: dict[str, Group] = {}
    for each in wanted:
        choices = each.categories | {name: [state] for name, state in each.channel.items()}
        if missing := [name for name in by if name not in choices]:
            raise ModelError(
                f"the pdf of {first_few(list(each.channel.values()))} does not depend on {missing[0]!r}, "
                "so it cannot be sliced by that; select the other channels"
            )
        for states in product(*(choices[name] for name in by)):
            part = each.sliced(dict(zip(by, states, strict=True)))
            groups.setdefault(each.axis.name, {}).setdefault(", ".join(states) or None, []).append(part)
    return list(groups.values())


def _edges(group: Group, point: Array, bins: Any) -> Array:
    parts = [part for own in group.values() for part in own]
    axis = parts[0].axis
    bins = bins.get(axis.name) if isinstance(bins, Mapping) else bins
    if binned := [part.edges for part in parts if part.edges is not None]:
        if bins is not None:
            raise ModelError(f"the data are in bins of {axis.name!r} already; leave out bins")
        if not all(np.array_equal(edges, binned[0]) for edges in binned):
            raise ModelError(f"the channels have different bins of {axis.name!r}; leave out slices")
        return binned[0]
    return default_edges(parts, point, len(group)) if bins is None else given_edges(axis, bins)


def _panels(
    engine: Engine, after: Postfit, group: Group, bins: Any, components: Sequence[str] | None
) -> list[Panel]:
    edges = _edges(group, after.point, bins)
    curves = {
        name: [part.curves(after.point, edges, components) for part in parts] for name, parts in group.items()
    }
    points = [each.x for own in curves.values() for each in own]
    x = points[0] if all(np.array_equal(own, points[0]) for own in points) else reduce(np.union1d, points)
    return [_panel(engine, after, name, group[name], curves[name], edges, x) for name in group]


def _panel(
    engine: Engine,
    after: Postfit,
    name: str | None,
    parts: list[Distribution],
    curves: list[Curves],
    edges: Array,
    x: Array,
) -> Panel:
    def at_x(own: Curves, heights: Array) -> Array:
        return heights if np.array_equal(own.x, x) else np.interp(x, own.x, heights)

    def row(point: Array) -> Array:
        varied = [(own, *own.varied(point)) for own in curves]
        return np.sum([np.append(counts, at_x(own, heights)) for own, heights, counts in varied], axis=0)

    has_chances = any(own.chances is not None for own in curves)
    if has_chances and len(curves) > 1:
        raise ModelError(
            f"{parts[0].axis.name!r} is conditional, so its channels have no common curve; "
            f"add {next(iter(parts[0].channel))!r} to slices"
        )
    axis, bins = parts[0].axis, len(edges) - 1
    prediction = propagated(
        engine,
        lambda points: np.array(list(map(row, points))),
        after.point,
        after.covariance,
        after.is_fitted,
    )
    expected, errors = (
        prediction.values[:bins],
        prediction.sums(np.arange(len(prediction.values))[:, None])[1],
    )
    steps = errors[:bins] / np.diff(edges)
    components: dict[str, Array] = {}
    expected_components: dict[str, Array] = {}
    for own in curves:
        for term, heights in own.components.items():
            components[term] = components.get(term, 0) + at_x(own, heights)
            expected_components[term] = expected_components.get(term, 0) + own.expected_components[term]
    fitted_widths = axis.fitted_widths(edges)
    observed, variances = _counted(parts, edges, fitted_widths > 0)
    return Panel(
        category=name, observable=axis.name, title=axis.title, unit=axis.unit, intervals=axis.intervals,
        window=axis.window, edges=edges, fitted_widths=fitted_widths, observed=observed, variances=variances,
        expected=expected, expected_errors=errors[:bins],
        expected_components={} if engine.hidden else expected_components,
        pulls=_pulls(observed, expected, variances), x=x,
        curve=np.sum([at_x(own, own.total) for own in curves], axis=0),
        curve_errors=np.repeat(steps, len(x) // bins) if has_chances else errors[bins:],
        components=components, prediction=prediction,
    )  # fmt: skip


def _counted(parts: list[Distribution], edges: Array, is_fitted: Any) -> tuple[Array, Array | None]:
    """The data in bins, and their variances if any are weighted. Both are NaN where nothing is fitted."""

    def summed(weights: list[Array]) -> Array:
        values = np.concatenate([part.values for part in parts])
        return np.where(is_fitted, np.histogram(values, edges, weights=np.concatenate(weights))[0], np.nan)

    observed = summed([part.weights for part in parts])
    if all(part.variances is None for part in parts):
        return observed, None
    return observed, summed([part.weights if part.variances is None else part.variances for part in parts])


def _remarks(panels: Sequence[Panel], components: Sequence[str]) -> Iterable[str]:
    for panel in panels:
        if np.any((panel.fitted_widths > 0) & (panel.fitted_widths < (1 - 1e-6) * np.diff(panel.edges))):
            yield f"the fit range cuts bins of {panel.observable!r}, which count only their fitted part"
        if np.isnan(panel.curve).any():
            yield f"the curve along {panel.observable!r} is NaN where the pdf is negative or undefined"
    if missing := [name for name in components if not any(name in panel.components for panel in panels)]:
        yield f"the terms do not add up to the pdf, so these have no curve: {first_few(missing)}"


def _pulls(observed: Array, expected: Array, variances: Array | None) -> Array:
    """Signed roots of the deviance, which stay near normal at low counts. Weights scale the counts."""
    scale: Any = 1.0
    if variances is not None:
        overall = np.nansum(variances) / (np.nansum(np.abs(observed)) or 1.0) or 1.0
        scale = np.divide(variances, observed, out=np.full(len(observed), overall), where=observed > 0)
    pulls = np.sign(observed - expected) * np.sqrt(poisson_deviances(observed, expected) / scale)
    if variances is not None:  # negative weights can leave a sum that is no count
        np.divide(observed - expected, np.sqrt(variances), out=pulls, where=(observed <= 0) & (variances > 0))
    return pulls
