"""Parameters that results show with an offset.

The model keeps its own values and bounds, and a mark. Only an engine's copy is shifted, so that neither a
start value nor a bound can give the offset away.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from rooflow._root import as_set, quiet, root
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.workspace.attributes import HIDDEN
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.root_model import RootModel, meant_bounds, set_label

_SHIFTED = "rooflow.shifted"  # on a hidden parameter in an engine's copy


def _digest(key: str) -> str:
    return hashlib.sha256(f"rooflow hidden: {key}".encode()).hexdigest()


def is_hidden(variable: RootObject) -> bool:
    return bool(variable.getStringAttribute(HIDDEN))


def mark_of(variable: RootObject) -> str:
    """What tells its offset from others, and does not give that away."""
    return _digest(variable.getStringAttribute(HIDDEN))


def hidden_names(model: RootModel) -> tuple[str, ...]:
    """The parameters that are shown with an offset. A constant is known anyway."""
    marked = {name: node for name, node in model.variables().items() if is_hidden(node)}
    return tuple(name for name, node in marked.items() if not node.isConstant() or name in model.pois)


def hidden(model: RootModel, name: str, key: str, scale: float | None) -> RootModel:
    """The model with a parameter marked."""
    edited = checked_copy(model)
    variable = edited.variable(name)
    if is_hidden(variable):
        raise ModelError(f"{name!r} is hidden already; reveal it first")
    if variable.isConstant():
        raise ModelError(f"{name!r} is fixed, so there is no result to hide; make it float")
    if any(pdf.dependsOn(variable) for pdf in edited.structure.constraints):
        raise ModelError(f"{name!r} has a constraint, whose pull would give it away; hide a free parameter")
    lower, upper = meant_bounds(variable)
    reach = (upper - lower) / 4 if math.isfinite(upper - lower) else 0.0
    variable.setStringAttribute(
        HIDDEN, json.dumps([_digest(key), scale or max(abs(variable.getVal()), reach) or 1.0])
    )
    return replace(edited)


def revealed(model: RootModel, keys: dict[str, str | None]) -> RootModel:
    """The model without some marks. A key of None is for toys, which tell nothing of the data."""
    edited = checked_copy(model)
    for name, key in keys.items():
        if not is_hidden(variable := edited.variable(name)):
            raise ModelError(f"{name!r} is not hidden; there is nothing to reveal")
        if key is not None and json.loads(variable.getStringAttribute(HIDDEN))[0] != _digest(key):
            raise ModelError(f"that is not the phrase that {name!r} was hidden with; give the same one")
        variable.removeStringAttribute(HIDDEN)
    return replace(edited)


def share_marks(variables: Iterable[Mapping[str, RootObject]]) -> None:
    """Hide in all of some models the parameters that they share with one that hides them."""
    marks: dict[str, str] = {}
    pairs = [pair for own in variables for pair in own.items()]
    for name, variable in pairs:
        if (mark := variable.getStringAttribute(HIDDEN)) and marks.setdefault(name, mark) != mark:
            raise ModelError(f"the models hide {name!r} with different offsets; hide it in one of them only")
    for name, variable in pairs:
        if name in marks:
            variable.setStringAttribute(HIDDEN, marks[name])


def shift_hidden(model: RootModel) -> None:
    """In an engine's copy, make each hidden variable the shown value. Its readers subtract the offset."""
    for name in hidden_names(model):
        if (variable := model.variable(name)).getAttribute(_SHIFTED):
            continue
        digest, scale = json.loads(variable.getStringAttribute(HIDDEN))
        offset, true_name = scale * (int(digest[:12], 16) / 2**47 - 1), f"rooflow_true_{variable.GetName()}"
        readers, minus = list(variable.clients()), root().RooConstVar(f"{true_name}_offset", "", -offset)
        with quiet():
            model.workspace.Import(
                root().RooAddition(true_name, "", [variable, minus]), RecycleConflictNodes=True
            )
            true = model.workspace.function(true_name)
            set_label(true, name)
            true.setAttribute(f"ORIGNAME:{variable.GetName()}")
            for reader in readers:
                reader.redirectServers(as_set([true]), False, True)
        variable.setRange(-math.inf, math.inf)
        variable.setVal(variable.getVal() + offset)
        variable.setAttribute(_SHIFTED)
