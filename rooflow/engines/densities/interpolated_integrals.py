"""Numerical integrals that depend on one conditional observable, such as an error for each event.

RooFit integrates anew for each event. The integral is a smooth function of the observable, so a polynomial
through a few of its values gives all the others.
"""

import numpy as np
from numpy.polynomial import chebyshev

from rooflow._root import owned, root
from rooflow._types import Array, RootObject

_DEGREES = (8, 16, 32, 64)
_PRECISION = 1e-9  # of the logarithm; below the integrator's own


def numerical_integrals(function: RootObject, observables: list[str]) -> list[tuple[RootObject, RootObject]]:
    """The numerical integrals in a function that depend on just one of these, each with that variable."""
    found = []
    for node in owned(function.getComponents()):
        if isinstance(node, root().RooRealIntegral) and _is_numerical(node):
            read = [each for each in owned(node.getVariables()) if each.GetName() in observables]
            given = [each for each in read if not node.intVars().find(each.GetName())]
            if len(given) == 1 and not given[0].isCategory():
                found.append((node, given[0]))
    return found


def _is_numerical(integral: RootObject) -> bool:
    """A closed integral may be a sum of numerical ones, as that of a decay is of its resolution's."""
    parts = owned(integral.integrand().getComponents())
    return len(integral.numIntRealVars()) > 0 or any(
        part.getForceNumInt() for part in parts if isinstance(part, root().RooAbsReal)
    )


def integral_at(integral: RootObject, variable: RootObject, column: Array) -> Array:
    """The integral for each value of the variable. Where no polynomial will do, each is computed."""
    known: dict[float, float] = {}

    def exact(values: Array) -> Array:
        for value in set(values.tolist()) - known.keys():
            variable.setVal(value)
            known[value] = integral.getVal()
        return np.array([known[value] for value in values.tolist()])

    before, low, high = variable.getVal(), column.min(), column.max()
    try:
        for degree in (each for each in _DEGREES if 2 * each < len(column) and low < high):
            places = chebyshev.chebpts2(_DEGREES[-1] + 1)[:: _DEGREES[-1] // degree]
            heights = exact(low + (high - low) * (places + 1) / 2)
            if not (heights > 0).all():
                break
            series = chebyshev.chebfit(places, np.log(heights), degree)
            if np.abs(series[-3:]).max() < _PRECISION:
                return np.exp(chebyshev.chebval(2 * (column - low) / (high - low) - 1, series))
        return exact(column)
    finally:
        variable.setVal(before)
