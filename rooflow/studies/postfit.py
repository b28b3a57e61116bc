"""What a fit says about a model's parameters. It may have seen only some of the channels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import EngineName, select_engine, without_signal, without_validation
from rooflow.errors import ModelError, first_few
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.results.covariance import Covariance, Dense
from rooflow.runners.fitting import fit_on
from rooflow.spec import Parameter


class Postfit(NamedTuple):
    """Values and their covariance. The variance is infinite for a free parameter that the fit lacks."""

    point: Array
    covariance: Covariance
    is_fitted: NDArray[np.bool_]
    notes: tuple[str, ...]


def fit_of_open_channels(model: Model, engine: EngineName) -> Fit | None:
    """The fit of the channels that are not blind, or None if all are."""
    model = without_validation(model)
    blind = model.blind_channels
    if not blind:
        return fit_on(model, *select_engine(model, engine))
    if len(blind) == len(model.channels):
        return None
    fitted = model.masked(blind)
    fitter, notes = select_engine(fitted, engine)
    notes += (f"blind: {', '.join(blind)}; only the other channels are fitted",)
    held: dict[str, float] = {}
    if pois := [p for p in fitter.parameters if p.name in fitter.pois]:
        # A control region can hold a trace of signal and yet be unable to tell it from the background.
        trial = fitter.fit(fitter.observed)
        variances = fitter.covariance(fitter.observed, trial.values).variances
        unknown = [p for p in pois if not (trial.converged and variances[fitter.position(p.name)] > 0)]
        held = _held_values(model, unknown)
    notes += tuple(_held_note(name, value) for name, value in held.items())
    return fit_on(fitted, fitter, notes, fixed=held)


def background_fit(model: Model, engine: EngineName) -> Fit:
    """The fit of all channels with no signal."""
    if blind := model.blind_channels:
        raise ModelError(f"the control region {blind[0]!r} is blind, so it predicts nothing; leave it out")
    fitter, notes = select_engine(model, engine)
    held = _held_values(model, [p for p in fitter.parameters if p.name in fitter.pois])
    signal = "without signal" if model.pois else "and with no POI, all samples count as background"
    notes += (f"only {first_few(list(without_validation(model).channels))} are fitted, {signal}",)
    return fit_on(model, fitter, notes, fixed=held)


def postfit_state(model: Model, engine: Engine, fit: Fit | None) -> Postfit:
    """The fit's values and errors, and for what it did not see, those from before any fit."""
    (point, covariance), parameters, positions = engine.prefit(), engine.parameters, engine.positions
    values, floating = (fit.values, list(fit.errors)) if fit else ({}, [])
    is_fitted = np.array([p.name in values for p in parameters], bool)
    notes: list[str] = []
    if fit:
        notes += fit.notes
        fitted_point = np.array([values.get(p.name, p.value) for p in parameters])
        on_bound = [name for name in fit.at_bound if np.isnan(fit.errors[name])]
        kept = [i for i, name in enumerate(floating) if name in positions and name not in on_bound]
        places = [positions[floating[i]] for i in kept]
        fitted = fit.covariance_parts.rearranged(kept, places, len(point))
        covariance = _updated(point, covariance, is_fitted, fitted_point, fitted)
        notes += [f"{name!r} is at a bound and adds no error" for name in on_bound]
        constants = [p for p in parameters if p.fixed and p.name not in engine.profiled()]
        if moved := [p.name for p in constants if values.get(p.name, p.value) != p.value]:
            notes.append(f"fixed in the model, but taken from the fit: {first_few(moved)}")
        if foreign := [name for name in floating if name not in positions]:
            notes.append(f"in the fit, but not in the model: {first_few(foreign)}")
    else:
        notes += [*model.notes, "all channels are blind, so nothing is fitted and the errors are the priors'"]

    pois = model.pois
    unseen = [p for p in parameters if p.name not in values]
    for name, value in _held_values(model, [p for p in unseen if p.name in pois]).items():
        point[positions[name]] = value
        covariance = covariance.without(positions[name])
        notes.append(_held_note(name, value))
    nuisances = [positions[p.name] for p in unseen if not p.fixed and p.name not in pois]
    if free := [place for place in nuisances if covariance.variances[place] == 0]:
        covariance = covariance.plus(np.where(np.isin(np.arange(len(point)), free), np.inf, 0.0))
        listed = first_few([parameters[place].name for place in free])
        notes.append(
            f"neither a fitted channel nor a constraint measures {listed}, so what depends on that is given "
            "at the stored value and has no finite error"
        )
    return Postfit(point, covariance, is_fitted, tuple(dict.fromkeys(notes)))


def _updated(
    point: Array, prior: Covariance, seen: NDArray[np.bool_], fitted_point: Array, fitted: Covariance
) -> Covariance:
    """Put a fit in the place of the prior. Parameters that a constraint ties to the fitted ones follow."""
    if prior.is_diagonal:
        point[seen] = fitted_point[seen]
        return fitted.plus(np.where(seen, 0.0, prior.variances))
    covariance, fitted_covariance = prior.matrix.copy(), fitted.matrix
    tied = seen & covariance[~seen].any(axis=0)
    known = seen & (np.diag(covariance) > 0) & tied.any()
    to_unseen, among = np.ix_(known, ~seen), np.ix_(known, known)
    slopes = np.linalg.solve(covariance[among], covariance[to_unseen]).T
    point[~seen] += slopes @ (fitted_point - point)[known]
    covariance[np.ix_(~seen, ~seen)] += slopes @ (fitted_covariance - covariance)[among] @ slopes.T
    shared = slopes @ fitted_covariance[np.ix_(known, seen)]
    covariance[np.ix_(~seen, seen)], covariance[np.ix_(seen, ~seen)] = shared, shared.T
    covariance[np.ix_(seen, seen)] = fitted_covariance[np.ix_(seen, seen)]
    point[seen] = fitted_point[seen]
    return Dense(covariance)


def _held_values(model: Model, pois: Sequence[Parameter]) -> dict[str, float]:
    """The values at which the stand-in data of a blind model hold these POIs."""
    return {p.name: p.value for p in pois} | (without_signal(model, pois) if pois else {})


def _held_note(name: str, value: float) -> str:
    return f"no fitted channel measures the POI {name!r}, so it is held at {value:g}"
