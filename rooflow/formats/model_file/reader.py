"""The YAML model file: the arguments of one builder."""

from pathlib import Path
from typing import Any

from rooflow._arguments import flag
from rooflow._files import read_text
from rooflow._types import FilePath
from rooflow.builders.counting import counting, on_off
from rooflow.errors import ModelError, naming
from rooflow.formats.model_file.ntuples_section import read_ntuples
from rooflow.formats.model_file.parametric_section import read_parametric
from rooflow.formats.model_file.templates_section import read_templates
from rooflow.formats.model_file.values import Reader, arguments, by_name, estimate_of
from rooflow.formats.model_file.yaml_tree import Node, parse_yaml
from rooflow.model import Model

VERSION = 1
BUILDERS = ("counting", "on_off", "templates", "ntuples", "parametric")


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
        if kind in ("templates", "ntuples"):
            return (read_templates if kind == "templates" else read_ntuples)(node, Path(path).parent)
        return (_counting if kind == "counting" else _on_off)(node)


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
