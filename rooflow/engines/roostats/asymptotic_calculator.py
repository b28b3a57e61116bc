"""Drives AsymptoticCalculator, and checks it against direct fits."""

from math import isfinite

import numpy as np
from scipy.special import ndtri

from rooflow._root import root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.event_channels import UnbinnedChannel
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.protocol import Asymptotics, Test
from rooflow.engines.roostats.scratch_model import ScratchModel, stock_obstacle

_RELATIVE, _ABSOLUTE = 1e-3, 1e-4


def from_fits(fitted: Asymptotics, reason: str) -> Asymptotics:
    """The direct fits' statistics, with the reason why they are not the calculator's."""
    return fitted._replace(note=f"from direct fits, since AsymptoticCalculator {reason}")


def obstacle(likelihood: Likelihood, fitted: Asymptotics, alternative: Array) -> str | None:
    """Why the calculator cannot be run, where it would crash or is known to be wrong."""
    if not (isfinite(fitted.observed) and isfinite(fitted.asimov)):
        return "cannot test a hypothesis under which the data are impossible"
    for channel in likelihood.factors.channels:
        if not channel.extended:
            return "makes no Asimov data for a pdf without a yield"
        if isinstance(channel, UnbinnedChannel) and len(channel.observables) > 2:
            return "would fill a grid in over two dimensions"
        likelihood.variables.set(alternative)
        if not channel.expected().weights.sum() > 0:
            return "makes no Asimov data where no events are expected"
    if np.any(likelihood.means(alternative) < 0):
        return "makes no Asimov data where a yield is negative"
    return stock_obstacle(likelihood)


def configured(scratch: ScratchModel, keep: Keeper, test: Test, *, nominal: bool) -> RootObject:
    """The calculator for a test. It fits at once; if ``nominal``, the present values make the Asimov data."""
    null, alternative = (
        keep(scratch.config("null", test.null)),
        keep(scratch.config("alternative", test.alternative)),
    )
    calculator = root().RooStats.AsymptoticCalculator(scratch.model.data, alternative, null, nominal)
    if test.statistic == "discovery":
        calculator.SetOneSidedDiscovery(True)
    else:
        calculator.SetOneSided(True)
    calculator.SetQTilde(test.statistic != "discovery")
    return calculator


def calculated(scratch: ScratchModel, test: Test, fitted: Asymptotics) -> Asymptotics:
    """The calculator's statistics if they agree with ``fitted``, and else those."""
    with Keeper() as keep:
        try:
            result = keep(keep(configured(scratch, keep, test, nominal=True)).GetHypoTest())
        except Exception:  # PyROOT turns a C++ exception into any of several types
            result = None
        if not result:
            return from_fits(fitted, "gave no result")
        null, alternative = -ndtri(result.NullPValue()), -ndtri(result.AlternatePValue())
    if not (isfinite(null) and isfinite(alternative)):
        return from_fits(fitted, "rounds these p-values to 0 or 1")
    # The inverse of equations 65 and 66 of arXiv:1007.1727, whose second branch only q-tilde has.
    is_beyond = test.statistic == "exclusion" and alternative > 0
    found = Asymptotics(float(null**2 - is_beyond * alternative**2), float((null - alternative) ** 2))
    for ours, theirs in zip(fitted[:2], found[:2], strict=True):
        if not abs(theirs - ours) <= max(_RELATIVE * ours, _ABSOLUTE):
            return from_fits(fitted, f"found a statistic of {theirs:.6g} where they find {ours:.6g}")
    # A statistic near 0 enters by its square root, which would magnify the calculator's noise.
    pairs = zip(fitted[:2], found[:2], strict=True)
    observed, asimov = (theirs if abs(theirs - ours) <= _RELATIVE * ours else ours for ours, theirs in pairs)
    return Asymptotics(observed, asimov)
