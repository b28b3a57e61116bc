"""Brings the layouts of yield tables to one: a row for each bin, and a column for each process."""

from typing import Any, NamedTuple

from rooflow.builders.table.cells import is_empty
from rooflow.builders.table.headings import role, uncertainty, words
from rooflow.errors import ModelError


class Table(NamedTuple):
    """``lists_samples`` if the user put the processes' names in a column of samples, beside their yields."""

    headings: list[str]
    rows: list[list[Any]]
    lists_samples: bool = False

    def find(self, wanted: str) -> int | None:
        """The position of the one column with a role."""
        found = [i for i, name in enumerate(self.headings) if role(name) == wanted and not uncertainty(name)]
        if len(found) > 1:
            names = " and ".join(repr(self.headings[i]) for i in found[:2])
            raise ModelError(f"the columns {names} both give the {wanted}; remove or rename one")
        return found[0] if found else None


def by_bin(grid: list[list[Any]]) -> Table:
    """The table in a grid of cells, which may have titles above it and empty rows and columns."""
    grid = [row for row in grid if not all(map(is_empty, row))]
    while grid and sum(not is_empty(cell) for cell in grid[0]) < 2 and not _is_corner(grid):
        grid = grid[1:]
    for start, row in enumerate(grid[:20]):
        roles = [role(cell) for cell in row]
        if "sample" in roles and "value" in roles:
            return _from_long_form(_table(grid[start:]))
        if "observed" in roles and all(isinstance(cell, str) and not _is_numeric(cell) for cell in row):
            return _table(grid[start:])
    columns = [list(column) for column in zip(*grid, strict=True) if not all(map(is_empty, column))]
    if columns and "observed" in map(role, columns[0][1:]):
        return _from_columns(columns)
    found = ", ".join(repr(str(cell)[:30]) for cell in (grid or [[]])[0][:12])
    raise ModelError(
        f"no row or column is named 'observed' or 'data' (the table starts with {found or 'nothing'}); "
        "a table of yields needs one, or the columns 'region', 'sample' and 'yield'"
    )


def _is_corner(grid: list[list[Any]]) -> bool:
    """Whether the first row names one region beside an empty corner, and so is no title."""
    return len(grid[0]) == 2 and is_empty(grid[0][0])


def _is_numeric(cell: str) -> bool:
    return cell in ("-", "--") or words(cell).replace("pm", "").replace(" ", "").isdigit()


def _table(grid: list[list[Any]]) -> Table:
    columns = [column for column in zip(*grid, strict=True) if not all(map(is_empty, column))]
    headings, *rows = (list(row) for row in zip(*columns, strict=True))
    rows = [row for row in rows if row != headings]
    if not rows:
        raise ModelError("the table has headings but no rows; add one for each region or bin")
    return Table([str(heading) for heading in headings], rows)


def _from_columns(columns: list[list[Any]]) -> Table:
    """The layout of papers: a row for each process."""
    for column in columns[1:]:
        if is_empty(column[0]) or uncertainty(column[0]) or _is_numeric(str(column[0])):
            raise ModelError(
                f"the column {column[0]!r} does not name a region; with a row for each process, name the "
                "regions in the first row, and write uncertainties as 6.8 +- 0.3"
            )
    return _table([["region", *columns[0][1:]], *columns[1:]])


def _from_long_form(table: Table) -> Table:
    """A row for each bin and sample. A sample that a bin does not list has no yield there."""
    keys = [i for i in (table.find("region"), table.find("bin")) if i is not None]
    sample, value = table.find("sample"), table.find("value")
    assert sample is not None
    assert value is not None
    errors = [i for i, heading in enumerate(table.headings) if uncertainty(heading)]
    for i, heading in enumerate(table.headings):
        if i not in (*keys, sample, value, *errors) and role(heading) != "comment" and (i or heading):
            raise ModelError(
                f"the column {heading!r} has no meaning beside 'sample' and 'yield'; remove it, "
                "or name it 'region', 'bin', 'uncertainty' or 'comment'"
            )
    bins: dict[tuple[Any, ...], dict[str, list[Any]]] = {}
    names: dict[str, str] = {}
    key: tuple[Any, ...] = ("",) * len(keys)
    for row in table.rows:
        key = tuple(above if is_empty(row[i]) else row[i] for i, above in zip(keys, key, strict=True))
        name = names.setdefault(str(row[sample]).casefold(), str(row[sample]))
        if not name or name in bins.setdefault(key, {}):
            raise ModelError(
                f"the sample {name!r} is unnamed or listed twice in "
                f"{' '.join(map(str, key)) or 'the table'}; "
                "give each once, with a 'bin' column if a region has several"
            )
        bins[key][name] = [row[i] for i in (value, *errors)]
    own = [table.headings[i] for i in errors]
    own = [h if not (u := uncertainty(h)) or not u.owner else _without(h, u.owner) for h in own]
    headings = [table.headings[i] for i in keys] + [h for name in names.values() for h in (name, *own)]
    absent = {name: ["" if role(name) == "observed" else 0, *[""] * len(errors)] for name in names.values()}
    rows = [
        [*key, *(cell for cells in (absent | found).values() for cell in cells)]
        for key, found in bins.items()
    ]
    return Table(headings, rows, lists_samples=True)


def _without(heading: str, owner: str) -> str:
    if role(owner) != "value":
        raise ModelError(
            f"the column {heading!r} is not the uncertainty of the yield; give one symmetric error"
        )
    return words(heading).replace(owner, "", 1) + "%" * ("%" in heading)
