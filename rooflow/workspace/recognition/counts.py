"""A workspace's data set as counts in the bins of channels."""

from collections.abc import Sequence

import numpy as np

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow.workspace.recognition.channels import Source
from rooflow.workspace.recognition.scalars import Unrecognised


def read_counts(data: RootObject, sources: Sequence[Source], category: RootObject) -> list[Array]:
    """The counts of each channel.

    Rows are read one by one: binned data have few, and ROOT's bulk export takes long to compile.
    """
    row = {node.GetName(): node for node in data.get()}
    for node in (*(o for source in sources for o in source.observables), *([category] if category else [])):
        if node.GetName() not in row:
            raise Unrecognised(f"the data have no column {label(node)!r}")
    columns = [[row[node.GetName()] for node in source.observables] for source in sources]
    members: dict[int | None, list[int]] = {}
    for index, source in enumerate(sources):
        members.setdefault(category.lookupIndex(source.state) if category else None, []).append(index)
    state: RootObject = row[category.GetName()] if category else None
    is_histogram = data.InheritsFrom("RooDataHist")
    rows: list[list[list[float]]] = [[] for _ in sources]
    for entry in range(data.numEntries()):
        data.get(entry)
        weight = data.weight()
        # Adding a count to an empty bin as one weighted entry leaves its square as the variance.
        if is_histogram and not np.isclose(data.weightSquared(), [0, weight, weight**2], atol=0).any():
            raise Unrecognised("the data are weighted")
        channels = members.get(state.getCurrentIndex() if category else None, [])
        if weight and not channels:
            raise Unrecognised(f"the data have events in {state.getCurrentLabel()!r}, which has no pdf")
        for index in channels:
            rows[index].append([weight, *(node.getVal() for node in columns[index])])
    for source, nodes in zip(sources, columns, strict=True):
        if is_histogram and [node.numBins() for node in nodes] != [len(e) - 1 for e in source.edges]:
            raise Unrecognised(f"the data of channel {source.name!r} have other bins than its pdf")
    return [
        _counted(source, np.array(table).reshape(-1, 1 + len(source.observables)), binned=is_histogram)
        for source, table in zip(sources, rows, strict=True)
    ]


def _counted(source: Source, table: Array, *, binned: bool) -> Array:
    weights = table[:, 0]
    if not source.edges:
        if weights.tolist() != [1]:
            raise Unrecognised(f"the data do not hold exactly one count for channel {source.name!r}")
        return table[:, 1]
    positions = np.zeros(len(table), int)
    for node, edges, column in zip(source.observables, source.edges, table[:, 1:].T, strict=True):
        if not ((edges[0] <= column) & (column <= edges[-1])).all():
            raise Unrecognised(f"the data have values of {label(node)!r} outside its range")
        bins = np.searchsorted(edges[1:-1], column, side="right")
        centred = abs(column - (edges[bins] + edges[bins + 1]) / 2) <= 1e-5 * np.diff(edges).min()
        if not centred.all() and (binned or not np.isin(weights, (0, 1)).all()):
            raise Unrecognised(
                f"the data are weighted, and not at the centres of the bins of {label(node)!r}"
            )
        positions = positions * (len(edges) - 1) + bins
    return np.bincount(positions, weights, len(source.volumes)).astype(float)
