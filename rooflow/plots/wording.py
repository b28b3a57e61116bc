"""Checks of the labels, units and colours that a user gives to the names of a model."""

from collections.abc import Collection, Mapping
from typing import Any

from matplotlib.cbook import is_math_text
from matplotlib.colors import is_color_like
from matplotlib.mathtext import MathTextParser

from rooflow import _arguments as check
from rooflow._threads import PROCESS_LOCK
from rooflow.errors import ModelError


def _by_name(what: str, given: object, known: Collection[str] | None) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise check.refused(what, given, f"a mapping of names to {what}")
    if known is None:
        return {check.name(f"a key of {what}", name): value for name, value in given.items()}
    return {check.choice(f"name in {what}", name, known): value for name, value in given.items()}


def can_be_set(text: str) -> bool:
    """Whether matplotlib understands the TeX between the dollar signs."""
    try:
        with PROCESS_LOCK:  # all parsers share their state
            for line in filter(is_math_text, text.splitlines()):
                MathTextParser("path").parse(line)
    except ValueError, RecursionError:
        return False
    return True


def for_legend(text: str) -> str:
    """Text that a legend keeps, which it would not if that started with an underscore."""
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def tex(what: str, given: object) -> str:
    """Text in which TeX stands between dollar signs."""
    text = check.text(what, given)
    if not can_be_set(text):
        raise ModelError(
            f"{what} is {text!r}, whose TeX matplotlib cannot set; correct it, and write "
            "backslashes in a raw string"
        )
    return for_legend(text)


def texts(what: str, given: object, known: Collection[str] | None = None) -> dict[str, str]:
    """`tex` by name, for any names or for some of the ``known`` ones."""
    return {name: tex(f"{name!r} in {what}", text) for name, text in _by_name(what, given, known).items()}


def colours_by_name(given: object, known: Collection[str] | None = None) -> dict[str, Any]:
    """Colours for any names, or for some of the ``known`` ones."""
    found = _by_name("colours", given, known)
    for name, colour in found.items():
        if not is_color_like(colour):
            raise check.refused(f"{name!r} in colours", colour, "a matplotlib colour, such as '#3f90da'")
    return found
