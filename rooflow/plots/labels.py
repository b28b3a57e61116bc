"""Names and levels as the text of a figure."""

import re

import numpy as np

_GREEK = {"mu": "μ", "rho": "\N{GREEK SMALL LETTER RHO}", "tau": "τ", "theta": "θ", "lambda": "λ"}


def plain(text: object) -> str:
    r"""Escape a user's name, so that it is shown as typed.

    Two dollar signs would start mathtext, and a legend leaves out a label that starts with an underscore.

    Examples
    --------
    >>> plain("$t$ + jets")
    '\\$t\\$ + jets'
    """
    escaped = re.sub(r"[\x00-\x1f\x7f]", " ", str(text)).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def symbol(name: str) -> str:
    """A parameter's name for an axis, with the letter in place of a name such as ``mu``."""
    return _GREEK.get(name) or plain(name)


def shortened(name: str, length: int = 48) -> str:
    """A user's name for a label. A long one loses its middle, since its ends tell it from others."""
    return plain(name if len(name) <= length else f"{name[: (length - 1) // 2]}…{name[-(length // 2) :]}")


def percent(fraction: float) -> str:
    """A level such as 95% or 68.3%, with the digits that tell it from 100%."""
    return f"{100 * fraction:.{max(3, 1 - int(np.log10(max(1 - fraction, 1e-12))))}g}%"
