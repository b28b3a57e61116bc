"""The pre-fit values and errors from a fit of the constraints alone, for those of any form."""

import numpy as np

from rooflow.engines.densities.curvature import covariance_at
from rooflow.engines.densities.descent import descend
from rooflow.engines.densities.factors import Data
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region, moved
from rooflow.engines.predictions import Priors
from rooflow.errors import FitError
from rooflow.results.covariance import Dense


def with_other_constraints(likelihood: Likelihood, known: Priors) -> Priors:
    """The priors of parameters that know their own constraint, with those of the rest."""
    parameters, terms, direct = likelihood.parameters, likelihood.factors.constraints, known.by_name()
    read = likelihood.positions_in(*(term.pdf for term in terms))
    others = [i for i, p in enumerate(parameters) if i in read and not (p.fixed or p.constraint)]
    if not others:
        return known
    objective = Objective(likelihood, Data((), likelihood.stored_measurements), only_constraints=True)
    start, widths, lower = np.array([(*direct.get(p.name, (p.value, 0.0)), p.lower) for p in parameters]).T
    region = Region(np.array(others), lower, np.full(len(start), np.inf))
    peak, least, converged = descend(objective, start, region)
    if not converged:
        raise FitError("the peak of the constraints was not found; start their parameters at their centres")
    covariance = np.nan_to_num(covariance_at(objective, peak, region)[0]) + np.diag(widths**2)
    for i in others:
        if peak[i] == lower[i]:  # where the NLL has a slope, so its rise by a half sets the scale
            steps = 1e-9 * (abs(peak[i]) or 1.0) * 2.0 ** np.arange(70)
            reach = next((s for s in steps if objective(moved(peak, i, peak[i] + s)) > least + 0.5), 0.0)
            covariance[i], covariance[:, i], covariance[i, i] = 0.0, 0.0, reach**2
    kept = np.flatnonzero(np.diag(covariance) > 0)
    return Priors([parameters[i].name for i in kept], peak[kept], Dense(covariance).subset(kept))
