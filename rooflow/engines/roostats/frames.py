"""Data as the frames that a user's statistic sees."""

from typing import Any

import numpy as np

from rooflow._root import label
from rooflow.converters.data import WEIGHT, states
from rooflow.engines.roostats.binned import BinnedChannel
from rooflow.engines.roostats.reading import Data, Structure
from rooflow.workspace.root_model import CHANNEL_POSITION


def frame_of(structure: Structure, data: Data) -> Any:
    """A row for each event, or for each bin with its ``observed``."""
    import pandas as pd

    readings = list(zip(structure.readings, data.measured, strict=False))
    channels = list(zip(structure.channels, data.events, strict=True))
    counts = [(r.term.pdf, np.array([value])) for r, value in readings] + [
        (c.pdf, e.weights) for c, e in channels
    ]
    if all(pdf.getStringAttribute(CHANNEL_POSITION) for pdf, _ in counts):
        counts.sort(key=lambda pair: int(pair[0].getStringAttribute(CHANNEL_POSITION)))
        return pd.DataFrame(
            {
                "channel": [label(pdf) for pdf, values in counts for _ in values],
                "bin": np.concatenate([np.arange(len(values)) for _, values in counts]),
                "observed": np.concatenate([values for _, values in counts]),
            }
        )
    parts: dict[str | None, dict[str, Any]] = {}
    for (term, state), value in readings:
        parts.setdefault(state, {})[label(term.form.measured)] = [value]
    for channel, events in channels:
        part = parts[channel.state] = {}
        for node, column in zip(channel.observables, events.columns, strict=True):
            names = {index: name for name, index in states(node).items()} if node.isCategory() else None
            part[label(node)] = pd.Series(column).map(names).astype("category") if names else column
        if isinstance(channel, BinnedChannel):
            part["observed"] = events.weights
        elif np.any(events.weights != 1):
            part[WEIGHT] = events.weights
    if structure.category is None:
        return pd.DataFrame(parts[None])
    name = label(structure.category)
    frames = [pd.DataFrame(part).assign(**{name: state}) for state, part in parts.items()]
    return pd.concat(frames, ignore_index=True).astype({name: pd.CategoricalDtype(list(parts))})
