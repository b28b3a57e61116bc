"""The ranges and values of an analysis's variables, from its domains, its start and its data."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from rooflow._types import Array, RootObject
from rooflow._variables import set_bin_edges
from rooflow.errors import ModelError, unknown
from rooflow.formats._json_fields import Json, member
from rooflow.formats.hs3.document import Document, check_keys, edges_of, named_items, names, reads, scalar
from rooflow.workspace.edits.parameters import set_value
from rooflow.workspace.root_model import lift_default_range

DOMAIN, POINT = "default_domain", "default_values"  # the only ones that ROOT's reader heeds
_RANGE_KEYS = ("min", "max", "edges")
_ENDLESS = 1e30  # as older ROOT writes infinity


class Variables:
    """An analysis's own domains and start go before the file's defaults, and its data's axes before both.

    ``nominal`` holds the values that the parameters of templates have where the file gives none.
    """

    def __init__(self, document: Document, analysis: Json, nominal: Mapping[str, float]) -> None:
        self._document, self._nominal = document, nominal
        self._ranges: dict[str, Json] = {}
        self._values: dict[str, Json] = {}
        self._edges: dict[str, Array] = {}
        self.measured: list[str] = []
        self._mentioned = {*nominal, *(name for node in document.nodes.values() for name in reads(node))}
        self._expected: list[str] = []  # which a misspelling in the analysis's own items would leave idle
        for domain in self._chosen("domains", "domain", DOMAIN, names(analysis, "domain", "domains")):
            self._read_domain(domain)
        for point in self._chosen("parameter_points", "parameter point", POINT, names(analysis, "init")):
            self._read_point(point)

    def _chosen(self, section: str, kind: str, default: str, own: list[str]) -> list[Json]:
        items = self._document.items[section]
        if default not in items and not own:
            if len(items) > 1:
                raise ModelError(f"it has several {kind}s; name one in an analysis, or call it {default!r}")
            return list(items.values())
        return [self._document.item(section, kind, name) for name in [default] * (default in items) + own]

    def _read_domain(self, domain: Json) -> None:
        check_keys("domain", domain, ("axes",))
        if domain.get("type", "product_domain") != "product_domain":
            raise unknown("type of domain", domain["type"], ["product_domain"])
        for name, axis in named_items(domain, "axes").items():
            check_keys("axis", axis, ("min", "max", "nbins", "edges", "const"))
            if name in self._document.nodes:
                raise ModelError(f"{name!r} has a range but is no variable; remove it from the domain")
            self._ranges.setdefault(name, {}).update(_ends(axis))
            self._expected += [name] * (domain["name"] != DOMAIN)
            if axis.get("const"):
                self._values[name] = {"const": True}
            if domain["name"].endswith("global_observables"):
                self.measured.append(name)

    def _read_point(self, point: Json) -> None:
        check_keys("parameter point", point, ("parameters",))
        for name, entry in named_items(point, "parameters").items():
            check_keys("parameter", entry, ("value", "const", "nbins", "err", "relErr", *_RANGE_KEYS))
            if ends := _ends(entry):  # ROOT repeats a range here, and a domain goes before that
                self._ranges[name] = ends | self._ranges.get(name, {})
            entry = {key: value for key, value in entry.items() if key not in _RANGE_KEYS}
            self._expected += [name] * (point["name"] != POINT)
            earlier = self._values.get(name, {})
            is_constant = "value" not in earlier and earlier.get("const", False)  # by its domain
            is_constant = member(entry, "const", bool) if "const" in entry else is_constant
            self._values[name] = entry | {"value": scalar(entry, "value"), "const": is_constant}

    def observe(self, axes: Iterable[Json]) -> None:
        """Give the observables the ranges and bins of these axes, over which the pdfs are normalised."""
        stated: dict[str, Json] = {}
        for axis in axes:
            name, ends = axis["name"], _ends(axis)
            self._mentioned.add(name)
            if ends and stated.setdefault(name, ends) != ends:
                raise ModelError(f"{name!r} has axes with different ranges; give each its own variable")
            if "edges" in axis or "nbins" in axis:
                edges = edges_of(axis)
                first = self._edges.setdefault(name, edges)
                if first.size != edges.size or not np.allclose(first, edges, rtol=1e-9, atol=0):
                    raise ModelError(f"{name!r} has axes with different bins; make them agree")
            self._ranges.setdefault(name, {}).update(ends)
            lower, upper = self._bounds(name)
            value = self._values.pop(name, {}).get("value", math.nan)
            if lower <= value <= upper:
                self._values[name] = {"value": value, "const": False}

    def measure(self, name: str, value: float) -> None:
        """Make a variable the outcome of an auxiliary measurement."""
        self._values[name] = {"value": value, "const": True}
        self.measured.append(name)

    def duplicate(self, name: str) -> str:
        """Add a variable with the range of another, and give its name."""
        copy = self._document.fresh.new(name)
        self._ranges[copy] = dict(self._ranges.setdefault(name, {}))
        return copy

    def _bounds(self, name: str) -> tuple[float, float]:
        ends = self._ranges.get(name, {})
        return ends.get("min", -math.inf), ends.get("max", math.inf)

    def write(self) -> None:
        """Leave one domain and one point in the document, under the names that ROOT looks for."""
        for name in self._ranges:
            (lower, upper), entry = self._bounds(name), self._values.get(name, {})
            value = entry.get("value", lower)
            if lower > upper:
                raise ModelError(
                    f"the range [{lower:g}, {upper:g}] of {name!r} runs backwards; swap its ends"
                )
            if entry.get("const") and not lower <= value <= upper:
                self._ranges[name] = {}
            elif not lower <= value <= upper:
                raise ModelError(
                    f"{name!r} is {value:g}, outside its range [{lower:g}, {upper:g}]; change one"
                )
        # A range alone would give ROOT's implied variables, such as auxiliary counts, its middle as a value.
        needed = self._mentioned | self._values.keys()
        axes = [{"name": name} | ends for name, ends in self._ranges.items() if name in needed]
        # ROOT narrows the range of a bin's factor, so the values of templates' parameters wait for `apply`.
        entries = [
            {key: value for key, value in entry.items() if key != "value" or name not in self._nominal}
            | {"name": name}
            for name, entry in self._values.items()
        ]
        entries += [{"name": name} for name in self._free_steps() if name not in self._values]
        self._document.items["domains"] = {DOMAIN: {"name": DOMAIN, "type": "product_domain", "axes": axes}}
        self._document.items["parameter_points"] = {POINT: {"name": POINT, "parameters": entries}}

    def _free_steps(self) -> set[str]:
        """The parameters of shape factors, which ROOT does not make by itself."""
        steps = [item for item in self._document.items["functions"].values() if item["type"] == "step"]
        return {name for step in steps for name in names(step, "parameters") if name in self._nominal}

    def apply(self, workspace: RootObject) -> None:
        """Restore what ROOT's reader has overridden, and mark the ranges that are its own."""
        used = self._mentioned | {node.GetName() for node in workspace.allVars() if node.hasClients()}
        if (
            idle := [name for name in self._expected if name not in used]
        ) and not self._document.is_from_root:
            raise ModelError(f"in a domain or parameter point: {unknown('variable', idle[0], sorted(used))}")
        for name, edges in self._edges.items():
            if variable := workspace.var(name):
                set_bin_edges(variable, edges)
        free_steps = self._free_steps()
        for name, nominal in self._nominal.items():
            if not (variable := workspace.var(name)):
                continue
            lower, upper = self._bounds(name)
            value = self._values.get(name, {}).get("value", min(max(nominal, lower), upper))
            if self._ranges.get(name):
                variable.setRange(lower, upper)
            elif variable.hasMax():
                lift_default_range(variable, "ROOT")
            elif name in free_steps:
                variable.setMin(min(0.0, value))
            set_value(variable, value)
        for name, entry in self._values.items():
            if variable := workspace.var(name):
                variable.setConstant(entry["const"])


def _ends(axis: Json) -> Json:
    if "edges" in axis:
        edges = edges_of(axis)
        return {"min": float(edges[0]), "max": float(edges[-1])}
    ends = {key: scalar(axis, key) for key in ("min", "max") if axis.get(key) is not None}
    return {key: end for key, end in ends.items() if abs(end) < _ENDLESS}
