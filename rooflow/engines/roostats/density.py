"""The engine's likelihood as a pdf of coordinates chosen for integration or sampling.

Calculators build their NLL from a pdf, in its own variables and ranges. Given this one, they get the
engine's likelihood, scaled to 1 at its peak so that it cannot underflow.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rooflow._root import as_set, node_list, root
from rooflow._types import RootObject
from rooflow.engines.roostats.guards import Keeper
from rooflow.engines.roostats.likelihood import Objective


class Density(NamedTuple):
    """A pdf, and the data set of one entry that makes its likelihood equal to it."""

    pdf: RootObject
    data: RootObject


def density(
    keep: Keeper, objective: Objective, peak: float, positions: Sequence[int], values: Sequence[RootObject]
) -> Density:
    """exp(``peak`` - NLL), with the parameters at ``positions`` taken from the functions ``values``."""
    variables = objective.likelihood.variables.nodes
    functor = keep(objective.node.functor(node_list([variables[index] for index in positions])))
    function = keep(root().Math.WrappedMultiFunction["RooFunctor&"](functor, len(positions)))
    nll = keep.node("RooFunctorBinding", "nll", function, list(values))
    # The floor keeps the calculators' logarithm finite, also where the NLL is not a number.
    height = keep.node(
        "RooFormulaVar", "height", "exp(@0-@1<600?@1-@0:-600)", [nll, keep.node("RooConstVar", "peak", peak)]
    )
    row = keep(as_set([keep.node("RooRealVar", "entry", 0.0, -1.0, 1.0)]))
    data = keep(root().RooDataSet("entry", "entry", row))
    data.add(row)
    return Density(keep.node("RooWrapperPdf", "density", height, True), data)
