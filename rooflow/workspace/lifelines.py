"""Makes what a user takes from a workspace keep it alive, where PyROOT would leave it dangling."""

from functools import partial
from typing import Any

from rooflow._root import root
from rooflow._types import RootObject

_WORKSPACE_GETTERS = (
    *("arg", "cat", "data", "embeddedData", "factory", "function", "genobj", "obj", "pdf", "set", "var"),
    *("allCats", "allFunctions", "allPdfs", "allVars", "argSet", "components", "getSnapshot"),
)
_CONFIG_GETTERS = (
    *("GetPdf", "GetPriorPdf", "GetParametersOfInterest", "GetNuisanceParameters"),
    *("GetObservables", "GetGlobalObservables", "GetConditionalObservables"),
)
_COLLECTION_GETTERS = ("find", "first")


def tie_parts(workspace: RootObject) -> None:
    """Give this one workspace getters whose results hold on to it. PyROOT's classes stay as they are."""
    _tie_getters(workspace, _WORKSPACE_GETTERS, workspace)


def _tie_getters(owner: RootObject, getters: tuple[str, ...], workspace: RootObject) -> None:
    for name in getters:
        if name not in vars(owner):
            # Python cannot collect a cycle that goes through one of cppyy's own bound methods.
            getter = partial(getattr(type(owner), name), owner)
            setattr(owner, name, partial(_tied, getter, workspace))


def _tied(getter: Any, workspace: RootObject, /, *arguments: Any, **options: Any) -> RootObject:
    part = getter(*arguments, **options)
    part.keeps_alive = workspace
    if isinstance(part, root().RooStats.ModelConfig):
        _tie_getters(part, _CONFIG_GETTERS, workspace)
    elif isinstance(part, root().RooAbsCollection):
        _tie_getters(part, _COLLECTION_GETTERS, workspace)
    return part
