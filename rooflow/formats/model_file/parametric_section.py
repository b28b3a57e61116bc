"""The section of a model file that holds the arguments of `rooflow.parametric`."""

from pathlib import Path
from typing import Any

import numpy as np

from rooflow._root import quiet, root
from rooflow.builders.constraints import Constraint, Correlated
from rooflow.builders.formula import formula_string
from rooflow.builders.parametric import parametric
from rooflow.formats.model_file.named_files import Histograms, existing_file
from rooflow.formats.model_file.values import Reader, arguments, by_name, estimate_of, interval, names
from rooflow.formats.model_file.yaml_tree import Node
from rooflow.formats.tables.event_csv import read_events
from rooflow.model import Model


def _intervals(node: Node) -> list[tuple[float, float]]:
    are_several = any(isinstance(item.content, list) for item in node.items())
    return [interval(item) for item in node.items()] if are_several else [interval(node)]


def read_parametric(node: Node, folder: Path, compile_macros: bool) -> Model:
    def file(item: Node) -> Path:
        return existing_file(item, folder)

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
        return by_name(names)(item) if isinstance(item.content, dict) else item.numbers()

    def shape(item: Node) -> Any:
        if isinstance(item.content, dict) and "edges" in item.content:
            return _listed_histogram(item)
        if isinstance(item.content, dict) and "histogram" in item.content:
            with Histograms(folder) as histograms:
                return histograms.read(item)
        return data(item)

    readers: dict[str, Reader] = {
        "factory": lambda items: [_factory_string(item) for item in items.items()],
        "data": data,
        "observables": names,
        "poi": names,
        "global_observables": names,
        "constraints": lambda items: [_constraint(item) for item in items.items()],
        "shapes": by_name(shape),
        "weights": lambda item: item.text() if isinstance(item.content, str) else item.numbers(),
        "fit_range": lambda item: (by_name(_intervals) if isinstance(item.content, dict) else _intervals)(
            item
        ),
        "conditional": names,
        "macros": macros,
        "blind_window": by_name(interval),
        "hidden": by_name(Node.text),
    }
    options = arguments(node, readers, "factory")
    declaring = [*options["factory"], *options.get("shapes", ())]
    named = [*options.get("observables", ()), *options.get("conditional", ())]
    if isinstance(options.get("data"), Path):
        weights = [options["weights"]] if isinstance(options.get("weights"), str) else []
        options["data"] = read_events(options["data"], declaring, [*named, *weights])
    for key, source in options.get("shapes", {}).items():
        if isinstance(source, Path):
            options["shapes"][key] = read_events(source, declaring, named)
    window, phrases = options.pop("blind_window", None), options.pop("hidden", {})
    model = parametric(*options.pop("factory"), **options)
    for name, phrase in phrases.items():
        model = model.hidden(name, key=phrase)
    return model if window is None else model.blinded(window=window)


def _listed_histogram(node: Node) -> Any:
    given = arguments(node, dict.fromkeys(["edges", "contents"], Node.numbers), "edges", "contents")
    edges, contents = (np.array(given[key], ndmin=1) for key in ("edges", "contents"))
    if not (contents.size == edges.size - 1 > 0 and np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise node.error(f"there are {contents.size} contents; give one edge more, finite and rising")
    with quiet():
        histogram = root().TH1D()
        histogram.SetBins(contents.size, edges)
        histogram.SetContent(np.pad(contents, 1))
    return histogram


def _constraint(node: Node) -> Constraint:
    if isinstance(node.content, str):
        return node.text()
    values = node.entries().get("values")
    if not (values and isinstance(values.content, dict) and "estimate" not in values.content):
        return {name: _measurement(each) for name, each in node.entries().items()}
    readers: dict[str, Reader] = {"values": by_name(Node.number), "covariance": Node.items}
    given = arguments(node, readers, "values", "covariance")
    rows, size = (
        [[cell.number() for cell in row.items()] for row in given["covariance"]],
        len(given["values"]),
    )
    if {len(rows), *map(len, rows)} != {size} or not np.isfinite(rows).all():
        raise node.error(
            f"there are {size} values; give a covariance of {size} rows of {size} finite numbers"
        )
    return Correlated(given["values"], np.array(rows))


def _measurement(node: Node) -> tuple[float, float]:
    estimate = estimate_of(node)
    if not isinstance(estimate, tuple):
        raise node.error("a constraint needs an uncertainty; write it as 1.0 +- 0.1")
    return estimate


def _factory_string(node: Node) -> str:
    if not isinstance(node.content, dict):
        return node.text()
    readers: dict[str, Reader] = {
        "formula": Node.text,
        "name": Node.text,
        "variables": by_name(Node.numbers),
    }
    given = arguments(node, readers, "formula")
    return formula_string(given["formula"], given.get("name", "model"), given.get("variables", {}))
