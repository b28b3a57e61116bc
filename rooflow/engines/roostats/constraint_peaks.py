"""The pre-fit values and errors from a fit of the constraints alone, for those of any form."""

import numpy as np

from rooflow._types import Array
from rooflow._variables import variables_of
from rooflow.engines.predictions import Priors
from rooflow.engines.roostats.curvature import inverse_hessian
from rooflow.engines.roostats.factors import Data
from rooflow.engines.roostats.fitter import Region, descend, moved
from rooflow.engines.roostats.likelihood import Likelihood, Objective
from rooflow.errors import FitError
from rooflow.workspace.rows import Events


def with_other_constraints(likelihood: Likelihood, measured: Array, known: Priors) -> Priors:
    """The priors of parameters that know their own constraint, with those of the rest."""
    parameters, terms, direct = likelihood.parameters, likelihood.factors.constraints, known.by_name()
    read = {likelihood.positions.get(leaf.GetName()) for term in terms for leaf in variables_of(term.pdf)}
    others = [i for i, p in enumerate(parameters) if i in read and not (p.fixed or p.constraint)]
    if not others:
        return known
    objective = Objective(likelihood)
    objective.node = likelihood.keep.node(
        "RooAddition", "constraints", [*(t.nll for t in terms), objective.offset]
    )
    objective.data = Data(
        (Events(np.zeros((0, 0)), np.zeros(0)),) * len(likelihood.factors.channels), measured
    )
    likelihood.measured.set(measured)
    start, widths, lower = np.array([(*direct.get(p.name, (p.value, 0.0)), p.lower) for p in parameters]).T
    region, guesses = Region(np.array(others), lower, np.full(len(start), np.inf)), 0.1 * np.abs(start) + 1e-3
    peak, least, converged = descend(objective, start, region, guesses)
    if not converged:
        raise FitError("the peak of the constraints was not found; start their parameters at their centres")
    covariance = np.nan_to_num(inverse_hessian(objective, peak, region, guesses)) + np.diag(widths**2)
    for i in others:
        if peak[i] == lower[i]:  # where the NLL has a slope, so its rise by a half sets the scale
            steps = 1e-9 * (abs(peak[i]) or 1.0) * 2.0 ** np.arange(70)
            reach = next((s for s in steps if objective(moved(peak, i, peak[i] + s)) > least + 0.5), 0.0)
            covariance[i], covariance[:, i], covariance[i, i] = 0.0, 0.0, reach**2
    kept = np.flatnonzero(np.diag(covariance) > 0)
    return Priors([parameters[i].name for i in kept], peak[kept], covariance[np.ix_(kept, kept)])
