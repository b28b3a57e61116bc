"""Maximum-likelihood fits."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from rooflow import _arguments
from rooflow._matching import matching
from rooflow.engines.protocol import Engine, Minimum
from rooflow.engines.selection import (
    EngineName,
    by_minimizer,
    check_engine,
    select_engine,
    without_validation,
)
from rooflow.engines.stops import at_bound, watching
from rooflow.errors import ModelError, RooflowWarning
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.runners.base import bound_notes, fit_to_data, no_effect
from rooflow.runners.derived import Deriver
from rooflow.runners.digests import data_digests
from rooflow.runners.driving import confirmed
from rooflow.runners.nonlinear_fits import checked_covariance, profile_errors


def fit(
    model: Model,
    *,
    engine: EngineName = "auto",
    fixed: Mapping[str, Any] | None = None,
    minos: bool | str | Sequence[str] = False,
) -> Fit:
    """Fit the model to its data.

    Parameters
    ----------
    model
        The model, with its data.
    engine
        ``"newton"``, which ``"auto"`` chooses, or ``"roostats"``, which has RooMinimizer make the fit.
    fixed
        Parameters to hold, and their values. The index of a ``MultiPdf`` takes a function's name.
    minos
        Also find the errors down and up from the profile likelihood, as MINOS does: with True for all
        floating parameters, or else for those that these names or patterns match.

    Returns
    -------
    Fit
        The values that maximise the likelihood, with their errors and covariance. With weighted events, the
        errors allow for the weights.

    Examples
    --------
    >>> from rooflow import on_off
    >>> round(fit(on_off(on=57, off=447, tau=10)).values["s"], 3)
    12.3
    """
    check_engine(engine)
    newton, notes = select_engine(model, "newton")
    held = {} if fixed is None else newton.numbers_of("fixed", fixed)
    result = fit_on(model, newton, notes, fixed=held)
    if engine == "roostats":
        by_root = partial(by_minimizer, model, newton, result, held)
        result, _ = confirmed(result, "RooMinimizer", by_root)
    return result if minos is False else _with_minos(result, model, newton, minos, held)


def _with_minos(fit: Fit, model: Model, engine: Engine, wanted: Any, fixed: Mapping[str, float]) -> Fit:
    names = (
        fit.errors
        if wanted is True
        else matching("floating parameter", _arguments.names("minos", wanted), fit.errors, model.groups)
    )
    best = Minimum(engine.point(fit.values), fit.nll, True)
    with watching() as stops:
        found = {
            n: profile_errors(engine, best, n, fit.errors[n], fixed) for n in names if n not in fit.unused
        }
    held = bound_notes(stop for stop in stops - engine.stops(best.values) if stop.value)
    return replace(
        fit,
        errors_down={name: down for name, ((down, _), _) in found.items()},
        errors_up={name: up for name, ((_, up), _) in found.items()},
        source=fit.source if fit.source == engine.name else f"{fit.source} and {engine.name}",
        notes=(*fit.notes, *(note for _, note in found.values() if note), *held),
    )


def fit_on(
    model: Model, engine: Engine, notes: tuple[str, ...] = (), *, fixed: Mapping[str, float] | None = None
) -> Fit:
    """`fit` on an engine that is already there for this model."""
    fixed = {} if fixed is None else engine.numbers_of("fixed", fixed)
    minimum = fit_to_data(engine, fixed)
    if minimum.nll == inf:
        raise ModelError(f"the data are impossible with {fixed}; fix the parameters elsewhere")
    floating = [i for i, p in enumerate(engine.parameters) if not p.fixed and p.name not in fixed]
    minimum, covariance, remarks = checked_covariance(engine, minimum, fixed)
    covariance = covariance.subset(floating)
    values = dict(zip(engine.positions, minimum.values.tolist(), strict=True))
    parameters = [engine.parameters[i] for i in floating]
    errors = dict(zip((p.name for p in parameters), np.sqrt(covariance.variances).tolist(), strict=True))
    bounded = tuple(p.name for p in parameters if at_bound(p, values[p.name]) is not None)

    notes += bound_notes(engine.stops(minimum.values, fixed)) + remarks + engine.remarks(minimum)
    excused = engine.unused(minimum.values).union(bounded)
    if undetermined := [name for name, error in errors.items() if np.isnan(error) and name not in excused]:
        for name in set(undetermined) & set(engine.pois):
            raise no_effect(name)
        notes += (
            f"the data do not determine {', '.join(map(repr, undetermined))}: the values are arbitrary",
        )
        warnings.warn(notes[-1], RooflowWarning, stacklevel=3)
    return Fit(
        values=values,
        errors=errors,
        nll=minimum.nll,
        converged=minimum.converged,
        at_bound=bounded,
        covariance_parts=covariance,
        channels=data_digests(without_validation(model), engine),
        has_stand_ins=engine.blind,
        hidden=engine.hidden,
        offsets=dict(engine.offsets),
        choices=engine.choices(minimum.values),
        unused=tuple(sorted(engine.unused(minimum.values) & {p.name for p in parameters})),
        deriver=Deriver(model),
        method="maximum likelihood",
        engine=engine.name,
        notes=notes,
    )
