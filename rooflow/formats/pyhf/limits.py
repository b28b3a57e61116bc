"""What a spec can say and pyhf cannot."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.spec import (
    BinFormulas,
    BinnedSpec,
    ChannelSpec,
    FormulaFactor,
    Normal,
    NormShift,
    Parameter,
    SampleSpec,
    ShapeShift,
)


def within_default_ranges(spec: BinnedSpec) -> BinnedSpec:
    """The spec with the shifts of clipped samples held to their tool's range, since pyhf does not clip."""
    clipped = (s for channel in spec.channels for s in channel.samples if s.floor is not None)
    shifts = {m.parameter for sample in clipped for m in sample.modifiers if isinstance(m, ShapeShift)}
    parameters = tuple(
        replace(p, lower=p.default_range.lower, upper=p.default_range.upper, default_range=None)
        if p.name in shifts and p.default_range
        else p
        for p in spec.parameters
    )
    return replace(spec, parameters=parameters)


def check_channel(channel: ChannelSpec, parameters: Mapping[str, Parameter]) -> None:
    """Raise for the first thing in a channel that pyhf has no exact form for."""
    for sample in channel.samples:
        where = f"sample {sample.name!r}"
        for m in sample.modifiers:
            if isinstance(m, FormulaFactor | BinFormulas):
                raise ModelError(f"{where} is scaled by the formula {m.name!r}")
            if isinstance(m, NormShift | ShapeShift) and is_interpolated_otherwise(m, sample):
                raise ModelError(f"{m.parameter!r} is interpolated on {where} in another way than pyhf's")
        if is_clipped(sample, parameters):
            raise ModelError(
                f"{where} is clipped at {sample.floor:g}, which its variations can reach; pyhf does not clip"
            )
    if pooled := next(filter(None, channel.pooled_errors), None):
        raise ModelError(f"{pooled!r} is an error that is added to the sum of the samples")
    if channel.floor > 0:
        raise ModelError(f"the total yield is clipped at {channel.floor:g}")


def is_interpolated_otherwise(shift: NormShift | ShapeShift, sample: SampleSpec) -> bool:
    """Whether a shift moves the sample in another way than pyhf's default codes do."""
    if isinstance(shift, NormShift):
        return shift.width is not None and (shift.down, shift.up) != (1, 1)
    return shift.width != 1 or sample.log_morphing or sample.normalised


def is_clipped(sample: SampleSpec, parameters: Mapping[str, Parameter]) -> bool:
    """Whether the sample has a floor that its variations can reach."""
    return sample.floor is not None and bool((_lowest(sample, parameters) < sample.floor).any())


def _lowest(sample: SampleSpec, parameters: Mapping[str, Parameter]) -> Array:
    """A yield for each bin below which the shifts together cannot take it, within their bounds."""
    lowest = sample.nominal.copy()
    for m in sample.modifiers:
        if isinstance(m, ShapeShift):
            p = parameters[m.parameter]
            reach = abs(p.value) if p.fixed else min(max(-p.lower, p.upper), 1e100)
            # Between -1 and 1 the curve dips by no more than its odd part.
            dip = abs(m.up - m.down) / 2 * min(reach, 1)
            lowest -= np.maximum(dip, -reach * np.minimum(m.down, m.up))
    return lowest


def check_shift(parameter: Parameter) -> None:
    """Raise unless the parameter of a normsys or histosys has the constraint that pyhf gives it."""
    match parameter.constraint:
        case Normal(_, 1, None):
            pass
        case other if not parameter.fixed:
            raise ModelError(f"the shift {parameter.name!r} has the constraint {other}, not a unit Gaussian")
