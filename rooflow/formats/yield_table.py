"""A table of yields, in a CSV file or a frame."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

from rooflow._types import FilePath
from rooflow.builders.table import table_model
from rooflow.errors import ModelError
from rooflow.formats.csv_table import read_sheet
from rooflow.model import Model


def from_table(
    table: Any,
    *,
    signal: str | Sequence[str] | None = None,
    backgrounds: str | Sequence[str] | None = None,
    constraint: Literal["poisson", "normal", "lognormal"] = "poisson",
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
    options: dict[str, Any] = {"signal": signal, "backgrounds": backgrounds, "constraint": constraint}
    if isinstance(table, str | PathLike):
        return read_yield_table(table, **options)
    return table_model(table, **options)


def read_yield_table(path: FilePath, **options: Any) -> Model:
    """The model in a CSV file, with the options of `from_table`."""
    sheet = read_sheet(path)
    try:
        cells = sheet.cells[1:].set_axis(list(sheet.cells.iloc[0]), axis=1)
        return table_model(cells, points_may_group=sheet.points_may_group, **options)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
