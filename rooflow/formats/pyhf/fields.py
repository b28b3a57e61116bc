"""Typed access to parsed JSON, with errors that say what is wrong."""

from collections.abc import Collection
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, unknown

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


def only_keys(owner: dict[str, Any], allowed: Collection[str]) -> None:
    """Refuse a key that would otherwise be ignored."""
    for key in owner:
        if key not in allowed:
            raise unknown("key", key, allowed)


def check_version(document: dict[str, Any]) -> None:
    if document.get("version", "1.0.0") != "1.0.0":
        raise ModelError(f"pyhf format version {document['version']!r} is not known; only '1.0.0' is")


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
