"""Histograms, and the objects of RooFit workspaces, as a card's files hold them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rooflow._root import root
from rooflow._types import Array, RootObject
from rooflow._variables import bin_edges
from rooflow.errors import ModelError, unknown
from rooflow.spec import Modifier
from rooflow.workspace.attributes import SPLINE_RANGE


@dataclass(frozen=True, eq=False)
class Stored:
    """A pdf, function or data set, with the workspace that keeps it alive. ``norm`` scales a pdf."""

    workspace: RootObject
    node: RootObject
    norm: Stored | None = None

    @property
    def name(self) -> str:
        return str(self.node.GetName())

    @property
    def is_data(self) -> bool:
        return isinstance(self.node, root().RooAbsData)


@dataclass(frozen=True, eq=False)
class Histogram:
    """The bins of a TH1, or of the RooDataHist ``source``, without under- and overflow.

    A histogram of formulas has ones for counts, and ``factors`` that make them its contents.
    """

    name: str
    counts: Array
    errors: Array
    edges: Array
    source: Stored | None = None
    factors: tuple[Modifier, ...] = ()

    def __post_init__(self) -> None:
        if not (np.isfinite(self.counts).all() and np.isfinite(self.errors).all()):
            raise ModelError(f"the histogram {self.name!r} holds NaN or infinite values; fill it again")

    @property
    def total(self) -> float:
        return float(self.counts.sum())


def find_in_workspace(workspace: RootObject, name: str, optional: bool) -> Histogram | Stored | None:
    """A data set or a pdf. A RooDataHist of one variable is a histogram."""
    node = workspace.data(name) or workspace.pdf(name)
    if not node:
        if optional:
            return None
        names = [member.GetName() for member in (*workspace.allData(), *workspace.allPdfs())]
        raise unknown(f"data set or pdf in the workspace {workspace.GetName()!r}:", name, names)
    stored = Stored(workspace, node)
    if not is_histogram(node):
        return stored
    bins = range(node.numEntries())
    counts = np.array([node.weight(index) for index in bins])
    errors = np.sqrt(np.abs([node.weightSquared(index) for index in bins]))
    return Histogram(name, counts, errors, bin_edges(node.get()[0]), stored)


def is_histogram(node: RootObject) -> bool:
    """Whether an object of a workspace is a RooDataHist of one real variable."""
    return isinstance(node, root().RooDataHist) and node.get().size() == 1 and not node.get()[0].isCategory()


def check_same_constant(name: str, first: float, other: float) -> None:
    """Refuse a constant that two files give different values. RooFit names numbers by six digits."""
    if abs(first - other) > 1e-5 * abs(first):
        raise ModelError(
            f"the constant {name!r} is {first:g} in one file and {other:g} in another, "
            "but one name is one variable; rename one"
        )


def nodes_below(node: RootObject) -> list[RootObject]:
    """A pdf or function and all that it reads; or the variables of a data set."""
    if isinstance(node, root().RooAbsData):
        return list(node.get())
    found = root().RooArgSet()
    node.treeNodeServerList(found)
    return list(found)


def checked_splines(top: RootObject, renamed: Mapping[str, str]) -> list[tuple[RootObject, float, float]]:
    """The argument of each spline, and its first and last point. Beyond those, Combine's has no value."""
    nodes, found = {node.GetName(): node for node in nodes_below(top)}, []
    for name, node in nodes.items():
        stored, low, high = json.loads(node.getStringAttribute(SPLINE_RANGE) or "[null, 0, 0]")
        if (argument := renamed.get(stored, stored)) not in nodes:
            continue
        if not low <= (value := nodes[argument].getVal()) <= high:
            raise ModelError(
                f"the spline {name!r} has points from {low:g} to {high:g}, but {argument} is {value:g}; "
                "choose a value between them"
            )
        found.append((nodes[argument], low, high))
    return found


def binned_like(data: Stored, template: Histogram) -> Array:
    """Unbinned data in the bins of a template, within which its density is constant."""
    read = nodes_below(template.source.node) if template.source else []
    axis = next((node.GetName() for node in read if data.node.get().find(node.GetName())), None)
    if not (isinstance(data.node, root().RooDataSet) and axis):
        raise ModelError(
            f"the data {data.name!r} lack the variable of {template.name!r}; give them as a histogram"
        )
    rows = [(data.node.get(i).getRealValue(axis), data.node.weight()) for i in range(data.node.numEntries())]
    values, weights = np.reshape(rows, (-1, 2)).T
    counts = np.histogram(values, template.edges, weights=weights)[0]
    if not np.isclose(counts.sum(), weights.sum(), rtol=1e-12):
        raise ModelError(f"the data {data.name!r} reach outside the bins of {template.name!r}; use one range")
    return counts
