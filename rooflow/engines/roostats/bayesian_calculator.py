"""Drives BayesianCalculator, over ranges that follow the likelihood rather than the stored ones."""

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.curvature import spread_at
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.objective import Objective
from rooflow.engines.densities.region import Region
from rooflow.engines.protocol import Minimum
from rooflow.engines.roostats.density import density
from rooflow.engines.roostats.scratch_model import ScratchModel
from rooflow.errors import FitError, ModelError

MAX_NUISANCES = 4
_CALLS = {1: 0, 2: 1500, 3: 8000, 4: 50_000}  # of the adaptive integrator; 0 is its default
_TAIL = 12.0  # the rise of the NLL at which a range ends
_SCAN_POINTS = 128


def log_marginal(objective: Objective, conditional: Minimum, poi: int, region: Region) -> float:
    """ln of the likelihood at a conditional fit's POI, integrated over the floating parameters."""
    if len(region.free) > MAX_NUISANCES:
        raise ModelError(f"at most {MAX_NUISANCES} nuisance parameters can be integrated; sample instead")
    if not len(region.free) or conditional.nll == np.inf:
        return -conditional.nll
    point, likelihood = conditional.values, objective.likelihood
    order, directions, ranges = _coordinates(objective, conditional, region)
    objective(point)
    with Keeper() as keep:
        offsets = [keep.node("RooRealVar", "offset", 0.0, *ends) for ends in ranges]
        values = []
        for index in order:
            parts = [keep.node("RooConstVar", "centre", point[index])]
            for offset, slope in zip(offsets, directions[:, index], strict=True):
                if slope:
                    parts.append(
                        keep.node("RooProduct", "shift", [offset, keep.node("RooConstVar", "slope", slope)])
                    )
            values.append(keep.node("RooAddition", "value", parts))
        # The calculator scales by the least NLL along its POI, so that gets no more than the one value.
        held = keep.node("RooRealVar", "poi", 0.0, -1.0, 1.0)
        pinned = keep.node(
            "RooFormulaVar", "pinned", "@0+0*@1", [keep.node("RooConstVar", "value", point[poi]), held]
        )
        pdf, data, finish = density(keep, objective, point, [*order, poi], [*values, pinned])
        prior = keep.node("RooUniform", "prior", as_set([held]))
        try:
            calculator = keep(
                root().RooStats.BayesianCalculator(data, pdf, as_set([held]), prior, as_set(offsets))
            )
            calculator.SetNumIters(_CALLS[len(order)])
            posterior = calculator.GetPosteriorFunction()
            volume = posterior.getVal() if posterior else np.nan
        finally:
            finish()
    if not 0 < volume < np.inf:
        name = likelihood.parameters[poi].name
        raise FitError(f"BayesianCalculator could not integrate at {name} = {point[poi]:g}; sample instead")
    return float(np.log(volume * np.prod(directions[np.arange(len(order)), order])) - conditional.nll)


def _coordinates(
    objective: Objective, conditional: Minimum, region: Region
) -> tuple[list[int], Array, list[tuple[float, float]]]:
    """An order of the parameters, a direction for each, and the range along it that holds the likelihood.

    The directions undo correlations, except that a parameter which reaches a bound moves along its own
    direction alone: the bound is then a face of the box, and not a step within it.
    """
    point = conditional.values
    covariance = np.zeros((len(point), len(point)))
    covariance[np.ix_(region.free, region.free)] = spread_at(objective, point, region)

    def reach(direction: Array, index: int) -> tuple[float, float]:
        return -_reach(objective, conditional, region, -direction, index), _reach(
            objective, conditional, region, direction, index
        )

    widths = np.sqrt(np.diag(covariance))
    alone = {i: reach(covariance[i] / widths[i], i) for i in region.free.tolist()}
    room = np.array([region.lower - point, region.upper - point]).T
    bounded = [i for i, ends in alone.items() if np.any(1.2 * np.abs(ends) * widths[i] >= np.abs(room[i]))]
    order = [*bounded, *(i for i in alone if i not in bounded)]
    directions = np.zeros((len(order), len(point)))
    directions[:, order] = np.linalg.cholesky(covariance[np.ix_(order, order)]).T
    count = len(bounded)
    if count:
        directions[:count] = (
            np.linalg.solve(directions[:count, bounded], directions[:count]) * widths[bounded, None]
        )
        directions[:count, bounded] = np.diag(widths[bounded])
    ranges = [tuple(np.clip(1.2 * np.array(alone[i]), *room[i] / widths[i])) for i in bounded]
    ranges += [tuple(1.2 * np.array(reach(directions[k], order[k]))) for k in range(count, len(order))]
    return order, directions, ranges


def _reach(objective: Objective, conditional: Minimum, region: Region, direction: Array, index: int) -> float:
    """How many steps it takes the likelihood to die away, or the parameter at ``index`` to pass its bound."""
    last_alive = 0.0
    for steps in 1.2 ** np.arange(-6, 100):
        point = conditional.values + steps * direction
        if objective(np.clip(point, region.lower, region.upper)) < conditional.nll + _TAIL:
            last_alive = steps
        # Beyond a barrier there may be a second peak.
        if not region.lower[index] < point[index] < region.upper[index] or steps > max(4 * last_alive, 30):
            return max(1.2 * last_alive, 1 / 3)
    name = objective.likelihood.parameters[index].name
    raise ModelError(f"the posterior is improper, since the likelihood does not fall with {name!r}; bound it")


def configured(scratch: ScratchModel, name: str) -> RootObject:
    """A calculator with a flat prior, over the scratch model's present ranges."""
    config = scratch.keep(scratch.config("bayesian", {name: scratch.variables[name].getVal()}))
    config.SetPriorPdf(scratch.keep.node("RooUniform", "prior", as_set([scratch.variables[name]])))
    calculator = root().RooStats.BayesianCalculator(scratch.model.data, config)
    calculator.SetNumIters(_CALLS.get(len(config.GetNuisanceParameters()), 0))
    calculator.SetConfidenceLevel(0.95)
    calculator.SetLeftSideTailFraction(0.0)
    calculator.SetScanOfPosterior(_SCAN_POINTS)  # without it, intervals depend on the POI's range
    return calculator
