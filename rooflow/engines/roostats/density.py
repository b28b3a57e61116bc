"""The engine's likelihood as a pdf of coordinates chosen for integration or sampling.

Calculators build their NLL from a pdf, in its own variables and ranges. Given this one, they get the
engine's likelihood, scaled to 1 at its peak so that it cannot underflow.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rooflow._root import as_set, node_list, root
from rooflow._types import Array, RootObject
from rooflow.engines.densities.guards import Keeper
from rooflow.engines.densities.minuit import Callback
from rooflow.engines.densities.objective import Objective


class Density(NamedTuple):
    """A pdf, and the data set of one entry that makes its likelihood equal to it."""

    pdf: RootObject
    data: RootObject
    finish: Callable[[], object]
    """To be called once a calculator has run."""


def density(
    keep: Keeper, objective: Objective, point: Array, positions: Sequence[int], values: Sequence[RootObject]
) -> Density:
    """The likelihood over that at a point, with the parameters at ``positions`` taken from the ``values``."""
    likelihood, peak = objective.likelihood, objective(point)
    finish: Callable[[], object] = likelihood.variables.read
    if likelihood.factors.channels:

        def height(coordinates: Array) -> float:
            there = point.copy()
            there[list(positions)] = coordinates
            return objective(there)

        callback = Callback(height, len(positions))
        function, finish = callback.function, callback.reraise
    else:  # single numbers need no call back to Python
        total = keep.node("RooAddition", "nll", [term.nll for term in likelihood.factors.terms])
        functor = keep(total.functor(node_list([likelihood.variables.nodes[index] for index in positions])))
        function, peak = (
            keep(root().Math.WrappedMultiFunction["RooFunctor&"](functor, len(positions))),
            total.getVal(),
        )
    nll = keep.node("RooFunctorBinding", "nll", function, list(values))
    # The floor keeps the calculators' logarithm finite, also where the NLL is not a number.
    ratio = keep.node(
        "RooFormulaVar", "height", "exp(@0-@1<600?@1-@0:-600)", [nll, keep.node("RooConstVar", "peak", peak)]
    )
    row = keep(as_set([keep.node("RooRealVar", "entry", 0.0, -1.0, 1.0)]))
    data = keep(root().RooDataSet("entry", "entry", row))
    data.add(row)
    return Density(keep.node("RooWrapperPdf", "density", ratio, True), data, finish)
