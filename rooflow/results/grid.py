"""The results for many signals on one background."""

import csv
import io
from dataclasses import dataclass
from typing import Any

from rooflow._files import replacing
from rooflow._types import FilePath
from rooflow.results.base import Result, data_frame


def spreadsheet_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n"))
        else cell
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Grid(Result):
    """A row for each signal: ``name``, its ``coordinates``, the results, and ``error`` if it failed.

    The results are ``cls_observed``, ``cls_expected`` and its band (``cls_expected_minus_2`` to
    ``cls_expected_plus_2``) for the nominal signal, and on request the same for ``limit``.
    """

    points: tuple[dict[str, Any], ...]
    coordinates: tuple[str, ...]
    cl: float = 0.95

    @property
    def failures(self) -> int:
        return sum(point["error"] is not None for point in self.points)

    def title(self) -> str:
        return f"Grid of {len(self.points)} signals, {self.failures} failed"

    def rows(self) -> list[list[str]]:
        cells = [list(row) for row in super().rows()]
        shown = [i for i, column in enumerate(cells[0]) if "_minus_" not in column and "_plus_" not in column]
        rows = [["" if row[i] in ("nan", "None") else row[i] for i in shown] for row in cells]
        return rows if len(rows) <= 31 else [*rows[:16], ["..."], *rows[-15:]]

    def to_pandas(self) -> Any:
        return data_frame(list(self.points))

    def to_csv(self, path: FilePath | None = None) -> str:
        """The table as CSV text, which is also written to ``path`` if there is one."""
        text = io.StringIO()
        rows = [list(self.points[0]), *(list(point.values()) for point in self.points)]
        csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
        if path is not None:
            with replacing(path) as draft:
                draft.write_text(text.getvalue(), encoding="utf-8")
        return text.getvalue()
