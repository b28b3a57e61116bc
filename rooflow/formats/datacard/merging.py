"""Several cards as one, as Combine's combineCards.py makes it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from rooflow.errors import ModelError
from rooflow.formats.datacard.card import DATA, Card, ShapeRule
from rooflow.formats.datacard.nuisance_edits import apply_edit

KEEP_NAMES = "."


def merged(cards: Mapping[str, Card]) -> Card:
    """The card with the channels of all, named by their labels. Parameters of one name are one."""
    whole = Card(Path(", ".join(str(card.path) for card in cards.values())))
    edits = {words: line for card in cards.values() for words, line in card.general_edits.items()}
    for label, card in cards.items():
        for words, line in edits.items():
            if words not in card.general_edits:
                with card.at(line):
                    apply_edit(card, line, [*words, "ifexists"])
        with card.at(None):
            _add_columns(whole, card, _channel_names(label, card))
        _add_parameters(whole, card)
    whole.processes = list(dict.fromkeys(column.process for column in whole.columns))
    return whole


def _channel_names(label: str, card: Card) -> dict[str, str]:
    if label == KEEP_NAMES:
        return {name: name for name in card.channels}
    return {name: label if len(card.channels) == 1 else f"{label}_{name}" for name in card.channels}


def _add_columns(whole: Card, card: Card, names: Mapping[str, str]) -> None:
    for old, new in names.items():
        if new in whole.channels:
            raise ModelError(f"two channels would be named {new!r}; give the card another label")
        whole.channels.append(new)
        whole.lines |= {
            f"{key} {new}": card.lines[key] for key in ("rate", "observation") if key in card.lines
        }
        if old in card.observed:
            whole.observed[new] = card.observed[old]
            whole.shapes[new, DATA] = _own_rule(card, old, DATA)
        if old in card.mc_stats:
            whole.mc_stats[new] = card.mc_stats[old]
    first, signal = len(whole.columns), {column.process: column.signal for column in whole.columns}
    for place, column in enumerate(card.columns):
        if signal.get(column.process, column.signal) != column.signal:
            raise ModelError(
                f"{column.process!r} is a signal (id <= 0) in only some cards; make its ids agree"
            )
        key = names[column.channel], column.process
        whole.index[key] = len(whole.columns)
        whole.columns.append(replace(column, channel=key[0]))
        if column.rate or any(place in row.entries for row in card.rows if row.kind == "gmN"):
            whole.shapes[key] = _own_rule(card, column.channel, column.process)
    whole.rows += [
        replace(row, entries={first + i: cell for i, cell in row.entries.items()}) for row in card.rows
    ]
    whole.rate_params |= {first + index: own for index, own in card.rate_params.items()}


def _own_rule(card: Card, channel: str, process: str) -> ShapeRule:
    """The rule with the channel's old name put in, under which its shapes are stored."""
    if (rule := card.shape_rule(channel, process)) is None:
        return ShapeRule(card.lines["rate"], None)

    def filled(text: str) -> str:
        return re.sub(r"\$CHANNEL", lambda _: channel, text)

    return ShapeRule(
        rule.line, filled(rule.file or ""), filled(rule.nominal), rule.varied and filled(rule.varied)
    )


def _add_parameters(whole: Card, card: Card) -> None:
    for name, definition in card.params.items():
        if (first := whole.params.setdefault(name, definition)).meaning != definition.meaning:
            with card.at(definition.line):
                raise ModelError(f"{first.place} gives {name!r} another constraint; make them agree")
    whole.definitions = card.definitions | whole.definitions
    whole.ext_args |= card.ext_args
    whole.flat_params |= card.flat_params
    whole.discrete |= card.discrete
    whole.renamed_params |= card.renamed_params
    whole.frozen |= card.frozen
    for group, members in card.groups.items():
        whole.groups.setdefault(group, []).extend(members)
