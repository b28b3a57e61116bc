"""A new workspace around a pdf, with nothing else of the workspaces that the pdf came from."""

from collections.abc import Sequence

from rooflow._matching import Groups
from rooflow._root import label, root
from rooflow._types import RootObject
from rooflow._variables import range_variables, variables_of
from rooflow.errors import ModelError
from rooflow.workspace import root_model as stored
from rooflow.workspace.macros import STORED_SOURCE, compile_macros, macro_source
from rooflow.workspace.model_configs import add_model_configs
from rooflow.workspace.root_model import RootModel


def in_new_workspace(
    sources: Sequence[RootModel],
    pdf: RootObject,
    data: RootObject,
    pois: Sequence[str],
    groups: Groups,
    notes: Sequence[str],
) -> RootModel:
    """The model of a pdf that is made of parts of ``sources``. Nodes of one name become one."""
    workspace = root().RooWorkspace("w")
    if macros := "".join(dict.fromkeys(macro_source(source.workspace) or "" for source in sources)):
        workspace.Import(root().TNamed(STORED_SOURCE, macros))
        compile_macros(workspace)  # each part has been compiled, and is skipped by its guard
    is_whole = len(sources) == 1 and pdf is sources[0].pdf
    external = sources[0].structure.external if is_whole else []
    for node in (pdf, *external):
        if workspace.Import(node, RecycleConflictNodes=True, Silence=True):
            raise ModelError(f"RooFit cannot copy the pdf {label(node)!r}; edit the workspace by hand")
    if data is not None:
        workspace.Import(data, Rename=stored.OBSERVED_DATA)
    pdf = workspace.pdf(pdf.GetName())
    read = [node for top in (pdf, *external) for node in variables_of(workspace.pdf(top.GetName()))]
    leaves = {each.GetName(): each for node in read for each in (node, *range_variables(node))}

    def own(role: str) -> list[RootObject]:
        listed = (node for source in sources for node in getattr(source.config, f"Get{role}")() or ())
        names = dict.fromkeys(node.GetName() for node in listed)
        return [leaves[name] for name in names if name in leaves]

    observables = own("Observables")
    if not is_whole:  # but joined under a new category
        index = pdf.indexCat().GetName()
        observables = [*(node for node in observables if node.GetName() != index), leaves[index]]
    variables = {label(node): node for node in leaves.values()}
    stored.set_notes(pdf, notes)
    stored.set_roles(workspace, pdf, variables, pois, groups)
    tested = [variables[name] for name in pois if name in variables]
    for poi in tested:
        poi.setConstant(False)
    roles = own("GlobalObservables"), tested, own("ConditionalObservables"), external
    add_model_configs(workspace, pdf, observables, *roles)
    return RootModel(workspace, data_name=None if data is None else stored.OBSERVED_DATA)
