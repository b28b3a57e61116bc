"""Finds the objects that a card's ``shapes`` lines name."""

import re
from collections.abc import Mapping
from pathlib import Path

from rooflow.errors import ModelError, first_few, unknown
from rooflow.formats.datacard.card import DATA, Card, Imported, Line, ShapeRule
from rooflow.formats.datacard.shape_file import ShapeFile, reading
from rooflow.formats.datacard.stored import Histogram, Stored, find_in_workspace

_BUILT_IN = ("CHANNEL", "PROCESS", "SYSTEMATIC", "MASS")

type Shape = Histogram | Stored


class ShapeFiles:
    """The open files of one card."""

    def __init__(self, card: Card, mass: float | None, keywords: Mapping[str, object]) -> None:
        self._card = card
        self._words = {str(word).removeprefix("$"): str(value) for word, value in keywords.items()}
        if reserved := [word for word in self._words if word in _BUILT_IN or not word]:
            raise ModelError(
                f"the keyword {reserved[0]!r} is reserved; give the mass as mass=, and rename others"
            )
        self._unused_keywords = list(self._words)
        if mass is not None:
            self._words["MASS"] = str(int(mass) if mass.is_integer() else mass)
        longest_first = sorted({*self._words, *_BUILT_IN}, key=len, reverse=True)
        self._keyword = re.compile(rf"\$({'|'.join(map(re.escape, longest_first))}|\w+)")
        self._paths: dict[tuple[str, Path], Path | None] = {}
        self._files: dict[Path, ShapeFile] = {}

    def close(self) -> None:
        """Close the files."""
        for file in self._files.values():
            file.close()

    @property
    def notes(self) -> list[str]:
        """What was given and not read."""
        notes = [note for file in self._files.values() for note in file.notes]
        if unused := self._unused_keywords:
            notes.append(f"keywords that the card does not use have no effect: {first_few(unused)}")
        return notes

    def nominal(self, channel: str, process: str = DATA) -> Shape | None:
        """The shape of a process or of the data, or None for a plain count."""
        if (rule := self._card.shape_rule(channel, process)) is None:
            return None
        with self._card.at(rule.line):
            return self._find(rule, rule.nominal, {"CHANNEL": channel, "PROCESS": process, "SYSTEMATIC": ""})

    def varied(self, channel: str, process: str, variation: str, *, optional: bool = False) -> Shape | None:
        """The shape for a nuisance's name followed by Up or Down. None if it is optional and absent."""
        rule = self._card.shape_rule(channel, process)
        if rule is not None and rule.varied is not None:
            words = {"CHANNEL": channel, "PROCESS": process, "SYSTEMATIC": variation}
            return self._find(rule, rule.varied, words, optional)
        if optional:
            return None
        raise ModelError(
            f"no shapes line says where {variation!r} of {process!r} in channel {channel!r} is; "
            "end one with a name like $PROCESS_$SYSTEMATIC, or use lnN"
        )

    def imported(self, name: str, source: Imported, line: Line) -> Stored:
        """A variable or function of a workspace."""
        file = self._open(self._expand(source.file, {}), line)
        workspace = file.workspace(self._expand(source.workspace, {}))
        if not (node := workspace.function(name)):
            nodes = [*workspace.allVars(), *workspace.allFunctions()]
            raise unknown(f"variable or function in {source.file}:", name, [node.GetName() for node in nodes])
        return Stored(workspace, node)

    def _expand(self, pattern: str, own: Mapping[str, str]) -> str:
        def value(match: re.Match[str]) -> str:
            if match[1] in own:
                return own[match[1]]
            if match[1] not in self._words:
                remedy = "the mass (mass=)" if match[1] == "MASS" else f"it as keywords={{{match[1]!r}: ...}}"
                raise ModelError(f"{match[0]} has no value; give {remedy}")
            if match[1] in self._unused_keywords:
                self._unused_keywords.remove(match[1])
            return self._words[match[1]]

        return self._keyword.sub(value, pattern)

    def _find(
        self, rule: ShapeRule, pattern: str, own: Mapping[str, str], optional: bool = False
    ) -> Shape | None:
        file_name, name = self._expand(rule.file or "", own), self._expand(pattern, own)
        if optional and self._path(file_name, rule.line) is None:
            return None
        file = self._open(file_name, rule.line)
        container, colon, member = name.partition(":")
        if colon:
            return find_in_workspace(file.workspace(container), member, optional)
        return None if optional and name not in file else file.histogram(name, whole=not own["SYSTEMATIC"])

    def _path(self, file: str, line: Line) -> Path | None:
        if (file, line.path) not in self._paths:
            with reading(file):
                places = (Path(file), line.path.parent / file)
                self._paths[file, line.path] = next((p.resolve() for p in places if p.is_file()), None)
        return self._paths[file, line.path]

    def _open(self, file: str, line: Line) -> ShapeFile:
        if file.endswith((".csv", ".json", ".html", ".pkl", ".xlsx", ".h5", ".parquet")):
            raise ModelError(
                f"shapes in a table ({file}) are not supported; write them to a ROOT file as TH1"
            )
        if (path := self._path(file, line)) is None:
            raise ModelError(
                f"{file} is neither in the working directory nor beside the card; check the path"
            )
        if path not in self._files:
            self._files[path] = ShapeFile(path, file)
        return self._files[path]
