"""What a grid of signals excludes in a plane, as a figure and as points."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.errors import ModelError
from rooflow.plots.canvas import axes, headroom, legend_share, styled
from rooflow.plots.grid_points import (
    ByPoint,
    expected_band,
    grid_points,
    nominal_strengths,
    relative_uncertainties,
    title_of_slice,
)
from rooflow.plots.labels import axis_label, labelled, percent
from rooflow.plots.marks import RED, YELLOW
from rooflow.plots.plane import Plane
from rooflow.plots.result_checks import require
from rooflow.results import Grid
from rooflow.results.base import band_columns, data_frame
from rooflow.stats import z_from_p

type Theory = ByPoint | tuple[Grid, Grid]
type Forbidden = Callable[[float, float], bool]

_MAX_Z = 8.0  # beyond it, one far point would drag the contour to its neighbour
_THEORY = ("theory_down", "theory_up")
_SHADE = "0.88"
_SHADE_POINTS = 500  # along each axis


class _Exclusion(NamedTuple):
    """``leading`` is the observed curve, or the expected one if the grid is blind."""

    points: Any
    names: list[str]
    cl: float
    leading: str
    is_excluded: Any
    curves: dict[str, list[Array]]


def contours(
    grid: Grid,
    x: str | None = None,
    y: str | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    cl: float | None = None,
    theory: Theory | None = None,
    forbidden: Forbidden | None = None,
) -> Any:
    """The points of the contours that `exclusion` draws, and of those at two sigma.

    Parameters
    ----------
    grid, x, y, where, cl, theory, forbidden
        The grid, its two coordinates and the options of the contours, as for `exclusion`.

    Returns
    -------
    pandas.DataFrame
        The columns are ``curve``, ``piece`` and the two coordinates. The curves are ``observed``,
        ``expected``, ``expected_minus_2`` to ``expected_plus_2``, ``theory_down`` and ``theory_up``; one that
        excludes nothing has no rows. Each piece ends where it starts, and has what is excluded on its left.

    Examples
    --------
    >>> import rooflow as rf
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": [0, 1, 0, 1], "y": [0, 0, 1, 1], "bin_0": [12, 4, 8, 2]})
    >>> tested = rf.grid(rf.counting(5, signal=1, backgrounds=(5, 2)), table, workers=1)
    >>> list(rf.plots.contours(tested, "x", "y").columns)
    ['curve', 'piece', 'x', 'y']
    """
    found = _exclusion(grid, x, y, where, cl, theory, forbidden)
    rows = [
        (curve, piece, *point)
        for curve, rings in found.curves.items()
        for piece, ring in enumerate(rings)
        for point in ring.tolist()
    ]
    return data_frame(rows, columns=["curve", "piece", *found.names])


@styled()
def exclusion(
    grid: Grid,
    x: str | None = None,
    y: str | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    cl: float | None = None,
    theory: Theory | None = None,
    forbidden: Forbidden | None = None,
    points: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The observed and expected contours of CLs = 1 - ``cl`` in a plane, with the 1 sigma band.

    CLs falls by powers of ten between neighbours, so it is its significance that is interpolated, with
    cubics through the tested points. Each of those stays on its own side of every contour. A contour closes
    along the edge of the grid or of the forbidden region. Failed points are crossed and left out.

    Parameters
    ----------
    grid
        What `rooflow.grid` returned.
    x, y
        The coordinates; by default the first two that vary.
    where
        The values of the other coordinates.
    cl
        The confidence level; by default the grid's own.
    theory
        For dotted contours around the observed one, or the expected one if the grid is blind: two grids
        with the cross sections one sigma down and up. If the grid has limits, the relative uncertainty will
        do: one number, a function of ``x`` and ``y``, or a mapping by their pairs or by the signal's name.
    forbidden
        A function of ``x`` and ``y`` that is true where no signal can be, as ``lambda x, y: y > x - 125``.
        That region is shaded, and no contour enters it.
    points
        Whether to mark the tested points, with the excluded ones filled.
    ax
        The axes to draw into.

    Returns
    -------
    Axes
        The axes that were drawn into.

    Examples
    --------
    >>> import rooflow as rf
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": [0, 1, 0, 1], "y": [0, 0, 1, 1], "bin_0": [12, 4, 8, 2]})
    >>> tested = rf.grid(rf.counting(5, signal=1, backgrounds=(5, 2)), table, workers=1)
    >>> rf.plots.exclusion(tested, "x", "y").get_legend().get_title().get_text()
    'Exclusion at 95% CL'
    """
    check.flag("points", points)
    found = _exclusion(grid, x, y, where, cl, theory, forbidden)
    ax, curves = axes(ax), found.curves
    colour = RED if found.leading == "observed" else "black"
    if "observed" in curves:
        _outline(ax, curves["observed"], "Observed", color=RED, linestyle="-", linewidth=2)
    if theory is not None:
        rings = [ring for name in _THEORY for ring in curves[name]]
        label = rf"{found.leading.capitalize()} $\pm1\sigma$ theory"
        _outline(ax, rings, label, color=colour, linestyle=":", linewidth=1.2)
    _outline(ax, curves["expected"], "Expected", color="black", linestyle="--", linewidth=1.5)
    # What is excluded at +1 sigma is excluded at -1 sigma too, so it is cut out of that region.
    band = _path([*curves["expected_minus_1"], *(ring[::-1] for ring in curves["expected_plus_1"])])
    ax.add_collection(PathCollection([band], fc=YELLOW, lw=0, zorder=0.5, gid="Band"), autolim=False)
    ax.fill([], [], color=YELLOW, label=r"Expected $\pm1\sigma$")

    places, failed = found.points[found.names].to_numpy(float), found.points["error"].notna().to_numpy()
    kinds = ((found.is_excluded, "dimgrey", "Excluded"), (~found.is_excluded, "white", "Not excluded"))
    for chosen, face, label in kinds:
        if points and chosen.any():
            ax.plot(
                *places[~failed][chosen].T, "o", c="dimgrey", ms=3, mfc=face, mew=0.7, zorder=1.5, label=label
            )
    if failed.any():
        ax.plot(*places[failed].T, "x", color=RED, label="Failed")
    if forbidden is not None:
        ax.fill([], [], facecolor=_SHADE, edgecolor="0.5", linewidth=0.6, label=labelled("Forbidden"))
    ax.update_datalim(places)
    ax.use_sticky_edges = False
    ax.margins(0.03)
    ax.set(xlabel=axis_label(found.names[0]), ylabel=axis_label(found.names[1]))
    title_of_slice(ax, where)
    ax.legend(
        loc="upper left",
        ncols=2,
        title=f"Exclusion at {percent(found.cl)} CL",
        alignment="left",
        borderaxespad=0.9,
        fontsize=9,
    )
    headroom(ax, legend_share(ax))
    if forbidden is not None:
        _shade(ax, forbidden, places.min(axis=0))
    return ax


def _path(rings: Sequence[Array]) -> Path:
    return Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))


def _outline(ax: Axes, rings: Sequence[Array], label: str, **look: Any) -> None:
    if rings:
        outline = PathCollection([_path(rings)], gid=label, zorder=2, **look)
        outline.set_facecolor("none")
        ax.add_collection(outline, autolim=False)
    ax.plot([], [], label=label, **look)


def _shade(ax: Axes, forbidden: Forbidden, lowest: Array) -> None:
    """Below the grid's lowest coordinates nothing is asked, since the margin may hold negative masses."""
    limits = ax.get_xlim(), ax.get_ylim()
    x, y = np.meshgrid(*(np.linspace(*ends, _SHADE_POINTS) for ends in limits))
    inside = _asked(forbidden, np.maximum(np.column_stack([x.ravel(), y.ravel()]), lowest)).reshape(x.shape)
    ax.contourf(x, y, inside, levels=[0.5, 2], colors=[_SHADE], zorder=0.2, antialiased=True).set_gid(
        "Forbidden"
    )
    ax.set(xlim=limits[0], ylim=limits[1])


def _asked(forbidden: Forbidden, places: Array) -> Any:
    """Point by point, so that the function may use ``and`` and ``or``."""
    with np.errstate(all="ignore"):
        answers = np.array([forbidden(x, y) for x, y in zip(*places.T, strict=True)])
    if answers.dtype != bool or answers.ndim != 1:
        raise ModelError("forbidden must answer True or False; give a condition, as lambda x, y: y > x - 125")
    return answers


def _excess(cls: Any, cl: float) -> Array:
    """By how much the significance of CLs is beyond the level, so positive where it excludes."""
    level = float(z_from_p(1 - cl))
    cap = max(_MAX_Z, abs(level) + 1)
    return np.clip(z_from_p(np.clip(np.asarray(cls, float), 1e-300, 1 - 1e-16)), -cap, cap) - level


def _exclusion(
    grid: Grid,
    x: str | None,
    y: str | None,
    where: Mapping[str, Any] | None,
    cl: float | None,
    theory: Theory | None,
    forbidden: Forbidden | None,
) -> _Exclusion:
    require(grid, Grid)
    cl = grid.cl if cl is None else check.fraction("cl", cl)
    if forbidden is not None and not callable(forbidden):
        raise check.refused(
            "forbidden", forbidden, "a function of the coordinates, as lambda x, y: y > x - 125"
        )
    points, names = grid_points(grid, [x, y], where)
    frame = points[points["error"].isna()]
    plane = Plane(frame[names].to_numpy(float), forbidden and partial(_asked, forbidden))
    leading = "observed" if frame["cls_observed"].notna().all() else "expected"
    excess = _excess(frame[f"cls_{leading}"], cl)
    band = np.array([plane.surface(_excess(cls, cl)) for cls in expected_band(frame, "cls_expected")])
    # Between the points, cubics could cross.
    band[2::-1], band[2:] = np.maximum.accumulate(band[2::-1]), np.minimum.accumulate(band[2:])
    surfaces = {"observed": plane.surface(excess)} if leading == "observed" else {}
    surfaces |= band_columns("expected", list(band))
    curves = {name: plane.rings(surface) for name, surface in surfaces.items()}
    if isinstance(theory, Sequence | Grid):
        if isinstance(theory, Grid) or len(theory) != 2 or not all(isinstance(one, Grid) for one in theory):
            raise check.refused("theory", theory, "two grids, down and up, or a relative uncertainty")
        for name, varied in zip(_THEORY, theory, strict=True):
            own = _exclusion(varied, names[0], names[1], where, cl, None, forbidden).curves
            if leading not in own:
                raise ModelError("a grid of theory is blind, and the nominal one is not; make them alike")
            curves[name] = own[leading]
    elif theory is not None:
        if "limit_expected" not in frame or cl != grid.cl:
            raise ModelError(
                f"a relative theory uncertainty needs limits at {percent(cl)} CL; make the grid with "
                "limits=True at that level, or give theory=(down, up), two grids"
            )
        limits, spread = (
            frame[f"limit_{leading}"].to_numpy(float) / nominal_strengths(grid, frame, required=True),
            relative_uncertainties(theory, frame, names),
        )
        if np.isnan(limits[excess > 0]).any():
            raise ModelError("an excluded signal has no limit; give theory=(down, up), two grids")
        for name, sign, nested in zip(_THEORY, (-1, 1), (np.minimum, np.maximum), strict=True):
            surface = plane.surface(_rescaled(excess, limits, 1 + sign * spread, cl))
            curves[name] = plane.rings(nested(surface, surfaces[leading]))
    return _Exclusion(points, names, cl, leading, excess > 0, curves)


def _rescaled(excess: Array, limits: Array, strengths: Array, cl: float) -> Array:
    """The excess at other signal strengths, on the line that is as given at 1, and 0 at the limit."""
    limits = np.minimum(np.nan_to_num(limits, nan=np.inf), 1e12)
    is_telling = (np.abs(1 - limits) > 1e-2) & (excess * (1 - limits) > 0)
    # A limit near 1 gives no slope, so that of a Gaussian measurement stands in.
    gaussian = np.full(len(excess), max(float(z_from_p(1 - cl)), 1.0))
    rescaled: Array = np.divide(excess, 1 - limits, out=gaussian, where=is_telling) * (strengths - limits)
    return rescaled
