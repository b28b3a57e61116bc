"""Which function of a RooMultiPdf a model starts with, or keeps."""

from collections.abc import Mapping
from dataclasses import replace

from rooflow import _arguments as check
from rooflow._root import label
from rooflow._types import RootObject
from rooflow.spec import Parameter
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.root_model import RootModel


def choices(model: RootModel) -> dict[str, tuple[RootObject, list[str]]]:
    """By the name of each index, that category and the names of its functions."""
    found: dict[str, tuple[RootObject, list[str]]] = {}
    for pdf in model.workspace.allPdfs():
        if pdf.ClassName() == "RooMultiPdf" and model.pdf.dependsOn(pdf):
            index = model.workspace.cat(pdf.indexCategory().arg().GetName())
            found.setdefault(label(index), (index, [label(pdf.getPdf(i)) for i in range(pdf.getNumPdfs())]))
    return found


def indices(model: RootModel) -> dict[str, RootObject]:
    """The categories that choose among functions, by name."""
    return {name: index for name, (index, _) in choices(model).items()}


def index_parameters(model: RootModel) -> list[Parameter]:
    """The indices as parameters, whose values are the numbers of their present functions."""
    return [
        Parameter(name, index.getCurrentIndex(), fixed=index.isConstant())
        for name, index in indices(model).items()
    ]


def with_choices(model: RootModel, chosen: Mapping[str, object], *, fixed: bool) -> RootModel:
    """The model with functions chosen by name or by number. None keeps the present one."""
    edited = checked_copy(model)
    known = choices(edited)
    for name, choice in chosen.items():
        index, functions = known[name]
        if isinstance(choice, str):
            index.setIndex(functions.index(check.choice("function", choice, functions)))
        elif choice is not None:
            index.setIndex(check.whole_number(repr(name), choice, 0, len(functions) - 1))
        index.setConstant(fixed or index.isConstant())
    return replace(edited)
