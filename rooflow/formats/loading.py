"""Opening a model in any format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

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
_OPTIONS = {
    "pyhf file": {"patch", "patch_name", "measurement"},
    "HS3 file": {"config", "data"},
    "ROOT file": {"workspace", "config", "data"},
    "HistFactory file": {"measurement", "data"},
    "datacard": {"mass", "poi_per_signal", "keywords"},
    "yield table": {"backgrounds"},
}


def load(
    path: FilePath,
    *,
    patch: FilePath | Sequence[FilePath] | None = None,
    patch_name: str | None = None,
    measurement: str | None = None,
    workspace: str | None = None,
    config: str | None = None,
    data: str | None = None,
    mass: float | None = None,
    poi_per_signal: bool = False,
    keywords: dict[str, str] | None = None,
    backgrounds: str | Sequence[str] | None = None,
    compile_macros: bool = False,
) -> Model:
    """Open a model. The file's ending gives its format; pyhf and HS3 JSON are told apart by content.

    Parameters
    ----------
    patch, patch_name
        pyhf: patch files to apply in order, and which patch to take from a patchset.
    measurement
        pyhf and HistFactory XML: the measurement, if not the first.
    workspace, config, data
        ROOT files: the names of the workspace, ModelConfig and data set, where there are several.
        HS3 takes ``config`` (an analysis or a pdf) and ``data``; XML takes ``data``.
    mass, poi_per_signal, keywords
        Datacards: ``$MASS``, one POI for each signal process, and other ``$`` keywords.
    backgrounds
        Tables of yields: the columns or rows that are backgrounds, as for `from_table`.
    compile_macros
        Compile and so run the C++ macros that the model carries. Only for files that you trust.
    """
    options = {k: v for k, v in locals().items() if k != "path" and v is not None and v is not False}
    file = Path(path)
    if not file.is_file():
        raise ModelError(f"{file}: no such file; check the path")
    if file.suffix.lower() not in _FORMATS:
        raise ModelError(f"{file}: {unknown('file ending', file.suffix, _FORMATS)}")
    kind = _FORMATS[file.suffix.lower()]
    document: Any = read_json(file) if kind in ("pyhf file", "HS3 file") else None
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

            return read_yield_table(file, backgrounds=backgrounds)
        case "ROOT file":
            from rooflow.formats.root_file import read_root_file

            with naming(file):
                return read_root_file(file, **options)
        case "HistFactory file":
            from rooflow.formats.histfactory_xml import read_histfactory_xml

            with naming(file):
                return read_histfactory_xml(file, measurement=measurement, data=data)
        case "HS3 file":
            from rooflow.formats.hs3 import read_hs3

            with naming(file):
                return read_hs3(document, config=config, data=data)
    patches = [patch] if isinstance(patch, str | PathLike) else patch or ()
    return _read_pyhf(file, document, patches, patch_name, measurement)


def _read_pyhf(
    file: Path, document: Any, patches: Sequence[FilePath], patch_name: str | None, measurement: str | None
) -> Model:
    if patch_name is not None and not patches:
        raise ModelError(f"the patch name {patch_name!r} needs a patchset; give its file as the patch")
    for patch_file in patches:
        document = _with_patch(document, patch_file, patch_name)
    with naming(file):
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


def _with_patch(document: Any, path: FilePath, name: str | None) -> Any:
    operations = read_json(path)
    with naming(path):
        if is_patchset(operations):
            patches = read_patchset(operations, document)
            if name is None and len(patches) != 1:
                raise ModelError(
                    f"it holds {len(patches)} patches; name one, such as {next(iter(patches), '')!r}"
                )
            if name is not None and name not in patches:
                raise unknown("patch", name, patches)
            operations = patches[name or next(iter(patches))].operations
        return patched(document, operations)
