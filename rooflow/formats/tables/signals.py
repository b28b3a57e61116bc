"""Signal points for a grid, from arrays and tables."""

import re
from collections.abc import Collection, Sequence, Set
from os import PathLike
from typing import Any

import numpy as np

from rooflow.builders.signal_yields import SignalPoint
from rooflow.builders.table.cells import NOTHING
from rooflow.builders.table.headings import uncertainty, words
from rooflow.errors import ModelError, naming
from rooflow.formats.tables.csv_table import read_sheet, with_headings, with_numbers, without_total
from rooflow.spec.histograms import Binned, LabelOrder, series_labels

_BIN_COLUMN = re.compile(r"bin ?(\d+)")
# These words mark uncertainties in a table of yields, but here a cross section or a mass splitting.
_COORDINATE_WORDS = re.compile(r"\b(?:sigma|delta|pm)\b")


def yield_points(signals: Any) -> list[SignalPoint]:
    """From rows of yields, a mapping of names to yields, or a table with columns bin_0, bin_1, ..."""
    if isinstance(signals, str | PathLike):
        sheet = read_sheet(signals)
        with naming(signals):
            frame = with_headings(sheet, lambda heading: _bin_number(heading) is not None)
            return _table_points(frame, points_may_group=sheet.points_may_group)
    if hasattr(signals, "columns"):
        return _table_points(signals, points_may_group=False)
    if hasattr(signals, "items"):  # a mapping or a Series
        return [SignalPoint(str(name), {}, yields) for name, yields in signals.items()]
    if not np.iterable(signals) or isinstance(signals, Set | bytes):
        raise ModelError(f"the signals are {str(signals)[:60]}; give rows of yields, a mapping or a table")
    return [SignalPoint(str(row), {}, yields) for row, yields in enumerate(signals)]


def check_label_order(points: Sequence[SignalPoint], channels: Collection[str]) -> None:
    """Refuse Series of bins whose labels are in different orders. Those of channels go by label."""
    order = LabelOrder()
    for point in points:
        labels = series_labels(point.source)
        if labels and not any(label in channels for label in labels):
            order.check(f"the signal {point.name!r}", Binned(np.zeros(len(labels)), index_labels=labels))


def _bin_number(heading: Any) -> int | None:
    found = _BIN_COLUMN.fullmatch(words(heading))
    return int(found[1]) if found else None


def _table_points(frame: Any, *, points_may_group: bool) -> list[SignalPoint]:
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        raise ModelError("the table of signals has two columns of one name; rename one")
    bins = sorted((number, column) for column in frame if (number := _bin_number(column)) is not None)
    numbers, yields = [number for number, _ in bins], [column for _, column in bins]
    if not bins or numbers != list(range(numbers[0], numbers[0] + len(bins))):
        raise ModelError("the table of signals needs one column for each bin, named bin_0, bin_1, ...")
    # A column without a heading is the index that pandas writes.
    labels = [column for column in frame if words(column) == "name"][:1] + [c for c in frame if not c]
    others = [column for column in frame if column not in (*labels, *yields)]
    for column in others:
        text = words(column)
        if _BIN_COLUMN.search(text) or (uncertainty(column) and not _COORDINATE_WORDS.search(text)):
            raise ModelError(
                f"the column {column!r} is neither a bin's yield nor a coordinate; remove or rename it, "
                "and give the signal's uncertainties in the model"
            )
    frame = frame.set_axis([str(name) for name in (frame[labels[0]] if labels else frame.index)])
    frame = without_total(frame, yields, points_may_group=points_may_group)
    frame = with_numbers(frame[[*yields, *others]], [*yields, *others], points_may_group=points_may_group)
    columns = {column: _numbers_if_all(frame[column].tolist()) for column in others}
    coordinates = [{name: cells[i] for name, cells in columns.items()} for i in range(len(frame))]
    rows = [list(map(_yield, row)) for row in frame[yields].to_numpy(object)]
    return [SignalPoint(*point) for point in zip(frame.index, coordinates, rows, strict=True)]


def _yield(cell: Any) -> Any:
    """Text that is no number stays, so that its point fails and the others go on."""
    return 0.0 if isinstance(cell, str) and cell in NOTHING else _numbers_if_all([cell])[0]


def _numbers_if_all(cells: list[Any]) -> list[Any]:
    """A coordinate is a number where all its cells are numbers, but for the empty ones."""
    try:
        return [float(cell or "nan") if isinstance(cell, str) else cell for cell in cells]
    except ValueError:
        return cells
