"""Values as C++ that means them exactly. All text reaches a macro through `text`."""

import math
import re
from collections.abc import Iterable

from rooflow._types import RootObject

_ESCAPES = {b'"': '\\"', b"\\": "\\\\", b"\n": "\\n", b"?": "\\?"}
_NEEDS_ESCAPE = re.compile(rb'["\\]|[^ -~]|(?<=\?)\?')  # two question marks may begin a trigraph


def text(value: object) -> str:
    r"""A string literal in printable ASCII.

    >>> print(text('a "b" ??/ µ'))
    "a \"b\" ?\?/ \302\265"
    """

    def escaped(found: re.Match[bytes]) -> bytes:
        return _ESCAPES.get(found[0], f"\\{found[0][0]:03o}").encode()

    return f'"{_NEEDS_ESCAPE.sub(escaped, str(value).encode()).decode()}"'


def number(value: float) -> str:
    """A double."""
    if math.isnan(value):
        return "NAN"
    return repr(float(value)).replace("inf", "INFINITY")


def numbers(values: Iterable[float]) -> str:
    """Doubles in braces."""
    return "{" + ", ".join(map(number, values)) + "}"


def binning(variable: RootObject, name: str = "") -> str:
    """One of a variable's binnings."""
    bins = variable.getBinning(name)
    if bins.isUniform():
        return f"RooUniformBinning({number(bins.lowBound())}, {number(bins.highBound())}, {bins.numBins()})"
    edges = [*map(bins.binLow, range(bins.numBins())), bins.highBound()]
    return f"RooBinning({bins.numBins()}, std::vector<double>{numbers(edges)}.data())"


def indented(lines: Iterable[str]) -> list[str]:
    return [f"   {line}" if line else "" for line in lines]


def block(lines: Iterable[str], opening: str = "") -> list[str]:
    """Statements in braces."""
    return [f"{opening} {{".lstrip(), *indented(lines), "}"]
