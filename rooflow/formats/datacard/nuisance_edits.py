"""The ``nuisance edit`` lines, which change the rows above them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rooflow.errors import ModelError, unknown
from rooflow.formats.datacard.card import LINEAR_TYPES, LOG_TYPES, SHAPE_TYPES, Card, Entry, Line, Row
from rooflow.formats.datacard.tokens import entry, matching, nuisance_name, require, row_type
from rooflow.spec import Parameter

_OPTIONS = ("ifexists", "addq", "overwrite", "p2n", "n2p")


def apply_edit(card: Card, line: Line, words: list[str]) -> None:
    """Apply the words after ``nuisance edit``."""
    require(words, 1, None, "nuisance edit COMMAND ...")
    command, *arguments = words
    if command not in _COMMANDS:
        raise unknown("nuisance edit", command, _COMMANDS)
    options = set()
    while arguments and arguments[-1] in _OPTIONS:
        options.add(arguments.pop())
    action, form = _COMMANDS[command]
    if command == "rename" and len(arguments) == 2:
        action, form = _Edit.rename_everywhere, "OLD NEW"
    require(arguments, len(form.split()), len(form.split()), f"nuisance edit {command} {form}")
    found = action(_Edit(card, line, options), *arguments)
    if command in ("freeze", "changepdf") or action is _Edit.rename_everywhere:
        card.general_edits[command, *arguments] = line
    if not found and "ifexists" not in options:
        raise ModelError(f"nuisance edit {' '.join(words):.200} matches nothing; correct it, or add ifexists")


@dataclass(frozen=True)
class _Edit:
    """Each command says whether it matched anything."""

    card: Card
    line: Line
    options: set[str]

    def _columns(self, process: str, channel: str) -> list[int]:
        # Combine reads + in a channel's name as itself, for names like mu+jets.
        channels = matching(channel.replace("\\+", "+").replace("+", "\\+"), self.card.channels)
        return self.card.column_indices(channels, matching(process, self.card.processes))

    def _rows(self, pattern: str) -> list[Row]:
        names = matching(pattern, (row.name for row in self.card.rows))
        return [row for row in self.card.rows if row.name in names]

    def _row(self, name: str, kind: str) -> Row:
        """The row of this name, which is made if there is none."""
        rows = [row for row in self.card.rows if row.name == name]
        for row in rows:
            if row.kind == kind:
                return row
        if rows:
            raise ModelError(f"{name!r} is of the type {rows[0].kind}, not {kind}; use another name")
        if kind in ("gmN", "unif"):
            raise ModelError(f"an edit cannot make a {kind} nuisance; write it as a row")
        self.card.rows.append(Row(name, kind, self.line))
        return self.card.rows[-1]

    def _take(self, rows: Sequence[Row], columns: Sequence[int]) -> list[tuple[Row, int, Entry]]:
        return [
            (row, index, row.entries.pop(index)) for row in rows for index in columns if index in row.entries
        ]

    def _set(self, row: Row, index: int, cell: Entry | None, option: str | None) -> None:
        if cell is None:
            return
        if row.kind in SHAPE_TYPES and cell.value == 1 and cell.down is None:
            raise ModelError(
                f"Combine takes a 1 in an edit for no effect, so {row.name!r} would be lost; write a row"
            )
        if index not in row.entries or option == "overwrite":
            row.entries[index] = cell
        elif option == "addq":
            row.entries[index] = _in_quadrature(row, row.entries[index], cell)
        else:
            raise ModelError(
                f"{row.name!r} has an entry for {self.card.columns[index]}; add addq or overwrite"
            )

    def add(self, process: str, channel: str, name: str, kind: str, value: str) -> bool:
        row, columns = self._row(nuisance_name(name), row_type(kind)), self._columns(process, channel)
        cell, option = (
            entry(value, row.kind, row.name),
            min(self.options & {"addq", "overwrite"}, default=None),
        )
        for index in columns:
            self._set(row, index, cell, option)
        return bool(columns)

    def drop(self, process: str, channel: str, name: str) -> bool:
        rows, columns = self._rows(name), self._columns(process, channel)
        self._take(rows, columns)
        return bool(rows and columns) or channel == "*"  # Combine tolerates this form

    def _renamable(self, name: str) -> list[Row]:
        rows = [row for row in self.card.rows if row.name == nuisance_name(name)]
        if any(row.kind == "gmN" for row in rows):
            raise ModelError(f"the gmN nuisance {name!r} cannot be renamed by an edit; change its row")
        return rows

    def rename(self, process: str, channel: str, old: str, new: str) -> bool:
        if old in self.card.params:
            raise ModelError(
                f"the param {old!r} can only be renamed everywhere; write: nuisance edit rename OLD NEW"
            )
        rows, columns = self._renamable(old), self._columns(process, channel)
        for row in self.card.rows if rows and old != new else ():
            if row.name == nuisance_name(new) and (filled := row.entries.keys() & columns):
                raise ModelError(
                    f"{row.name!r} has an entry for {self.card.columns[min(filled)]}, which Combine would "
                    "overwrite; drop it first, or use merge"
                )
        for row in rows:
            entries = {index: cell for _, index, cell in self._take([row], columns)}
            self.card.rows.append(replace(row, name=nuisance_name(new), line=self.line, entries=entries))
        return bool(rows and columns)

    def rename_everywhere(self, old: str, word: str) -> bool:
        card, rows, new = self.card, self._renamable(old), nuisance_name(word)
        for row in rows:
            row.name = new
        if old in card.frozen:
            card.frozen = card.frozen - {old} | {new}
        if old not in card.params:
            return bool(rows)
        moved = card.params.pop(old)
        assert isinstance(moved.meaning, Parameter)
        moved = replace(moved, meaning=replace(moved.meaning, name=new))
        if card.params.setdefault(new, moved).meaning != moved.meaning:
            raise ModelError(f"the params {old!r} and {new!r} have different constraints; use another name")
        earlier = {stored: new if name == old else name for stored, name in card.renamed_params.items()}
        card.renamed_params = {old: new} | earlier
        return True

    def changepdf(self, name: str, word: str) -> bool:
        rows, kind = self._rows(name), row_type(word)
        for row in rows:
            pair = {row.kind, kind}
            cells = row.entries.items()
            symmetric = all(cell.down is None for _, cell in cells)
            if row.kind in LOG_TYPES and kind == "trG" and symmetric:
                row.entries = {index: cell._replace(value=math.log(cell.value)) for index, cell in cells}
            elif row.kind in LINEAR_TYPES and kind in LOG_TYPES and all(abs(c.value) < 50 for _, c in cells):
                row.entries = {index: cell._replace(value=math.exp(cell.value)) for index, cell in cells}
            elif not (len(pair) == 1 or pair <= {*LOG_TYPES} or pair <= {*SHAPE_TYPES}):
                raise ModelError(f"{row.name!r} cannot change from {row.kind} to {kind}; write a new row")
            row.kind = kind
        return bool(rows)

    def merge(self, process: str, channel: str, kept: str, merged: str) -> bool:
        rows, columns = self._rows(merged), self._columns(process, channel)
        for row, index, cell in self._take(rows, columns):
            self._set(self._row(nuisance_name(kept), row.kind), index, cell, "addq")
        return bool(rows and columns) or channel == "*"

    def split(self, process: str, channel: str, old: str, *names_and_values: str) -> bool:
        rows, columns = self._rows(old), self._columns(process, channel)
        for row, index, _ in self._take(rows, columns):
            for name, value in zip(names_and_values[:2], names_and_values[2:], strict=True):
                part = self._row(nuisance_name(name), row.kind)
                self._set(part, index, entry(value, part.kind, part.name), "overwrite")
        return bool(rows and columns) or channel == "*"

    def freeze(self, name: str) -> bool:
        card = self.card
        # Combine looks at constrained nuisances only if no free parameter matches.
        found = matching(name, [*card.flat_params, *card.definitions, *card.discrete])
        found = found or matching(name, [*card.params, *(row.name for row in card.rows)])
        card.frozen |= found
        return bool(found)

    def flip(self, process: str, channel: str, name: str) -> bool:
        if not self.options & {"p2n", "n2p"}:
            raise ModelError("flip needs a direction; add p2n or n2p")
        rows, columns = self._rows(name), self._columns(process, channel)
        for row, index, cell in self._take(rows, columns):
            if row.kind != "lnN":
                raise ModelError(f"{row.name!r} is of the type {row.kind}; only lnN can be flipped")
            down = cell.kappas[0]
            if down != 1 and ("p2n" if down < 1 else "n2p") in self.options:
                cell = cell._replace(value=1 / cell.value, down=cell.down and 1 / cell.down)
            row.entries[index] = cell
        return bool(rows and columns) or channel == "*"


def _in_quadrature(row: Row, first: Entry, second: Entry) -> Entry:
    if row.kind not in LOG_TYPES:
        raise ModelError(f"{row.name!r} is of the type {row.kind}; only lnN and lnU add in quadrature")

    def combined(*kappas: float) -> float:
        a, b = map(math.log, kappas)
        if a * b < 0 or math.hypot(a, b) > 100:
            raise ModelError(
                f"{kappas[0]:g} and {kappas[1]:g} of {row.name!r} cannot be added in quadrature; "
                "both must lie on one side of 1, and be of ordinary size"
            )
        return math.exp(math.copysign(math.hypot(a, b), a + b))

    down, up = map(combined, first.kappas, second.kappas, strict=False)
    return Entry(up, None if first.down is None and second.down is None else down, first.template)


_COMMANDS: dict[str, tuple[Callable[..., bool], str]] = {
    "add": (_Edit.add, "PROCESS CHANNEL NAME TYPE VALUE"),
    "drop": (_Edit.drop, "PROCESS CHANNEL NAME"),
    "rename": (_Edit.rename, "PROCESS CHANNEL OLD NEW"),
    "changepdf": (_Edit.changepdf, "NAME TYPE"),
    "merge": (_Edit.merge, "PROCESS CHANNEL KEPT MERGED"),
    "split": (_Edit.split, "PROCESS CHANNEL OLD FIRST SECOND FIRST-VALUE SECOND-VALUE"),
    "freeze": (_Edit.freeze, "NAME"),
    "flip": (_Edit.flip, "PROCESS CHANNEL NAME"),
}
