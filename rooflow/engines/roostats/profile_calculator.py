"""Drives ProfileLikelihoodCalculator."""

from math import erf, sqrt

from rooflow._root import root
from rooflow._types import RootObject
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.roostats.scratch_model import ScratchModel


def configured(
    scratch: ScratchModel, keep: Keeper, name: str, null_value: float, delta_nll: float
) -> RootObject:
    """The calculator for the interval within which the profile NLL rises by ``delta_nll``."""
    config = keep(scratch.config("profile", {name: null_value}))
    calculator = root().RooStats.ProfileLikelihoodCalculator(scratch.model.data, config)
    calculator.SetConfidenceLevel(erf(sqrt(delta_nll)))
    return calculator


def edges(scratch: ScratchModel, name: str, delta_nll: float) -> tuple[float | None, float | None] | None:
    """The interval's edges, None where that is the end of the range; or None if the calculator fails."""
    variable = scratch.variables[name]
    lower, upper = variable.getMin(), variable.getMax()
    with Keeper() as keep:
        try:
            interval = keep(keep(configured(scratch, keep, name, variable.getVal(), delta_nll)).GetInterval())
            if not interval:
                return None
            found = interval.LowerLimit(variable), interval.UpperLimit(variable)
        except Exception:  # PyROOT turns a C++ exception into any of several types
            return None
    first, second = (edge if lower < edge < upper else None for edge in found)
    return first, second
