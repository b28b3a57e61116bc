"""A table of yields, in a CSV file or a frame."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from rooflow._types import FilePath
from rooflow.builders.counting import ConstraintName
from rooflow.builders.table import table_model
from rooflow.builders.table.assembly import MAX_CELLS
from rooflow.errors import naming
from rooflow.formats.tables.csv_table import read_sheet
from rooflow.model import Model

if TYPE_CHECKING:
    import pandas as pd


def from_table(
    table: pd.DataFrame | Mapping[str, Any] | FilePath,
    *,
    signal: str | Sequence[str] | None = None,
    backgrounds: str | Sequence[str] | None = None,
    constraint: ConstraintName = "poisson",
) -> Model:
    """A counting model with a channel for each region of a table. The POI is ``mu``.

    Parameters
    ----------
    table
        A DataFrame or the path of a CSV file: a row for each region or bin, a row for each process,
        or a row for each of both with the columns ``region``, ``sample`` and ``yield``.
    signal, backgrounds
        Their names. By default the signal is the one named ``signal``, and the others are backgrounds if
        they have an uncertainty, a total includes them, or a column ``sample`` lists them.
    constraint
        As for `counting`. Uncertainties are independent between processes and between bins.

    Returns
    -------
    Model
        Its ``notes`` name what ``backgrounds`` left out.

    Examples
    --------
    >>> model = from_table({"region": ["ee", "mm"], "data": [5, 7], "signal": [3, 4], "top": ["2 +- 0.5", 3]})
    >>> model.channels, [parameter.name for parameter in model.parameters]
    (('ee', 'mm'), ['mu', 'ee_top'])
    """
    build = partial(table_model, signal=signal, backgrounds=backgrounds, constraint=constraint)
    if not isinstance(table, str | PathLike):
        return build(table)
    sheet = read_sheet(table, MAX_CELLS)
    with naming(table):
        cells = sheet.cells[1:].set_axis(list(sheet.cells.iloc[0]), axis=1)
        return build(cells, points_may_group=sheet.points_may_group)
