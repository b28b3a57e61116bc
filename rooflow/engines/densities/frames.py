"""Data as the frames that a user's statistic sees."""

from typing import Any

import numpy as np

from rooflow._root import label
from rooflow._variables import states
from rooflow.converters.data import WEIGHT
from rooflow.engines.densities.binned_channels import BinnedChannel
from rooflow.engines.densities.factors import Data, Factors
from rooflow.spec.bin_counts import frame_of_bins


def tables_of(factors: Factors, data: Data) -> tuple[dict[str | None, Any], dict[str, float]]:
    """By state, the rows of a data set with their weights; and the global observables by name."""
    import pandas as pd

    frames = {
        state: pd.DataFrame(part).rename(columns={"observed": WEIGHT})
        for state, part in _parts(factors, data).items()
    }
    measured = zip(factors.measured, data.measured.tolist(), strict=True)
    return frames, {node.GetName(): value for node, value in list(measured)[len(factors.readings) :]}


def frame_of(factors: Factors, data: Data) -> Any:
    """A row for each event, or for each bin with its ``observed``."""
    import pandas as pd

    readings = list(zip(factors.readings, data.measured, strict=False))
    channels = list(zip(factors.channels, data.events, strict=True))
    counts = [(r.source, np.array([value])) for r, value in readings] + [
        (c.source, e.weights) for c, e in channels
    ]
    if all(source.position is not None for source, _ in counts):
        counts.sort(key=lambda pair: pair[0].position or 0)
        return frame_of_bins({source.name: values for source, values in counts})
    parts = _parts(factors, data)
    if factors.category is None:
        return pd.DataFrame(parts[None])
    name = label(factors.category)
    frames = [pd.DataFrame(part).assign(**{name: state}) for state, part in parts.items()]
    return pd.concat(frames, ignore_index=True).astype({name: pd.CategoricalDtype(list(parts))})


def _parts(factors: Factors, data: Data) -> dict[str | None, dict[str, Any]]:
    import pandas as pd

    parts: dict[str | None, dict[str, Any]] = {}
    for (term, source), value in zip(factors.readings, data.measured, strict=False):
        parts.setdefault(source.state, {})[label(term.form.measured)] = [value]
    for channel, events in zip(factors.channels, data.events, strict=True):
        part = parts[channel.source.state] = {}
        for node, column in zip(channel.observables, events.columns, strict=True):
            names = {index: name for name, index in states(node).items()} if node.isCategory() else None
            part[label(node)] = pd.Series(column).map(names).astype("category") if names else column
        if isinstance(channel, BinnedChannel):
            part["observed"] = events.weights
        elif np.any(events.weights != 1):
            part[WEIGHT] = events.weights
    return parts
