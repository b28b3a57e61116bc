"""Digests of a model's data, by which a fit is known to belong to it."""

import numpy as np

from rooflow._root import owned
from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.model import Model
from rooflow.results.fit import DataDigest
from rooflow.spec import BinnedSpec
from rooflow.workspace.root_model import RootModel


def data_digests(model: Model, engine: Engine | None = None) -> dict[str, DataDigest]:
    """A digest for each channel. A Newton ``engine`` on the model saves reading its workspace again."""
    spec = getattr(engine, "spec", None) or model.binned_spec()
    if isinstance(spec, BinnedSpec):
        return {channel.name: _of_counts(channel.observed) for channel in spec.channels}
    return _of_workspace(model.root_model)


def _of_counts(counts: Array) -> DataDigest:
    # With irrational weights, moving events between bins changes the sum.
    return DataDigest(len(counts), float(counts.sum()), float(counts @ np.sin(np.arange(len(counts)) + 1)))


def _of_workspace(model: RootModel) -> dict[str, DataDigest]:
    from rooflow.workspace.edits.channels import channel_pdfs, index_category

    data, index, pdfs = model.data, index_category(model), channel_pdfs(model)
    if data is None:
        return dict.fromkeys(pdfs, DataDigest(None, 0.0, 0.0))
    split = () if index is None else data.split(index, True)
    parts = {None: data} | {part.GetName(): part for part in split}
    digests = {}
    for name, (state, pdf) in pdfs.items():
        events = parts[state].sumEntries() if state in parts else 0.0
        observables = owned(pdf.getObservables(data))
        means = [parts[state].mean(node) for node in observables if events and not node.isCategory()]
        digests[name] = DataDigest(None, events, float(sum(means)))
    return digests
