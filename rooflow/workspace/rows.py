"""A data set's rows channel by channel, and the rows of channels as one table."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rooflow._root import label, root
from rooflow._types import Array, RootObject
from rooflow._variables import states
from rooflow.converters.data import WEIGHT, datahist_frame, dataset_frame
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
        self._frame = frame = (datahist_frame if self.is_histogram else dataset_frame)(dataset)
        self.weights, self.variances = np.ones(len(frame)), None
        if self.is_histogram:
            self.weights, variances = frame.iloc[:, -2].to_numpy(), frame.iloc[:, -1].to_numpy()
            # Adding a count to an empty bin as one weighted entry leaves its square as the variance.
            counted = 0.0, self.weights, self.weights**2
            if not np.any([np.isclose(variances, each, atol=0) for each in counted], axis=0).all():
                self.variances = variances
        elif dataset.isWeighted():
            self.weights = frame.iloc[:, -1].to_numpy()
        if not np.isfinite(self.weights).all():
            raise ModelError(
                f"data {dataset.GetName()!r} have weights that are not finite; remove those rows"
            )

    def _column(self, node: RootObject) -> Array:
        if label(node) not in self._frame:
            raise ModelError(f"data {self.dataset.GetName()!r} have no column {label(node)!r}; add it")
        column = self._frame[label(node)]
        return np.asarray(column.map(states(node)) if node.isCategory() else column, float)

    @cached_property
    def _indices(self) -> Array:
        return self._column(self._category)

    def chosen(self, state: str | None) -> Any:
        """Which rows belong to a state."""
        return slice(None) if state is None else self._indices == self._category.lookupIndex(state)

    def events(self, channel: ChannelPdf) -> Events:
        rows = self.chosen(channel.state)
        columns = np.array([self._column(node)[rows] for node in channel.observables])
        return Events(columns, self.weights[rows], None if self.variances is None else self.variances[rows])

    def frame(self, channel: ChannelPdf) -> "pd.DataFrame":
        """A column for each of the channel's observables, then the weights."""
        names = [label(node) for node in channel.observables]
        frame = self._frame[names].assign(**{WEIGHT: self.weights}).iloc[self.chosen(channel.state)]
        if self.is_histogram:  # which has bins in the other channels' observables too
            return frame.groupby(names, as_index=False, observed=True)[[WEIGHT]].sum()
        return frame


def stacked_rows(
    frames: "Mapping[Any, pd.DataFrame]", observables: Sequence[RootObject], category: RootObject
) -> "pd.DataFrame":
    """The rows of each state, with a value for the observables of the others."""
    import pandas as pd

    fillers = {label(n): str(n.getCurrentLabel()) if n.isCategory() else n.getVal() for n in observables}
    if any(WEIGHT in frame for frame in frames.values()):
        fillers[WEIGHT] = 1.0
    parts = []
    for state, frame in frames.items():
        missing = {name: value for name, value in fillers.items() if name not in frame}
        parts.append(frame.assign(**missing | ({} if category is None else {label(category): state})))
    kinds = {label(n): pd.CategoricalDtype(list(states(n))) for n in observables if n.isCategory()}
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)[
        list(fillers)
    ].astype(kinds)
