"""Writes each formula of a card in terms of parameters alone."""

import re
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from rooflow.errors import ModelError, unknown
from rooflow.formats.datacard.card import Card
from rooflow.spec import Expression, parse_formula

MAX_NODES = 5000
MAX_HEIGHT = 180

_WHOLE_DIVISION = re.compile(r"(?<![\w.@*/^])(?<![0-9.][eE][-+])[0-9]+/[0-9]+(?![\w.^])")


def card_formula(text: str, arguments: Sequence[str]) -> Expression:
    """A formula that Combine would give to ROOT."""
    if division := _WHOLE_DIVISION.search(text):
        raise ModelError(f"Combine would round {division[0]} down to a whole number; write {division[0]}.0")
    return parse_formula(text, arguments)


def expanded_formulas(
    card: Card, parameters: Collection[str], imported: Mapping[str, Expression]
) -> dict[str, Expression]:
    """The ``imported`` formulas and the card's own, with the formulas that they use put in."""
    written = {name: d.meaning for name, d in card.definitions.items() if isinstance(d.meaning, Expression)}
    try:
        order = list(TopologicalSorter({name: f.variables() for name, f in written.items()}).static_order())
    except CycleError as error:
        with card.at(card.definitions[error.args[1][0]].line):
            raise ModelError(
                f"the formulas {', '.join(error.args[1][1:])} use each other; break the circle"
            ) from None
    expanded = dict(imported)
    sizes: dict[str, tuple[int, int]] = {}
    for name in filter(written.__contains__, order):
        with card.at(card.definitions[name].line):
            for used in written[name].variables():
                if used not in parameters and used not in written and used not in imported:
                    raise unknown(f"argument of {name!r}:", used, [*parameters, *written])
            # Measured before it is made, since each level of formulas can double the size.
            nodes, height = sizes[name] = _size(written[name], sizes)
            if nodes > MAX_NODES or height > MAX_HEIGHT:
                raise ModelError(
                    f"written out, {name!r} is beyond the limit of {MAX_NODES} terms or {MAX_HEIGHT} levels; "
                    "simplify it"
                )
            expanded[name] = written[name].substituted(expanded)
    return expanded


def _size(expression: Expression, sizes: dict[str, tuple[int, int]]) -> tuple[int, int]:
    if not expression.operands:
        return sizes.get(expression.name, (1, 1))
    nodes, heights = zip(*(_size(operand, sizes) for operand in expression.operands), strict=True)
    return 1 + sum(nodes), 1 + max(heights)
