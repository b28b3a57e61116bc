"""Maximum-likelihood fits."""

import warnings
from collections.abc import Mapping
from math import inf

import numpy as np

from rooflow import _arguments
from rooflow.engines.protocol import Engine
from rooflow.engines.selection import (
    EngineName,
    by_minimizer,
    check_engine,
    select_engine,
)
from rooflow.engines.stops import at_bound
from rooflow.errors import ModelError, RooflowWarning
from rooflow.model import Model
from rooflow.results import Fit
from rooflow.runners.base import bound_notes, fit_to_data, no_effect
from rooflow.runners.digests import data_digests
from rooflow.runners.driving import confirmed
from rooflow.runners.nonlinear_fits import checked_covariance


def fit(model: Model, *, engine: EngineName = "auto", fixed: Mapping[str, float] | None = None) -> Fit:
    """Fit the model to its data, holding the parameters in ``fixed`` at the values given there.

    Examples
    --------
    >>> from rooflow import on_off
    >>> round(fit(on_off(on=57, off=447, tau=10)).values["s"], 3)
    12.3
    """
    check_engine(engine)
    newton, notes = select_engine(model, "newton")
    result = fit_on(model, newton, notes, fixed=fixed)
    if engine != "roostats":
        return result
    return confirmed(result, "RooMinimizer", lambda: by_minimizer(model, newton, result, fixed or {}))[0]


def fit_on(
    model: Model, engine: Engine, notes: tuple[str, ...] = (), *, fixed: Mapping[str, float] | None = None
) -> Fit:
    """`fit` on an engine that is already there for this model."""
    fixed = {} if fixed is None else _arguments.numbers_by_name("fixed", fixed)
    minimum = fit_to_data(engine, fixed)
    if minimum.nll == inf:
        raise ModelError(f"the data are impossible with {fixed}; fix the parameters elsewhere")
    floating = [i for i, p in enumerate(engine.parameters) if not p.fixed and p.name not in fixed]
    minimum, covariance, remarks = checked_covariance(engine, minimum, fixed)
    covariance = covariance[np.ix_(floating, floating)]
    values = dict(zip(engine.positions, minimum.values.tolist(), strict=True))
    parameters = [engine.parameters[i] for i in floating]
    errors = dict(zip((p.name for p in parameters), np.sqrt(np.diag(covariance)).tolist(), strict=True))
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
        covariance=covariance,
        channels=data_digests(model, engine),
        has_stand_ins=engine.blind,
        method="maximum likelihood",
        engine=engine.name,
        notes=notes,
    )
