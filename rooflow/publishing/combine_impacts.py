"""Impacts as the JSON that Combine's ``plotImpacts.py`` reads."""

from math import exp, isfinite
from typing import Any

import numpy as np

from rooflow.errors import ModelError, unknown
from rooflow.model import Model
from rooflow.results.nuisances import Impact, Impacts
from rooflow.spec import Normal, Parameter, Poisson

_KEYS = ("name", "type", "groups", "prefit", "fit")


def check_poi(name: str) -> None:
    if name in _KEYS:
        raise ModelError(f"Combine's impacts use the key {name!r} for something else; rename the POI")


def impacts_record(impacts: Impacts, model: Model) -> dict[str, Any]:
    """Parameters that lack a shift are left out, as Combine leaves out those whose fits fail."""
    poi, best = impacts.poi, impacts.best
    down = -impacts.error if impacts.error_down is None else impacts.error_down
    up = impacts.error if impacts.error_up is None else impacts.error_up
    if not isfinite(up - down):
        raise ModelError(f"the profile of {poi!r} gives no interval; take the impacts from the covariance")
    parameters, records = {p.name: p for p in model.parameters}, []
    groups = {group: set(members) for group, members in model.groups.items()}
    for row in impacts.parameters:
        if row.name not in parameters:
            raise unknown("parameter", row.name, parameters)
        if row.postfit_down is None or row.postfit_up is None:
            continue
        kind, prefit = _before_fit(parameters[row.name], row)
        records.append(
            {
                "name": row.name,
                "type": kind,
                "groups": [group for group, members in groups.items() if row.name in members],
                "prefit": prefit,
                "fit": _around(row.value, row.error_down, row.error_up),
                poi: _around(best, row.postfit_down, row.postfit_up),
                f"impact_{poi}": row.size,
            }
        )
    method = "hesse" if impacts.method == "covariance" else "default"
    return {"POIs": [{"name": poi, "fit": _around(best, down, up)}], "method": method, "params": records}


def _around(value: float, down: float, up: float) -> list[float]:
    return [value + down, value, value + up]


def _before_fit(parameter: Parameter, row: Impact) -> tuple[str, list[float]]:
    """Combine's name for the constraint; and its peak, between the values where its NLL is up by a half."""
    if row.pull is None or row.constraint is None:
        return "Unconstrained", [parameter.value] * 3
    prior = parameter.prior
    if prior is None:  # a pdf that only the engine knows
        width = row.error / row.constraint
        return "Unrecognised", _around(row.value - row.pull * width, -width, width)
    if isinstance(prior, Poisson):
        return "Poisson", [count / prior.scale for count in _poisson_ends(prior.observed)]
    ends = prior.at(np.array([-1.0, 0.0, 1.0])).tolist()
    if isinstance(prior, Normal):
        return "Gaussian" if len(set(prior.scales)) == 1 else "AsymmetricGaussian", ends
    return "Unrecognised", ends


def _poisson_ends(count: float) -> list[float]:
    """The roots of m - n - n ln(m / n) = 1/2 are on the two real branches of Lambert's function."""
    from scipy.special import lambertw

    if count < 1e-3:  # where the exponential underflows, and the NLL is a straight line
        return [0.0, count, count + 0.5]
    low, high = (-count * float(lambertw(-exp(-1 - 0.5 / count), branch).real) for branch in (0, -1))
    return [low, count, high]
