"""The yields and uncertainties in a table's columns, and the checks that keep totals from counting twice."""

import math
import re
from bisect import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.builders.table.cells import Number, NumberReader, is_empty
from rooflow.builders.table.headings import role, uncertainty, words
from rooflow.builders.table.layouts import Table
from rooflow.errors import ModelError

_CHOOSE = "remove what is not wanted, or choose the columns with backgrounds=[...]"
_NUMBERED = re.compile(r"(?:background|bkgd?|bg) ?\d+")


class Process(NamedTuple):
    """A column's numbers, each with the most by which rounding may have changed it.

    ``has_errors`` if the table states an uncertainty for it, be that zero.
    """

    values: Array
    errors: Array
    value_rounding: Array
    error_rounding: Array
    has_errors: bool


def error_columns(table: Table, yields: Sequence[int]) -> dict[int, list[int]]:
    """For each column of yields, the columns that hold its uncertainties."""
    owned: dict[int, list[int]] = {column: [] for column in yields}
    by_words: dict[str, list[int]] = {}
    for column in yields:
        by_words.setdefault(words(table.headings[column]), []).append(column)
    for i, heading in enumerate(table.headings):
        if i in owned or not (meaning := uncertainty(heading)):
            continue
        owners = by_words.get(meaning.owner, [])
        if not meaning.owner:
            owners = list(yields[: bisect(yields, i)][-1:])
        elif not owners and role(meaning.owner) in ("signal", "total", "observed"):
            owners = [c for c in yields if role(table.headings[c]) == role(meaning.owner)]
        if len(owners) != 1:
            raise ModelError(
                f"the column {heading!r} holds uncertainties, but of no one column of yields; "
                "name it as its yields with ' error' added, and give one symmetric size"
            )
        owned[owners[0]].append(i)
    for column, errors in owned.items():
        names = [table.headings[i] for i in errors]
        meanings = [meaning for name in names if (meaning := uncertainty(name))]
        if (len(errors) > 1 and not all(m.is_part for m in meanings)) or len(set(names)) < len(names):
            raise ModelError(
                f"{table.headings[column]!r} has the uncertainties {names}, which may overlap; keep the "
                "total, or the parts named 'stat' and 'syst'"
            )
    return owned


def read_process(
    table: Table, column: int, errors: Sequence[int], reader: NumberReader, places: Sequence[str]
) -> Process:
    """One column with its uncertainties, added in quadrature."""
    is_count = role(table.headings[column]) == "observed"
    errors = [] if is_count else [i for i in errors if not all(is_empty(row[i]) for row in table.rows)]
    found, has_errors = [], False
    for row, place in zip(table.rows, places, strict=True):
        at = column
        try:
            estimate, *parts = reader.read(row[column], is_count=is_count)
            if estimate.is_percentage:
                raise ModelError(f"{row[column]!r} is a percentage; give a number of events")
            sizes = [_absolute(part, estimate, None) for part in parts]
            for at in errors:
                sizes += _error(row[at], table.headings[at], estimate, reader, is_given=bool(parts))
        except ModelError as error:
            raise ModelError(f"{table.headings[at]!r} in {place}: {error}") from None
        has_errors |= bool(sizes)
        total = math.hypot(*(size.value for size in sizes))
        found.append((estimate.value, total, estimate.rounding, sum(size.rounding for size in sizes)))
    values, totals, value_rounding, error_rounding = np.array(found).T
    return Process(values, totals, value_rounding, error_rounding, has_errors)


def _error(
    cell: Any, heading: str, estimate: Number, reader: NumberReader, *, is_given: bool
) -> list[Number]:
    if is_empty(cell):
        if estimate.value and not is_given:
            raise ModelError("the cell is empty; write 0 if the yield has no uncertainty")
        return []
    if is_given:
        raise ModelError("the yield's own cell has an uncertainty too; give it once")
    size, *more = reader.read(cell.lstrip("± ") if isinstance(cell, str) else cell)
    if more:
        raise ModelError(f"{cell!r} is not one number; give one symmetric uncertainty")
    meaning = uncertainty(heading)
    return [_absolute(size, estimate, meaning.unit if meaning else None)]


def _absolute(size: Number, estimate: Number, unit: float | None) -> Number:
    if size.value < 0:
        raise ModelError("the uncertainty is negative; give its size")
    unit = 0.01 if size.is_percentage else unit
    scale = 1.0 if unit is None else unit * abs(estimate.value)
    return Number(size.value * scale, size.rounding * scale)


def is_sum(total: Process, parts: Sequence[Process]) -> bool:
    """Whether the yields add up, as far as their digits tell."""
    slack = total.value_rounding + sum(part.value_rounding for part in parts) + 1e-9 * abs(total.values)
    return bool((abs(total.values - sum(part.values for part in parts)) <= slack).all())


def found_backgrounds(
    backgrounds: dict[str, Process], signals: dict[str, Process], *, are_samples: bool
) -> dict[str, Process]:
    """The backgrounds among the columns. A total is checked against its parts, never added to them.

    Unless they ``are_samples`` by the table's own word, columns may hold any numbers, so each needs evidence.
    """
    totals = {name: process for name, process in backgrounds.items() if role(name) == "total"}
    parts = {name: process for name, process in backgrounds.items() if name not in totals}
    if not parts and totals:
        name = min(totals, key=lambda name: totals[name].values.sum())
        if words(name) in ("total", "sum", "s b") and signals:
            raise ModelError(f"{name!r} may include the signal; give the background, and name it so")
        parts = {name: totals.pop(name)}
    for name, total in totals.items():
        if is_sum(total, list(parts.values())):
            _check_total_error(name, total, parts)
        elif not is_sum(total, [*parts.values(), *signals.values()]):
            raise ModelError(f"{name!r} is named as a total, but is not the sum of {list(parts)}; {_CHOOSE}")
    # Only a column that is about half of them all can be the sum of the others.
    whole = np.sum([p.values for p in parts.values()], axis=0)
    slack = np.sum([p.value_rounding for p in parts.values()], axis=0) + 1e-8 * abs(whole)
    slack += np.sum([abs(p.values) + p.value_rounding for p in signals.values()], axis=0)
    for name, process in parts.items():
        if (abs(2 * process.values - whole) > slack).any():
            continue
        others = [other for key, other in parts.items() if key != name and other.values.any()]
        for candidates in (others, [*others, *signals.values()]):
            is_telling = (process.values > 20 * process.value_rounding).any() or len(process.values) > 2
            if len(candidates) > 1 and others and is_telling and is_sum(process, candidates):
                raise ModelError(f"{name!r} is the sum of other columns, which would count twice; {_CHOOSE}")
    if not (totals or are_samples):
        _require_evidence(parts)
    return parts


def _require_evidence(parts: dict[str, Process]) -> None:
    doubtful = [
        name
        for name, process in parts.items()
        if not (process.has_errors or role(name) == "total" or _NUMBERED.fullmatch(words(name)))
    ]
    if doubtful:
        raise ModelError(
            f"nothing shows that {' or '.join(map(repr, doubtful))} is a background: it has no uncertainty, "
            "and no total includes it; remove it, give it an uncertainty (which may be 0), or name all "
            "the backgrounds with backgrounds=[...] (--backgrounds in a command)"
        )


def _check_total_error(name: str, total: Process, parts: dict[str, Process]) -> None:
    quadrature = np.sqrt(sum(part.errors**2 for part in parts.values()))
    slack = total.error_rounding + sum(part.error_rounding for part in parts.values()) + 1e-9 * total.errors
    if total.errors.any() and (abs(total.errors - quadrature) > slack).any():
        raise ModelError(
            f"the uncertainty of {name!r} is not that of its parts in quadrature, so they are correlated "
            f"or incomplete; keep either the total or the parts, as with backgrounds=[{name!r}]"
        )
