"""A table of yields, in a CSV file or a frame."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

from rooflow._files import read_text
from rooflow._types import FilePath
from rooflow.builders.table import table_model
from rooflow.errors import ModelError
from rooflow.formats.event_csv import read_events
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
        Their names. By default the one named ``signal``, and all others that are not totals.
    constraint
        As for `counting`. Uncertainties are independent between processes and between bins.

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
    cells = read_events(path)
    try:
        # Spreadsheets separate cells by semicolons where the decimal mark is a comma.
        return table_model(cells, points_may_group=";" in read_text(path), **options)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
