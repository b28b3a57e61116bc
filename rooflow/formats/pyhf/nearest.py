"""The nearest spec that pyhf can say. Changes keep the yields at the nominal and, nearly, at one sigma."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rooflow._types import Array
from rooflow.builders.signal_yields import with_norm
from rooflow.errors import ModelError, first_few
from rooflow.formats.pyhf.limits import is_clipped, is_interpolated_otherwise, within_default_ranges
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Factor,
    FormulaFactor,
    LogNormal,
    Modifier,
    Normal,
    NormShift,
    Parameter,
    Poisson,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.constraints import CompiledConstraint
from rooflow.spec.edits import renamed, rescaled, with_channels, with_parameters
from rooflow.spec.factor_values import common_factor, evaluate
from rooflow.spec.modifiers import parameters_of


def nearest(spec: BinnedSpec) -> tuple[BinnedSpec, tuple[str, ...]]:
    """The spec, and a sentence for each kind of change. What has no near form stays as it is."""
    edit = _Approximation(within_default_ranges(spec))
    edit.each_sample(edit.interpolate)
    edit.unit_shifts()
    edit.formulas_as_shifts()
    edit.unpool()
    edit.name_luminosity()
    edit.factors_as_shifts()
    edit.gaussian_bins()
    edit.unclip()
    changes = (text.format(first_few(list(names))) for text, names in edit.changes.items())
    return edit.spec, tuple(changes)


class _Approximation:
    def __init__(self, spec: BinnedSpec) -> None:
        self.spec = spec
        self.changes: dict[str, dict[str, None]] = defaultdict(dict)

    def _record(self, text: str, name: str) -> None:
        self.changes[text][name] = None

    def _known(self) -> dict[str, Parameter]:
        return {p.name: p for p in self.spec.parameters}

    def _update(self, changed: dict[str, Parameter]) -> None:
        self.spec = with_parameters(self.spec, changed, self.spec.pois)

    def _acting_only_as(self, *kinds: type) -> list[Parameter]:
        """The floating nuisance parameters that no other kind of modifier reads."""
        uses: dict[str, set[type]] = defaultdict(set)
        for modifier in self.spec.modifiers:
            for name in parameters_of(modifier):
                uses[name].add(type(modifier))
        floating = (p for p in self.spec.parameters if not p.fixed and p.name not in self.spec.pois)
        return [p for p in floating if uses[p.name] and uses[p.name] <= set(kinds)]

    def each_sample(self, edit: Callable[[SampleSpec], SampleSpec]) -> None:
        channels = (replace(c, samples=tuple(map(edit, c.samples))) for c in self.spec.channels)
        self.spec = replace(self.spec, channels=tuple(channels))

    def interpolate(self, sample: SampleSpec) -> SampleSpec:
        modifiers = []
        for m in sample.modifiers:
            if isinstance(m, NormShift | ShapeShift) and is_interpolated_otherwise(m, sample):
                self._record("pyhf's interpolation is used for {}", m.parameter)
                if isinstance(m, NormShift):
                    m = replace(m, width=None)
                else:
                    m = ShapeShift(m.parameter, _difference(sample, m.down), _difference(sample, m.up))
            modifiers.append(m)
        return replace(sample, modifiers=tuple(modifiers), log_morphing=False, normalised=False)

    def unit_shifts(self) -> None:
        units, changed = {}, {}
        for p in self._acting_only_as(NormShift, ShapeShift):
            if isinstance(c := p.constraint, Normal) and c.scales != (1, 1):
                self._record("the shifts {} are in units of their mean width, with a unit Gaussian", p.name)
                unit = units[p.name] = c.width
                ends = p.lower / unit, p.upper / unit
                changed[p.name] = Parameter(p.name, p.value / unit, *ends, False, Normal(c.observed / unit))

        def stretched(m: Modifier) -> Modifier:
            if isinstance(m, NormShift) and (unit := units.get(m.parameter)):
                return replace(m, down=m.down**unit, up=m.up**unit)
            if isinstance(m, ShapeShift) and (unit := units.get(m.parameter)):
                return replace(m, down=m.down * unit, up=m.up * unit)
            return m

        self.each_sample(lambda s: replace(s, modifiers=tuple(map(stretched, s.modifiers))))
        self._update(changed)

    def formulas_as_shifts(self) -> None:
        """A formula of constrained parameters becomes a normsys for each, through its values at one sigma."""
        known, changed = self._known(), {}
        steps = {p.name: np.array([p.value] * 3) for p in known.values() if p.fixed}
        for p in self._acting_only_as(FormulaFactor, NormShift, ShapeShift):
            if isinstance(p.constraint, Normal) and p.constraint.scales == (1, 1):
                steps[p.name] = np.array([-1.0, 0.0, 1.0])
        for p in self._acting_only_as(FormulaFactor):
            if p.name not in steps and isinstance(c := p.constraint, CompiledConstraint):
                down, up = c.at(np.array([-1.0, 1.0]))
                steps[p.name] = np.array([down, c.centre, up])
                changed[p.name] = Parameter(p.name, 0.0, constraint=Normal())

        def shifted(sample: SampleSpec) -> SampleSpec:
            for formula in [m for m in sample.modifiers if isinstance(m, FormulaFactor)]:
                if not (names := set(parameters_of(formula))) <= steps.keys():
                    continue
                centres = {name: steps[name][1] for name in names}
                scale = evaluate(formula.expression, centres.__getitem__)
                moved = {
                    name: evaluate(formula.expression, (centres | {name: steps[name]}).__getitem__)
                    for name in sorted(names)
                    if not known[name].fixed
                }
                if not all(0 < x < math.inf for x in np.hstack([scale, *moved.values()])):
                    continue
                self._record("the formulas {} are products of normsys", formula.name)
                modifiers = [m for m in sample.modifiers if m is not formula]
                for name, (down, _, up) in moved.items():
                    modifiers = with_norm(modifiers, NormShift(name, down / scale, up / scale))
                sample = _scaled(replace(sample, modifiers=tuple(modifiers)), scale)
            return sample

        self.each_sample(shifted)
        self._update(changed)

    def unpool(self) -> None:
        channels = tuple(self._unpooled(c) if any(c.pooled_errors) else c for c in self.spec.channels)
        self.spec = with_channels(self.spec, channels)

    def _unpooled(self, channel: ChannelSpec) -> ChannelSpec:
        """An error on the sum of the samples becomes a factor on the backgrounds and one on the signals.

        Their variances add up to the pooled one at any signal strength.
        """
        known, pois = self._known(), set(self.spec.pois)
        centres = {p.name: p.centre for p in known.values()} | dict.fromkeys(pois, 1.0)
        signals = [s for s in channel.samples if any(pois & set(parameters_of(m)) for m in s.modifiers)]
        groups = {"": [s for s in channel.samples if s not in signals], "_signal": signals}
        waiting, added = set(filter(None, channel.pooled_errors)), []
        factors: dict[SampleSpec, BinFactors] = {}
        for suffix, samples in ((suffix, samples) for suffix, samples in groups.items() if samples):
            names: list[str | None] = []
            for name, width in zip(channel.pooled_errors, _relative_errors(samples, centres), strict=True):
                if not (name and width > 0 and (prior := known[name].prior)):
                    names.append(None)
                    continue
                # A displaced pull belongs to the sum, so only one of the two takes it.
                share, p = width * (name in waiting), known[name]
                constraint = Normal(1 + share * prior.centre, width * prior.width)
                own = f"{name}{suffix}_factor"
                added.append(Parameter(own, 1 + share * p.value, 0.0, math.inf, p.fixed, constraint))
                names.append(own)
                waiting.discard(name)
            factors |= dict.fromkeys(samples, BinFactors(f"staterror_{channel.name}{suffix}", tuple(names)))
        if waiting:
            raise ModelError(f"{min(waiting)!r} is an error on yields that are not positive")
        self.spec = replace(self.spec, parameters=(*self.spec.parameters, *added))
        self._record("the pooled statistical errors of the channels {} are staterror factors", channel.name)
        edited = (replace(s, modifiers=(*s.modifiers, factors[s]), errors=None) for s in channel.samples)
        return replace(channel, samples=tuple(edited), pooled_errors=())

    def _wide_gaussian_factors(self) -> set[str]:
        """Those on several bins that meet a shape variation or each other. pyhf has only 'lumi' for that."""
        gaussian = {p.name for p in self._acting_only_as(Factor) if isinstance(p.constraint, Normal)}
        bins = dict.fromkeys(gaussian - {"lumi"}, 0)
        for channel in self.spec.channels:
            for name in bins.keys() & {n for s in channel.samples for n in _factors(s)}:
                bins[name] += len(channel.observed)
        found: set[str] = set()
        for sample in (s for channel in self.spec.channels for s in channel.samples):
            own = {name for name in _factors(sample) if bins.get(name, 0) > 1}
            if len(own) > 1 or any(isinstance(m, ShapeShift) for m in sample.modifiers):
                found |= own
        return found

    def name_luminosity(self) -> None:
        if "Lumi" in self._wide_gaussian_factors() and "lumi" not in self._known():
            self._record("{} is named 'lumi'", "Lumi")
            self.spec = renamed(self.spec, {"Lumi": "lumi"}, {}, {})

    def factors_as_shifts(self) -> None:
        wide, changed = self._wide_gaussian_factors(), {}
        constraints: dict[str, Normal | LogNormal] = {}
        for p in self._acting_only_as(Factor):
            c = p.constraint
            if isinstance(c, LogNormal):
                self._record("the log-normal factors {} are normsys, in standard deviations", p.name)
            elif isinstance(c, Normal) and c.observed > 0 and (p.name in wide or c.sigma_below is not None):
                self._record("the Gaussian factors {} are histosys, in standard deviations", p.name)
            else:
                continue
            constraints[p.name] = c
            value, lower, upper = (_in_sigmas(c, x) for x in (p.value, p.lower, p.upper))
            changed[p.name] = Parameter(p.name, value, lower, upper, False, Normal())

        def shifted(sample: SampleSpec) -> SampleSpec:
            if not (own := [name for name in _factors(sample) if name in constraints]):
                return sample
            sample = _scaled(sample, math.prod(constraints[name].observed for name in own))
            kept = [m for m in sample.modifiers if not (isinstance(m, Factor) and m.parameter in own)]
            shifts = [_shift(name, constraints[name], sample.nominal) for name in own]
            return replace(sample, modifiers=(*kept, *shifts))

        self.each_sample(shifted)
        self._update(changed)

    def gaussian_bins(self) -> None:
        """pyhf's sets of bins are all Gaussian, or all Poisson; shared Poisson ones must fill the channel."""
        known, changed = self._known(), {}
        for channel in self.spec.channels:
            sets = [m for s in channel.samples for m in s.modifiers if isinstance(m, BinFactors)]
            for factors in dict.fromkeys(sets):
                floating = [known[name] for name in parameters_of(factors) if not known[name].fixed]
                is_shared = sum(other.parameters == factors.parameters for other in sets) > 1
                if all(isinstance(p.constraint, Poisson) for p in floating) and (
                    not is_shared or len(floating) == len(factors.parameters)
                ):
                    continue
                for p in floating:
                    c = p.constraint
                    if isinstance(c, CompiledConstraint) and c != (plain := Normal(c.centre, c.width)):
                        self._record("the factors {} on single bins have symmetric Gaussians", factors.name)
                        changed[p.name] = replace(p, constraint=plain, lower=max(p.lower, c.lowest))
        self._update(changed)

    def unclip(self) -> None:
        known = self._known()

        def unclipped(sample: SampleSpec) -> SampleSpec:
            if sample.floor is None or not is_clipped(sample, known):
                return replace(sample, floor=None)
            self._record("the samples {} are not clipped from below", sample.name)
            nominal = np.maximum(sample.nominal, sample.floor)

            def side(shift: Array) -> Array:
                return np.maximum(sample.nominal + shift, sample.floor or 0.0) - nominal

            modifiers = (
                replace(m, down=side(m.down), up=side(m.up)) if isinstance(m, ShapeShift) else m
                for m in sample.modifiers
            )
            return replace(sample, nominal=nominal, modifiers=tuple(modifiers), floor=None)

        self.each_sample(unclipped)
        for channel in self.spec.channels:
            if channel.floor > 0:
                self._record("the totals of the channels {} are not clipped from below", channel.name)
        channels = (replace(c, floor=min(c.floor, 0.0)) for c in self.spec.channels)
        self.spec = replace(self.spec, channels=tuple(channels))


def _factors(sample: SampleSpec) -> list[str]:
    return [m.parameter for m in sample.modifiers if isinstance(m, Factor)]


def _scaled(sample: SampleSpec, scale: float) -> SampleSpec:
    return replace(
        rescaled(sample, np.full(len(sample.nominal), scale)),
        floor=sample.floor and sample.floor * scale,
        errors=None if sample.errors is None else sample.errors * scale,
    )


def _relative_errors(samples: list[SampleSpec], values: dict[str, float]) -> list[float]:
    """The statistical errors of the samples' sum, as fractions of it; 0 where the sum is not positive."""
    factors = np.array([common_factor(s.modifiers, values.__getitem__) for s in samples])
    errors = np.array([0 * s.nominal if s.errors is None else s.errors for s in samples])
    totals = factors @ np.array([s.nominal for s in samples])
    return (np.sqrt(factors**2 @ errors**2) / np.where(totals > 0, totals, np.inf)).tolist()


def _difference(sample: SampleSpec, side: Array) -> Array:
    """How far the yields move when a shape's parameter alone is at one sigma."""
    varied = sample.nominal * np.exp(side) if sample.log_morphing else sample.nominal + side
    if sample.normalised:
        varied = varied if sample.floor is None else np.maximum(varied, sample.floor)
        varied = varied * sample.nominal.sum() / (varied.sum() or 1.0)
    return varied - sample.nominal


def _in_sigmas(constraint: Normal | LogNormal, value: float) -> float:
    if isinstance(constraint, LogNormal):
        return math.log(value / constraint.observed, constraint.kappa) if value > 0 else -math.inf
    return (value - constraint.observed) / constraint.scales[int(value < constraint.observed)]


def _shift(name: str, constraint: Normal | LogNormal, nominal: Array) -> Modifier:
    if isinstance(constraint, LogNormal):
        return NormShift(name, 1 / constraint.kappa, constraint.kappa)
    above, below = constraint.scales
    return ShapeShift(name, -nominal * below / constraint.observed, nominal * above / constraint.observed)
