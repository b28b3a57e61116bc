"""Events, or bins, in a CSV file whose first line names the columns."""

from io import StringIO
from typing import TYPE_CHECKING

from rooflow._files import read_text
from rooflow._types import FilePath
from rooflow.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd


def read_events(path: FilePath) -> "pd.DataFrame":
    """The file's columns, as text: the model knows which hold numbers and which hold states."""
    import pandas as pd

    text = read_text(path).strip("\n")
    if "\0" in text:  # pandas would end the cell there
        raise ModelError(f"{path}: holds zero bytes, so it is not UTF-8 text; save it as CSV in UTF-8")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    try:
        # Without a header, pandas refuses a row with too many cells, and renames no repeated column.
        cells = pd.read_csv(
            StringIO(text),
            sep=separator,
            header=None,
            dtype=str,
            keep_default_na=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        raise ModelError(
            f"{path}: not a table ({str(error).strip().rpartition('error: ')[2]}); the first line must name "
            "the columns, and numbers must have a decimal point and no thousands separator"
        ) from None
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells = cells[(cells != "").any(axis=1)]
    if cells.empty:
        raise ModelError(f"{path}: is empty; its first line must name the columns")
    return cells[1:].set_axis(list(cells.iloc[0]), axis=1)
