"""Histograms, and the objects of RooFit workspaces, as a card's files hold them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rooflow._root import root
from rooflow._types import Array, RootObject
from rooflow._variables import bin_edges
from rooflow.errors import ModelError, unknown
from rooflow.workspace.storage import read_workspace

_INDEXED_CLASSES = ("RooMultiPdf", "RooMultiReal")  # ROOT has these, but no fit here varies their index
_REMEDY = "build the workspace from ROOT's usual classes"


@dataclass(frozen=True, eq=False)
class Stored:
    """A pdf, function or data set, with the workspace that keeps it alive."""

    workspace: RootObject
    node: RootObject

    @property
    def name(self) -> str:
        return str(self.node.GetName())

    @property
    def is_data(self) -> bool:
        return isinstance(self.node, root().RooAbsData)

    @property
    def norm(self) -> RootObject | None:
        """The factor on the rate that Combine finds by its name."""
        return self.workspace.function(f"{self.name}_norm") or None


@dataclass(frozen=True, eq=False)
class Histogram:
    """The bins of a TH1, or of the RooDataHist ``source``, without under- and overflow."""

    name: str
    counts: Array
    errors: Array
    edges: Array
    source: Stored | None = None

    def __post_init__(self) -> None:
        if not (np.isfinite(self.counts).all() and np.isfinite(self.errors).all()):
            raise ModelError(f"the histogram {self.name!r} holds NaN or infinite values; fill it again")

    @property
    def total(self) -> float:
        return float(self.counts.sum())


def open_workspace(path: Path, name: str, classes: Collection[str]) -> RootObject:
    """Read a workspace from a file that holds these classes."""
    if indexed := [kind for kind in _INDEXED_CLASSES if kind in classes]:
        raise ModelError(
            f"{path.name}: it needs the C++ classes {', '.join(indexed)}, which are Combine's; {_REMEDY}"
        )
    try:
        return read_workspace(path, name)
    except ModelError as error:
        raise ModelError(f"{path.name}: {str(error).replace('open the datacard', _REMEDY)}") from None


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


def set_mass(variable: RootObject, mass: float) -> None:
    """Give MH its value, even outside its stored range, as Combine does."""
    if not variable.getMin() <= mass <= variable.getMax():
        variable.removeMin()
        variable.removeMax()
    variable.setVal(mass)


def binned_like(data: Stored, template: Histogram) -> Array:
    """Unbinned data in the bins of a template, within which its density is constant."""
    axis = template.source.node.get()[0].GetName() if template.source else ""
    if not (isinstance(data.node, root().RooDataSet) and data.node.get().find(axis)):
        raise ModelError(
            f"the data {data.name!r} lack the variable of {template.name!r}; give them as a histogram"
        )
    rows = [(data.node.get(i).getRealValue(axis), data.node.weight()) for i in range(data.node.numEntries())]
    values, weights = np.reshape(rows, (-1, 2)).T
    counts = np.histogram(values, template.edges, weights=weights)[0]
    if not np.isclose(counts.sum(), weights.sum(), rtol=1e-12):
        raise ModelError(f"the data {data.name!r} reach outside the bins of {template.name!r}; use one range")
    return counts
