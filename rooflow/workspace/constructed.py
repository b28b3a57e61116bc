"""The pdfs that RooFit's factory cannot make, or would make with the wrong constructor."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rooflow._root import as_set, node_list, root
from rooflow._types import Array, RootObject
from rooflow._variables import set_bin_edges
from rooflow.workspace.definitions import Argument, Word, members
from rooflow.workspace.integrators import normalise_accurately

type _Node = Callable[[Argument], RootObject]


class Table(NamedTuple):
    """A distribution as the contents of bins. A smooth one is linear between the centres of equal bins."""

    edges: list[Array]
    contents: Array
    is_smooth: bool


def add_table(
    workspace: RootObject, name: str, table_name: str, observables: Sequence[RootObject], table: Table
) -> None:
    """Import a RooHistPdf. One with steps gives its bins to the observables, which data then follow."""
    axes = [root().RooRealVar(node, node.GetName()) for node in observables]
    for node, axis, edges in zip(observables, axes, table.edges, strict=True):
        set_bin_edges(axis, edges)
        if not table.is_smooth:
            set_bin_edges(node, edges)
    histogram = root().RooDataHist(table_name, "", as_set(axes))
    for index, content in enumerate(table.contents.ravel().tolist()):
        histogram.set(index, content, 0.0)
    _add(workspace, root().RooHistPdf(name, name, as_set(observables), histogram, int(table.is_smooth)))


def _add(workspace: RootObject, pdf: RootObject) -> None:
    workspace.Import(pdf, RecycleConflictNodes=True)


def _tailed_resolution(workspace: RootObject, name: str, arguments: Sequence[Argument], node: _Node) -> None:
    kind, last = root().RooGExpModel, arguments[-1]
    nodes = [node(each) for each in arguments if not isinstance(each, Word)]
    model = kind(name, name, *nodes, False, kind.Flipped if last == Word("Flipped") else kind.Normal)
    # Its closed integral takes a wide range for an endless one. A decay copies these settings as it is made.
    model.forceNumInt()
    normalise_accurately(model)
    _add(workspace, model)


def _choice(workspace: RootObject, name: str, arguments: Sequence[Argument], node: _Node) -> None:
    # The constructor adds states to its category. On import, the workspace's own takes this one's place.
    index = root().RooCategory(node(arguments[0]).GetName(), "")
    _add(workspace, root().RooMultiPdf(name, name, index, node_list(map(node, arguments[1:]))))


def _multivariate(workspace: RootObject, name: str, arguments: Sequence[Argument], node: _Node) -> None:
    variables, means, rows = map(members, arguments)
    covariance = np.array(list(map(members, rows)), float)
    matrix = root().TMatrixDSym(len(rows), ((covariance + covariance.T) / 2).ravel())
    matrix.SetTol(0.0)  # or ROOT takes a matrix of small variances for singular
    sides = (node_list(map(node, side)) for side in (variables, means))
    _add(workspace, root().RooMultiVarGaussian(name, name, *sides, matrix))


CONSTRUCTORS = {"GExpModel": _tailed_resolution, "MultiPdf": _choice, "MultiVarGaussian": _multivariate}
