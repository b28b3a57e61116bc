"""Typed access to parsed JSON, with errors that say what is wrong, and its writing."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, naming, unknown

type Json = dict[str, Any]

_KINDS: dict[Any, str] = {list: "a list", dict: "an object", str: "text", bool: "true or false"}


def member(owner: Any, key: str, kind: type) -> Any:
    """The member of a JSON object, which must be there and of the given kind."""
    if not isinstance(owner, dict):
        raise ModelError(f"expected an object with {key!r} but found {str(owner)[:40]!r}; correct the file")
    if key not in owner:
        raise ModelError(f"{key!r} is missing; add it")
    if not isinstance(owner[key], kind):
        raise ModelError(f"{key!r} is {str(owner[key])[:40]!r}; it must be {_KINDS[kind]}")
    return owner[key]


def by_name(kind: str, items: list[Any], allowed: Collection[str] | None = None) -> dict[str, Json]:
    """The objects of a list by their names. With ``allowed``, they may have no other keys."""
    named: dict[str, Json] = {}
    for item in items:
        with naming(f"{kind} {len(named)}"):
            name = member(item, "name", str)
        if allowed is not None:
            with naming(f"{kind} {name!r}"):
                only_keys(item, allowed)
        if name in named:
            raise ModelError(f"the {kind} {name!r} is listed twice; rename or remove one")
        named[name] = item
    return named


def only_keys(owner: dict[str, Any], allowed: Collection[str]) -> None:
    """Refuse a key that would otherwise be ignored."""
    for key in owner:
        if key not in allowed:
            raise unknown("key", key, allowed)


def numbers(owner: Any, key: str, size: int | None = None) -> Array:
    """A member that is a list of numbers."""
    return as_numbers(member(owner, key, list), repr(key), size)


def as_numbers(values: list[Any], what: str, size: int | None = None) -> Array:
    if not set(map(type, values)) <= {int, float}:
        wrong = next(value for value in values if type(value) not in (int, float))
        raise ModelError(f"{what} holds {str(wrong)[:40]!r}; it must hold plain numbers")
    if size is not None and len(values) != size:
        raise ModelError(f"{what} has {len(values)} entries where {size} are needed; make the lengths agree")
    try:
        return np.array(values, float)
    except OverflowError:
        raise ModelError(f"{what} holds a number too large to use; correct it") from None


def as_json(value: Any) -> Any:
    """A copy in JSON's own types. Arrays become lists."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        if isinstance(item, Mapping):
            return dict(item)
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return json.loads(json.dumps(value, default=plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise ModelError(
            f"it is not what a JSON file could hold ({error}); use lists, numbers and text"
        ) from None


def write_json(document: Json, path: Path) -> None:
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
