"""Names and levels as the text of a figure."""

import re

import numpy as np

from rooflow._matching import family
from rooflow.plots.style import current_style
from rooflow.plots.wording import can_be_set, for_legend

_GREEK = {"mu": "μ", "rho": "\N{GREEK SMALL LETTER RHO}", "tau": "τ", "theta": "θ", "lambda": "λ"}
_TITLE_AND_UNIT = re.compile(r"(.*)\[([^\[\]]+)\]\s*", re.DOTALL)
_ROOT_MARKUP = re.compile(r"#[A-Za-z]|[_^]\{")


def plain(text: object) -> str:
    r"""Escape a user's name, so that it is shown as typed.

    Two dollar signs would start mathtext, and a legend leaves out a label that starts with an underscore.

    Examples
    --------
    >>> plain("$t$ + jets")
    '\\$t\\$ + jets'
    """
    return for_legend(re.sub(r"[\x00-\x1f\x7f]", " ", str(text)).replace("$", r"\$"))


def _given(name: str) -> str | None:
    """The style's label for a name. That of a per-bin parameter keeps its bin."""
    labels, stem = current_style().labels, family(name)
    if name in labels:
        return labels[name]
    return labels[stem] + name[len(stem) :] if stem in labels else None


def labelled(name: object) -> str:
    """The style's label for a name, or the name as typed."""
    given = _given(str(name))
    return plain(name) if given is None else given


def symbol(name: str) -> str:
    """A parameter's label, or else its name, with the letter in place of a name such as ``mu``."""
    return _GREEK[name] if name in _GREEK and _given(name) is None else labelled(name)


def shortened(name: str, length: int = 48) -> str:
    """A name's label, or else the name. A long one loses its middle, since its ends tell it from others."""
    if len(name) <= length or _given(name) is not None:
        return labelled(name)
    return plain(f"{name[: (length - 1) // 2]}…{name[-(length // 2) :]}")


def with_unit(text: str, unit: str) -> str:
    """The title of an axis."""
    return f"{text} [{unit}]".lstrip() if unit else text


def axis_label(name: str) -> str:
    """A parameter's or a coordinate's `symbol`, with the style's unit."""
    return with_unit(symbol(name), current_style().units.get(name, ""))


def quantity_and_unit(title: str, observable: str | None = None) -> tuple[str, str]:
    """The two parts of a histogram's axis title, for each of which the style may have another text.

    Examples
    --------
    >>> quantity_and_unit("p_{T} of the jet [GeV]")
    ('$\\\\mathrm{p_{T}}$ of the jet', 'GeV')
    """
    parts = _TITLE_AND_UNIT.fullmatch(title)
    quantity, unit = (parts[1].strip(), parts[2]) if parts else (title, "")
    style, keys = current_style(), (title, quantity, observable or "")
    return (
        next((style.labels[k] for k in keys if k in style.labels), _typeset(quantity) or plain(keys[-1])),
        next((style.units[k] for k in keys if k in style.units), _typeset(unit)),
    )


def _typeset(title: str) -> str:
    """A title with its TeX or ROOT's markup, or as typed if that cannot be set."""
    words = title.split()
    if "$" not in title:
        words = [rf"$\mathrm{{{w.replace('#', '\\')}}}$" if _ROOT_MARKUP.search(w) else w for w in words]
    text = " ".join(words)
    return text if text.isprintable() and can_be_set(text) else plain(title)


def percent(fraction: float) -> str:
    """A level such as 95% or 68.3%, with the digits that tell it from 100%."""
    return f"{100 * fraction:.{max(3, 1 - int(np.log10(max(1 - fraction, 1e-12))))}g}%"
