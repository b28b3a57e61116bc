"""The formats that `load`, `export` and the commands know.

A format is a module or subpackage of `rooflow.formats` with a `Format` named ``FORMAT``. Every command
imports these for its help, so they import NumPy, ROOT and the models only within functions, or by `deferred`.
Modules whose names start with an underscore are not searched.
"""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rooflow import formats
from rooflow.errors import ModelError, RooflowError, unknown

if TYPE_CHECKING:
    from rooflow.model import Model

PACKED = ".gz"


class Option(NamedTuple):
    """A keyword of `load`, and an option of every command that opens a model.

    Attributes
    ----------
    name, help
        The keyword, and the commands' words on it.
    kind
        `str` for a name, `list` for one or several, `float`, `bool`, or `dict` for texts by name.
    check
        Takes the name and the value, and gives the value to use or raises. The default is that of the kind.
    flag, metavar, choices
        As in `argparse`. The default flag is the name, with hyphens.
    """

    name: str
    help: str
    kind: type = str
    check: Callable[[str, Any], object] | None = None
    flag: str | None = None
    metavar: str | None = None
    choices: tuple[str, ...] | None = None


class Format(NamedTuple):
    """A kind of file that holds a model.

    Attributes
    ----------
    name, title
        Its name for `export`, and what messages call such a file.
    endings
        They match in any letter case. The first is given to new files.
    read
        Takes the content and, as keywords, those ``options`` that the user gave.
    write
        Takes a model and a path. If parameters needed other names or units, it gives the image of each.
    recognises
        Tells by the content whether a file is of this format. Of the formats that share an ending,
        the one without this takes the files that are left.
    is_json
        Whether the content is parsed JSON, for which the user may give a dict. Otherwise it is the path.
    may_be_packed
        Whether ``.gz`` may follow the ending.
    reads_several
        Whether ``read`` also takes several paths, in a list or by label, and makes one model of them.
    holds_blind_channels
        Whether a file can tell a blind channel from an empty one.
    run
        For a program that makes the model: runs one that was just written, and gives the file that it made.
    """

    name: str
    title: str
    endings: tuple[str, ...]
    read: Callable[..., Model] | None = None
    write: Callable[[Model, Path], Any] | None = None
    options: tuple[Option, ...] = ()
    recognises: Callable[[Any], bool] | None = None
    is_json: bool = False
    may_be_packed: bool = False
    reads_several: bool = False
    holds_blind_channels: bool = False
    run: Callable[[Path], Path] | None = None

    def ending_of(self, file: Path) -> str:
        """The longest of its endings that a file has, or nothing."""
        name = file.name.lower()
        return max((each for each in self.endings if name.endswith(each.lower())), key=len, default="")


# The options that several formats have.
MEASUREMENT = Option("measurement", "the measurement, if not the first")
CONFIG = Option("config", "the ModelConfig or HS3 analysis, if there are several")
DATA = Option("data", "the workspace's data set, if not the observed one")
COMPILE_MACROS = Option("compile_macros", "compile, and so run, the C++ that the model carries", bool)


def deferred(name: str) -> Callable[..., Any]:
    """The function ``module:function`` of `rooflow.formats`, whose module is imported by the first call."""
    return lambda *arguments, **keywords: pkgutil.resolve_name(f"{formats.__name__}.{name}")(
        *arguments, **keywords
    )


@cache
def _formats() -> list[Format]:
    # pkgutil's search would import `inspect`, which a command's help has no other use for.
    paths = [path for folder in formats.__path__ for path in Path(folder).glob("[a-zA-Z]*")]
    names = sorted({path.stem for path in paths if path.suffix == ".py" or (path / "__init__.py").is_file()})
    modules = [import_module(f"{formats.__name__}.{name}") for name in names]
    found: list[Format] = [module.FORMAT for module in modules if hasattr(module, "FORMAT")]
    claims: dict[str, object] = {}
    for each in found:
        own: dict[str, object] = {f"the name {each.name!r}": each}
        own |= {f"the option {option.name!r}": option for option in each.options}
        own |= {f"the ending {ending!r}": each for ending in each.endings if not each.recognises}
        for claim, owner in own.items():
            if claims.setdefault(claim, owner) != owner:
                raise RooflowError(f"the format {each.name!r} has {claim}, as another one does; change it")
    return sorted(found, key=lambda each: each.recognises is None)


def readable() -> list[Format]:
    """The formats that can be read. Those that look at the content come first."""
    return [each for each in _formats() if each.read]


def writable() -> dict[str, Format]:
    """The formats that can be written, by name."""
    return {each.name: each for each in _formats() if each.write}


def options() -> dict[str, Option]:
    """The options of all readers, by name."""
    return {option.name: option for each in readable() for option in each.options}


def readers_for(file: Path) -> list[Format]:
    """The formats that a file may have by its ending, in the order in which to ask them."""
    is_packed = file.suffix.lower() == PACKED
    unpacked = Path(file.stem) if is_packed else file
    found = [
        each for each in readable() if each.ending_of(unpacked) and (each.may_be_packed or not is_packed)
    ]
    if not found:
        known = [ending for each in readable() for ending in each.endings]
        known += [ending + PACKED for each in readable() if each.may_be_packed for ending in each.endings]
        raise unknown("file ending", unpacked.suffix + PACKED * is_packed, sorted(set(known)))
    return found


def writer_for(file: Path, chosen: str | None) -> Format:
    """The chosen format, or that of the file's ending. The two must not contradict each other."""
    known = writable()
    if chosen not in (None, *known):
        raise unknown("format", chosen, known)
    longest = max((each.ending_of(file) for each in known.values()), key=len)
    if not longest:
        raise unknown(
            "file ending", file.suffix, sorted({e for each in known.values() for e in each.endings})
        )
    fitting = [name for name, each in known.items() if longest in each.endings]
    if chosen not in (None, *fitting):
        raise ModelError(f"its ending is that of the format {fitting[-1]!r}, not {chosen!r}; change one")
    return known[chosen or fitting[-1]]
