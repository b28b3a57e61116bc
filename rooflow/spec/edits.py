"""Edits of a binned spec, and of the parameters of any model."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rooflow._matching import Groups, family, matching
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.spec.binned import BinnedSpec, ChannelSpec, SampleSpec, Simulation
from rooflow.spec.expression import Expression, number, variable
from rooflow.spec.modifiers import (
    BinFactors,
    BinFormulas,
    Factor,
    FormulaFactor,
    Modifier,
    ShapeShift,
    parameters_of,
    substituted,
)
from rooflow.spec.negative_bins import check_removal
from rooflow.spec.parameters import Parameter
from rooflow.spec.shared_errors import with_remaining_errors


def fixed_parameters(
    known: Mapping[str, Parameter], wanted: Iterable[Any], groups: Groups, pois: Collection[str]
) -> dict[str, Parameter]:
    """The new state of the parameters that patterns, or mappings of patterns to values, fix."""
    changed: dict[str, Parameter] = {}
    for item in wanted:
        for pattern, value in item.items() if isinstance(item, Mapping) else [(item, None)]:
            for name in matching("parameter", pattern, known, groups, spared=pois):
                p = changed.get(name, known[name])
                changed[name] = replace(p if value is None else with_value(p, float(value)), fixed=True)
    return changed


def with_value(parameter: Parameter, value: float) -> Parameter:
    """The parameter with another stored value."""
    if not parameter.lower <= value <= parameter.upper:
        raise ModelError(
            f"{parameter.name!r} is to be set to {value:g}, outside its bounds [{parameter.lower:g}, "
            f"{parameter.upper:g}]; widen them with with_range first"
        )
    return replace(parameter, value=value)


def bounded(parameter: Parameter, lower: float | None, upper: float | None) -> Parameter:
    """The parameter with other bounds, and its value within them."""
    low, high = -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)
    if not low < high:
        raise ModelError(f"the range [{low:g}, {high:g}] of {parameter.name!r} is empty; give lower < upper")
    value = min(max(parameter.value, low), high)
    return replace(parameter, lower=low, upper=high, value=value, default_range=None)


def used_parameters(channels: Iterable[ChannelSpec]) -> set[str]:
    """The names that the yields read."""
    used = set()
    for channel in channels:
        used |= {name for s in channel.samples for m in s.modifiers for name in parameters_of(m)}
        used |= {name for name in channel.pooled_errors if name is not None}
    return used


def with_parameters(spec: BinnedSpec, changed: Mapping[str, Parameter], pois: Sequence[str]) -> BinnedSpec:
    """The spec with some parameters in another state, and these POIs."""
    return replace(spec, parameters=tuple(changed.get(p.name, p) for p in spec.parameters), pois=tuple(pois))


def with_channels(spec: BinnedSpec, channels: Sequence[ChannelSpec], gone: Iterable[str] = ()) -> BinnedSpec:
    """The spec with other channels. Parameters that lose their last use go, since nothing determines them."""
    unused = used_parameters(spec.channels) - used_parameters(channels)
    tied = {n for p in spec.parameters if p.constraint and p.name not in unused for n in p.constraint.spans}
    for name in tied.intersection(gone):
        raise ModelError(f"{name!r} shares its constraint with other parameters; fix it instead")
    dropped = unused - tied | set(gone)
    groups = {group: tuple(n for n in names if n not in dropped) for group, names in spec.groups.items()}
    parameters = tuple(p for p in spec.parameters if p.name not in dropped)
    groups = {group: names for group, names in groups.items() if names}
    return replace(spec, channels=tuple(channels), parameters=parameters, groups=groups)


def selected(spec: BinnedSpec, names: Collection[str]) -> BinnedSpec:
    """The spec with these channels alone."""
    return with_channels(spec, [channel for channel in spec.channels if channel.name in names])


def blinded(spec: BinnedSpec, names: Collection[str]) -> BinnedSpec:
    """The spec without the counts of these channels."""
    channels = (
        replace(c, observed=np.zeros_like(c.observed), blind=True) if c.name in names else c
        for c in spec.channels
    )
    return replace(spec, channels=tuple(channels))


def sample_names(spec: BinnedSpec) -> list[str]:
    return list(dict.fromkeys(sample.name for channel in spec.channels for sample in channel.samples))


def pruned(spec: BinnedSpec, parameters: Collection[str], samples: Collection[str]) -> BinnedSpec:
    """The spec without some samples and parameters. A factor's centre goes into the yields."""
    if samples:
        check_removal(spec, samples)
    values = {p.name: p.centre for p in spec.parameters if p.name in parameters}
    channels = [
        replace(
            channel,
            samples=tuple(without_parameters(s, values) for s in channel.samples if s.name not in samples),
            pooled_errors=tuple(None if name in values else name for name in channel.pooled_errors),
        )
        for channel in spec.channels
    ]
    edited = with_channels(spec, channels, values)
    edited = replace(edited, pois=tuple(p for p in spec.pois if p not in values))
    return with_remaining_errors(spec, edited) if samples else edited


def without_parameters(sample: SampleSpec, values: Mapping[str, float]) -> SampleSpec:
    """The sample without the shifts of these parameters, and with their factors at these values."""
    if not any(name in values for modifier in sample.modifiers for name in parameters_of(modifier)):
        return sample
    overall, per_bin, kept = 1.0, np.ones(len(sample.nominal)), list[Modifier]()
    for m in sample.modifiers:
        if isinstance(m, FormulaFactor | BinFormulas):
            kept.append(
                substituted(m, {name: number(values[name]) for name in parameters_of(m) if name in values})
            )
        elif isinstance(m, BinFactors):
            per_bin *= [values[name] if name and name in values else 1.0 for name in m.parameters]
            if any(left := tuple(None if name in values else name for name in m.parameters)):
                kept.append(replace(m, parameters=left))
        elif m.parameter not in values:
            kept.append(m)
        elif isinstance(m, Factor):
            overall *= values[m.parameter]
    if ((per_bin != 1).any() and (sample.floor or sample.normalised)) or (
        sample.floor is not None and min(overall, per_bin.min()) < 0
    ):
        raise ModelError(f"the factors of sample {sample.name!r} cannot go into its yields; fix them instead")
    return replace(
        rescaled(replace(sample, modifiers=tuple(kept)), overall * per_bin),
        floor=sample.floor and sample.floor * overall,
        errors=None if sample.errors is None else sample.errors * abs(overall),
    )


def rescaled(sample: SampleSpec, scales: Array) -> SampleSpec:
    """The sample with its template and that template's variations multiplied, bin by bin."""
    modifiers = (
        replace(m, down=m.down * scales, up=m.up * scales)
        if isinstance(m, ShapeShift) and not sample.log_morphing
        else m
        for m in sample.modifiers
    )
    own = sample.simulation and Simulation(
        sample.simulation.errors * np.abs(scales), sample.simulation.raised * scales
    )
    return replace(sample, nominal=sample.nominal * scales, modifiers=tuple(modifiers), simulation=own)


def renamed(
    spec: BinnedSpec,
    parameters: Mapping[str, str],
    channels: Mapping[str, str],
    samples: Mapping[str, str],
    formula_prefix: str = "",
) -> BinnedSpec:
    """The spec under other names."""
    variables, done = {old: variable(name) for old, name in parameters.items()}, dict[int, Expression]()

    def new(name: Any) -> Any:
        return parameters.get(name, name)

    def modifier(m: Modifier) -> Modifier:
        if isinstance(m, FormulaFactor | BinFormulas):
            return replace(substituted(m, variables, done), name=formula_prefix + m.name)
        if isinstance(m, BinFactors):
            families = {family(new(name)) for name in parameters_of(m)}
            return BinFactors(families.pop() if len(families) == 1 else m.name, tuple(map(new, m.parameters)))
        return replace(m, parameter=new(m.parameter)) if m.parameter in parameters else m

    def channel(c: ChannelSpec) -> ChannelSpec:
        own = tuple(
            replace(s, name=samples.get(s.name, s.name), modifiers=tuple(map(modifier, s.modifiers)))
            for s in c.samples
        )
        pooled = tuple(map(new, c.pooled_errors))
        return replace(c, name=channels.get(c.name, c.name), samples=own, pooled_errors=pooled)

    return BinnedSpec(
        tuple(map(channel, spec.channels)),
        tuple(
            replace(p, name=new(p.name), constraint=p.constraint and p.constraint.renamed(parameters))
            for p in spec.parameters
        ),
        tuple(map(new, spec.pois)),
        {group: tuple(map(new, members)) for group, members in spec.groups.items()},
        spec.notes,
    )


def channels_reading(spec: BinnedSpec, parameter: str) -> list[str]:
    """The channels that a parameter changes."""
    return [
        channel.name
        for channel in spec.channels
        if any(
            s.nominal.any() and parameter in parameters_of(m) for s in channel.samples for m in s.modifiers
        )
    ]


def with_poi_apart(spec: BinnedSpec, poi: str, names: Mapping[str, str]) -> BinnedSpec:
    """The spec in which, by channel, the POIs of these names take the place of one."""
    if any(
        poi in parameters_of(m)
        for m in spec.modifiers
        if not isinstance(m, Factor | FormulaFactor | BinFormulas)
    ):
        raise ModelError(
            f"{poi!r} is not a factor on samples, so channels cannot each have their own; choose another POI"
        )
    pois, channels = list(dict.fromkeys(names.values())), list[ChannelSpec]()
    for channel in spec.channels:
        own = names.get(channel.name, pois[0])
        channels += renamed(BinnedSpec((channel,), ()), {poi: own}, {}, {}, f"{own}: ").channels
    original = next(parameter for parameter in spec.parameters if parameter.name == poi)
    parameters = [replace(original, name=own, fixed=False) for own in pois]
    parameters += [parameter for parameter in spec.parameters if parameter is not original]
    pois += [other for other in spec.pois if other != poi]
    return BinnedSpec(tuple(channels), tuple(parameters), tuple(pois), notes=spec.notes)
