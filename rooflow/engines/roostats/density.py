"""rooflow's likelihood as a pdf, for the models of which RooFit would make another one."""

from collections.abc import Mapping
from typing import NamedTuple

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.minuit import Callback
from rooflow.engines.densities.objective import Objective


class Density(NamedTuple):
    """A pdf, and the data set of one entry that makes its likelihood equal to it."""

    pdf: RootObject
    data: RootObject
    callback: Callback


def density(keep: Keeper, objective: Objective, point: Array, variables: Mapping[int, RootObject]) -> Density:
    """The likelihood as a function of the ``variables`` at some positions, scaled to 1 at a point."""
    positions = list(variables)

    def height(coordinates: Array) -> float:
        there = point.copy()
        there[positions] = coordinates
        return objective.exact(there) - peak

    peak, callback = objective.exact(point), Callback(height, len(positions))
    nll = keep.node("RooFunctorBinding", "nll", callback.function, list(variables.values()))
    entry = keep.node("RooRealVar", "entry", 0.0, -0.5, 0.5)
    # The floor keeps the calculators' logarithm finite, also where the NLL is not a number.
    ratio = keep.node("RooFormulaVar", "height", "exp(@0<600?-@0:-600)+0*@1", [nll, entry])
    data = keep(root().RooDataSet("entry", "entry", row := keep(as_set([entry]))))
    data.add(row)
    return Density(keep.node("RooWrapperPdf", "density", ratio, True), data, callback)
