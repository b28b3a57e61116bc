"""Digests of a model's data, by which a fit is known to belong to it."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.model import Model
from rooflow.results.fit import DataDigest
from rooflow.workspace.root_model import RootModel


def data_digests(model: Model, engine: Engine | None = None) -> dict[str, DataDigest]:
    """A digest for each channel. A Newton ``engine`` on the model saves reading its workspace again."""
    if spec := getattr(engine, "spec", None) or model.spec:
        return {channel.name: _of_counts(channel.observed) for channel in spec.channels}
    return _of_workspace(model.root_model)


def _of_counts(counts: Array) -> DataDigest:
    # With irrational weights, moving events between bins changes the sum.
    return DataDigest(len(counts), float(counts.sum()), float(counts @ np.sin(np.arange(len(counts)) + 1)))


def _of_workspace(model: RootModel) -> dict[str, DataDigest]:
    structure, rows, digests = model.structure, model.rows, {}
    if rows is None:
        return dict.fromkeys(structure.channels, DataDigest(None, 0.0, 0.0))
    for name, channel in structure.channels.items():
        columns, weights, _ = rows.events(channel)
        events = float(weights.sum())
        digests[name] = DataDigest(None, events, float((columns @ weights).sum()) / (events or 1.0))
    return digests
