"""A spec with other signal yields, which keep the relative uncertainties of its own."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.builders.arrays import as_binned
from rooflow.builders.counting import STRENGTH
from rooflow.errors import ModelError, unknown
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Factor,
    Modifier,
    NormShift,
    Parameter,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.bin_counts import by_channel
from rooflow.spec.edits import rescaled
from rooflow.spec.factor_values import LOG_NORMAL_WIDTH, common_factor, evaluate
from rooflow.spec.histograms import Binned, check_same_bins, listed_bins
from rooflow.spec.modifiers import BIN_BY_BIN, BinFormulas, parameters_of

type Normalisation = tuple[Modifier, ...]
"""The modifiers of a sample that act on all its bins alike."""
type Prediction = Callable[[BinnedSpec], Array]
"""Gives the counts that a spec expects at its stored values."""

# Below this fraction of a signal's fullest bin, a bin is empty. Datacards fill theirs with 1e-9 of the total.
_EMPTY = 1e-6


class SignalPoint(NamedTuple):
    """``source`` is yields, a patch's operations, or the path of a patch."""

    name: str
    coordinates: dict[str, Any]
    source: Any


def with_signal_yields(spec: BinnedSpec, yields: Any, predict: Prediction) -> BinnedSpec:
    """The spec whose signal has these yields, for all bins in order or by channel, where the POI is 1."""
    named = by_channel(yields, [channel.name for channel in spec.channels])
    given = as_binned("the signal", yields) if named is None else _in_order(spec, named)
    sizes = [len(channel.observed) for channel in spec.channels]
    if len(given.values) != sum(sizes):
        raise ModelError(
            f"the signal has {len(given.values)} yields for {sum(sizes)} bins; give one for each"
        )
    if len(sizes) == 1 and (edges := spec.channels[0].edges) is not None:
        check_same_bins("the signal", given.axes, (edges,))

    signal = _Signal(spec, given.values, predict)
    parts = np.split(given.values, np.cumsum(sizes)[:-1])
    channels = tuple(signal.channel(c, part) for c, part in zip(spec.channels, parts, strict=True))
    notes = [*spec.notes, *signal.notes]
    if given.errors is not None:
        notes.append("the histogram's own errors are not used: the signal has the model's relative ones")
    strength = signal.strength
    parameters = (strength, *(p for p in spec.parameters if p.name != strength.name))
    pois = spec.pois or (strength.name,)
    return replace(spec, channels=channels, parameters=parameters, pois=pois, notes=tuple(notes))


def _in_order(spec: BinnedSpec, named: Mapping[str, Any]) -> Binned:
    """The yields of all bins, from those of channels. Only channels without a signal may be left out."""
    for name in named.keys() - {channel.name for channel in spec.channels}:
        raise unknown("channel", name, (channel.name for channel in spec.channels))
    strength, parts = Factor(spec.pois[0] if spec.pois else STRENGTH.name), []
    for channel in spec.channels:
        what, bins = f"the signal of channel {channel.name!r}", len(channel.observed)
        has_signal = any(strength in s.modifiers and s.nominal.any() for s in channel.samples)
        if has_signal and channel.name not in named:
            raise ModelError(f"{what} is missing, though the model has one there; give it, be it 0")
        part = as_binned(what, named.get(channel.name, np.zeros(bins)))
        if len(part.values) != bins:
            raise ModelError(f"{what} has {len(part.values)} yields for {bins} bins; give one for each")
        check_same_bins(what, part.axes, () if channel.edges is None else (channel.edges,))
        parts.append(part)
    errors = [0 * part.values if part.errors is None else part.errors for part in parts]
    has_errors = any(part.errors is not None for part in parts)
    return Binned(np.concatenate([p.values for p in parts]), np.concatenate(errors) if has_errors else None)


class _Signal:
    """The samples that a spec's first POI scales, on their way to new yields."""

    def __init__(self, spec: BinnedSpec, yields: Array, predict: Prediction) -> None:
        self._predict = predict
        self._poi = spec.pois[0] if spec.pois else STRENGTH.name
        self._values = {p.name: p.centre for p in spec.parameters} | {self._poi: 1.0}
        self.notes: list[str] = []
        if len(spec.pois) > 1:
            self.notes.append(
                f"the yields are those of {self._poi!r}; the other POIs' signals stay as they are"
            )
        own = next((p for p in spec.parameters if p.name == self._poi), None)
        self.strength = self._strength(own) if own else replace(STRENGTH, name=self._poi)
        samples = [sample for channel in spec.channels for sample in channel.samples]
        self._yields = {sample: self._nominal(sample) for sample in samples if self._is_signal(sample)}
        old = np.concatenate([self._total(channel) for channel in spec.channels])
        self._least_old, self._least_new = _EMPTY * np.abs(old).max(), _EMPTY * np.abs(yields).max()
        self._overall = float(np.abs(yields).sum() / np.abs(old).sum()) if old.any() else 0.0

    def _strength(self, poi: Parameter) -> Parameter:
        """The POI as a multiple of the new signal, with its bounds in that unit."""
        nominal = poi.value if poi.value > 0 else min(1.0, poi.upper)  # where runners test it
        if nominal == 1:
            return replace(poi, value=1.0, fixed=False)
        if poi.constraint or nominal <= 0:
            raise ModelError(
                f"the POI {poi.name!r} is constrained or cannot be positive, so it cannot become a multiple "
                "of the signal; use a model whose POI is a signal strength"
            )
        strength = Parameter(poi.name, 1.0, poi.lower / nominal, poi.upper / nominal)
        if (strength.lower, strength.upper) != (poi.lower, poi.upper):
            self.notes.append(
                f"{poi.name!r} is a multiple of the signal, so its bounds are divided by {nominal:g}"
            )
        return strength

    def _is_signal(self, sample: SampleSpec) -> bool:
        uses = [modifier for modifier in sample.modifiers if self._poi in parameters_of(modifier)]
        if uses and uses != [Factor(self._poi)]:
            raise ModelError(
                f"sample {sample.name!r} is not proportional to {self._poi!r}, so yields do not say how it "
                "changes; build a model for each signal"
            )
        return bool(uses)

    def _nominal(self, sample: SampleSpec) -> Array:
        """A sample's events before any fit. A factor may hold most of them, as in a counting model."""
        shifts = tuple(m for m in sample.modifiers if isinstance(m, NormShift | ShapeShift))
        events, pulls = sample.nominal, {m.parameter: self._values[m.parameter] for m in shifts}
        if any(pulls.values()):
            # Only an engine knows how far a displaced pull moves the yields, which may be negative.
            alone = ChannelSpec("signal", 0 * events, (replace(sample, modifiers=shifts),), floor=-np.inf)
            events = self._predict(BinnedSpec((alone,), tuple(Parameter(*pull) for pull in pulls.items())))
        events = events * common_factor(sample.modifiers, self._values.__getitem__)
        for modifier in sample.modifiers:
            if isinstance(modifier, BinFactors):
                events = events * [self._values[name] if name else 1.0 for name in modifier.parameters]
            elif isinstance(modifier, BinFormulas):
                events = events * [evaluate(each, self._values.__getitem__) for each in modifier.expressions]
        return events

    def _total(self, channel: ChannelSpec) -> Array:
        own = (self._yields[sample] for sample in channel.samples if sample in self._yields)
        return sum(own, np.zeros(len(channel.observed)))

    def channel(self, channel: ChannelSpec, new: Array) -> ChannelSpec:
        """The channel with these signal yields."""
        old, own = self._total(channel), [sample for sample in channel.samples if sample in self._yields]
        scalable = (np.abs(old) > self._least_old) & (old * new >= 0)
        ratio = np.divide(new, old, out=np.zeros_like(new), where=scalable)
        # A bin that stays empty may still have an error in events, which follows the signal's size.
        stays_empty = ~scalable & (np.abs(old) <= self._least_old) & (np.abs(new) <= self._least_new)
        ratio[stays_empty] = self._overall
        samples = [_rescaled(s, ratio) if s in self._yields else s for s in channel.samples]

        missing = np.where(scalable, 0.0, new)
        missing[stays_empty] = np.maximum(new - ratio * old, 0)[stays_empty]
        if missing.any():
            shares = self._shares(own) or self._shares(self._yields) or {(Factor(self._poi),): 1.0}
            names = {sample.name for sample in samples}
            for modifiers, share in shares.items():
                name = "signal"
                while name in names:
                    name += "'"
                names.add(name)
                factor = self._nominal(SampleSpec(name, np.ones(1), modifiers))
                samples.append(SampleSpec(name, missing * share / factor, modifiers))
            matters = np.abs(missing) > self._least_new
            if matters.any() and self._loses_uncertainties(own):
                self.notes.append(
                    f"{channel.name!r}, {listed_bins(matters)}: the model has no signal to rescale, so the "
                    "yield has the normalisation uncertainties of other bins, and no others"
                )
        return replace(channel, samples=tuple(samples))

    def _shares(self, samples: Iterable[SampleSpec]) -> dict[Normalisation, float]:
        """The fraction of these samples' events that each normalisation governs."""
        events: dict[Normalisation, float] = {}
        for sample in samples:
            if (total := float(self._yields[sample].sum())) > 0:
                events[_normalisation(sample)] = events.get(_normalisation(sample), 0.0) + total
        return {modifiers: total / sum(events.values()) for modifiers, total in events.items()}

    def _loses_uncertainties(self, own: list[SampleSpec]) -> bool:
        """Whether a bin without signal lacks anything that the signal has, or takes it from elsewhere."""
        if self._shares(own):
            return any(s.errors is not None or _normalisation(s) != s.modifiers for s in own)
        return any(s.errors is not None or len(s.modifiers) > 1 for s in self._yields)


def _normalisation(sample: SampleSpec) -> Normalisation:
    return tuple(m for m in sample.modifiers if not isinstance(m, BIN_BY_BIN))


def _rescaled(sample: SampleSpec, ratio: Array) -> SampleSpec:
    """The sample, its variations and its statistical errors times a ratio for each bin."""
    made = replace(rescaled(sample, ratio), errors=None if sample.errors is None else sample.errors * ratio)
    before, after = float(sample.nominal.sum()), float(made.nominal.sum())
    if sample.floor and before > 0:
        made = replace(made, floor=sample.floor * after / before)
    is_from_card = sample.normalised or sample.floor
    if not (is_from_card and before > 0 and after > 0):
        return made
    # A datacard splits a variation into a shape that leaves the total alone and a log-normal factor.
    # The shape would move the new total, so it is split again.
    modifiers, norms = list(made.modifiers), []
    for index, (old, new) in enumerate(zip(sample.modifiers, made.modifiers, strict=True)):
        if not (isinstance(old, ShapeShift) and isinstance(new, ShapeShift)):
            continue
        moved = _varied_totals(sample, old) / before
        if sample.normalised or np.allclose(moved, 1):
            down, up = (_varied_totals(made, new) / after / moved).tolist()
            norms.append(NormShift(new.parameter, down, up, LOG_NORMAL_WIDTH))
            if not sample.log_morphing:
                low, high = (made.nominal + new.down) / down, (made.nominal + new.up) / up
                modifiers[index] = replace(new, down=low - made.nominal, up=high - made.nominal)
    for norm in norms:
        modifiers = with_norm(modifiers, norm)
    return replace(made, modifiers=tuple(modifiers))


def _varied_totals(sample: SampleSpec, shift: ShapeShift) -> Array:
    sides = np.array([shift.down, shift.up])
    varied = sample.nominal * np.exp(sides) if sample.log_morphing else sample.nominal + sides
    return np.asarray(np.maximum(varied, -np.inf if sample.floor is None else sample.floor).sum(axis=1))


def with_norm(modifiers: list[Modifier], norm: NormShift) -> list[Modifier]:
    """The modifiers with one more factor, which joins that of the same parameter if there is one."""
    for index, old in enumerate(modifiers):
        if isinstance(old, NormShift) and (old.parameter, old.width) == (norm.parameter, norm.width):
            joined = replace(old, down=old.down * norm.down, up=old.up * norm.up)
            return [*modifiers[:index], joined, *modifiers[index + 1 :]]
    return [*modifiers, norm]
