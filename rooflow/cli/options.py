"""Options that several commands share, and what they do."""

import json
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rooflow.errors import ModelError
from rooflow.formats import registry

if TYPE_CHECKING:
    from rooflow.model import Model
    from rooflow.results import Result


def add_command(
    commands: Any, name: str, summary: str, run: Callable[[Namespace], int | None]
) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(run=run)
    return parser


def add_model_command(
    commands: Any, name: str, summary: str, run: Any, *, poi: bool = True
) -> ArgumentParser:
    """A command that opens a model, fits it, and shows a result."""
    parser = add_command(commands, name, summary, run)
    add_model_options(parser)
    add_engine_options(parser, poi=poi)
    add_output_options(parser)
    return parser


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not (name and equals):
        raise ValueError(text)
    return name, value


def _named_text(text: str) -> tuple[str, str]:
    """Unlike a value, a text can hold an equals sign."""
    name, equals, rest = text.partition("=")
    if not (name and equals):
        raise ValueError(text)
    return name, rest


def _flag(option: registry.Option) -> str:
    return option.flag or f"--{option.name.replace('_', '-')}"


# Combine's map=PATTERN:FACTOR. The colons of (?:...) and of expr::f(...) do not divide the two.
_COMBINE_MAP = re.compile(r"(.+?)(?<!\(\?)(?<!:):(?!:)(.+)")


def _by_key(option: registry.Option, pairs: list[tuple[str, str]]) -> dict[str, str]:
    """A repeat is refused, since a mapping would lose the first text and the place of the second."""
    texts: dict[str, str] = {}
    for key, text in pairs:
        if option.name == "poi_map" and key == "map" and (parts := _COMBINE_MAP.fullmatch(text)):
            key, text = parts.groups()
        if key in texts:
            raise ModelError(f"{_flag(option)} has the key {key!r} twice; give each key once")
        texts[key] = text
    return texts


# How the command line takes each kind of a format's option.
_SETTINGS: dict[type, dict[str, Any]] = {
    str: {"metavar": "NAME"},
    list: {"action": "append", "metavar": "NAME"},
    float: {"type": float},
    bool: {"action": "store_true"},
    dict: {"action": "append", "type": _named_text, "metavar": "NAME=TEXT"},
}


def add_model_options(parser: ArgumentParser, *, positional: bool = True) -> None:
    """MODEL and the options that open and edit it."""
    if positional:
        titles = ", ".join(each.title for each in registry.readable())
        parser.add_argument(
            "model", metavar="MODEL", help=f"one of: {titles}; or several cards, as sr=sr.txt,cr=cr.txt"
        )
    group = parser.add_argument_group("opening the model")
    for option in registry.options().values():
        titles = ", ".join(each.title for each in registry.readable() if option in each.options)
        words = f"{titles}: {option.help}" + "; may be repeated" * (option.kind in (list, dict))
        settings: dict[str, Any] = _SETTINGS[option.kind] | {"help": words.replace("%", "%%")}
        if option.metavar or option.choices:
            settings |= {"metavar": option.metavar, "choices": option.choices}
        group.add_argument(_flag(option), dest=option.name, **settings)
    group.add_argument(
        "--range",
        action="append",
        nargs=3,
        default=[],
        metavar=("NAME", "LOWER", "UPPER"),
        help="set a parameter's bounds; 'none' is no bound",
    )
    edits = parser.add_argument_group("editing it, in this order; all but --asimov may be repeated")
    listed: dict[str, Any] = {"action": "append", "default": []}
    edits.add_argument(
        "--mask", **listed, metavar="CHANNEL", help="leave out a channel, or a bin as in SR[2]"
    )
    edits.add_argument("--blind", **listed, metavar="CHANNEL", help="drop the data of a channel or a bin")
    edits.add_argument("--set", **listed, type=assignment, metavar="NAME=VALUE", help="change a stored value")
    edits.add_argument(
        "--asimov", type=float, metavar="VALUE", help="take the expectation at this POI as data"
    )
    edits.add_argument("--fix", **listed, metavar="NAME[=VALUE]", help="hold parameters; NAME may be a glob")


def load_model(arguments: Namespace, path: str | None = None, *, holding: bool = False) -> Model:
    """The model with its edits. With ``holding``, the command itself holds the `fixed_values`."""
    from rooflow.loading import load

    given: dict[str, Any] = {}
    for name, option in registry.options().items():
        value = getattr(arguments, name)
        given[name] = _by_key(option, value) if value and option.kind is dict else value
    model = load(model_files(path or arguments.model), **given)
    for name, *ends in arguments.range:
        model = model.with_range(
            name, *(None if end.lower() == "none" else number(end, "--range") for end in ends)
        )
    for edit, texts in (("masked", arguments.mask), ("blinded", arguments.blind)):
        if texts:
            channels, bins = _channels_and_bins(model, texts)
            model = getattr(model, edit)(*channels, bins=bins or None)
    if arguments.set:
        model = model.with_values({name: _value(text) for name, text in arguments.set})
    if arguments.asimov is not None:
        chosen = getattr(arguments, "poi", None)
        if not (poi := chosen if isinstance(chosen, str) else model.poi):
            raise ModelError("--asimov takes the value of the POI, and the model has none; name one")
        model = model.asimov({poi: arguments.asimov})
    held = fixed_values(arguments, model) if holding else {}
    wanted = [
        text if "=" not in text else {text.rpartition("=")[0]: _value(text.rpartition("=")[2])}
        for text in arguments.fix
        if text.rpartition("=")[0] not in held
    ]
    return model.fixed(*wanted) if wanted else model


def model_files(text: str) -> str | dict[str, str]:
    """A path, or several cards with commas between, each with or without a label."""
    if not {",", "="} & set(text) or Path(text).exists():
        return text
    parts = [
        part.partition("=") if "=" in part else (f"ch{i}", "", part)
        for i, part in enumerate(text.split(","), 1)
    ]
    if len(files := {label: path for label, _, path in parts}) < len(parts):
        raise ModelError(f"{text}: two cards have one label; give each its own")
    return files


def model_paths(text: str) -> list[Path]:
    """The files that a MODEL argument names, without their labels."""
    files = model_files(text)
    return [Path(files)] if isinstance(files, str) else [Path(file) for file in files.values()]


def _channels_and_bins(model: Model, texts: list[str]) -> tuple[list[str], dict[str, list[int]]]:
    channels, bins = [], dict[str, list[int]]()
    for text in texts:
        if text not in model.channels and (found := re.fullmatch(r"(.+)\[(-?\d{1,9})\]", text)):
            bins.setdefault(found[1], []).append(int(found[2]))
        else:
            channels.append(text)
    return channels, bins


def _value(text: str) -> float | str:
    """A number, or else the name of a function, which the model checks."""
    try:
        return float(text)
    except ValueError:
        return text


def number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ModelError(f"{option}: {text!r} is not a number; write one such as 2.5") from None


def fixed_values(arguments: Namespace, model: Model) -> dict[str, float]:
    """Those of --fix that name one parameter and its value."""
    known = {parameter.name for parameter in model.parameters}
    parts = (text.rpartition("=") for text in arguments.fix)
    return {name: number(value, "--fix") for name, _, value in parts if name in known}


def add_engine_options(parser: ArgumentParser, *, poi: bool = True) -> None:
    parser.add_argument(
        "--engine", choices=["auto", "roostats", "newton"], default="auto", help="default: auto"
    )
    if poi:
        parser.add_argument(
            "--poi", metavar="NAME", help="the parameter of interest, if not the model's first"
        )


def add_toy_options(parser: Any, how_many: str = "for each hypothesis") -> None:
    """The options of every command that draws toys."""
    parser.add_argument("--toys", type=int, metavar="N", help=how_many)
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument("--checkpoint", metavar="FILE", help="keep finished toys here, and resume from them")


def add_worker_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("sharing the work")
    group.add_argument("--workers", type=int, metavar="N", help="default: all cores")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


@contextmanager
def worker_options(arguments: Namespace) -> Iterator[dict[str, Any]]:
    """``workers`` and ``executor``, with the connection to a cluster open inside the block."""
    if arguments.scheduler is None:
        yield {"workers": arguments.workers}
        return
    try:
        from distributed import Client

        client = Client(arguments.scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise ModelError("--scheduler needs Dask; install the package 'distributed'") from None
    except (OSError, ValueError) as error:
        raise ModelError(
            f"no Dask scheduler answers at {arguments.scheduler} ({error}); check the address"
        ) from None
    with client:
        yield {"executor": client}


def add_output_options(parser: ArgumentParser, *, plot: bool = True) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print one JSON object")
    forms.add_argument("--latex", action="store_true", help="print a table for a paper")
    if plot:
        parser.add_argument("--plot", metavar="FILE", help="draw the result into a PDF, PNG or SVG file")


def show(result: Result, arguments: Namespace, origin: Any = None) -> None:
    """Print a result, and draw it if asked to. ``origin`` is the runner or the model that gave it."""
    print(
        json.dumps(result.to_dict()) if arguments.json else result.to_latex() if arguments.latex else result
    )
    draw_if_asked(result, arguments, origin)


def draw_if_asked(result: Result, arguments: Namespace, origin: Any = None) -> None:
    if getattr(arguments, "plot", None):
        from rooflow.cli.figures import draw

        draw(result, origin, arguments.plot)
