"""The bins of a spec as the rows of a frame."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.spec.binned import BinnedSpec, ChannelSpec
from rooflow.spec.histograms import (
    as_floats,
    check_same_bins,
    observation_notes,
    read_histogram,
    series_labels,
)


def frame_of_bins(counts: Mapping[str, Array]) -> Any:
    """A frame of ``channel``, ``bin`` and ``observed``, given the counts of each channel."""
    import pandas as pd

    sizes = [len(own) for own in counts.values()]
    return pd.DataFrame(
        {
            "channel": np.repeat(list(counts), sizes),
            "bin": np.concatenate([np.arange(size) for size in sizes]),
            "observed": np.concatenate(list(counts.values())),
        }
    )


def by_channel(data: Any, channels: Collection[str]) -> Mapping[str, Any] | None:
    """A mapping, or a Series that is labelled by channels as one. None for other data."""
    labels = series_labels(data)
    if not any(label in channels for label in labels):
        return data if isinstance(data, Mapping) else None
    if len(set(labels)) < len(labels):
        raise ModelError("a Series names a channel twice; give a mapping of channels to lists of numbers")
    return dict(data.items())


def with_counts(spec: BinnedSpec, data: Any) -> BinnedSpec | None:
    """The spec with other counts, or None if the data are in a form that only a workspace can read."""
    sizes = {channel.name: len(channel.observed) for channel in spec.channels}
    if hasattr(data, "columns"):
        if not {"channel", "bin", "observed"} <= set(data.columns):
            return None
        tables = {name: table.sort_values("bin") for name, table in data.groupby("channel", dropna=False)}
        for name, table in tables.items():
            if list(table["bin"]) != list(range(len(table))):
                raise ModelError(f"the bins of channel {name!r} are not numbered 0, 1, ...; give each once")
        data = {name: table["observed"] for name, table in tables.items()}
    elif hasattr(data, "numEntries"):
        return None
    elif (named := by_channel(data, sizes)) is not None:
        data = named
    elif len(sizes) == 1:
        data = dict.fromkeys(sizes, data)
    else:
        counts = _counts(data)
        if len(counts) != sum(sizes.values()):
            raise ModelError(
                f"{len(counts)} counts are given for {sum(sizes.values())} bins; give one for each"
            )
        if not hasattr(data, "axes") and np.ndim(data) > 1 and set(sizes.values()) != {np.shape(data)[-1]}:
            raise ModelError(f"the counts have the shape {np.shape(data)}; give a row for each channel")
        data = spec.by_channel(counts)
    if not data:
        raise ModelError("no counts are given; give those of at least one channel")
    for name in data.keys() - sizes.keys():
        raise unknown("channel", name, sizes)
    channels = (
        replace(c, observed=_counts(data[c.name], c), blind=False) if c.name in data else c
        for c in spec.channels
    )
    histograms = filter(None, (read_histogram("the observation", source) for source in data.values()))
    notes = [*spec.notes, *(note for histogram in histograms for note in observation_notes(histogram))]
    return replace(spec, channels=tuple(channels), notes=tuple(dict.fromkeys(notes)))


def _counts(source: Any, channel: ChannelSpec | None = None) -> Array:
    if histogram := read_histogram("the observation", source):
        if channel and channel.edges is not None:
            check_same_bins(f"the observation of channel {channel.name!r}", histogram.axes, (channel.edges,))
        source = histogram.values
    counts = as_floats(source)
    if counts is None:
        raise ModelError(f"the counts are {source!r:.60}; give one number for each bin")
    counts = counts.ravel()
    if channel and len(counts) != len(channel.observed):
        raise ModelError(
            f"{len(counts)} counts are given for {len(channel.observed)} bins of channel {channel.name!r}; "
            "give one for each"
        )
    return counts
