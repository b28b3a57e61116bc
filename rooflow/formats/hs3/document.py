"""Access to a parsed HS3 file, and the checks that ROOT's reader lacks."""

import re
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.formats._json_fields import Json, as_numbers, by_name, member, numbers, only_keys
from rooflow.formats._root_readers import check_name
from rooflow.spec.validation import MAX_BINS
from rooflow.workspace.names import Names

MAX_NESTING = 30
WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*", re.ASCII)

_LISTS = ("distributions", "functions", "data", "domains", "parameter_points", "likelihoods", "analyses")
_PROSE = ("description", "title", "label", "labels")


class Document:
    """A file's items by section and name. Change an item by replacing it: the caller's JSON is shared."""

    def __init__(self, source: Json) -> None:
        self.metadata: Json = member(source, "metadata", dict)
        only_keys(source, (*_LISTS, "metadata", "misc"))
        self.items = {key: named_items(source, key) for key in _LISTS}
        self.internal = dict(optional(optional(source, "misc"), "ROOT_internal"))
        self.internal["attributes"] = dict(optional(self.internal, "attributes"))
        words = {word for _, text in texts(self.items) for word in (text, *WORD.findall(text))}
        self.fresh = Names(words)

    @property
    def nodes(self) -> dict[str, Json]:
        return self.items["distributions"] | self.items["functions"]

    @property
    def is_from_root(self) -> bool:
        return any(text == "ROOT" for _, text in texts(self.metadata.get("packages")))

    def item(self, section: str, kind: str, name: str) -> Json:
        if name not in self.items[section]:
            raise unknown(kind, name, self.items[section])
        return self.items[section][name]

    def add(self, section: str, wanted: str, item: Json) -> str:
        """Add an item under a name that is still free, and give that name."""
        name = self.fresh.new(wanted)
        self.items[section][name] = item | {"name": name}
        return name

    def combined(self) -> dict[str, Json]:
        """ROOT's notes on simultaneous pdfs."""
        found = optional(self.internal, "combined_distributions")
        return {name: member(found, name, dict) for name in found}

    def for_root(self) -> Json:
        """The JSON for ROOT to import, once nothing in it can crash ROOT or be taken for code."""
        sections = {key: list(self.items[key].values()) for key in _LISTS[:-2] if self.items[key]}
        for key, text in texts([sections, self.combined()]):
            if key not in ("expression", *_PROSE):
                check_name(text, f"the {key}")
        self._check_references()
        return sections | {"metadata": self.metadata, "misc": {"ROOT_internal": self.internal}}

    def _check_references(self) -> None:
        nodes = self.nodes
        try:
            TopologicalSorter({name: reads(node) & nodes.keys() for name, node in nodes.items()}).prepare()
        except CycleError as error:
            raise ModelError(f"{error.args[1][0]!r} is defined through itself; break the circle") from None
        for name, entry in self.combined().items():
            parts = names(entry, "distributions")
            if not len(parts) == len(member(entry, "labels", list)) == len(member(entry, "indices", list)):
                raise ModelError(
                    f"the combined distribution {name!r} needs a label and an index for each part"
                )
            for part in parts:
                self.item("distributions", "distribution", part)


def optional(owner: Json, key: str) -> Json:
    """A member that is an object, or an empty one in its place."""
    return member(owner, key, dict) if owner.get(key) is not None else {}


def named_items(owner: Json, key: str) -> dict[str, Json]:
    """The objects of a list, which may be absent, by their names."""
    return by_name(f"entry of {key!r}", member(owner, key, list) if owner.get(key) is not None else [])


def names(item: Json, *keys: str) -> list[str]:
    """The names under some keys, each of which may hold one name or a list."""
    found: list[str] = []
    for key in keys:
        value = item.get(key)
        listed = [value] if isinstance(value, str) else [] if value is None else member(item, key, list)
        if not all(isinstance(name, str) for name in listed):
            raise ModelError(f"{key!r} is {str(listed)[:80]}; give a list of names")
        found += listed
    return found


def check_keys(kind: str, item: Json, allowed: Collection[str]) -> None:
    """Refuse a key that would be ignored. Any item may have a name, a type and prose."""
    for key in item:
        if key not in ("name", "type", *allowed, *_PROSE):
            raise ModelError(f"{kind} {item.get('name')!r}: {unknown('key', key, allowed)}")


def texts(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Every text in a document, with the key that it stands under."""
    if depth > MAX_NESTING:
        raise ModelError(f"it is nested more than {MAX_NESTING} deep; is it the right file?")
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield "key", name
            yield from texts(inner, name, depth + 1)
    elif isinstance(value, list):
        for inner in value:
            if not isinstance(inner, int | float):
                yield from texts(inner, key, depth + 1)


def reads(node: Json, without: Collection[str] = ()) -> set[str]:
    """The names that a distribution or function refers to, under keys other than ``without``."""
    found = [
        (key, text) for key, text in texts(node) if key not in ("key", "name", "type", *_PROSE, *without)
    ]
    return {word for key, text in found for word in (WORD.findall(text) if key == "expression" else [text])}


def scalar(item: Json, key: str) -> float:
    """A member that is a number."""
    return float(as_numbers([item.get(key)], f"{key!r} of {item.get('name')!r}")[0])


def edges_of(axis: Json) -> Array:
    """The edges of a binned axis."""
    if "edges" in axis:
        edges = numbers(axis, "edges")
    else:
        bins = scalar(axis, "nbins")
        count = int(bins) + 1 if 0 < bins <= MAX_BINS and bins.is_integer() else 0
        edges = np.linspace(scalar(axis, "min"), scalar(axis, "max"), count)
    if edges.size < 2 or not (np.diff(edges) > 0).all():
        raise ModelError(
            f"axis {axis['name']!r} needs from 1 to {MAX_BINS} bins with rising edges; correct it"
        )
    return edges
