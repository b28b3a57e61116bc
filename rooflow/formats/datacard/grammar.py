"""Reads the text of a card: the header up to the rate line, then nuisance rows and directives."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rooflow._files import read_text
from rooflow._types import FilePath
from rooflow.errors import ModelError, unknown
from rooflow.formats.datacard.card import FROM_HISTOGRAM, Card, Column, Line, ShapeRule
from rooflow.formats.datacard.directives import TYPES, read_directive
from rooflow.formats.datacard.tokens import number, require, whole_number

_KEYWORDS = ("imax", "jmax", "kmax", "shapes", "bin", "observation", "process", "rate")
_MISSPELT = {
    "observations": "observation",
    "observed": "observation",
    "obs": "observation",
    "shape": "shapes",
}


def parse_card(path: FilePath) -> Card:
    """Read a card and apply its nuisance edits."""
    card = Card(Path(path))
    lines = _lines(card, read_text(path))
    header = _Header(card)
    for line, words in lines:
        with card.at(line):
            header.read(line, words)
        if "rate" in card.lines:
            break
    header.finish()
    types: Counter[str] = Counter()
    for line, words in lines:
        if not words[0].startswith("--"):
            with card.at(line):
                read_directive(card, line, words)
            types.update(words[1:2])
    if not types["edit"]:
        header.check_count("kmax", len(card.rows) + types["param"], "nuisance rows and params")
    _check_groups(card)
    return card


def _lines(card: Card, text: str) -> Iterator[tuple[Line, list[str]]]:
    for place, content in enumerate(text.split("\n"), start=1):
        if words := content.partition("#")[0].split():
            line = Line(place, card.path)
            if not "".join(words).isprintable():
                hidden = next(character for character in "".join(words) if not character.isprintable())
                with card.at(line):
                    raise ModelError(f"it holds the invisible character {hidden!r}; remove that")
            yield line, words


def _check_groups(card: Card) -> None:
    known = {row.name for row in card.rows} | {
        *card.params,
        *card.definitions,
        *card.flat_params,
        *card.discrete,
    }
    for group, members in card.groups.items():
        with card.at(card.lines[f"{group} group"]):
            for member in members:
                if member not in known:
                    raise unknown(f"member of the group {group!r}:", member, sorted(known))


class _Header:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._declared: dict[str, int] = {}
        self._bins: list[str] = []
        self._counts: list[float] = []
        self._processes: list[list[str]] = []
        self._near_misses: dict[str, tuple[Line, str]] = {}

    def read(self, line: Line, words: list[str]) -> None:
        keyword, values = "observation" if words[0] == "Observation" else words[0], words[1:]
        if keyword not in _KEYWORDS:
            self._skip(line, words)
            return
        if keyword in self._card.lines and keyword not in ("shapes", "bin", "process"):
            raise ModelError(f"{keyword} was already given on line {self._card.lines[keyword]}; remove one")
        self._card.lines[keyword] = line
        require(values, 1, None, f"{keyword} and its values")
        if keyword == "shapes":
            self._shapes(line, values)
        elif keyword == "bin":
            self._bins = values
        elif keyword == "observation":
            self._counts = [number(word, "an observation") for word in values]
            self._card.channels, self._bins = self._bins, []
        elif keyword == "process":
            self._processes.append(values)
        elif keyword == "rate":
            self._columns(values)
        elif values[0] != "*":
            self._declared[keyword] = whole_number(values[0], keyword)

    def _skip(self, line: Line, words: list[str]) -> None:
        """Prose is allowed here, but a line that was meant to count must not be lost in silence."""
        if len(words) > 2 and words[1] in TYPES and words[2].strip("-+=./0123456789") == "":
            self._refuse_near_miss("rate")
            raise ModelError(
                f"{words[0]!r} comes before the rate line, where it has no effect; move it below"
            )
        spelling = words[0].lower().strip(":,;\"'")
        keyword = _MISSPELT.get(spelling, spelling)
        if keyword == "shapes" and any(".root" in word for word in words):
            raise ModelError(f"{words[0]!r} is not a keyword; write 'shapes'")
        if keyword in _KEYWORDS and keyword != "shapes":
            self._near_misses.setdefault(keyword, (line, words[0]))

    def _shapes(self, line: Line, values: list[str]) -> None:
        if values[2:3] == ["FAKE"]:
            rule = ShapeRule(line, None)
        else:
            require(values, 4, None, "shapes PROCESS CHANNEL FILE NOMINAL [VARIED]")
            rule = ShapeRule(line, values[2], values[3], values[4] if values[4:] else None)
        first = self._card.shapes.setdefault((values[1], values[0]), rule)
        if replace(first, line=line) != rule:
            raise ModelError(
                f"line {first.line} already gives shapes for {values[0]} {values[1]}; remove one"
            )

    def _columns(self, rates: list[str]) -> None:
        if len(self._processes) != 2 or not self._bins:
            self._refuse_near_miss("process", "bin")
            raise ModelError("the rate line needs a bin line and two process lines (names and ids) above it")
        names, ids = self._processes
        if not len(self._bins) == len(names) == len(ids) == len(rates):
            raise ModelError(
                f"the bin, process, process and rate lines have {len(self._bins)}, {len(names)}, {len(ids)} "
                f"and {len(rates)} entries; give each one entry for every column"
            )
        if _all_whole(names) and not _all_whole(ids):
            names, ids = ids, names
        signal: dict[str, bool] = {}
        for channel, process, word, rate in zip(self._bins, names, ids, rates, strict=True):
            with self._card.at(self._card.lines["process"]):
                is_signal = whole_number(word, f"the id of {process!r}") <= 0
                if signal.setdefault(process, is_signal) != is_signal:
                    raise ModelError(
                        f"{process!r} is a signal (id <= 0) in only some channels; make its ids agree"
                    )
                column = Column(channel, process, is_signal, 0.0)
                if (channel, process) in self._card.index:
                    raise ModelError(f"{column} has two columns; merge or rename them")
            self._card.index[channel, process] = len(self._card.columns)
            self._card.columns.append(replace(column, rate=number(rate, f"the rate of {column}")))

    def finish(self) -> None:
        card = self._card
        self._refuse_near_miss(*(key for key in ("rate", "observation") if key not in card.lines))
        if "rate" not in card.lines:
            raise ModelError(f"{card.path}: there is no rate line; is it a complete Combine datacard?")
        used = list(dict.fromkeys(column.channel for column in card.columns))
        card.channels = card.channels or used
        with card.at(card.lines.get("observation")):
            if sorted(card.channels) != sorted(used):
                raise ModelError(
                    f"the observations are for the channels {' '.join(card.channels):.300}, but the rates "
                    f"are for {' '.join(used):.300}; make the two bin lines agree"
                )
            if self._counts and len(self._counts) != len(used):
                raise ModelError(
                    f"{len(self._counts)} observations for {len(used)} channels; give one for each"
                )
            if any(count < 0 and count != FROM_HISTOGRAM for count in self._counts):
                raise ModelError("an observation is negative; give a count, or -1 for that of the histogram")
        card.observed = dict(zip(card.channels, self._counts, strict=False))
        card.processes = list(dict.fromkeys(column.process for column in card.columns))
        self.check_count("imax", len(used), "channels")
        self.check_count("jmax", len(card.processes) - 1, "processes after the first")

    def _refuse_near_miss(self, *keywords: str) -> None:
        for keyword in keywords:
            if keyword in self._near_misses:
                line, word = self._near_misses[keyword]
                with self._card.at(line):
                    raise ModelError(
                        f"{word!r} is not a keyword; write {keyword!r}, or put # before a comment"
                    )

    def check_count(self, keyword: str, found: int, things: str) -> None:
        if self._declared.get(keyword, found) != found:
            with self._card.at(self._card.lines[keyword]):
                raise ModelError(
                    f"{keyword} is {self._declared[keyword]} but the card has {found} {things}; "
                    f"if it is complete, write {keyword} *"
                )


def _all_whole(words: list[str]) -> bool:
    return all(word.lstrip("+-").isdecimal() for word in words)
