"""The pair of ModelConfigs that RooStats' calculators want."""

from collections.abc import Collection, Sequence

from rooflow._root import as_set, keeping_ownership, owned, root
from rooflow._types import RootObject
from rooflow.workspace.root_model import BACKGROUND_CONFIG, SIGNAL_CONFIG


def add_model_configs(
    workspace: RootObject,
    pdf: RootObject,
    observables: Sequence[RootObject],
    global_observables: Collection[RootObject],
    pois: Sequence[RootObject],
    conditional: Sequence[RootObject] = (),
    external: Sequence[RootObject] = (),
) -> None:
    """Import the signal and the background-only ModelConfig.

    Their snapshots hold the parameters of interest alone, since toys do not profile what is in a snapshot.
    The background's has them at zero, and is left out if one of them cannot be zero.
    """
    for name in (SIGNAL_CONFIG, BACKGROUND_CONFIG):
        with keeping_ownership(workspace):
            config = root().RooStats.ModelConfig(name, workspace)
        config.SetPdf(pdf)
        config.SetObservables(as_set(observables))
        config.SetGlobalObservables(as_set(global_observables))
        if conditional:
            config.SetConditionalObservables(as_set(conditional))
        if external:
            config.SetExternalConstraints(as_set(external))
        config.SetParametersOfInterest(as_set(pois))
        config.SetNuisanceParameters(nuisance_parameters(config))
        snapshot = owned(as_set(pois).snapshot())
        if name == BACKGROUND_CONFIG:
            if all(poi.getMin() <= 0 <= poi.getMax() for poi in pois):
                for poi in snapshot:
                    poi.setVal(0)
            else:
                snapshot = as_set([])
        if len(snapshot):
            starts = owned(as_set(pois).snapshot())
            config.SetSnapshot(snapshot)  # which also sets the workspace's own variables
            as_set(pois).assign(starts)
        workspace.Import(config)


def nuisance_parameters(config: RootObject) -> RootObject:
    """The floating parameters of a ModelConfig's pdf that are not of interest."""
    found = root().RooArgSet()
    config.GetPdf().getParameters(config.GetObservables(), found)
    pois = {poi.GetName() for poi in config.GetParametersOfInterest() or ()}
    return root().RooArgSet([node for node in found if not node.isConstant() and node.GetName() not in pois])
