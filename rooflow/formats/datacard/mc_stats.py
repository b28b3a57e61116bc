"""autoMCStats: parameters for the statistical errors of the templates in each bin."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.formats.datacard import default_ranges
from rooflow.formats.datacard.card import McStats
from rooflow.formats.datacard.card_terms import Terms
from rooflow.spec import BinFactors, ChannelSpec, Normal, Parameter, Poisson, SampleSpec, ShapeShift
from rooflow.spec.factor_values import common_factor

GROUP = "autoMCStats"


def with_mc_stats(channel: ChannelSpec, settings: McStats, terms: Terms) -> ChannelSpec:
    """Give each bin one parameter if it holds enough simulated events, otherwise one for each process."""
    counted = [s for s in channel.samples if settings.include_signal or s.name not in terms.signals]
    weights = np.array([common_factor(sample.modifiers, terms.initial_value) for sample in counted])
    total = weights @ [_contents(sample) for sample in counted]
    variance = weights**2 @ [_errors(sample) ** 2 for sample in counted]
    pooled = (variance > 0) & (_effective_events(total, variance) > settings.threshold)
    separate = (variance > 0) & ~pooled
    names = [f"prop_bin{channel.name}_bin{index}" for index in range(total.size)]
    samples: list[SampleSpec] = []
    for sample in channel.samples:
        samples += _per_process(sample, names, separate, settings.threshold, terms)
    shared = tuple(
        _new(_shift(name), terms) if wanted else None for name, wanted in zip(names, pooled, strict=True)
    )
    return replace(channel, samples=tuple(samples), pooled_errors=shared if pooled.any() else ())


def _per_process(
    sample: SampleSpec, bins: Sequence[str], separate: NDArray[np.bool_], threshold: float, terms: Terms
) -> list[SampleSpec]:
    contents, errors = _contents(sample), _errors(sample)
    events = _effective_events(contents, errors**2)
    scaling: list[str | None] = [None] * len(bins)
    adding = scaling.copy()
    for index in np.flatnonzero(separate & (errors > 0)).tolist():
        name, count = f"{bins[index]}_{sample.name}", float(events[index])
        if contents[index] >= 0.999 * errors[index] and count <= threshold:
            scaling[index] = _new(_factor(name, count), terms)
        else:
            adding[index] = _new(_shift(name), terms)
    title, parts = f"{bins[0].removesuffix('_bin0')}_{sample.name}", [sample]
    if any(scaling):
        parts = [replace(sample, modifiers=(*sample.modifiers, BinFactors(title, tuple(scaling))))]
    if any(adding):
        factors = [modifier for modifier in sample.modifiers if not isinstance(modifier, ShapeShift)]
        widths = np.where([name is not None for name in adding], errors, 0.0)
        shifts = BinFactors(f"{title} (additive)", tuple(adding))
        parts.append(SampleSpec(f"{sample.name} (MC stat.)", widths, (*factors, shifts)))
    return parts


def _contents(sample: SampleSpec) -> Array:
    """Combine decides on the floored template, so a negative bin counts as an empty one."""
    return np.maximum(sample.nominal, sample.floor or 0.0)


def _errors(sample: SampleSpec) -> Array:
    assert sample.errors is not None
    return sample.errors


def _effective_events(total: Array, variance: Array) -> Array:
    return np.floor(0.5 + np.divide(total**2, variance, out=np.zeros_like(total), where=variance > 0))


def _shift(name: str) -> Parameter:
    return Parameter(name, 0.0, constraint=Normal(), default_range=default_ranges.UNIT_GAUSSIAN)


def _factor(name: str, count: float) -> Parameter:
    usual = default_ranges.of_simulated_events(count)
    return Parameter(name, 1.0, lower=0.0, constraint=Poisson(count, count), default_range=usual)


def _new(parameter: Parameter, terms: Terms) -> str:
    if terms.parameters.setdefault(parameter.name, parameter) is not parameter:
        raise ModelError(
            f"autoMCStats needs the name {parameter.name!r}, which is taken; rename its other use"
        )
    terms.card.groups.setdefault(GROUP, []).append(parameter.name)
    return parameter.name
