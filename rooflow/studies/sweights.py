"""sWeights (Pivk and Le Diberder, arXiv:physics/0402083), which subtract the other species event by event."""

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.protocol import Engine, Mixture
from rooflow.engines.selection import check_model, select_engine
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results import Fit, SWeights
from rooflow.runners.base import about
from rooflow.runners.digests import data_digests
from rooflow.runners.fitting import fit_on

_MOST_MOVED = 0.05  # in errors; a free yield's fit is right to 0.01
_MOST_STEPS = 30
_DEGENERATE = 1e-10


def sweights(model: Model, *, fit: Fit | None = None) -> SWeights:
    """Weights with which the events show one species alone, in variables that the model does not describe.

    Those variables must be independent of the model's observables within each species, which rooflow cannot
    check. The shapes are held at their fitted values, so their errors are not in the weights.

    Parameters
    ----------
    model
        A sum of pdfs in each category, whose yields float freely, with single events that have no weights.
    fit
        A fit of this model to these data. By default one is made.

    Returns
    -------
    SWeights
        An event has the weight 0 for the yields of other categories, and outside the fit range.

    Examples
    --------
    >>> import numpy as np, rooflow as rf
    >>> events = [*np.linspace(0.1, 9.9, 50), *np.linspace(4.5, 5.5, 20)]
    >>> text = "SUM::model(s[9,0,99]*Gaussian(x[0,10], 5, 0.4), b[9,0,99]*Uniform(x))"
    >>> weights = sweights(rf.parametric(text, data=events))
    >>> round(float(weights["s"].sum() + weights["b"].sum()), 6)
    70.0
    """
    check_model(model)
    engine, notes = select_engine(model, "auto")
    if engine.blind or engine.windows:
        raise ModelError("the model is blind, and sWeights need the events of the signal; use the open model")
    if engine.weighted:
        raise ModelError(
            "the events have weights already, for which sWeights are not derived; fit them without"
        )
    if fit is None:
        fit = fit_on(model, engine, notes)
    else:
        _require_own(
            check.instance("fit", fit, Fit, "what rooflow.fit returned, or leave it out"), model, engine
        )
    size, mixtures = engine.terms_at_events(engine.point(fit.values))
    weights, errors = dict[str, Array](), dict[str, float]()
    for mixture in mixtures:
        own, covariance = _weights(mixture)
        for place, name in enumerate(mixture.names):
            if len(mixture.rows) == size:
                weights[name] = own[place]
            else:
                weights.setdefault(name, np.zeros(size))[mixture.rows] = own[place]
            errors[name] = float(np.hypot(errors.get(name, 0.0), np.sqrt(covariance[place, place])))
    outside = size - sum(len(mixture.rows) for mixture in mixtures)
    note = f"{outside} events lie outside the fit range, and have the weight 0" if outside else None
    # A sum of weights is a yield, from which a hidden parameter may follow.
    totals = {name: np.nan if engine.hidden else float(own.sum()) for name, own in weights.items()}
    return SWeights(yields=totals, errors=errors, weights=weights, **about("sPlot", engine, *fit.notes, note))


def _require_own(fit: Fit, model: Model, engine: Engine) -> None:
    seen, own = fit.channels, data_digests(model, engine)
    is_same = seen.keys() == own.keys() and all(seen[name].matches(own[name]) for name in own)
    if not (is_same and fit.values.keys() == engine.positions.keys() and fit.offsets == engine.offsets):
        raise ModelError("fit is not a fit of this model to these data, which sWeights need; leave it out")


def _weights(mixture: Mixture) -> tuple[Array, Array]:
    """The weights for each yield, and the yields' covariance, once those are at their exact minimum."""
    yields, densities = mixture.yields, mixture.densities
    scaled = np.empty_like(densities)
    for number in range(_MOST_STEPS):
        np.divide(densities, yields @ densities, out=scaled)
        information = scaled @ scaled.T
        scales = np.sqrt(information.diagonal())
        if (
            not (scales.all() and np.isfinite(scales).all())
            or np.linalg.eigvalsh(information / np.outer(scales, scales))[0] < _DEGENERATE
        ):
            raise ModelError(
                f"in {mixture.channel!r} the events do not tell the terms {', '.join(mixture.names)} apart; "
                "join those that have the same shape"
            )
        covariance = np.linalg.inv(information)
        step = covariance @ (scaled.sum(axis=1) - 1)
        moved = np.abs(step) / np.sqrt(covariance.diagonal())
        if not number and moved.max() > _MOST_MOVED:
            raise ModelError(
                f"the yield {mixture.names[moved.argmax()]!r} is not where the events of {mixture.channel!r} "
                "alone put it, so its sWeights would be biased; it is fixed, constrained, shared or at a "
                "bound, and must float freely"
            )
        if moved.max() < 1e-8:
            break
        yields = yields + step
    return covariance @ scaled, covariance
