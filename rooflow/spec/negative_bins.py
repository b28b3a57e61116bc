"""Negative yields, which the other backgrounds of their bin have to outweigh."""

import re
from collections.abc import Collection

import numpy as np

from rooflow.errors import ModelError, first_few
from rooflow.spec.binned import BinnedSpec
from rooflow.spec.histograms import listed_bins
from rooflow.spec.modifiers import ShapeShift, parameters_of
from rooflow.spec.validation import factors_at

EMPTY_BIN = re.compile(r"stat_.*_empty\[\d+\]$")
"""Finds the parameters of empty bins."""

_ROUNDING = 1e-9  # of the negative yields


def check_removal(spec: BinnedSpec, samples: Collection[str]) -> None:
    """Refuse to remove backgrounds on which the treatment of a negative yield rests.

    That is so if the rest can be negative without them, or if it was raised to cancel them.
    """
    values = {p.name: p.value for p in spec.parameters}
    falls = {p.name: p.lower for p in spec.parameters if EMPTY_BIN.search(p.name) and np.isfinite(p.lower)}
    for channel in spec.channels:
        removed, left, negative, fall = np.zeros((4, len(channel.observed)))
        for sample in channel.samples:
            if any(name in spec.pois for m in sample.modifiers for name in parameters_of(m)):
                continue
            factors = factors_at(sample, values)
            yields = factors * np.maximum(sample.nominal, -np.inf if sample.floor is None else sample.floor)
            if sample.name in samples:
                removed += yields
                continue
            left += yields
            negative -= np.minimum(yields, 0)
            for m in sample.modifiers:
                if isinstance(m, ShapeShift) and m.parameter in falls:
                    fall += factors * m.up * falls[m.parameter]
        slack = _ROUNDING * negative
        was_raised = (removed < 0) & (np.abs(left + removed) <= slack)
        doubtful = (negative > 0) & (was_raised | ((removed > 0) & (left + fall < -slack)))
        if doubtful.any():
            names = [sample.name for sample in channel.samples if sample.name in samples]
            raise ModelError(
                f"channel {channel.name!r}, {listed_bins(doubtful)}: a negative yield is balanced against "
                f"{first_few(names)}, which is to be pruned; build the model without it, or merge bins"
            )
