"""Edits of a workspace's parameters."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from rooflow._root import LABEL_ATTRIBUTE, as_set, label, owned, quiet, root
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.spec import Parameter
from rooflow.workspace.attributes import SPLINE_BOUNDS
from rooflow.workspace.edits.choices import indices
from rooflow.workspace.edits.new_workspace import in_new_workspace
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.model_configs import nuisance_parameters
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import RootModel, as_parameter, mark_default_bounds, meant_bounds, set_label


def set_state(variable: RootObject, parameter: Parameter) -> None:
    """Give a variable a parameter's value and bounds. A range that is only a default stays one."""
    before = meant_bounds(variable)
    keeps_lower = parameter.lower == before[0] and variable.getMin() < parameter.upper
    keeps_upper = parameter.upper == before[1] and variable.getMax() > parameter.lower
    lower = min(variable.getMin() if keeps_lower else parameter.lower, parameter.value)
    upper = max(variable.getMax() if keeps_upper else parameter.upper, parameter.value)
    variable.setRange(lower, upper)
    variable.setVal(parameter.value)
    variable.setConstant(parameter.fixed)
    mark_default_bounds(
        variable,
        lower=lower > parameter.lower,
        upper=upper < parameter.upper,
        default_range=parameter.default_range,
    )


def set_value(variable: RootObject, value: float) -> None:
    """Set a value that the input states. A default range gives way to it; a meant one does not."""
    parameter = as_parameter(label(variable), variable)
    if not parameter.lower <= value <= parameter.upper:
        raise ModelError(
            f"{parameter.name!r} is set to {value:g}, outside its range "
            f"[{parameter.lower:g}, {parameter.upper:g}]; change one"
        )
    set_state(variable, replace(parameter, value=value))


def keep_within_spline(variable: RootObject, low: float, high: float) -> None:
    """Bound a variable by the first and last point of a spline. No edit can widen it beyond them."""
    parameter, (first, last) = as_parameter(label(variable), variable), _spline_bounds(variable)
    set_state(variable, replace(parameter, lower=max(parameter.lower, low), upper=min(parameter.upper, high)))
    variable.setStringAttribute(SPLINE_BOUNDS, json.dumps([max(first, low), min(last, high)]))


def _spline_bounds(variable: RootObject) -> list[float]:
    return list(json.loads(variable.getStringAttribute(SPLINE_BOUNDS) or "[-Infinity, Infinity]"))


def with_parameters(model: RootModel, changed: Mapping[str, Parameter], pois: Sequence[str]) -> RootModel:
    """The model with some parameters in another state, and these POIs."""
    edited = checked_copy(model)
    variables = edited.variables()
    with quiet():
        for name, parameter in changed.items():
            low, high = _spline_bounds(variables[name])
            if parameter.lower < low or parameter.upper > high:
                raise ModelError(
                    f"a spline in {name!r} has points only from {low:g} to {high:g}; stay between them"
                )
            set_state(variables[name], parameter)
        if tuple(pois) != model.pois:
            return in_new_workspace([edited], edited.pdf, edited.data, pois, edited.groups, model.notes)
        for config in edited.workspace.allGenericObjects():
            if isinstance(config, root().RooStats.ModelConfig) and config.GetPdf():
                config.SetNuisanceParameters(nuisance_parameters(config))
    return replace(edited)


def rename(node: RootObject, name: str, shown: str) -> None:
    """Rename a node of a scratch workspace, which then serves only to be imported from."""
    node.SetName(name)
    node.setStringAttribute(LABEL_ATTRIBUTE, shown)


def node_names(model: RootModel, without: Collection[RootObject] = ()) -> set[str]:
    return {node.GetName() for node in model.workspace.components()} - {node.GetName() for node in without}


def with_names(model: RootModel, names: Mapping[str, str]) -> RootModel:
    """The model with other names for some parameters."""
    edited = checked_copy(model)
    variables = edited.variables() | indices(edited)
    pois = [names.get(name, name) for name in model.pois]
    groups = {group: tuple(names.get(n, n) for n in members) for group, members in model.groups.items()}
    with quiet():
        pdf, data = edited.pdf, edited.data
        names = {old: new for old, new in names.items() if old in variables}
        free = Names(node_names(edited, without=[variables[name] for name in names]))
        for old, new in names.items():
            rename(variables[old], free.new(new), new)
        return in_new_workspace([edited], pdf, data, pois, groups, model.notes)


def with_poi_apart(model: RootModel, poi: str, names: Mapping[str, str]) -> RootModel:
    """The model in which, by channel, the POIs of these names take the place of one."""
    edited = checked_copy(model)
    workspace, original, channels = edited.workspace, edited.variable(poi), edited.structure.channels
    if len({channels[name].pdf.GetName() for name in names}) < len(names):
        raise ModelError("two channels are one pdf, so they cannot differ in the POI; give each its own")

    def customised(pdf: RootObject, swaps: list[tuple[RootObject, RootObject]], suffix: str) -> RootObject:
        customiser = root().RooCustomizer(pdf, suffix)
        for old, new in swaps:
            customiser.replaceArg(old, new)
        return stored(owned(customiser.build()))

    def stored(node: RootObject) -> RootObject:
        workspace.Import(node, root().RooFit.RecycleConflictNodes())
        return workspace.arg(node.GetName())

    with quiet():
        variables = {}
        for index, name in enumerate(dict.fromkeys(names.values())):
            variables[name] = stored(root().RooRealVar(original, f"rooflow_poi_{index}"))
            variables[name].setConstant(False)
            set_label(variables[name], name)
        parts = [
            (channels[name].pdf, customised(channels[name].pdf, [(original, variables[own])], f"part{index}"))
            for index, (name, own) in enumerate(names.items())
        ]
        edited.config.SetPdf(customised(edited.pdf, parts, "split"))
        others = [node for node in edited.config.GetParametersOfInterest() or () if label(node) != poi]
        edited.config.SetParametersOfInterest(as_set([*variables.values(), *others]))
        original.setConstant(True)
    return replace(edited)
