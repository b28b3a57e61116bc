"""The YAML model file: the arguments of one builder."""

from pathlib import Path
from typing import Any

from rooflow._arguments import flag
from rooflow._files import read_text
from rooflow._types import FilePath
from rooflow.builders.counting import counting, on_off
from rooflow.builders.templates import Channel, Free, Norm, Sample, Shape, templates
from rooflow.errors import ModelError, naming
from rooflow.formats.model_file.parametric_section import read_parametric
from rooflow.formats.model_file.values import Reader, arguments, by_name, estimate_of, interval, names
from rooflow.formats.model_file.yaml_tree import Node, parse_yaml
from rooflow.model import Model

VERSION = 1
BUILDERS = ("counting", "on_off", "templates", "parametric")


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
            return read_parametric(node, Path(path).parent, compile_macros)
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


def _backgrounds(node: Node) -> Any:
    is_named = isinstance(node.content, dict) and node.content.keys().isdisjoint(["estimate", "uncertainty"])
    return by_name(estimate_of)(node) if is_named else estimate_of(node)


def _counting(node: Node) -> Model:
    readers: dict[str, Reader] = {
        "observed": Node.numbers,
        "signal": estimate_of,
        "backgrounds": _backgrounds,
        "constraint": Node.text,
    }
    return counting(**arguments(node, readers, "observed", "signal"))


def _on_off(node: Node) -> Model:
    readers = dict.fromkeys(["on", "off", "tau", "signal"], Node.number)
    return on_off(**arguments(node, readers, "on", "off", "tau"))


def _templates(node: Node) -> Model:
    readers: dict[str, Reader] = {
        "channels": by_name(_channel),
        "poi": Node.text,
        "stat_constraint": Node.text,
    }
    return templates(**arguments(node, readers, "channels"))


def _channel(node: Node) -> Channel:
    readers: dict[str, Reader] = {
        "observed": Node.numbers,
        "edges": Node.numbers,
        "signal": _sample,
        "signals": _samples,
        "backgrounds": _samples,
    }
    given = arguments(node, readers, "observed")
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
    return by_name(_sample)(node)


def _sample(node: Node) -> Sample:
    if not isinstance(node.content, dict):
        return Sample(node.numbers())
    readers: dict[str, Reader] = {
        "yields": Node.numbers,
        "stat": Node.numbers,
        "norm": _norms,
        "free": _free_factors,
        "shape": lambda shapes: [
            Shape(name, **_sides(each, Node.numbers)) for name, each in shapes.entries().items()
        ],
    }
    given = arguments(node, readers, "yields")
    yields, stat = given.pop("yields"), given.pop("stat", None)
    return Sample(yields, stat=stat, modifiers=[modifier for kind in given.values() for modifier in kind])


def _sides(node: Node, reader: Reader) -> dict[str, Any]:
    return arguments(node, {"down": reader, "up": reader}, "down", "up")


def _norms(node: Node) -> list[Norm]:
    return [
        Norm(name, **_sides(size, Node.number))
        if isinstance(size.content, dict)
        else Norm(name, size.number())
        for name, size in node.entries().items()
    ]


def _free_factors(node: Node) -> list[Free]:
    if not isinstance(node.content, dict):
        return [Free(name) for name in names(node)]
    readers: dict[str, Reader] = {"value": Node.number, "bounds": interval, "per_bin": Node.flag}
    return [Free(name, **arguments(options, readers)) for name, options in node.content.items()]
