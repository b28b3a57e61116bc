"""rooflow's likelihood as a pdf, for the models of which RooFit would make another one."""

from collections.abc import Mapping

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.minuit import Callback
from rooflow.engines.densities.objective import Objective


def density(
    keep: Keeper, objective: Objective, point: Array, variables: Mapping[int, RootObject]
) -> tuple[RootObject, RootObject, Callback]:
    """The likelihood as a function of the ``variables`` at some positions, scaled to 1 at a point.

    It comes with a data set of one entry, whose likelihood it is, and with what must stay alive for it.
    """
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
    return keep.node("RooWrapperPdf", "density", ratio, True), data, callback
