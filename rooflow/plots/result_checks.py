"""Checks of the results that a figure is given."""

from collections.abc import Mapping
from typing import Any

from rooflow import _arguments as check
from rooflow.errors import ModelError
from rooflow.plots.labels import labelled


def require(given: Any, *kinds: type) -> None:
    """Refuse what is not of one of the classes."""
    if not isinstance(given, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ModelError(
            f"this figure draws a {wanted}, not a {type(given).__name__}; pass the result itself"
        )


def named[T](given: T | Mapping[str, T], kind: type[T]) -> dict[str | None, T]:
    """One result, or several under their names in the legend."""
    results: dict[str | None, Any] = (
        {labelled(name): one for name, one in given.items()} if isinstance(given, Mapping) else {None: given}
    )
    for one in results.values() or [given]:
        require(one, kind)
    return results


def check_top(top: int | None) -> int | None:
    return None if top is None else check.whole_number("top", top, 1)
