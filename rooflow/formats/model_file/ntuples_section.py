"""The section of a model file that holds the arguments of `rooflow.from_ntuples`."""

from pathlib import Path
from typing import Any

from rooflow.builders.ntuples import from_ntuples
from rooflow.builders.ntuples.description import DATA_KEYS, SIDES
from rooflow.formats.model_file.templates_section import formula_factors, free_factors, pois
from rooflow.formats.model_file.values import Reader, arguments, by_name, names
from rooflow.formats.model_file.yaml_tree import Node
from rooflow.model import Model

_REGION: dict[str, Reader] = {
    **dict.fromkeys(["cut", "variable", "role", "title"], Node.text),
    "edges": Node.numbers,
    "overflow": Node.flag,
}
_SAMPLE: dict[str, Reader] = {
    **dict.fromkeys(["tree", "cut", "weight"], Node.text),
    "files": names,
    "free": free_factors,
    "factor": formula_factors,
}


def _sides(reader: Reader) -> Reader:
    return lambda node: arguments(node, dict.fromkeys(SIDES, reader))


_SYSTEMATIC: dict[str, Reader] = {
    **dict.fromkeys(["weight", "tree", "variable"], _sides(Node.text)),
    "files": _sides(names),
    "norm": lambda node: _sides(Node.number)(node) if isinstance(node.content, dict) else node.number(),
    "samples": names,
    "regions": names,
    "smooth": Node.flag,
}


def _sample(node: Node) -> dict[str, Any]:
    given = arguments(node, _SAMPLE, "files")
    factors = [*given.get("free", ()), *given.pop("factor", ())]
    return given | {"free": factors}


def read_ntuples(node: Node, folder: Path) -> Model:
    readers: dict[str, Reader] = {
        "tree": Node.text,
        "regions": by_name(lambda item: arguments(item, _REGION)),
        "data": lambda item: arguments(item, {key: _SAMPLE[key] for key in DATA_KEYS}, "files"),
        "signals": by_name(_sample),
        "backgrounds": by_name(_sample),
        "systematics": by_name(lambda item: [arguments(part, _SYSTEMATIC) for part in item.items()]),
        "poi": pois,
        "stat_constraint": Node.text,
    }
    return from_ntuples(**arguments(node, readers, "regions", "backgrounds"), folder=folder)
