"""YAML as a tree of text with line numbers.

YAML's own typing takes ``1e-3`` for text, ``on`` for true and ``010`` for eight. Here a value stays text
until the reader, which knows what belongs there, asks for a number.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import yaml

from rooflow.errors import ModelError, unknown

MAX_CHARACTERS = 20_000_000
MAX_VALUES = 1_000_000
MAX_NESTING = 20


@dataclass(frozen=True, slots=True)
class Node:
    """Text, a list or a mapping. ``size`` counts its values, with aliases written out."""

    content: str | list[Node] | dict[str, Node]
    line: int
    size: int = 1

    def error(self, message: object) -> ModelError:
        """The error for a fault in this node."""
        return ModelError(f"line {self.line}: {message}")

    def _expected(self, wanted: str) -> ModelError:
        if isinstance(self.content, str):
            found = repr(self.content[:60]) if self.content else "nothing"
        else:
            found = "a list" if isinstance(self.content, list) else "'key: value' entries"
        return self.error(f"found {found}; write {wanted}")

    def text(self) -> str:
        """The node as text that is not empty."""
        if not isinstance(self.content, str) or not self.content:
            raise self._expected("text, in quotes if it holds punctuation")
        return self.content

    def number(self) -> float:
        """The node as a number, which may be infinite."""
        try:
            value = float(self.text().lower().replace(".inf", "inf"))
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise self._expected("a number, such as 1250.5 or 1e-3")
        return value

    def numbers(self) -> float | list[float]:
        """The node as a number or a list of numbers."""
        return [item.number() for item in self.content] if isinstance(self.content, list) else self.number()

    def flag(self) -> bool:
        """The node as true or false."""
        word = self.content.lower() if isinstance(self.content, str) else ""
        if word not in ("true", "false", "yes", "no"):
            raise self._expected("true or false")
        return word in ("true", "yes")

    def items(self) -> list[Node]:
        """The node as a list. Anything else is a list of one."""
        return self.content if isinstance(self.content, list) else [self]

    def entries(
        self, allowed: Collection[str] | None = None, required: Collection[str] = ()
    ) -> dict[str, Node]:
        """The node as a mapping."""
        if not isinstance(self.content, dict):
            raise self._expected("'key: value' entries" + (f" for {', '.join(allowed)}" if allowed else ""))
        for key, value in self.content.items():
            if allowed is not None and key not in allowed:
                raise value.error(_unknown_key(key, allowed))
        for key in required:
            if key not in self.content:
                raise self.error(f"the key {key!r} is missing; add it")
        return self.content


def _unknown_key(key: str, allowed: Collection[str]) -> str:
    """The message for a key that does not belong, with the one that was probably meant."""
    closest = get_close_matches(key[:200].lower(), allowed, n=1)
    return f"{unknown('key', key[:200], allowed)}" + (f". Did you mean {closest[0]!r}?" if closest else "")


def parse_yaml(text: str) -> Node:
    """Read one YAML document."""
    if len(text) > MAX_CHARACTERS:
        raise ModelError(f"longer than the limit of {MAX_CHARACTERS} characters; keep events in a CSV file")
    try:
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        documents = [
            _Builder(events).node(next(events), 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = " ".join(str(getattr(error, "problem", error)).split())
        raise ModelError(
            f"{f'line {mark.line + 1}: ' if mark else ''}not valid YAML ({problem}); indent with spaces, "
            "close brackets, and put text with punctuation in quotes"
        ) from None
    documents = [document for document in documents if document.content != ""]
    if len(documents) != 1:
        raise ModelError(f"holds {len(documents)} YAML documents; a model file has one")
    return documents[0]


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def node(self, event: Any, depth: int) -> Node:
        here, before = Node("", event.start_mark.line + 1), self._values
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and event.anchor not in self._anchors:
            raise here.error(
                f"the alias *{event.anchor[:60]} has no anchor before it; define it, or use quotes"
            )
        self._values += self._anchors[event.anchor].size if is_alias else 1
        if self._values > MAX_VALUES:
            raise here.error(
                f"more than the limit of {MAX_VALUES} values, with aliases written out; use fewer"
            )
        if is_alias:
            return self._anchors[event.anchor]
        if event.tag:
            raise here.error(f"the tag {event.tag[:60]!r} is not allowed; remove it, or use quotes")
        if depth > MAX_NESTING:
            raise here.error(f"nested more than {MAX_NESTING} deep; is this a model file?")
        content: str | list[Node] | dict[str, Node]
        if isinstance(event, yaml.ScalarEvent):
            content = event.value
            self._values += len(content) // 100  # long text is costly to repeat too
        else:
            content = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                content.append(self.node(inner, depth + 1))
            if isinstance(event, yaml.MappingStartEvent):
                content = _mapping(content[::2], content[1::2])
        node = Node(content, here.line, self._values - before)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node


def _mapping(keys: list[Node], values: list[Node]) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for key, value in zip(keys, values, strict=True):
        if key.text() in entries:
            raise key.error(f"the key {key.text()[:200]!r} appears twice; remove or rename one")
        entries[key.text()] = Node(value.content, key.line, value.size)
    merged = entries.pop("<<").items() if "<<" in entries else []
    return {key: value for base in reversed(merged) for key, value in base.entries().items()} | entries
