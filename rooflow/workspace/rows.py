"""A data set's rows channel by channel, and the rows of channels as one table."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rooflow._root import as_set, label, owned, root
from rooflow._types import Array, RootObject
from rooflow._variables import at_centres, bin_edges, set_observable, states, variables_of
from rooflow.converters.data import WEIGHT, datahist_frame, dataset_arrays, dataset_frame, shown
from rooflow.errors import ModelError
from rooflow.workspace.structure import ChannelPdf

if TYPE_CHECKING:
    import pandas as pd


class Events(NamedTuple):
    """Events or bins. ``columns`` has a row for each observable; only weighted data have ``variances``."""

    columns: Array
    weights: Array
    variances: Array | None = None


class Rows:
    """A RooFit data set as arrays. It has ``variances`` only if it is a histogram of weighted events."""

    def __init__(self, dataset: RootObject, category: RootObject) -> None:
        self.dataset, self._category = dataset, category
        self.is_histogram = isinstance(dataset, root().RooDataHist)
        self.variances: Array | None = None
        self._columns: dict[str, Any]
        if self.is_histogram:
            frame = datahist_frame(dataset)
            self._columns = {label(node): frame[label(node)] for node in dataset.get()}
            self.weights, variances = frame.iloc[:, -2].to_numpy(), frame.iloc[:, -1].to_numpy()
            # Adding a count to an empty bin as one weighted entry leaves its square as the variance.
            counted = 0.0, self.weights, self.weights**2
            if not np.any([np.isclose(variances, each, atol=0) for each in counted], axis=0).all():
                self.variances = variances
        else:
            self._columns, weights = dataset_arrays(dataset)
            self.weights = np.ones(dataset.numEntries()) if weights is None else weights.copy()
        if not np.isfinite(self.weights).all():
            raise ModelError(
                f"data {dataset.GetName()!r} have weights that are not finite; remove those rows"
            )

    def column(self, node: RootObject) -> Array:
        """The values of one of the workspace's variables, or the indices of a category."""
        if label(node) not in self._columns:
            raise ModelError(f"data {self.dataset.GetName()!r} have no column {label(node)!r}; add it")
        column = self._columns[label(node)]
        if not node.isCategory():
            return np.asarray(column, float)
        indices, stored = states(node), states(self.dataset.get()[node.GetName()])
        if self.is_histogram or indices != stored:  # the data can number the states otherwise
            column = (column if self.is_histogram else shown(self.dataset.get()[node.GetName()], column)).map(
                indices
            )
        return np.asarray(column, float)

    @cached_property
    def _indices(self) -> Array:
        """Those of the category, which in a nested model is a function of the data's categories."""
        if label(self._category) in self._columns or self._category.isFundamental():
            return self.column(self._category)
        inputs = variables_of(self._category)
        distinct, rows = np.unique([self.column(node) for node in inputs], axis=1, return_inverse=True)
        before, indices = owned(as_set(inputs).snapshot()), []
        for values in distinct.T.tolist():
            for node, value in zip(inputs, values, strict=True):
                set_observable(node, value)
            indices.append(self._category.getCurrentIndex())
        as_set(inputs).assign(before)
        return np.array(indices, float)[rows.ravel()]

    def chosen(self, state: str | None) -> Any:
        """Which rows belong to a state."""
        return slice(None) if state is None else self._indices == self._category.lookupIndex(state)

    def events(self, channel: ChannelPdf) -> Events:
        rows = self.chosen(channel.state)
        columns = np.array([self.column(node)[rows] for node in channel.observables])
        return Events(columns, self.weights[rows], None if self.variances is None else self.variances[rows])

    def edges(self, channel: ChannelPdf) -> list[Array] | None:
        """The bins of data that are a histogram, or weights at the centres of the observables' bins."""
        if self.is_histogram:
            return [bin_edges(self.dataset.get()[node.GetName()]) for node in channel.observables]
        if not self.dataset.isWeighted():
            return None
        columns, weights, _ = self.events(channel)
        edges = [bin_edges(node) for node in channel.observables]
        if not all(map(at_centres, columns, edges, strict=False)):
            return None
        # Weighted events of whole numbers can lie there too, but they repeat.
        repeats = np.unique(columns, axis=1).shape[1] < len(weights)
        return None if repeats and (weights != np.rint(weights)).any() else edges

    def frame(self, channel: ChannelPdf) -> pd.DataFrame:
        """A column for each of the channel's observables, then the weights."""
        names = [label(node) for node in channel.observables]
        frame = (datahist_frame if self.is_histogram else dataset_frame)(self.dataset)
        frame = frame[names].assign(**{WEIGHT: self.weights}).iloc[self.chosen(channel.state)]
        if self.is_histogram:  # which has bins in the other channels' observables too
            return frame.groupby(names, as_index=False, observed=True)[[WEIGHT]].sum()
        return frame


def stacked_rows(
    frames: Mapping[Any, pd.DataFrame],
    observables: Sequence[RootObject],
    category: RootObject,
    *,
    in_order: bool = False,
) -> pd.DataFrame:
    """The rows of each state, with a value for the observables of the others.

    They come state by state, or ``in_order`` of the frames' index, if that tells them apart.
    """
    import pandas as pd

    fillers = {label(n): str(n.getCurrentLabel()) if n.isCategory() else n.getVal() for n in observables}
    if any(WEIGHT in frame for frame in frames.values()):
        fillers[WEIGHT] = 1.0
    parts = []
    for state, frame in frames.items():
        missing = {name: value for name, value in fillers.items() if name not in frame}
        parts.append(frame.assign(**missing | _labels(category, state)))
    kinds = {label(n): pd.CategoricalDtype(list(states(n))) for n in observables if n.isCategory()}
    rows = pd.concat([part for part in parts if len(part)] or parts[:1])
    rows = rows.sort_index() if in_order and rows.index.is_unique else rows
    return rows.reset_index(drop=True)[list(fillers)].astype(kinds)


def _labels(category: RootObject, state: str | None) -> dict[str, str]:
    """The columns that put a row into a state. A nested model's states are named like {a;b}."""
    if category is None or state is None:
        return {}
    if isinstance(category, root().RooSuperCategory):
        return dict(zip(map(label, category.inputCatList()), state.strip("{}").split(";"), strict=True))
    return {label(category): state}
