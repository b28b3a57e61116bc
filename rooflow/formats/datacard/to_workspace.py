"""The workspace of a card that has pdfs, or functions from workspaces, perhaps beside binned channels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rooflow._root import label, quiet, root
from rooflow._types import RootObject
from rooflow.converters import to_dataset, to_pandas
from rooflow.converters.data import WEIGHT
from rooflow.errors import ModelError, first_few
from rooflow.formats.datacard import default_ranges
from rooflow.formats.datacard.card_terms import Terms
from rooflow.formats.datacard.imports import (
    check_shared_names,
    import_node,
    observables_of,
    shared_observables,
    template_pdf,
)
from rooflow.formats.datacard.stored import Stored, checked_splines, is_histogram, nodes_below
from rooflow.formats.datacard.to_spec import ParametricChannel, check_discrete, used_parameters
from rooflow.spec import BinnedSpec, ChannelSpec, Normal, Parameter, SampleSpec, ShapeShift
from rooflow.spec.validation import validate
from rooflow.workspace import build
from rooflow.workspace.attributes import CHANNEL_POSITION, COUNTS
from rooflow.workspace.edits.parameters import keep_within_spline
from rooflow.workspace.names import Names
from rooflow.workspace.ranges import Range, finite_ranges
from rooflow.workspace.recipe import Recipe
from rooflow.workspace.root_model import OBSERVED_DATA, RootModel, set_label, set_roles
from rooflow.workspace.rows import stacked_rows
from rooflow.workspace.yield_nodes import Yields


def parametric_model(
    binned: Sequence[ChannelSpec], parametric: Sequence[ParametricChannel], terms: Terms
) -> RootModel:
    """The workspace ``w`` with its data and ModelConfigs."""
    channels = {c.name: c for c in binned} | {c.name: c for c in parametric}
    sources = [*terms.functions.values()]
    for channel in parametric:
        sources += [shape for _, shape in channel.processes]
        sources += [shape.norm for _, shape in channel.processes if shape.norm]
    with quiet():
        observables = shared_observables(parametric)
        foreign = {node.GetName(): node for source in reversed(sources) for node in nodes_below(source.node)}
        foreign = {terms.card.renamed_params.get(name, name): node for name, node in foreign.items()}
        yields_only = [_totals(channel) for channel in parametric]
        samples = [sample for channel in binned for sample in channel.samples]
        samples += [sample for channel in parametric for sample, _ in channel.processes]
        pooled = {name for channel in binned for name in channel.pooled_errors if name}
        parameters = used_parameters(samples, pooled | foreign.keys(), terms)
    if clash := parameters.keys() & observables.keys():
        raise ModelError(
            f"{min(clash)!r} is both an observable and a parameter of the card; rename the parameter"
        )
    functions = [
        Parameter(name, stored.node.getVal(), fixed=True) for name, stored in terms.functions.items()
    ]
    spec = BinnedSpec((*binned, *yields_only), (*parameters.values(), *functions), terms.pois(parameters))
    validate(spec)
    with quiet():
        check_shared_names(sources, {*parameters, *observables})
        assembly = _Assembly(spec, terms, foreign, observables)
        assembly.build([channels[name] for name in terms.card.channels])
    return RootModel(assembly.recipe.workspace)


def _totals(channel: ParametricChannel) -> ChannelSpec:
    """The channel as one bin, from which the scales of its parameters follow."""
    samples = tuple(
        _integrated(sample, shape.norm.node.getVal() if shape.norm else 1.0)
        for sample, shape in channel.processes
    )
    return ChannelSpec(channel.name, np.array([channel.data.node.sumEntries()]), samples, floor=math.ulp(0.0))


def _integrated(sample: SampleSpec, scale: float = 1.0) -> SampleSpec:
    """The total yield of a sample, which its shape shifts leave alone."""
    factors = tuple(modifier for modifier in sample.modifiers if not isinstance(modifier, ShapeShift))
    return SampleSpec(sample.name, scale * sample.nominal.sum(keepdims=True), factors)


def _range_in_pdf(parameter: Parameter, default: Range, stored: RootObject | None) -> Range:
    """The default range of a param, kept to where its pdf was meant to work, but at least Combine's."""
    if not (isinstance(parameter.constraint, Normal) and stored and math.isinf(parameter.upper)):
        return default
    combines = default_ranges.of_param(parameter.constraint)
    return default._replace(
        lower=max(default.lower, min(stored.getMin(), combines.lower)),
        upper=min(default.upper, max(stored.getMax(), combines.upper)),
    )


class _Assembly:
    def __init__(
        self,
        spec: BinnedSpec,
        terms: Terms,
        foreign: Mapping[str, RootObject],
        observables: Mapping[str, RootObject],
    ) -> None:
        self.recipe = recipe = Recipe()
        self._spec, self._terms = spec, terms
        for name in (*foreign, *observables):
            recipe.names.new(name)
        self._observables = {name: recipe.finish(node) for name, node in observables.items()}
        # The card's variables go in first, so that imported pdfs take them in place of their own.
        own, ranges = [p for p in spec.parameters if p.name not in terms.functions], finite_ranges(spec)
        names = recipe.names.new_for_all(p.name for p in own if p.name not in foreign)
        self._variables: dict[str, RootObject] = {}
        for parameter in own:
            name = parameter.name
            limits = _range_in_pdf(parameter, ranges[name], foreign.get(name))
            self._variables[name] = recipe.finish(
                build.add_variable(recipe, names.get(name, name), parameter, limits)
            )
        self._constraints = build.add_constraints(recipe, own, self._variables).values()
        functions = {name: self._import(stored) for name, stored in terms.functions.items()}
        self._yields = Yields(recipe, spec, self._variables | functions)

    def _import(self, stored: Stored) -> RootObject:
        return import_node(self.recipe, stored, self._terms.card.renamed_params)

    def build(self, channels: Sequence[ChannelSpec | ParametricChannel]) -> None:
        recipe, pdfs, frames, category = self.recipe, {}, {}, None
        prefixes = Names().new_for_all(channel.name for channel in channels)
        is_weighted = any(isinstance(c, ChannelSpec) or c.data.node.isWeighted() for c in channels)
        for position, channel in enumerate(channels):
            prefix = prefixes[channel.name]
            if isinstance(channel, ChannelSpec):
                total, frames[prefix] = self._binned(channel, position, prefix)
            else:
                total, frames[prefix] = self._parametric(channel, position, prefix, is_weighted=is_weighted)
            pdfs[prefix] = recipe.combined("PROD", f"model_{prefix}", [*self._constraints, total])
        observables, (pdf, *_) = list(self._observables.values()), pdfs.values()
        if len(pdfs) > 1 or isinstance(channels[0], ChannelSpec):
            category = recipe.category("channelCat", list(pdfs))
            pdf = recipe.simultaneous("simPdf", category, pdfs)
            observables.append(category)
        pdf = recipe.finish(pdf)
        observables = [recipe.finish(node) for node in observables]
        rows = stacked_rows(frames, observables, category)
        recipe.workspace.Import(to_dataset(rows, observables, name=OBSERVED_DATA))
        self._bound_by_splines(pdf)
        self._configure(pdf, observables, self._held_indices(pdf))
        recipe.release()

    def _binned(self, channel: ChannelSpec, position: int, prefix: str) -> tuple[RootObject, pd.DataFrame]:
        name, bins = self.recipe.names.new(f"obs_x_{prefix}"), len(channel.observed)
        axis = self._observables[name] = self.recipe.variable(name, 0.5, (0, bins))
        axis.setBins(bins)
        total = build.sum_pdf(
            self.recipe, channel, position, prefix, self._yields.terms(channel, prefix, axis), axis
        )
        return total, pd.DataFrame({name: np.arange(bins) + 0.5, WEIGHT: channel.observed})

    def _parametric(
        self, channel: ParametricChannel, position: int, prefix: str, *, is_weighted: bool
    ) -> tuple[RootObject, pd.DataFrame]:
        rates = ChannelSpec(channel.name, np.zeros(1), tuple(_integrated(s) for s, _ in channel.processes))
        shapes, yields = [], []
        for term, (sample, shape) in zip(
            self._yields.terms(rates, prefix, None), channel.processes, strict=True
        ):
            if is_histogram(shape.node):
                axis = self._observables[shape.node.get()[0].GetName()]
                shapes.append(template_pdf(self.recipe, self._yields, sample, shape, axis, prefix))
            else:
                shapes.append(self._import(shape))
            set_label(shapes[-1], sample.name)
            norm = [self._import(shape.norm)] if shape.norm else []
            yields.append(
                self.recipe.combined("prod", f"{term.name}_yield", [*term.factors, *term.shapes, *norm])
            )
        total = self.recipe.node("RooAddPdf", f"{prefix}_model", shapes, yields)
        set_label(total, channel.name)
        total.setStringAttribute(CHANNEL_POSITION, str(position))
        rows = to_pandas(channel.data.node)
        # Combine evaluates a pdf at the centres of binned data. This keeps fits from integrating the bins.
        # Beside weighted data events get weights too, and those at the centres would pass for bins.
        total.setAttribute(COUNTS, WEIGHT in rows or (is_weighted and len(rows) > 0))
        columns = [label(node) for node in observables_of(channel)]
        return total, rows[[*columns, WEIGHT] if WEIGHT in rows else columns]

    def _bound_by_splines(self, pdf: RootObject) -> None:
        for node, low, high in checked_splines(pdf, self._terms.card.renamed_params):
            if isinstance(node, root().RooRealVar) and node.GetName() not in self._observables:
                keep_within_spline(node, low, high)

    def _held_indices(self, pdf: RootObject) -> dict[str, RootObject]:
        """The indices of all RooMultiPdfs. Combine profiles only those that the card declares."""
        card, workspace = self._terms.card, self.recipe.workspace
        choices = [node for node in nodes_below(pdf) if node.ClassName() == "RooMultiPdf"]
        names = list(dict.fromkeys(node.indexCategory().arg().GetName() for node in choices))
        check_discrete(card, names)
        for name in names:
            workspace.cat(name).setConstant(
                name not in card.discrete or name in card.frozen or workspace.cat(name).isConstant()
            )
        if held := [name for name in names if name not in card.discrete]:
            card.notes.append(
                f"no discrete line names {first_few(held)}, so as in Combine each keeps its function"
            )
        return {name: workspace.cat(name) for name in names}

    def _configure(
        self, pdf: RootObject, observables: list[RootObject], indices: Mapping[str, RootObject]
    ) -> None:
        others = {
            node.GetName() for node in (*observables, *self.recipe.measurements, *self._variables.values())
        }
        variables = dict(self._variables)
        for node in nodes_below(pdf):
            if isinstance(node, root().RooRealVar) and node.GetName() not in others:
                variables[label(node)] = node
                if label(node) in self._terms.card.frozen:
                    node.setConstant(True)
        parameters = tuple(Parameter(name, v.getVal(), fixed=v.isConstant()) for name, v in variables.items())
        spec = replace(self._spec, parameters=parameters)
        build.configure(self.recipe, spec, pdf, variables, observables)
        members = {**variables, **indices}
        set_roles(self.recipe.workspace, pdf, members, spec.pois, self._terms.groups(members))
