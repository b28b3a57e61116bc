"""Pseudo-data for a binned model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rooflow.errors import ModelError, unknown
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.spec import BinnedSpec
from rooflow.spec.bin_counts import frame_of_bins


def generate_counts(
    spec: BinnedSpec, events: int | None, seed: int | None, values: Mapping[str, float]
) -> Any:
    """A frame of Poisson counts, or of multinomial ones if the number of events is given."""
    point = {parameter.name: parameter.value for parameter in spec.parameters}
    for name in values.keys() - point.keys():
        raise unknown("parameter", name, point)
    means = BinnedLikelihood(spec).expected(np.array(list({**point, **values}.values()), float)).bins
    if not 0 < means.sum() < np.inf:
        raise ModelError(
            f"cannot draw {events or 'any'} events where {means.sum():g} are expected; check the values"
        )
    rng = np.random.default_rng(seed)
    counts = rng.poisson(means) if events is None else rng.multinomial(events, means / means.sum())
    return frame_of_bins(spec.by_channel(counts.astype(float)))
