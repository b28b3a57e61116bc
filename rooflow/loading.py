"""Opening a model in any format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from rooflow import _arguments as check
from rooflow._files import read_json
from rooflow._types import FilePath
from rooflow.builders.counting import ConstraintName
from rooflow.errors import ModelError, naming, unknown
from rooflow.formats import registry
from rooflow.formats._json_fields import as_json
from rooflow.model import Model

_CHECKS: dict[type, Callable[[str, Any], object]] = {
    str: check.name,
    list: check.names,
    float: check.real_number,
    bool: check.flag,
    dict: partial(check.instance, kind=Mapping, wanted="a mapping"),  # type: ignore[type-abstract]
}


def load(
    path: FilePath | Mapping[str, Any] | Sequence[FilePath],
    *,
    patch: FilePath | Mapping[str, Any] | Iterable[Any] | None = None,
    patch_name: str | None = None,
    measurement: str | None = None,
    workspace: str | None = None,
    config: str | None = None,
    data: str | None = None,
    mass: float | None = None,
    poi_per_signal: bool = False,
    poi_map: Mapping[str, object] | None = None,
    keywords: dict[str, str] | None = None,
    signal: str | Sequence[str] | None = None,
    backgrounds: str | Sequence[str] | None = None,
    constraint: ConstraintName | None = None,
    compile_macros: bool = False,
    **others: object,
) -> Model:
    """Open a model. The file's ending gives its format; pyhf and HS3 JSON are told apart by content.

    Parameters
    ----------
    path
        The file, or the content of a pyhf or HS3 file as a dict. JSON and datacards may end in ``.gz``.
        Several datacards, by label or in a list, become one model, as by ``combineCards.py``.
    patch, patch_name
        pyhf: a patch or patchset, as a file or its content, or a list of those to apply in order; and
        which patch to take from a patchset.
    measurement
        pyhf and HistFactory XML: the measurement, if not the first.
    workspace, config, data
        ROOT files: the names of the workspace, ModelConfig and data set, where there are several.
        HS3 takes ``config`` (an analysis or a pdf) and ``data``; XML takes ``data``.
    mass, keywords
        Datacards: ``$MASS`` and ``MH``, and other ``$`` keywords.
    poi_per_signal, poi_map
        Datacards: one POI for each signal process; or what scales the processes that patterns match,
        as in ``{".*/ggH.*": "r_ggH[1,-5,5]"}``.
    signal, backgrounds, constraint
        Tables of yields: the columns or rows that are signals and backgrounds, and how uncertain yields
        were measured, as for `from_table`.
    compile_macros
        Compile and so run the C++ macros that the model carries. Only for files that you trust.
    **others
        The options of any further format in `rooflow.formats`.

    Returns
    -------
    Model
        It has the likelihood that the format's own tool builds from the file.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> table = pd.DataFrame({"region": ["ee", "mm"], "data": [5, 7], "signal": [3, 4], "top": [2, 3]})
    >>> with TemporaryDirectory() as folder:
    ...     table.to_csv(f"{folder}/yields.csv", index=False)
    ...     load(f"{folder}/yields.csv", backgrounds="top").channels
    ('ee', 'mm')
    """
    keywords_given = {name: value for name, value in locals().items() if name not in ("path", "others")}
    options = _checked(keywords_given | others)
    if files := _several(path):
        return _read(_common_format(files), path, options)
    if isinstance(path, Mapping):
        file, candidates = Path("the dict"), [each for each in registry.readable() if each.is_json]
        document = cache(lambda: as_json(path))
    elif isinstance(path, str | PathLike):
        file, document = Path(path), cache(lambda: read_json(file))
        candidates = _formats_of(file)
    else:
        raise ModelError(
            f"load needs a file's path, several cards, or a pyhf or HS3 dict, not a {type(path).__name__}; "
            "for a RooWorkspace use Model.from_workspace"
        )
    with naming(file):
        for found in candidates:
            content = document() if found.is_json else file
            if not found.recognises or found.recognises(content):
                break
        return _read(found, content, options)


def _several(given: object) -> list[Path]:
    """The files, if a list or a mapping holds nothing but paths."""
    if not isinstance(given, Mapping | list | tuple):
        return []
    values = list(given.values() if isinstance(given, Mapping) else given)
    are_paths = all(isinstance(value, str | PathLike) for value in values)
    return list(map(Path, values)) if are_paths else []


def _formats_of(file: Path) -> list[registry.Format]:
    with naming(file):
        if not file.is_file():
            raise ModelError("no such file; check the path")
        return registry.readers_for(file)


def _common_format(files: Sequence[Path]) -> registry.Format:
    for file in files:
        with naming(file):
            if not registry.readers_for(file)[-1].reads_several:
                raise ModelError(
                    "only datacards are opened together; give one path, not a list, and use rooflow.combine"
                )
    first, *others = (_formats_of(file)[-1] for file in files)
    if any(each != first for each in others):
        raise ModelError("the files have different formats; open each alone, and use rooflow.combine")
    return first


def _read(found: registry.Format, content: object, options: Mapping[str, object]) -> Model:
    own = {option.name for option in found.options}
    # Macros may be allowed for any file, even for one that can have none.
    if unused := sorted(options.keys() - own - {registry.COMPILE_MACROS.name}):
        raise ModelError(f"the option {unused[0]!r} does not apply to this {found.title}; leave it out")
    assert found.read
    return found.read(content, **{name: options[name] for name in own & options.keys()})


def _checked(given: Mapping[str, object]) -> dict[str, object]:
    """The options that are set."""
    known, options = registry.options(), {}
    for name, value in given.items():
        if name not in known:
            raise unknown("option", name, known)
        if value is not None and value is not False:
            options[name] = (known[name].check or _CHECKS[known[name].kind])(name, value)
    return options
