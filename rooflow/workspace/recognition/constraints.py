"""The factors of a pdf that read no observable, as constraints on parameters."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rooflow._root import label
from rooflow._types import RootObject
from rooflow.spec import Constraint, LogNormal, Normal, Poisson
from rooflow.workspace.recognition.scalars import Scalars, Unrecognised, foreign, summands


class Measurement(NamedTuple):
    """A constraint's pdf, the node that holds what was measured, and that value."""

    pdf: RootObject
    measured: RootObject
    value: float
    constraint: Constraint


def read_constraints(
    pdfs: Sequence[RootObject], scalars: Scalars, declared: Collection[str], with_data: Mapping[str, float]
) -> dict[str, Measurement]:
    """The measurement of each constrained parameter. Call it once the yields have been read.

    Toys draw each measured value by itself, so none may have another use.

    Parameters
    ----------
    declared
        The names of the global observables.
    with_data
        The values of those that the data set carries, which go before the workspace's.
    """
    found: dict[str, Measurement] = {}
    for pdf in pdfs:
        if pdf.ClassName() == "RooUniform":
            continue
        measured, centre = _sides(pdf, scalars, declared)
        variable, scale = scalars.scaled(centre)
        value = with_data.get(measured.GetName(), measured.getVal())
        measurement = Measurement(pdf, measured, value, _constraint(pdf, measured, value, scale, scalars))
        if found.setdefault(scalars.parameter(variable), measurement) is not measurement:
            raise Unrecognised(f"the parameter {label(variable)!r} has several constraints")
    taken = scalars.folded | {node.GetName() for node in scalars.parameters.values()}
    for node in (each.measured for each in found.values() if each.measured.ClassName() == "RooRealVar"):
        if node.GetName() in taken:
            raise Unrecognised(f"the global observable {label(node)!r} is used outside its constraint")
        taken.add(node.GetName())
    return found


def _sides(pdf: RootObject, scalars: Scalars, declared: Collection[str]) -> tuple[RootObject, RootObject]:
    """What was measured, and what it scatters around."""
    match pdf.ClassName():
        case "RooGaussian" | "RooBifurGauss":
            choices = [(pdf.getMean(), pdf.getX()), (pdf.getX(), pdf.getMean())]
        case "RooPoisson":
            choices = [(pdf.getX(), pdf.getMean())]
        case "RooLognormal" if not pdf.useStandardParametrization():
            choices = [(pdf.getX(), pdf.getMedian())]
        case "RooGamma" if len(shape := summands(pdf.getGamma())) == 2 and scalars.number(shape[1]) == 1:
            choices = [(shape[0], pdf.getX())] if scalars.number(pdf.getMu()) == 0 else []
        case _:
            raise foreign(pdf, "a constraint")
    fitting = [pair for pair in choices if pair[0].GetName() in declared] or [
        pair for pair in choices if scalars.is_fixed(pair[0]) and label(pair[0]) not in scalars.parameters
    ]
    if not fitting:
        raise Unrecognised(f"the constraint {label(pdf)!r} is not the distribution of a global observable")
    return fitting[0]


def _constraint(
    pdf: RootObject, measured: RootObject, value: float, scale: float, scalars: Scalars
) -> Constraint:
    match pdf.ClassName():
        case "RooGaussian":
            return Normal(value / scale, abs(scalars.number(pdf.getSigma())) / scale)
        case "RooBifurGauss":
            below, above = (scalars.number(width) / scale for width in (pdf.getSigmaL(), pdf.getSigmaR()))
            if pdf.getX().GetName() == measured.GetName():
                below, above = above, below
            return Normal(value / scale, above, below)
        case "RooLognormal":
            kappa = scalars.number(pdf.getShapeK())
            return LogNormal(value / scale, 1 / kappa if 0 < kappa < 1 else kappa)
        case "RooGamma":  # HistFactory's way to write a Poisson count that is not a whole number
            width = scalars.number(pdf.getBeta())
            return Poisson(value, scale / width if width else math.inf)
    return Poisson(value, scale)
