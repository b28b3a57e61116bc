"""Events, or bins, in a CSV file."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rooflow._types import FilePath
from rooflow.builders.table.headings import words
from rooflow.converters.data import VARIANCE, WEIGHT
from rooflow.errors import ModelError, naming
from rooflow.formats.tables.csv_table import read_sheet, with_headings, with_numbers, without_total

if TYPE_CHECKING:
    import pandas as pd

_VARIABLE = re.compile(r"(\w+)\s*\[([^\[\]]*)\]")
_START_VALUE = re.compile(r"\s*[-+.\d][^,]*(?:,[^,]*,[^,]*)?")  # of a constant, or before a range
_SUMMARIES = (
    *("average", "avg", "mean", "median", "count", "min", "minimum", "max", "maximum"),
    *("std", "stdev", "std dev", "standard deviation", "rms", "variance", "subtotal"),
)


def read_events(path: FilePath, factory_strings: Sequence[str], named: Sequence[str]) -> pd.DataFrame:
    """The file's columns, as text: the model knows which hold numbers and which hold states.

    The headings are known by the variables of the factory strings, and by the columns that are ``named``.
    """
    declared = dict(_VARIABLE.findall(" ".join(factory_strings)))
    known = _columns([*named, *declared])
    # A column such as 'Mean' is not meant for the parameter 'mean', so only observables match in any case.
    observables = _columns([*named, *(n for n, text in declared.items() if not _START_VALUE.fullmatch(text))])
    sheet = read_sheet(path)
    with naming(path):
        frame = with_headings(sheet, lambda cell: _spelt(cell, observables) in known)
        headings = list(frame.columns)
        frame.columns = [
            h if (own := _spelt(h, observables)) in headings or h in known else own for h in headings
        ]
        read = [column for column in frame if column in known]
        if repeated := [column for column in read if read.count(column) > 1]:
            raise ModelError(f"it has several columns named {repeated[0]!r}; keep one")
        frame = frame.loc[:, ~frame.columns.duplicated()]
        _refuse_summaries(frame.drop(columns=read))
        return with_numbers(without_total(frame, read, points_may_group=False), read, points_may_group=False)


def _refuse_summaries(unread: pd.DataFrame) -> None:
    """Refuse a row that a spreadsheet's user put below the events. A word that recurs is a value."""
    for column in unread:
        cells = unread[column]
        for row, cell in cells[-len(_SUMMARIES) :].items():
            if words(cell) in _SUMMARIES and (cells == cell).sum() == 1:
                raise ModelError(f"row {row} is labelled {cell!r}, so it is no event; remove or rename it")


def _columns(variables: Sequence[str]) -> set[str]:
    """The columns that may be read for these variables."""
    return {WEIGHT, VARIANCE} | {name + end for name in variables for end in ("", "_low", "_high")}


def _spelt(heading: str, names: set[str]) -> str:
    """The one name that differs from the heading in letter case at most, or else the heading."""
    alike = [name for name in names if name.casefold() == heading.casefold()]
    return alike[0] if len(alike) == 1 else heading
