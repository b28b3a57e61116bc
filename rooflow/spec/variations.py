"""Edits of a spec's systematic variations."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from math import log
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, first_few
from rooflow.spec.binned import BinnedSpec, ChannelSpec, SampleSpec
from rooflow.spec.edits import used_parameters, with_channels, without_parameters
from rooflow.spec.modifiers import (
    Factor,
    Modifier,
    NormShift,
    ShapeShift,
    parameters_of,
)
from rooflow.spec.shared_errors import with_remaining_errors

_SPANS = 12  # that cross-validation tries
_MOST_SMOOTHED_BINS = 2000  # the weights are a square matrix of this size


def _mapped(spec: BinnedSpec, edit: Callable[[ChannelSpec, SampleSpec], SampleSpec]) -> list[ChannelSpec]:
    return [replace(c, samples=tuple(edit(c, sample) for sample in c.samples)) for c in spec.channels]


def _with_shifts(
    spec: BinnedSpec,
    names: Collection[str],
    kinds: Any,
    edit: Callable[[ChannelSpec, SampleSpec, Any], Modifier],
) -> BinnedSpec:
    """The spec with other modifiers in the place of these parameters' shifts of some kinds."""

    def is_meant(modifier: Any) -> bool:
        return isinstance(modifier, kinds) and modifier.parameter in names

    def edited(channel: ChannelSpec, sample: SampleSpec) -> SampleSpec:
        return replace(
            sample, modifiers=tuple(edit(channel, sample, m) if is_meant(m) else m for m in sample.modifiers)
        )

    if not any(map(is_meant, spec.modifiers)):
        listed = first_few(list(names)) or "an empty list"
        raise ModelError(f"no template varies with {listed} in that way; name a systematic that has a shape")
    return replace(spec, channels=tuple(_mapped(spec, edited)))


def smoothed(
    spec: BinnedSpec,
    names: Collection[str],
    span: float | None,
    where: Callable[[str, str, str], bool] | None = None,
) -> BinnedSpec:
    """The spec with these parameters' shapes smoothed. Bins without a positive yield stay as they are.

    ``where`` chooses by the names of the parameter, the channel and the sample.
    """

    def smooth(channel: ChannelSpec, sample: SampleSpec, shift: ShapeShift) -> ShapeShift:
        if where and not where(shift.parameter, channel.name, sample.name):
            return shift
        places = np.flatnonzero(sample.nominal > 0)
        if len(places) > _MOST_SMOOTHED_BINS:
            raise ModelError(
                f"sample {sample.name!r} has over {_MOST_SMOOTHED_BINS} bins to smooth; rebin it"
            )
        yields, sides = sample.nominal[places], [shift.down.copy(), shift.up.copy()]
        for side in sides if len(places) > 2 else ():
            ratios = np.exp(side[places]) if sample.log_morphing else 1 + side[places] / yields
            found = np.maximum(_lowess(places, ratios, yields, span), min(ratios.min(), 1.0))
            found *= (ratios @ yields) / (found @ yields) if found @ yields > 0 else 1.0
            side[places] = np.log(found) if sample.log_morphing else (found - 1) * yields
        return replace(shift, down=sides[0], up=sides[1])

    return _with_shifts(spec, names, ShapeShift, smooth)


def _lowess(x: Any, y: Array, weights: Array, span: float | None) -> Array:
    """At each point, the straight line through its neighbours with tricube weights."""
    distances = np.subtract.outer(x, x).astype(float)

    def projector(reach: float, *, own: float = 1.0) -> Array:
        near = np.maximum(1 - np.abs(distances / reach) ** 3, 0) ** 3 * weights
        near[np.diag_indices(len(x))] *= own
        near /= near.sum(axis=1, keepdims=True)
        centred = distances - (centre := (near * distances).sum(axis=1, keepdims=True))
        return near * (1 - centre * centred / ((near * centred**2).sum(axis=1, keepdims=True) + 1e-12))

    def missed(reach: float) -> float:
        """By the other points alone."""
        return float(weights @ (projector(reach, own=1e-9) @ y - y) ** 2)

    # With fewer than two neighbours, a point at an end has no line through the others.
    least = 2.5 * float(np.diff(x).max())
    return projector(span or min(np.geomspace(least, 2 * (np.ptp(x) + least), _SPANS), key=missed)) @ y


def symmetrised(spec: BinnedSpec, names: Collection[str], *, larger: bool) -> BinnedSpec:
    """The spec with these parameters' shifts down opposite to those up."""

    def size(down: Any, up: Any) -> Any:
        if larger or not (np.any(down) and np.any(up)):
            return np.where(np.abs(up) >= np.abs(down), up, -down)
        return (up - down) / 2

    def mirrored(sample: SampleSpec, name: str, change: float) -> NormShift:
        if abs(change) >= 1:
            raise ModelError(
                f"{name!r} changes {sample.name!r} by {change:.0%}, which has no mirror image above zero; "
                "leave it as it is"
            )
        return NormShift(name, 1 - change, 1 + change)

    def symmetric(_: ChannelSpec, sample: SampleSpec, shift: ShapeShift | NormShift) -> Modifier:
        name, nominal = shift.parameter, sample.nominal
        own = {type(m): m for m in sample.modifiers if parameters_of(m) == (name,)}
        norm, shape = own.get(NormShift), own.get(ShapeShift)
        is_plain = not (sample.normalised or sample.log_morphing) and nominal.sum() > 0
        if is_plain and isinstance(norm, NormShift) and norm.width is None and isinstance(shape, ShapeShift):
            # The two are parts of one variation, which is mirrored as a whole.
            step = size(
                norm.down * (nominal + shape.down) - nominal, norm.up * (nominal + shape.up) - nominal
            )
            whole = mirrored(sample, name, float(step.sum() / nominal.sum()))
            down, up = (nominal - step) / whole.down - nominal, (nominal + step) / whole.up - nominal
            return whole if shift is norm else replace(shape, down=down, up=up)
        if isinstance(shift, ShapeShift):
            return replace(shift, down=-(up := size(shift.down, shift.up)), up=up)
        if shift.width is None:
            return mirrored(sample, name, float(size(shift.down - 1, shift.up - 1)))
        factor = float(np.exp(size(log(shift.down), log(shift.up))))  # as in Combine's lnN
        return replace(shift, down=1 / factor, up=factor)

    return _with_shifts(spec, names, ShapeShift | NormShift, symmetric)


def decorrelated(spec: BinnedSpec, names: Collection[str], ways: Sequence[str]) -> BinnedSpec:
    """The spec with a copy of these parameters for each channel, sample or kind of modifier."""
    known = {parameter.name: parameter for parameter in spec.parameters}
    whole = {
        n
        for m in spec.modifiers
        if not isinstance(m, Factor | NormShift | ShapeShift)
        for n in parameters_of(m)
    }
    whole |= {name for channel in spec.channels for name in channel.pooled_errors if name}
    for name in names:
        if name in whole or name in spec.pois or ((own := known[name].constraint) and own.spans):
            raise ModelError(
                f"{name!r} is a POI, belongs to a bin or a formula, or shares its constraint, so it cannot "
                "be split; leave it out"
            )
    parts: dict[str, dict[str, tuple[str, ...]]] = {name: {} for name in names}

    def split(channel: ChannelSpec, sample: SampleSpec) -> SampleSpec:
        modifiers = []
        for m in sample.modifiers:
            if isinstance(m, Factor | NormShift | ShapeShift) and m.parameter in parts:
                kind = "shape" if isinstance(m, ShapeShift) else "norm"
                key = tuple({"channel": channel.name, "sample": sample.name, "kind": kind}[w] for w in ways)
                new = "_".join([m.parameter, *key])
                taken = new in known or any(new in own for n, own in parts.items() if n != m.parameter)
                if taken or parts[m.parameter].setdefault(new, key) != key:
                    raise ModelError(f"two parameters would be named {new!r}; rename one of its parts first")
                m = replace(m, parameter=new)
            modifiers.append(m)
        return replace(sample, modifiers=tuple(modifiers))

    channels = _mapped(spec, split)
    parameters = [replace(p, name=new) for p in spec.parameters for new in parts.get(p.name) or [p.name]]
    groups = {
        group: tuple(new for name in members for new in parts.get(name) or [name])
        for group, members in ({name: (name,) for name in names} | dict(spec.groups)).items()
    }
    return replace(spec, channels=tuple(channels), parameters=tuple(parameters), groups=groups)


def pruned_in(spec: BinnedSpec, names: Collection[str], samples: Collection[str]) -> BinnedSpec:
    """The spec in which some samples do not have these parameters."""
    values = {p.name: p.centre for p in spec.parameters if p.name in names}
    within = [replace(c, samples=tuple(s for s in c.samples if s.name in samples)) for c in spec.channels]
    if used_parameters(within).isdisjoint(values):
        raise ModelError(
            f"{first_few(list(samples))} have none of {first_few(list(values))}; check the names"
        )
    channels = _mapped(spec, lambda _, s: without_parameters(s, values) if s.name in samples else s)
    return with_remaining_errors(spec, with_channels(spec, channels))


def pruned_below(
    spec: BinnedSpec, names: Collection[str], samples: Collection[str], least: float
) -> BinnedSpec:
    """The spec without those shifts of constrained parameters that change no bin by this fraction."""
    constrained = [p for p in spec.parameters if p.name in names and p.name not in spec.pois]
    # A shift is given at +-1, which need not be one sigma from its centre.
    reach = {p.name: abs(p.centre) + prior.width for p in constrained if (prior := p.prior)}

    def is_small(sample: SampleSpec, m: Modifier) -> bool:
        if not isinstance(m, NormShift | ShapeShift) or m.parameter not in reach:
            return False
        sides = np.array([m.down, m.up])
        if isinstance(m, NormShift):
            return bool(reach[m.parameter] * np.abs(sides - 1).max() < least)
        changes = np.expm1(sides) * sample.nominal if sample.log_morphing else sides
        return bool(
            ((reach[m.parameter] * np.abs(changes) < least * np.abs(sample.nominal)) | (changes == 0)).all()
        )

    def lighter(_: ChannelSpec, sample: SampleSpec) -> SampleSpec:
        kept = tuple(m for m in sample.modifiers if not (sample.name in samples and is_small(sample, m)))
        return replace(sample, modifiers=kept)

    return with_channels(spec, _mapped(spec, lighter))
