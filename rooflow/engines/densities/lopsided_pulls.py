"""Looks for the deeper minima that lopsided systematics produce, above all same-side ones."""

import numpy as np

from rooflow.engines.densities.descent import TOLERANCE, descend
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region, moved
from rooflow.engines.densities.terms import CommonTerm
from rooflow.engines.protocol import Minimum

_PULLS = np.array([0.1, 0.25, 0.5, 0.8, 1.2, 2.0])
_LEAST_PROMISE = 1e-4
_FEW_PULLS = 10
_SCATTERED_STARTS = 12
_MAX_REFITS = 40
_REFIT_BUDGET = 500  # refits times floating parameters


def pull_parameters(likelihood: Likelihood) -> dict[int, float]:
    """The positions and widths of the parameters that are constrained to about zero."""
    found = {}
    for term in likelihood.factors.constraints:
        if isinstance(term, CommonTerm) and term.kind in ("normal", "bifurcated"):
            position, width = (
                likelihood.positions.get(term.form.centre.GetName()),
                term.form.widths[0].getVal(),
            )
            if position is not None and abs(term.measured[0].getVal()) < 3 * width:
                found[position] = width
    return found


def deepest_in_pulls(objective: Objective, best: Minimum, region: Region, pulls: dict[int, float]) -> Minimum:
    """Refit from every other value of a pull, its mirror image for one, that promises a gain."""
    if not pulls:
        return best
    floating = {index: pulls[index] for index in region.free.tolist() if index in pulls}
    starts = _promising(objective, best, region, floating)
    if starts and len(floating) <= _FEW_PULLS:
        # Moving one pull at a time misses minima that need several to change sides.
        rng, indices = np.random.default_rng(0), list(floating)
        for _ in range(min(3 * len(indices), _SCATTERED_STARTS)):
            point = best.values.copy()
            point[indices] = rng.uniform(-2, 2, len(indices)) * list(floating.values())
            point = np.clip(point, region.lower, region.upper)
            if objective(point) < np.inf:
                trial = descend(objective, point, region)
                if trial.nll < best.nll - TOLERANCE:
                    best, starts = trial, _promising(objective, trial, region, floating)
    for _ in range(np.clip(_REFIT_BUDGET // max(len(region.free), 1), 2, _MAX_REFITS)):
        if not starts:
            break
        trial = descend(objective, moved(best.values, *starts.pop()), region)
        if trial.nll < best.nll - TOLERANCE:
            best, starts = trial, _promising(objective, trial, region, floating)
    return best


def _promising(
    objective: Objective, best: Minimum, region: Region, pulls: dict[int, float]
) -> list[tuple[int, float]]:
    """Values of single pulls, the most promising last.

    The Poisson terms are convex in their means. With their tangents in their place, a scan of one
    parameter bounds from below what a refit of all the others could reach.
    """
    if not pulls:
        return []
    likelihood = objective.likelihood
    counts = likelihood.counts(objective.data)
    seen = counts > 0
    # RooFit keeps what it can while the events stay the same, so all the NLLs come before all the means.
    heights: dict[int, dict[float, float]] = {}
    for index, width in pulls.items():
        values = np.concatenate([[-best.values[index]], width * _PULLS, -width * _PULLS])
        allowed = values[(region.lower[index] <= values) & (values <= region.upper[index])]
        heights[index] = {value: objective(moved(best.values, index, value)) for value in allowed}
    fitted = likelihood.means(best.values)[seen]
    found = []
    for index, own in heights.items():
        gains = {}
        for value, nll in own.items():
            if nll < np.inf:
                changes = likelihood.means(moved(best.values, index, value))[seen] / fitted - 1
                gains[value] = best.nll - nll + counts[seen] @ (changes - np.log1p(changes))
        # The bound is loosest far out, so the greatest promise need not lead to the deepest minimum.
        for side in (1, -1):
            hopeful = [value for value in gains if side * value > 0 and gains[value] > _LEAST_PROMISE]
            if hopeful:
                chosen = {
                    max(hopeful, key=gains.__getitem__),
                    min(hopeful, key=abs),
                    *({-best.values[index]} & set(hopeful)),
                }
                found += [(gains[value], index, value) for value in chosen]
    return [(index, value) for _, index, value in sorted(found)]
