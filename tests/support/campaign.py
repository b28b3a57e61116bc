"""Limits on random hard models, with every fit held against fits from many starts.

Run as ``python tests/support/campaign.py [MODELS [FIRST_SEED]]``. The tests run a slice of it.
"""

import sys
import warnings

import numpy as np
from random_models import as_model, random_workspace
from scipy.optimize import minimize

import rooflow as rf
from rooflow.engines.selection import select_engine
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.runners.exclusion import Exclusion

STARTS = 10  # each of which may lead to further restarts
TOLERANCE = 1e-4


def _starts(engine, rng):
    for _ in range(STARTS):
        yield np.array([rng.normal(0, 1.5) if p.lower < 0 else p.value for p in engine.parameters])


def _polished_by_scipy(likelihood, engine, data, fit, held):
    """What another minimiser makes of a minimum, so that a false convergence shows."""
    scale = np.maximum(np.abs(fit.values), 1e-3)
    bounds = [
        (x / s, x / s) if p.fixed or p.name in held else (p.lower / s, p.upper / s)
        for p, x, s in zip(engine.parameters, fit.values, scale, strict=True)
    ]

    def nll(x):
        return min(likelihood.nll(x * scale, data)[0], 1e30)

    return minimize(nll, fit.values / scale, bounds=bounds, method="SLSQP", options={"maxiter": 20}).fun


def faults(seed):
    """What is wrong with the results for one model."""
    model, rng = as_model(random_workspace(seed, hard=True)), np.random.default_rng(seed)
    engine = select_engine(model, "newton")[0]
    exclusion = Exclusion(engine, engine.parameters[engine.position("mu")])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rf.RooflowWarning)
            runner = rf.Asymptotic(model)
            limit, significance, fit = runner.upper_limit(), runner.significance(), rf.fit(model)
            below, above = (runner.cls(limit.observed * factor).observed for factor in (0.999, 1.001))
    except rf.RooflowError as error:
        return [f"refused: {error}"]
    found = []
    if np.isnan(
        [limit.observed, *limit.expected, significance.z, significance.expected_z or 0, fit.nll]
    ).any():
        found.append("NaN")
    if not above < 0.05 < below:
        found.append(f"CLs around the limit is {below} and {above}")

    likelihood, observed, asimov = (
        BinnedLikelihood(model.binned_spec()),
        exclusion.observed,
        exclusion.background,
    )
    fits = {
        "free": (observed.data, {}, observed.best),
        "background": (observed.data, {"mu": 0.0}, observed.from_best(0.0)),
        "conditional": (observed.data, {"mu": limit.observed}, observed.at(limit.observed)),
        "Asimov": (asimov.data, {"mu": limit.expected.median}, asimov.at(limit.expected.median)),
    }
    for name, (data, held, ours) in fits.items():
        others = [engine.fit(data, fixed=held, start=start) for start in _starts(engine, rng)]
        deepest = min([other.nll for other in others if other.converged], default=np.inf)
        if ours.nll < np.inf:
            deepest = min(deepest, _polished_by_scipy(likelihood, engine, data, ours, held))
        # Where a shift of lo = 0 and a free factor trade off for ever, there is no minimum to find.
        runs_away = any(
            x > 1e6 for name, x in zip(engine.positions, ours.values, strict=True) if name != "mu"
        )
        if ours.nll > deepest * (1 + 1e-9) + TOLERANCE and not runs_away:
            found.append(f"the {name} fit ends at {ours.nll:.5f}, above {deepest:.5f}")
    return found


if __name__ == "__main__":
    models, first = map(int, [*sys.argv[1:], *["2000", "0"][len(sys.argv) - 1 :]])
    faulty = 0
    for seed in range(first, first + models):
        if found := faults(seed):
            faulty += 1
            print(seed, "; ".join(found), flush=True)
    print(f"{faulty} of {models} models have a fault")
    sys.exit(faulty > 0)
