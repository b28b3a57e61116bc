"""What a reader needs to make the report again."""

import hashlib
import json
import platform
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from rooflow import __version__
from rooflow import _arguments as check
from rooflow._root import root
from rooflow._types import FilePath
from rooflow.converters import to_pandas
from rooflow.errors import ModelError
from rooflow.model import Model
from rooflow.report import page


def shown_path(path: FilePath) -> str:
    """A path as a page that is passed on may show it: without the folders of the writer's machine."""
    return Path(path).name if Path(path).is_absolute() else str(path)


def file_digests(inputs: FilePath | Sequence[FilePath]) -> list[tuple[str, str]]:
    """The name and SHA-256 of one file or several."""
    given = inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    paths = [check.file_path("an input", each) for each in given]
    return [(shown_path(path), _file_digest(Path(path))) for path in paths]


def provenance(model: Model, command: str, digests: Sequence[tuple[str, str]], seed: int) -> list[str]:
    versions = [("rooflow", __version__), ("Python", platform.python_version())]
    versions += [(name, version(name)) for name in ("numpy", "scipy", "numba", "matplotlib")]
    versions.append(("ROOT", str(root().gROOT.GetVersion()) if "ROOT" in sys.modules else "not used"))
    return [
        page.code(command),
        page.table("SHA-256 of the inputs", [*digests, _content_digest(model)], header=False),
        page.table("Seed and versions", [("seed", str(seed)), *versions], header=False),
    ]


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}; check the path") from None


def _content_digest(model: Model) -> tuple[str, str]:
    """A digest of what was loaded, which covers the files that the model's file refers to."""
    content: Any = model.spec
    what = "the templates, parameters and data as loaded"
    if content is None:
        data = model.root_model.data
        content = model.factory_strings, model.parameters, to_pandas(data).to_csv() if data else None
        what = "the parameters and data as loaded"
    return what, hashlib.sha256(json.dumps(content, default=_encoded).encode()).hexdigest()


def _encoded(part: Any) -> Any:
    if is_dataclass(part):
        return [type(part).__name__, *(getattr(part, field.name) for field in fields(part))]
    return part.tolist() if isinstance(part, np.ndarray | np.generic) else dict(part)
