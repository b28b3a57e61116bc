"""Edits of a binned spec, and the naming rules that edits of workspaces share with them."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.spec.binned import BinnedSpec, ChannelSpec, SampleSpec
from rooflow.spec.expression import number, variable
from rooflow.spec.modifiers import BinFactors, Factor, FormulaFactor, Modifier, ShapeShift, parameters_of
from rooflow.spec.negative_bins import check_removal
from rooflow.spec.parameters import Parameter, Poisson

Groups: TypeAlias = Mapping[str, tuple[str, ...]]

_BIN_INDEX = re.compile(r"\[\d+\]$")


def family(name: str) -> str:
    """The name of a per-bin parameter without its bin.

    >>> family("stat_sr[12]"), family("lumi")
    ('stat_sr', 'lumi')
    """
    return _BIN_INDEX.sub("", name)


def matching(
    kind: str,
    patterns: Any,
    names: Collection[str],
    groups: Groups | None = None,
    spared: Collection[str] = (),
) -> list[str]:
    """The names meant by names, groups, per-bin families, globs or lists of these. Globs skip ``spared``."""
    if not isinstance(patterns, str):
        if not isinstance(patterns, Iterable):
            raise ModelError(f"{patterns!r} is not the name of a {kind}; give names as text")
        return list(dict.fromkeys(n for p in patterns for n in matching(kind, p, names, groups, spared)))
    if patterns in names:
        return [patterns]
    if groups and patterns in groups:
        return [name for name in groups[patterns] if name in names]
    if members := [name for name in names if family(name) == patterns]:
        return members
    glob = patterns.replace("[", "[[]")  # brackets hold bin numbers, not sets of characters
    if found := [name for name in names if fnmatchcase(name, glob)]:
        return [name for name in found if name not in spared]
    raise unknown(kind, patterns, [*names, *(groups or ())])


def fixed_parameters(
    known: Mapping[str, Parameter], wanted: Iterable[Any], groups: Groups, pois: Collection[str]
) -> dict[str, Parameter]:
    """The new state of the parameters that patterns, or mappings of patterns to values, fix."""
    changed: dict[str, Parameter] = {}
    for item in wanted:
        for pattern, value in item.items() if isinstance(item, Mapping) else [(item, None)]:
            for name in matching("parameter", pattern, known, groups, spared=pois):
                p = changed.get(name, known[name])
                if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                    raise ModelError(f"{name!r} is to be fixed at {value!r}; give a finite number")
                if value is not None and not p.lower <= float(value) <= p.upper:
                    raise ModelError(
                        f"{name!r} is to be fixed at {value}, outside its bounds [{p.lower:g}, {p.upper:g}]; "
                        "widen them with with_range first"
                    )
                changed[name] = replace(p, fixed=True, value=p.value if value is None else float(value))
    return changed


def bounded(parameter: Parameter, lower: float | None, upper: float | None) -> Parameter:
    """The parameter with other bounds, and its value within them."""
    try:
        low, high = -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)
    except (TypeError, ValueError):
        raise ModelError(f"the bounds of {parameter.name!r} must be numbers or None") from None
    if not low < high:
        raise ModelError(f"the range [{low:g}, {high:g}] of {parameter.name!r} is empty; give lower < upper")
    value = min(max(parameter.value, low), high)
    return replace(parameter, lower=low, upper=high, value=value, default_range=None)


def new_names(mapping: Mapping[str, str], **kinds: Collection[str]) -> list[dict[str, str]]:
    """For each kind of name, the part of a renaming that applies to it, with families spelt out."""
    if not isinstance(mapping, Mapping) or not all(isinstance(n, str) and n for n in mapping.values()):
        raise ModelError("a renaming maps old names to new ones, such as {'r': 'mu'}; give both as text")
    known = dict.fromkeys(each for names in kinds.values() for n in names for each in (family(n), n))
    for name in mapping:
        if name not in known:
            raise unknown("name", name, known)
    renamings = []
    for kind, names in kinds.items():
        new = {n: mapping[family(n)] + n[len(family(n)) :] for n in names if family(n) in mapping}
        new |= {n: mapping[n] for n in names if n in mapping}
        origins: dict[str, str] = {}
        for name in names:
            if (other := origins.setdefault(new.get(name, name), name)) != name:
                raise ModelError(
                    f"the {kind}s {other!r} and {name!r} would both be named {new.get(name, name)!r}; "
                    "choose another name"
                )
        renamings.append(new)
    return renamings


def centre(parameter: Parameter) -> float:
    """The value that a parameter's constraint measured, or else its stored one."""
    constraint = parameter.constraint
    if constraint is None or parameter.fixed:
        return parameter.value
    return constraint.observed / constraint.scale if isinstance(constraint, Poisson) else constraint.observed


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


def _with_channels(spec: BinnedSpec, channels: Sequence[ChannelSpec], gone: Iterable[str] = ()) -> BinnedSpec:
    """Parameters that lose their last use go too, since nothing would determine the free ones."""
    dropped = used_parameters(spec.channels) - used_parameters(channels) | set(gone)
    groups = {group: tuple(n for n in names if n not in dropped) for group, names in spec.groups.items()}
    parameters = tuple(p for p in spec.parameters if p.name not in dropped)
    groups = {group: names for group, names in groups.items() if names}
    return replace(spec, channels=tuple(channels), parameters=parameters, groups=groups)


def selected(spec: BinnedSpec, names: Collection[str]) -> BinnedSpec:
    """The spec with these channels alone."""
    return _with_channels(spec, [channel for channel in spec.channels if channel.name in names])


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
    """The spec without some samples and parameters. A factor's `centre` goes into the yields."""
    if samples:
        check_removal(spec, samples)
    values = {p.name: centre(p) for p in spec.parameters if p.name in parameters}
    channels = [
        replace(
            channel,
            samples=tuple(without_parameters(s, values) for s in channel.samples if s.name not in samples),
            pooled_errors=tuple(None if name in values else name for name in channel.pooled_errors),
        )
        for channel in spec.channels
    ]
    return replace(
        _with_channels(spec, channels, values), pois=tuple(p for p in spec.pois if p not in values)
    )


def without_parameters(sample: SampleSpec, values: Mapping[str, float]) -> SampleSpec:
    """The sample without the shifts of these parameters, and with their factors at these values."""
    if not any(name in values for modifier in sample.modifiers for name in parameters_of(modifier)):
        return sample
    overall, per_bin, kept = 1.0, np.ones(len(sample.nominal)), list[Modifier]()
    for m in sample.modifiers:
        if isinstance(m, FormulaFactor):
            numbers = {name: number(values[name]) for name in parameters_of(m) if name in values}
            kept.append(replace(m, expression=m.expression.substituted(numbers)))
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
    return replace(sample, nominal=sample.nominal * scales, modifiers=tuple(modifiers))


def renamed(
    spec: BinnedSpec,
    parameters: Mapping[str, str],
    channels: Mapping[str, str],
    samples: Mapping[str, str],
    formula_prefix: str = "",
) -> BinnedSpec:
    """The spec under other names."""

    def new(name: Any) -> Any:
        return parameters.get(name, name)

    def modifier(m: Modifier) -> Modifier:
        if isinstance(m, FormulaFactor):
            variables = {name: variable(new(name)) for name in parameters_of(m)}
            return FormulaFactor(formula_prefix + m.name, m.expression.substituted(variables))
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
        tuple(replace(p, name=new(p.name)) for p in spec.parameters),
        tuple(map(new, spec.pois)),
        {group: tuple(map(new, members)) for group, members in spec.groups.items()},
        spec.notes,
    )
