"""RooFit's variables: their states, their bins, and which of them a node reads."""

import numpy as np
from numpy.typing import NDArray

from rooflow._root import root
from rooflow._types import Array, RootObject


def variables_of(node: RootObject) -> list[RootObject]:
    """The variables and categories that a node is or reads."""
    if isinstance(node, root().RooRealVar):
        return [node]
    found = root().RooArgSet()
    node.getParameters(root().nullptr, found, False)
    return list(found)


def range_variables(observable: RootObject) -> list[RootObject]:
    """The variables on which the ends of an observable's range depend."""
    if not (
        isinstance(observable, root().RooRealVar) and (ends := observable.getBinning()).isParameterized()
    ):
        return []
    return [*variables_of(ends.lowBoundFunc()), *variables_of(ends.highBoundFunc())]


def is_interval(node: RootObject) -> bool:
    """Whether an observable is real, between two fixed ends."""
    return (
        not node.isCategory() and node.hasMin() and node.hasMax() and not node.getBinning().isParameterized()
    )


def set_observable(node: RootObject, value: float) -> None:
    """Set a real variable's value, or a category's index."""
    if node.isCategory():
        node.setIndex(int(value))
    else:
        node.setVal(value)


def states(category: RootObject) -> dict[str, int]:
    """A category's states and their indices, in the order of a RooDataHist's bins."""
    if not isinstance(category, root().RooCategory):
        return {str(name): int(index) for name, index in category}
    cursor, indices = root().RooCategory(category), {}
    for position in range(cursor.size()):
        cursor.setBin(position)
        indices[str(cursor.getCurrentLabel())] = int(cursor.getCurrentIndex())
    return indices


def bin_edges(variable: RootObject) -> Array:
    """The edges of a variable's default binning."""
    binning = variable.getBinning()
    return np.frombuffer(binning.array(), count=binning.numBoundaries()).copy()


def set_anywhere(variable: RootObject, value: float) -> None:
    """Set a value, and widen the range if that lies outside it."""
    variable.setRange(min(variable.getMin(), value), max(variable.getMax(), value))
    variable.setVal(value)


def set_bin_edges(variable: RootObject, edges: Array) -> None:
    """Set a variable's default binning, and with it its range."""
    count = len(edges) - 1
    if np.array_equal(edges, edges[0] + np.arange(count + 1) * ((edges[-1] - edges[0]) / count)):
        variable.setBinning(root().RooUniformBinning(edges[0], edges[-1], count))
    else:
        variable.setBinning(root().RooBinning(count, np.ascontiguousarray(edges, dtype=float)))


def at_centres(column: Array, edges: Array) -> bool:
    """Whether all values are centres of bins."""
    centres = ((edges[1:] + edges[:-1]) / 2)[np.searchsorted(edges[1:-1], column)]
    return bool(np.allclose(column, centres, rtol=0, atol=1e-5 * np.diff(edges).min()))


def nearest_edges(wanted: Array, edges: Array) -> tuple[Array, NDArray[np.intp]]:
    """The edge nearest to each value, and which values miss theirs by more than rounding."""
    nearest = edges[np.searchsorted((edges[:-1] + edges[1:]) / 2, wanted)]
    return nearest, np.flatnonzero(np.abs(nearest - wanted) > 1e-6 * np.diff(edges).min())
