"""The kinds of value that several sections of a model file hold."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from rooflow.formats.model_file.yaml_tree import Node

type Reader = Callable[[Node], Any]


def arguments(node: Node, readers: Mapping[str, Reader], *required: str) -> dict[str, Any]:
    return {key: readers[key](value) for key, value in node.entries(readers, required).items()}


def by_name(reader: Reader) -> Reader:
    return lambda node: {name: reader(value) for name, value in node.entries().items()}


def names(node: Node) -> list[str]:
    return [item.text() for item in node.items()]


def estimate_of(node: Node) -> Any:
    """A number or a list, ``17.3 +- 1.3`` or a list of such, or an estimate and an uncertainty by name."""
    if isinstance(node.content, dict):
        given = arguments(
            node, dict.fromkeys(["estimate", "uncertainty"], Node.numbers), "estimate", "uncertainty"
        )
        return given["estimate"], given["uncertainty"]
    if isinstance(node.content, str):
        numbers = [
            Node(part.strip(), node.line).number() for part in re.split(r"\+/?-|±", node.content, maxsplit=1)
        ]
        return numbers[0] if len(numbers) == 1 else tuple(numbers)
    bins = [estimate_of(Node(item.text(), item.line)) for item in node.content]
    if not any(isinstance(each, tuple) for each in bins):
        return bins
    return tuple(
        map(list, zip(*(each if isinstance(each, tuple) else (each, 0.0) for each in bins), strict=True))
    )


def interval(node: Node) -> tuple[float, float]:
    if len(node.items()) != 2:
        raise node.error("a range needs two numbers; write [low, high]")
    low, high = node.items()
    return low.number(), high.number()
