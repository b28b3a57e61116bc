"""Tables for a paper, in LaTeX that needs no package."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

_NUMBER = r"(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)"
_QUANTITY = re.compile(
    rf"(?P<sign>[<>] )?(?P<open>\()?(?P<value>[-+]?{_NUMBER})"
    rf"(?: \+- (?P<error>{_NUMBER})| (?P<down>-{_NUMBER}) (?P<up>\+{_NUMBER}))?"
    r"(?(open)\)(?P<power>e[-+]\d+))(?P<percent>%)?"
)
_SPECIAL = {each: f"\\{each}" for each in "#$%&_{}"} | {each: f"{{{each}}}" for each in "[*"}
_SPECIAL |= {each: f"${each}$" for each in "<>|"} | {"\\": r"\textbackslash{}", "±": r"$\pm$", "\n": " "}
_SPECIAL |= {"^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_GREEK += " upsilon phi chi psi omega"
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SPECIAL |= {
    unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): f"$\\{name}$"
    for case, names in (("SMALL", _GREEK), ("CAPITAL", _CAPITALS))
    for name in names.split()
}


def _math(number: str) -> str:
    return re.sub(r"e([-+]?\d+)", lambda e: rf"\times 10^{{{int(e[1])}}}", number).replace("inf", r"\infty")


def cell(text: str) -> str:
    r"""A number as mathematics, and anything else as the text that it is.

    >>> print(cell("(2.87 +- 0.12)e-07"), cell("12 -8 +9"), cell("t_bar & 5%"))
    $(2.87 \pm 0.12)\times 10^{-7}$ $12^{+9}_{-8}$ t\_bar \& 5\%
    """
    if shifts := re.fullmatch(rf"([-+]{_NUMBER}) ([-+]{_NUMBER})", text):
        return f"${{}}^{{{_math(shifts[2])}}}_{{{_math(shifts[1])}}}$"
    if (
        re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?", text)
        and len(text.partition("e")[0].replace(".", "").lstrip("-0")) > 4
    ):
        # A terminal shows six digits of a number that has no error.
        text = f"{float(text):#.3g}" if abs(float(text)) < 99.9 or "e" in text else f"{float(text):.1f}"
    if not (parts := _QUANTITY.fullmatch(text)):
        return "".join(_SPECIAL.get(character, character) for character in text)
    value = _math(parts["value"])
    if parts["error"]:
        value += rf" \pm {_math(parts['error'])}"
    elif parts["up"]:
        value = (
            f"{{{value}}}" if "^" in value else value
        ) + f"^{{{_math(parts['up'])}}}_{{{_math(parts['down'])}}}"
    if parts["power"]:
        value = f"({value}){_math(parts['power'])}"
    return f"${parts['sign'] or ''}{value}{r'\%' if parts['percent'] else ''}$"


def tabular(
    heading: str, blocks: Sequence[Sequence[Sequence[str]]], notes: Sequence[str], labels: Mapping[str, str]
) -> str:
    """Blocks of rows with rules between them. The heading and the notes are comments."""
    columns = max((len(row) for block in blocks for row in block), default=1)
    lines = [f"% {' '.join(text.split())}" for text in (heading, *(f"Note: {note}" for note in notes))]
    lines += [rf"\begin{{tabular}}{{l{'c' * (columns - 1)}}}", r"\hline"]
    for block in filter(None, blocks):
        lines += [" & ".join(labels.get(text) or cell(text) for text in row) + r" \\" for row in block]
        lines.append(r"\hline")
    return "\n".join([*lines, r"\end{tabular}", ""])


def with_header_apart(rows: Sequence[Sequence[str]]) -> list[Sequence[Sequence[str]]]:
    """As blocks. A first row without a number names the columns."""
    has_header = len(rows) > 1 and not any(map(_QUANTITY.fullmatch, rows[0]))
    return [rows[:1], rows[1:]] if has_header else [rows]
