"""How the POIs scale the processes: as one signal, one by one, or as Combine's multiSignalModel."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from rooflow.errors import ModelError, first_few, naming
from rooflow.formats.datacard import default_ranges
from rooflow.formats.datacard.card import Card, Definition
from rooflow.formats.datacard.formulas import card_formula
from rooflow.formats.datacard.tokens import matching, number
from rooflow.spec import Expression, Parameter
from rooflow.spec.expression import parse_formula, variable
from rooflow.workspace.norm_formulas import joined

_NAME = r"[A-Za-z_]\w*"
_DECLARATION = re.compile(rf"\b({_NAME})\[([^\[\]]*,[^\[\]]*)\]")
_FACTORY = re.compile(rf"(?:{_NAME}=)?(expr|prod|sum)(?:;;|::)({_NAME})\((?:([\"'])(.*)\3,)?(.*)\)")


@dataclass
class Scaling:
    """``factors`` and ``dropped`` go by the index of the column. A factor is a parameter or a formula."""

    pois: dict[str, Parameter] = field(default_factory=dict)
    factors: dict[int, str] = field(default_factory=dict)
    dropped: set[int] = field(default_factory=set)
    is_mapped: bool = False


def signal_strengths(card: Card, *, per_signal: bool) -> Scaling:
    """``r`` on all signals, or ``r_PROCESS`` on each."""
    usual = None if per_signal else default_ranges.STRENGTH  # Combine has no default for several
    factors = {i: f"r_{c.process}" if per_signal else "r" for i, c in enumerate(card.columns) if c.signal}
    return Scaling({n: Parameter(n, 1.0, lower=0.0, default_range=usual) for n in factors.values()}, factors)


def mapped(card: Card, poi_map: Mapping[str, object]) -> Scaling:
    """The last pattern that matches the start of CHANNEL/PROCESS decides. Formulas join the card's own."""
    scaling, titles = Scaling(is_mapped=True), [column.title for column in card.columns]
    targets: dict[str, str] = {}
    for patterns, given in poi_map.items():
        with naming(f"poi_map[{patterns!r}]"):
            if not isinstance(patterns, str) or not isinstance(given, str | int | float):
                raise ModelError("give texts, as in {'.*/ggH': 'r_ggH[1,0,10]'}")
            known, text = len(scaling.pois), "".join(str(given).split())
            target = _target(text, card, scaling.pois)
            # A comma inside braces is part of a repeat.
            parts = re.split(r",(?![0-9]*\})", patterns)
            found = {title for part in parts for title in matching(part.strip(), titles, whole=False)}
            if not found and len(scaling.pois) == known:  # such a pattern is the way to declare a POI
                raise ModelError(f"it matches no CHANNEL/PROCESS, such as {first_few(titles)}; correct it")
            targets |= dict.fromkeys(found, target)
    for name in set(targets.values()) - {"0", "1", *scaling.pois, *card.definitions, *card.params}:
        raise ModelError(f"poi_map: {name!r} has no range; declare it once, as in {name}[1,0,10]")
    scaling.factors = {i: targets[t] for i, t in enumerate(titles) if targets.get(t, "1") not in ("0", "1")}
    scaling.dropped = {i for i, title in enumerate(titles) if targets.get(title) == "0"}
    if left := [
        t for t, column in zip(titles, card.columns, strict=True) if column.signal and t not in targets
    ]:
        card.notes.append(f"poi_map does not match the signals {first_few(left)}, which keep their rates")
    return scaling


def _target(text: str, card: Card, pois: dict[str, Parameter]) -> str:
    """The name of the factor, or 0 or 1."""
    declared = {match[1]: _declared(match[1], match[2]) for match in _DECLARATION.finditer(text)}
    plain = _DECLARATION.sub(r"\1", text)
    if call := _FACTORY.fullmatch(plain):
        kind, name, _, formula, listed = call.groups()
        arguments = listed.strip("{}").split(",")
        if (kind == "expr") != (formula is not None):
            raise ModelError('write expr;;NAME("FORMULA",a,b,...), or the formula alone')
        for own in declared.keys() - pois.keys():  # as in Combine, these float and are no POIs
            _define(card, own, declared[own])
        _define(card, name, card_formula(formula, arguments) if formula else _combined(kind, arguments))
        return name
    for name, parameter in declared.items():
        if pois.setdefault(name, parameter) != parameter:
            raise ModelError(f"{name!r} was declared with other numbers; give them once")
    if plain in ("0", "0.0", "1", "1.0"):
        return plain[0]
    if not re.fullmatch(_NAME, plain):
        names = re.findall(rf"(?<![\w.:])({_NAME})\b(?![(:])", plain)
        _define(card, plain, parse_formula(plain, [name for name in names if name != "pi"]))
    return plain


def _declared(name: str, text: str) -> Parameter:
    numbers = [number(word, f"a number of {name!r}") for word in text.split(",")]
    value, lower, upper = numbers[:3] if len(numbers) > 2 else (sum(numbers) / 2, *numbers)
    if len(numbers) > 3 or not lower <= value <= upper or lower == upper:
        raise ModelError(
            f"{name}[{text}] is not NAME[START,LOW,HIGH] with the start in that range; correct it"
        )
    return Parameter(name, value, lower, upper)


def _combined(kind: str, arguments: list[str]) -> Expression:
    terms = (variable(word) if re.fullmatch(_NAME, word) else parse_formula(word, []) for word in arguments)
    return joined("*" if kind == "prod" else "+", terms)


def _define(card: Card, name: str, meaning: Parameter | Expression) -> None:
    if card.definitions.setdefault(name, Definition(None, meaning)).meaning != meaning:
        raise ModelError(f"{name!r} already has another meaning; rename one")
