"""A spec as a pyhf workspace with the same likelihood, or the reason why there is none.

pyhf's constrained factors are all 1 at the nominal, and belong to single bins. Other constrained
factors are rescaled to that form or, where that is not possible, become a linear histosys (Gaussian)
or a free factor with a channel for its auxiliary count (Poisson).
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.formats._json_fields import Json, write_json
from rooflow.formats.pyhf.limits import check_channel, check_shift, within_default_ranges
from rooflow.formats.pyhf.reader import SHIFT_RANGE
from rooflow.model import Model
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Factor,
    Normal,
    NormShift,
    Parameter,
    Poisson,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.comparison import Image
from rooflow.spec.edits import rescaled, without_parameters
from rooflow.spec.modifiers import parameters_of
from rooflow.workspace.ranges import finite_ranges

type PerBin = tuple[str | None, ...]

_ALMOST_ZERO = 1e-10


def write_pyhf(model: Model, path: Path) -> dict[str, Image]:
    """Write the file, and give where it has each floating parameter that has an effect."""
    spec = model.require_spec("pyhf has binned template models only, and {}")
    writer = _Writer(within_default_ranges(spec))
    for channel in writer.channels:
        try:
            writer.add(channel)
        except ModelError as error:
            raise ModelError(f"in channel {channel.name!r}, {error}") from None
    for poi in spec.pois:
        if writer.images.get(poi, Image(poi)) != Image(poi):
            raise ModelError(f"the POI {poi!r} is constrained or belongs to one bin")
    settings = list(writer.settings.values())
    document = {
        "channels": [*writer.written, *writer.auxiliary],
        "observations": writer.observations,
        "measurements": [
            {"name": poi or "measurement", "config": {"poi": poi, "parameters": settings}}
            for poi in spec.pois or ("",)
        ],
        "version": "1.0.0",
    }
    write_json(document, path)
    return writer.images


class _Writer:
    def __init__(self, spec: BinnedSpec) -> None:
        self._known = {p.name: replace(p, fixed=False) if p.name in spec.pois else p for p in spec.parameters}
        self._ranges, self._pois = finite_ranges(spec), spec.pois
        self.channels = [self._without_fixed_bins(channel) for channel in spec.channels]
        self._places: dict[str, set[tuple[str, int | None]]] = defaultdict(set)
        self._shifts: set[str] = set()
        for channel in self.channels:
            for modifier in (m for sample in channel.samples for m in sample.modifiers):
                if isinstance(modifier, BinFactors):
                    for index, name in enumerate(modifier.parameters):
                        self._places[name or ""].add((channel.name, index))
                elif isinstance(modifier, Factor):
                    self._places[modifier.parameter].add((channel.name, None))
                elif isinstance(modifier, NormShift | ShapeShift):
                    self._shifts.add(modifier.parameter)
        self.written: list[Json] = []
        self.auxiliary: list[Json] = []
        self.observations: list[Json] = []
        self.settings: dict[str, Json] = {}
        self.images: dict[str, Image] = {}
        self._free_sets: dict[PerBin, str] = {}

    def _without_fixed_bins(self, channel: ChannelSpec) -> ChannelSpec:
        """pyhf fixes the bins of a set all or none, so fixed ones go into the yields."""
        per_bin = [m for s in channel.samples for m in s.modifiers if isinstance(m, BinFactors)]
        fixed = {n: self._known[n].value for m in per_bin for n in parameters_of(m) if self._known[n].fixed}
        return replace(channel, samples=tuple(without_parameters(s, fixed) for s in channel.samples))

    def add(self, channel: ChannelSpec) -> None:
        check_channel(channel, self._known)
        samples = {sample.name: self._with_bin_factors(channel, sample) for sample in channel.samples}
        users: dict[PerBin, list[str]] = defaultdict(list)
        titles: dict[PerBin, str] = {}
        for name, sample in samples.items():
            for m in sample.modifiers:
                if isinstance(m, BinFactors) and any(m.parameters):
                    users[m.parameters].append(name)
                    titles[m.parameters] = m.name
        for key, names in users.items():
            for name in names:
                samples[name] = rescaled(samples[name], self._scales(key))
        modifiers = {name: self._whole_sample_modifiers(sample) for name, sample in samples.items()}
        for key, names in users.items():
            nominal = np.array([modifiers[name][0] for name in names])
            errors = [own.errors for name in names if (own := samples[name].simulation)]
            made = self._per_bin(
                titles[key], key, nominal, np.array(errors) if len(errors) == len(names) else None
            )
            for name, modifier in zip(names, made, strict=True):
                modifiers[name][1].append(modifier)
        written = [
            {"name": n, "data": data.tolist(), "modifiers": own} for n, (data, own) in modifiers.items()
        ]
        self.written.append({"name": channel.name, "samples": written})
        self.observations.append({"name": channel.name, "data": channel.observed.tolist()})

    def _with_bin_factors(self, channel: ChannelSpec, sample: SampleSpec) -> SampleSpec:
        """A constrained factor on one single bin is a per-bin factor."""

        def is_local(name: str) -> bool:
            p = self._known[name]
            if p.fixed or not p.constraint or name in (*self._pois, "lumi") or len(channel.observed) > 1:
                return False
            is_shared = sum(Factor(name) in s.modifiers for s in channel.samples) > 1
            return len(self._places[name]) == 1 and not (is_shared and isinstance(p.constraint, Poisson))

        modifiers = (
            BinFactors(m.parameter, (m.parameter,)) if isinstance(m, Factor) and is_local(m.parameter) else m
            for m in sample.modifiers
        )
        return replace(sample, modifiers=tuple(modifiers))

    def _scales(self, key: PerBin) -> Array:
        def scale(name: str | None) -> float:
            prior = self._known[name].prior if name else None
            return 1.0 if prior is None else prior.centre if prior.centre > 0 else prior.width

        return np.array([scale(name) for name in key])

    def _whole_sample_modifiers(self, sample: SampleSpec) -> tuple[Array, list[Json]]:
        nominal, written = sample.nominal, list[Json]()
        has_shape = any(isinstance(m, ShapeShift) for m in sample.modifiers)
        for m in sample.modifiers:
            if not isinstance(m, Factor | NormShift | ShapeShift):
                continue
            p, data = self._known[m.parameter], None
            if p.name in self._shifts and p.name in self._places:
                raise ModelError(f"{p.name!r} is both a factor and a shift")
            if isinstance(m, NormShift):
                kind, data = self._shift(p, "normsys"), {"lo": m.down, "hi": m.up}
            elif isinstance(m, ShapeShift):
                kind, data = self._shift(p, "histosys"), _variations(nominal, m.down, m.up)
            elif p.fixed or p.constraint is None or isinstance(p.constraint, Poisson):
                kind = "normfactor"
                if p.name not in self.settings:
                    self._declare(p.name, [p], [Image(p.name)], (0.0, 10.0))
                    self._add_auxiliary(p.name, kind, [] if p.fixed else [p])
            elif not isinstance(p.constraint, Normal) or p.constraint.sigma_below is not None:
                raise ModelError(f"{p.name!r} has the constraint {p.constraint}")
            elif p.name == "lumi":
                kind, measured = "lumi", {"auxdata": [p.constraint.observed], "sigmas": [p.constraint.sigma]}
                self._declare(p.name, [p], [Image(p.name)], None, measured)
            elif has_shape:
                raise ModelError(
                    f"the Gaussian factor {p.name!r} spans bins of sample {sample.name!r}, which has another "
                    "such factor or a shape variation; pyhf allows that for one named 'lumi' alone"
                )
            else:
                step, nominal, has_shape = p.constraint.sigma * nominal, p.constraint.observed * nominal, True
                kind, data = "histosys", _variations(nominal, -step, step)
                self._declare(p.name, [p], [Image(p.name, p.constraint.sigma, p.constraint.observed)], None)
            if any((each["name"], each["type"]) == (p.name, kind) for each in written):
                raise ModelError(f"{p.name!r} acts twice on sample {sample.name!r}")
            written.append({"name": p.name, "type": kind, "data": data})
        return nominal, written

    def _shift(self, p: Parameter, kind: str) -> str:
        if p.name not in self.settings:
            check_shift(p)
            measured = {"auxdata": [p.prior.centre]} if p.prior and p.prior.centre else {}
            self._declare(p.name, [p], [Image(p.name)], None, measured)
            default = p.default_range and replace(p.default_range, tool=SHIFT_RANGE.tool)
            if default == SHIFT_RANGE and SHIFT_RANGE.lower <= p.value <= SHIFT_RANGE.upper:
                del self.settings[p.name]["bounds"]  # written out, they would pass for the author's
        return kind

    def _per_bin(self, title: str, key: PerBin, nominal: Array, own: Array | None = None) -> list[Json]:
        """The modifier for each of the samples whose yields are the rows of ``nominal``.

        They share the error out as their ``own`` errors are, and else as their yields.
        """
        if key in self._free_sets:
            return [{"name": self._free_sets[key], "type": "shapefactor", "data": None}] * len(nominal)
        name = title
        while name in self.settings or (name in self._known and name not in key):
            name += "_"
        parameters = [self._known[n] if n else None for n in key]
        present = [p for p in parameters if p]
        kinds = {type(p.constraint) for p in present}
        if len({p.name for p in present} - self.images.keys() - self._shifts) < len(present):
            raise ModelError(f"the parameters of {title!r} also act on other bins")
        scales, totals = self._scales(key), nominal.sum(axis=0)
        images = [Image(f"{name}[{i}]", scale) for i, scale in enumerate(scales.tolist())]
        if kinds == {type(None)} or (kinds == {Poisson} and len(nominal) > 1):
            if len(present) < len(key) and kinds == {Poisson}:
                raise ModelError(
                    f"the Poisson factors {title!r} are shared by samples but absent from bin "
                    f"{key.index(None)}, which may be empty; pyhf allows that with stat_constraint='normal'"
                )
            if len(present) < len(key):
                raise ModelError(f"{title!r} is free, but fixed or absent in some bins")
            self._declare(name, parameters, images, (0.0, 10.0))
            self._add_auxiliary(name, "shapefactor", present)
            self._free_sets[key] = name
            return self._per_bin(title, key, nominal)
        widths, measured = np.zeros(len(key)), np.ones(len(key))
        for i, p in enumerate(parameters):
            match p and p.constraint:
                case Normal(observed, sigma, None) if kinds == {Normal}:
                    widths[i], measured[i] = sigma / scales[i], observed / scales[i]
                case Poisson(observed, tau) if kinds == {Poisson}:
                    widths[i], measured[i] = (tau * scales[i]) ** -0.5, observed
                case other if p:
                    mixed = ", unlike other bins of its set" * (len(kinds) > 1)
                    raise ModelError(f"{p.name!r} has the constraint {other}{mixed}")
            if p and not totals[i] > 0:
                raise ModelError(f"{p.name!r} scales a yield of {totals[i]:g}, which is not positive")
        is_usual = (measured == 1).all() if kinds == {Normal} else measured.all()
        self._declare(
            name, parameters, images, (_ALMOST_ZERO, 10.0), {} if is_usual else {"auxdata": measured.tolist()}
        )
        shares = abs(nominal) if own is None else np.where(own.any(axis=0), own, abs(nominal))
        errors = widths * totals * shares / np.where(widths > 0, np.hypot.reduce(shares), 1.0)
        kind = "staterror" if kinds == {Normal} else "shapesys"
        return [{"name": name, "type": kind, "data": row} for row in errors.tolist()]

    def _declare(
        self,
        name: str,
        parameters: list[Any],
        images: list[Image],
        usual: tuple[float, float] | None,
        more: Mapping[str, Any] | None = None,
    ) -> None:
        """Write a set's settings. pyhf's ``usual`` bounds stand in for [0, inf) if wide enough."""
        inits, bounds, needs_bounds = [], [], usual is None
        for p, image in zip(parameters, images, strict=True):
            if p is None:
                inits.append(1.0)
                bounds.append([0.0, 10.0])
                continue
            lower, upper, _ = self._ranges[p.name]
            value, *ends = ((x - image.offset) / image.scale for x in (p.value, lower, upper))
            if usual and p.constraint and p.lower == 0 and not p.fixed:
                ends[0], value = (
                    _ALMOST_ZERO,
                    value or min(0.5, ends[1] / 2),
                )  # pyhf's fits fail at a yield of 0
            inits.append(value)
            bounds.append([min(ends[0], value), max(ends[1], value)])
            is_plain = (p.lower, p.upper) == (0, math.inf)
            needs_bounds |= not (usual and is_plain and usual[0] <= value and bounds[-1][1] <= usual[1])
            if not p.fixed:
                self.images[p.name] = image
        settings = {
            "name": name,
            "inits": inits,
            **({"bounds": bounds} if needs_bounds else {}),
            **(more or {}),
        }
        self.settings[name] = settings | ({"fixed": True} if all(p and p.fixed for p in parameters) else {})

    def _add_auxiliary(self, name: str, kind: str, parameters: list[Parameter]) -> None:
        """Write Poisson constraints as the counts that they are."""
        counts = [
            (p.constraint, self.images[p.name]) for p in parameters if isinstance(p.constraint, Poisson)
        ]
        if counts:
            title, modifier = f"{name}_auxiliary", {"name": name, "type": kind, "data": None}
            yields = [count.scale * image.scale for count, image in counts]
            sample = {"name": name, "data": yields, "modifiers": [modifier]}
            self.auxiliary.append({"name": title, "samples": [sample]})
            self.observations.append({"name": title, "data": [count.observed for count, _ in counts]})


def _variations(nominal: Array, down: Array, up: Array) -> Json:
    return {"lo_data": (nominal + down).tolist(), "hi_data": (nominal + up).tolist()}
