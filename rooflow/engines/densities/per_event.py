"""Numbers that RooFit must compute anew for each event, such as integrals that depend on an event's error.

As a rule they are smooth functions of one observable, so a polynomial through a few values gives the others.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from rooflow._root import owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import range_variables, set_observable

_DEGREES = (8, 16, 32, 64, 128)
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


def at_each(compute: Callable[[], float], variables: Sequence[RootObject], columns: Array) -> Array:
    """What is computed with the variables at each column. They keep their values."""
    # A value is clipped to its range, so a variable comes after those at which its range ends.
    order = np.argsort([bool(range_variables(node)) for node in variables], kind="stable")
    variables, columns = [variables[row] for row in order], columns[order]
    before = [node.getCurrentIndex() if node.isCategory() else node.getVal() for node in variables]
    setters = [partial(set_observable, node) if node.isCategory() else node.setVal for node in variables]
    found = np.empty(columns.shape[1])
    try:
        for place, values in enumerate(columns.T.tolist()):
            for set_value, value in zip(setters, values, strict=True):
                set_value(value)
            found[place] = compute()
    finally:
        for set_value, value in zip(setters, before, strict=True):
            set_value(value)
    return found


def smooth_at_each(compute: Callable[[], float], variables: Sequence[RootObject], columns: Array) -> Array:
    """As `at_each`, for a positive number. Along a single real variable it is interpolated."""
    reals = [row for row, node in enumerate(variables) if not node.isCategory()]
    others = columns if len(reals) != 1 else np.delete(columns, reals, axis=0)
    if not len(others):
        return _along(partial(at_each, compute, variables), columns, 0)
    distinct, groups = np.unique(others, axis=1, return_inverse=True)
    if len(reals) != 1:
        return at_each(compute, variables, distinct)[groups]
    found = np.empty(columns.shape[1])
    for group in range(distinct.shape[1]):
        found[groups == group] = _along(
            partial(at_each, compute, variables), columns[:, groups == group], *reals
        )
    return found


def _along(compute: Callable[[Array], Array], columns: Array, row: int) -> Array:
    """For columns that differ in one row alone. Where no polynomial will do, each is computed."""
    known: dict[float, float] = {}

    def exact(values: Array) -> Array:
        new = sorted(set(values.tolist()) - known.keys())
        points = np.repeat(columns[:, :1], len(new), axis=1)
        points[row] = new
        known.update(zip(new, compute(points).tolist(), strict=True))
        return np.array([known[value] for value in values.tolist()])

    column = columns[row]
    low, high = column.min(), column.max()
    for degree in (each for each in _DEGREES if 2 * each < len(column) and low < high):
        places = chebyshev.chebpts2(_DEGREES[-1] + 1)[:: _DEGREES[-1] // degree]
        heights = exact(low + (high - low) * (places + 1) / 2)
        if not (heights > 0).all():
            break
        series = chebyshev.chebfit(places, np.log(heights), degree)
        if np.abs(series[-3:]).max() < _PRECISION:
            return np.exp(chebyshev.chebval(2 * (column - low) / (high - low) - 1, series))
    return exact(column)
