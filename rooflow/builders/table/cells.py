"""The numbers in a table's cells, as people write them."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from rooflow.errors import ModelError

_PLUS_MINUS = re.compile(r"±|\+/?-|\\pm")
NOTHING = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
_SPACE_IN_DIGITS = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")


class Number(NamedTuple):
    """A value, the most by which rounding may have changed it, and whether it was given in per cent."""

    value: float
    rounding: float = 0.0
    is_percentage: bool = False


def is_empty(cell: Any) -> bool:
    return isinstance(cell, str) and not cell


def is_number(text: str) -> bool:
    """Whether the text is one number, with either decimal mark."""
    parts = _parts(text)
    return len(parts) == 1 and bool(_spellings(parts[0]))


def has_number(cell: Any) -> bool:
    """Whether the cell is a number or a percentage, with or without an uncertainty."""
    return is_number(_parts(str(cell))[0].rstrip("% "))


def _parts(cell: str) -> list[str]:
    plain = _SPACE_IN_DIGITS.sub("", cell.replace("\N{MINUS SIGN}", "-").replace("$", ""))
    return [part.strip() for part in _PLUS_MINUS.split(plain)]


def _spellings(text: str) -> dict[str, str]:
    """For each decimal mark with which the text is a number, that number as Python writes it."""
    found = {}
    for mark, other in (".,", ",."):
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+)"
        if re.fullmatch(rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d{{1,3}})?", text):
            found[mark] = text.replace(other, "").replace(mark, ".")
    return found


class NumberReader:
    """Reads cells with the decimal mark that the table's unambiguous numbers have.

    Where none tells, ``1,234`` is refused, and so is ``1.234`` if ``points_may_group``.
    """

    def __init__(self, cells: Iterable[Any], *, points_may_group: bool) -> None:
        texts = {part.rstrip("% ") for cell in cells if isinstance(cell, str) for part in _parts(cell)}
        self._marks = {next(iter(found)) for found in map(_spellings, texts) if len(found) == 1}
        self._points_may_group = points_may_group

    def read(self, cell: Any, *, is_count: bool = False) -> list[Number]:
        """The estimate in a cell, and the uncertainties that follow it."""
        if isinstance(cell, Real) and not isinstance(cell, bool) and math.isfinite(cell):
            digits = Decimal(repr(float(cell)).removesuffix(".0"))
            return [Number(float(cell), _rounding(digits))]
        if cell in NOTHING and not is_count:
            return [Number(0.0)]
        if is_empty(cell):
            raise ModelError("the cell is empty; write 0 if there are no events")
        return [self._number(part, str(cell)[:60], is_count) for part in _parts(str(cell))]

    def respelt(self, cells: list[str]) -> list[str]:
        """A column with its numbers as Python writes them. Other text stays as it is."""
        # One pass over the whole column settles the usual cases, which may have a million cells.
        text = "\0".join(cells)
        if self._marks == {","} and not re.search(r"[^\0\d,eE+-]", text):
            return text.replace(",", ".").split("\0") if cells else []
        is_plain = self._marks == {"."} or not (self._marks or self._points_may_group)
        if is_plain and not re.search(r"[^\0\d.eE+-]", text):
            return cells
        numbers = {c: self._spelling(_parts(c)[0], c, False) for c in dict.fromkeys(cells) if is_number(c)}
        return [numbers.get(cell, cell) for cell in cells]

    def _number(self, text: str, cell: str, is_count: bool) -> Number:
        digits = Decimal(self._spelling(text, cell, is_count))
        return Number(float(digits), _rounding(digits), text.endswith("%"))

    def _spelling(self, text: str, cell: str, is_count: bool) -> str:
        found = _spellings(text.removesuffix("%").strip())
        if not found:
            raise ModelError(f"{cell!r} is not a number; write one such as 6.8, or 6.8 +- 0.3")
        if len(set(found.values())) > 1:
            is_plain = "." in text and not (self._marks or self._points_may_group or is_count)
            if len(self._marks) != 1 and not is_plain:
                raise ModelError(
                    f"{text!r} may have a decimal mark or a thousands separator; "
                    f"write {re.sub('[.,]', '', text)} or {text}0"
                )
            found = {mark: found[mark] for mark in self._marks or "."}
        return next(iter(found.values()))


def _rounding(digits: Decimal) -> float:
    return 0.5 * 10.0 ** min(int(digits.as_tuple().exponent), 300)
