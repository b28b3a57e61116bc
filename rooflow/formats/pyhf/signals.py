"""A pyhf background, and the signals that patches put into it."""

import re
from pathlib import Path
from typing import Any

from rooflow._files import read_json
from rooflow._types import FilePath
from rooflow.builders.signal_yields import SignalPoint
from rooflow.errors import naming
from rooflow.formats.pyhf.patches import patched, read_patchset
from rooflow.formats.pyhf.reader import PyhfReader
from rooflow.model import Model

_NUMBER = re.compile(r"\d+(?:[.p]\d+)?")


class PatchedBackground:
    """A background file, which is parsed once for all its patches."""

    def __init__(self, path: FilePath, measurement: str | None) -> None:
        self._document, self._reader = read_json(path), PyhfReader(measurement)

    def points(self, patches: FilePath) -> list[SignalPoint]:
        """From a patchset, or a folder of patches, in whose names numbers become coordinates x0, x1, ..."""
        if Path(patches).is_dir():
            files = sorted(file for file in Path(patches).iterdir() if file.suffix.lower() == ".json")
            return [_file_point(file) for file in files if _may_be_patch(file)]
        with naming(patches):
            return list(read_patchset(read_json(patches), self._document).values())

    def model(self, patch: Any) -> Model:
        """The model for the ``source`` of a point."""
        operations = read_json(patch) if isinstance(patch, Path) else patch
        return Model(self._reader.read(patched(self._document, operations)))


def _file_point(file: Path) -> SignalPoint:
    name = file.stem.removeprefix("patch.")
    numbers = [float(part.replace("p", ".")) for part in name.split("_") if _NUMBER.fullmatch(part)]
    return SignalPoint(name, {f"x{i}": number for i, number in enumerate(numbers)}, file.resolve())


def _may_be_patch(file: Path) -> bool:
    """Backgrounds and patchsets, which often share the folder, are JSON objects; a patch is a list."""
    try:
        with file.open("rb") as opened:
            return not opened.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    except OSError:
        return True  # so that its row reports the fault
