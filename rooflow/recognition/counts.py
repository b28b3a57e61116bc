"""A workspace's data set as counts in the bins of channels."""

from collections.abc import Sequence

import numpy as np

from rooflow._root import label
from rooflow._types import Array
from rooflow._variables import at_centres
from rooflow.recognition.channels import Source
from rooflow.recognition.scalars import Unrecognised
from rooflow.workspace.rows import Rows


def read_counts(rows: Rows, sources: Sequence[Source]) -> list[Array]:
    """The counts of each channel."""
    if rows.variances is not None:
        raise Unrecognised("the data are weighted")
    unread = rows.weights != 0
    for source in sources:
        unread[rows.chosen(source.state)] = False
    if unread.any():
        raise Unrecognised("the data have events in a state which has no pdf")
    return [_counted(source, rows) for source in sources]


def _counted(source: Source, rows: Rows) -> Array:
    columns, weights, _ = rows.events(source)
    if rows.is_histogram:
        bins = [rows.dataset.get()[node.GetName()].numBins() for node in source.observables]
        if bins != [len(edges) - 1 for edges in source.edges]:
            raise Unrecognised(f"the data of channel {source.name!r} have other bins than its pdf")
    if not source.edges:
        if weights.tolist() != [1]:
            raise Unrecognised(f"the data do not hold exactly one count for channel {source.name!r}")
        return columns[0]
    for node, edges, column in zip(source.observables, source.edges, columns, strict=True):
        if not ((edges[0] <= column) & (column <= edges[-1])).all():
            raise Unrecognised(f"the data have values of {label(node)!r} outside its range")
        if not at_centres(column, edges) and (rows.is_histogram or not np.isin(weights, (0, 1)).all()):
            raise Unrecognised(
                f"the data are weighted, and not at the centres of the bins of {label(node)!r}"
            )
    return np.histogramdd(columns.T, list(source.edges), weights=weights)[0].ravel()
