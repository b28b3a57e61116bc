"""The results for many signals."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rooflow._files import replacing
from rooflow._types import FilePath
from rooflow.errors import ModelError, unknown
from rooflow.results.base import NOT_IN_JSON, Result, data_frame


def spreadsheet_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n"))
        else cell
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Grid(Result):
    """CLs and limits for many signals, as `rooflow.grid` returns them.

    Attributes
    ----------
    points
        A row for each signal, with its ``name``, its coordinates, its ``notes``, and an ``error`` if it
        failed. The results for the nominal signal are ``cls_observed``, ``cls_expected`` and the band from
        ``cls_expected_minus_2`` to ``cls_expected_plus_2``. If limits were asked for, they have the same
        columns with ``limit`` for ``cls``.
    coordinates
        The names of the columns that place a signal, such as masses.
    cl
        The confidence level of the limits, and of contours that are drawn from the grid.
    strengths
        For each point of a grid with limits, the POI's value for the nominal signal; NaN if the signal is not
        in proportion to the POI.
    builders
        For each point, the function that makes its model for `model`.
    unpatched
        For a grid of patches, the function that makes the model to which they apply.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.grid(rf.counting(observed=5, signal=1, backgrounds=(5, 2)), {"low": [3], "high": [7]})
    >>> [point["name"] for point in result.points if point["cls_observed"] < 0.05]
    ['high']
    """

    points: tuple[dict[str, Any], ...]
    coordinates: tuple[str, ...]
    cl: float = 0.95
    strengths: tuple[float, ...] = field(default=(), metadata=NOT_IN_JSON)
    """For each point, the POI's value for the nominal signal; NaN if the two are not in proportion."""
    builders: tuple[Callable[[], Any], ...] = field(default=(), metadata=NOT_IN_JSON)
    """For each point, what makes its model."""
    unpatched: Callable[[], Any] | None = field(default=None, metadata=NOT_IN_JSON)
    """For a grid of patches, what makes the model that they apply to."""

    def model(self, point: str | float | tuple[Any, ...]) -> Any:
        """The model that was tested at a point. A file is read again.

        Parameters
        ----------
        point
            Its name, or its coordinates.

        Returns
        -------
        Model
            The background with that signal.
        """
        if not self.builders:
            raise ModelError("this grid was not made by rooflow.grid, so it has no models")
        columns = ("name",) if isinstance(point, str) else self.coordinates
        wanted = point if isinstance(point, tuple) else (point,)
        found = [i for i, row in enumerate(self.points) if tuple(row[c] for c in columns) == wanted]
        if not found:
            raise unknown("point", point, [row["name"] for row in self.points])
        if len(found) > 1:
            raise ModelError(f"{len(found)} points are {point!r}; give each its own name")
        return self.builders[found[0]]()

    @property
    def failures(self) -> int:
        """The number of points that failed. Each has its reason in the column ``error``."""
        return sum(point["error"] is not None for point in self.points)

    def title(self) -> str:
        return f"Grid of {len(self.points)} signals, {self.failures} failed"

    def rows(self) -> list[list[str]]:
        cells = [list(row) for row in super().rows()]
        shown = [i for i, column in enumerate(cells[0]) if "_minus_" not in column and "_plus_" not in column]
        rows = [["" if row[i] in ("nan", "None") else row[i] for i in shown] for row in cells]
        return rows if len(rows) <= 31 else [*rows[:16], ["..."], *rows[-15:]]

    def to_pandas(self) -> Any:
        """A row for each signal, with the columns of ``points``."""
        return data_frame(list(self.points))

    def to_csv(self, path: FilePath | None = None) -> str:
        """Give the table as CSV text.

        Parameters
        ----------
        path
            A file to which the text is written as well.

        Returns
        -------
        str
            A header and a line for each signal. A name that a spreadsheet would run as a formula gets a
            leading apostrophe.
        """
        text = io.StringIO()
        rows = [list(self.points[0]), *(list(point.values()) for point in self.points)]
        csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_text, row) for row in rows)
        if path is not None:
            with replacing(path) as draft:
                draft.write_text(text.getvalue(), encoding="utf-8")
        return text.getvalue()
