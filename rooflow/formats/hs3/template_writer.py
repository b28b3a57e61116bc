"""A spec in the standard's own types: a ``histfactory_dist`` for each channel, and auxiliary distributions.

Factors on single bins are written as a ``shapefactor`` with explicit constraints. Readers disagree on what
the numbers of a ``shapesys`` mean, and on the constraint of a ``staterror``.
"""

import math
from dataclasses import replace

import numpy as np

from rooflow._root import LABEL_ATTRIBUTE
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.formats._json_fields import Json
from rooflow.formats._root_readers import SampleNames
from rooflow.formats.hs3.histfactory import CLIPPED
from rooflow.formats.hs3.variables import DOMAIN, POINT
from rooflow.formats.pyhf.limits import check_channel, within_default_ranges
from rooflow.spec import (
    BinFactors,
    BinFormulas,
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
from rooflow.spec.modifiers import parameters_of
from rooflow.workspace import attributes
from rooflow.workspace import root_model as stored
from rooflow.workspace.build import build_workspace
from rooflow.workspace.names import Names, safe_name

ANALYSIS = "analysis"


def has_standard_form(spec: BinnedSpec) -> bool:
    """Whether the standard's templates can say the spec. They are pyhf's, with any function as a factor."""
    if any(isinstance(modifier, BinFormulas) for modifier in spec.modifiers):
        return False
    known = {p.name: p for p in within_default_ranges(spec).parameters}
    for channel in spec.channels:
        samples = [replace(s, modifiers=tuple(filter(_is_built_in, s.modifiers))) for s in channel.samples]
        try:
            check_channel(replace(channel, samples=tuple(samples)), known)
        except ModelError:
            return False
    constraints = [p.constraint for p in spec.parameters if p.constraint]
    return (
        all(known[name].constraint == Normal() for name in _shifts(spec))
        and all(isinstance(c, CompiledConstraint) and len(set(c.scales)) == 1 for c in constraints)
        and not any(sample.floor for channel in spec.channels for sample in channel.samples)
    )


def _is_built_in(modifier: Modifier) -> bool:
    return isinstance(modifier, ShapeShift) or (isinstance(modifier, NormShift) and modifier.width is None)


def _shifts(spec: BinnedSpec) -> set[str]:
    """The parameters whose modifiers imply a unit Gaussian."""
    return {parameters_of(m)[0] for m in spec.modifiers if _is_built_in(m)}


def templates_document(spec: BinnedSpec) -> Json:
    """The parsed JSON of a spec that `has_standard_form`."""
    return _Writer(spec).document()


def analysis_sections(
    pdfs: list[str], data: list[str], auxiliary: list[str], pois: list[str], ranges: dict[str, list[Json]]
) -> Json:
    """The likelihood and the analysis of items with these names, and a domain for each of ``ranges``."""
    likelihood = {"name": ANALYSIS, "distributions": pdfs, "data": data}
    if auxiliary:
        likelihood["aux_distributions"] = auxiliary
    domains = [
        {"name": name, "type": "product_domain", "axes": axes} for name, axes in ranges.items() if axes
    ]
    analysis = {
        "name": ANALYSIS,
        "likelihood": ANALYSIS,
        "parameters_of_interest": pois,
        "domains": [domain["name"] for domain in domains],
        "init": POINT,
    }
    return {"domains": domains, "likelihoods": [likelihood], "analyses": [analysis]}


def axis_of(variable: RootObject) -> Json:
    """A variable's name, and the ends that its range has."""
    axis = {"name": variable.GetName()}
    if variable.hasMin():
        axis["min"] = variable.getMin()
    if variable.hasMax():
        axis["max"] = variable.getMax()
    return axis


class _Writer:
    def __init__(self, spec: BinnedSpec) -> None:
        self._spec = spec
        self._built = build_workspace(spec)  # for its variables' plain names, finite ranges and attributes
        self._variables = self._built.variables()
        self._name = {name: variable.GetName() for name, variable in self._variables.items()}
        self._fresh = Names([*self._name.values(), *(f"nom_{self._name[name]}" for name in _shifts(spec))])
        self._functions: dict[str, Json] = {}
        self._values: list[Json] = [
            {"name": self._name[p.name], "value": p.value, "const": p.fixed} for p in spec.parameters
        ]
        self._measured: list[str] = []
        self._attributes: Json = {v.GetName(): _own_attributes(v) for v in self._variables.values()}
        self._sample_names = SampleNames()
        self._one: str | None = None

    def document(self) -> Json:
        spec, shifts = self._spec, _shifts(self._spec)
        prefixes = Names().new_for_all(channel.name for channel in spec.channels)
        channels = [self._channel(c, prefixes[c.name], place) for place, c in enumerate(spec.channels)]
        data = [
            {"name": f"{stored.OBSERVED_DATA}_{prefixes[c.name]}", "type": "binned", "axes": written["axes"]}
            | {"contents": c.observed.tolist()}
            for c, written in zip(spec.channels, channels, strict=True)
        ]
        auxiliary = [self._constraint(p) for p in spec.parameters if p.constraint and p.name not in shifts]
        pdfs, top = [channel["name"] for channel in channels], self._fresh.new("simPdf")
        constraints = [each["name"] for each in auxiliary]
        pois = [self._name[name] for name in spec.pois if name in self._name]
        measured = [*self._measured, *(f"nom_{self._name[name]}" for name in sorted(shifts))]
        ranges = {
            DOMAIN: [axis_of(variable) for variable in self._variables.values()],
            f"{ANALYSIS}_global_observables": [{"name": name} for name in measured],
        }
        states = {
            "index_cat": self._fresh.new("channelCat"),
            "labels": [prefixes[channel.name] for channel in spec.channels],
            "indices": list(range(len(pdfs))),
        }
        self._attributes[top] = _own_attributes(self._built.pdf)
        internal = {
            "attributes": self._attributes,
            "combined_distributions": {top: states | {"distributions": pdfs}},
            "combined_datasets": {stored.OBSERVED_DATA: states},
        }
        return {
            "metadata": {"hs3_version": "0.2"},
            "distributions": [*channels, *auxiliary],
            "functions": list(self._functions.values()),
            "data": data,
            "parameter_points": [{"name": POINT, "parameters": self._values}],
            **analysis_sections(pdfs, [each["name"] for each in data], constraints, pois, ranges),
            "misc": {"ROOT_internal": internal},
        }

    def _channel(self, channel: ChannelSpec, prefix: str, place: int) -> Json:
        name, bins = self._fresh.new(f"model_{prefix}"), len(channel.observed)
        axis: Json = {"min": 0, "max": bins, "nbins": bins}
        if channel.edges is not None and np.isfinite(channel.edges).all():
            axis = {"edges": channel.edges.tolist()}
        # ROOT gives the sum of the samples another name if it multiplies it by constraints.
        has_shifts = any(_is_built_in(m) for sample in channel.samples for m in sample.modifiers)
        total = f"{name.removeprefix('model_')}_model" if has_shifts else name
        described = {LABEL_ATTRIBUTE: channel.name, attributes.CHANNEL_POSITION: str(place)}
        self._attributes[total] = {"dict": described, "tags": ["BinnedLikelihood", "GenerateBinned"]}
        return {
            "name": name,
            "type": "histfactory_dist",
            "axes": [{"name": self._fresh.new(f"obs_x_{prefix}")} | axis],
            "samples": [self._sample(sample, name) for sample in channel.samples],
        }

    def _sample(self, sample: SampleSpec, channel: str) -> Json:
        name = self._sample_names.new(channel, sample.name)
        self._attributes[f"{channel}_{name}_shapes"] = {
            "dict": {LABEL_ATTRIBUTE: sample.name, attributes.ROLE: "sample"}
        }
        if sample.floor is not None:
            self._attributes[f"histoSys_{channel}_{name}"] = {"tags": [CLIPPED]}
        modifiers = [self._modifier(modifier, sample) for modifier in sample.modifiers]
        return {"name": name, "data": {"contents": sample.nominal.tolist()}, "modifiers": modifiers}

    def _modifier(self, modifier: Modifier, sample: SampleSpec) -> Json:
        if isinstance(modifier, BinFactors):
            parameters = [self._name[name] if name else self._unit() for name in modifier.parameters]
            return {"name": safe_name(modifier.name), "type": "shapefactor", "parameters": parameters}
        if isinstance(modifier, FormulaFactor):
            name = self._function(modifier.name, modifier.expression.text(self._name.__getitem__))
            return _single("normfactor", name)
        assert not isinstance(modifier, BinFormulas)
        name = self._name[modifier.parameter]
        if isinstance(modifier, Factor):
            return _single("normfactor", name)
        if isinstance(modifier, ShapeShift):
            ends = {"lo": sample.nominal + modifier.down, "hi": sample.nominal + modifier.up}
            data: Json = {side: {"contents": yields.tolist()} for side, yields in ends.items()}
            return _single("histosys", name) | {"constraint": "Gauss", "data": data}
        if modifier.width is None:
            data = {"lo": modifier.down, "hi": modifier.up}
            return _single("normsys", name) | {"constraint": "Gauss", "data": data}
        return _single("normfactor", self._function(f"{name}_factor", _log_normal(name, modifier)))

    def _function(self, wanted: str, expression: str) -> str:
        if expression not in self._functions:
            name = self._fresh.new(wanted)
            self._functions[expression] = {"name": name, "type": "generic_function", "expression": expression}
        return str(self._functions[expression]["name"])

    def _constant(self, wanted: str, value: float) -> str:
        name = self._fresh.new(wanted)
        self._values.append({"name": name, "value": value, "const": True})
        return name

    def _unit(self) -> str:
        self._one = self._one or self._constant("one", 1.0)
        return self._one

    def _constraint(self, parameter: Parameter) -> Json:
        name, constraint = self._name[parameter.name], parameter.constraint
        assert isinstance(constraint, Normal | Poisson | LogNormal)
        self._measured.append(self._constant(f"nom_{name}", constraint.observed))
        item: Json = {"name": self._fresh.new(f"{name}Constraint"), "x": self._measured[-1]}
        match constraint:
            case Normal(_, sigma):
                return item | {
                    "type": "gaussian_dist",
                    "mean": name,
                    "sigma": self._constant(f"{name}_sigma", sigma),
                }
            case Poisson(_, scale):
                mean, factors = self._fresh.new(f"{name}_mean"), [name, self._constant(f"{name}_tau", scale)]
                self._functions[mean] = {"name": mean, "type": "product", "factors": factors}
                return item | {"type": "poisson_dist", "mean": mean, "integer": False}
            case LogNormal(_, kappa):
                # By these endings ROOT finds the median and kappa again.
                ends = (name, self._constant(f"{name}_kappa", kappa))
                mu, width = (self._function(f"{each}_lognormal_log", f"log({each})") for each in ends)
                return item | {"type": "lognormal_dist", "mu": mu, "sigma": width}


def _single(kind: str, parameter: str) -> Json:
    return {"name": parameter, "type": kind, "parameter": parameter}


def _own_attributes(node: RootObject) -> Json:
    pairs = {str(pair.first): str(pair.second) for pair in node.stringAttributes()}
    return {
        "dict": {
            key: text
            for key, text in pairs.items()
            if key.startswith("rooflow.") and key != attributes.GROUPS
        }
    }


def _log_normal(x: str, shift: NormShift) -> str:
    """A `NormShift` that has a width, without the conditions that not all readers have."""
    down, up = math.log(shift.down), math.log(shift.up)
    exponent = f"({(up - down) / 2!r})*{x}"
    if not math.isclose(up, -down, rel_tol=1e-14):
        size = f"abs({x})"
        if shift.width:
            inner = f"((abs({x})/{shift.width!r}+1.0-abs(abs({x})/{shift.width!r}-1.0))/2.0)"  # at most 1
            size += (
                f"+{shift.width!r}*((15.0*pow({inner},2)-10.0*pow({inner},4)+3.0*pow({inner},6))/8.0-{inner})"
            )
        exponent += f"+({(up + down) / 2!r})*({size})"
    return f"exp({exponent})"
