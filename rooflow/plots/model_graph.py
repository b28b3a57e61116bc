"""The graph of a model: which node of its workspace reads which."""

from graphlib import TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, Patch, Rectangle

from rooflow import _arguments as check
from rooflow._root import as_set, label, root
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.plots.canvas import axes, styled
from rooflow.plots.labels import shortened
from rooflow.plots.result_checks import require
from rooflow.plots.style import Style

MAX_NODES = 150
_FILLS = {
    "Pdf": "#b9d6f1",
    "Function": "#e3e3e3",
    "Observable": "#b5e3b9",
    "Global observable": "#d9c8ec",
    "Parameter of interest": "#f4b5a8",
    "Nuisance parameter": "#ffe0a3",
    "Constant": "white",
}
_LINK: dict[str, Any] = {"color": "dimgrey", "linewidth": 0.8}
_ROW, _CHARACTER, _GAP = 0.48, 0.078, 0.55  # inches


class _Node(NamedTuple):
    text: str
    role: str
    reads: list[str]


@styled()
def graph(model: Model, *, depth: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the nodes of a model's workspace, from its variables on the left to the likelihood on the right.

    Parameters
    ----------
    model
        The model to draw. A graph of more than 150 nodes is refused.
    depth
        Only the nodes within this many steps of the likelihood are drawn. By default all are.
    ax
        The matplotlib axes to draw into. By default a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> model = rf.parametric("Gaussian::peak(x[0,10], mean[5,0,10], 0.5)", data=[4.8, 5.3])
    >>> [text.get_text() for text in rf.plots.graph(model).get_legend().get_texts()]
    ['Pdf', 'Observable', 'Parameter of interest', 'Constant']
    """
    require(model, Model)
    nodes = _nodes(model, None if depth is None else check.whole_number("depth", depth, 0))
    columns, links = _layers(nodes)
    texts = [[line for key in c if key in nodes for line in nodes[key].text.split("\n")] for c in columns]
    widths = _CHARACTER * np.array([max(map(len, lines)) + 2 for lines in texts])
    width, height = (widths + _GAP).sum(), _ROW * max(map(len, columns))
    rights = width - np.cumsum(widths + _GAP) + widths + _GAP / 2
    places = {
        key: (right - across, right, height * (1 - (row + 0.5) / len(column)))
        for right, across, column in zip(rights, widths, columns, strict=True)
        for row, key in enumerate(column)
    }
    ax = axes(ax, (max(width + 0.1, 5.0), height + 0.8))
    for key, (left, right, y) in places.items():
        if key in nodes:
            fill = _FILLS[nodes[key].role]
            ax.add_patch(
                Rectangle((left, y - 0.18), right - left, 0.36, fc=fill, ec="black", lw=0.7, zorder=2)
            )
            ax.text((left + right) / 2, y, nodes[key].text, ha="center", va="center", fontsize=9)
        else:
            ax.plot([left, right], [y, y], **_LINK)
    for reader, read in links:
        ends = places[read][1:], places[reader][::2]
        head = "-|>" if reader in nodes else "-"
        ax.add_patch(FancyArrowPatch(*ends, arrowstyle=head, mutation_scale=9, shrinkA=0, shrinkB=0, **_LINK))
    ax.set(xlim=(0, width), ylim=(0, height))
    ax.set_axis_off()
    roles = {node.role for node in nodes.values()}
    keys = [
        Patch(facecolor=c, edgecolor="black", linewidth=0.7, label=r) for r, c in _FILLS.items() if r in roles
    ]
    ax.legend(
        handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=max(int(width / 1.7), 3), fontsize=9
    )
    return ax


def _nodes(model: Model, depth: int | None) -> dict[str, _Node]:
    """The nodes by their names in the workspace, starting with the likelihood."""
    stored = model.root_model
    sets = {
        "Observable": as_set(stored.structure.observables),
        "Global observable": as_set(stored.structure.global_observables.values()),
        "Parameter of interest": stored.config.GetParametersOfInterest(),
    }
    nodes: dict[str, _Node] = {}
    front, steps = [stored.pdf], 0
    while front:
        if len(nodes) + len(front) > MAX_NODES:
            raise ModelError(
                f"the graph has over {MAX_NODES} nodes, too many to read; give depth={steps - 1} or less"
            )
        reached: dict[str, RootObject] = {}
        for node in front:
            reads = {} if steps == depth else {server.GetName(): server for server in node.servers()}
            nodes[node.GetName()] = _Node(*_caption(node, sets), list(reads))
            reached |= reads
        front, steps = [node for name, node in reached.items() if name not in nodes], steps + 1
    return nodes


def _caption(node: RootObject, sets: dict[str, RootObject]) -> tuple[str, str]:
    with Style():  # the boxes are sized for the workspace's own names
        name = shortened(label(node), 40)
    for role, members in sets.items():
        if members and members.contains(node):
            return name, role
    if isinstance(node, root().RooConstVar):
        value = f"{node.getVal():.4g}"
        return value if name[0] in "-.0123456789" else f"{name}\n{value}", "Constant"
    if node.isFundamental():
        return name, "Constant" if node.isConstant() else "Nuisance parameter"
    role = "Pdf" if isinstance(node, root().RooAbsPdf) else "Function"
    return f"{name}\n{node.ClassName().rpartition('::')[2].removeprefix('Roo')}", role


def _layers(nodes: dict[str, _Node]) -> tuple[list[list[Any]], list[tuple[Any, Any]]]:
    """Columns in which every link joins neighbours, ordered for few crossings.

    A link that passes a column takes a place of its own there, so that it runs through no box.
    """
    readers = {key: [other for other, node in nodes.items() if key in node.reads] for key in nodes}
    rank: dict[str, int] = {}
    for key in TopologicalSorter(readers).static_order():
        rank[key] = 1 + max((rank[reader] for reader in readers[key]), default=-1)
    columns: list[dict[Any, None]] = [{} for _ in range(max(rank.values()) + 1)]
    links: dict[tuple[Any, Any], None] = {}
    for key, node in nodes.items():
        columns[rank[key]][key] = None
        for read in node.reads:
            passing = [(read, column) for column in range(rank[key] + 1, rank[read])]
            for stop in passing:
                columns[stop[1]][stop] = None
            links |= dict.fromkeys(pairwise([key, *passing, read]))

    neighbours: dict[Any, list[Any]] = {key: [] for column in columns for key in column}
    for reader, read in links:
        neighbours[reader].append(read)
        neighbours[read].append(reader)
    ordered = [list(column) for column in columns]
    down = [(index, index - 1) for index in range(1, len(ordered))]
    for index, beside in [*down, *[(b, a) for a, b in down[::-1]]] * 4 + down:
        heights = {key: (row + 0.5) / len(ordered[beside]) for row, key in enumerate(ordered[beside])}
        wishes = {
            key: np.mean(
                [heights[n] for n in neighbours[key] if n in heights] or (row + 0.5) / len(columns[index])
            )
            for row, key in enumerate(ordered[index])
        }
        ordered[index].sort(key=wishes.__getitem__)
    return ordered, list(links)
