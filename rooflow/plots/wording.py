"""The labels, units and colours that a user gives to the names of a model."""

from collections.abc import Collection, Mapping
from typing import Any

from matplotlib.cbook import is_math_text
from matplotlib.colors import is_color_like
from matplotlib.mathtext import MathTextParser

from rooflow import _arguments as check
from rooflow.errors import ModelError
from rooflow.plots.labels import plain


def _by_name(what: str, given: object, known: Collection[str]) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise check.refused(what, given, f"a mapping of names to {what}")
    return {check.choice(f"name in {what}", name, known): value for name, value in given.items()}


def texts(what: str, given: object, known: Collection[str]) -> dict[str, str]:
    """Text for some of the ``known`` names, in which TeX stands between dollar signs."""
    found = {}
    for name, value in _by_name(what, given, known).items():
        text = check.text(f"{name!r} in {what}", value)
        try:
            for line in filter(is_math_text, text.splitlines()):
                MathTextParser("path").parse(line)
        except ValueError:
            raise ModelError(
                f"{name!r} in {what} is {text!r}, whose TeX matplotlib cannot set; correct it, and write "
                "backslashes in a raw string"
            ) from None
        found[name] = plain("_") + text[1:] if text.startswith("_") else text
    return found


def colours_by_name(given: object, known: Collection[str]) -> dict[str, Any]:
    """Colours for some of the ``known`` names."""
    found = _by_name("colours", given, known)
    for name, colour in found.items():
        if not is_color_like(colour):
            raise check.refused(f"{name!r} in colours", colour, "a matplotlib colour, such as '#3f90da'")
    return found
