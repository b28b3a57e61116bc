"""Checks that a spec describes a likelihood, made once so that no engine has to."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from weakref import WeakKeyDictionary

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, naming
from rooflow.spec.binned import BinnedSpec, ChannelSpec, SampleSpec
from rooflow.spec.modifiers import (
    BinFactors,
    BinFormulas,
    Factor,
    FormulaFactor,
    NormShift,
    ShapeShift,
    parameters_of,
)
from rooflow.spec.parameters import Parameter

MAX_BINS = 100_000
MAX_PARAMETERS = 100_000
MAX_YIELD = 1e15

# Models of a grid share their background samples, which are checked once.
_parameters_used: WeakKeyDictionary[SampleSpec, frozenset[str]] = WeakKeyDictionary()


def check_size(count: int, limit: int, what: str) -> None:
    """Refuse a model beyond a stated limit."""
    if count > limit:
        raise ModelError(f"the model has {count} {what}, more than the limit of {limit}; merge or prune some")


def validate(spec: BinnedSpec) -> None:
    """Raise `ModelError` for the first fault of a spec."""
    if not spec.channels:
        raise ModelError("the model has no channels; add or keep at least one")
    check_size(sum(len(channel.observed) for channel in spec.channels), MAX_BINS, "bins")
    check_size(len(spec.parameters), MAX_PARAMETERS, "parameters")
    _check_names("channel", (channel.name for channel in spec.channels))
    _check_names("parameter", (parameter.name for parameter in spec.parameters))
    for parameter in spec.parameters:
        _check_parameter(parameter)
    spanning = {p.name: p.constraint for p in spec.parameters if p.constraint and p.constraint.spans}
    for name, constraint in spanning.items():
        if any(spanning.get(other) != constraint for other in constraint.spans):
            raise ModelError(f"{name!r} is constrained together with {constraint.spans}; treat them alike")
    values = {parameter.name: parameter.value for parameter in spec.parameters}
    for channel in spec.channels:
        with naming(f"channel {channel.name!r}"):
            _check_channel(channel, values)


def _check_names(kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if not isinstance(name, str) or not name:
            raise ModelError(f"the {kind} name {name!r} is not usable; give it a name as text")
        if count > 1:
            raise ModelError(f"{count} {kind}s are named {name!r}; rename or merge them")


def _check_parameter(parameter: Parameter) -> None:
    where = f"parameter {parameter.name!r}"
    if not parameter.lower <= parameter.upper:
        raise ModelError(
            f"{where}: the bounds [{parameter.lower}, {parameter.upper}] are not in order; swap them"
        )
    if not math.isfinite(parameter.value):
        raise ModelError(f"{where}: its value is {parameter.value}; give a finite number")
    if not (parameter.fixed or parameter.lower <= parameter.value <= parameter.upper):
        raise ModelError(
            f"{where}: its value {parameter.value} is outside its bounds "
            f"[{parameter.lower}, {parameter.upper}]; change one or the other"
        )
    if parameter.constraint and not parameter.constraint.is_valid(parameter.value):
        raise ModelError(
            f"{where}: {parameter.constraint} is no distribution; give it a positive, finite width"
        )


def _check_numbers(what: str, values: Array, bins: int, *, least: float = -MAX_YIELD) -> None:
    if values.shape != (bins,):
        raise ModelError(f"{what} has {values.size} bins where {bins} are needed; make the lengths agree")
    if not (values.min() >= least and values.max() <= MAX_YIELD):
        i = int(np.argmin((values >= least) & (values <= MAX_YIELD)))
        raise ModelError(f"{what} is {values[i]} in bin {i}; give a number from {least:g} to {MAX_YIELD:g}")


def _check_channel(channel: ChannelSpec, values: Mapping[str, float]) -> None:
    bins = channel.observed.size
    if not bins or not channel.samples:
        raise ModelError("it has no bins or no samples; add some, or remove the channel")
    _check_numbers("the observed count", channel.observed, bins, least=0)
    _check_names("sample", (sample.name for sample in channel.samples))
    if channel.edges is not None and (
        len(channel.edges) != bins + 1 or not (np.diff(channel.edges) > 0).all()
    ):
        raise ModelError(f"its {bins} bins need {bins + 1} rising edges; correct the edges")
    used = {name for name in channel.pooled_errors if name is not None}
    for sample in channel.samples:
        with naming(f"sample {sample.name!r}"):
            if sample not in _parameters_used or len(sample.nominal) != bins:
                _check_sample(sample, bins)
                _parameters_used[sample] = frozenset(n for m in sample.modifiers for n in parameters_of(m))
        used |= _parameters_used[sample]
    if undefined := [name for name in used if name not in values]:
        raise ModelError(f"the parameter {min(undefined)!r} is used but not defined; define it")
    if channel.floor == 0:
        _check_prediction(channel, values)


def _check_sample(sample: SampleSpec, bins: int) -> None:
    _check_numbers("the yield", sample.nominal, bins)
    if sample.errors is not None:
        _check_numbers("the statistical error", sample.errors, bins, least=0)
    shapes = [m for m in sample.modifiers if isinstance(m, ShapeShift)]
    arrays = [array for m in shapes for array in (m.down, m.up)]
    if shapes and not (all(a.shape == (bins,) for a in arrays) and np.abs(arrays).max() <= MAX_YIELD):
        for shape in shapes:
            _check_numbers(f"the downward shift of {shape.parameter!r}", shape.down, bins)
            _check_numbers(f"the upward shift of {shape.parameter!r}", shape.up, bins)
    for modifier in sample.modifiers:
        if isinstance(modifier, NormShift):
            lowest = min(modifier.down, modifier.up)
            if not (
                math.isfinite(modifier.down + modifier.up)
                and (lowest >= 0 if modifier.width is None else lowest > 0)
            ):
                raise ModelError(
                    f"the normalisation {modifier.parameter!r} has factors {modifier.down} and "
                    f"{modifier.up}; "
                    "give positive factors, such as 0.9 and 1.1"
                )
        elif isinstance(modifier, BinFactors | BinFormulas):
            size = len(modifier.parameters if isinstance(modifier, BinFactors) else modifier.expressions)
            if size != bins:
                raise ModelError(
                    f"{modifier.name!r} has {size} bins where {bins} are needed; make the lengths agree"
                )


def factors_at(sample: SampleSpec, values: Mapping[str, float]) -> Array:
    """The product of a sample's plain factors in each bin. With a formula it is NaN, and has no sign."""
    product = np.ones(len(sample.nominal))
    for modifier in sample.modifiers:
        if isinstance(modifier, Factor):
            product *= values[modifier.parameter]
        elif isinstance(modifier, BinFactors):
            product *= [1.0 if name is None else values[name] for name in modifier.parameters]
        elif isinstance(modifier, FormulaFactor | BinFormulas):
            product *= np.nan
    return product


def _check_prediction(channel: ChannelSpec, values: Mapping[str, float]) -> None:
    nominal = np.array([sample.nominal for sample in channel.samples])
    if nominal.min() >= 0 and nominal.max(axis=0).min() > 0:
        return
    reachable, total = (nominal != 0).any(axis=0), np.zeros(len(channel.observed))
    for sample in channel.samples:
        for modifier in sample.modifiers:
            if isinstance(modifier, ShapeShift):
                reachable |= (modifier.down != 0) | (modifier.up != 0)
        yields = sample.nominal if sample.floor is None else np.maximum(sample.nominal, sample.floor)
        total += yields * factors_at(sample, values)
    for i in np.flatnonzero((channel.observed > 0) & ~reachable):
        raise ModelError(
            f"bin {i} has {channel.observed[i]:g} events observed but none predicted; "
            "merge the bin or add a background"
        )
    for i in np.flatnonzero(total < 0):
        raise ModelError(
            f"bin {i} has a negative total yield of {total[i]:g}; merge the bin with a neighbour"
        )
