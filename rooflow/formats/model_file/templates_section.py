"""The section of a model file that holds the arguments of `rooflow.templates`."""

from pathlib import Path
from typing import Any

from rooflow.builders.templates import Channel, Factor, Free, Norm, Sample, Shape, templates
from rooflow.errors import naming
from rooflow.formats.model_file.named_files import Histograms, existing_file
from rooflow.formats.model_file.values import Reader, arguments, by_name, interval, names
from rooflow.formats.model_file.yaml_tree import Node
from rooflow.model import Model


def read_templates(node: Node, folder: Path) -> Model:
    default = node.entries().get("file")
    with Histograms(folder, existing_file(default, folder) if default else None) as histograms:
        readers: dict[str, Reader] = {
            "channels": by_name(_Channels(histograms).channel),
            "poi": pois,
            "stat_constraint": Node.text,
            "file": Node.text,
        }
        given = arguments(node, readers, "channels")
        return templates(**{key: value for key, value in given.items() if key != "file"})


def pois(node: Node) -> str | list[str]:
    return names(node) if isinstance(node.content, list) else node.text()


class _Channels:
    def __init__(self, histograms: Histograms) -> None:
        self._histograms = histograms

    def _yields(self, node: Node) -> Any:
        return self._histograms.read(node) if self._histograms.is_named_by(node) else node.numbers()

    def _errors(self, node: Node) -> Any:
        return False if str(node.content).lower() == "false" else self._yields(node)

    def channel(self, node: Node) -> Channel:
        readers: dict[str, Reader] = {
            "observed": self._yields,
            "edges": Node.numbers,
            "signal": self._sample,
            "signals": self._samples,
            "backgrounds": self._samples,
            "role": Node.text,
            "title": Node.text,
        }
        given = arguments(node, readers, "observed")
        if "signals" in given:
            if "signal" in given:
                raise node.error("the channel has both signal and signals; list them all under signals")
            given["signal"] = given.pop("signals")
        return Channel(**given)

    def _samples(self, node: Node) -> dict[str, Sample]:
        for key in ("yields", "stat", "norm", "free", "shape"):
            if key in node.entries():
                raise node.entries()[key].error(
                    f"{key!r} stands where a sample's name belongs; indent it under one"
                )
        return by_name(self._sample)(node)

    def _sample(self, node: Node) -> Sample:
        if not isinstance(node.content, dict) or self._histograms.is_named_by(node):
            return Sample(self._yields(node))
        sides = dict.fromkeys(["down", "up"], self._yields)
        readers: dict[str, Reader] = {
            "yields": self._yields,
            "stat": self._errors,
            "norm": _norms,
            "free": free_factors,
            "factor": formula_factors,
            "shape": lambda item: [Shape(n, **arguments(each, sides)) for n, each in item.entries().items()],
        }
        given = arguments(node, readers, "yields")
        yields, stat = given.pop("yields"), given.pop("stat", None)
        return Sample(yields, stat=stat, modifiers=[modifier for kind in given.values() for modifier in kind])


def _norms(node: Node) -> list[Norm]:
    return [
        Norm(name, **arguments(size, dict.fromkeys(["down", "up"], Node.number), "down", "up"))
        if isinstance(size.content, dict)
        else Norm(name, size.number())
        for name, size in node.entries().items()
    ]


def free_factors(node: Node) -> list[Free]:
    if not isinstance(node.content, dict):
        return [Free(name) for name in names(node)]
    readers: dict[str, Reader] = {"value": Node.number, "bounds": interval, "per_bin": Node.flag}
    return [Free(name, **arguments(options, readers)) for name, options in node.content.items()]


def formula_factors(node: Node) -> list[Factor]:
    found = []
    for item in node.items():
        readers: dict[str, Reader] = {"formula": Node.text, "variables": by_name(Node.numbers)}
        given = arguments(item, readers, "formula", "variables")
        with naming(f"line {item.line}"):
            found.append(Factor(given["formula"], **given["variables"]))
    return found
