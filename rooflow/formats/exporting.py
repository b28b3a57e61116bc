"""Writing a model in each format."""

import json
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from rooflow._arguments import file_path
from rooflow._types import FilePath
from rooflow.errors import ModelError, unknown
from rooflow.formats.pyhf.writer import Image, pyhf_document
from rooflow.model import Model

Format: TypeAlias = Literal["root", "pyhf", "hs3"]

ENDINGS: dict[str, Format] = {".root": "root", ".hs3.json": "hs3", ".hs3": "hs3", ".json": "pyhf"}


def format_of(path: FilePath, chosen: str | None) -> Format:
    """The chosen format, or that of the file's ending. The two must not contradict each other."""
    if chosen not in (None, *get_args(Format)):
        raise unknown("format", chosen, get_args(Format))
    name = Path(file_path("the path", path)).name.lower()
    found = next((kind for ending, kind in ENDINGS.items() if name.endswith(ending)), None)
    if found is None:
        raise ModelError(f"{path}: {unknown('file ending', Path(path).suffix, ENDINGS)}")
    if (found, chosen) == ("pyhf", "hs3"):
        return "hs3"
    if chosen not in (None, found):
        raise ModelError(f"{path}: its ending is that of the format {found!r}, not {chosen!r}; change one")
    return found


def write(model: Model, path: Path, kind: Format) -> dict[str, Image] | None:
    """Write a file, unchecked. Gives the parameters' images, if the format needed other names or units."""
    if kind == "root":
        model.save(path)
        return None
    if blind := model.blind_channels:
        raise ModelError(f"channel {blind[0]!r} is blind and would pass for empty (mask it, or give it data)")
    images = None
    if kind == "hs3":
        from rooflow.formats.hs3.writer import hs3_document

        document = hs3_document(model)
    elif isinstance(spec := model.binned_spec(), str):
        raise ModelError(f"pyhf has binned template models only, and {spec}")
    else:
        document, images = pyhf_document(spec)
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    return images
