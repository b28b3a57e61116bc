"""Workspaces as a RooFit user writes them."""

import rooflow as rf
from rooflow._root import quiet, root


def workspace_of(*strings):
    workspace = root().RooWorkspace("w")
    with quiet():
        assert all([workspace.factory(string) for string in strings])  # noqa: C419
    return workspace


def adopted(workspace, data, poi, *, is_stored=False, **roles):
    """The model of the pdf called model. ``roles`` are further sets of its ModelConfig."""
    with quiet():
        config = root().RooStats.ModelConfig("ModelConfig", workspace)
        config.SetPdf("model")
        observables = ",".join(data) if isinstance(data, dict) else ",".join(n.GetName() for n in data.get())
        for role, names in {"Observables": observables, "ParametersOfInterest": poi, **roles}.items():
            getattr(config, f"Set{role}")(names)
        workspace.Import(config)
        if is_stored:
            workspace.Import(data)
    return rf.Model.from_workspace(workspace, data=None if is_stored else data)
