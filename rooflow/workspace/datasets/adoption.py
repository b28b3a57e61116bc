"""Makes a model of a workspace that was built elsewhere."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from rooflow._root import as_set, label, quiet, root
from rooflow._types import RootObject
from rooflow._variables import range_variables, variables_of
from rooflow.converters import to_dataset, to_pandas
from rooflow.errors import ModelError, naming, unknown
from rooflow.workspace.datasets.columns import as_columns
from rooflow.workspace.datasets.filling import set_data, take_global_observables
from rooflow.workspace.macros import require_compiled
from rooflow.workspace.measurements import declare_global_observables
from rooflow.workspace.model_configs import add_model_configs, nuisance_parameters
from rooflow.workspace.root_model import OBSERVED_DATA, SIGNAL_CONFIG, RootModel
from rooflow.workspace.structure import Structure

_USUAL_CONFIGS = (SIGNAL_CONFIG, "sbModel", "SbModel", "sb_model", "S+B_model", "mc")
_NOT_SIGNAL = ("bonly", "bkgonly", "asimovdata")
_USUAL_DATA = (OBSERVED_DATA, "data_obs", "combData", "observed", "data")


def adopt(workspace: RootObject, config: Any = None, data: Any = None) -> RootModel:
    """A model on a copy of a workspace.

    In the copy, all global observables are declared and fixed, Poisson counts are not rounded, and no range
    truncates a count or an auxiliary measurement.

    Parameters
    ----------
    config
        A ModelConfig of the workspace, or its name; if there is none, a pdf or its name. By default the only
        one, or the one with a usual name.
    data
        The name of one of the workspace's data sets, or data in any form. By default the only data set that
        is not Asimov data, or the one with a usual name.
    """
    if not isinstance(workspace, root().RooWorkspace) or not workspace:
        found = (
            "a null object"
            if isinstance(workspace, root().TObject) and not workspace
            else type(workspace).__name__
        )
        raise ModelError(f"a RooWorkspace is needed, but this is {found}; check the name it was looked up by")
    require_compiled(workspace)
    with quiet():
        try:
            copy = RootModel(workspace).copy().workspace
        except Exception as error:  # PyROOT turns a C++ exception into any of several types
            raise ModelError(
                f"workspace {workspace.GetName()!r} cannot be used: {' '.join(str(error).split())[-400:]}; "
                "declare the C++ functions and load the libraries that it needs first"
            ) from None
        is_given = data is not None and not isinstance(data, str)
        data_name = None if is_given else _data_name(copy, data)
        stored = copy.data(data_name) if data_name else None
        config_name, pdf = _config_and_pdf(copy, config)
        external = list(copy.obj(config_name).GetExternalConstraints() or ()) if config_name else []
        nodes = {label(node): node for top in (pdf, *external) for node in _variables_behind(top)}
        declared = _declared(copy, config_name, "Observables", nodes.values())
        columns = as_columns(data, [*nodes, "weight"], [label(node) for node in declared]) if is_given else {}
        present = [label(node) for node in stored.get()] if stored else list(columns)
        measured = _declared(copy, config_name, "GlobalObservables", nodes.values())
        if stored and stored.getGlobalObservables():
            measured += [nodes[label(node)] for node in stored.getGlobalObservables() if label(node) in nodes]
        observables = declared or [node for name, node in nodes.items() if name in present]
        if not observables:
            raise ModelError(
                f"pdf {label(pdf)!r} has no observables; call SetObservables on its ModelConfig, "
                "or give data with columns for them"
            )
        _check_values(nodes.values(), observables)
        model = _configured(copy, config_name, pdf, observables, measured, data_name)
        if is_given:
            take_global_observables(model, data)
            return set_data(model, columns, None, binned=False)
        if stored:
            _check_data(stored, observables, nodes)
        return model


def _variables_behind(pdf: RootObject) -> list[RootObject]:
    return [each for node in variables_of(pdf) for each in (node, *range_variables(node))]


def _pick(kind: str, names: Sequence[str], usual: Sequence[str], option: str) -> str:
    choices = [name for name in usual if name in names][:1] or names
    if len(choices) > 1:
        raise ModelError(
            f"the workspace has several {kind}s; choose {option}= from {', '.join(map(repr, names))}"
        )
    return choices[0]


def _data_name(workspace: RootObject, wanted: str | None) -> str | None:
    names = [str(dataset.GetName()) for dataset in workspace.allData()]
    if wanted is not None and wanted not in names:
        raise unknown("data set", wanted, names)
    observed = [name for name in names if "asimov" not in name.lower()] or names
    return wanted or (_pick("data set", observed, _USUAL_DATA, "data") if names else None)


def _config_and_pdf(workspace: RootObject, wanted: Any) -> tuple[str | None, RootObject]:
    """The name of the ModelConfig, if the workspace has one, and the pdf."""
    objects = workspace.allGenericObjects()
    configs = [str(each.GetName()) for each in objects if isinstance(each, root().RooStats.ModelConfig)]
    names = configs or [str(pdf.GetName()) for pdf in workspace.allPdfs()]
    if not names:
        raise ModelError(
            f"workspace {workspace.GetName()!r} has no ModelConfig and no pdf; is it the right one?"
        )
    if wanted is not None:
        name = str(wanted.GetName()) if isinstance(wanted, root().TObject) and wanted else wanted
        if name not in names:
            raise unknown("ModelConfig" if configs else "pdf", name, names)
    elif configs:
        signal = [name for name in names if not name.lower().replace("_", "").endswith(_NOT_SIGNAL)]
        name = _pick("ModelConfig", signal or names, _USUAL_CONFIGS, "config")
    else:
        name = _pick(
            "pdf", [name for name in names if not workspace.pdf(name).hasClients()] or names, (), "config"
        )
    pdf = workspace.obj(name).GetPdf() if configs else workspace.pdf(name)
    if not pdf:
        raise ModelError(f"ModelConfig {name!r} has no pdf; call SetPdf on it before importing it")
    return name if configs else None, pdf


def _declared(
    workspace: RootObject, config: str | None, role: str, nodes: Iterable[RootObject]
) -> list[RootObject]:
    """The variables that a ModelConfig gives a role, as far as they are among the nodes."""
    members = getattr(workspace.obj(config), f"Get{role}")() if config else None
    used = {node.GetName() for node in nodes}
    return [node for node in members or () if node.GetName() in used]


def _configured(
    workspace: RootObject,
    config_name: str | None,
    pdf: RootObject,
    observables: list[RootObject],
    measured: list[RootObject],
    data_name: str | None,
) -> RootModel:
    external = workspace.obj(config_name).GetExternalConstraints() if config_name else None
    structure = declare_global_observables(workspace, pdf, observables, measured, list(external or ()))
    _check_index(structure)
    measured = list(structure.global_observables.values())
    if config_name is None:
        pois = [node for node in variables_of(pdf) if node.GetName() == "mu" and node not in observables]
        add_model_configs(workspace, pdf, observables, measured, pois)
        return RootModel(workspace, SIGNAL_CONFIG, data_name)
    config = workspace.obj(config_name)
    config.SetObservables(root().RooArgSet(observables))
    config.SetGlobalObservables(root().RooArgSet(measured))
    config.SetNuisanceParameters(nuisance_parameters(config))
    return RootModel(workspace, config_name, data_name)


def _check_index(structure: Structure) -> None:
    """Without its category among the observables, RooFit fits all events with the pdf of one state."""
    index = structure.category
    if index is not None and index.size() > 1 and not index.dependsOn(as_set(structure.observables)):
        raise ModelError(
            f"the category {label(index)!r} of pdf {label(structure.pdf)!r} is not an observable; "
            "add it to the observables, and give data that cover all its states"
        )


def _check_values(nodes: Any, observables: list[RootObject]) -> None:
    observed = {node.GetName() for node in observables}
    for node in nodes:
        if isinstance(node, root().RooRealVar) and node.GetName() not in observed:
            value, low, high = node.getVal(), node.getMin(), node.getMax()
            if not math.isfinite(value) or not (node.isConstant() or low <= value <= high):
                raise ModelError(
                    f"parameter {label(node)!r} is {value:g}; set it to a value in [{low:g}, {high:g}]"
                )


def _check_data(dataset: RootObject, observables: list[RootObject], nodes: dict[str, RootObject]) -> None:
    """RooFit keeps rows outside a narrowed range, and floats an observable without a column."""
    frame = to_pandas(dataset)
    names = [label(node) for node in observables]
    with naming(f"data set {dataset.GetName()!r}"):
        # RooFit has held each row against a range that depends on the row.
        to_dataset(frame, [node for node in observables if not range_variables(node)] or observables)
        for node in dataset.get():
            if label(node) in nodes and label(node) not in names:
                raise ModelError(
                    f"it has a column {label(node)!r}; add that to the ModelConfig's observables"
                )
