"""The one reader of CSV files, for yields, events and signals, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rooflow._files import read_text
from rooflow._types import FilePath
from rooflow.builders.table.cells import NumberReader, is_empty, is_number
from rooflow.errors import ModelError, naming

if TYPE_CHECKING:
    import pandas as pd

_SEPARATORS = "\t;,"  # in a tie the comma loses, since it may be a decimal mark
_DECLARATION = re.compile(r'"?sep=(.)"?[\t;,]*\n', re.IGNORECASE)  # Excel's first line
_TOTALS = ("total", "totals", "sum", "grand total")
_CASES = (str.lower, str.upper, str.title, str.capitalize)
# The layout and the decimal mark are judged from so many rows, so that a long file costs no more.
_ROWS_JUDGED = 1000
_NO_SEPARATOR = "\x1f"


class Sheet(NamedTuple):
    """A file's cells as text, without its empty rows and columns. The rows are labelled by their lines."""

    cells: pd.DataFrame
    separator: str

    @property
    def points_may_group(self) -> bool:
        """Whether 1.234 may be over a thousand: semicolons separate cells where commas are decimal marks."""
        return self.separator == ";"


def read_sheet(path: FilePath, most_cells: int | None = None) -> Sheet:
    """The cells of a file, which commas, semicolons or tabs separate. Far too many are refused unread."""
    import pandas as pd

    text = read_text(path)
    if "\0" in text:  # pandas would end the cell there
        raise ModelError(f"{path}: holds zero bytes, so it is not UTF-8 text; save it as CSV in UTF-8")
    if declared := _DECLARATION.match(text):
        text = "\n" + text[declared.end() :]
    lines = list(islice(_lines(text), _ROWS_JUDGED))
    if not lines:
        raise ModelError(f"{path}: is empty, so it is not a table; its first line must name the columns")
    try:
        separator = declared[1] if declared else _separator(lines)
        # Titles and headings do not count towards the limit, so the exact check is the caller's.
        if most_cells and _has_more_cells(text, separator, 2 * most_cells):
            raise ModelError(f"{path}: has more cells than the limit of {most_cells}; merge or prune some")
        # With numbers for names, pandas fills up short rows such as titles, and refuses longer ones.
        cells = pd.read_csv(
            BytesIO(text.encode()),
            sep=separator,
            names=range(max(_widths(lines, separator))),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except ModelError:
        raise
    except (ValueError, csv.Error) as error:
        raise ModelError(
            f"{path}: not a table ({str(error).strip().rpartition('error: ')[2]}); give each row the same "
            "number of cells, and put quotes around a cell that holds the separator"
        ) from None
    stripped = {column: list(map(str.strip, cells[column].tolist())) for column in cells}
    cells = pd.DataFrame(stripped, index=range(1, len(cells) + 1), dtype=object)
    filled = cells.to_numpy() != ""
    if not filled.any():
        raise ModelError(f"{path}: all its cells are empty; its first line must name the columns")
    return Sheet(cells.loc[filled.any(axis=1), filled.any(axis=0)], separator)


def _lines(text: str) -> Iterator[str]:
    """Those that are not blank. A StringIO would first copy the text, at four bytes for each character."""
    return filter(str.strip, (match[0] for match in re.finditer(r".+\n?", text)))


def _has_more_cells(text: str, separator: str, count: int) -> bool:
    if len(text) <= count:
        return False
    filled = filter(str.strip, chain.from_iterable(csv.reader(_lines(text), delimiter=separator)))
    return any(islice(filled, count, None))


def _widths(lines: list[str], separator: str) -> list[int]:
    return [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]


def _separator(lines: list[str]) -> str:
    """The one that cuts the most lines into equally many cells."""
    first = next((i for i, line in enumerate(lines) if is_number(line.strip())), 0)
    others = sum(not is_number(line.strip()) for line in lines[first:])
    if first and 2 * others < len(lines) - first and not set(lines[first - 1]) & set(_SEPARATORS):
        return _NO_SEPARATOR  # numbers below a lone heading: any commas are decimal marks

    def agreement(separator: str) -> int:
        return max(Counter(width for width in _widths(lines, separator) if width > 1).values(), default=0)

    return max(_SEPARATORS, key=agreement)


def with_headings(sheet: Sheet, is_heading: Callable[[str], bool]) -> pd.DataFrame:
    """The rows below the first one that has a known heading and no number, numbered from 1."""
    cells = sheet.cells
    rows = cells[:_ROWS_JUDGED].to_numpy().tolist()
    known = (i for i, row in enumerate(rows) if any(map(is_heading, row)) and not any(map(is_number, row)))
    start = next(known, 0)
    headings = rows[start]
    for line, row in zip(cells.index, rows[:start], strict=False):
        if sum(map(is_number, row)) >= max(sum(map(is_heading, headings)), 1) and is_number(row[0]):
            raise ModelError(f"line {line} holds numbers, but lies above the headings; move or remove it")
    body = cells[start + 1 :]
    body = body[(body.to_numpy() != np.array(headings, object)).any(axis=1)]  # joined files repeat them
    kept = []
    for position, heading in enumerate(headings):
        filled = body.index[body.iloc[:, position] != ""] if not heading else []
        if len(filled) and position:  # the first may be the index that pandas writes
            raise ModelError(
                f"line {filled[0]} has a cell without a heading; name its column or, if commas are "
                "decimal marks, separate the cells by semicolons"
            )
        kept.append(bool(heading or len(filled)))
    return body.set_axis(headings, axis=1).loc[:, kept].set_axis(range(1, len(body) + 1))


def _reader(frame: pd.DataFrame, points_may_group: bool) -> NumberReader:
    return NumberReader(frame[:_ROWS_JUDGED].to_numpy().flat, points_may_group=points_may_group)


def with_numbers(frame: pd.DataFrame, columns: Sequence[str], *, points_may_group: bool) -> pd.DataFrame:
    """The frame with the numbers in these columns of text as Python writes them."""
    reader, frame = _reader(frame, points_may_group), frame.copy()
    for column in columns:
        cells = frame[column].tolist()
        if set(map(type, cells)) == {str}:
            with naming(f"column {column!r}"):
                frame[column] = np.array(reader.respelt(cells), object)
    return frame


def without_total(frame: pd.DataFrame, summed: Sequence[str], *, points_may_group: bool) -> pd.DataFrame:
    """The frame without the one row that is labelled as a total. That must be the sum in these columns."""
    spellings = [spell(word) + end for word in _TOTALS for spell in _CASES for end in ("", ":")]
    labelled = frame.isin(spellings).any(axis=1).to_numpy() | frame.index.isin(spellings)
    if labelled.sum() != 1 or len(frame) == 1:
        return frame
    reader, rest = _reader(frame, points_may_group), frame[~labelled]
    for column in summed:
        (cell,) = frame[column][labelled]
        if is_empty(cell) or cell in spellings:
            continue
        try:
            total, *parts = (reader.read(each)[0] for each in [cell, *rest[column]])
        except ModelError:
            continue  # whoever reads the column reports that cell
        slack = total.rounding + sum(part.rounding for part in parts) + 1e-9 * abs(total.value)
        if abs(total.value - sum(part.value for part in parts)) > slack:
            raise ModelError(
                f"a row is named as a total, but its {column!r} is not the sum of the other rows; "
                "remove or rename it"
            )
    return rest
