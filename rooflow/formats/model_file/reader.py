"""The YAML model file: the arguments of one builder."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rooflow._arguments import flag
from rooflow._files import read_text
from rooflow._types import FilePath
from rooflow.builders.counting import counting, on_off
from rooflow.builders.formula import formula_string
from rooflow.builders.parametric import parametric
from rooflow.builders.templates import Channel, Free, Norm, Sample, Shape, templates
from rooflow.errors import ModelError, naming
from rooflow.formats.model_file.yaml_tree import Node, parse_yaml
from rooflow.formats.tables.event_csv import read_events
from rooflow.model import Model

VERSION = 1
BUILDERS = ("counting", "on_off", "templates", "parametric")

type _Reader = Callable[[Node], Any]


def read_model_file(path: FilePath, *, compile_macros: bool = False) -> Model:
    """Build the model that a YAML file describes. Paths in it are relative to the file.

    Parameters
    ----------
    compile_macros
        Whether to compile the C++ files that it names, which runs their author's code.
        Without this, a file that names any is refused.
    """
    compile_macros = flag("compile_macros", compile_macros)
    text = read_text(path)
    with naming(path):
        kind, node = _section(parse_yaml(text))
        if kind == "parametric":
            return _parametric(node, Path(path).parent, compile_macros)
        return {"counting": _counting, "on_off": _on_off, "templates": _templates}[kind](node)


def _section(document: Node) -> tuple[str, Node]:
    # The version comes first: another version may have other keys.
    version = document.entries().get("version")
    if version is not None and version.number() != VERSION:
        raise version.error(f"the format version is {version.text()[:20]}, not {VERSION}; upgrade rooflow")
    entries = document.entries(["version", *BUILDERS])
    if version is None:
        raise ModelError(f"the format version is missing; begin with the line 'version: {VERSION}'")
    kinds = [kind for kind in entries if kind in BUILDERS]
    if len(kinds) != 1:
        raise ModelError(f"describes {len(kinds)} models; give exactly one of {', '.join(BUILDERS)}")
    return kinds[0], entries[kinds[0]]


def _arguments(node: Node, readers: Mapping[str, _Reader], *required: str) -> dict[str, Any]:
    return {key: readers[key](value) for key, value in node.entries(readers, required).items()}


def _by_name(reader: _Reader) -> _Reader:
    return lambda node: {name: reader(value) for name, value in node.entries().items()}


def _names(node: Node) -> list[str]:
    return [item.text() for item in node.items()]


def _estimate(node: Node) -> Any:
    """A number or a list, ``17.3 +- 1.3`` or a list of such, or an estimate and an uncertainty by name."""
    if isinstance(node.content, dict):
        given = _arguments(
            node, dict.fromkeys(["estimate", "uncertainty"], Node.numbers), "estimate", "uncertainty"
        )
        return given["estimate"], given["uncertainty"]
    if isinstance(node.content, str):
        numbers = [
            Node(part.strip(), node.line).number() for part in re.split(r"\+/?-|±", node.content, maxsplit=1)
        ]
        return numbers[0] if len(numbers) == 1 else tuple(numbers)
    bins = [_estimate(Node(item.text(), item.line)) for item in node.content]
    if not any(isinstance(each, tuple) for each in bins):
        return bins
    return tuple(
        map(list, zip(*(each if isinstance(each, tuple) else (each, 0.0) for each in bins), strict=True))
    )


def _backgrounds(node: Node) -> Any:
    is_named = isinstance(node.content, dict) and node.content.keys().isdisjoint(["estimate", "uncertainty"])
    return _by_name(_estimate)(node) if is_named else _estimate(node)


def _counting(node: Node) -> Model:
    readers: dict[str, _Reader] = {
        "observed": Node.numbers,
        "signal": _estimate,
        "backgrounds": _backgrounds,
        "constraint": Node.text,
    }
    return counting(**_arguments(node, readers, "observed", "signal"))


def _on_off(node: Node) -> Model:
    readers = dict.fromkeys(["on", "off", "tau", "signal"], Node.number)
    return on_off(**_arguments(node, readers, "on", "off", "tau"))


def _templates(node: Node) -> Model:
    readers: dict[str, _Reader] = {
        "channels": _by_name(_channel),
        "poi": Node.text,
        "stat_constraint": Node.text,
    }
    return templates(**_arguments(node, readers, "channels"))


def _channel(node: Node) -> Channel:
    readers: dict[str, _Reader] = {
        "observed": Node.numbers,
        "edges": Node.numbers,
        "signal": _sample,
        "signals": _samples,
        "backgrounds": _samples,
    }
    given = _arguments(node, readers, "observed")
    if "signals" in given:
        if "signal" in given:
            raise node.error("the channel has both signal and signals; list them all under signals")
        given["signal"] = given.pop("signals")
    return Channel(**given)


def _samples(node: Node) -> dict[str, Sample]:
    for key in ("yields", "stat", "norm", "free", "shape"):
        if key in node.entries():
            raise node.entries()[key].error(
                f"{key!r} stands where a sample's name belongs; indent it under one"
            )
    return _by_name(_sample)(node)


def _sample(node: Node) -> Sample:
    if not isinstance(node.content, dict):
        return Sample(node.numbers())
    readers: dict[str, _Reader] = {
        "yields": Node.numbers,
        "stat": Node.numbers,
        "norm": _norms,
        "free": _free_factors,
        "shape": lambda shapes: [
            Shape(name, **_sides(each, Node.numbers)) for name, each in shapes.entries().items()
        ],
    }
    given = _arguments(node, readers, "yields")
    yields, stat = given.pop("yields"), given.pop("stat", None)
    return Sample(yields, stat=stat, modifiers=[modifier for kind in given.values() for modifier in kind])


def _sides(node: Node, reader: _Reader) -> dict[str, Any]:
    return _arguments(node, {"down": reader, "up": reader}, "down", "up")


def _norms(node: Node) -> list[Norm]:
    return [
        Norm(name, **_sides(size, Node.number))
        if isinstance(size.content, dict)
        else Norm(name, size.number())
        for name, size in node.entries().items()
    ]


def _free_factors(node: Node) -> list[Free]:
    if not isinstance(node.content, dict):
        return [Free(name) for name in _names(node)]
    readers: dict[str, _Reader] = {"value": Node.number, "bounds": _range, "per_bin": Node.flag}
    return [Free(name, **_arguments(options, readers)) for name, options in node.content.items()]


def _range(node: Node) -> tuple[float, float]:
    if len(node.items()) != 2:
        raise node.error("a range needs two numbers; write [low, high]")
    low, high = node.items()
    return low.number(), high.number()


def _intervals(node: Node) -> list[tuple[float, float]]:
    are_several = any(isinstance(item.content, list) for item in node.items())
    return [_range(item) for item in node.items()] if are_several else [_range(node)]


def _parametric(node: Node, folder: Path, compile_macros: bool) -> Model:
    def file(item: Node) -> Path:
        path = folder / item.text()
        if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises for some names)
            raise item.error(f"there is no file {str(path)[:300]!r}; give a path relative to the model file")
        return path

    def macros(item: Node) -> list[Path]:
        if item.items() and not compile_macros:
            raise item.error(
                "the model needs C++ macros, which are compiled only when asked; if you trust them, "
                "load it with compile_macros=True (--compile-macros in a command)"
            )
        return [file(each) for each in item.items()]

    def data(item: Node) -> Any:
        if isinstance(item.content, str):
            return file(item)
        return _by_name(_names)(item) if isinstance(item.content, dict) else item.numbers()

    readers: dict[str, _Reader] = {
        "factory": lambda items: [_factory_string(item) for item in items.items()],
        "data": data,
        "observables": _names,
        "poi": _names,
        "global_observables": _names,
        "constraints": lambda item: (_by_name(_constraint) if isinstance(item.content, dict) else _names)(
            item
        ),
        "weights": lambda item: item.text() if isinstance(item.content, str) else item.numbers(),
        "fit_range": lambda item: (_by_name(_intervals) if isinstance(item.content, dict) else _intervals)(
            item
        ),
        "conditional": _names,
        "macros": macros,
    }
    options = _arguments(node, readers, "factory")
    if isinstance(options.get("data"), Path):
        named = [*options.get("observables", ()), options.get("weights")]
        options["data"] = read_events(
            options["data"], options["factory"], [n for n in named if isinstance(n, str)]
        )
    return parametric(*options.pop("factory"), **options)


def _constraint(node: Node) -> tuple[float, float]:
    estimate = _estimate(node)
    if not isinstance(estimate, tuple):
        raise node.error("a constraint needs an uncertainty; write it as 1.0 +- 0.1")
    return estimate


def _factory_string(node: Node) -> str:
    if not isinstance(node.content, dict):
        return node.text()
    readers: dict[str, _Reader] = {
        "formula": Node.text,
        "name": Node.text,
        "variables": _by_name(Node.numbers),
    }
    given = _arguments(node, readers, "formula")
    return formula_string(given["formula"], given.get("name", "model"), given.get("variables", {}))
