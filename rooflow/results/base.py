"""What all results share: their origin, and their forms as text, HTML, JSON and a frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from html import escape
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rooflow import _arguments as check
from rooflow.results.rounding import figure


class Band(NamedTuple):
    """The values of a limit or of CLs that are expected without signal, as a tuple of five rising numbers.

    A limit that was asked for at other ``quantiles`` has its values at those, under the same names.

    Attributes
    ----------
    minus_2, minus_1
        The lower edges of the two-sigma and one-sigma bands.
    median
        The median expected value.
    plus_1, plus_2
        The upper edges of the one-sigma and two-sigma bands.

    Examples
    --------
    >>> import rooflow as rf
    >>> band = rf.Asymptotic(rf.counting(observed=5, signal=7, backgrounds=(5, 2))).upper_limit().expected
    >>> round(band.median, 2), round(band.plus_1, 2)
    (0.94, 1.39)
    """

    minus_2: float
    minus_1: float
    median: float
    plus_1: float
    plus_2: float


SIGMAS = (-2, -1, 0, 1, 2)
NOT_IN_JSON = {"json": False}
"""The metadata of a field that `Result.to_dict` leaves out."""


def edge_names(quantiles: Sequence[float] | None = None) -> list[str]:
    """Where the edges of a band are: at whole sigmas, or at these quantiles."""
    if quantiles is None:
        return [f"{sigma:+d} sigma" for sigma in SIGMAS]
    return [f"{100 * quantile:g}%" for quantile in quantiles]


def band_columns(name: str, band: Sequence[Any]) -> dict[str, Any]:
    """Column names for a band: the plain name for the median, and a suffix for the others."""
    return {
        name if side == "median" else f"{name}_{side}": v for side, v in zip(Band._fields, band, strict=True)
    }


def data_frame(*content: Any, **options: Any) -> Any:
    """A pandas DataFrame. pandas is slow to import, so that waits until a frame is wanted."""
    import pandas as pd

    return pd.DataFrame(*content, **options)


def frame_of(records: Sequence[Any], kind: type, index: str) -> Any:
    """Dataclasses as the rows of a frame, indexed by their first field, with NaN for None."""
    first, *others = kind.__annotations__
    rows = [[float("nan") if v is None else v for v in asdict(record).values()] for record in records]
    return data_frame(rows, columns=[first, *others]).set_index(first).rename_axis(index)


def observed_figure(count: float | None) -> str:
    return "no data" if count is None else figure(count)


def p_figure(value: float | None, error: float | None, is_bound: bool) -> str:
    """A probability for reading, which may be only an upper bound."""
    return f"< {value:.3g}" if is_bound else figure(value, error)


def toy_rows(toys: int | None, failed: int | None) -> list[tuple[str, str]]:
    """The row that counts a result's toys, if it has any."""
    return [] if toys is None else [("toys", f"{toys} ({failed} failed)")]


@dataclass(frozen=True)
class Original:
    """The object that RooStats returned, if any. It points into a workspace, so a copy goes without."""

    root_object: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Original, ()


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """What all results share. A result is frozen, prints as a table, and converts to pandas, JSON and LaTeX.

    Attributes
    ----------
    method
        The statistical method, such as ``"asymptotic"`` or ``"toys"``.
    engine
        The engine that was used, ``"newton"`` or ``"roostats"``; ``"none"`` if the result needed no fit.
    source
        What produced the numbers, such as ``"newton"`` or the name of a RooStats calculator.
    notes
        What a reader of the numbers should know, such as that a parameter is at its bound.
    original
        Holds the object that RooStats returned, if any, for ``to_root``. A pickled result goes without it.

    Examples
    --------
    >>> import rooflow as rf
    >>> result = rf.Asymptotic(rf.on_off(on=57, off=447, tau=10)).significance()
    >>> result.method, result.engine, result.notes
    ('asymptotic', 'newton', ())
    """

    method: str
    engine: str
    source: str = ""
    notes: tuple[str, ...] = ()
    original: Original = field(default=Original(), compare=False, metadata=NOT_IN_JSON)

    _labels: ClassVar[dict[str, str]] = {}

    def __post_init__(self) -> None:
        if not self.source:  # as for a study, which no calculator makes
            object.__setattr__(self, "source", self.engine.replace("roostats", "RooMinimizer and newton"))

    def title(self) -> str:
        """The title that heads the printed table."""
        return type(self).__name__

    def rows(self) -> Sequence[Sequence[str]]:
        """The cells that are shown in a terminal or a notebook."""
        frame = self.to_pandas()
        cells = [
            [figure(v) if isinstance(v, float) else str(v) for v in row] for row in frame.to_numpy(object)
        ]
        return [[str(column) for column in frame.columns], *cells]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON can hold them: numbers that are not finite become None."""
        return {f.name: for_json(getattr(self, f.name)) for f in fields(self) if f.metadata.get("json", True)}

    def to_pandas(self) -> Any:
        """One row of the single numbers, so that the frames of many results can be concatenated."""
        row: dict[str, Any] = {}
        for item in sorted(fields(self), key=lambda f: f.name in ("method", "engine", "source")):
            value = getattr(self, item.name)
            if isinstance(value, Band):
                row |= band_columns(item.name, value)
            elif isinstance(value, str | int | float):
                row[item.name] = value
        return data_frame([row])

    def to_latex(self, labels: Mapping[str, str] | None = None) -> str:
        """A ``tabular`` for a paper, with numbers rounded to their errors. It needs no package.

        Parameters
        ----------
        labels
            LaTeX to write in the place of names, such as ``{"top": r"$t\\bar{t}$"}``. All else is escaped.

        Returns
        -------
        str
            The heading and the notes are comments above it.
        """
        from rooflow.results.latex import tabular

        if labels is not None and not isinstance(labels, Mapping):
            raise check.refused("labels", labels, "a mapping of names to LaTeX")
        texts = {name: check.text(f"the label of {name!r}", text) for name, text in (labels or {}).items()}
        return tabular(self._heading(), self._blocks(), self.notes, self._labels | texts)

    def _blocks(self) -> Sequence[Sequence[Sequence[str]]]:
        """The rows of `to_latex`, between its rules."""
        from rooflow.results.latex import with_header_apart

        return with_header_apart(self.rows())

    def _heading(self) -> str:
        source = "" if self.source == self.engine else f", by {self.source}"
        return f"{self.title()} ({self.method}, {self.engine} engine{source})"

    def __repr__(self) -> str:
        return table_text(self._heading(), self.rows(), self.notes)

    def _repr_html_(self) -> str:
        return table_html(self._heading(), self.rows(), self.notes)


def table_text(heading: str, rows: Sequence[Sequence[str]], notes: Sequence[str] = ()) -> str:
    columns = max(map(len, rows), default=0)
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(columns)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows]
    return "\n".join([heading, *lines, *(f"  Note: {note}" for note in notes)])


def table_html(heading: str, rows: Sequence[Sequence[str]], notes: Sequence[str] = ()) -> str:
    lines = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    body = f"<b>{escape(heading)}</b><table>{lines}</table>{notes_html(notes)}"
    # The class keeps MathJax from typesetting names that hold dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def notes_html(notes: Sequence[str]) -> str:
    return "".join(f"<p>Note: {escape(note)}</p>" for note in notes)


def for_json(value: Any) -> Any:
    """A value in the types that JSON has, with None for numbers that are not finite."""
    if isinstance(value, Result):
        return value.to_dict()
    if is_dataclass(value):
        return {f.name: for_json(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return for_json(value.tolist())
    if isinstance(value, Mapping):
        return {key: for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
