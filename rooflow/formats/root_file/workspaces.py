"""From a workspace in a file to a model, and back."""

from pathlib import Path

from rooflow._types import RootObject
from rooflow.model import Model
from rooflow.workspace import macros
from rooflow.workspace.root_model import OBSERVED_DATA, SIGNAL_CONFIG, RootModel, set_notes
from rooflow.workspace.storage import read_workspace


def read_root_file(
    path: Path,
    *,
    workspace: str | None = None,
    config: str | None = None,
    data: str | None = None,
    compile_macros: bool = False,
) -> Model:
    """The model in a file. Name the workspace, ModelConfig or data set where there are several."""
    found = read_workspace(path, workspace)
    if compile_macros:
        macros.compile_macros(found)
    macros.require_compiled(found)
    model = model_of(found, config, data)
    prior = model.root_model.config.GetPriorPdf()
    if prior and not prior.InheritsFrom("RooUniform"):
        note_unused_prior(model.root_model, prior.GetName())
        return Model(model.root_model)
    return model


def write_root_file(model: Model, path: Path) -> None:
    model.save(path)
    macros.require_compiled(model.root_model.workspace)  # so that reading it back runs nothing new


def note_unused_prior(model: RootModel, name: str) -> None:
    """Priors are an argument of a Bayesian runner, so one in a file would be passed over."""
    note = f"the file's prior {name!r} is not used; give Bayesian results theirs with prior="
    set_notes(model.pdf, [*model.notes, note])


def model_of(workspace: RootObject, config: str | None = None, data: str | None = None) -> Model:
    """The model in a workspace that nobody else holds.

    A binned one with the usual names is taken as it is: recognition checks all that
    `Model.from_workspace` would, without a copy and in a fraction of the time.
    """
    usual = RootModel(workspace, config or SIGNAL_CONFIG, data or OBSERVED_DATA)
    if usual.config and usual.config.InheritsFrom("RooStats::ModelConfig") and usual.pdf and usual.data:
        model = Model(usual)
        if model.spec:
            return model
    return Model.from_workspace(workspace, config=config, data=data)
