"""A workspace's named functions of its parameters, as Python functions."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

from rooflow._root import label, quiet, root
from rooflow._types import RootObject
from rooflow._variables import set_anywhere, variables_of
from rooflow.errors import ModelError
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.root_model import RootModel

type Function = Callable[[Mapping[str, float]], float]


def named_functions(model: RootModel, names: Collection[str]) -> dict[str, tuple[Function, set[str]]]:
    """Those that have these names, each with the floating parameters that it reads."""
    copy = checked_copy(model)
    found: dict[str, tuple[Function, set[str]]] = {}
    parameters = copy.variables()
    for node in copy.workspace.components():
        if label(node) in names and isinstance(node, root().RooAbsReal):
            if varying := [x for x in copy.structure.observables if node.dependsOn(x)]:
                raise ModelError(
                    f"{label(node)!r} depends on the observable {label(varying[0])!r}, so it is no one number"
                )
            reads = {label(leaf): leaf for leaf in variables_of(node) if label(leaf) in parameters}
            floating = {name for name, leaf in reads.items() if not leaf.isConstant()}
            found[label(node)] = partial(_value, copy, node, reads), floating
    return found


def _value(
    owner: RootModel, node: RootObject, reads: Mapping[str, RootObject], values: Mapping[str, float]
) -> float:
    with quiet():
        for name in reads.keys() & values.keys():
            set_anywhere(reads[name], values[name])
        return float(node.getVal())
