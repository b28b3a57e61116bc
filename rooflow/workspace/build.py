"""Builds the RooWorkspace of a binned spec, from stock RooFit classes alone.

A few single bins become a product of Poissons. All else takes the form and the names that
HistFactory gives, on unit bins, except that parameters keep the user's names.
"""

import json
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rooflow._root import as_set, owned, quiet, root
from rooflow._types import RootObject
from rooflow.spec import (
    BinFactors,
    BinFormulas,
    BinnedSpec,
    ChannelSpec,
    Factor,
    FormulaFactor,
    Parameter,
    ShapeShift,
)
from rooflow.spec.modifiers import parameters_of
from rooflow.spec.validation import check_size
from rooflow.workspace import attributes
from rooflow.workspace import root_model as stored
from rooflow.workspace.model_configs import add_model_configs
from rooflow.workspace.names import Names
from rooflow.workspace.ranges import Range, finite_ranges
from rooflow.workspace.recipe import WEIGHT, Recipe
from rooflow.workspace.root_model import RootModel, mark_default_bounds, set_label
from rooflow.workspace.yield_nodes import Term, Yields

MAX_COUNTING_CHANNELS = 8
MAX_NODES, MAX_CONTENTS = 60_000, 4_000_000


class _Built(NamedTuple):
    pdf: RootObject
    observables: list[RootObject]
    data: RootObject


def build_workspace(spec: BinnedSpec) -> RootModel:
    """The workspace ``w`` of a spec, with its data and its signal and background-only ModelConfigs."""
    _check_size(spec)
    with quiet():
        recipe = Recipe()
        _fill(recipe, spec)
        recipe.release()
    return RootModel(recipe.workspace, built_from=spec)


def _check_size(spec: BinnedSpec) -> None:
    """RooFit needs tens of kilobytes for each node, and ROOT cannot store a workspace of a gigabyte."""
    samples = [sample for channel in spec.channels for sample in channel.samples]
    templates = [1 + 2 * sum(isinstance(m, ShapeShift) for m in sample.modifiers) for sample in samples]
    check_size(len(spec.parameters) + sum(templates), MAX_NODES, "parameters and templates for a workspace")
    contents = sum(count * len(sample.nominal) for count, sample in zip(templates, samples, strict=True))
    check_size(contents, MAX_CONTENTS, "bins in all the templates for a workspace")


def _fill(recipe: Recipe, spec: BinnedSpec) -> None:
    names, ranges = recipe.names.new_for_all(p.name for p in spec.parameters), finite_ranges(spec)
    variables = {p.name: add_variable(recipe, names[p.name], p, ranges[p.name]) for p in spec.parameters}
    constraints = add_constraints(recipe, spec.parameters, variables)
    counting = len(spec.channels) <= MAX_COUNTING_CHANNELS and all(
        len(c.observed) == 1 for c in spec.channels
    )
    form = _counting_form if counting else _template_form
    built = form(recipe, spec, Yields(recipe, spec, variables), constraints)
    pdf = recipe.finish(built.pdf)
    recipe.workspace.Import(built.data)
    finished = {name: recipe.finish(variable) for name, variable in variables.items()}
    configure(recipe, spec, pdf, finished, [recipe.finish(observable) for observable in built.observables])


def add_variable(recipe: Recipe, name: str, parameter: Parameter, limits: Range) -> RootObject:
    variable = recipe.variable(name, parameter.value, (limits.lower, limits.upper))
    variable.setConstant(parameter.fixed)
    variable.setError(0.0 if parameter.fixed else limits.step)
    set_label(variable, parameter.name)
    mark_default_bounds(
        variable,
        lower=math.isinf(parameter.lower),
        upper=math.isinf(parameter.upper),
        default_range=parameter.default_range,
    )
    return variable


def add_constraints(
    recipe: Recipe, parameters: Iterable[Parameter], variables: Mapping[str, RootObject]
) -> dict[tuple[str, ...], RootObject]:
    """The pdf of each constraint, by the parameters that it spans."""
    constraints = {p.constraint.spans or (p.name,): p.constraint for p in parameters if p.constraint}
    return {names: each.pdf(recipe, *(variables[n] for n in names)) for names, each in constraints.items()}


def _describe(pdf: RootObject, terms: list[RootObject], channel: ChannelSpec, position: int) -> None:
    """Keep what RooFit has no place for."""
    set_label(pdf, channel.name)
    pdf.setStringAttribute(attributes.CHANNEL_POSITION, str(position))
    pdf.setAttribute(attributes.BLIND, channel.blind)
    pdf.setAttribute(attributes.VALIDATION, channel.validation)
    if channel.title:
        pdf.setStringAttribute(attributes.AXIS_TITLE, channel.title)
    if channel.edges is not None:
        pdf.setStringAttribute(attributes.EDGES, json.dumps(channel.edges.tolist()))
    for term, sample in zip(terms, channel.samples, strict=False):
        set_label(term, sample.name)
        term.setStringAttribute(attributes.ROLE, "sample")
        if sample.simulation:
            term.setStringAttribute(
                attributes.SIMULATION, json.dumps([own.tolist() for own in sample.simulation])
            )
    for term in terms[len(channel.samples) :]:
        term.setStringAttribute(attributes.ROLE, "pooled_errors")


def _stays_above_floor(channel: ChannelSpec, lowest: Mapping[str, float]) -> bool:
    """Whether the channel's total can be seen never to need its floor."""
    for sample in channel.samples:
        floored = sample.floor is not None and sample.floor >= 0
        if (sample.nominal < 0).any():
            return False
        for modifier in sample.modifiers:
            if isinstance(modifier, Factor | BinFactors):
                if any(lowest[name] < 0 for name in parameters_of(modifier)):
                    return False
            elif isinstance(modifier, FormulaFactor | BinFormulas) or (
                isinstance(modifier, ShapeShift) and not (floored or sample.log_morphing)
            ):
                return False
    return channel.floor <= 0 and not any(channel.pooled_errors)


def _counting_form(
    recipe: Recipe, spec: BinnedSpec, yields: Yields, constraints: Mapping[tuple[str, ...], RootObject]
) -> _Built:
    prefixes = Names().new_for_all(channel.name for channel in spec.channels)
    lowest = {parameter.name: parameter.lower for parameter in spec.parameters}
    counts, pdfs = [], []
    for position, channel in enumerate(spec.channels):
        prefix = prefixes[channel.name]
        counts.append(recipe.variable(recipe.names.new(f"n_{prefix}"), channel.observed[0], (0.0, math.inf)))
        terms = [
            recipe.combined("prod", t.name, t.factors + t.shapes) for t in yields.terms(channel, prefix, None)
        ]
        mean = recipe.combined("sum", f"{prefix}_expected", terms)
        if not _stays_above_floor(channel, lowest):
            floor = recipe.constant(f"{prefix}_floor", channel.floor)
            mean = recipe.formula(f"{prefix}_floored", "max(@0,@1)", [mean, floor])
        pdfs.append(recipe.node("RooPoisson", f"{prefix}_model", counts[-1], mean, True))
        _describe(pdfs[-1], terms, channel, position)
    row = as_set(counts)
    data = root().RooDataSet(stored.OBSERVED_DATA, "observed counts", row)
    data.add(row)
    return _Built(recipe.combined("PROD", "model", [*pdfs, *constraints.values()]), counts, data)


def _template_form(
    recipe: Recipe, spec: BinnedSpec, yields: Yields, constraints: Mapping[tuple[str, ...], RootObject]
) -> _Built:
    prefixes = Names().new_for_all(channel.name for channel in spec.channels)
    read = [_parameters_read(channel) for channel in spec.channels]
    spans = {name: names for names in constraints for name in names}
    read[0] |= dict.fromkeys(sorted(spans.keys() - {name for names in read for name in names}))
    observables, pdfs = [], {}
    for position, channel in enumerate(spec.channels):
        prefix, bins = prefixes[channel.name], len(channel.observed)
        observables.append(recipe.variable(recipe.names.new(f"obs_x_{prefix}"), 0.5, (0, bins)))
        observables[-1].setBins(bins)
        terms = yields.terms(channel, prefix, observables[-1])
        total = sum_pdf(recipe, channel, position, prefix, terms, observables[-1])
        own = dict.fromkeys(spans[name] for name in read[position] if name in spans)
        pdfs[prefix] = recipe.combined(
            "PROD", f"model_{prefix}", [*(constraints[names] for names in own), total]
        )
    category = recipe.category("channelCat", list(pdfs))
    pdf = recipe.simultaneous("simPdf", category, pdfs)
    return _Built(pdf, [*observables, category], _binned_data(spec, observables, category))


def _parameters_read(channel: ChannelSpec) -> dict[str, None]:
    names = [name for s in channel.samples for modifier in s.modifiers for name in parameters_of(modifier)]
    return dict.fromkeys([*names, *filter(None, channel.pooled_errors)])


def sum_pdf(
    recipe: Recipe,
    channel: ChannelSpec,
    position: int,
    prefix: str,
    terms: list[Term],
    observable: RootObject,
) -> RootObject:
    unit = recipe.histogram(f"{prefix}_bins", observable, np.ones(len(channel.observed)))
    bin_width = recipe.node("RooBinWidthFunction", f"{prefix}_model_binWidth", unit, True)
    shapes = [recipe.combined("prod", f"{t.name}_shapes", [*t.shapes, bin_width]) for t in terms]
    scales = [
        recipe.combined("prod", f"{t.name}_scaleFactors", t.factors or [recipe.number(1)]) for t in terms
    ]
    functions = list(shapes)
    if channel.floor > 0:
        parts = [
            recipe.combined("prod", f"{term.name}_yield", [scale, shape])
            for term, scale, shape in zip(terms, scales, shapes, strict=True)
        ]
        nodes = [
            recipe.constant(f"{prefix}_floor", channel.floor),
            recipe.combined("sum", f"{prefix}_total", parts),
        ]
        functions.append(recipe.formula(f"{prefix}_shortfall", "max(@0,@1)-@1", nodes))
        functions[-1].setStringAttribute(attributes.ROLE, "floor")
        scales.append(recipe.number(1))
    pdf = recipe.node("RooRealSumPdf", f"{prefix}_model", functions, scales, True)
    pdf.setFloor(True)  # without it, a negative total gives NaN even in a bin with no events
    pdf.setAttribute("BinnedLikelihood")
    pdf.setAttribute("GenerateBinned")
    pdf.specialIntegratorConfig(True).method1D().setLabel("RooBinIntegrator")
    pdf.forceNumInt()
    _describe(pdf, shapes, channel, position)
    return pdf


def _binned_data(spec: BinnedSpec, observables: list[RootObject], category: RootObject) -> RootObject:
    columns = as_set([*observables, category])
    data = root().RooDataSet(
        stored.OBSERVED_DATA, "observed counts", columns, root().RooFit.WeightVar(WEIGHT)
    )
    row = data.get()
    for position, (channel, observable) in enumerate(zip(spec.channels, observables, strict=True)):
        row[category.GetName()].setIndex(position)
        coordinate = row[observable.GetName()]
        for index, count in enumerate(channel.observed.tolist()):
            coordinate.setVal(index + 0.5)
            data.addFast(row, count)
    return data


def configure(
    recipe: Recipe,
    spec: BinnedSpec,
    pdf: RootObject,
    variables: Mapping[str, RootObject],
    observables: list[RootObject],
) -> None:
    """Give the finished workspace its named sets, notes and ModelConfigs."""
    workspace, global_observables = recipe.workspace, [recipe.finish(node) for node in recipe.measurements]
    pois = [variables[name] for name in spec.pois if name in variables]
    for position, variable in enumerate(variables.values()):
        variable.setStringAttribute(attributes.POSITION, str(position))
    workspace.defineSet(stored.PARAMETER_SET, as_set(list(variables.values())))
    stored.set_roles(workspace, pdf, variables, spec.pois, spec.groups)
    stored.set_notes(pdf, spec.notes)
    # A snapshot keeps the constant flag, and the signal's must differ from the background's.
    state = owned(as_set(pois).snapshot())
    for poi in pois:
        poi.setConstant(False)
        poi.setVal(poi.getVal() or min(1.0, poi.getMax()))
    add_model_configs(workspace, pdf, observables, global_observables, pois)
    as_set(pois).assign(state)
