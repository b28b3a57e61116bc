"""Pre- and post-fit yields."""

from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.engines.selection import EngineName
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.results.yields import Prediction, Stage, Yields
from rooflow.studies.best_fit import BestFit
from rooflow.studies.predictions import Predictor, predictor_of
from rooflow.studies.priors import priors_of

# In errors. Before the fit the variations at one sigma are what the model states. After it, strongly
# correlated parameters cancel, which only true derivatives preserve.
_PREFIT_STEP, _POSTFIT_STEP = 1.0, 1e-3
_AT_ONCE = 50


def yields(model: Model, *, engine: EngineName = "auto", fit: bool = True, bins: int = 40) -> Yields:
    """The expected events of each sample before and after the fit, with their errors.

    Parameters
    ----------
    fit
        False gives the pre-fit yields alone, which need no data.
    bins
        The number of equal bins for unbinned data. The samples of a pdf are the terms of its sum.

    Examples
    --------
    >>> from rooflow import on_off
    >>> value, error = yields(on_off(on=57, off=447, tau=10)).total()
    >>> round(value, 2), round(error**2, 2)
    (57.0, 57.0)
    """
    if not (isinstance(bins, int) and 1 <= bins <= 10_000):
        raise ModelError(f"bins is {bins!r}; give a whole number from 1 to 10000")
    best = BestFit(model, engine) if fit else None
    predictor = predictor_of(model, bins)
    if not predictor.regions:
        raise ModelError("the model describes measurements and no events, so it has no yields")
    point, covariance = prefit_state(model, predictor)
    predictions: dict[Stage, Prediction] = {"prefit": _predict(predictor, point, covariance, _PREFIT_STEP)}
    about: dict[str, Any] = {"method": "pre-fit", "engine": "none"}
    if best is not None:
        order = [best.engine.position(parameter.name) for parameter in predictor.parameters]
        covariance = best.covariance[np.ix_(order, order)]
        held = [name for name in best.fit.at_bound if np.isnan(best.fit.errors[name])]
        on_bound = np.isin([parameter.name for parameter in predictor.parameters], held)
        covariance[on_bound], covariance[:, on_bound] = 0, 0
        predictions["postfit"] = _predict(predictor, best.point[order], covariance, _POSTFIT_STEP)
        about = best.about(
            "linear propagation", *(f"{name!r} is at a bound and adds no error" for name in held)
        )
    return Yields(
        channels=tuple(predictor.regions),
        signals=signals_of(model, predictor, point),
        predictions=predictions,
        **about,
    )


def prefit_state(model: Model, predictor: Predictor) -> tuple[Array, Array]:
    """The stored point with constrained parameters at their centres, and the constraints' covariance."""
    priors, positions = priors_of(model), {p.name: i for i, p in enumerate(predictor.parameters)}
    places = np.array([positions[name] for name in priors.names], int)
    point = np.array([parameter.value for parameter in predictor.parameters])
    covariance = np.zeros((len(point), len(point)))
    point[places], covariance[np.ix_(places, places)] = priors.centres, priors.covariance
    return point, covariance


def signals_of(model: Model, predictor: Predictor, point: Array) -> tuple[str, ...]:
    """The samples that a POI changes."""
    is_poi = np.isin([parameter.name for parameter in predictor.parameters], model.pois)
    here, there = predictor(np.array([point, point + is_poi * np.where(point == 0, 1e-2, 1e-2 * point)]))
    names = [name for r in predictor.regions for name in (*r.samples, None) for _ in range(r.bins)]
    changed = np.flatnonzero(np.abs(there - here) > 1e-9 * np.abs(here))
    return tuple(dict.fromkeys(name for row in changed if (name := names[row]) is not None))


def _predict(predictor: Predictor, point: Array, covariance: Array, step: float) -> Prediction:
    from scipy.sparse import csr_array, vstack

    values, variances = predictor(point[None])[0], np.diag(covariance)
    varied = np.flatnonzero(variances != 0)
    steps = step * np.where(variances > 0, np.sqrt(variances), np.abs(point) + 1)
    lower, upper = np.array([(p.lower, p.upper) for p in predictor.parameters]).reshape(-1, 2).T
    blocks = [csr_array((0, len(values)))]
    for first in range(0, len(varied), _AT_ONCE):
        part = varied[first : first + _AT_ONCE]
        shifts = np.zeros((len(part), len(point)))
        shifts[np.arange(len(part)), part] = steps[part]
        high, low = np.minimum(point + shifts, upper), np.maximum(point - shifts, lower)
        blocks.append(csr_array((predictor(high) - predictor(low)) / (high - low).sum(axis=1)[:, None]))
    return Prediction(values, vstack(blocks).T.tocsr(), covariance[np.ix_(varied, varied)])
