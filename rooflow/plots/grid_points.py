"""The points of a grid that a figure shows, and what a user says about each."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.plots.labels import plain, symbol
from rooflow.plots.style import current_style
from rooflow.results import Band, Grid
from rooflow.results.base import band_columns

type ByPoint = float | Mapping[Any, float] | Callable[..., float]


def expected_band(frame: Any, name: str) -> Array:
    """The five expected curves, from -2 to +2 sigma."""
    return frame[list(band_columns(name, Band._fields))].to_numpy(float).T


def grid_points(
    grid: Grid, wanted: list[str | None], where: Mapping[str, Any] | None
) -> tuple[Any, list[str]]:
    """The points at the coordinates in ``where``, and the names of the axes, which must tell them apart."""
    frame, where = grid.to_pandas(), {} if where is None else where
    if not isinstance(where, Mapping):
        raise check.refused("where", where, "a mapping of coordinates to values")
    for name in (*wanted, *where):
        if name is not None:
            check.choice("coordinate", name, grid.coordinates)
    for name, value in where.items():
        if not (frame[name] == value).any():
            raise unknown(f"value of {name!r}", value, map(str, frame[name].unique()))
        frame = frame[frame[name] == value]
    spare = [name for name in grid.coordinates if name not in (*wanted, *where) and frame[name].nunique() > 1]
    if wanted.count(None) > len(spare):
        raise ModelError(
            f"this figure needs {len(wanted)} coordinates that vary, and the grid has "
            f"{list(grid.coordinates)}; give the signals coordinates"
        )
    names = [name or spare.pop(0) for name in wanted]
    if names and frame.duplicated(names).any():
        raise ModelError(
            f"several signals have the same {' and '.join(map(repr, names))}; choose among them with "
            f"where={{{spare[0] if spare else 'name'!r}: value}}"
        )
    for name in names:
        check.numbers(f"the coordinate {name!r}", frame[name].tolist())
    if frame["error"].notna().all():
        raise ModelError("all of these signals failed, so there is nothing to draw; see the column 'error'")
    return frame.sort_values(names), names


def nominal_strengths(grid: Grid, frame: Any, *, required: bool) -> Array:
    """What these points' limits are divided by, to be multiples of their signals. NaN where none is."""
    found = np.array(grid.strengths or [1.0] * len(grid.points))[frame.index]
    if required and np.isnan(found).any():
        raise ModelError(
            f"the signal {frame['name'].iloc[np.isnan(found).argmax()]!r} is not in proportion to its POI, "
            "so a limit on that is none on a cross section; give the signal a plain factor as its POI"
        )
    return found


def title_of_slice(ax: Axes, where: Mapping[str, Any] | None) -> None:
    """Say at which values the other coordinates are held."""
    if where:
        units = current_style().units
        held = [
            f"{symbol(name)} = {plain(value).removesuffix('.0')} {units.get(name, '')}".strip()
            for name, value in where.items()
        ]
        ax.set_title(", ".join(held), loc="left")


def at_points(what: str, given: Any, frame: Any, names: Sequence[str]) -> Array:
    """A number for each point: one for all, from a function of the coordinates, or by name or coordinates."""
    found, given = [], given.to_dict() if hasattr(given, "iloc") else given
    columns = list(frame.columns)
    everywhere = frame[columns[1 : columns.index("cls_observed")]].itertuples(index=False, name=None)
    for (name, *place), whole in zip(
        frame[["name", *names]].itertuples(index=False), everywhere, strict=True
    ):
        value = _called(what, given, place or [name], whole) if callable(given) else given
        if isinstance(given, Mapping):
            keys = [
                key for key in (name, whole, place[0] if len(place) == 1 else tuple(place)) if key in given
            ]
            if not keys:
                raise ModelError(f"{what} has no entry for the signal {name!r} at {place}; add one")
            value = given[keys[0]]
        found.append(check.real_number(f"{what} of {name!r}", value))
    return np.array(found)


def _called(what: str, function: Callable[..., float], shown: Sequence[Any], whole: Sequence[Any]) -> float:
    """With the coordinates that the figure shows, or with all if it takes those."""
    for arguments in (shown, whole):
        with suppress(TypeError):
            return function(*arguments)
    raise check.refused(what, function, f"a function that takes the coordinates, as in {tuple(shown)}")


def relative_uncertainties(theory: Any, frame: Any, names: Sequence[str]) -> Array:
    """`at_points`, for the uncertainty of the cross section."""
    found = at_points("theory", theory, frame, names)
    if (wrong := found[(found < 0) | (found >= 1)]).size:
        raise check.refused("theory", wrong[0].item(), "a relative uncertainty, such as 0.15 for 15%")
    return found
