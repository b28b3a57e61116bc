"""The factor ``NAME_norm`` that a workspace has for a pdf. It belongs to one process in one channel."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import isclose

from rooflow._root import owned, quiet
from rooflow._types import RootObject
from rooflow.errors import ModelError, first_few
from rooflow.formats.datacard.card import Card, Column, Imported
from rooflow.formats.datacard.shapes import Shape
from rooflow.formats.datacard.stored import Histogram, Stored, nodes_below
from rooflow.spec import Expression, Parameter


def with_norms(card: Card, shapes: Mapping[int, Shape | None]) -> dict[int, Shape | None]:
    """The shapes by column, with each pdf's factor. A variable keeps its name if no other has that."""
    _note_unused(card, [shape for shape in shapes.values() if isinstance(shape, Histogram)])
    found = {i: (s, n) for i, s in shapes.items() if isinstance(s, Stored) and (n := _stored_norm(s))}
    uses = Counter(norm.GetName() for _, norm in found.values())
    in_file = Counter((id(shape.workspace), norm.GetName()) for shape, norm in found.values())
    named = {*card.params, *card.definitions, *card.flat_params, *(row.name for row in card.rows)}
    result = dict(shapes)
    for name in dict.fromkeys(shape.name for shape, _ in found.values()):
        columns = [card.columns[index] for index, (shape, _) in found.items() if shape.name == name]
        _refuse_lost_meaning(card, f"{name}_norm", columns)
    for index, (shape, norm) in found.items():
        name, own = f"{shape.name}_norm", _name_in_combine(card.columns[index])
        if norm.isFundamental() and (uses[name] > 1 or own in named or name in named - card.flat_params):
            with quiet():
                if in_file[id(shape.workspace), name] == 1:
                    norm.SetName(own)
                elif norm.isConstant() or not norm.hasClients():
                    norm = owned(norm.clone(own))
                else:
                    raise ModelError(
                        f"each channel with the pdf {shape.name!r} gets its own {name!r}, so it is unclear "
                        "which the workspace's functions read; give each channel a pdf of its own"
                    )
            if name in card.frozen:
                card.frozen.add(own)
        result[index] = replace(shape, norm=Stored(shape.workspace, norm))
    _refuse_other_values(card, [Stored(shape.workspace, norm) for shape, norm in found.values()])
    return result


def _stored_norm(shape: Stored) -> RootObject | None:
    return shape.workspace.function(f"{shape.name}_norm") or None


def _name_in_combine(column: Column) -> str:
    return f"shape{'Sig' if column.signal else 'Bkg'}_{column.process}_{column.channel}__norm"


def _refuse_lost_meaning(card: Card, name: str, columns: list[Column]) -> None:
    definition = card.params.get(name) or card.definitions.get(name)
    if definition and (
        name in card.params or (isinstance(definition.meaning, Imported) and _is_used(card, name))
    ):
        # Of several cards, the line means the channels of its own.
        path = definition.line.path if definition.line else None
        meant = [c for c in columns if (line := card.header_line("rate", c.channel)) and line.path == path]
        own = " or ".join(map(_name_in_combine, (meant or columns)[:4]))
        with card.at(definition.line):
            raise ModelError(f"Combine renames {name!r}, so this line would miss it; write {own}")


def _is_used(card: Card, name: str) -> bool:
    formulas = (d.meaning.variables() for d in card.definitions.values() if isinstance(d.meaning, Expression))
    return any(name in names for names in (*formulas, *card.rate_params.values()))


def _refuse_other_values(card: Card, norms: list[Stored]) -> None:
    """Combine takes all that these factors read first, and keeps the first object of each name."""
    rows, first = {row.name for row in card.rows if row.entries}, dict[str, Stored]()
    for norm in norms:
        for node in nodes_below(norm.node)[1:]:
            name, own = node.GetName(), card.definitions.get(node.GetName())
            if node.isFundamental():
                differs = (
                    own and isinstance(own.meaning, Parameter) and own.meaning.fixed != node.isConstant()
                )
                if name not in (*card.params, "MH") and (differs or (name in rows and node.isConstant())):
                    raise ModelError(
                        f"{name!r} is {'constant' if node.isConstant() else 'free'} in {norm.name!r}, and "
                        "Combine would keep it so against the card; make them agree, or rename one"
                    )
            elif (
                other := first.setdefault(name, Stored(norm.workspace, node))
            ).workspace is not norm.workspace:
                with quiet():
                    values = _at_same_variables(other.node, node)
                if not isclose(*values, rel_tol=1e-9):
                    raise ModelError(
                        f"two files have different functions {name!r} in their _norm, and Combine would use "
                        "the first for both; rename one"
                    )


def _at_same_variables(first: RootObject, other: RootObject) -> tuple[float, float]:
    variables = owned(other.getVariables())
    before = owned(variables.snapshot())
    variables.assignValueOnly(owned(first.getVariables()))
    values = first.getVal(), other.getVal()
    variables.assign(before)
    return values


def _note_unused(card: Card, histograms: list[Histogram]) -> None:
    """Tools store a 1 or the total beside a histogram. Any other factor was meant to count."""

    def is_meant(histogram: Histogram, norm: RootObject) -> bool:
        is_number = norm.isFundamental() and norm.isConstant()
        return not (is_number and any(isclose(norm.getVal(), x, rel_tol=1e-6) for x in (1, histogram.total)))

    norms = ((each, _stored_norm(each.source)) for each in histograms if each.source)
    if names := list(dict.fromkeys(norm.GetName() for each, norm in norms if norm and is_meant(each, norm))):
        card.notes.append(f"as in Combine, a RooDataHist is not scaled by its _norm: {first_few(names)}")
