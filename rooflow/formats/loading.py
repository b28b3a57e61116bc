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
    ".json": "pyhf",
    ".yaml": "model file",
    ".yml": "model file",
    ".txt": "datacard",
    ".dat": "datacard",
    ".card": "datacard",
}
_OPTIONS = {
    "pyhf": {"patch", "patch_name", "measurement"},
    "model file": {"compile_macros"},
    "datacard": {"mass", "poi_per_signal", "keywords"},
}


def load(
    path: FilePath,
    *,
    patch: FilePath | Sequence[FilePath] | None = None,
    patch_name: str | None = None,
    measurement: str | None = None,
    mass: float | None = None,
    poi_per_signal: bool = False,
    keywords: dict[str, str] | None = None,
    compile_macros: bool = False,
) -> Model:
    """Open a model. The file's ending gives its format.

    Parameters
    ----------
    patch, patch_name
        pyhf: patch files to apply in order, and which patch to take from a patchset.
    measurement
        pyhf: the measurement, if not the first.
    mass, poi_per_signal, keywords
        Datacards: ``$MASS``, one POI for each signal process, and other ``$`` keywords.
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
    if unused := sorted(options.keys() - _OPTIONS[kind] - {"compile_macros"}):
        raise ModelError(f"{file}: the option {unused[0]!r} does not apply to a {kind}; leave it out")
    if kind == "model file":
        from rooflow.formats.model_file import read_model_file

        return read_model_file(file, compile_macros=compile_macros)
    if kind == "datacard":
        from rooflow.formats.datacard import read_datacard

        return read_datacard(file, mass=mass, poi_per_signal=poi_per_signal, keywords=keywords)
    document = read_json(file)
    if patch_name is not None and not patch:
        raise ModelError(f"the patch name {patch_name!r} needs a patchset; give its file as the patch")
    for patch_file in [patch] if isinstance(patch, str | PathLike) else patch or ():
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
