"""Opening a model in any format."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rooflow import _arguments as check
from rooflow._files import read_json
from rooflow._types import FilePath
from rooflow.errors import ModelError, unknown
from rooflow.formats.pyhf.patches import is_patchset, patched, read_patchset
from rooflow.formats.pyhf.reader import PyhfReader
from rooflow.model import Model

_FORMATS = {
    ".json": "pyhf file",
    ".hs3": "HS3 file",
    ".root": "ROOT file",
    ".xml": "HistFactory file",
    ".yaml": "model file",
    ".yml": "model file",
    ".txt": "datacard",
    ".dat": "datacard",
    ".card": "datacard",
    ".csv": "yield table",
    ".tsv": "yield table",
}
_FORMATS |= {f"{ending}.gz": _FORMATS[ending] for ending in (".json", ".hs3", ".txt", ".dat", ".card")}
_OPTIONS = {
    "pyhf file": {"patch", "patch_name", "measurement"},
    "HS3 file": {"config", "data"},
    "ROOT file": {"workspace", "config", "data"},
    "HistFactory file": {"measurement", "data"},
    "datacard": {"mass", "poi_per_signal", "keywords"},
    "yield table": {"signal", "backgrounds", "constraint"},
}


def load(
    path: FilePath | Mapping[str, Any],
    *,
    patch: FilePath | Mapping[str, Any] | Iterable[Any] | None = None,
    patch_name: str | None = None,
    measurement: str | None = None,
    workspace: str | None = None,
    config: str | None = None,
    data: str | None = None,
    mass: float | None = None,
    poi_per_signal: bool = False,
    keywords: dict[str, str] | None = None,
    signal: str | Sequence[str] | None = None,
    backgrounds: str | Sequence[str] | None = None,
    constraint: Literal["poisson", "normal", "lognormal"] | None = None,
    compile_macros: bool = False,
) -> Model:
    """Open a model. The file's ending gives its format; pyhf and HS3 JSON are told apart by content.

    Parameters
    ----------
    path
        The file, or the content of a pyhf or HS3 file as a dict. JSON and datacards may end in ``.gz``.
    patch, patch_name
        pyhf: a patch or patchset, as a file or its content, or a list of those to apply in order; and
        which patch to take from a patchset.
    measurement
        pyhf and HistFactory XML: the measurement, if not the first.
    workspace, config, data
        ROOT files: the names of the workspace, ModelConfig and data set, where there are several.
        HS3 takes ``config`` (an analysis or a pdf) and ``data``; XML takes ``data``.
    mass, poi_per_signal, keywords
        Datacards: ``$MASS``, one POI for each signal process, and other ``$`` keywords.
    signal, backgrounds, constraint
        Tables of yields: the columns or rows that are signals and backgrounds, and how uncertain yields
        were measured, as for `from_table`.
    compile_macros
        Compile and so run the C++ macros that the model carries. Only for files that you trust.

    Returns
    -------
    Model
        With the likelihood that the format's own tool has.
    """
    options = {k: v for k, v in locals().items() if k != "path" and v is not None and v is not False}
    for name in options.keys() & {"patch_name", "measurement", "workspace", "config", "data"}:
        check.name(name, options[name])
    for name in options.keys() & {"poi_per_signal", "compile_macros"}:
        check.flag(name, options[name])
    if mass is not None and not isinstance(mass, str):
        check.real_number("mass", mass)
    if not isinstance(keywords, Mapping | None):
        raise check.refused("keywords", keywords, "a mapping such as {'YEAR': '2018'}")
    if not isinstance(patch, PathLike | Iterable | None):
        raise check.refused("patch", patch, "a file, a list of operations, or a list of those")
    if isinstance(path, Mapping):
        file, kind = Path("the dict"), "pyhf file"
        with naming(file):
            document = _as_json(path)
    elif isinstance(path, str | PathLike):
        file = Path(path)
        kind = _format_of(file)
        document = read_json(file) if kind in ("pyhf file", "HS3 file") else None
    else:
        raise ModelError(
            f"load needs a file's path, or a pyhf or HS3 dict, not a {type(path).__name__}; "
            "for a RooWorkspace use Model.from_workspace"
        )
    if isinstance(document, dict) and "distributions" in document and "channels" not in document:
        kind = "HS3 file"
    if unused := sorted(options.keys() - _OPTIONS.get(kind, set()) - {"compile_macros"}):
        raise ModelError(f"{file}: the option {unused[0]!r} does not apply to this {kind}; leave it out")
    # Each reader is imported only when it is needed, and ROOT with it.
    match kind:
        case "model file":
            from rooflow.formats.model_file import read_model_file

            return read_model_file(file, compile_macros=compile_macros)
        case "datacard":
            from rooflow.formats.datacard import read_datacard

            return read_datacard(file, mass=mass, poi_per_signal=poi_per_signal, keywords=keywords)
        case "yield table":
            from rooflow.formats.yield_table import read_yield_table

            options.pop("compile_macros", None)
            return read_yield_table(file, **options)
        case "ROOT file":
            from rooflow.formats.root_file import read_root_file

            with naming(file):
                return read_root_file(file, **options)
        case "HistFactory file":
            from rooflow.formats.histfactory.reader import read_histfactory_xml

            with naming(file):
                return read_histfactory_xml(file, measurement=measurement, data=data)
        case "HS3 file":
            from rooflow.formats.hs3.reader import read_hs3

            with naming(file):
                return read_hs3(document, config=config, data=data)
    return _read_pyhf(file, document, patch, patch_name, measurement)


def _format_of(file: Path) -> str:
    if not file.is_file():
        raise ModelError(f"{file}: no such file; check the path")
    is_packed = file.suffix.lower() == ".gz"
    ending = "".join(file.suffixes[-2:]) if is_packed else file.suffix
    if ending.lower() not in _FORMATS:
        raise ModelError(f"{file}: {unknown('file ending', ending, _FORMATS)}")
    return _FORMATS[ending.lower()]


def _as_json(value: Any) -> Any:
    """A copy in JSON's own types. Arrays become lists."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        if isinstance(item, Mapping):
            return dict(item)
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return json.loads(json.dumps(value, default=plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise ModelError(
            f"it is not what a JSON file could hold ({error}); use lists, numbers and text"
        ) from None


def _patches(patch: Any) -> list[tuple[FilePath, Any]]:
    """Each patch or patchset, after the name by which errors call it."""
    items = [patch] if isinstance(patch, str | PathLike | Mapping) else list(patch or ())
    if items and all(isinstance(item, Mapping) and not is_patchset(dict(item)) for item in items):
        items = [items]  # the operations of one patch
    patches: list[tuple[FilePath, Any]] = []
    for item in items:
        if isinstance(item, str | PathLike):
            patches.append((item, read_json(item)))
        else:
            with naming("the patch"):
                is_listed = isinstance(item, Iterable) and not isinstance(item, Mapping)
                patches.append(("the patch", _as_json(list(item) if is_listed else item)))
    return patches


def _read_pyhf(
    source: FilePath, document: Any, patch: Any, patch_name: str | None, measurement: str | None
) -> Model:
    patches = _patches(patch)
    if patch_name is not None and not any(is_patchset(content) for _, content in patches):
        raise ModelError(f"the patch name {patch_name!r} needs a patchset; give its file as the patch")
    for title, content in patches:
        with naming(title):
            document = patched(document, _operations(content, document, patch_name))
    with naming(source):
        if is_patchset(document) or isinstance(document, list):
            raise ModelError("this is a patch, not a model; open the background file with this as its patch")
        return Model(PyhfReader(measurement).read(document))


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name in front of a fault found in it."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None


def _operations(content: Any, background: Any, name: str | None) -> Any:
    if not is_patchset(content):
        return content
    patches = read_patchset(content, background)
    if name is None and len(patches) != 1:
        raise ModelError(f"it holds {len(patches)} patches; name one, such as {next(iter(patches), '')!r}")
    if name is not None and name not in patches:
        raise unknown("patch", name, patches)
    return patches[name or next(iter(patches))].operations
