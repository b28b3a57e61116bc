"""The pre-fit values and errors that constraints of any form give, found numerically."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow._variables import variables_of
from rooflow.engines.predictions import Priors
from rooflow.engines.roostats.likelihood import Likelihood
from rooflow.engines.roostats.terms import Term
from rooflow.errors import FitError

_SIMPLEX_SIZE = 3


def with_other_constraints(likelihood: Likelihood, known: Priors) -> Priors:
    """The priors of parameters that know their own constraint, with those of the rest."""
    parameters, clusters = likelihood.parameters, list[tuple[set[int], list[Term]]]()
    for term in likelihood.factors.constraints:
        read = {likelihood.positions.get(leaf.GetName()) for leaf in variables_of(term.pdf)}
        members = {i for i in read if i is not None and not (parameters[i].fixed or parameters[i].constraint)}
        linked = [cluster for cluster in clusters if cluster[0] & members]
        clusters = [cluster for cluster in clusters if not cluster[0] & members]
        if members:
            terms = [term, *(other for _, others in linked for other in others)]
            clusters.append((members.union(*(others for others, _ in linked)), terms))

    direct = known.by_name()
    point, widths = np.array([direct.get(p.name, (p.value, 0.0)) for p in parameters]).reshape(-1, 2).T.copy()
    covariance = np.diag(widths**2)
    for members, terms in clusters:
        places = sorted(members)

        def nll(values: Array, places: list[int] = places, terms: list[Term] = terms) -> float:
            point[places] = values
            likelihood.variables.set(point)
            return float(np.nan_to_num(sum(t.nll.getVal() for t in terms), nan=1e300, posinf=1e300))

        lower = np.array([parameters[i].lower for i in places])
        point[places], covariance[np.ix_(places, places)] = _summit(nll, point[places], lower)
    kept = np.flatnonzero(np.diag(covariance) > 0)
    return Priors([parameters[i].name for i in kept], point[kept], covariance[np.ix_(kept, kept)])


def _summit(nll: Callable[[Array], float], start: Array, lower: Array) -> tuple[Array, Array]:
    """The minimum of some constraints and their covariance, which is 0 where they have no single peak."""
    from scipy.optimize import minimize

    def reach(point: Array, axis: Array) -> float:
        """To a factor of two, how far upwards the NLL has risen by a half."""
        least, steps = nll(point), 1e-9 * (abs(point @ axis) or 1.0) * 2.0 ** np.arange(70)
        return float(next((step for step in steps if nll(point + step * axis) - least > 0.5), np.nan))

    axes = np.eye(len(start))
    scales = np.array([reach(start, axis) for axis in axes])
    if np.isnan(scales).any():
        return start, 0 * axes
    bounds = [(end, None) for end in (lower - start) / scales]
    # The simplex copes with constraints that are infinite beyond a point, but not with many dimensions.
    simplex = {
        "xatol": 1e-7,
        "fatol": 1e-12,
        "maxfev": 10**4,
        "initial_simplex": np.vstack([0 * start, axes / 2]),
    }
    search: dict[str, Any] = {"method": "Nelder-Mead", "options": simplex}
    if len(start) > _SIMPLEX_SIZE:
        search = {"method": "L-BFGS-B", "jac": "3-point", "options": {"ftol": 1e-14, "maxfun": 10**6}}
    found = minimize(lambda x: nll(start + x * scales), 0 * start, bounds=bounds, **search)
    if not found.success:
        raise FitError("the peak of a constraint on many parameters was not found; start them at its centre")
    peak = start if nll(start) <= found.fun + 1e-10 else start + found.x * scales
    scales = np.array([reach(peak, axis) for axis in axes])
    steps = 2e-3 * axes * scales
    if (peak - 2 * steps.diagonal() < lower).any():
        return peak, np.diag(scales**2)
    rises = [
        [nll(peak + a + b) + nll(peak - a - b) - nll(peak + a - b) - nll(peak - a + b) for a in steps]
        for b in steps
    ]
    hessian = np.array(rises) / (4 * 2e-3**2)
    if not np.linalg.eigvalsh(hessian).min() > 1e-6:
        return start, 0 * axes
    return peak, np.linalg.inv(hessian) * np.outer(scales, scales)
