"""Finds the objects that a card's ``shapes`` lines name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rooflow._types import RootObject
from rooflow.errors import ModelError, unknown
from rooflow.formats.datacard.card import Card, Imported, ShapeRule
from rooflow.formats.datacard.stored import Histogram, Stored, find_in_workspace, open_workspace

DATA = "data_obs"
_BUILT_IN = ("CHANNEL", "PROCESS", "SYSTEMATIC", "MASS")

type Shape = Histogram | Stored


class ShapeFiles:
    """The open files of one card. Histograms are read by uproot, so that template cards need no ROOT."""

    def __init__(self, card: Card, mass: float | None, keywords: Mapping[str, object]) -> None:
        self._card = card
        self._words = {str(word).removeprefix("$"): str(value) for word, value in keywords.items()}
        if reserved := [word for word in self._words if word in _BUILT_IN or not word]:
            raise ModelError(
                f"the keyword {reserved[0]!r} is reserved; give the mass as mass=, and rename others"
            )
        self.unused_keywords = list(self._words)
        if mass is not None:
            self._words["MASS"] = str(int(mass) if mass.is_integer() else mass)
        longest_first = sorted({*self._words, *_BUILT_IN}, key=len, reverse=True)
        self._keyword = re.compile(rf"\$({'|'.join(map(re.escape, longest_first))}|\w+)")
        self._files: dict[str, Any] = {}
        self._workspaces: dict[tuple[str, str], RootObject] = {}

    def close(self) -> None:
        """Close the files."""
        for file in self._files.values():
            file.close()

    def rule(self, channel: str, process: str) -> ShapeRule | None:
        """The line that applies, or None for a plain count."""
        for key in ((channel, process), (channel, "*"), ("*", process), ("*", "*")):
            if rule := self._card.shapes.get(key):
                return None if rule.file is None else rule
        if self._card.shapes:
            raise ModelError(
                f"no shapes line covers {process!r} in channel {channel!r}; add one, "
                f"or for a plain count: shapes * {channel} FAKE"
            )
        return None

    def nominal(self, channel: str, process: str) -> Shape | None:
        """The shape of a process or of the data, or None for a plain count."""
        if (rule := self.rule(channel, process)) is None:
            return None
        with self._card.at(rule.line):
            return self._find(rule, rule.nominal, {"CHANNEL": channel, "PROCESS": process, "SYSTEMATIC": ""})

    def varied(self, channel: str, process: str, variation: str, *, optional: bool = False) -> Shape | None:
        """The shape for a nuisance's name followed by Up or Down. None if it is optional and absent."""
        rule = self.rule(channel, process)
        if rule is not None and rule.varied is not None:
            words = {"CHANNEL": channel, "PROCESS": process, "SYSTEMATIC": variation}
            return self._find(rule, rule.varied, words, optional)
        if optional:
            return None
        raise ModelError(
            f"no shapes line says where {variation!r} of {process!r} in channel {channel!r} is; "
            "end one with a name like $PROCESS_$SYSTEMATIC, or use lnN"
        )

    def imported(self, name: str, source: Imported) -> Stored:
        """A variable or function of a workspace."""
        workspace = self._workspace(self._expand(source.file, {}), self._expand(source.workspace, {}))
        if not (node := workspace.function(name)):
            nodes = [*workspace.allVars(), *workspace.allFunctions()]
            raise unknown(f"variable or function in {source.file}:", name, [node.GetName() for node in nodes])
        return Stored(workspace, node)

    def _expand(self, pattern: str, own: Mapping[str, str]) -> str:
        words = self._words | dict(own)

        def value(match: re.Match[str]) -> str:
            if match[1] not in words:
                remedy = "the mass (mass=)" if match[1] == "MASS" else f"it as keywords={{{match[1]!r}: ...}}"
                raise ModelError(f"{match[0]} has no value; give {remedy}")
            if match[1] in self.unused_keywords:
                self.unused_keywords.remove(match[1])
            return words[match[1]]

        return self._keyword.sub(value, pattern)

    def _find(
        self, rule: ShapeRule, pattern: str, own: Mapping[str, str], optional: bool = False
    ) -> Shape | None:
        file, name = self._expand(rule.file or "", own), self._expand(pattern, own)
        if optional and self._path(file) is None:
            return None
        container, colon, member = name.partition(":")
        if colon:
            return find_in_workspace(self._workspace(file, container), member, optional)
        if optional and name not in self._open(file):
            return None
        kind = self._class_name(file, name)
        if not kind.startswith("TH1"):
            raise ModelError(f"{name!r} in {file} is a {kind}; give a TH1, or WORKSPACE:OBJECT")
        with _reading(file):
            stored = self._open(file)[name]
            arrays = stored.values(), np.sqrt(np.abs(stored.variances())), stored.axis().edges()
        counts, errors, edges = (np.asarray(array, dtype=float) for array in arrays)
        return Histogram(name, counts, errors, edges)

    def _path(self, file: str) -> Path | None:
        with _reading(file):
            return next(
                (p.resolve() for p in (Path(file), self._card.path.parent / file) if p.is_file()), None
            )

    def _open(self, file: str) -> Any:
        import uproot

        if file not in self._files:
            if Path(file).suffix in (".csv", ".json", ".html", ".pkl", ".xlsx", ".h5", ".parquet"):
                raise ModelError(
                    f"shapes in a table ({file}) are not supported; write them to a ROOT file as TH1"
                )
            if (path := self._path(file)) is None:
                raise ModelError(
                    f"{file} is neither in the working directory nor beside the card; check the path"
                )
            with _reading(file):
                self._files[file] = uproot.open(path, handler=uproot.MemmapSource)
        return self._files[file]

    def _class_name(self, file: str, name: str) -> str:
        directory = self._open(file)
        with _reading(file):
            try:
                return str(directory.classname_of(name))
            except KeyError:
                names = directory.keys(cycle=False)
        raise unknown(f"object in {file}:", name, names)

    def _workspace(self, file: str, name: str) -> RootObject:
        if (file, name) not in self._workspaces:
            if (kind := self._class_name(file, name)) != "RooWorkspace":
                raise ModelError(
                    f"{name!r} in {file} is a {kind}; only a RooWorkspace can come before a colon"
                )
            with _reading(file):
                classes = set(self._open(file).file.streamers)
            self._workspaces[file, name] = open_workspace(Path(self._open(file).file_path), name, classes)
        return self._workspaces[file, name]


@contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged file can fail in any of uproot's decoders
        reason = str(error).strip().partition("\n")[0][:100] or type(error).__name__
        raise ModelError(f"cannot read {file[:300]} ({reason}); is it a complete ROOT file?") from None
