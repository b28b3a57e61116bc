"""A workspace with the ModelConfig and data that make it a model, under the user's names."""

import json
import math
import pickle
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Self

from rooflow._root import LABEL_ATTRIBUTE, as_set, label, owned, quiet, reading, root, writing
from rooflow._types import RootObject
from rooflow._variables import variables_of
from rooflow.errors import unknown
from rooflow.spec import BinnedSpec, DefaultRange, Parameter
from rooflow.workspace.attributes import ABSENT_POIS, GROUPS, NOTES, POSITION, VALIDATION
from rooflow.workspace.names import Names
from rooflow.workspace.rows import Rows
from rooflow.workspace.structure import Structure

SIGNAL_CONFIG = "ModelConfig"
BACKGROUND_CONFIG = "ModelConfig_bonly"
OBSERVED_DATA = "obsData"
PARAMETER_SET = "rooflow_parameters"

_DEFAULT_BOUND = "rooflow.default_{}"
_DEFAULT_RANGE = "rooflow.default_range"


def set_label(node: RootObject, name: str) -> None:
    """Record the user's name for a node whose name in the workspace had to differ."""
    if name != node.GetName():
        node.setStringAttribute(LABEL_ATTRIBUTE, name)


def set_notes(pdf: RootObject, notes: Iterable[str]) -> None:
    """Keep a model's notes on its top pdf, each once."""
    if distinct := list(dict.fromkeys(notes)):
        pdf.setStringAttribute(NOTES, json.dumps(distinct))


def set_roles(
    workspace: RootObject,
    pdf: RootObject,
    variables: Mapping[str, RootObject],
    pois: Sequence[str],
    groups: Mapping[str, Sequence[str]],
) -> None:
    """Keep the groups of a model's variables, and the places of the POIs that are not among them."""
    sets = {group: f"group_{name}" for group, name in Names().new_for_all(groups).items()}
    for group, names in groups.items():
        workspace.defineSet(sets[group], as_set(variables[name] for name in names if name in variables))
    absent = {name: place for place, name in enumerate(pois) if name not in variables}
    for attribute, record in ((GROUPS, sets), (ABSENT_POIS, absent)):
        pdf.setStringAttribute(attribute, json.dumps(record))


def mark_default_bounds(
    variable: RootObject, *, lower: bool, upper: bool, default_range: DefaultRange | None
) -> None:
    """Say which present bounds are there only because RooFit wants a range. Editing one makes it meant."""
    for side, is_default, value in (("min", lower, variable.getMin()), ("max", upper, variable.getMax())):
        variable.setStringAttribute(_DEFAULT_BOUND.format(side), repr(value) if is_default else "meant")
    if default_range or variable.getStringAttribute(_DEFAULT_RANGE):
        record = [astuple(default_range), meant_bounds(variable)] if default_range else None
        variable.setStringAttribute(_DEFAULT_RANGE, json.dumps(record))


def lift_default_range(variable: RootObject, tool: str) -> None:
    """Take a variable's present range for one that a tool chose. A lower end of zero is physical."""
    chosen = DefaultRange(tool, variable.getMin(), variable.getMax())
    mark_default_bounds(variable, lower=chosen.lower != 0, upper=True, default_range=chosen)


def meant_bounds(variable: RootObject) -> tuple[float, float]:
    """The bounds of a variable, infinite where it has none or only a default one."""

    def bound(side: str, value: float, none: float) -> float:
        is_default = variable.getStringAttribute(_DEFAULT_BOUND.format(side)) == repr(value)
        return none if is_default or abs(value) >= 1e30 else value

    return bound("min", variable.getMin(), -math.inf), bound("max", variable.getMax(), math.inf)


def as_parameter(name: str, variable: RootObject) -> Parameter:
    """The present state of a variable, without its constraint. A range set by hand ends a default one."""
    bounds = meant_bounds(variable)
    record = json.loads(variable.getStringAttribute(_DEFAULT_RANGE) or "null")
    default = DefaultRange(*record[0]) if record and tuple(record[1]) == bounds else None
    return Parameter(name, variable.getVal(), *bounds, fixed=variable.isConstant(), default_range=default)


@dataclass(frozen=True, eq=False)
class RootModel:
    """Owns the workspace. Whatever outlives it must hold it, or ROOT will read freed memory."""

    workspace: RootObject
    config_name: str = SIGNAL_CONFIG
    data_name: str | None = OBSERVED_DATA
    built_from: BinnedSpec | None = None
    """It only lends recognition the names of per-bin modifiers, which a workspace does not keep."""

    @cached_property
    def structure(self) -> Structure:
        """Read once. After a change to the workspace, `dataclasses.replace` has it read anew."""
        config, measured = self.config, [self.workspace.var(name) for name in self.measured_values]
        return Structure(
            self.pdf,
            config.GetObservables() or (),
            [*(config.GetGlobalObservables() or ()), *measured],
            config.GetExternalConstraints() or (),
        )

    @cached_property
    def rows(self) -> Rows | None:
        """The data, read once as `structure` is."""
        return Rows(data, self.structure.category) if (data := self.data) else None

    @property
    def measured_values(self) -> dict[str, float]:
        """The global observables that the data carry. Their values go before the workspace's."""
        carried = (self.data.getGlobalObservables() if self.data else None) or ()
        return {node.GetName(): node.getVal() for node in carried if self.workspace.var(node.GetName())}

    def take_measured_values(self) -> None:
        """Put `measured_values` into the workspace, which must be a copy."""
        for name, value in self.measured_values.items():
            self.workspace.var(name).setVal(value)

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(self.structure.channels)

    @property
    def blind_channels(self) -> tuple[str, ...]:
        return tuple(name for name, channel in self.structure.channels.items() if channel.is_blind)

    @property
    def validation_channels(self) -> tuple[str, ...]:
        channels = self.structure.channels.items()
        return tuple(name for name, channel in channels if channel.pdf.getAttribute(VALIDATION))

    @cached_property
    def config(self) -> RootObject:
        return self.workspace.obj(self.config_name)

    @property
    def pdf(self) -> RootObject:
        return self.config.GetPdf()

    @property
    def data(self) -> RootObject | None:
        return None if self.data_name is None else self.workspace.data(self.data_name)

    @property
    def pois(self) -> tuple[str, ...]:
        names = [label(variable) for variable in self.config.GetParametersOfInterest() or ()]
        for name, place in json.loads(self.pdf.getStringAttribute(ABSENT_POIS) or "{}").items():
            if name not in names:
                names.insert(place, name)
        return tuple(names)

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The named groups of parameters."""
        sets = json.loads(self.pdf.getStringAttribute(GROUPS) or "{}")
        return {group: tuple(map(label, self.workspace.set(name) or ())) for group, name in sets.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        """How the input was read, where that was not plain."""
        return tuple(json.loads(self.pdf.getStringAttribute(NOTES) or "[]"))

    def variables(self) -> dict[str, RootObject]:
        """The real variables that are neither observables nor global observables."""
        config, structure = self.config, self.structure
        measured = {node.GetName() for node in structure.observables} | structure.global_observables.keys()
        # The named set also has the parameters that nothing reads.
        nodes = list(self.workspace.set(PARAMETER_SET) or ())
        nodes.sort(key=lambda node: int(node.getStringAttribute(POSITION) or 0))
        nodes += [node for pdf in (self.pdf, *structure.external) for node in variables_of(pdf)]
        return {
            label(node): node
            for node in (*nodes, *(config.GetParametersOfInterest() or ()))
            if isinstance(node, root().RooRealVar) and node.GetName() not in measured
        }

    def variable(self, name: str) -> RootObject:
        """One of `variables`."""
        variables = self.variables()
        if name not in variables:
            raise unknown("parameter", name, variables)
        return variables[name]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The present state of `variables`."""
        constraints = self.structure.constraint_on
        return tuple(
            replace(as_parameter(name, variable), constraint=constraints.get(variable.GetName()))
            for name, variable in self.variables().items()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (_pickled(self.workspace), self.config_name, self.data_name)

    def copy(self) -> Self:
        """An independent copy."""
        histograms = (root().RooHistFunc, root().RooHistPdf)
        if any(isinstance(node, histograms) for node in self.workspace.components()):
            # The copy constructor would leave these pointing at the original's tables.
            return replace(self, workspace=_read(_pickled(self.workspace)))
        return replace(self, workspace=root().RooWorkspace(self.workspace))


def _pickled(workspace: RootObject) -> bytes:
    return writing(workspace, lambda: pickle.dumps(workspace))


def _read(streamed: bytes) -> RootObject:
    return owned(reading(len(streamed), lambda: pickle.loads(streamed)))


def _unpickled(streamed: bytes, *names: Any) -> RootModel:
    """Its macros had been compiled where it was pickled, and a pickle is code anyway."""
    from rooflow.workspace.macros import compile_macros

    with quiet():
        _ = root().RooWorkspace  # unpickling crashes ROOT 6.40 if it is the first use of ROOT
        workspace = _read(streamed)
    compile_macros(workspace)
    return RootModel(workspace, *names)
